"""Chromium, with no network of its own: its process, its protocol, and the drawing of one page."""
