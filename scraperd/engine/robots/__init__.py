"""robots.txt: fetching it, remembering it and matching its rules."""
