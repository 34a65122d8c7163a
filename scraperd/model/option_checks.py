"""The checks for task options whose values have a format of their own.

Each takes a value as a flag or a TOML file gives it, and returns its stored form or raises ValueError. No message
repeats a value that may be secret.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from scraperd.model.actions import parse_action
from scraperd.model.bodies import BodyTemplate
from scraperd.model.limits import MAX_ACTIONS, MAX_REQUEST_BODY_CHARS, MAX_THREADS
from scraperd.model.settings import integer, text, texts
from scraperd.model.text import HIDDEN, printable
from scraperd.model.urls import has_scheme, parse_url


class FileText(msgspec.Struct, frozen=True):
    """The name and content of a file that an option names.

    The client reads the file, since the daemon opens no path that a client names.
    """

    name: str
    text: str


def task_name(value: object) -> str:
    name = text(value).strip()
    if name.isdigit():
        raise ValueError("a name cannot be all digits, which would be an id")
    if len(name) > 200 or printable(name) != name:
        raise ValueError("expected up to 200 printable characters")
    return name


def task_reference(value: object) -> str:
    return column(value).strip()


def threads(value: object) -> int | str:
    return "auto" if value == "auto" else int(integer(1, MAX_THREADS)(value))


def next_step(value: object) -> int | str:
    try:
        return "items" if value == "items" else int(integer(1, 10**9)(value))
    except ValueError:
        raise ValueError(f"expected a whole number from 1, or the word items, not {value!r}") from None


def column(value: object) -> str:
    return text(str(value) if type(value) is int else value)


def header_value(value: object) -> str:
    if not isinstance(value, str) or re.search("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", value):
        raise ValueError("a header's value is text with no line break or control character")
    return value.strip()


def headers(value: object) -> dict[str, str]:
    found = {}
    for name, content in _pairs(value, ":", "'Name: value'"):
        if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
            raise ValueError("expected 'Name: value', with only letters, digits and hyphens in the name")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise ValueError(f"{name} cannot be set, since it follows from the request's body")
        found[name] = header_value(content)
    return found


def fields(value: object) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, spec in _pairs(value, "=", "NAME=SPEC, such as price=css:.price"):
        bare = name.removesuffix("[]")
        if not re.fullmatch(r"\w([\w .-]*\w)?", bare):
            raise ValueError(f"{name!r} is no name for a field: use letters, digits, _ and -, as in price=css:.price")
        if bare in found or f"{bare}[]" in found:
            raise ValueError(f"the field {bare} is given twice")
        if not isinstance(spec, str) or not spec:
            raise ValueError(f"the field {bare} needs a SPEC, such as css:h1")
        found[name] = text(spec)
    return found


def names(value: object) -> tuple[str, ...]:
    """Checks the names of fields or columns, which may be given one by one or separated by commas."""
    found = (name.strip().removesuffix("[]") for given in texts(value) for name in given.split(","))
    return tuple(dict.fromkeys(filter(None, found)))


def _pairs(value: object, separator: str, form: str) -> Iterator[tuple[str, object]]:
    """Yields the names and values of a TOML table, or of strings such as NAME=VALUE. `form` is for error messages."""
    if isinstance(value, Mapping):
        yield from ((text(name), entry) for name, entry in value.items())
        return
    for line in texts(value):
        name, found, entry = line.partition(separator)
        if not found:
            raise ValueError(f"expected {form}")
        yield name.strip(), entry


def tables(value: object) -> tuple[dict[str, Any], ...]:
    """Checks a TOML array of tables, such as a job's outputs. One table alone counts as an array of one."""
    given: Any = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(table, Mapping) for table in given):
        raise ValueError("expected tables, each under a line of its own with the name in [[double brackets]]")
    return tuple(given)


def patterns(value: object) -> tuple[str, ...]:
    for pattern in (found := texts(value)):
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
    return found


def url_template(value: object) -> str:
    template = text(value).strip()
    if not re.match("https?://", template, re.IGNORECASE):
        raise ValueError("expected a URL with {} in it, such as https://example.com/p/{}")
    return template


