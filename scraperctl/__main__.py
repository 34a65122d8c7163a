"""Lets `python -m scraperctl` stand for the command."""

from scraperctl.main import main

main()
