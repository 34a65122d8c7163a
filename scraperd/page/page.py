"""This module defines `Page`, the record in which a reader returns what it extracted."""

from typing import Any

import msgspec

from scraperd.model.result import PagingClues
from scraperd.model.submission import Submission


class Page(msgspec.Struct):
    """Everything that was extracted from one response. The engine turns it into a result and into new URLs."""

    is_html: bool = False
    title: str | None = None
    charset: str | None = None
    charset_source: str | None = None
    refresh: str | None = None  # the URL that the page redirects to
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None  # in place of `fields`, with --each or --table
    empty_fields: list[str] = []
    item_keys: list[str] = []  # the columns of table rows or JSON items, in order
    unwanted: str | None = None  # the first --fail-if spec that matched
    next: Any = None  # the first value of --next, as the page gives it
    next_url: str | None = None  # the same, made absolute
    next_form: Submission | None = None  # in place of a URL, if --next selects a submit button or a postback
    clues: PagingClues | None = None  # only for a task that turns pages
    notes: list[dict[str, Any]] = []  # explanations of the fields, for `try`
    links: list[str] = []  # absolute, unless they do not parse
    downloads: list[str] = []
    anchors: list[tuple[str, str]] = []  # each link with its text, for --keep-links
    nofollow: int = 0  # how many links are marked nofollow
    logout_links: list[str] = []  # those that say "Log out", if the task logs in
    sitemaps: list[str] = []  # the sitemaps that a sitemap index lists
    is_shell: bool = False  # almost nothing was extracted, and the page may need its scripts to be run
    detail: str | None = None  # a warning about parts that could not be read, though the page counts as ok
