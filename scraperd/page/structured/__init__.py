"""The data that a response holds for programs: JSON, JSON-LD and microdata."""
