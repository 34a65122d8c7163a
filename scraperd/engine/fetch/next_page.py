"""Works out the request for a listing's next page, from a link or a form (--next) or from a parameter (--next-param).

The parameter takes a cursor, or counts pages or items. It goes into the request's body if that has a key of its name,
and otherwise into the URL's query.
"""

import re
from typing import Any, NamedTuple

import msgspec

from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.engine.fetch.forms import has_body, request_body
from scraperd.engine.fetch.links import provenance_from
from scraperd.engine.fetch.revalidate import key_of
from scraperd.engine.fetch.submit import cookies_for_next_page
from scraperd.model.bodies import as_text
from scraperd.model.entry import Entry, EntryExtras, Paging, new_url
from scraperd.model.limits import MAX_NEXT_FORM_CHARS, MAX_URL_CHARS
from scraperd.model.submission import Submission
from scraperd.model.urls import (
    Url,
    parse_listed,
    parse_url,
    query_parameter,
    route_of,
    with_query_parameter,
    with_route,
)
from scraperd.web.request import form_request

_NUMBER = re.compile("(?<![0-9])[0-9]{1,9}(?![0-9])")


class NextPage(NamedTuple):
    """The request for a next page."""

    url: Url
    posts: bool = False  # whether it has the task's body
    value: Any = None  # the paging parameter's value, if that goes into the body
    is_same_request: bool = False  # only the site's own state makes it another page
    form: Submission | None = None  # the page's own form, which is POSTed


class CannotFollow(Exception):
    """A page names a next page that cannot be requested. `problem` continues a sentence that begins with the page."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem)
        self.problem, self.advice = problem, advice


def from_link(attempt: Attempt, hop: Hop) -> NextPage | None:
    """Returns the page that the Link header or the page's next link names, or None if neither names one."""
    page, options = hop.page, attempt.options
    link = hop.response.links.get("next") if options.uses_link_header else None
    if link is None and page.next_form:
        return _from_form(attempt, hop, page.next_form)
    if link is None and page.next is not None:
        if isinstance(page.next, str) and _needs_script(page.next, renders=options.renders):
            if _has_placeholder(attempt, hop):
                return None  # `behind_placeholder` gives the page by which that end is checked.
            advice = "Use --next-param with the page number, or --render with --click."
            if options.next == "auto":
                advice += " If the pager sends a form, let --next select its button."
            raise CannotFollow("has a next link that only a script can follow", advice)
        if isinstance(page.next, bool | dict | list):
            advice = "Let --next select the URL, or add --next-param for a cursor."
            raise CannotFollow(f"gives {as_text(page.next)[:100]} for --next, which is no URL", advice)
        link = page.next_url or str(page.next)
    if not (link := link or page.next_url):
        return None
    if (url := parse_url(link, hop.request.url.href)) is None:
        raise CannotFollow("has a next link that is no http or https URL", "`scraperctl try` shows what --next finds.")
    return NextPage((options.renders and with_route(url, link)) or url)


