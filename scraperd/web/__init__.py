"""One request: its connection, headers, cookies and decoded body, and the rules of robots.txt."""
