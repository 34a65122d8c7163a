"""Pagination: the stages that go on to a listing's next page, and that tell the listing's real end from a failure.

Each next page joins the task as a new URL, whose `Paging` record has what it needs to know of the pages before it.
`next_page.py` works out its request, `repeats.py` what is new on it, and `soft_errors.py` whether it is an error.

A listing stops in one of three ways. It ends, and the page after its last is ok and has no values. Or a page fails, and
`retry` goes on from there. Or a good page names a next one that cannot be requested. The last two mark the result as
`Incomplete`.
"""

from msgspec.structs import replace

from scraperd.engine.fetch import forms, links, next_page, repeats, revalidate, soft_errors
from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep, SendLater, Stage
from scraperd.engine.fetch.next_page import CannotFollow, NextPage
from scraperd.engine.fetch.repeats import NOTHING, Comparison
from scraperd.engine.fetch.response import read_start
from scraperd.model.entry import EndCheck, Listing, Paging
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_NEXT_PAGES, MAX_PAGES_WITH_NOTHING_NEW
from scraperd.model.result import GONE_STATUSES, listing_cut_short
from scraperd.model.text import printable, without_password
from scraperd.model.urls import parse_url
from scraperd.page.page import Page
from scraperd.web.request import Request

_BAD_PARAMETER_STATUSES = (400, 416, 422)
_TITLE_CHARS = 100
_MAY_BE_MISSING = "pages may be missing"


# The stages


def skip_forbidden_page_one(obey_robots: Stage, attempt: Attempt, hop: Hop) -> NextStep:
    """Obeys robots.txt, but goes on to page 2 if it forbids page 1, as sites do to avoid duplicate pages."""
    try:
        return obey_robots(attempt, hop)
    except FetchError as error:
        if error.error != "robots" or error.retryable or attempt.paging.guess != "page_one":
            raise
        return _skip_page_one(attempt, hop)


def end_at_error_status(attempt: Attempt, hop: Hop) -> NextStep:
    """Ends the listing at a status that means "no such page", if the site itself did not name this page.

    A 400 means that only if its body says so, as WordPress's does, or if the page was asked for on a guess.
    """
    here, status = attempt.paging, hop.response.status
    if here.checks_end:
        return _end_if_refused(attempt, hop)
    if not (here.guess or (here.before and attempt.options.counts_pages)):
        return None
    if status not in GONE_STATUSES and not (status in _BAD_PARAMETER_STATUSES and _means_no_such_page(attempt, hop)):
        return None
    attempt.client.drain_and_close(hop.response)
    return _end_numbered_listing(attempt, hop, "there is no such page", NOTHING, is_doubtful=False)


def _means_no_such_page(attempt: Attempt, hop: Hop) -> bool:
    return bool(attempt.paging.guess or attempt.end_check) or _says_no_more(attempt, hop)


def _says_no_more(attempt: Attempt, hop: Hop) -> bool:
    from scraperd.page.paging_clues import error_says_no_more  # A task that only takes titles never loads the steps.

    return error_says_no_more(read_start(attempt, hop.response).decode(errors="replace"))


def add_next_page(attempt: Attempt, hop: Hop) -> NextStep:
    """Adds the listing's next page to the task, or ends the listing, or fails a page that is a soft error."""
    options, provenance = attempt.options, attempt.entry.provenance
    if options.counts_pages and provenance and provenance.depth:
        return None  # A page that a link led to is not a listing.
    found = repeats.compare(attempt, hop)
    if hop.page.items and any(found.repeated):
        attempt.output.repeated_items = found.repeated
    try:
        if attempt.paging.checks_end and _end_unless_new(attempt, hop, found):
            return DONE
        if found.is_empty:
            soft_errors.refuse_graphql_errors(hop.page)
        return (_count_on if options.counts_pages else _follow_site)(attempt, hop, found)
    except CannotFollow as error:
        _cut_short(attempt, error.problem, error.advice)
        return _give_no_values(attempt) if found.is_repeat else None
    except FetchError:
        if attempt.end_check:
            _forget_check(attempt, attempt.end_check)
        raise


# Page numbers and offsets


