"""This package holds HTML and XML trees, and searches them with CSS selectors, with XPath and by table row."""
