"""The command that steers scraperd, and the Python client that it uses."""
