"""Bytes to data: a page's charset, title, fields and links. No I/O."""
