"""The stages that send a page's own form: the one that --submit names, and the one that turns a listing's pages.

A form's hidden token is often valid only with the cookies that came with it, and a site may keep a search in its
session. So each listing that sends forms has cookies of its own, which pass from page to page in its `Paging` record.
"""

from functools import partial

from msgspec.structs import replace

from scraperd.engine.fetch import forms
from scraperd.engine.fetch.context import Attempt, Hop, NextStep
from scraperd.engine.fetch.response import check_status
from scraperd.model.bodies import as_text
from scraperd.model.errors import FetchError, suggestion
from scraperd.model.submission import Submission
from scraperd.model.text import printable
from scraperd.model.urls import Url, parse_url, with_query_parameter
from scraperd.web.cookies import Jar
from scraperd.web.request import Request, form_request, started_by

_MAX_NAMES_SHOWN = 30


def use_own_cookies(attempt: Attempt, hop: Hop) -> None:
    """Gives a listing that sends forms its own cookies, in place of those that its task shares on the site."""
    saved = attempt.paging.cookies
    if saved is not None or (attempt.options.submit and attempt.entry.provenance is None):
        attempt.session.is_private = True
        attempt.session.jar.merge(saved or b"")


def cookies_for_next_page(attempt: Attempt, hop: Hop, *, sends_form: bool) -> bytes | None:
    """Returns the listing's own cookies, or None if its next page uses the task's."""
    if attempt.session.is_private:
        return attempt.session.jar.save()
    if not (sends_form and attempt.options.isolates_forms):
        return attempt.paging.cookies
    jar = Jar(attempt.session.jar.save())
    jar.receive(hop.request.url, hop.response.values("set-cookie"))  # Another listing may have replaced them since.
    return jar.save()


def post_next_form(attempt: Attempt, hop: Hop) -> None:
    """Turns the first hop's request into the POST of the form that leads to this page, if one does."""
    if not attempt.progress.chain and (form := attempt.paging.form) and (page := parse_url(attempt.paging.form_page)):
        hop.request = form_request(form, page, attempt.client.seed)


def submit_form(attempt: Attempt, hop: Hop) -> NextStep:
    """Fills in the form of --submit on the listed page, and returns its request. The answer is the URL's page."""
    if not forms.has_body(attempt):
        return None
    attempt.revalidation.is_reusable = False  # The answer may have the form page's URL, which must never give a 304.
    if attempt.progress_extras.is_submitted:
        return None
    check_status(attempt, hop)
    url, response, seed = hop.request.url, hop.response, attempt.client.seed
    with response:
        body = b"".join(attempt.read_body(response))
    template = forms.request_body(attempt)
    found = attempt.parse(partial(_fill_in, attempt, hop, body, template.data if template else []))
    if not isinstance(found, Submission):
        return Request(found, initiator=started_by(url, seed))
    request = form_request(found, url, seed)
    attempt.trace.note("submit", url=request.url, inputs=[name for name, _ in found.pairs])
    attempt.progress_extras.is_submitted = True
    return request


def _fill_in(attempt: Attempt, hop: Hop, body: bytes, values: list[tuple[str, str]]) -> Submission | Url:
    """Returns the filled-in form. If the page has none and redirects by a refresh, it returns where that leads."""
    from scraperd.page.forms import form_of  # A task that only takes titles never loads the HTML reader.
    from scraperd.page.login import read_login_page

    url, selector, options = hop.request.url, attempt.compiled.recipe.submit, attempt.options
    page = read_login_page(parse_url(url.origin + url.target) or url, hop.response.headers, body)
    assert selector is not None
    matches = [element.node for element in page.document.html.find(selector)] if page.document.html else []
    candidates = [(node, form) for node in matches if (form := form_of(page.forms, node))]
    if not candidates:
        if page.refresh:
            return page.refresh
        found = "matches no form or button of one" if matches else "matches nothing"
        raise FetchError("missing", f"--submit {options.submit} {found} on {url.origin}{url.target[:200]}")
    given = {name for name, _ in values}
    pressed, form = min(candidates, key=lambda each: len(given.difference(each[1].names)))
    _check_names(attempt, form.names, [other.names for other in page.forms if other is not form])
    name, value = options.next_param or "", (attempt.end_check or attempt.paging).value
    is_unplaced = value is not None and name not in dict(values)
    goes_in_form = is_unplaced and name in form.names
    submission = form.submit([*values, (name, as_text(value))] if goes_in_form else values, pressed)
    if submission is None:
        raise FetchError("missing", "only a script can send the form of --submit; --do can fill it in and send it")
    return _with_parameter(submission, name, value) if is_unplaced and not goes_in_form else submission


def _with_parameter(form: Submission, name: str, value: object) -> Submission:
    """Returns the form with the paging parameter in the query of its request."""
    if form.method == "GET":
        return replace(form, pairs=[*form.pairs, (name, as_text(value))])
    return replace(form, action=with_query_parameter(form.action, name, as_text(value)))


def _check_names(attempt: Attempt, known: list[str], other_forms: list[list[str]]) -> None:
    """Fails if a name of --form was clearly meant for an input that the form lacks, since the site would ignore it.

    Any other name is sent too, as a script would have added it.
    """
    given = dict(attempt.compiled.body.data) if attempt.compiled.body else {}
    given.pop(attempt.options.next_param, None)
    for name, template in given.items():
        if name not in known and not name.startswith("__"):
            hint = suggestion(name, [each for each in known if each not in given])
            if hint or "{" in template or given.keys().isdisjoint(known):
                has = ", ".join(known[:_MAX_NAMES_SHOWN]) or "none"
                elsewhere = [each for names in other_forms for each in names if each not in known]
                if elsewhere:
                    has += f". The page's other forms have {', '.join([*dict.fromkeys(elsewhere)][:_MAX_NAMES_SHOWN])}"
                raise FetchError("missing", printable(f"the form has no input {name}.{hint} It has {has}"[:2000]))
