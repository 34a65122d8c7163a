"""`make chaos` runs long tasks while it kills and freezes processes at random, and then checks the results."""
