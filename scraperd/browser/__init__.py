"""Drives headless Chromium, and knows nothing of hosts, permits or tasks' queues.

`launcher` runs the program, `cdp` talks to it, and `pool` hands out its tabs. A `tab` loads one page at a time,
`traffic` passes that page's requests to the engine, and `readiness` decides when the page can be read.
"""
