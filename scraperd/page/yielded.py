"""What a task gets from one response."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Page:
    is_html: bool = False
    title: str | None = None
    charset: str | None = None
    charset_source: str | None = None
    refresh: str | None = None  # the URL that the page redirects to
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None  # in place of `fields`, with --each or --table
    empty_fields: list[str] = field(default_factory=list)
    item_keys: list[str] = field(default_factory=list)  # of a table's rows or of whole JSON items, in their order
    unwanted: str | None = None  # the first --fail-if that found anything
    next: Any = None  # the first value of --next, as the page gives it
    next_url: str | None = None  # the same, made absolute
    notes: list[dict[str, Any]] = field(default_factory=list)  # for the trace of `try`
    links: list[str] = field(default_factory=list)  # absolute, unless they do not parse
    downloads: list[str] = field(default_factory=list)
    anchors: list[tuple[str, str]] = field(default_factory=list)  # each link with its text, for --keep-links
    nofollow: int = 0  # links that the page asks crawlers to leave
    sitemaps: list[str] = field(default_factory=list)  # those that a sitemap index lists
    is_shell: bool = False  # it gave next to nothing, and its scripts may be meant to fill it
    detail: str | None = None  # what could not be read, of a page that is ok all the same
