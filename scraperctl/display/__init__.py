"""Formats the daemon's replies for people to read: styled text, tables and progress lines."""
