"""A rendered page's dealings with the web: its requests, their turns at each host, and the scripts that are kept."""
