"""Learns a rule for one value on each page with autoscraper. It reads [page, value] pairs, and prints CPU seconds."""

import json
import sys
import time

from autoscraper import AutoScraper

for html, value in json.load(sys.stdin):
    started = time.process_time()
    try:
        AutoScraper().build(html=html, wanted_list=[value])
    except ValueError:  # its parser refuses some attribute names
        continue
    print(time.process_time() - started)
