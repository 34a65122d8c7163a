"""Writes job files, for `suggest` and `repair`. No secret is written: a reference to a variable takes its place."""

import re
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any, cast

import msgspec
import tomlkit
from tomlkit.items import AoT, Item, Table

from scraperd.model.levels import FOLLOW_KEYS, FOLLOWED_LINK, FOLLOWED_VALUE
from scraperd.model.option_checks import fields
from scraperd.model.options import Options, merge_options, shown_options
from scraperd.model.secrets import masker_of
from scraperd.model.settings import Trait, declarations
from scraperd.model.text import HIDDEN
from scraperd.protocol.views import RepairView
from scraperd.system.secrets import has_reference

_DECLARED = declarations(Options)
_FIRST_KEYS = ("name", "each", "table", "pairs", "next", "next_param")


def job_text(origin: Mapping[str, Any], options: Mapping[str, Any], remarks: tuple[str, ...] = ()) -> str:
    """Returns a job file. `origin` has its `urls` or its `list`, and `options` has its secrets hidden already."""
    ordered = {key: options[key] for key in (*_FIRST_KEYS, *options) if key in options}
    values = {key: _with_variables(value, key) for key, value in {**origin, **ordered}.items()}
    document = tomlkit.document()
    if variables := dict.fromkeys(re.findall(r"\{env:(\w+)\}", str(values))):
        remarks += (f"Secrets are read from the environment. Set {', '.join(variables)}.",)
    for remark in remarks:
        document.add(tomlkit.comment(" ".join(remark.split())))
    for key, value in sorted(values.items(), key=lambda pair: (pair[0] == "level", isinstance(pair[1], Mapping))):
        document[key] = _item(value)
    return tomlkit.dumps(document)


def options_to_write(options: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a command line's options with their secrets hidden, and with the paths of the files that they name."""
    written = {key: value for key, value in options.items() if key != "secrets"}
    masker = masker_of(options.get("secrets", {}))
    for key, value in written.items():
        declared = _DECLARED[key]
        if masker and Trait.TAKES_SECRETS in declared.setting.traits:
            written[key] = value = masker.value(value, masker.with_references)
        if Trait.IS_FILE in declared.setting.traits:
            typed = flags[declared.attribute]
            written[key] = str(Path(typed).absolute()) if typed else value["name"]
        elif declared.setting.hide and value:
            written[key] = _keeping_references(value, declared.setting.hide(value))
    return written


def _keeping_references(value: Any, hidden: Any) -> Any:
    """Returns the hidden form of a value, apart from those of its texts that only refer to a secret."""
    if isinstance(value, Mapping):
        return {key: _keeping_references(value[key], hidden[key]) for key in value}
    return value if isinstance(value, str) and has_reference(value) else hidden


def task_job_text(repair: RepairView) -> str:
    """Returns a job file for a task, with the corrections of a repair."""
    task = repair["task"]
    defaults = msgspec.json.decode(msgspec.json.encode(shown_options(Options())))
    options = {key: value for key, value in task["options"].items() if value not in (None, defaults[key])}
    options.pop("secrets", None)
    options = merge_options(options, {"name": task["name"]})
    if not (options.get("form") or options.get("json_body")):  # the listed URLs have the template filled in already
        options = {key: value for key, value in options.items() if key not in ("url_template", "column")}
    remarks = ["This job has no [[output]], since the daemon does not know where the rows went."]
    if columns := task["input_columns"]:
        remarks.append(f"The list had the columns {', '.join(columns)}. To keep them, write list = FILE for urls.")
    if files := [key for key in options if Trait.IS_FILE in _DECLARED[key].setting.traits]:
        remarks.append(f"The files of {', '.join(files)} must be in this file's folder.")
    text = job_text({} if "from" in options else {"urls": repair["urls"]}, options, tuple(remarks))
    return corrected_job_text(text, repair["options"])


def corrected_job_text(text: str, changes: Mapping[str, Any]) -> str:
    """Returns the text of a job file with these options changed, and everything else as it was written."""
    document = tomlkit.parse(text)
    levels: Any = document.get("level")
    for table, its_changes in (
        zip(levels, changes["level"], strict=True) if "level" in changes else [(document, changes)]
    ):
        for key, value in its_changes.items():
            if key != "fields":
                table[key] = _item(value)
        for name, spec in its_changes.get("fields", {}).items():
            if name.startswith((FOLLOWED_LINK, FOLLOWED_VALUE)):
                table[next(key for key in FOLLOW_KEYS if key in table)] = _item(spec)
            else:  # The fields at the top of a job belong to its last level.
                owner = document if name not in _fields_in(table) and name in _fields_in(document) else table
                _set_field(owner, name, spec)
    return tomlkit.dumps(document)


def _fields_in(table: Mapping[str, Any]) -> dict[str, str]:
    return fields(table.get("fields", table.get("field", {})))


def _set_field(table: MutableMapping[str, Any], name: str, spec: str) -> None:
    if not isinstance(table.get("fields"), Mapping):  # they are written as NAME=SPEC, or come from a preset
        table["fields"] = _item(_fields_in(table))
        table.pop("field", None)
    table["fields"][name] = _item(spec)


def _with_variables(value: Any, name: str) -> Any:
    """Replaces each hidden secret with a reference to a variable, which is named after the secret's key."""
    if isinstance(value, Mapping):
        prefix = "login_" * (name == "login_fields")
        return value if name == "fields" else {key: _with_variables(each, prefix + key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_variables(each, name) for each in value]
    if not isinstance(value, str):
        return value
    variable = re.sub(r"[^A-Z0-9]+", "_", name.upper()) + "_SECRET" * (value != HIDDEN)
    return value.replace(HIDDEN, f"{{env:{variable}}}")


def _item(value: Any) -> Item:
    """Returns a value as TOML. A text with quotes or backslashes, as selectors have, is written without escapes."""
    if isinstance(value, Mapping):
        table = tomlkit.table()
        table.update({key: _item(each) for key, each in value.items()})
        return table
    if isinstance(value, list | tuple) and value and all(isinstance(each, Mapping) for each in value):
        return AoT([cast("Table", _item(each)) for each in value])
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(value) > 1)
    if isinstance(value, str):
        return tomlkit.string(
            value, literal=bool(re.search(r'["\\]', value)) and "'" not in value and value.isprintable()
        )
    item: Item = tomlkit.item(value)
    return item