def _count_on(attempt: Attempt, hop: Hop, found: Comparison) -> NextStep:
    """Counts up to the next page. The first page that is empty or repeats earlier ones ends the listing."""
    here, check = attempt.paging, attempt.end_check
    soft_errors.refuse_error_page(attempt, hop)
    if check and check.looks_back:
        leads_to_first = found.fingerprint == check.fingerprint == here.first != here.previous
        return _conclude_check(attempt, check, is_end=not (found.is_empty or leads_to_first))
    if found.is_empty and not here.before:
        attempt.trace.note("no_next", why="this page gives nothing, so no later page is asked for")
        if size := soft_errors.items_in_last_run(attempt):
            _add_page_after_empty_first(attempt, hop, found, size)
        return None
    if found.is_empty:
        is_doubtful = not soft_errors.looks_like_the_end(attempt, hop)
        return _end_numbered_listing(attempt, hop, "it has no items", NOTHING, is_doubtful=is_doubtful)
    if found.is_repeat or (check and found.has_little_new):
        attempt.output.is_repeat, is_doubtful = True, found.fingerprint != here.previous
        return _end_numbered_listing(
            attempt, hop, "it repeats an earlier one", found.fingerprint, is_doubtful=is_doubtful
        )
    if check:
        return _conclude_check(attempt, check, is_end=False)
    step = attempt.options.paging_step
    state = _state_after(attempt, hop, found)
    state.step, state.previous_value = found.size if step == "items" else step, next_page.current_value(attempt)
    state.guess = "page_one" if step == 1 and state.previous_value in (None, "") else None
    _go_on(attempt, hop, found, next_page.by_counting(attempt, state.step), state)
    return None


def _add_page_after_empty_first(attempt: Attempt, hop: Hop, found: Comparison, last_size: int) -> None:
    """Adds the second page of a listing whose first has lost all its items, to see if the list is really empty."""
    step = attempt.options.paging_step
    is_unnumbered = step == 1 and next_page.current_value(attempt) in (None, "")  # Page 1 may be this very page.
    target = next_page.by_counting(attempt, last_size if step == "items" else step + is_unnumbered)
    next_page.enqueue(attempt, hop, target, replace(_state_after(attempt, hop, found), guess="last_run"))


def _end_numbered_listing(attempt: Attempt, hop: Hop, why: str, fingerprint: int, *, is_doubtful: bool) -> NextStep:
    """Handles a numbered page that seems to be past the end.

    If that is doubtful, or if the page had values in the last run, two more requests check it: the page after it must
    be past the end too, and the page before it must still have items.
    """
    here, check, previous = attempt.paging, attempt.end_check, attempt.revalidation.previous
    had_values = previous is not None and previous.values is not None
    if check and check.looks_back:
        return _conclude_check(attempt, check, is_end=False)
    if check:
        return _send_check(attempt, replace(check, looks_back=True), next_page.with_value(attempt, here.previous_value))
    if here.guess == "page_one" and (fingerprint != NOTHING or not had_values):
        return _skip_page_one(attempt, hop)
    if not (is_doubtful or had_values):
        return _end_listing(attempt, why)
    result, hops = attempt.result, len(attempt.progress.chain)
    check = EndCheck(why, fingerprint, hop.request.url.href, hops, result.status, result.content_type)
    return _send_check(attempt, check, next_page.by_counting(attempt, here.step))


def _skip_page_one(attempt: Attempt, hop: Hop) -> NextStep:
    """Goes on to page 2, since page 1 has nothing new: the site counts from 1, and the listed URL was that page."""
    next_page.enqueue(attempt, hop, next_page.by_counting(attempt, 1), replace(attempt.paging, guess=None))
    return _give_no_values(attempt)


def _send_check(attempt: Attempt, check: EndCheck, target: NextPage) -> NextStep:
    """Requests a neighbouring page as a further hop of this attempt, under a permit of its own."""
    attempt.progress_extras.end_check, attempt.progress_extras.is_submitted = replace(check, value=target.value), False
    return SendLater(forms.with_body(attempt, Request(target.url)))


def _conclude_check(attempt: Attempt, check: EndCheck, *, is_end: bool) -> NextStep:
    """Ends the listing, or fails the page that was checked. The result is about that page, and not its neighbour."""
    _forget_check(attempt, check)
    if is_end:
        return _end_listing(attempt, check.why)
    evidence = "the page before it has lost its items too" if check.looks_back else "the page after it has new items"
    raise soft_errors.soft_error(f"the list seems to end here, since {check.why}, but {evidence}")


def _forget_check(attempt: Attempt, check: EndCheck) -> None:
    attempt.location.url = parse_url(check.url)
    attempt.result.status, attempt.result.content_type = check.status, check.content_type
    attempt.output.kept_page = attempt.progress_extras.end_check = None
    del attempt.progress.chain[check.hops :]


# Links and cursors


