"""Makes `python -m scraperctl` run the `scraperctl` command."""

from scraperctl.main import main

main()
