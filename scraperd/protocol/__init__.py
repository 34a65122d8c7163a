"""Framed, versioned, size-capped msgpack messages."""