def _has_placeholder(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether a later page of a listing has a next link that leads nowhere, such as "#"."""
    from scraperd.page.next_link import DOES_NOTHING

    return bool(attempt.paging.before and isinstance(hop.page.next, str) and DOES_NOTHING.fullmatch(hop.page.next))


def behind_placeholder(attempt: Attempt, hop: Hop) -> NextPage | None:
    """Returns the page that would follow one with a placeholder for its next link, if the URLs count up."""
    url, provenance = attempt.location.listed, attempt.entry.provenance
    if attempt.options.next_param or not (url and provenance and _has_placeholder(attempt, hop)):
        return None
    previous = parse_listed(provenance.parent)
    target = counted_on(previous.target, url.target) if previous else None
    following = parse_url(url.origin + target) if target else None
    return NextPage(following) if following else None


def counted_on(previous: str, current: str) -> str | None:
    """Returns the text that comes after two that differ in one number, such as ?page=3 after ?page=1 and ?page=2.

    The first may lack that number. Then 2 is taken for a page number, and any other number counts from 0.
    """
    before, now = list(map(int, _NUMBER.findall(previous))), list(_NUMBER.finditer(current))
    at = next((at for at, (old, new) in enumerate(zip(before, now, strict=False)) if old != int(new[0])), len(before))
    if at >= len(now):
        return None
    number, others = int(now[at][0]), [int(each[0]) for each in now if each is not now[at]]
    if others == before:
        step = 0 if number in others else 1 if number == 2 else number  # Of two equal numbers, either may be new.
    else:
        step = number - before[at] if len(now) == len(before) and others == before[:at] + before[at + 1 :] else 0
    following = str(number + step).zfill(len(now[at][0]))
    return current[: now[at].start()] + following + current[now[at].end() :] if step > 0 else None


def as_in_last_run(entry: Entry) -> NextPage | None:
    """Returns the request with which an earlier run got one of its next pages, or None if that cannot be repeated."""
    href, paging = entry.revealed.url, entry.extras and entry.extras.paging
    url = with_route(parse_url(href), href)
    return NextPage(url, paging.posts, paging.value) if url and paging and not paging.turn else None


def _from_form(attempt: Attempt, hop: Hop, form: Submission) -> NextPage:
    """Returns the page that a submit button or an ASP.NET postback leads to."""
    attempt.revalidation.validators = None  # The form's state is of no use to the next run, and a 304 would lack it.
    if sum(len(name) + len(value) for name, value in form.pairs) > MAX_NEXT_FORM_CHARS:
        problem = f"has a form of over {MAX_NEXT_FORM_CHARS:,} characters for its next page"
        raise CannotFollow(problem, "Use --render with --click.")
    url = form_request(form, hop.request.url, attempt.client.seed).url
    return NextPage(url) if form.method == "GET" else NextPage(url, is_same_request=True, form=form)


def _needs_script(link: str, *, renders: bool) -> bool:
    from scraperd.page.next_link import needs_script  # A task that only takes titles never loads the steps.

    return needs_script(link) and not (renders and link.startswith("#") and route_of(link))


def from_cursor(attempt: Attempt, hop: Hop) -> NextPage | None:
    """Returns the page that the cursor of --next leads to, or None if there is none, or if it leads to the first."""
    cursor, name, body = hop.page.next, _parameter(attempt), request_body(attempt)
    if cursor is None:
        return None
    if cursor is True:
        advice = "Let it select the cursor, as in 'json:has_more && cursor'."
        raise CannotFollow("gives true for --next, which is no cursor", advice)
    if len(msgspec.json.encode(cursor)) > MAX_URL_CHARS:
        raise CannotFollow(f"has a cursor of over {MAX_URL_CHARS:,} characters", "`scraperctl try` shows it.")
    takes_json = bool(body and not body.is_form and body.has(name))
    if isinstance(cursor, list) and len(cursor) == 1 and not takes_json:
        cursor = cursor[0]
    if isinstance(cursor, list | dict) and lacks_place_in_body(attempt):
        raise CannotFollow(f"has a cursor with no place to go, since --json-body has no key {name}", "Add that key.")
    is_same = as_text(cursor) == as_text(current_value(attempt))
    # The store drops a page whose cursor it has seen, but it does not know the listed page by its cursor.
    if not is_same and attempt.compiled.body and cursor == attempt.compiled.body.get(name):
        return None
    return with_value(attempt, cursor)._replace(is_same_request=is_same)


def lacks_place_in_body(attempt: Attempt) -> bool:
    """Returns whether the task POSTs JSON, and neither that nor the listed URL has the paging parameter."""
    body, listing, name = request_body(attempt), attempt.paging.listing, attempt.options.next_param
    if not name or body is None or body.is_form or body.has(name):
        return False
    return query_parameter(listing.url if listing else attempt.entry.url, name) is None


def by_counting(attempt: Attempt, step: int) -> NextPage:
    """Returns the request for the page whose number or offset is `step` higher than this page's.

    A listed URL without the parameter is taken to have 0. The new number has the type and the zero padding of the old.
    """
    value = current_value(attempt)
    if value in (None, "") or type(value) is int:
        return with_value(attempt, (value or 0) + step)
    if isinstance(value, str) and re.fullmatch("[0-9]{1,18}", value):
        return with_value(attempt, str(int(value) + step).zfill(len(value)))
    advice = "For a cursor, add --next with the place where the page has it."
    raise CannotFollow(f"has no whole number in the parameter {_parameter(attempt)} to count up from", advice)


def current_value(attempt: Attempt) -> Any:
    """Returns the paging parameter's value in the request for this page, or None if it has none."""
    name, body = _parameter(attempt), request_body(attempt)
    if body and body.has(name):
        return body.get(name)
    return (
        (attempt.end_check or attempt.paging).value if _submits(attempt) else query_parameter(attempt.entry.url, name)
    )


def with_value(attempt: Attempt, value: Any) -> NextPage:
    """Returns this page's request with another value of the paging parameter. None asks for the listed page."""
    name, url, body = _parameter(attempt), attempt.location.listed, request_body(attempt)
    assert url is not None
    if (body and body.has(name)) or _submits(attempt):
        return NextPage(url, True, value)
    if (changed := parse_url(with_query_parameter(url.href, name, None if value is None else as_text(value)))) is None:
        raise CannotFollow(f"leads to a URL of over {MAX_URL_CHARS:,} characters", "`scraperctl try` shows its cursor.")
    return NextPage(changed, body is not None)


def _submits(attempt: Attempt) -> bool:
    """Returns whether the page is the answer to the form of --submit, which is then filled in again for each page."""
    return bool(attempt.options.submit) and has_body(attempt)


def _parameter(attempt: Attempt) -> str:
    assert attempt.options.next_param is not None
    return attempt.options.next_param


def enqueue(attempt: Attempt, hop: Hop, target: NextPage, state: Paging) -> None:
    """Adds the next page to the task, with this page's depth and input row. Under `try` it is only shown."""
    if attempt.trace.is_on:
        method = "POST" if target.form or (target.posts and not attempt.options.submit) else "GET"
        attempt.trace.note("next", url=target.url, method=method, value=target.value)
        return
    turn = state.before if target.is_same_request else 0
    state = msgspec.structs.replace(state, posts=target.posts, value=target.value, turn=turn)
    state.cookies = cookies_for_next_page(attempt, hop, sends_form=target.form is not None)
    if target.form:
        state.form, state.form_page = target.form, hop.request.url.origin + hop.request.url.target
    entry, url = attempt.entry, target.url
    provenance = provenance_from(entry, attempt.client.seed, hop.request.url, steps=0)
    extras = msgspec.structs.replace(entry.extras or EntryExtras(), paging=state)
    dedupe_suffix = "" if state.value is None else msgspec.json.encode(state.value).decode()
    dedupe_suffix += f" turn {turn} of {state.listing.n}" if turn and state.listing else ""
    following = Entry(url.href, attempt.location.public_only, provenance, extras)
    attempt.links.new_urls.append(new_url(following, url, attempt.input_row().cells, dedupe_suffix))
    if attempt.options.next and not state.guess:
        attempt.output.next_page = key_of(attempt, masker.entry(following) if (masker := attempt.masker) else following)
