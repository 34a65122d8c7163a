"""What a person reads in a page or a PDF: its text, its Markdown and its main content."""
