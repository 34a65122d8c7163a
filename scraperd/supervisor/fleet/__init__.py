"""The engines' processes, and the threads that each is granted."""
