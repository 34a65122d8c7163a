"""What a task keeps count of so as to warn, in bounded room."""

MAX_ITEM_COLUMNS = 2000
_LANDINGS = 12


def count_landing(landings: dict[str, int], url: str) -> None:
    """Misra and Gries's count: each figure is a lower bound, and any page that a good share of URLs end on stays."""
    if url in landings or len(landings) < _LANDINGS:
        landings[url] = landings.get(url, 0) + 1
        return
    for other in list(landings):
        landings[other] -= 1
        if not landings[other]:
            del landings[other]


def with_item_keys(columns: list[str], keys: list[str]) -> list[str]:
    return list(dict.fromkeys([*columns, *keys]))[:MAX_ITEM_COLUMNS]
