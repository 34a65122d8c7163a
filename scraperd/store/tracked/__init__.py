"""A task with --since: recalling what the one before it knew, and comparing with that."""