def _follow_site(attempt: Attempt, hop: Hop, found: Comparison) -> NextStep:
    """Goes on while the site names a next page, and checks a page that names none."""
    here, options = attempt.paging, attempt.options
    if here.before and found.has_little_new:
        soft_errors.refuse_return_to_start(attempt, hop, found.fingerprint)
    target = (next_page.from_cursor if options.next_param else next_page.from_link)(attempt, hop)
    is_same_request = bool(target and target.is_same_request)
    state = replace(_state_after(attempt, hop, found), last_run_page=_next_in_last_run(attempt))
    if options.next_param:
        state.queued_in = attempt.compiled.limits.serial
        if here.before and (is_same_request or here.turn):
            _check_for_lost_answer(attempt)
    if target and is_same_request and (found.is_repeat or not (target.form or _has_list(hop.page))):
        target = None
    if target:
        _go_on(attempt, hop, found, target, state)
    else:
        _check_last_page(attempt, hop, found)
    link = target.url if target and not (target.form or options.next_param) else None
    leads_back = link and (found.is_repeat or link == hop.request.url or soft_errors.is_page_one(link, state.listing))
    if target is None or leads_back:
        _add_page_after_end(attempt, hop, found, state)
    if found.is_repeat or (target is None and here.before and found.is_empty and options.has_items):
        attempt.output.is_repeat = found.is_repeat
        links.add_links(attempt, hop)
        why = "it repeats an earlier one" if found.is_repeat else "it has no items"
        return _give_no_values(attempt) if target else _end_listing(attempt, why)
    return None


def _check_for_lost_answer(attempt: Attempt) -> None:
    """Marks the listing as incomplete if a cursor that the server advances may have been sent for this page before.

    That is so after a failed attempt, and after a crash, a pause or a `retry` since the previous page was read.
    """
    if attempt.progress.attempts or attempt.paging.queued_in != attempt.compiled.limits.serial:
        problem = "may have been asked for twice with a cursor that moves on at the server"
        attempt.output.incomplete = listing_cut_short(attempt.entry, problem, "Run it again.", _MAY_BE_MISSING)


def _has_list(page: Page) -> bool:
    """Returns whether the page gives a list. Only that can show when the same request brings nothing new any more."""
    return bool(page.items or page.links or any(isinstance(value, list) for value in (page.fields or {}).values()))


def _check_last_page(attempt: Attempt, hop: Hop, found: Comparison) -> None:
    """Makes sure that a page which names no next one is really the listing's last."""
    if (errors := soft_errors.notices_of(hop.page).get("graphql_errors")) is not None:
        if not attempt.is_last:  # The last attempt keeps the items that came with the errors.
            soft_errors.refuse_graphql_errors(hop.page)
        _cut_short(attempt, f'has GraphQL errors ("{errors}") and names no next page', "Check the query.")
        return
    soft_errors.refuse_error_page(attempt, hop)
    should_have_items = attempt.paging.before and attempt.options.has_items and hop.page.is_html
    if should_have_items and found.is_empty and not soft_errors.looks_like_the_end(attempt, hop):
        raise soft_errors.soft_error("the page has no items, and does not look like a page of the list")
    attempt.trace.note("no_next", why="--next found nothing to follow, so this is the last page")


# Checking the end of a listing by the page that might follow it


def _next_in_last_run(attempt: Attempt) -> str | None:
    """Returns the key of the page that followed this one in the last run.

    Cursors may differ from run to run. If the last run did not have this page, it is the one at the same place.
    """
    last = attempt.revalidation.previous or revalidate.baseline_page(attempt, attempt.paging.last_run_page)
    return last.row.result.extras.next_page if last and last.row.result.extras else None


def _add_page_after_end(attempt: Attempt, hop: Hop, found: Comparison, state: Paging) -> None:
    """Adds the page that followed this one in the last run, or that a placeholder may hide, to see if the list ends."""
    is_cursor = bool(attempt.options.next_param)
    key = None if state.last_run_page == attempt.output.next_page else state.last_run_page
    if last := revalidate.baseline_page(attempt, key):
        target = next_page.as_in_last_run(last.row.entry)
        state = replace(state, guess="old_cursor" if is_cursor or not attempt.revalidation.previous else "last_run")
        attempt.session.earlier_tokens = [*attempt.session.earlier_tokens, *last.row.entry.tokens]
        attempt.output.is_unproven_end = is_cursor and target is None
    else:
        target = None if attempt.trace.is_on else next_page.behind_placeholder(attempt, hop)
        state = replace(state, guess="placeholder")
    if target:
        attempt.links.seen_keys = found.new_keys
        next_page.enqueue(attempt, hop, target, state)


