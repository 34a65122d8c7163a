"""Writes `scraperd/page/structured/schema_types.txt`, the table of schema.org's types and their direct subtypes.

Its source is the npm package schema-dts, which Google generates from each release of schema.org's own vocabulary:

    npm pack schema-dts
    python tools/make_schema_types.py schema-dts-*.tgz
"""

import json
import re
import sys
import tarfile
from pathlib import Path

TABLE = Path(__file__).parent.parent / "scraperd/page/structured/schema_types.txt"
# A type is declared as the union of its own properties (the "leaf"), its subtypes, and any values that it enumerates.
DECLARATION = re.compile(r"^export type _?(\w+)(?:<[^>]*>)? = (.*Leaf.*);$", re.MULTILINE)
SUBTYPE = re.compile(r"_?([A-Z0-9]\w*)(?<!Leaf)(?:<.*>)?")


def read(package: tarfile.TarFile, name: str) -> str:
    file = package.extractfile(f"package/{name}")
    assert file
    return file.read().decode()


def main(path: str) -> None:
    with tarfile.open(path) as package:
        declarations, version = read(package, "dist/schema.d.ts"), json.loads(read(package, "package.json"))["version"]
    lines = [
        "# Each line has a type of schema.org (https://schema.org, CC BY-SA 3.0), and then its direct subtypes.",
        f"# Written by tools/make_schema_types.py from schema-dts {version}. Do not edit it by hand.",
    ]
    for name, union in DECLARATION.findall(declarations):
        if subtypes := [found[1] for part in union.split(" | ") if (found := SUBTYPE.fullmatch(part))]:
            lines.append(" ".join([name, *subtypes]))
    TABLE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
