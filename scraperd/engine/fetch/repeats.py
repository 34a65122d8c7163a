"""Compares a page of a listing with the listing's earlier pages, so that no item is given twice.

A key for everything that a page gave is committed to the store with its result, and the next page looks its own keys
up. So the comparison takes no memory however long the listing is, and it goes on after a crash or on another node.
"""

from functools import partial
from hashlib import blake2b
from itertools import compress, repeat
from typing import Any, NamedTuple

import msgspec

from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.model.entry import Paging
from scraperd.model.options import Options
from scraperd.model.result import KeptPage, PagingClues
from scraperd.model.urls import url_key
from scraperd.page.page import Page

NOTHING = 0  # The fingerprint of a page that gave no values.
MAX_ADVERTS = 3  # So many new items may be adverts, on a page that otherwise repeats.


class _Content(NamedTuple):
    """The items, fields and links of a page, as the keys under which the store remembers them."""

    fingerprint: int
    members: list[str]  # one key for each item, or for each value of a field that takes all matches
    others: list[str]  # one for each link and each other field
    whole: str  # one for all of these together, in any order
    is_list: bool  # the page has items, list fields or links, and is not just one set of values


class Comparison(NamedTuple):
    """How a page relates to the earlier pages of its listing."""

    fingerprint: int  # a hash of what the task takes from the page, or NOTHING
    size: int  # the number of its items, or else of the values in its longest list, or of its links
    is_repeat: bool  # it gives just what earlier pages gave
    has_little_new: bool  # it gives nothing new, or no more than adverts would explain
    repeated: list[bool]  # for each member, whether an earlier page had it
    new_keys: list[str]
    newest: str  # the key of its last new member
    keeps_newest: bool  # it has the previous page's last new member, which an advert is not

    @property
    def is_empty(self) -> bool:
        return self.fingerprint == NOTHING


def compare(attempt: Attempt, hop: Hop) -> Comparison:
    """Compares the hop's page with the earlier pages of its listing. A first page needs no lookup."""
    page, here, options, kept = hop.page, attempt.paging, attempt.options, attempt.output.kept_page
    if hop.is_empty:
        return Comparison(NOTHING, 0, False, True, [], [], "", False)
    listing = here.listing.n if here.listing else attempt.n
    content = attempt.parse(partial(_content_of, page, options, kept, listing))
    keys = list(dict.fromkeys([*content.members, *content.others, content.whole]))
    seen = set((attempt.look_up("seen", " ".join(keys)) or b"").decode().split()) if here.before else set()
    repeated = [key in seen for key in content.members]
    new_members = [key for key in content.members if key not in seen]
    has_same_values = here.before > 0 and content.fingerprint in (here.first, here.previous)
    if page.items:
        # Items may differ in a part that the task does not take. Rows that are all alike prove nothing, though.
        is_telling = here.listing is None or any(row != page.items[0] for row in page.items)
        is_repeat = not new_members or (has_same_values and is_telling)
    elif content.is_list:
        is_repeat = has_same_values or content.whole in seen
    else:
        is_repeat = has_same_values if options.counts_pages else content.whole in seen
    is_repeat &= content.fingerprint != NOTHING
    only_adverts = _may_be_adverts(len(new_members), sum(repeated), here, are_items=bool(page.items))
    lists = [value for value in (page.fields or {}).values() if isinstance(value, list)]
    return Comparison(
        content.fingerprint,
        len(page.items or max(lists, key=len, default=None) or page.links),
        is_repeat,
        is_repeat or (only_adverts and seen.issuperset(content.others)),
        repeated,
        [key for key in keys if key not in seen],
        new_members[-1] if new_members else "",
        bool(new_members) and here.newest in content.members,
    )


def _may_be_adverts(new: int, repeated: int, here: Paging, *, are_items: bool) -> bool:
    """Returns whether a page repeats the listing's last page, apart from a few items that may be rotating adverts.

    Some sites pin the same items to every page, so some repetition is normal. The page must therefore repeat more items
    than earlier pages did, or nearly all of its items, as happens in a listing of one page.
    """
    if not 0 < new <= min(MAX_ADVERTS, repeated):
        return new == 0
    if not are_items:  # A list field may well take a menu, with the one link in it that changes.
        return here.fewest_repeats == 0
    return repeated >= 5 * new or (here.fewest_repeats is not None and repeated > here.fewest_repeats)


def _content_of(page: Page, options: Options, kept: KeptPage | None, listing: int) -> _Content:
    """Works out a page's keys. Each starts with the listing's number, so listings do not hide each other's items."""

    def key(value: Any) -> str:
        return f"{listing}:{url_key(msgspec.json.encode(value).decode())}"

    clues, fields = page.clues or PagingClues(), page.fields or {}
    if page.items:
        # The browser may have added rows that have no mark. A --key tells items apart without one.
        has_marks = len(clues.item_marks) == len(page.items) and not options.key
        members = list(map(key, zip(page.items, clues.item_marks if has_marks else repeat(0), strict=False)))
        others: list[Any] = []
    else:
        members = [key((name, each)) for name, value in fields.items() if isinstance(value, list) for each in value]
        others = [*(pair for pair in fields.items() if not isinstance(pair[1], list)), *page.links, *page.downloads]
    fingerprint, is_list = _fingerprint(page, options, kept), bool(members or page.links)
    if not (is_list or options.has_items):
        # A task without fields is after the pages themselves, and those of a gallery may all have the same words.
        others.append((fingerprint, page.title, clues.words, None if options.fields else page.next_url))
    other_keys = list(map(key, others))
    return _Content(fingerprint, members, other_keys, key(sorted(members + other_keys)), is_list)


def _fingerprint(page: Page, options: Options, kept: KeptPage | None) -> int:
    """Returns a hash of what the task takes from the page, or NOTHING. It is stored with the next page's entry."""
    if options.has_items:
        taken: object = page.items or (options.links and page.links)  # The items may be on the linked pages.
    elif options.follows_links:
        taken = page.links and (page.links, page.fields)
    elif options.fields:
        taken = len(page.empty_fields) < len(options.fields) and page.fields
    else:
        taken = page.title, kept and (kept.body, kept.later and kept.later.checksum)
    return int.from_bytes(blake2b(msgspec.json.encode(taken), digest_size=6).digest()) if taken else NOTHING


def drop_repeated_items(attempt: Attempt, hop: Hop) -> None:
    """Takes the items that earlier pages gave out of the result. It runs after --require has judged the whole page."""
    repeated, items = attempt.output.repeated_items, attempt.result.items
    if repeated and items and len(repeated) == len(items):  # An offline task may select other items.
        attempt.result.items = list(compress(items, (not each for each in repeated)))
        attempt.revalidation.validators = None  # After a 304, the next run would have only the items that are left.
