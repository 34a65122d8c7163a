"""`python -m scraperd`, which is how `scraperctl run` starts a private daemon."""

from scraperd.main import main

main()
