"""What a page lacks of what its task asks for, and whether the browser is likely to bring it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from scraperd.engine.recent import Recent
from scraperd.model.options import Options
from scraperd.page.page import Page

MAX_REMEMBERED = 4096
TRIES_BEFORE_DOUBT = 3
MOST_PASSED_OVER = 100  # pages in a row


class Lack(NamedTuple):
    names: frozenset[str]
    is_total: bool


def lack_of(page: Page, options: Options, *, links: bool) -> Lack:
    names = [name for name in options.field_names if name not in options.optional] or options.field_names
    found: dict[str, object] = {f"field {name}": name not in page.empty_fields for name in names}
    if options.has_items:
        found["items"] = page.items
    if "title" in options.require or not (options.fields or options.has_items or "title" in options.optional):
        found["title"] = page.title
    if links:
        found["links"] = page.links or page.nofollow
    if options.download:
        found["downloads"] = page.downloads
    if options.keep_links:
        found["anchors"] = page.anchors
    if page.is_shell and found.keys() != {"title"}:
        return Lack(frozenset(found), is_total=True)
    lacking = frozenset(what for what, is_there in found.items() if not is_there)
    return Lack(lacking, is_total=0 < len(lacking) == len(found))


@dataclass(slots=True)
class _Record:
    in_vain: int = 0  # renderings in a row
    to_pass_over: int = 0


class Prospects:
    """Kept by task, host and lack, since a site's listings and its details lack different things."""

    def __init__(self) -> None:
        self._records: Recent[_Record] = Recent(MAX_REMEMBERED)

    def is_worth_a_try(self, key: Hashable) -> bool:
        if (record := self._records.get(key)) is None or record.in_vain < TRIES_BEFORE_DOUBT:
            return True
        if record.to_pass_over:
            record.to_pass_over -= 1
            return False
        record.to_pass_over = min(2 ** (record.in_vain - TRIES_BEFORE_DOUBT + 1), MOST_PASSED_OVER)
        return True

    def note(self, key: Hashable, *, has_added: bool) -> None:
        """Where it has added something, it takes many more tries in vain before any page is passed over."""
        record = self._records.get(key) or _Record()
        record.in_vain = -10 * TRIES_BEFORE_DOUBT if has_added else min(record.in_vain + 1, 20)
        self._records.put(key, record)
