"""A task's options. Each is declared once, with its check, its help and its traits.

Flags, TOML keys, the reference and every list of options that the code needs are derived from these declarations.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated, Any, Literal

import msgspec

from scraperd import __version__
from scraperd.model import levels
from scraperd.model import option_checks as values
from scraperd.model.actions import Action, parse_action
from scraperd.model.bodies import BodyTemplate, body_of, check_placeholders, placeholders_in
from scraperd.model.cookies import cookies_file
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.expectations import check_max_failed, check_rules, parse_rule
from scraperd.model.levels import Table
from scraperd.model.limits import MAX_FILE_BYTES, MAX_LEVELS, MAX_PER_HOST, MIB
from scraperd.model.option_checks import FileText
from scraperd.model.proxies import proxies_file, proxy_url, shown_proxy
from scraperd.model.secrets import check_secrets, masker_of
from scraperd.model.settings import (
    Declaration,
    Setting,
    Trait,
    check_settings,
    declarations,
    duration,
    integer,
    one_of,
    size,
    switch,
    text,
    texts,
)
from scraperd.model.text import without_password

DAY = 86400
RENDER_TIMEOUT = 30.0
PARSERS = ("lexbor", "html5lib")
STANDARD_FIELDS = {
    "product": ("name", "price", "currency", "availability", "sku", "gtin", "brand", "image"),
    "article": ("title", "author", "date", "text"),
}
SCOPES = ("host", "domain", "any")


class OptionGroup(StrEnum):
    """The headings under which help and the manual list the options, in this order."""

    LIST = "Where the URLs come from"
    VALUES = "What to extract from a page"
    LINKS = "Links and pagination"
    RENDERING = "Rendering JavaScript"
    CHANGES = "What has changed"
    VERDICT = "Judging the run"
    KEEPING = "Keeping pages, files and links"
    PACE = "Politeness and limits"
    REQUESTS = "Headers, forms and POST bodies"
    LOGINS = "Cookies and logins"
    NETWORK = "Proxies and TLS"
    TASK = "The task itself"


class Options(msgspec.Struct, frozen=True, kw_only=True, dict=True, rename={"source": "from", "levels": "level"}):
    """All the options of a task, after checking."""

    # fmt: off
    name: Annotated[str | None, OptionGroup.TASK, Setting(
        values.task_name, "TEXT", "The task's name. You can use it wherever a command takes an id.", "the file's name",
        traits=Trait.WHOLE_JOB)] = None
    threads: Annotated[int | Literal["auto"], OptionGroup.PACE, Setting(
        values.threads, "N|auto", "How many requests the task may have in flight at once, on each node.",
        traits=Trait.WHOLE_JOB | Trait.SETS_PACE)] = 50
    per_host: Annotated[int, OptionGroup.PACE, Setting(
        integer(1, MAX_PER_HOST), "N",
        "How many requests one host may get at once. This is the host's number of permits.",
        traits=Trait.FOR_LOGIN | Trait.SETS_PACE)] = 2
    delay: Annotated[float, OptionGroup.PACE, Setting(
        duration(0, DAY), "DURATION",
        "The politeness delay. After each request, its permit stays in use for this long.", "3s",
        traits=Trait.FOR_LOGIN | Trait.SETS_PACE)] = 3.0
    timeout: Annotated[float, OptionGroup.PACE, Setting(
        duration(0.001, DAY), "DURATION", "The time limit for one attempt, from the DNS look-up to the last byte.",
        "10s, or 30s with rendering",
        traits=Trait.FOR_LOGIN | Trait.SETS_PACE)] = 10.0
    retries: Annotated[int, OptionGroup.PACE, Setting(
        integer(0, 100), "N", "How often a URL is tried again after a transient error.",
        traits=Trait.FOR_LOGIN | Trait.SETS_PACE)] = 2
    keep: Annotated[float | None, OptionGroup.TASK, Setting(
        duration(0, 36500 * DAY), "DURATION", "Delete the task this long after it completes.", "for ever",
        traits=Trait.WHOLE_JOB)] = None
    no_robots: Annotated[bool, OptionGroup.PACE, Setting(
        switch, "", "Neither read nor obey robots.txt.",
        traits=Trait.FOR_LOGIN)] = False
    max_size: Annotated[int, OptionGroup.PACE, Setting(
        size(1, MAX_FILE_BYTES), "SIZE", "The maximum size of a response's body, after decompression.", "10MiB",
        traits=Trait.SHAPES_VALUES | Trait.FOR_LOGIN)] = 10 * MIB
    headers: Annotated[dict[str, str], OptionGroup.REQUESTS, Setting(
        values.headers, "'NAME: VALUE'", "Send this request header.", flag="--header", repeatable=True,
        traits=Trait.TAKES_SECRETS | Trait.SHAPES_VALUES | Trait.IDENTIFIES
        | Trait.FOR_LOGIN, hide=values.hide_credentials)] = {}
    user_agent: Annotated[str, OptionGroup.REQUESTS, Setting(
        values.header_value, "TEXT", "The User-Agent header. The rules of robots.txt are chosen by its product token.",
        "scraperd/VERSION",
        traits=Trait.SHAPES_VALUES | Trait.IDENTIFIES | Trait.FOR_LOGIN)] = f"scraperd/{__version__}"
    form: Annotated[tuple[str, ...], OptionGroup.REQUESTS, Setting(
        values.form, "NAME=VALUE",
        "POST this form value to the listed URLs. {} stands for the list's value, and {COLUMN} for a cell of its "
        "row.",
        repeatable=True,
        traits=Trait.TAKES_SECRETS | Trait.HAS_PLACEHOLDERS | Trait.AT_START | Trait.SHAPES_REACH)] = ()
    submit: Annotated[str | None, OptionGroup.REQUESTS, Setting(
        values.selector, "CSS",
        "Fill in this form on each listed page with the --form values, and submit it. The selector may also name the "
        "button to press.",
        traits=Trait.AT_START | Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    json_body: Annotated[str | None, OptionGroup.REQUESTS, Setting(
        values.json_body, "JSON", "POST this JSON to the listed URLs. Its strings may contain {} and {COLUMN}.",
        traits=Trait.TAKES_SECRETS | Trait.HAS_PLACEHOLDERS | Trait.AT_START | Trait.SHAPES_REACH)] = None
    session: Annotated[bool | None, OptionGroup.LOGINS, Setting(
        switch, "", "Keep each site's cookies from page to page.",
        "on with links, downloads, next pages, a login or rendering", opposite="--no-session",
        traits=Trait.WHOLE_JOB)] = None
    login: Annotated[str | None, OptionGroup.LOGINS, Setting(
        values.login_page, "URL", "Log in through the form on this page, and again when the session ends.",
        traits=Trait.TAKES_SECRETS | Trait.WHOLE_JOB | Trait.SHAPES_VALUES
        | Trait.FOR_LOGIN, hide=without_password)] = None
    login_fields: Annotated[dict[str, str], OptionGroup.LOGINS, Setting(
        values.login_fields, "NAME=VALUE", "A value for the login form. NAME=@FILE reads it from a file.",
        flag="--login-field", repeatable=True,
        traits=Trait.TAKES_SECRETS | Trait.WHOLE_JOB | Trait.FOR_LOGIN
        | Trait.READS_AT_FILES, hide=values.hide_values)] = {}
    login_token: Annotated[str | None, OptionGroup.LOGINS, Setting(
        text, "SPEC",
        "Treat --login as an API: POST the login fields to it, and use the value that this spec finds as a Bearer "
        "token.",
        traits=Trait.WHOLE_JOB | Trait.SHAPES_VALUES | Trait.FOR_LOGIN)] = None
    cookies: Annotated[FileText | None, OptionGroup.LOGINS, Setting(
        cookies_file, "FILE", "Send the cookies in this file, which is a cookies.txt or a browser extension's JSON.",
        traits=Trait.SHAPES_VALUES | Trait.IDENTIFIES | Trait.FOR_LOGIN | Trait.IS_FILE,
        hide=values.file_name)] = None
    proxy: Annotated[str | None, OptionGroup.NETWORK, Setting(
        proxy_url, "URL",
        "Send requests through this http, https, socks5 or socks5h proxy.", "the daemon's proxy variables",
        traits=Trait.TAKES_SECRETS | Trait.IDENTIFIES | Trait.FOR_LOGIN, hide=shown_proxy)] = None
    proxies: Annotated[FileText | None, OptionGroup.NETWORK, Setting(
        proxies_file, "FILE", "Rotate through the proxies in this file, which has one on each line.",
        traits=Trait.IDENTIFIES | Trait.FOR_LOGIN | Trait.IS_FILE, hide=values.file_name)] = None
    ca_file: Annotated[FileText | None, OptionGroup.NETWORK, Setting(
        values.certificates_file, "FILE", "Also trust the certificates in this PEM file.",
        traits=Trait.IDENTIFIES | Trait.FOR_LOGIN | Trait.IS_FILE, hide=values.file_name)] = None
    insecure: Annotated[bool, OptionGroup.NETWORK, Setting(
        switch, "", "Accept any certificate, and old versions of TLS.",
        traits=Trait.IDENTIFIES | Trait.FOR_LOGIN)] = False
    column: Annotated[str | None, OptionGroup.LIST, Setting(
        values.column, "NAME", "The column of a table that holds the URLs.", "found by its content",
        traits=Trait.WHOLE_JOB | Trait.DEFINES_LIST)] = None
    url_template: Annotated[str | None, OptionGroup.LIST, Setting(
        values.url_template, "URL", "Treat the list as ids or keywords, and put each into the {} of this URL.",
        traits=Trait.TAKES_SECRETS | Trait.AT_START | Trait.DEFINES_LIST, hide=without_password)] = None
    fields: Annotated[dict[str, str], OptionGroup.VALUES, Setting(
        values.fields, "NAME=SPEC",
        "Extract a field, as in 'price=css:.price >> number'. NAME gives the first match, and NAME[] gives all.",
        flag="--field", repeatable=True,
        traits=Trait.SHAPES_VALUES)] = {}
    extract: Annotated[str | None, OptionGroup.VALUES, Setting(
        one_of(*STANDARD_FIELDS), "product|article", "Add the standard fields of a product or an article, on any site.",
        choices=tuple(STANDARD_FIELDS), traits=Trait.SHAPES_VALUES)] = None
    each: Annotated[str | None, OptionGroup.VALUES, Setting(
        text, "CSS|SPEC",
        "Make an item from each matching element or JSON value, and extract the fields from each item.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    table: Annotated[str | None, OptionGroup.VALUES, Setting(
        text, "CSS", "Make an item from each row of these tables, with the headers as its keys.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    pairs: Annotated[str | None, OptionGroup.VALUES, Setting(
        text, "CSS", "Make one item from these two-column tables or <dl> lists, with a column for each label.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    require: Annotated[tuple[str, ...], OptionGroup.VALUES, Setting(
        values.names, "NAME",
        "Fail a page as missing if this field is empty on the page, or in at least half of its items.",
        repeatable=True)] = ()
    optional: Annotated[tuple[str, ...], OptionGroup.VALUES, Setting(
        values.names, "NAME", "Allow this field, or the title, to be empty on every page.", repeatable=True,
        traits=Trait.JUDGES)] = ()
    fail_if: Annotated[tuple[str, ...], OptionGroup.VALUES, Setting(
        texts, "SPEC", "Fail a page as unwanted if this spec finds anything.", repeatable=True,
        traits=Trait.SHAPES_VALUES)] = ()
    parser: Annotated[Literal["lexbor", "html5lib"], OptionGroup.VALUES, Setting(
        one_of(*PARSERS), "lexbor|html5lib",
        "The HTML parser. html5lib is much slower, and is meant for checking a result.",
        choices=PARSERS,
        traits=Trait.SHAPES_VALUES)] = "lexbor"
    render: Annotated[bool, OptionGroup.RENDERING, Setting(
        switch, "", "Render each page: run its JavaScript in Chromium, and read the page that results.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = False
    render_if_needed: Annotated[bool, OptionGroup.RENDERING, Setting(
        switch, "", "Render only the pages whose plain HTML lacks what the task asks for.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = False
    wait_for: Annotated[str | None, OptionGroup.RENDERING, Setting(
        values.selector, "CSS", "Read a rendered page as soon as this selector matches.", "once it has gone quiet",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    do: Annotated[tuple[str, ...], OptionGroup.RENDERING, Setting(
        values.actions, "ACTION",
        "Render each page, and do this action: click CSS, hover CSS, check CSS, wait CSS, fill CSS = TEXT, select "
        "CSS = OPTION, press KEY, or maybe ACTION.",
        repeatable=True,
        traits=Trait.TAKES_SECRETS | Trait.HAS_PLACEHOLDERS | Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = ()
    scroll: Annotated[int | None, OptionGroup.RENDERING, Setting(
        integer(1, 10_000), "N",
        "Scroll to the end of a rendered page, and repeat that up to N times while more content loads.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    click: Annotated[str | None, OptionGroup.RENDERING, Setting(
        values.selector, "CSS", "Click each match in a rendered page, and click it again while more content loads.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH)] = None
    screenshot: Annotated[bool, OptionGroup.RENDERING, Setting(
        switch, "", "Render each page, and keep a PNG of the whole page for --save-to.",
        traits=Trait.SHAPES_VALUES)] = False
    pdf: Annotated[bool, OptionGroup.RENDERING, Setting(
        switch, "", "Render each page, and keep a PDF of it for --save-to.",
        traits=Trait.SHAPES_VALUES)] = False
    block: Annotated[tuple[str, ...], OptionGroup.RENDERING, Setting(
        values.patterns, "RE",
        "Block a rendered page's requests to matching URLs, without counting the page as incomplete.",
        repeatable=True,
        traits=Trait.SHAPES_VALUES | Trait.FOR_LOGIN)] = ()
    depth: Annotated[int | None, OptionGroup.LINKS, Setting(
        integer(0, 10**9), "N", "Crawl: follow links up to this many steps from a listed URL.",
        traits=Trait.SHAPES_REACH | Trait.FINDS_URLS)] = None
    links: Annotated[str | None, OptionGroup.LINKS, Setting(
        text, "CSS|SPEC", "Follow the links that this selects. For an element, the link is its href, or else its src.",
        "links and frames without nofollow",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH | Trait.FINDS_URLS)] = None
    next: Annotated[str | None, OptionGroup.LINKS, Setting(
        text, "SPEC|rel|auto",
        "Follow this link to the next page. rel uses a Link header or rel=next, and auto finds the link by itself.",
        traits=Trait.SHAPES_VALUES | Trait.SHAPES_REACH | Trait.FINDS_URLS)] = None
    next_param: Annotated[str | None, OptionGroup.LINKS, Setting(
        text, "NAME",
        "The parameter that carries the value of --next as a cursor. Without --next, it counts up as a page number "
        "or an offset.",
        traits=Trait.SHAPES_REACH | Trait.FINDS_URLS)] = None
    next_step: Annotated[int | Literal["items"] | None, OptionGroup.LINKS, Setting(
        values.next_step, "N|items", "How far --next-param counts up: by N, or by the number of the page's items.",
        "items for offset, skip and start; else 1",
        traits=Trait.SHAPES_REACH)] = None
    scope: Annotated[Literal["host", "domain", "any"], OptionGroup.LINKS, Setting(
        one_of(*SCOPES), "host|domain|any", "Which hosts a crawl may follow links to.", choices=SCOPES,
        traits=Trait.SHAPES_REACH)] = "host"
    include: Annotated[tuple[str, ...], OptionGroup.LINKS, Setting(
        values.patterns, "RE", "Follow only the links that match this regular expression.", repeatable=True,
        traits=Trait.SHAPES_REACH)] = ()
    exclude: Annotated[tuple[str, ...], OptionGroup.LINKS, Setting(
        values.patterns, "RE", "Do not follow the links that match this regular expression.", repeatable=True,
        traits=Trait.SHAPES_REACH)] = ()
    max_pages: Annotated[int | None, OptionGroup.LINKS, Setting(
        integer(1, 10**15), "N", "Stop following links once the task has this many URLs.")] = None
    outside: Annotated[bool, OptionGroup.LINKS, Setting(
        switch, "", "Also fetch links that are outside the scope, but do not follow their links.",
        traits=Trait.SHAPES_REACH)] = False
    levels: Annotated[tuple[Table, ...] | None, OptionGroup.LINKS, Setting(
        lambda given: _check_levels(given), "TABLE", "A job's levels, each with its own options and `follow`.",
        traits=Trait.NO_FLAG | Trait.SHAPES_REACH | Trait.FINDS_URLS,
        hide=lambda tables: [*map(_shown_level, tables)])] = None
    sitemap: Annotated[bool, OptionGroup.LIST, Setting(
        switch, "",
        "Treat the listed URLs as sitemaps or as the roots of sites, and fetch the pages in their sitemaps.",
        traits=Trait.AT_START | Trait.SHAPES_VALUES | Trait.SHAPES_REACH | Trait.FINDS_URLS)] = False
    keep_pages: Annotated[bool, OptionGroup.KEEPING, Setting(
        switch, "", "Store the responses, for copy --offline and WARC.",
        traits=Trait.SHAPES_VALUES)] = False
    download: Annotated[str | None, OptionGroup.KEEPING, Setting(
        text, "CSS|SPEC", "Download the files that these links lead to, on any host.",
        traits=Trait.SHAPES_VALUES | Trait.FINDS_URLS)] = None
    max_download_size: Annotated[int | None, OptionGroup.KEEPING, Setting(
        size(1, MAX_FILE_BYTES), "SIZE", "The largest file that --download takes.",
        "2GiB, or --max-size if that is given")] = None
    keep_links: Annotated[bool, OptionGroup.KEEPING, Setting(
        switch, "", "Store every link of every page, for --link-report.",
        traits=Trait.SHAPES_VALUES)] = False
    since: Annotated[str | None, OptionGroup.CHANGES, Setting(
        values.task_reference, "TASK",
        "Find the changes since this completed task, or since the last good run of this name.",
        traits=Trait.WHOLE_JOB)] = None
    key: Annotated[str | None, OptionGroup.CHANGES, Setting(
        text, "NAME", "With --since: the field that identifies a row from one run to the next.", "all its values",
        traits=Trait.WHOLE_JOB | Trait.SHAPES_REACH)] = None
    offline: Annotated[bool, OptionGroup.KEEPING, Setting(
        switch, "", "With copy: extract the fields from the stored responses, and make no request.",
        traits=Trait.WHOLE_JOB)] = False
    source: Annotated[str | None, OptionGroup.LIST, Setting(
        values.source, "ID:FIELD", "Wait for that task to complete, then take the URLs from its field.",
        traits=Trait.WHOLE_JOB | Trait.DEFINES_LIST)] = None
    carry: Annotated[tuple[str, ...], OptionGroup.LIST, Setting(
        values.names, "A,B",
        "With --from: copy these fields from the row that named a URL into the input of its result.",
        repeatable=True,
        traits=Trait.WHOLE_JOB)] = ()
    on_complete: Annotated[str | None, OptionGroup.TASK, Setting(
        text, "HOOK", "Run this hook of the daemon's config when the task completes.",
        traits=Trait.WHOLE_JOB | Trait.NAMES_HOOK)] = None
    on_failure: Annotated[str | None, OptionGroup.TASK, Setting(
        text, "HOOK", "Run this hook when the run is bad, or the task stops by itself.",
        traits=Trait.WHOLE_JOB | Trait.NAMES_HOOK)] = None
    on_change: Annotated[str | None, OptionGroup.TASK, Setting(
        text, "HOOK", "With --since: run this hook when a good run has changes.",
        traits=Trait.WHOLE_JOB | Trait.NAMES_HOOK)] = None
    keep_runs: Annotated[int | None, OptionGroup.TASK, Setting(
        integer(1, 10**6), "N", "With --name: keep the newest N tasks of that name, and delete older ones.",
        "all",
        traits=Trait.WHOLE_JOB)] = None
    max_failed: Annotated[str, OptionGroup.VERDICT, Setting(
        check_max_failed, "N|P%", "The run is bad if more URLs than this fail.",
        traits=Trait.JUDGES)] = "50%"
    compare_runs: Annotated[bool, OptionGroup.VERDICT, Setting(
        switch, "", "With --name: judge the run against the last good one of that name, without finding changes.",
        "on in a job file",
        traits=Trait.WHOLE_JOB)] = False
    expect: Annotated[tuple[str, ...], OptionGroup.VERDICT, Setting(
        check_rules, "RULE", "The run is bad unless this holds: 'rows >= 90%', 'filled price >= 95%', 'unique sku'.",
        repeatable=True,
        traits=Trait.JUDGES)] = ()
    secrets: Annotated[dict[str, str], OptionGroup.TASK, Setting(
        check_secrets, "TABLE", "The values that the client has read for {env:NAME} and {file:PATH}, to be hidden.",
        traits=Trait.NO_FLAG | Trait.WHOLE_JOB | Trait.FOR_LOGIN, hide=lambda known: sorted({*known.values()}))] = {}
    preset: Annotated[str | None, OptionGroup.TASK, Setting(
        text, "NAME", "Start from this preset of the daemon's config.")] = None
    # fmt: on

    @cached_property
    def by_level(self) -> tuple["Options", ...]:
        """The options in force on each level of a job. For a task with no levels, it holds one copy of these.

        The properties below that describe rows, kept bodies or the browser take all of a job's levels into account.
        """
        if not self.levels:
            return (msgspec.structs.replace(self),)  # a copy, so that the cache makes no cycle of references
        return tuple(_options_of_level(self, index) for index in range(len(self.levels)))

    @property
    def longest_delay(self) -> float:
        return max(level.delay for level in self.by_level) if self.levels else self.delay

    @property
    def follows_links(self) -> bool:
        return self.depth is not None or self.links is not None

    @property
    def renders(self) -> bool:
        return self.render or self.render_if_needed

    @property
    def needs_browser(self) -> bool:
        return any(level.renders for level in self.by_level) and not self.offline

    @property
    def turns_pages(self) -> bool:
        return bool(self.next or self.next_param)

    @property
    def uses_link_header(self) -> bool:
        """Whether a Link header may name the next page."""
        return self.next in ("rel", "auto")

    @property
    def counts_pages(self) -> bool:
        return bool(self.next_param and not self.next)

    @property
    def paging_step(self) -> int | Literal["items"]:
        """How far --next-param counts up from one page to the next."""
        is_offset = re.fullmatch(r"\$?(offset|skip|start)|page\[offset\]", self.next_param or "", re.IGNORECASE)
        return self.next_step or ("items" if is_offset and (self.takes_lists or self.links) else 1)

    @property
    def takes_json_items(self) -> bool:
        return (self.each or "").lstrip().startswith("json:")

    @property
    def has_items(self) -> bool:
        return self.by_level[-1].has_items if self.levels else bool(self.each or self.table or self.pairs)

    @property
    def compares_rows(self) -> bool:
        """Whether --since compares row by row, wherever a row moves, instead of page by page."""
        return bool(self.has_items or self.key or self.levels)

    @property
    def takes_lists(self) -> bool:
        """Whether one page can give many values: items, or all the matches of a NAME[] field."""
        return self.has_items or any(name.endswith("[]") for name in self.fields)

    @property
    def has_own_columns(self) -> bool:
        """Whether the columns come from the pages, as a table's headers do, and not from the task's fields."""
        if self.levels:
            return any(level.has_own_columns for level in self.by_level)
        return bool(self.table or self.pairs or (self.each and not self.fields))

    @property
    def keeps_bodies(self) -> bool:
        return any(level.keep_pages or level.download for level in self.by_level)

    @property
    def uses_json_api(self) -> bool:
        return bool(self.json_body or self.takes_json_items or self.login_token)

    @property
    def asks_for_json(self) -> bool:
        """Whether the task uses an API that speaks JSON, and has no Accept header of its own."""
        return self.uses_json_api and "accept" not in map(str.lower, self.headers)

    @property
    def logs_in(self) -> bool:
        return bool(self.login) and not self.offline

    @property
    def has_session(self) -> bool:
        by_default = self.follows_links or self.turns_pages or self.download or self.login or self.renders
        return bool(by_default) if self.session is None else self.session

    @property
    def isolates_forms(self) -> bool:
        """Whether a listing that is paged by a form gets its own cookie jar. With a login, all share one jar."""
        return self.has_session and not self.login

    @property
    def body(self) -> BodyTemplate | None:
        return body_of(self.form, self.json_body)

    @property
    def actions(self) -> list[Action]:
        return [*map(parse_action, self.do)]

    @property
    def templates(self) -> list[str]:
        """The values in which placeholders such as {} may stand: those of the body, and those that actions enter.

        For a job they are the first level's, which takes the list.
        """
        if self.levels:
            return self.by_level[0].templates
        body = self.body
        return [*(body.texts() if body else ()), *(action.value for action in self.actions if action.takes_text)]

    @property
    def placeholders(self) -> set[str]:
        return placeholders_in(self.templates)

    @property
    def takes_pictures(self) -> bool:
        return self.screenshot or self.pdf

    @property
    def wants_title_only(self) -> bool:
        """Whether the task asks for nothing but titles. Only such a task fails a page that has no title."""
        wants_more = self.fields or self.has_items or self.follows_links or self.turns_pages or self.sitemap
        return (
            not (wants_more or self.download or self.keep_links or self.takes_pictures) and "title" not in self.optional
        )

    @property
    def extracted_fields(self) -> list[str]:
        """The names of the fields that --extract has added. They are optional, but a page must give one of them."""
        return [name for name, spec in self.fields.items() if self.extract and spec == f"{self.extract}:{name}"]

    @property
    def field_names(self) -> list[str]:
        in_levels = (name for level in self.levels or () for name in level.get("fields", ()))
        return list(dict.fromkeys(values.bare_names([*in_levels, *self.fields])))


def check_options(given: object, prefix: str = "") -> dict[str, Any]:
    """Checks options from flags, TOML or the socket, and returns their stored forms by key. Raises BadInput.

    A repeatable option may also be given under its flag's singular name, such as `header` for `headers`.
    """
    if isinstance(given, Mapping):
        given = {keys_by_flag_name().get(key, key): value for key, value in given.items()}
    options = check_settings(Options, given, "option", prefix)
    for name in [name for name in options.get("headers", ()) if name.lower() == "user-agent"]:
        options["user_agent"] = options["headers"].pop(name)  # so that robots.txt is matched on what is sent
    if subject := options.get("extract"):
        standard = {name: f"{subject}:{name}" for name in STANDARD_FIELDS[subject]}
        options = merge_options({"fields": standard}, options)
    if "level" in options:
        levels.hoist(options, _keys_with(Trait.WHOLE_JOB), _keys_with(Trait.AT_START))
        options["level"] = tuple(msgspec.json.decode(msgspec.json.encode(options["level"])))  # as the store returns it
    return options


def _check_levels(given: object) -> tuple[Table, ...]:
    """Checks a job's tables of levels. Each holds task options, and `follow`."""
    tables, checked = values.tables(given), []
    if not 1 <= len(tables) <= MAX_LEVELS:
        raise ValueError(f"a job may have 1 to {MAX_LEVELS} levels")
    for index, table in enumerate(tables):
        with _errors_of_level(index):
            known = [*levels.FOLLOW_KEYS, *(key for key in declarations(Options) if key != "level")]
            for key in table:
                if keys_by_flag_name().get(key, key) not in known:
                    raise BadInput(
                        f"unknown option {key}.{suggestion(str(key), known)} In TOML, a key belongs to the "
                        "last [[table]] above it, so those of the whole job go at the top of the file."
                    )
            follow = {key: table[key] for key in levels.FOLLOW_KEYS if key in table}
            try:
                follow = {key: text(spec) for key, spec in follow.items()}
            except ValueError as error:
                raise BadInput(f"bad value for follow: {error}") from None
            checked.append(check_options({key: table[key] for key in table if key not in follow}) | follow)
    return tuple(checked)


