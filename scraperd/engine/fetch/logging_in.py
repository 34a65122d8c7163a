"""The stages of a login: its page is fetched, its form is sent, and the answer is judged."""

from functools import partial

from scraperd.engine.fetch.attempt import Attempt, Hop, Stage, Verdict
from scraperd.model.errors import FetchError, NotTried
from scraperd.model.login import MOST_TRIES
from scraperd.model.sites import site_of
from scraperd.model.urls import Url
from scraperd.page.forms import Form, FormPage, filled, read_forms
from scraperd.web.request import Request, form_post, multipart_post, started_by


def on_the_way(stage: Stage, attempt: Attempt, hop: Hop) -> Verdict:
    """Runs a stage whose refusal matters only up to the form's answer. Where that leads is none of our business."""
    try:
        return stage(attempt, hop)
    except FetchError as error:
        is_no_verdict = error.error == "robots" or (error.error == "http" and hop.response.status in (403, 404, 410))
        if is_no_verdict and _is_sent(attempt) and hop.request.body is None:
            return "done"
        raise


def use_form(attempt: Attempt, hop: Hop) -> Verdict:
    url, response = hop.request.url, hop.response
    with response:
        page = attempt.parse(partial(read_forms, url, response.headers, b"".join(attempt.body(response))))
    if page.refresh and not page.forms:
        return Request(page.refresh, initiator=started_by(url, attempt.visit.home))
    if _is_sent(attempt):
        return _judge(attempt, page)
    attempt.trace.note("form", url=url, inputs=[form.names for form in page.forms])
    form = filled(page.forms, attempt.options.login_fields)
    request = _submission(form, url, attempt.visit.home)
    more = attempt.more
    if more.forms_sent >= MOST_TRIES:
        raise FetchError("login", f"the form was sent {MOST_TRIES} times, and the site failed to answer it")
    more.forms_sent += 1
    more.form_page = url.origin + url.target
    attempt.trace.note("submit", url=request.url, inputs=[name for name, _ in form.pairs])
    attempt.go_on(request)
    raise NotTried("the form is sent under a permit of its own, once that is on record")


def _is_sent(attempt: Attempt) -> bool:
    return attempt.more.form_page is not None


def _judge(attempt: Attempt, page: FormPage) -> Verdict:
    if any(attempt.options.login_fields.keys() <= set(form.names) for form in page.forms):
        raise FetchError("login", "the site showed its login form again, so it has refused the values of --login-field")
    return "done"


def _submission(form: Form, page: Url, given: Url) -> Request:
    action = form.action
    if action is None or form.method != "POST":
        raise FetchError("login", "the form is not sent by POST to a URL; if a script sends it, use --cookies")
    for url in (page, action):
        if site_of(url.host) != site_of(given.host):
            raise FetchError("login", f"it leads to {url.host}, and login values go only to the site of --login")
    if action.scheme == "http" and "https" in (page.scheme, given.scheme):
        raise FetchError("login", f"the form would send the password to {action.origin}, in the clear")
    referer = page.origin + (page.target if page.origin == action.origin else "/")
    request = Request(action, headers={"Origin": page.origin.encode(), "Referer": referer.encode()})
    return (multipart_post if form.is_multipart else form_post)(request, form.pairs, form.charset)
