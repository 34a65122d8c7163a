"""One fetch of a pending URL. Start with stages.py."""
