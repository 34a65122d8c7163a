"""Hides a task's secrets, which are the values that the client has read for {env:NAME} and {file:PATH}.

The task's options contain the real values, and the option `secrets` lists them. An engine replaces them with *** before
it stores anything, so no command, hook or export can show one. If a URL holds a secret, the real URL is kept in the
entry's extras, which only an engine reads.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from scraperd.model.entry import Entry, EntryExtras, HiddenUrl, NewUrl, to_stored_json
from scraperd.model.limits import MAX_SECRET_CHARS, MAX_SECRETS
from scraperd.model.text import BRACE_STAND_INS, HIDDEN

Secrets = Mapping[str, str]  # each value, with the reference that it was read for

REFERENCE = r"\{(env|file):([^{}]*)\}"
LOGIN_TOKEN = "--login-token"  # stands in the place of a reference for the token that a login has received
MIN_SECRET_CHARS = 4  # a shorter value keeps nothing secret, and hiding it would garble ordinary data
_DISTINCT_CHARS = 8  # a shorter one may be a part of other words, so it is hidden only where it stands alone
_KEY_IN_URL = re.compile(r"(?<==)[^&#=]{16,}|(?<=:)[^:/@]+(?=@)")
_ALL_ESCAPED = re.compile("(?:%[0-9A-Fa-f]{2})+")
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_ESCAPED_CHAR_BYTES = 24  # the longest spelling of one character: four bytes, each escaped twice
_CONTEXT_BYTES = 8  # that the pattern may look at around a match

_decode_entry = msgspec.json.Decoder(Entry).decode


def check_secrets(value: object) -> dict[str, str]:
    """Checks the option `secrets`."""
    if not isinstance(value, Mapping) or not all(
        isinstance(secret, str) and isinstance(reference, str) and re.fullmatch(REFERENCE, reference)
        for secret, reference in value.items()
    ):
        raise ValueError("the client sets it. Write {env:NAME} or {file:PATH} where a secret is needed")
    if len(value) > MAX_SECRETS or any(len(secret) > MAX_SECRET_CHARS for secret in value):
        raise ValueError(f"a task may have {MAX_SECRETS} secrets, each of up to {MAX_SECRET_CHARS:,} characters")
    return dict(value)


class Masker:
    """Replaces secrets with ***, whether they are written plainly, in Base64, or escaped for a URL, HTML or JSON."""

    def __init__(self, secrets: Secrets) -> None:
        forms = {form: secret for secret in secrets for form in _forms_of(secret)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._secrets, self._secret_by_group = secrets, [forms[form] for form in self._forms]
        self._anchors = set(map(_anchor_of, self._forms))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _compile(self._forms)

    @cached_property
    def _in_binary(self) -> re.Pattern[str]:
        return _compile([form for form in self._forms if len(form) >= _DISTINCT_CHARS])

    def _may_be_in(self, text: str) -> bool:
        """A quick test, since the pattern is slow to compile and to search with, and most texts hold no secret."""
        return any(map(text.__contains__, self._anchors))

    def text(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text) if self._may_be_in(text) else text

    def message(self, text: str) -> str:
        """Like `text`, but it also hides the start of a secret in a value that was shortened with an ellipsis."""
        *cut, last = self.text(text).split("…")
        return "…".join([*map(self._without_cut_secret, cut), last])

    def _without_cut_secret(self, text: str) -> str:
        for form in self._forms:
            at = text.find(form[:MIN_SECRET_CHARS], max(0, len(text) - len(form)))
            while at >= 0 and not form.startswith(text[at:]):  # The parts of a JWT may all begin alike.
                at = text.find(form[:MIN_SECRET_CHARS], at + 1)
            if at >= 0:
                return text[:at] + HIDDEN
        return text

    def with_references(self, text: str) -> str:
        """Returns the text with each secret replaced by its {env:NAME} or {file:PATH}.

        The result stays the same when the secret's value changes, so it can be hashed and compared between runs.
        """
        return self._pattern.sub(lambda found: self._secrets[self._secret_of(found)], text)

    def _secret_of(self, found: re.Match[str]) -> str:
        return self._secret_by_group[(found.lastindex or 1) - 1]

    def value(self, value: Any, hide: Callable[[str], str] | None = None) -> Any:
        """Returns a copy of a JSON value with its texts passed through `hide`, which is `text` by default."""
        if isinstance(value, str):
            return (hide or self.text)(value)
        if isinstance(value, list | tuple):
            return type(value)(self.value(member, hide) for member in value)
        if isinstance(value, dict):
            return {key: self.value(member, hide) for key, member in value.items()}
        is_long_number = type(value) is int and abs(value) >= 10 ** (_DISTINCT_CHARS - 1)
        return HIDDEN if is_long_number and str(value) in self._forms else value

    def stream(self, pieces: Iterable[bytes], *, is_text: bool) -> Iterator[bytes]:
        """Yields a body with its secrets hidden, even those that span two pieces.

        In a binary body, short secrets are left alone, since their bytes could occur by chance.
        """

        def hide_between(text: str, start: int, end: int) -> tuple[bytes, int]:
            if not self._may_be_in(text):
                return text[start:end].encode("latin-1"), end
            return _hide_between(self._pattern if is_text else self._in_binary, text, start, end)

        held_back = _ESCAPED_CHAR_BYTES * max(map(len, self._forms), default=0) + _CONTEXT_BYTES
        text, start = "", 0  # what is before `start` has been yielded, and stays only for the pattern to look at
        for piece in pieces:
            text += piece.decode("latin-1")
            if (end := len(text) - held_back) > start + held_back:
                hidden, end = hide_between(text, start, end)
                yield hidden
                start = min(end, _CONTEXT_BYTES)
                text = text[end - start :]
        yield hide_between(text, start, len(text))[0]

    def entry(self, entry: Entry) -> Entry:
        """Returns an entry as the store keeps it. `Entry.revealed` gives its real URL back."""
        url, provenance, extras = self.text(entry.url), entry.provenance, entry.extras
        if url != entry.url:
            found = [*map(self._secret_of, self._pattern.finditer(entry.url))]
            tokens = [secret for secret in dict.fromkeys(found) if self._secrets[secret] == LOGIN_TOKEN]
            hidden = HiddenUrl(entry.url, [self._secrets[secret] for secret in found], tokens)
            extras = replace(extras or EntryExtras(), hidden=hidden)
        if extras and extras.level:
            extras = replace(extras, level=replace(extras.level, carried=self.value(extras.level.carried)))
        if extras and extras.paging and (listing := extras.paging.listing):
            listing = replace(listing, url=self.text(listing.url), title=self.text(listing.title))
            extras = replace(extras, paging=replace(extras.paging, listing=listing))
        provenance = provenance and replace(provenance, parent=self.text(provenance.parent))
        return Entry(url, entry.public, provenance, extras)

    def hide_in_new_url(self, url: NewUrl) -> None:
        url.entry = to_stored_json(self.entry(_decode_entry(url.entry)))


def _hide_between(pattern: re.Pattern[str], text: str, start: int, end: int) -> tuple[bytes, int]:
    """Returns `text[start:end]` as bytes with its secrets hidden, and the position at which that part ends.

    That position is past `end` if a secret begins before `end` and goes on after it.
    """
    parts = []
    while (found := pattern.search(text, start)) and found.start() < end:
        parts += [text[start : found.start()], HIDDEN]
        start = found.end()
    return "".join([*parts, text[start:end]]).encode("latin-1"), max(start, end)


def masker_of(secrets: Secrets) -> Masker | None:
    """Returns the masker for a task's secrets, or None if it has none."""
    return _cached_masker(tuple(secrets.items())) if secrets else None


