"""Where a task's login stands, and what follows when a page asks for one. No clock and no I/O."""

from typing import Any, Literal

import msgspec

from scraperd.model.states import Lifecycle

LoginState = Literal["due", "running", "good"]
LoginEvent = Literal["start", "succeed", "abandon", "expire"]
Remedy = Literal["requeue", "log_in", "fail", "stop"]

TRANSITIONS: dict[LoginState, dict[LoginEvent, LoginState]] = {
    "due":     {"start": "running"},
    "running": {"succeed": "good", "abandon": "due"},
    "good":    {"expire": "due"},
}  # fmt: skip

MOST_TRIES = 2  # in a row that come to nothing; more could lock the account
FREE_LOGINS, LOGIN_GAP = 20, 10.0  # past a burst of so many, they are this many seconds apart
FRESH_SECONDS = 60.0  # a session that is younger has not run out by itself
MOST_REBUFFS = 20  # under a first session that has opened no page
MOST_IN_A_ROW = 10  # URLs that are turned away, with no good page between them, before the session counts as ended


class Rebuffs(msgspec.Struct, omit_defaults=True, gc=False):
    """How one URL has been sent to the login page."""

    under: int = 0  # the last session in which it was
    when_fresh: int = 0  # the later sessions that had opened no page when it was again


class Login(msgspec.Struct, omit_defaults=True):
    state: LoginState = "due"
    task: int | None = None  # the unlisted one that makes it, while it runs
    number: int = 0  # of the session; each login that succeeds makes the next
    tries: int = 0  # since the task was started or resumed
    refusals: int = 0  # in a row
    free_at: float = 0.0  # when it would have none of its free logins used up
    # Of the session
    made_at: float = 0.0
    done_before: int = 0  # the task's good results until then
    rebuffs: int = 0  # since its last good result
    last_good: tuple[int, float] = 0, 0.0  # how many good results the task has, and when that was first seen
    page: str | None = None  # where the form was
    sites: list[str] = []  # those that took part
    steps: list[dict[str, Any]] = []  # only for `try`

    def on(self, event: LoginEvent) -> None:
        self.state = Lifecycle(TRANSITIONS, self.state).on(event)

    def take_turn(self, now: float) -> float:
        """Returns when the next login may be made."""
        self.free_at = max(self.free_at, now) + LOGIN_GAP
        return now + LOGIN_GAP if self.refusals else max(now, self.free_at - FREE_LOGINS * LOGIN_GAP)

    def remedy(self, url: Rebuffs, done: int, now: float) -> Remedy:
        """Counts a URL that was sent to the login page in this session. `done` are the task's good results.

        The session may have ended, or the page may be closed to this user, or the login may only have seemed to work.
        Only what happens in a fresh session tells these apart. While other pages open, a URL waits behind them, so
        that closed pages which are strewn through a list share their logins.
        """
        before, url.under = url.under, self.number
        if done != self.last_good[0]:
            self.rebuffs, self.last_good = 0, (done, now)
        self.rebuffs += now != self.last_good[1]  # one that is committed with a good result may have come before it
        is_fresh = done == self.done_before and now - self.made_at < FRESH_SECONDS
        if is_fresh and before != self.number and (done or self.rebuffs < MOST_REBUFFS):
            url.when_fresh += bool(before)
            return "fail" if done and url.when_fresh >= MOST_TRIES else "requeue"
        if before != self.number and done > self.done_before and self.rebuffs < MOST_IN_A_ROW:
            return "requeue"
        return "stop" if not done and self.tries >= MOST_TRIES else "log_in"
