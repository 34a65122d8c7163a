"""A task's options, each declared once."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import msgspec

from scraperd import __version__
from scraperd.model import option_values as values
from scraperd.model.cookie_files import cookies_file
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.limits import MAX_BODY_BYTES, MAX_PER_HOST, MIB
from scraperd.model.option_values import FileText
from scraperd.model.proxy_lists import proxies_file, proxy_url
from scraperd.model.settings import Setting, checked, declarations, duration, one_of, size, switch, text, texts, whole
from scraperd.model.text import HIDDEN, without_password

DAY = 86400
PARSERS = ("lexbor", "html5lib")
SCOPES = ("host", "domain", "any")
FILE_OPTIONS = ("cookies", "proxies", "ca_file")  # whoever names the file reads it, and passes on a FileText


class Options(msgspec.Struct, frozen=True, kw_only=True, rename={"source": "from"}):
    # fmt: off
    name: Annotated[str | None, Setting(
        values.task_name, "TEXT", "The task's name, which works wherever its id does.", "the file's name")] = None
    threads: Annotated[int | Literal["auto"], Setting(
        values.threads, "N|auto", "The task's requests in flight at once, on each node.")] = 50
    per_host: Annotated[int, Setting(
        whole(1, MAX_PER_HOST), "N", "Permits per host.")] = 2
    delay: Annotated[float, Setting(
        duration(0, DAY), "DURATION", "How long a permit stays held after its request ends.", "3s")] = 3.0
    timeout: Annotated[float, Setting(
        duration(0.001, DAY), "DURATION", "One attempt's time, from name look-up to last byte.", "10s")] = 10.0
    retries: Annotated[int, Setting(
        whole(0, 100), "N", "Further attempts after a fault that may pass.")] = 2
    keep: Annotated[float | None, Setting(
        duration(0, 36500 * DAY), "DURATION", "Delete the task this long after it completes.", "for ever")] = None
    parser: Annotated[Literal["lexbor", "html5lib"], Setting(
        one_of(*PARSERS), "lexbor|html5lib", "The HTML parser. html5lib is the slower reference.",
        choices=PARSERS)] = "lexbor"
    no_robots: Annotated[bool, Setting(
        switch, "", "Neither read nor obey robots.txt.")] = False
    max_size: Annotated[int, Setting(
        size(1, MAX_BODY_BYTES), "SIZE", "The most that is read of a decoded body.", "10MiB")] = 10 * MIB
    headers: Annotated[dict[str, str], Setting(
        values.headers, "'NAME: VALUE'", "A request header.", flag="--header", repeatable=True)] = {}
    user_agent: Annotated[str, Setting(
        values.header_value, "TEXT", "The User-Agent. robots.txt is matched on its product token.",
        "scraperd/VERSION")] = f"scraperd/{__version__}"
    cookies: Annotated[FileText | None, Setting(
        cookies_file, "FILE", "Cookies to send, in a cookies.txt.")] = None
    proxy: Annotated[str | None, Setting(
        proxy_url, "URL", "An http, https, socks5 or socks5h proxy.", "the daemon's proxy variables")] = None
    proxies: Annotated[FileText | None, Setting(
        proxies_file, "FILE", "Proxies to use in rotation, one on each line.")] = None
    ca_file: Annotated[FileText | None, Setting(
        values.certificates_file, "FILE", "Further certificates to trust, as PEM.")] = None
    insecure: Annotated[bool, Setting(
        switch, "", "Accept any certificate, and old versions of TLS.")] = False
    column: Annotated[str | None, Setting(
        values.column, "NAME", "The column of a table that holds the URLs.", "found")] = None
    url_template: Annotated[str | None, Setting(
        values.url_template, "URL", "The list holds ids or keywords, which are escaped into this URL's {}.")] = None
    fields: Annotated[dict[str, str], Setting(
        values.fields, "NAME=SPEC", "A value to take from each page: the first match, or all with NAME[].",
        flag="--field", repeatable=True)] = {}
    each: Annotated[str | None, Setting(
        text, "CSS|SPEC", "Take the fields once for each matching element or JSON value, into items.")] = None
    table: Annotated[str | None, Setting(
        text, "CSS", "Take an item from each row of these tables, keyed by their headers.")] = None
    require: Annotated[tuple[str, ...], Setting(
        values.names, "NAME", "Fail a page where this field is empty, as missing.", repeatable=True)] = ()
    optional: Annotated[tuple[str, ...], Setting(
        values.names, "NAME", "Let this field, or title, be empty on every page.", repeatable=True)] = ()
    fail_if: Annotated[tuple[str, ...], Setting(
        texts, "SPEC", "Fail a page where this finds anything, as unwanted.", repeatable=True)] = ()
    depth: Annotated[int | None, Setting(
        whole(0, 10**9), "N", "Follow links this many steps from a listed URL.")] = None
    links: Annotated[str | None, Setting(
        text, "CSS|SPEC", "Follow these URLs, or the href, else the src, of these elements.",
        "links and frames without nofollow")] = None
    next: Annotated[str | None, Setting(
        text, "SPEC|rel", "Go on to this next page. With rel, the one that a Link header or rel=next names.")] = None
    scope: Annotated[Literal["host", "domain", "any"], Setting(
        one_of(*SCOPES), "host|domain|any", "Where followed links may lead.", choices=SCOPES)] = "host"
    include: Annotated[tuple[str, ...], Setting(
        values.patterns, "RE", "Follow only links that match.", repeatable=True)] = ()
    exclude: Annotated[tuple[str, ...], Setting(
        values.patterns, "RE", "Follow no link that matches.", repeatable=True)] = ()
    max_pages: Annotated[int | None, Setting(
        whole(1, 10**15), "N", "Take no more links once the task has this many URLs.")] = None
    outside: Annotated[bool, Setting(
        switch, "", "Fetch links out of the scope too, but go no further from them.")] = False
    sitemap: Annotated[bool, Setting(
        switch, "", "The listed URLs are sitemaps, or sites' roots; fetch their pages.")] = False
    keep_pages: Annotated[bool, Setting(
        switch, "", "Store the responses, for copy --offline and WARC.")] = False
    offline: Annotated[bool, Setting(
        switch, "", "With copy: extract from the stored responses, with no request.")] = False
    source: Annotated[str | None, Setting(
        values.source, "ID:FIELD", "Wait for that task to complete, then take the URLs from its field.")] = None
    on_complete: Annotated[str | None, Setting(
        text, "HOOK", "Run this hook of the daemon's config when the task completes.")] = None
    preset: Annotated[str | None, Setting(
        text, "NAME", "Start from this preset of the daemon's config.")] = None
    # fmt: on

    @property
    def follows_links(self) -> bool:
        return self.depth is not None or self.links is not None

    @property
    def wants_title_only(self) -> bool:
        """Only such a task fails a page that has no title."""
        return not (self.fields or self.follows_links or self.sitemap)

    @property
    def field_names(self) -> list[str]:
        return [name.removesuffix("[]") for name in self.fields]


def check_options(given: object, prefix: str = "") -> dict[str, Any]:
    """Some options, from flags, TOML or the socket, in their stored form. `header` and `field` are accepted too."""
    if isinstance(given, Mapping):
        given = {{"header": "headers", "field": "fields"}.get(key, key): value for key, value in given.items()}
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
    if options.each and options.table:
        raise BadInput("--each and --table cannot go together, since each gives the page's items")
    if options.outside and not options.follows_links:
        raise BadInput("--outside needs --depth or --links to find links with")
    return options


def is_credential(header: str) -> bool:
    """Any header may carry a key, so all count as credentials except those known to be harmless."""
    return not re.fullmatch(r"accept(-.*)?|user-agent|referer|from|dnt|cache-control|pragma|sec-.*", header.lower())


def shown_options(options: Options) -> dict[str, Any]:
    """The options as users see them, with no secret in them."""
    shown = {key: getattr(options, declared.attribute) for key, declared in declarations(Options).items()}
    return shown | {
        "headers": {name: HIDDEN if is_credential(name) else value for name, value in options.headers.items()},
        **{key: shown[key] and without_password(shown[key]) for key in ("proxy", "url_template")},
        **{key: shown[key] and shown[key].name for key in FILE_OPTIONS},
    }
