"""A task's options, each declared once."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Annotated, Any, Literal

import msgspec

from scraperd import __version__
from scraperd.model import option_values as values
from scraperd.model.bodies import Body, body_of, places_in
from scraperd.model.cookie_files import cookies_file
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.limits import MAX_BODY_BYTES, MAX_PER_HOST, MIB
from scraperd.model.option_values import FileText
from scraperd.model.proxy_lists import proxies_file, proxy_url, shown_proxy
from scraperd.model.settings import Setting, checked, declarations, duration, one_of, size, switch, text, texts, whole
from scraperd.model.text import HIDDEN, without_password

DAY = 86400
RENDER_TIMEOUT = 30.0
PARSERS = ("lexbor", "html5lib")
SCOPES = ("host", "domain", "any")
_PLURALS = {"header": "headers", "field": "fields", "login_field": "login_fields"}
FILE_OPTIONS = ("cookies", "proxies", "ca_file")  # whoever names the file reads it, and passes on a FileText


class Purpose(StrEnum):
    """The headings under which help and the manual list the options, in this order."""

    LIST = "Where the URLs come from"
    VALUES = "What to take from a page"
    LINKS = "Links and next pages"
    RENDERING = "Pages that need their scripts"
    CHANGES = "What has changed"
    KEEPING = "Keeping pages, files and links"
    PACE = "Pace and limits"
    REQUESTS = "Headers and bodies"
    LOGINS = "Cookies and logins"
    NETWORK = "Proxies and TLS"
    TASK = "The task itself"


class Options(msgspec.Struct, frozen=True, kw_only=True, rename={"source": "from"}):
    # fmt: off
    name: Annotated[str | None, Purpose.TASK, Setting(
        values.task_name, "TEXT", "The task's name, which works wherever its id does.", "the file's name")] = None
    threads: Annotated[int | Literal["auto"], Purpose.PACE, Setting(
        values.threads, "N|auto", "The task's requests in flight at once, on each node.")] = 50
    per_host: Annotated[int, Purpose.PACE, Setting(
        whole(1, MAX_PER_HOST), "N", "Permits: the requests to one host at once.")] = 2
    delay: Annotated[float, Purpose.PACE, Setting(
        duration(0, DAY), "DURATION", "The pause after each request, in which its permit stays held.", "3s")] = 3.0
    timeout: Annotated[float, Purpose.PACE, Setting(
        duration(0.001, DAY), "DURATION", "One attempt's time, from name look-up to last byte.",
        "10s, or 30s with rendering")] = 10.0
    retries: Annotated[int, Purpose.PACE, Setting(
        whole(0, 100), "N", "Further attempts after a fault that may pass.")] = 2
    keep: Annotated[float | None, Purpose.TASK, Setting(
        duration(0, 36500 * DAY), "DURATION", "Delete the task this long after it completes.", "for ever")] = None
    no_robots: Annotated[bool, Purpose.PACE, Setting(
        switch, "", "Neither read nor obey robots.txt.")] = False
    max_size: Annotated[int, Purpose.PACE, Setting(
        size(1, MAX_BODY_BYTES), "SIZE", "The most that is read of a decoded body.", "10MiB")] = 10 * MIB
    headers: Annotated[dict[str, str], Purpose.REQUESTS, Setting(
        values.headers, "'NAME: VALUE'", "A request header.", flag="--header", repeatable=True)] = {}
    user_agent: Annotated[str, Purpose.REQUESTS, Setting(
        values.header_value, "TEXT", "The User-Agent. robots.txt is matched on its product token.",
        "scraperd/VERSION")] = f"scraperd/{__version__}"
    form: Annotated[tuple[str, ...], Purpose.REQUESTS, Setting(
        values.form, "NAME=VALUE", "POST this to the listed URLs. {} is the list's value, and {COLUMN} a cell.",
        repeatable=True)] = ()
    json_body: Annotated[str | None, Purpose.REQUESTS, Setting(
        values.json_body, "JSON", "POST this to the listed URLs. Its strings may hold {} and {COLUMN}.")] = None
    session: Annotated[bool | None, Purpose.LOGINS, Setting(
        switch, "", "Whether cookies last from page to page, for each site.",
        "on with links, downloads, next pages, a login or rendering", opposite="--no-session")] = None
    login: Annotated[str | None, Purpose.LOGINS, Setting(
        values.login_page, "URL", "Log in through the form on this page, and again when the session ends.")] = None
    login_fields: Annotated[dict[str, str], Purpose.LOGINS, Setting(
        values.login_fields, "NAME=VALUE", "A value for the login form. NAME=@FILE reads it from a file.",
        flag="--login-field", repeatable=True)] = {}
    cookies: Annotated[FileText | None, Purpose.LOGINS, Setting(
        cookies_file, "FILE", "Cookies to send, as cookies.txt or a browser extension's JSON.")] = None
    proxy: Annotated[str | None, Purpose.NETWORK, Setting(
        proxy_url, "URL", "An http, https, socks5 or socks5h proxy.", "the daemon's proxy variables")] = None
    proxies: Annotated[FileText | None, Purpose.NETWORK, Setting(
        proxies_file, "FILE", "Proxies to use in rotation, one on each line.")] = None
    ca_file: Annotated[FileText | None, Purpose.NETWORK, Setting(
        values.certificates_file, "FILE", "Further certificates to trust, as PEM.")] = None
    insecure: Annotated[bool, Purpose.NETWORK, Setting(
        switch, "", "Accept any certificate, and old versions of TLS.")] = False
    column: Annotated[str | None, Purpose.LIST, Setting(
        values.column, "NAME", "The column of a table that holds the URLs.", "found by its content")] = None
    url_template: Annotated[str | None, Purpose.LIST, Setting(
        values.url_template, "URL", "The list holds ids or keywords, which are escaped into this URL's {}.")] = None
    fields: Annotated[dict[str, str], Purpose.VALUES, Setting(
        values.fields, "NAME=SPEC", "Take the first match, or all with NAME[]: 'price=css:.price >> number'.",
        flag="--field", repeatable=True)] = {}
    each: Annotated[str | None, Purpose.VALUES, Setting(
        text, "CSS|SPEC", "Take the fields once for each matching element or JSON value, into items.")] = None
    table: Annotated[str | None, Purpose.VALUES, Setting(
        text, "CSS", "Take an item from each row of these tables, keyed by their headers.")] = None
    require: Annotated[tuple[str, ...], Purpose.VALUES, Setting(
        values.names, "NAME", "Fail a page where this field is empty, as missing.", repeatable=True)] = ()
    optional: Annotated[tuple[str, ...], Purpose.VALUES, Setting(
        values.names, "NAME", "Let this field, or title, be empty on every page.", repeatable=True)] = ()
    fail_if: Annotated[tuple[str, ...], Purpose.VALUES, Setting(
        texts, "SPEC", "Fail a page where this finds anything, as unwanted.", repeatable=True)] = ()
    parser: Annotated[Literal["lexbor", "html5lib"], Purpose.VALUES, Setting(
        one_of(*PARSERS), "lexbor|html5lib", "The HTML parser. html5lib is the slower reference.",
        choices=PARSERS)] = "lexbor"
    render: Annotated[bool, Purpose.RENDERING, Setting(
        switch, "", "Run each page's scripts in Chromium, and read the page that results.")] = False
    render_if_needed: Annotated[bool, Purpose.RENDERING, Setting(
        switch, "", "Render only the pages that lack what the task asks for.")] = False
    wait_for: Annotated[str | None, Purpose.RENDERING, Setting(
        values.selector, "CSS", "A rendered page is ready once this matches.", "once it has gone quiet")] = None
    scroll: Annotated[int | None, Purpose.RENDERING, Setting(
        whole(1, 10_000), "N", "Scroll a rendered page to its end up to N times, while that brings more.")] = None
    click: Annotated[str | None, Purpose.RENDERING, Setting(
        values.selector, "CSS", "Click this in a rendered page, until it is gone or brings no more.")] = None
    depth: Annotated[int | None, Purpose.LINKS, Setting(
        whole(0, 10**9), "N", "Follow links this many steps from a listed URL.")] = None
    links: Annotated[str | None, Purpose.LINKS, Setting(
        text, "CSS|SPEC", "Follow these URLs, or the href, else the src, of these elements.",
        "links and frames without nofollow")] = None
    next: Annotated[str | None, Purpose.LINKS, Setting(
        text, "SPEC|rel", "Go on to this next page. With rel, the one that a Link header or rel=next names.")] = None
    next_param: Annotated[str | None, Purpose.LINKS, Setting(
        text, "NAME", "The parameter that takes the value of --next as a cursor; alone, it counts up.")] = None
    scope: Annotated[Literal["host", "domain", "any"], Purpose.LINKS, Setting(
        one_of(*SCOPES), "host|domain|any", "Where followed links may lead.", choices=SCOPES)] = "host"
    include: Annotated[tuple[str, ...], Purpose.LINKS, Setting(
        values.patterns, "RE", "Follow only links that match.", repeatable=True)] = ()
    exclude: Annotated[tuple[str, ...], Purpose.LINKS, Setting(
        values.patterns, "RE", "Follow no link that matches.", repeatable=True)] = ()
    max_pages: Annotated[int | None, Purpose.LINKS, Setting(
        whole(1, 10**15), "N", "Take no more links once the task has this many URLs.")] = None
    outside: Annotated[bool, Purpose.LINKS, Setting(
        switch, "", "Fetch links out of the scope too, but go no further from them.")] = False
    sitemap: Annotated[bool, Purpose.LIST, Setting(
        switch, "", "The listed URLs are sitemaps, or sites' roots; fetch their pages.")] = False
    keep_pages: Annotated[bool, Purpose.KEEPING, Setting(
        switch, "", "Store the responses, for copy --offline and WARC.")] = False
    download: Annotated[str | None, Purpose.KEEPING, Setting(
        text, "CSS|SPEC", "Fetch and keep these links, on any host, and go no further from them.")] = None
    keep_links: Annotated[bool, Purpose.KEEPING, Setting(
        switch, "", "Store every link of every page, for --link-report.")] = False
    since: Annotated[str | None, Purpose.CHANGES, Setting(
        values.task_reference, "TASK", "Compare with this completed task, or the newest of this name.")] = None
    key: Annotated[str | None, Purpose.CHANGES, Setting(
        text, "NAME", "With --since: the field that tells one item from another.", "all its values")] = None
    offline: Annotated[bool, Purpose.KEEPING, Setting(
        switch, "", "With copy: extract from the stored responses, with no request.")] = False
    source: Annotated[str | None, Purpose.LIST, Setting(
        values.source, "ID:FIELD", "Wait for that task to complete, then take the URLs from its field.")] = None
    carry: Annotated[tuple[str, ...], Purpose.LIST, Setting(
        values.names, "A,B", "With --from: these fields of the row that named a URL come back in its input.",
        repeatable=True)] = ()
    on_complete: Annotated[str | None, Purpose.TASK, Setting(
        text, "HOOK", "Run this hook of the daemon's config when the task completes.")] = None
    preset: Annotated[str | None, Purpose.TASK, Setting(
        text, "NAME", "Start from this preset of the daemon's config.")] = None
    # fmt: on

    @property
    def follows_links(self) -> bool:
        return self.depth is not None or self.links is not None

    @property
    def renders(self) -> bool:
        return self.render or self.render_if_needed

    @property
    def needs_browser(self) -> bool:
        return self.renders and not self.offline

    @property
    def turns_pages(self) -> bool:
        return bool(self.next or self.next_param)

    @property
    def counts_pages(self) -> bool:
        return bool(self.next_param and not self.next)

    @property
    def has_items(self) -> bool:
        return bool(self.each or self.table)

    @property
    def has_own_columns(self) -> bool:
        """Whether its items are kept whole, so that the pages name the columns."""
        return bool(self.table or (self.each and not self.fields))

    @property
    def keeps_bodies(self) -> bool:
        return bool(self.keep_pages or self.download)

    @property
    def logs_in(self) -> bool:
        return bool(self.login) and not self.offline

    @property
    def has_session(self) -> bool:
        by_default = self.follows_links or self.turns_pages or self.download or self.login or self.renders
        return bool(by_default) if self.session is None else self.session

    @property
    def body(self) -> Body | None:
        return body_of(self.form, self.json_body)

    @property
    def wants_title_only(self) -> bool:
        """Only such a task fails a page that has no title."""
        wants_more = self.fields or self.has_items or self.follows_links or self.turns_pages or self.sitemap
        return not (wants_more or self.download or self.keep_links) and "title" not in self.optional

    @property
    def field_names(self) -> list[str]:
        return [name.removesuffix("[]") for name in self.fields]


def check_options(given: object, prefix: str = "") -> dict[str, Any]:
    """Some options, from flags, TOML or the socket, in their stored form. A flag's singular is accepted too."""
    if isinstance(given, Mapping):
        given = {_PLURALS.get(key, key): value for key, value in given.items()}
    options = checked(Options, given, "option", prefix)
    for name in [name for name in options.get("headers", ()) if name.lower() == "user-agent"]:
        options["user_agent"] = options["headers"].pop(name)  # so that robots.txt is matched on what is sent
    return options


