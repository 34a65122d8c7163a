"""Fills in and sends a login form that a script has drawn, in one step or in two."""

from collections.abc import Callable, Mapping
from time import monotonic

from scraperd.browser import input as user
from scraperd.browser.actions import type_into_prepared
from scraperd.browser.readiness import PageWaiter
from scraperd.model.errors import FetchError
from scraperd.model.login import SentForm

_PASSWORD_WAIT_SECONDS = 2.0  # A form with no password input is taken for a first step only after this long.
_ANSWER_SECONDS = 5.0  # How long a form may stay on a quiet page after it was sent.
_POLL_SECONDS = 0.2


def send_login_forms(
    page: PageWaiter, fields: Mapping[str, str], sent: list[SentForm], before_sending: Callable[[SentForm], None]
) -> None:
    """Sends one form after another until one has taken the password. Raises FetchError if there is no such form.

    `sent` has the forms of earlier pages. `before_sending` is called for each form just before it is typed into, and
    must add it to `sent`. The page may navigate at any moment after that.
    """
    page.settle()
    while not any(form.passwords for form in sent):
        form = _find_form(page, fields, {name for each in sent for name in each.names})
        before_sending(form)
        page.begin_round("action")
        for name in form.names:
            target = user.prepare(page.frames.main, "prepareLoginInput", name)
            if target.x is not None:
                user.click(page.tab, target)
            if target.key:
                user.press(page.tab, target.key)
            elif not target.is_done:
                type_into_prepared(page.frames.main, fields[name])
        page.settle(is_quick=True)  # A script may enable the button only now.
        if (button := user.prepare(page.frames.main, "prepareLoginButton")).key:
            user.press(page.tab, button.key)
        else:
            user.click(page.tab, button)
        page.settle()


def wait_for_answer(page: PageWaiter) -> None:
    """Waits until the page has settled after the password, and for a little longer while it still shows the form."""
    deadline = monotonic() + _ANSWER_SECONDS
    while page.settle() and page.state.asks_for_password and monotonic() < deadline:
        page.tab.sleep(_POLL_SECONDS)


def _find_form(page: PageWaiter, fields: Mapping[str, str], used: set[str]) -> SentForm:
    """Waits for inputs that take the password, or else some fields that no earlier form has taken."""
    page.renew_time("the login form")
    started_at = monotonic()
    while True:
        plan, waited = page.frames.main.call("planLogin", list(fields)), monotonic() - started_at
        form = SentForm("", tuple(plan["names"]), tuple(plan["passwords"]))
        left_out = [name for name in fields if name not in used and name not in form.names]
        if form.passwords and not left_out:
            return form
        if not (form.passwords or used) and form.names and waited > _PASSWORD_WAIT_SECONDS:
            return form
        if waited > (_PASSWORD_WAIT_SECONDS if form.passwords else page.options.timeout / 2):
            problem = f"no input for --login-field {left_out[0]}" if form.passwords else "no input for the password"
            raise FetchError(
                "login", f"the rendered page has {problem}. Name each field as its input is named or labelled"
            )
        page.tab.sleep(_POLL_SECONDS)