@contextmanager
def _errors_of_level(index: int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"level {index + 1}: {error}") from None


def check_each_level(options: Options, check: Callable[[Options], object]) -> None:
    """Calls `check` with the options of each level. If the task has levels, a BadInput gets the level's number."""
    for index, level in enumerate(options.by_level):
        with _errors_of_level(index) if options.levels else nullcontext():
            check(level)


def check_list_columns(options: Options, columns: Collection[str]) -> None:
    """Raises BadInput if a body or an action names a column that neither the list nor, in a job, a level above has."""
    known, is_open = list(columns), False

    def check(level: Options) -> None:
        nonlocal is_open
        if not is_open:
            check_placeholders(level.templates, known)
        known.extend(name for name in level.field_names if name not in (levels.FOLLOWED_LINK, levels.FOLLOWED_VALUE))
        is_open |= level.has_own_columns  # its pages name further columns

    check_each_level(options, check)


def _options_of_level(job: Options, index: int) -> Options:
    """Applies a level's table to the job's own options. Raises BadInput if the result does not fit together."""
    assert job.levels is not None
    own = levels.own_options(job.levels, index, {"require": job.require, "optional": job.optional})
    unset = [*(_keys_with(Trait.AT_START) if index else ()), "level", "key", "expect"]
    unset += ["fields", "extract"] * (index < len(job.levels) - 1)
    unset += levels.ITEM_KEYS if any(map(own.get, levels.ITEM_KEYS)) else ()
    has_items = any(own.get(key) or getattr(job, key) for key in levels.ITEM_KEYS)
    shared = {
        "session": job.session is not False,
        "fields": levels.follow_field(job.levels, index, has_items=has_items),
    }
    with _errors_of_level(index):
        return apply_options(job, check_options(own), shared, unset=unset)


