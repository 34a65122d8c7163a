"""Parsers for data formats that both the daemon and the client read: XML, sitemaps, charsets and content types."""
