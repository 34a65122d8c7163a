"""Everything that clients reach: the control socket, the handlers of its operations, and the metrics."""
