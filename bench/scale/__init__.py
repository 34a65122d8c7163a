"""`make bench-scale` measures memory, speed, response times and disk use with millions of URLs."""
