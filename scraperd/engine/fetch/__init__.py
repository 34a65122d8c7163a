"""Fetches one pending URL. Start with `pipeline.py`, which lists the stages, and `context.py`, which they share."""
