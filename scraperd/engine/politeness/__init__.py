"""Politeness decides when a host may get a request: permits, delays, cool-downs and robots.txt."""
