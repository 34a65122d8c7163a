"""Runs the engine processes, divides the shards and threads among them, and measures their progress."""
