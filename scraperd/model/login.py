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


class Login(msgspec.Struct, omit_defaults=True, rename={"auth_failures": "rebuffs", "burst_used_until": "free_at"}):
    """The state of one task's login. It is stored with the task."""

    state: LoginState = "due"
    task: int | None = None  # the id of the unlisted task that performs the login, while it runs
    number: int = 0  # the session's number, which each successful login raises
    tries: int = 0  # logins since the task was started or resumed
    refusals: int = 0  # logins that the site refused, in a row
    burst_used_until: float = 0.0  # when the whole burst of logins will be available again
    # The rest describes the current session.
    made_at: float = 0.0
    done_before: int = 0  # the task's number of good results when the session began
    auth_failures: int = 0  # since the task's last good result
    last_good: tuple[int, float] = 0, 0.0  # how many good results the task has, and when that was first seen
    page: str | None = None  # the URL of the login form
    sites: list[str] = []  # the sites that the login went through
    steps: list[dict[str, Any]] = []  # only for `try`

    def on(self, event: LoginEvent) -> None:
        self.state = Lifecycle(TRANSITIONS, self.state).on(event)

    def schedule_next(self, now: float) -> float:
        """Counts a login against the rate limit for logins, and returns the time at which it may be sent."""
        self.burst_used_until = max(self.burst_used_until, now) + LOGIN_GAP
        return now + LOGIN_GAP if self.refusals else max(now, self.burst_used_until - LOGIN_BURST * LOGIN_GAP)

    def next_action(self, url: AuthFailures, done: int, now: float) -> LoginAction:
        """Decides what to do about a URL that was sent to the login page. `done` is the task's number of good results.

        There are three possible causes: the session has ended, this user may not see the page, or the login only seemed
        to work. Only the outcome in a fresh session tells them apart. While other pages still open, the URL is queued
        behind them, so that many forbidden pages in one list do not each cause a login.
        """
        before, url.last_session = url.last_session, self.number
        if done != self.last_good[0]:
            self.auth_failures, self.last_good = 0, (done, now)
        self.auth_failures += (
            now != self.last_good[1]
        )  # one that is committed with a good result may have come before it
        is_fresh = done == self.done_before and now - self.made_at < FRESH_SECONDS
        if is_fresh and before != self.number and (done or self.auth_failures < MAX_AUTH_FAILURES):
            url.fresh_sessions += bool(before)
            return "fail" if done and url.fresh_sessions >= MAX_FAILED_LOGINS else "requeue"
        if before != self.number and done > self.done_before and self.auth_failures < MAX_AUTH_FAILURES_IN_A_ROW:
            return "requeue"
        return "stop" if not done and self.tries >= MAX_FAILED_LOGINS else "log_in"
