"""Renders pages: it connects the fetch pipeline to the browser.

`stage` decides whether to render a page, with the `predictor`, and does so. `lease` holds the tab, and `navigation`
follows a page that leaves. `subrequests` makes the page's own requests, with their `pacing` and their `cache`.
`login` is the stage for a login form that a script draws.

`snapshots` extracts values from the DOM, and `rows` collects those of a long list. `completeness` then judges the page,
by its `lost_requests` and its `placeholders`, and `dead_routes` notices one that says it does not exist.
"""
