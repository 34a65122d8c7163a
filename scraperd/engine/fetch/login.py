"""The stages of a login, which sends the user's values through one or two forms, or to an API that gives a token.

A login is the one URL of an unlisted task. The store decides when one is needed, by the rules in `model/login.py`, and
`session.py` has what the task's own pages do with the session.
"""

import re
import secrets
from functools import partial
from typing import Any, NoReturn

from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep, Stage, StartOver
from scraperd.engine.fetch.response import send_request
from scraperd.model.errors import FetchError, Requeue
from scraperd.model.limits import MAX_TOKEN_CHARS
from scraperd.model.login import MAX_FAILED_LOGINS, LoginProgress
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, site_of
from scraperd.page.document import html_document
from scraperd.page.login import (
    LoginPage,
    fill_login_form,
    is_refusal,
    password_inputs,
    read_login_page,
    self_sending_form,
    text_inputs,
)
from scraperd.page.logout import offers_logout
from scraperd.page.steps.step import StepContext, to_json
from scraperd.system.lru_cache import LruCache
from scraperd.web.request import Request, form_post, form_request, json_post, navigation_headers, started_by

_SENT_TOO_OFTEN = (
    f"the password was sent {MAX_FAILED_LOGINS} times with no sign that the site accepted it, and more tries could lock"
    " the account"
)
_NOT_AN_ANSWER = (429, 502, 503)  # With these statuses, the site has not looked at the password.
_MAX_KEYS_IN_MESSAGE = 30


def progress_of(attempt: Attempt) -> LoginProgress:
    extras = attempt.progress_extras
    extras.login = extras.login or LoginProgress()
    return extras.login


def has_sent_password(attempt: Attempt) -> bool:
    return attempt.progress_extras.form_page is not None


# Sending the password


def send_and_count(unused_keys: LruCache[bool], attempt: Attempt, hop: Hop) -> None:
    """Sends a login's request. One that carries the password is first counted in the store, to protect the account.

    The count is committed together with a random key, which this engine keeps in `unused_keys` until it sends the
    request. After a crash the key is unknown, so the login starts over and is counted again. The password is therefore
    never sent more often than the store says.
    """
    progress = progress_of(attempt)
    if not progress.password_is_next:
        send_request(attempt, hop)
    elif progress.key is not None:
        if not unused_keys.pop(progress.key):
            raise StartOver
        _send_password(attempt, hop, progress)
    else:
        count_password(unused_keys, attempt)


def count_password(unused_keys: LruCache[bool], attempt: Attempt) -> NoReturn:
    """Has the store count the password that is about to be sent. The login then goes on from the same hop."""
    progress, extras = progress_of(attempt), attempt.progress_extras
    if extras.forms_sent >= MAX_FAILED_LOGINS:
        raise FetchError("login", _SENT_TOO_OFTEN)
    extras.forms_sent, progress.key = extras.forms_sent + 1, secrets.token_hex(8)
    unused_keys.put(progress.key, True)
    raise Requeue("the count must be committed before the password is sent")


def _send_password(attempt: Attempt, hop: Hop, progress: LoginProgress) -> None:
    """Sends the request exactly once, and takes back its count if the site cannot have refused it."""
    client, extras = attempt.client, attempt.progress_extras
    written_before, client.may_resend = client.requests_written, False
    try:
        send_request(attempt, hop)
    finally:
        client.may_resend = True
        if client.requests_written == written_before:
            extras.forms_sent, progress.key = extras.forms_sent - 1, None
    extras.form_page, progress.password_is_next = progress.first_page, False
    if extras.has_logged_in and hop.response.status in _NOT_AN_ANSWER:
        extras.forms_sent -= 1


# Logging in through forms


def open_login_page(attempt: Attempt, hop: Hop) -> None:
    """Gives the first request the headers of a browser into which the URL was typed."""
    if not attempt.progress.chain:
        hop.request = hop.request._replace(headers=navigation_headers(None, hop.request.url))


def lenient_after_submit(stage: Stage, attempt: Attempt, hop: Hop) -> NextStep:
    """Runs a stage, but ends the login as a success if the stage refuses the page that the submitted form redirects to.

    That page may be missing, forbidden, or disallowed by robots.txt, although the login itself has worked.
    """
    try:
        return stage(attempt, hop)
    except FetchError as error:
        is_harmless = error.error == "robots" or (error.error == "http" and hop.response.status in (403, 404, 410))
        if is_harmless and has_sent_password(attempt) and hop.request.body is None:
            return DONE
        raise


def submit_or_verify(attempt: Attempt, hop: Hop) -> NextStep:
    """Reads a page of the login, and goes on as a user would: to the next page, through a form, or to the end.

    Once the password has been sent, a page that shows the form again is a refusal, and any other ends the login.
    """
    url, progress = hop.request.url, progress_of(attempt)
    page = attempt.parse(partial(read_login_page, url, hop.response.headers, whole_body(attempt, hop)))
    has_logout = attempt.parse(partial(offers_logout, page.document))
    if has_sent_password(attempt):
        attempt.session.is_confirmed = has_logout and not progress.saw_logout
        names = attempt.options.login_fields
        if not attempt.session.is_confirmed and attempt.parse(partial(is_refusal, page, names, progress.forms)):
            raise FetchError(
                "login", "the site showed its login form again, so it has refused the values of --login-field"
            )
    else:
        progress.saw_logout |= has_logout
    if not any(map(password_inputs, page.forms)) and (onward := _request_by_page(attempt, url, page)):
        return onward
    return DONE if has_sent_password(attempt) else _submit_login_form(attempt, url, page)


