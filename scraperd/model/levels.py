"""The rules for a job's levels: which options a level has, and how flags override them.

A job with levels is one task, whose option `level` has a table of options for each level. These functions work on
such checked tables. `Options.by_level` builds on them, and `engine/fetch/levels.py` passes rows from level to level.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from scraperd.model.errors import BadInput
from scraperd.model.expectations import parse_rule
from scraperd.model.option_checks import bare_names

Table = dict[str, Any]

# A level's `follow` is taken from the page like a field, under one of these names, which no field of a user can have.
FOLLOWED_LINK = "(follow)"
FOLLOWED_VALUE = "(follow value)"  # if the next level has a URL template, which the value is put into
FOLLOW_KEYS = ("follow", "follow[]")
ITEM_KEYS = ("each", "table", "pairs")

_READS_JSON = re.compile(r"\b(?:json|jsonld|schema|response):")


def hoist(options: Table, whole_job: Collection[str], at_start: Collection[str]) -> None:
    """Moves the options that apply to the whole job from the levels' tables to the top of `options`, in place.

    `whole_job` has the keys of options that all levels share, such as the login. `at_start` has the keys of options
    that say how the listed URLs are requested, and these are moved only from the first level. The last level's `expect`
    rules are moved too, since that level gives the job's rows.
    """
    levels = options["level"]
    for number, level in enumerate(levels, 1):
        for key in [key for key in level if key in whole_job]:
            value = level.pop(key)
            if key == "secrets":
                options[key] = options.get(key, {}) | value
            elif options.setdefault(key, value) != value:
                raise BadInput(f"level {number}: all levels share one {key}, so give it once, at the top of the file.")
    options |= {key: levels[0].pop(key) for key in at_start if key in levels[0]}
    if "expect" in levels[-1]:
        options["expect"] = (*options.get("expect", ()), *levels[-1].pop("expect"))


def check_chain(levels: Sequence[Table], top_fields: Collection[str]) -> None:
    """Raises BadInput unless each level leads to the next, and each field of a row comes from only one level."""
    owners: dict[str, int] = {}
    for number, level in enumerate(levels, 1):
        is_last, follows = number == len(levels), [key for key in FOLLOW_KEYS if key in level]
        if is_last and follows:
            raise BadInput(f"level {number} has follow, and no level comes after it to read those URLs.")
        if not is_last and len(follows) != 1:
            raise BadInput(
                f'level {number} needs one follow, with the link that level {number + 1} reads, as in follow = "css:a".'
            )
        if any(parse_rule(rule).kind == "unique" for rule in level.get("expect", ())):
            raise BadInput(f"level {number}: a rule with unique applies to the job's rows, so move it to the top.")
        for name in bare_names([*level.get("fields", ()), *(top_fields if is_last else ())]):
            if owners.setdefault(name, number) != number:
                raise BadInput(
                    f"levels {owners[name]} and {number} both have the field {name}, and a row can hold only one. "
                    "Rename one of them."
                )


def own_options(levels: Sequence[Table], index: int, top: Mapping[str, Any]) -> Table:
    """Returns the options in which one level differs from the job's top-level options `top`, without `follow`.

    The job's top-level fields are extracted on the last level. Each name in its `require` and `optional` goes to the
    level that has that field.
    """
    level, is_last = levels[index], index == len(levels) - 1
    own = {key: value for key, value in level.items() if key not in FOLLOW_KEYS}
    names = bare_names(level.get("fields", ()))
    above = [name for other in levels[:index] for name in bare_names(other.get("fields", ()))]
    for key in ("require", "optional"):
        inherited = [name for name in top[key] if (name not in above if is_last else name in names)]
        own[key] = list(dict.fromkeys([*inherited, *level.get(key, ())]))
    return own


def follow_field(levels: Sequence[Table], index: int, *, has_items: bool) -> dict[str, str]:
    """Returns a level's `follow` as a table of one field, or an empty table for the last level.

    An HTML item gives only its first link, since a product's card also links to such things as the basket.
    """
    for key in FOLLOW_KEYS:
        if spec := levels[index].get(key):
            name = (
                FOLLOWED_VALUE
                if any(later.get("url_template") for later in levels[index + 1 : index + 2])
                else FOLLOWED_LINK
            )
            takes_all = key.endswith("[]") or not has_items or bool(_READS_JSON.search(spec))
            return {name + "[]" * takes_all: spec}
    return {}


def corrected_level(level: Table, changes: Mapping[str, Any]) -> Table:
    """Returns a level with changes to its options in force, in which its `follow` is a field."""
    corrected = {**level, **changes, "fields": dict(level.get("fields", {}))}
    for name, spec in changes.get("fields", {}).items():
        if name.startswith((FOLLOWED_LINK, FOLLOWED_VALUE)):
            corrected |= {key: spec for key in FOLLOW_KEYS if key in level}
        else:
            corrected["fields"][name] = spec
    return corrected


def override(levels: Sequence[Table], layer: Mapping[str, Any]) -> tuple[tuple[Table, ...], Table]:
    """Applies a later layer of options, such as flags, to a job's levels.

    It returns the changed levels, and the part of the layer that belongs at the top of the job. An option that the
    layer sets is removed from every level, so that the new value applies to all. A field that a level defines is
    replaced in that level, since its selector is meant for that level's pages.
    """
    new_fields = dict(layer.get("fields", {}))
    overridden = []
    for level in levels:
        kept = {key: value for key, value in level.items() if key not in layer or isinstance(value, dict)}
        if "headers" in level:
            replaced = {name.lower() for name in layer.get("headers", ())}
            kept["headers"] = {name: value for name, value in level["headers"].items() if name.lower() not in replaced}
        if "fields" in level:
            spellings = dict(zip(bare_names(new_fields), new_fields, strict=True))
            kept["fields"] = {}
            for name, spec in level["fields"].items():
                new_name = spellings.get(name.removesuffix("[]"))
                kept["fields"][new_name or name] = new_fields.pop(new_name) if new_name else spec
        overridden.append(kept)
    return tuple(overridden), {**layer, "fields": new_fields} if "fields" in layer else dict(layer)
