"""Work that goes on beside the crawl: chores, hooks and purges."""