def _shown_level(table: Table) -> Table:
    """Returns a level's table as users see it, with every secret hidden."""
    checked = check_options({key: value for key, value in table.items() if key not in levels.FOLLOW_KEYS})
    return table | {key: _shown(declarations(Options)[key], value) for key, value in checked.items()}


def merge_options(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merges checked options, later layers over earlier ones. Tables, such as the fields, are merged name by name.

    A later layer also overrides what the levels of a job set for themselves.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        if merged.get("level") and "level" not in layer:
            merged["level"], layer = levels.override(merged["level"], layer)
        for key, value in layer.items():
            if isinstance(value, dict):
                pairs = [*merged.get(key, {}).items(), *value.items()]
                value = dict({_same_name(key, name): (name, entry) for name, entry in pairs}.values())
            merged[key] = value
    return merged


def _same_name(key: str, name: str) -> str:
    return name.lower() if key == "headers" else name.removesuffix("[]")


def apply_options(base: Options, *layers: Mapping[str, Any], unset: Iterable[str] = ()) -> Options:
    """Returns `base` with the `unset` keys back at their defaults and the checked layers applied on top.

    Raises BadInput if the resulting options do not fit together.
    """
    known = declarations(Options)
    current = {key: getattr(base, declared.attribute) for key, declared in known.items()}
    for key in unset:
        if key not in known:
            raise BadInput(f"unknown option {key}.{suggestion(key, known)}")
        current.pop(key, None)
        if current.get("level"):
            current["level"] = tuple({name: level[name] for name in level if name != key} for level in current["level"])
    options = Options(**{known[key].attribute: value for key, value in merge_options(current, *layers).items()})
    options = _with_implied(options)
    if extracted := [name for name in options.extracted_fields if name not in options.optional]:
        options = msgspec.structs.replace(options, optional=(*options.optional, *extracted))
    if options.levels:
        levels.check_chain(options.levels, options.fields)
    else:
        _check_together(options)
    _check_names(options)

    def is_at_default(key: str) -> bool:
        return getattr(options, key) == known[key].default and not any(key in layer for layer in layers)

    if options.renders and is_at_default("timeout") and ("timeout" not in current or not base.renders):
        options = msgspec.structs.replace(options, timeout=RENDER_TIMEOUT)
    if options.download and is_at_default("max_download_size") and is_at_default("max_size"):
        options = msgspec.structs.replace(options, max_download_size=MAX_FILE_BYTES)
    return options


def _with_implied(options: Options) -> Options:
    """Turns on the options that others imply, such as --render for --do, and --keep-pages for --screenshot."""
    specs = [*options.fields.values(), options.each, options.links, options.next, options.download, *options.fail_if]
    reads_responses = any(spec and re.search(r"(?:^|\s\|\|\s)\s*response:", spec) for spec in specs)
    if not (options.do or options.takes_pictures or reads_responses) or options.offline:
        return options
    return msgspec.structs.replace(options, render=True, keep_pages=options.keep_pages or options.takes_pictures)


def _check_together(options: Options) -> None:
    """Raises BadInput if two options conflict, or if an option is given without another that it needs."""
    has_placeholder, template = "" in options.placeholders, options.url_template
    faults = {
        "--extract reads the one subject of a page, so it cannot go with --each or --table": (
            options.extract and (options.each or options.table)
        ),
        "only one of --each, --table and --pairs can be given, since each gives the page's items": (
            sum(map(bool, (options.each, options.table, options.pairs))) > 1
        ),
        "--outside needs --depth or --links to find links with": options.outside and not options.follows_links,
        "--submit sends a page's form, so it takes its values from --form and not from --json-body": (
            options.submit and options.json_body
        ),
        "--form and --json-body cannot go together": options.form and options.json_body,
        "--url-template needs a {} for the list's values, as in https://example.com/p/{}, unless a value has one": (
            template and "{}" not in template and not options.placeholders
        ),
        "{} in a body stands for a list's keywords, so it needs --url-template with the URL to POST to": (
            has_placeholder and not template and "{}" in (options.body.texts() if options.body else ())
        ),
        "{} in an action stands for a list's keywords, so it needs --url-template with the URL of the page": (
            not template and any("{}" in action.value for action in options.actions)
        ),
        "--login needs --login-field NAME=VALUE for the form's inputs": options.login and not options.login_fields,
        "--login-field needs --login with the URL of the form": options.login_fields and not options.login,
        "--login-token needs --login with the URL that gives the token": options.login_token and not options.login,
        "--login needs its cookies to last, so it cannot go with --no-session": (
            options.login and options.session is False
        ),
        "--wait-for, --scroll, --click and --block need --render or --render-if-needed": (
            (options.wait_for or options.scroll or options.click or options.block) and not options.renders
        ),
        "--key tells rows apart, so it needs a --field": options.key and not (options.has_items or options.fields),
        f"--next {options.next} gives a URL and no cursor, so leave out --next-param": (
            options.uses_link_header and options.next_param
        ),
        "--next-step needs --next-param to count with, and no --next": options.next_step and not options.counts_pages,
        "--next-step items needs --each, --table, --links or a NAME[] field, to have something to count": (
            options.next_step == "items" and not (options.takes_lists or options.links)
        ),
        f"--json-body has no key {options.next_param} for --next-param to fill. Add it to the variables, as null": (
            options.next_param and (body := options.body) and body.is_graphql and not body.has(options.next_param)
        ),
    }
    if fault := next(filter(faults.get, faults), None):
        raise BadInput(fault)


def _check_names(options: Options) -> None:
    """Raises BadInput if an option names a field that the task does not have, or if a job's level is invalid."""
    has_own_columns = options.has_own_columns  # this works out the options of each level, and so checks them
    known, keys = [*options.field_names, "title"], (options.key,) if options.key else ()
    for flag, names in (("--require", options.require), ("--optional", options.optional), ("--key", keys)):
        if not has_own_columns and (unknown := [name for name in names if name not in known]):
            raise BadInput(f"{flag} names {unknown[0]}, and there is no such field.{suggestion(unknown[0], known)}")
    in_rows = options.field_names or ["title"]
    for rule in map(parse_rule, options.expect):
        if rule.field and rule.field not in in_rows and not has_own_columns:
            close = suggestion(rule.field, [*in_rows, "rows"])
            raise BadInput(f"--expect '{rule.text}' names {rule.field}, and there is no such field.{close}")


def shown_options(options: Options) -> dict[str, Any]:
    """Returns the options as users see them, with every secret hidden."""
    shown = {key: _shown(each, getattr(options, each.attribute)) for key, each in declarations(Options).items()}
    if masker := masker_of(options.secrets):
        for table in (shown, *(shown["level"] or ())):
            table |= {key: masker.value(table[key]) for key in _keys_with(Trait.TAKES_SECRETS) if key in table}
    return shown


def _shown(declared: Declaration, value: Any) -> Any:
    return declared.setting.hide(value) if declared.setting.hide and value else value


def _keys_with(trait: Trait) -> list[str]:
    return [declared.key for declared in declared_with(trait)]


@cache
def declared_with(trait: Trait) -> tuple[Declaration, ...]:
    """Returns the declarations of the options that have this trait."""
    return tuple(declared for declared in declarations(Options).values() if trait in declared.setting.traits)


def options_with(trait: Trait, options: Options) -> dict[str, Any]:
    """Returns the values of the options that have this trait, by attribute name."""
    return {declared.attribute: getattr(options, declared.attribute) for declared in declared_with(trait)}


@cache
def keys_by_flag_name() -> dict[str, str]:
    """Maps each flag's name, written as a TOML key, to its option's key. They differ as `header` and `headers` do."""
    return {declared.flag[2:].replace("-", "_"): key for key, declared in declarations(Options).items()}
