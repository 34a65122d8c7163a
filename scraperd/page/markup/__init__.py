"""Trees of HTML and XML, and what searches them: CSS, XPath and the rows of tables."""
