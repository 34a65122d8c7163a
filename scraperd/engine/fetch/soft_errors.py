"""Recognizes a soft error in a listing: a page with status 200 that is really a login page or an error.

Such a page has no items and names no next page, so it would otherwise pass for the end of the listing.
"""

import re
from collections import Counter

from scraperd.engine.fetch import next_page
from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.model.entry import Listing, Notice
from scraperd.model.errors import FetchError
from scraperd.model.text import printable
from scraperd.model.urls import Url, parse_listed
from scraperd.page.page import Page

_DETAILS: dict[Notice, str] = {
    "error": 'the answer is an error: "{}"',
    "login": "the page asks for a login",
    "unavailable": 'the page says "{}"',
    "not_json": "the answer is not JSON",
}


def soft_error(detail: str) -> FetchError:
    """Returns the error for a page that is not part of its listing. The error is transient, so the page is retried."""
    return FetchError("unwanted", printable(detail), retryable=True)


def notices_of(page: Page) -> dict[Notice, str]:
    return page.clues.notices if page.clues else {}


def refuse_graphql_errors(page: Page) -> None:
    if (message := notices_of(page).get("graphql_errors")) is not None:
        raise soft_error(f'the answer has GraphQL errors: "{message}"')


def items_in_last_run(attempt: Attempt) -> int:
    """Returns the number of items that this page had in the run of --since."""
    previous = attempt.revalidation.previous
    return len(previous.row.result.items or ()) if previous else 0


def refuse_error_page(attempt: Attempt, hop: Hop) -> None:
    """Fails a page that lacks its items, and is an API's error, a login page or a notice of maintenance.

    What the first page had too does not count, since it is part of every page, like a login form in the header. The
    first page itself is judged only if it had items in the last run.
    """
    listing, notices = attempt.paging.listing, notices_of(hop.page)
    if hop.page.items or not (listing or items_in_last_run(attempt)):
        return
    usual = listing.notices if listing else [] if was_redirected(attempt, hop) else ["login"]
    says_no_more = "no_more" in notices or _was_in_last_title(attempt, notices.get("disputed_no_more"))
    for notice, detail in _DETAILS.items():
        is_outweighed = says_no_more and notice != "login"  # as in "No results. Please try again."
        if notice in notices and notice not in usual and not is_outweighed:
            raise soft_error(detail.format(notices[notice]))


def _was_in_last_title(attempt: Attempt, heading: str | None) -> bool:
    """Returns whether a heading such as "Maintenance jobs" is the listing's name, as the run of --since shows."""
    last = attempt.revalidation.previous
    return bool(heading and last and last.row.result.items and heading in (last.row.result.title or ""))


def refuse_return_to_start(attempt: Attempt, hop: Hop, fingerprint: int) -> None:
    """Fails a page with nothing new if it is the first page again, although a later one was asked for."""
    here, asked, is_first = attempt.paging, attempt.location.listed, fingerprint == attempt.paging.first
    assert asked is not None
    if is_first and here.before == 1 and next_page.lacks_place_in_body(attempt):
        name = attempt.options.next_param
        detail = f"the site ignored the cursor in the URL, and --json-body has no key {name} for it to go in"
        raise FetchError("unwanted", detail)
    if here.turn and is_first and here.first != here.previous:
        raise soft_error("the site went back to the first page")
    is_later_page = not (here.turn or is_page_one(asked, here.listing))
    if is_later_page and was_redirected(attempt, hop) and (is_first or is_page_one(hop.request.url, here.listing)):
        raise soft_error("the site redirected back to the first page")


def looks_like_the_end(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether a page without items says that there are no more, or is the listing's own page left empty."""
    notices, listing = notices_of(hop.page), attempt.paging.listing
    first_title = _words(listing.title if listing else "")
    has_related_title = not first_title or not first_title.isdisjoint(_words(hop.page.title or ""))
    is_usual_heading = listing is not None and "unavailable" in listing.notices
    says_no_more = "no_more" in notices or ("disputed_no_more" in notices and is_usual_heading)
    return says_no_more or ("ordinary" in notices and has_related_title and not was_redirected(attempt, hop))


def _words(title: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", title.lower()))


def was_redirected(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether a GET was redirected to another page, and not to a variant such as /en/shop/ for /shop."""
    asked = attempt.location.listed
    if not attempt.progress.chain or asked is None or attempt.paging.posts or attempt.paging.form:
        return False
    (path, _, query), (final_path, _, final_query) = asked.target.partition("?"), hop.request.url.target.partition("?")
    keeps_query = set(filter(None, query.split("&"))) <= set(final_query.split("&"))
    return not (keeps_query and final_path.rstrip("/").endswith(path.rstrip("/")))


def is_page_one(url: Url, listing: Listing | None) -> bool:
    """Returns whether a URL looks like a name for the listing's first page, such as /shop?page=1 for /shop."""
    if (first := parse_listed(listing.url) if listing else None) is None:
        return False
    numbers = Counter(re.findall("[0-9]+", url.target)) - Counter(re.findall("[0-9]+", first.target))
    if numbers:
        return all(number.lstrip("0") in ("", "1") for number in numbers)
    return first.target.startswith(url.target.rstrip("/?"))