def merge_options(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Checked options, later ones over earlier ones. Fields and headers are replaced name by name."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                pairs = [*merged.get(key, {}).items(), *value.items()]
                value = dict({_same_name(key, name): (name, entry) for name, entry in pairs}.values())
            merged[key] = value
    return merged


def _same_name(key: str, name: str) -> str:
    return name.lower() if key == "headers" else name.removesuffix("[]")


def apply_options(base: Options, *layers: Mapping[str, Any], unset: Iterable[str] = ()) -> Options:
    """`base` with the `unset` keys back at their defaults and the checked layers on top."""
    known = declarations(Options)
    current = {key: getattr(base, declared.attribute) for key, declared in known.items()}
    for key in unset:
        if key not in known:
            raise BadInput(f"unknown option {key}.{suggestion(key, known)}")
        del current[key]
    options = Options(**{known[key].attribute: value for key, value in merge_options(current, *layers).items()})
    _check_together(options)
    is_chosen = any("timeout" in layer for layer in layers)
    is_at_default = "timeout" not in current or (not base.renders and base.timeout == known["timeout"].default)
    if options.renders and is_at_default and not is_chosen:
        return msgspec.structs.replace(options, timeout=RENDER_TIMEOUT)
    return options


def _check_together(options: Options) -> None:
    has_place, template = "" in places_in(options.body), options.url_template
    faults = {
        "--each and --table cannot go together, since each gives the page's items": options.each and options.table,
        "--outside needs --depth or --links to find links with": options.outside and not options.follows_links,
        "--form and --json-body cannot go together": options.form and options.json_body,
        "--url-template needs a {} for the list's values, as in https://example.com/p/{}, unless the body has one": (
            template and "{}" not in template and not places_in(options.body)
        ),
        "{} in a body stands for a list's keywords, so it needs --url-template with the URL to POST to": (
            has_place and not template and "{}" in (options.body.texts() if options.body else ())
        ),
        "--login needs --login-field NAME=VALUE for the form's inputs": options.login and not options.login_fields,
        "--login-field needs --login with the URL of the form": options.login_fields and not options.login,
        "--login needs its cookies to last, so it cannot go with --no-session": (
            options.login and options.session is False
        ),
        "--wait-for, --scroll and --click need --render or --render-if-needed": (
            (options.wait_for or options.scroll or options.click) and not options.renders
        ),
        "--key tells items apart, so it needs --each or --table": options.key and not options.has_items,
        "--next rel gives a URL and no cursor, so leave out --next-param": options.next == "rel" and options.next_param,
    }
    if fault := next(filter(faults.get, faults), None):
        raise BadInput(fault)
    known, keys = [*options.field_names, "title"], (options.key,) if options.key else ()
    for flag, names in (("--require", options.require), ("--optional", options.optional), ("--key", keys)):
        if not options.has_own_columns and (unknown := [name for name in names if name not in known]):
            raise BadInput(f"{flag} names {unknown[0]}, and there is no such field.{suggestion(unknown[0], known)}")


def is_credential(header: str) -> bool:
    """Any header may carry a key, so all count as credentials except those known to be harmless."""
    return not re.fullmatch(r"accept(-.*)?|user-agent|referer|from|dnt|cache-control|pragma|sec-.*", header.lower())


def shown_options(options: Options) -> dict[str, Any]:
    """The options as users see them, with no secret in them."""
    shown = {key: getattr(options, declared.attribute) for key, declared in declarations(Options).items()}
    return shown | {
        "headers": {name: HIDDEN if is_credential(name) else value for name, value in options.headers.items()},
        **{key: shown[key] and without_password(shown[key]) for key in ("url_template", "login")},
        "proxy": options.proxy and shown_proxy(options.proxy),
        "login_fields": dict.fromkeys(options.login_fields, HIDDEN),
        **{key: shown[key] and shown[key].name for key in FILE_OPTIONS},
    }
