"""The fetchers, their pool, and the manager that kills the stuck ones."""
