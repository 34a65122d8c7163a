"""The messages that pass between a client and the supervisor, and between the supervisor and its engines.

Both connections carry length-prefixed msgpack frames. The client imports this package, so it must not import gevent.
"""
