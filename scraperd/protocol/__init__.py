"""Framed, versioned, size-capped msgpack messages, and where to find the socket that carries them."""
