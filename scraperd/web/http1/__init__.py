"""HTTP/1.1 on a connection: the adapter, heads, framing, and the connections that are kept."""
