"""Reads the files in which other programs save cookies. No message repeats a cookie."""

import re
from typing import NamedTuple

from scraperd.model.option_values import FileText, file_text, header_value, lines_of


class FileCookie(NamedTuple):
    domain: str  # in lower case, with no leading dot
    subdomains: bool
    path: str
    secure: bool
    expires: int  # 0: with the session
    name: str
    value: str


def cookies_in(file: FileText) -> list[FileCookie]:
    found = []
    for number, line in lines_of(FileText(file.name, re.sub("(?m)^#HttpOnly_", "", file.text))):
        cells = line.split("\t") if "\t" in line else line.split(maxsplit=6)
        if len(cells) not in (6, 7) or not re.fullmatch(r"-?[0-9]{0,20}(\.[0-9]*)?", cells[4]):
            raise ValueError(f"{file.name}, line {number}: expected the seven columns of a cookies.txt")
        domain, subdomains, path, secure, expires, name, value = [*cells, ""][:7]
        found.append(
            FileCookie(
                domain.lower().lstrip("."),
                subdomains.upper() == "TRUE" or domain.startswith("."),
                path or "/",
                secure.upper() == "TRUE",
                int(expires.partition(".")[0].partition("-")[0] or 0),
                header_value(name),
                header_value(value),
            )
        )
    return found


def cookies_file(value: object) -> FileText:
    cookies_in(file := file_text(value))
    return file
