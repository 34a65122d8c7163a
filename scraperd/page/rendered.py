"""This module reads the marks that a snapshot of a rendered page has, for what plain HTML cannot express.

`browser/scripts/snapshot.js` writes them. They stay in a kept page, so an offline task gets the same values.

- An element that the parser would move or close early, because a script nested it so, has a stand-in for its name.
  A comment at the start says so, which spares all other pages a search for such names.
- An attribute holds what the style sheets do to an element's text. `text/visible.py` reads it.
- A comment at the end holds the JSON responses that `response:` steps ask for.
"""

import msgspec
from selectolax.lexbor import LexborNode

COMPUTED_STYLE = "scraperd-style"
STAND_IN_PREFIX = "scraperd-tag-"
STAND_INS_COMMENT = b"<!--scraperd-stand-ins-->"
_RESPONSES_START, _RESPONSES_END = b"<!--scraperd-responses ", b"-->"


def with_stand_ins_noted(html: bytes) -> bytes:
    """Returns the snapshot, with the comment in front of it if it has elements with stand-in names."""
    return STAND_INS_COMMENT + html if f"<{STAND_IN_PREFIX}".encode() in html else html


def restore_tag_names(root: LexborNode) -> None:
    """Replaces each element that has a stand-in name with one of its real name."""
    for stand_in in [node for node in root.traverse() if (node.tag or "").startswith(STAND_IN_PREFIX)]:
        element = root.parser.create_node((stand_in.tag or "").removeprefix(STAND_IN_PREFIX) or "span")
        for name, value in stand_in.attributes.items():
            element.attrs[name] = value
        for child in list(stand_in.iter(include_text=True)):
            element.insert_child(child, move=True)
        stand_in.replace_with(element, move=True)


def with_responses(html: bytes, responses: list[tuple[str, str]]) -> bytes:
    """Returns a snapshot with the URL and the text of each response appended. Their `<` and `>` are escaped."""
    escaped = msgspec.json.encode(responses).replace(b"<", rb"\u003c").replace(b">", rb"\u003e")
    return html + _RESPONSES_START + escaped + _RESPONSES_END


def responses_in(html: bytes) -> list[tuple[str, str]]:
    """Returns the URL and the text of each response that `with_responses` has appended."""
    _, found, rest = html.rpartition(_RESPONSES_START)
    try:
        return msgspec.json.decode(rest.removesuffix(_RESPONSES_END), type=list[tuple[str, str]]) if found else []
    except (msgspec.DecodeError, ValueError):
        return []
