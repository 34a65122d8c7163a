"""`make bench-scale`: memory, speed, answer times and disk with millions of URLs."""
