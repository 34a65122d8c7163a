"""The HTTP/1.1 transport adapter for requests.

The manual gives users its import path, so `adapter.py` must not move.
"""
