"""One request: its connection, headers, cookies and decoded body."""
