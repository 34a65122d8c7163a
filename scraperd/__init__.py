"""A daemon that works through long lists of URLs unattended."""

__version__ = "0.3.0"
