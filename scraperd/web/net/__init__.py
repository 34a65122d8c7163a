"""Reaching a host: addresses, names, TCP, TLS and proxies."""
