"""The control socket and its ops, and the metrics."""
