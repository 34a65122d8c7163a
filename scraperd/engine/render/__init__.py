"""Renders pages: it connects the fetch pipeline to the browser.

`stage` decides whether to render a page and does so, `lease` holds the tab, `snapshots` extracts values from the DOM,
`subrequests` makes the page's own requests, and `cache` keeps its scripts and styles.
"""
