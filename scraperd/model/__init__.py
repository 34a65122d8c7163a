"""The words of the project as types and pure functions: tasks, options, results, URLs and errors."""
