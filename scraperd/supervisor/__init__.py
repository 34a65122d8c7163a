"""The process that owns the queue, the store and the control socket, and that feeds and watches the engines."""
