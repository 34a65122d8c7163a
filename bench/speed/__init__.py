"""`make bench` measures pages per second, against other crawlers and between configurations of scraperd."""