def _end_if_refused(attempt: Attempt, hop: Hop) -> NextStep:
    """Ends the listing if the status refuses the page. The refusal of an old cursor does not prove that end."""
    guess, status = attempt.paging.guess, hop.response.status
    if guess == "last_run":
        is_refused = status in (*GONE_STATUSES, *_BAD_PARAMETER_STATUSES)
    else:  # A site may answer an old cursor or a guessed URL with any lasting error.
        is_refused = (400 <= status < 500 and status not in (408, 429)) or (status == 500 and attempt.is_last)
    if not is_refused:
        return None
    is_unproven = guess == "old_cursor" or (
        guess == "last_run" and status not in GONE_STATUSES and not _says_no_more(attempt, hop)
    )
    attempt.client.drain_and_close(hop.response)
    return _end_unproven(attempt) if is_unproven else _end_listing(attempt, "there is no such page")


def _end_unless_new(attempt: Attempt, hop: Hop, found: Comparison) -> NextStep:
    """Ends the listing if the page has nothing new. Otherwise it marks the run, and the listing goes on."""
    here = attempt.paging
    if here.guess == "old_cursor":
        is_error = found.is_empty and not {"error", "graphql_errors"}.isdisjoint(soft_errors.notices_of(hop.page))
        if (is_error and attempt.is_last) or (found.is_repeat and found.fingerprint == here.first):
            attempt.output.is_repeat = True
            return _end_unproven(attempt)
    if here.guess != "placeholder":
        if found.is_empty:
            soft_errors.refuse_graphql_errors(hop.page)
        soft_errors.refuse_error_page(attempt, hop)
    if found.is_empty or found.has_little_new or soft_errors.was_redirected(attempt, hop):
        attempt.output.is_repeat = True
        return _end_listing(attempt, "the page that might have followed has nothing new")
    problem = "still has new items, but the list seems to end before it"
    advice = "`scraperctl try` shows what the page before it gives."
    attempt.output.incomplete = listing_cut_short(attempt.entry, problem, advice, _MAY_BE_MISSING)
    return None


def _end_unproven(attempt: Attempt) -> NextStep:
    attempt.output.is_unproven_end = True
    return _end_listing(attempt, "the site refuses the last run's next page. Nothing counts as gone until the next run")


# Going on, and stopping


def _state_after(attempt: Attempt, hop: Hop, found: Comparison) -> Paging:
    """Returns what the next page needs to know of this one and those before it."""
    here, page, repeated = attempt.paging, hop.page, sum(found.repeated)
    title = (page.title or "")[:_TITLE_CHARS]
    brings_nothing = found.has_little_new and not found.keeps_newest
    fewest = repeated if here.fewest_repeats is None else min(repeated, here.fewest_repeats)
    return Paging(
        before=here.before + 1,
        first=here.first if here.before else found.fingerprint,
        previous=found.fingerprint,
        pages_without_new_items=here.pages_without_new_items + 1 if brings_nothing else 0,
        listing=here.listing
        or Listing(attempt.n, without_password(attempt.entry.url), title, list(soft_errors.notices_of(page))),
        fewest_repeats=fewest if here.before else None,
        newest=found.newest,
    )


def _go_on(attempt: Attempt, hop: Hop, found: Comparison, target: NextPage, state: Paging) -> None:
    """Adds the next page, unless too many pages in a row had nothing new, or the listing has reached its limit."""
    if state.pages_without_new_items >= MAX_PAGES_WITH_NOTHING_NEW:
        attempt.result.detail = f"The pages end here, since {MAX_PAGES_WITH_NOTHING_NEW} in a row had nothing new."
    elif state.before >= MAX_NEXT_PAGES:
        _cut_short(attempt, "is the last that one listed URL may lead to", "List the next page too, to go on from it.")
    else:
        attempt.links.seen_keys = found.new_keys
        next_page.enqueue(attempt, hop, target, state)


def _cut_short(attempt: Attempt, problem: str, advice: str) -> None:
    """Notes in the result, and in the task's count of skipped links, that a next page exists and is not fetched."""
    attempt.output.incomplete = incomplete = listing_cut_short(attempt.entry, printable(problem), advice)
    attempt.result.detail = incomplete.message
    attempt.links.skipped["next_page"] = 1
    attempt.trace.note("no_next", why=f"this page {printable(problem)}. {advice}".removesuffix("."))


def _end_listing(attempt: Attempt, why: str) -> NextStep:
    """Records this page as the one after the listing's last."""
    attempt.result.detail = f"The pages end here, since {why}."
    return _give_no_values(attempt)


def _give_no_values(attempt: Attempt) -> NextStep:
    """Records this page as ok and without values, since it is past the end or repeats earlier pages."""
    attempt.result.items = [] if attempt.options.has_items else None
    attempt.output.has_no_values = True
    return DONE
