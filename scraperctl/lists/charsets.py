"""Guesses the charset of lines that are not UTF-8."""

WESTERN = "windows-1252"


def guess_charset(lines: list[bytes]) -> str:
    return WESTERN
