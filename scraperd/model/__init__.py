"""The types and pure functions that every part shares: tasks, options, entries, results, URLs and errors."""
