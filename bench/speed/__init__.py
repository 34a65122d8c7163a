"""`make bench`: pages per second, against peers and against other set-ups of our own."""
