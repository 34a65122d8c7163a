"""Recognizes an item of the baseline that a job's listing still shows, but without a link that can be followed.

Such a row has no page, so it may lack the item's key. It is matched by the values that it carries from the levels
above, though some of them may have changed, as when "Sold out" takes the place of a price. Digests of these values are
stored among the comparison's gaps.
"""

from collections.abc import Iterable, Sequence

from scraperd.model.changes import item_key
from scraperd.model.result import ResultRow, Values, is_empty
from scraperd.model.task import Task
from scraperd.store.base import Tx
from scraperd.store.changes.items import ItemVersion, TrackedItem

# These prefixes mark the digest of one value of a row with a link, one value of a row without, and a whole row without.
_LINKED, _UNLINKED, _WHOLE_ROW = "*linked:", "*unlinked:", "*row:"


def digests_in(rows: Iterable[ResultRow], task: Task) -> set[str]:
    """Returns the digests that `still_listed` needs of these results."""
    digests: set[str] = set()
    # A value from further up, such as a category, is common to a whole listing and so identifies no item.
    common = {name.removesuffix("[]") for level in task.options.by_level[:-2] for name in level.fields}
    for row in rows:
        values = _filled(row.entry.carried)
        own = _digest_each({name: value for name, value in values.items() if name not in common})
        if not row.entry.level_state.dead_end:
            digests.update(_LINKED + digest for digest in own)
        elif task.options.key not in values:  # otherwise `items.mark_unread` finds the item by its key
            digests.update([_WHOLE_ROW + _digest(values)], (_UNLINKED + digest for digest in own))
    return digests


def still_listed(tx: Tx, task: Task, absent: Sequence[tuple[str, TrackedItem]]) -> set[str]:
    """Returns the keys of those absent items that match a row without a link, and so are not gone.

    A row matches if it shares a value with the item, such as a name, that no row with a link has. It also matches if it
    has all of the item's values from earlier levels, or all but one that has become empty.
    """
    digests = {key: _digests_of(item.was) for key, item in absent if item.was and item.was.carried}
    wanted = {prefix + it for singles, _ in digests.values() for it in singles for prefix in (_LINKED, _UNLINKED)}
    wanted.update(*(wholes for _, wholes in digests.values()))
    if not wanted:
        return set()
    found = {digest for (digest,) in tx.rows("gaps_among", task=task.id, batch=[[it] for it in wanted])}
    return {
        key
        for key, (singles, wholes) in digests.items()
        if wholes & found or any(_UNLINKED + it in found and _LINKED + it not in found for it in singles)
    }


def _digests_of(version: ItemVersion) -> tuple[list[str], set[str]]:
    """Returns the digest of each carried value, and those of the whole rows that would match the item."""
    values = _filled({name: version.values.get(name) for name in version.carried})
    with_one_empty = ({name: value for name, value in values.items() if name != empty} for empty in values)
    return _digest_each(values), {_WHOLE_ROW + _digest(row) for row in (values, *with_one_empty)}


def _filled(values: Values) -> Values:
    return {name: value for name, value in values.items() if not is_empty(value)}


def _digest_each(values: Values) -> list[str]:
    return [_digest({name: value}) for name, value in values.items()]


def _digest(values: Values) -> str:
    return item_key(values, None, None)[0]
