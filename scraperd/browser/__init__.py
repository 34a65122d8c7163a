"""Drives headless Chromium, and knows nothing of hosts, permits or tasks' queues.

`launcher` runs the program, `cdp` talks to it, and `pool` hands out its tabs. A `tab` loads one page at a time,
`traffic` passes that page's requests to the engine, and `frames` calls the `scripts` that run inside it.

`visit` takes a page through its steps: `readiness` waits for it, `actions` and `lists` use it through `input`, and
`pictures` takes its screenshot. `login` fills in a login form in place of those steps.
"""