def form(value: object) -> tuple[str, ...]:
    """Checks --form. A name may occur several times; in a TOML table, its value is then a list."""
    pairs = [
        f"{name}={_form_value(member)}"
        for name, entry in _pairs(value, "=", "NAME=VALUE, such as q={}")
        for member in (entry if isinstance(entry, list) else [entry])
    ]
    _check_body_size(sum(map(len, pairs)))
    return tuple(pairs)


def json_body(value: object) -> str:
    try:
        given = text(value) if isinstance(value, str) else msgspec.json.encode(value).decode()
        _check_body_size(len(given))
        BodyTemplate(msgspec.json.decode(given), False).filled({})
    except (msgspec.MsgspecError, TypeError, RecursionError) as error:
        raise ValueError(f'expected JSON, such as {{"q": "{{}}"}} ({error})') from None
    return given


def _check_body_size(size: int) -> None:
    if size > MAX_REQUEST_BODY_CHARS:
        raise ValueError(f"a body may have up to {MAX_REQUEST_BODY_CHARS:,} characters")


def _form_value(value: object) -> str:
    if type(value) not in (str, int, float) or re.search("[\x00\ud800-\udfff]", str(value)):
        raise ValueError("a form's value is text in valid UTF-8, or a number")
    return str(value)


def login_page(value: object) -> str:
    if not has_scheme(url := text(value).strip()) or parse_url(url) is None:
        raise ValueError("expected the URL of the login page, such as https://example.com/login")
    return url


def login_fields(value: object) -> dict[str, str]:
    return {text(name): _form_value(entry) for name, entry in _pairs(value, "=", "NAME=VALUE or NAME=@FILE")}


def source(value: object) -> str:
    if not re.fullmatch(".+:[^:]+", reference := text(value)):
        raise ValueError("expected ID:FIELD, such as 7:link")
    return reference


def lines_of(file: FileText) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each line of the file that is neither blank nor a comment."""
    for number, line in enumerate(file.text.splitlines(), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def certificates_file(value: object) -> FileText:
    """Checks --ca-file, and returns the file reduced to its certificates."""
    import ssl  # slow to import, and rarely needed by the client

    file = file_text(value)
    # Only the certificates are kept: a private key in the same file has no place in the store.
    pem = "\n".join(re.findall(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----", file.text))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValueError(f"{file.name} holds no certificate in PEM form") from None
    return FileText(file.name, pem)


def file_text(value: object) -> FileText:
    try:
        return value if isinstance(value, FileText) else msgspec.convert(value, FileText)
    except msgspec.ValidationError:
        raise ValueError("expected a file's name and text") from None


def selector(value: object) -> str:
    """Checks a CSS selector that the browser will run. It may start with css:, as a field's does."""
    return text(text(value).removeprefix("css:"))


def actions(value: object) -> tuple[str, ...]:
    """Checks --do. A message names an action by its place, since its value may be a secret."""
    if len(found := texts(value)) > MAX_ACTIONS:
        raise ValueError(f"a task may have {MAX_ACTIONS} actions")
    _check_body_size(sum(map(len, found)))
    for place, action in enumerate(found, 1):
        try:
            parse_action(action)
        except ValueError as error:
            raise ValueError(f"in action {place}, {error}" if found[1:] else str(error)) from None
    return found


def is_credential(header: str) -> bool:
    """Returns whether a header is a secret. Any header may carry a key, so all are, except known harmless ones."""
    return not re.fullmatch(r"accept(-.*)?|user-agent|referer|from|dnt|cache-control|pragma|sec-.*", header.lower())


def hide_credentials(given: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if is_credential(name) else value for name, value in given.items()}


def hide_values(given: Mapping[str, str]) -> dict[str, str]:
    return dict.fromkeys(given, HIDDEN)


def file_name(file: FileText) -> str:
    return file.name


def bare_names(fields: Collection[str]) -> list[str]:
    """Returns the names of fields without the [] of those that take all matches."""
    return [name.removesuffix("[]") for name in fields]
