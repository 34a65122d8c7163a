"""The state of a task's login, and the decision of what to do when a page redirects to the login form.

These are pure functions: the caller supplies the time.
"""

from typing import Any, Literal

import msgspec

from scraperd.model.lifecycle import Lifecycle

LoginState = Literal["due", "running", "good"]
LoginEvent = Literal["start", "succeed", "abandon", "expire"]
LoginAction = Literal["requeue", "log_in", "fail", "stop"]

TRANSITIONS: dict[LoginState, dict[LoginEvent, LoginState]] = {
    "due":     {"start": "running"},
    "running": {"succeed": "good", "abandon": "due"},
    "good":    {"expire": "due"},
}  # fmt: skip

MAX_FAILED_LOGINS = 2  # in a row; more could lock the account
SESSIONS_TO_BLAME_URL = 2  # a URL that asks for a login at the start of this many sessions is closed to this user
LOGIN_BURST, LOGIN_GAP = 20, 10.0  # after a burst of this many logins, they are this many seconds apart
FRESH_SECONDS = 60.0  # a session younger than this is assumed not to have expired
MAX_AUTH_FAILURES = 20  # allowed in a first session that has not opened any page
MAX_AUTH_FAILURES_IN_A_ROW = 10  # after this many with no good page between them, the session counts as ended


class AuthFailures(
    msgspec.Struct, omit_defaults=True, gc=False, rename={"last_session": "under", "fresh_sessions": "when_fresh"}
):
    """Records in which sessions one URL was sent to the login page."""

    last_session: int = 0  # the number of the last session in which that happened
    fresh_sessions: int = 0  # how often it happened again in a new session that had not opened any page


# By origin, the keys and values of its "local" and its "session" storage in a browser. They are secrets.
WebStorage = dict[str, dict[str, dict[str, str]]]


class SentForm(msgspec.Struct, frozen=True):
    """Describes a form that a login has sent, so that it can be recognized if the site shows it again."""

    path: str  # the path of the form's action
    names: tuple[str, ...]  # the login fields that it took
    passwords: tuple[str, ...]  # those of them that went into password inputs


class LoginProgress(msgspec.Struct, omit_defaults=True):
    """How far one attempt at a login has come. It is stored with the login's pending URL between two requests."""

    first_page: str | None = None  # the URL of the first form
    forms: list[SentForm] = []
    saw_logout: bool = False  # a page offered to log out before the password was sent, so such an offer proves nothing
    password_is_next: bool = False  # the next request carries the password
    key: str | None = None  # set once that request has been counted; see `send_and_count` in the engine
    storage: WebStorage | None = None  # set once the login has used the browser


class Login(msgspec.Struct, omit_defaults=True, rename={"auth_failures": "rebuffs", "burst_used_until": "free_at"}):
    """The state of one task's login. It is stored with the task."""

    state: LoginState = "due"
    task: int | None = None  # the id of the unlisted task that performs the login, while it runs
    number: int = 0  # the session's number, which each successful login raises
    tries: int = 0  # logins since the task was started or resumed
    failures: int = 0  # logins that failed, in a row, whether or not they got as far as sending the password
    refusals: int = 0  # how often the password has been sent since the site was last seen to accept it
    unconfirmed: int = 0  # the value of `refusals` when the current session began
    is_new_account: bool = False  # the login fields were edited after the last successful login
    burst_used_until: float = 0.0  # when the whole burst of logins will be available again
    # The rest describes the current session.
    made_at: float = 0.0
    done_before: int = 0  # the task's number of good results when the session began
    auth_failures: int = 0  # since the task's last good result
    last_good: tuple[int, float] = 0, 0.0  # how many good results the task has, and when that was first seen
    page: str | None = None  # the URL of the login form
    sites: list[str] = []  # the sites that the login went through
    forms: list[SentForm] = []
    token: str | None = None  # a secret, with --login-token
    storage: WebStorage | None = None  # set if the login used the browser
    steps: list[dict[str, Any]] = []  # only for `try`

    def on(self, event: LoginEvent) -> None:
        self.state = Lifecycle(TRANSITIONS, self.state).on(event)

    @property
    def has_worked(self) -> bool:
        """Whether the present login fields have begun a session before."""
        return self.number > 0 and not self.is_new_account

    def forget_refusals(self) -> None:
        """Resets the count of refused passwords, so that the password may be tried twice again.

        It is called when the site has accepted the password, or when the user has changed or restarted the login.
        """
        self.failures = self.refusals = self.unconfirmed = 0

    def schedule_next(self, now: float) -> float:
        """Counts a login against the rate limit for logins, and returns the time at which it may be sent."""
        self.burst_used_until = max(self.burst_used_until, now) + LOGIN_GAP
        return now + LOGIN_GAP if self.failures else max(now, self.burst_used_until - LOGIN_BURST * LOGIN_GAP)

    def next_action(self, url: AuthFailures, done: int, now: float) -> LoginAction:
        """Decides what to do about a URL that was sent to the login page. `done` is the task's number of good results.

        There are three possible causes: the session has ended, this user may not see the page, or the login only seemed
        to work. Only the outcome in a fresh session tells them apart. While other pages still open, the URL is queued
        behind them, so that many forbidden pages in one list do not each cause a login.
        """
        before, url.last_session = url.last_session, self.number
        if done != self.last_good[0]:
            self.auth_failures, self.last_good = 0, (done, now)
        if now != self.last_good[1]:  # A failure in the same commit as a good result may be older than that result.
            self.auth_failures += 1
        asks_again, has_opened_pages = before == self.number, done > self.done_before
        is_young = now - self.made_at < FRESH_SECONDS
        if is_young and not has_opened_pages and not asks_again and (done or self.auth_failures < MAX_AUTH_FAILURES):
            # Other pages may have used the session up, and their results may not be committed yet. So the URL normally
            # fails only when it asks again and the session has still opened none.
            url.fresh_sessions += bool(before)
            return "fail" if done and url.fresh_sessions > SESSIONS_TO_BLAME_URL else "requeue"
        if done and asks_again and not has_opened_pages and url.fresh_sessions >= SESSIONS_TO_BLAME_URL:
            return "fail"
        has_token_expired = self.token is not None and not is_young
        if (
            has_opened_pages
            and not (asks_again or has_token_expired)
            and self.auth_failures < MAX_AUTH_FAILURES_IN_A_ROW
        ):
            return "requeue"
        if not done and max(self.tries, self.refusals) >= MAX_FAILED_LOGINS:
            return "stop"
        if self.refusals < MAX_FAILED_LOGINS:
            return "log_in"
        # The password may be wrong although public pages open, so it is not sent again.
        return "fail" if asks_again else "stop" if has_opened_pages and not is_young else "requeue"
