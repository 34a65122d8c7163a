"""Chooses a saved file's extension from its real type: from its first bytes, its Content-Type and its given name."""

import mimetypes
import re

import filetype  # type: ignore[import-untyped]

from scraperd.formats.mime import starts_with_html_root

HEAD_BYTES = 8192  # of a file's content, which is enough to detect its type

_OFFICE = "application/vnd.openxmlformats-officedocument"
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument"
# Python's own table differs from version to version, so it is asked only for types that are not here.
_EXTENSIONS = {
    "application/atom+xml": ".xml", "application/epub+zip": ".epub", "application/gzip": ".gz",
    "application/javascript": ".js", "application/json": ".json", "application/ld+json": ".json",
    "application/msword": ".doc", "application/pdf": ".pdf", "application/rss+xml": ".xml", "application/rtf": ".rtf",
    "application/vnd.ms-excel": ".xls", "application/vnd.ms-powerpoint": ".ppt", "application/vnd.rar": ".rar",
    "application/x-7z-compressed": ".7z", "application/x-bzip2": ".bz2", "application/x-gzip": ".gz",
    "application/x-ndjson": ".jsonl", "application/x-pdf": ".pdf", "application/x-tar": ".tar",
    "application/x-xz": ".xz", "application/x-zip-compressed": ".zip", "application/xhtml+xml": ".html",
    "application/xml": ".xml", "application/yaml": ".yaml", "application/zip": ".zip", "application/zstd": ".zst",
    f"{_OFFICE}.presentationml.presentation": ".pptx", f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.wordprocessingml.document": ".docx", f"{_OPEN_DOCUMENT}.presentation": ".odp",
    f"{_OPEN_DOCUMENT}.spreadsheet": ".ods", f"{_OPEN_DOCUMENT}.text": ".odt",
    "audio/flac": ".flac", "audio/mp4": ".m4a", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "audio/wav": ".wav",
    "font/otf": ".otf", "font/ttf": ".ttf", "font/woff": ".woff", "font/woff2": ".woff2",
    "image/avif": ".avif", "image/bmp": ".bmp", "image/gif": ".gif", "image/jpeg": ".jpg", "image/jpg": ".jpg",
    "image/png": ".png", "image/svg+xml": ".svg", "image/tiff": ".tiff", "image/webp": ".webp", "image/x-icon": ".ico",
    "text/calendar": ".ics", "text/css": ".css", "text/csv": ".csv", "text/html": ".html", "text/javascript": ".js",
    "text/markdown": ".md", "text/plain": ".txt", "text/tab-separated-values": ".tsv", "text/xml": ".xml",
    "video/mp4": ".mp4", "video/quicktime": ".mov", "video/webm": ".webm", "video/x-matroska": ".mkv",
}  # fmt: skip
_PYTHON_TYPES = mimetypes.MimeTypes()  # without the machine's own tables, so that every machine gives the same name
_KNOWN = set(_EXTENSIONS.values())
_TEXT = {".css", ".csv", ".ics", ".js", ".json", ".jsonl", ".md", ".svg", ".tsv", ".txt", ".xml", ".yaml"}
# These types overrule a name. Others do not: a zip may be a .jar, and servers often call a CSV an Excel file.
_CERTAIN = {".html", ".pdf", ".png", ".jpg", ".gif", ".webp", ".avif"}
_SYNONYMS = {
    ".ai": ".pdf", ".apng": ".png", ".htm": ".html", ".jfif": ".jpg", ".jpe": ".jpg", ".jpeg": ".jpg",
    ".shtml": ".html", ".tar.gz": ".gz", ".xhtml": ".html",
}  # fmt: skip
_SCRIPTS = {".php", ".asp", ".aspx", ".ashx", ".jsp", ".cgi", ".cfm", ".do"}  # these say nothing about the content
# An extension has a letter and at most a few digits, unlike the end of 2603.01234v2.
_NAME = re.compile(r"(.+?)((?:\.tar)?\.[0-9]?[A-Za-z][A-Za-z0-9]{0,7})", re.DOTALL)


def split_by_real_type(name: str, content_type: str | None, head: bytes) -> tuple[str, str]:
    """Returns a file's name as a stem and an extension. The name's own extension stays unless it is certainly wrong."""
    stem, named = found.groups() if (found := _NAME.fullmatch(name)) else (name, "")
    declared, detected = _declared_extension(content_type), _detected_extension(head)
    if not named or named.lower() in _SCRIPTS:
        is_default = declared in ("", ".txt", ".html")  # as servers send for anything that they do not know
        return stem, (detected if is_default or detected in _CERTAIN else "") or declared or ".bin"
    usual, real = _SYNONYMS.get(named.lower(), named.lower()), detected or declared
    if real not in _CERTAIN or real == usual or (usual in _TEXT and not detected):
        return stem, named
    return (stem if usual in _KNOWN else stem + named), real  # the end of john.doe is part of the name


def _declared_extension(content_type: str | None) -> str:
    media_type = (content_type or "").partition(";")[0].strip().lower()
    if media_type.endswith("/octet-stream"):
        return ""
    by_suffix = {"json": ".json", "xml": ".xml"}.get(media_type.rpartition("+")[2], "")
    return _EXTENSIONS.get(media_type) or by_suffix or _PYTHON_TYPES.guess_extension(media_type, strict=False) or ""


def _detected_extension(head: bytes) -> str:
    """Returns the extension that the first bytes show, or "" if they show none."""
    if starts_with_html_root(head):
        return ".html"
    extension = filetype.guess_extension(head)
    # Some signatures are as short as BM or GIF, with which a text may start too. Text has no zero byte.
    if extension is None or (b"\0" not in head and not head.startswith(b"%PDF-")):
        return ""
    return _SYNONYMS.get(f".{extension}", f".{extension}")
