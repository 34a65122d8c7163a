"""This package extracts what a person reads in a page or a PDF: its visible text, its Markdown and its main content."""