@lru_cache(maxsize=256)
def _cached_masker(secrets: tuple[tuple[str, str], ...]) -> Masker:
    return Masker(dict(secrets))


def hide_in_message(secrets: Secrets, text: str) -> str:
    return masker.message(text) if (masker := masker_of(secrets)) else text


def hide_in_column(secrets: Secrets, value: str) -> str:
    """Returns a value of the list as its input column shows it. References, unlike ***, keep two rows apart."""
    return masker.with_references(value) if (masker := masker_of(secrets)) else value


def hide_in_url(secrets: Secrets, url: NewUrl) -> NewUrl:
    """Returns a URL that is about to be added to a task, with the task's secrets hidden in its entry."""
    if masker := masker_of(secrets):
        masker.hide_in_new_url(url)
    return url


def _forms_of(secret: str) -> set[str]:
    """Returns the texts to hide for one secret. If it is a URL, these include its password and any long key."""
    forms = {secret, unquote(secret)}
    if re.match(r"\w+://", secret):
        forms |= {*secret.split("{}"), *map(unquote, _KEY_IN_URL.findall(secret))}
    forms = {form.strip() for form in forms if len(form.strip()) >= MIN_SECRET_CHARS}
    return forms | {it for form in forms for it in _encodings_of(form) if len(it) >= _DISTINCT_CHARS}


def _encodings_of(text: str) -> Iterator[str]:
    """Yields a text with every byte percent-encoded, and in both alphabets of Base64.

    Within a longer text, its Base64 depends on where it begins in a group of three bytes, and the characters at its
    ends on its neighbours. So there are three forms without those characters too.
    """
    data = text.encode(errors="replace")
    yield from (escaped := "%" + data.hex("%"), escaped.upper())
    whole = b64encode(data).decode()
    inner = (b64encode(bytes(at) + data).decode()[(at * 8 + 5) // 6 : (at + len(data)) * 8 // 6] for at in range(3))
    for form in (whole, whole.rstrip("="), *inner):
        yield from (form, form.replace("+", "-").replace("/", "_"))


def _anchor_of(form: str) -> str:
    """Returns a part of the text that every spelling of it has."""
    runs = [form] if _ALL_ESCAPED.fullmatch(form) else re.findall("[0-9A-Za-z]+", form)
    return max(runs, key=len, default="")[:32]


def _compile(forms: list[str]) -> re.Pattern[str]:
    """Returns a pattern with an empty group after each text. A group around it would make the search slower."""
    groups = []
    for form in forms:
        pattern = form if _ALL_ESCAPED.fullmatch(form) else "".join(map(_spellings, form))
        if len(form) < _DISTINCT_CHARS:
            pattern = rf"(?:(?<![^\W_])|(?<=%[0-9A-Fa-f]{{2}})){pattern}(?![^\W_])"
        groups.append(f"{pattern}()")
    return re.compile("|".join(groups) or "(?!)")


def _spellings(char: str) -> str:
    """Returns a pattern for one character: as it is, in UTF-8 read as Latin-1, and escaped in the usual ways."""
    if char.isascii() and char.isalnum():
        return char
    data, code, units = char.encode(errors="replace"), ord(char), char.encode("utf-16-be", "replace").hex(" ", 2)
    escaped = [
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        f"&#0*{code};",
        f"&#x0*{code:x};",
        "".join(rf"\\u{unit}" for unit in units.split()),
        *([f"&{_ENTITIES[char]};"] if char in _ENTITIES else []),
    ]
    plain = {char, data.decode("latin-1"), char.translate(BRACE_STAND_INS), "\\" + char.replace("\n", "n")}
    plain |= {"+", "%2B"} if char == " " else set()
    return f"(?:(?i:{'|'.join(escaped)})|{'|'.join(map(re.escape, sorted(plain, key=len, reverse=True)))})"
