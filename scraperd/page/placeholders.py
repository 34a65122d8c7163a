"""Recognizes the text that a page shows in place of a value, until its scripts have brought the real one."""

import re
from collections.abc import Mapping
from typing import Any

from scraperd.model.result import is_empty

_MAX_CHARS = 80
_LOADING = (
    r"(?:loading|fetching|please wait|one moment|wird geladen|lädt|laden|lade|bitte warten|chargement|patientez"
    r"|cargando|espere|caricamento|attendere|carregando|a carregar|aguarde|bezig met laden|even geduld|laddar|laster"
    r"|indlæser|ladataan|ładowanie|wczytywanie|načítání|načítám|betöltés|se încarcă|yükleniyor|memuat|đang tải|загрузка"
    r"|завантаження|φόρτωση|טוען|جار[يٍ]? التحميل|กำลังโหลด|読み込み中|正在加载|加载中|載入中|로딩 ?중|불러오는 중)"
)
_DOTS = r"\s*(?:\.{2,}|…+|。{2,})"
_TEMPLATE = r"\{\{[^{}]*\}\}|\$\{[^{}]+\}|\[\[[^\[\]]+\]\]|<%=.*%>"
_CERTAIN = re.compile(
    rf"\W*{_LOADING}(?:[ ,]+[^\W\d]+){{0,4}}{_DOTS}\W*|[^\W\d]+ (?:werden|wird) geladen{_DOTS}"
    r"|\W{0,3}\{\{ *[a-z_$][^{}]*\}\}\W{0,3}",
    re.IGNORECASE,
)
_LIKELY = re.compile(
    rf"\W*{_LOADING}\W*|.*(?:{_TEMPLATE}).*|[\W_]+|\W*(?:NaN|undefined|null)\W*"
    r"|(?:[a-z]{1,3})?\W*0(?:[.,]0+)?\W*[a-zč-ž]{0,3}\.?",
    re.IGNORECASE,
)


def is_placeholder(value: Any) -> bool:
    """Returns whether a value cannot be meant for a reader, as "Loading…" and `{{ name }}` cannot."""
    if isinstance(value, list):
        return bool(value) and all(map(is_placeholder, value))
    return isinstance(value, str) and len(value) <= _MAX_CHARS and bool(_CERTAIN.fullmatch(value))


def may_be_placeholder(value: Any) -> bool:
    """Returns whether a value is a placeholder, or one that could also be real, such as `$0.00` or a dash."""
    if isinstance(value, list):
        return all(map(may_be_placeholder, value))
    if isinstance(value, str):
        return not value or (len(value) <= _MAX_CHARS and bool(_CERTAIN.fullmatch(value) or _LIKELY.fullmatch(value)))
    return value is None or (value == 0 and value is not False)


def is_loading_row(row: Mapping[str, Any]) -> bool:
    """Returns whether a row has a placeholder and no value, like the one that many lists show at their end."""
    return any(map(is_placeholder, row.values())) and all(is_empty(v) or is_placeholder(v) for v in row.values())


def without_placeholders(row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the row with null for each placeholder. A list of values loses those that are placeholders."""
    return {
        name: [each for each in value if not is_placeholder(each)]
        if isinstance(value, list)
        else (None if is_placeholder(value) else value)
        for name, value in row.items()
    }