def whole_body(attempt: Attempt, hop: Hop) -> bytes:
    with hop.response:
        return b"".join(attempt.read_body(hop.response))


def _request_by_page(attempt: Attempt, url: Url, page: LoginPage) -> Request | None:
    """Returns the request that the page makes by itself, with a hidden form or a refresh, if it makes one."""
    if form := attempt.parse(partial(self_sending_form, page)):
        request = _form_request(attempt, url, form)
        given = attempt.options.login_fields
        passwords = {given.get(name) for sent in progress_of(attempt).forms for name in sent.passwords}
        if any(value and value in passwords for _, value in form.pairs):
            check_destination(url, request.url, attempt.client.seed)
        return request
    if page.refresh:
        headers = navigation_headers(url, page.refresh)
        return Request(page.refresh, headers=headers, initiator=started_by(url, attempt.client.seed))
    return None


def _submit_login_form(attempt: Attempt, url: Url, page: LoginPage) -> Request:
    """Fills in the form that takes the password, or the name that comes before it, and returns its request."""
    progress = progress_of(attempt)
    candidates = list(filter(password_inputs, page.forms)) or list(filter(text_inputs, page.forms))
    attempt.trace.note("form", url=url, inputs=[form.names for form in candidates])
    form, sent = attempt.parse(partial(fill_login_form, page.forms, attempt.options.login_fields, progress.forms))
    request = _form_request(attempt, url, form)
    check_destination(url, request.url, attempt.client.seed)
    progress.first_page = progress.first_page or url.origin + url.target
    progress.forms, progress.password_is_next = [*progress.forms, sent], bool(sent.passwords)
    return request


def _form_request(attempt: Attempt, page: Url, form: Submission) -> Request:
    """Returns the form's request. A page of the site of --login acts for the user, so no cookie is withheld from it."""
    request = form_request(form, page, attempt.client.seed)
    attempt.trace.note("submit", url=request.url, inputs=[name for name, _ in form.pairs])
    return request._replace(initiator=None) if site_of(page.host) == site_of(attempt.client.seed.host) else request


def check_destination(page: Url, action: Url, given: Url) -> None:
    """Fails the login if its values would go to another site than that of --login, `given`, or from https to http."""
    for url in (page, action):
        if site_of(url.host) != site_of(given.host):
            raise FetchError("login", f"it leads to {url.host}, and login values go only to the site of --login")
    if action.scheme == "http" and "https" in (page.scheme, given.scheme):
        raise FetchError("login", f"the form would send the login values to {action.origin}, in the clear")


# Logging in to an API


def ask_for_token(attempt: Attempt, hop: Hop) -> None:
    """Makes the first request a POST of the login fields: as JSON, or as a form if they are an OAuth 2 grant."""
    if attempt.progress.chain:
        return
    fields, url, progress = attempt.options.login_fields, hop.request.url, progress_of(attempt)
    request = hop.request._replace(headers={"Accept": b"application/json, */*;q=0.8"})
    hop.request = form_post(request, fields.items()) if "grant_type" in fields else json_post(request, fields)
    if progress.key is not None:  # It is about to be sent, and not only counted.
        attempt.trace.note("submit", url=url, inputs=list(fields))
    progress.first_page, progress.password_is_next = url.origin + url.target, True


def take_token(attempt: Attempt, hop: Hop) -> NextStep:
    """Takes the token from the API's answer with --login-token. No message repeats any value of that answer."""
    spec = attempt.compiled.recipe.login_token
    assert spec is not None
    document = html_document(hop.request.url, hop.response.headers, whole_body(attempt, hop))
    found = attempt.parse(lambda: to_json(spec.first(StepContext(document, wants_all=False))))
    if not isinstance(found, str) or not found.strip():
        keys = attempt.parse(lambda: _keys_of(document.json))
        raise FetchError("login", f"--login-token {spec.text} finds no text in the answer{keys}")
    token = re.sub(r"(?i)^bearer\s+", "", found.strip())
    if len(token) > MAX_TOKEN_CHARS or not re.fullmatch("[!-~]+", token):
        raise FetchError(
            "login",
            f"what --login-token finds is no token: expected up to {MAX_TOKEN_CHARS} ASCII characters with no space",
        )
    attempt.session.token, attempt.session.is_confirmed = token, True
    return DONE


def _keys_of(answer: Any) -> str:
    keys = [key[:100] for key in answer][:_MAX_KEYS_IN_MESSAGE] if isinstance(answer, dict) else []
    return f", which has the keys {', '.join(keys)}" if keys else ""
