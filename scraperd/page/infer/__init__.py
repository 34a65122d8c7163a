"""This package finds data without selectors."""
