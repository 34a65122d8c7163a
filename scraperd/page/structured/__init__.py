"""This package reads the machine-readable data in a response: JSON, JSON-LD and microdata."""
