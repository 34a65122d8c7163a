"""The engine's HTTP client, which sends one request and returns its response.

A request goes from `client.py` to the adapter in `http1/`. The adapter gets an idle or a new connection from
`pool.py`, and `wire.py` formats the request and parses the response. Redirects, retries and politeness are the engine's
work.
"""
