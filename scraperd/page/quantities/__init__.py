"""Numbers and dates, read from text as people write them in their languages."""
