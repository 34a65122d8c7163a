"""Takes a loaded page through its steps in order: waiting, the actions, scrolling and clicking, and reading it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from scraperd.browser.actions import perform
from scraperd.browser.frames import DomSnapshot
from scraperd.browser.lists import ListLoader, ListReport
from scraperd.browser.readiness import Content, PageWaiter
from scraperd.browser.tab import PageNavigated
from scraperd.model.actions import Action
from scraperd.model.entry import ActionProgress
from scraperd.model.errors import FetchError


@dataclass(slots=True)
class Visit:
    """What has been done in one page. It is up to date at every moment, since the page may navigate or fail."""

    progress: ActionProgress  # It goes on to the next page, if an action leads to one.
    outcomes: list[tuple[Action, Literal["done", "skipped", "failed"]]] = field(default_factory=list)
    list_report: ListReport = field(default_factory=ListReport)


def visit_page(page: PageWaiter, visit: Visit, *, actions: Sequence[Action], may_reload: bool) -> DomSnapshot:
    """Returns the finished page. Raises PageNavigated if it leaves, and FetchError if an action cannot be done.

    With `may_reload`, a page that has no values gets the reload that it has asked for, as a waiting room needs.
    """
    options, tab = page.options, page.tab
    if actions[visit.progress.done :]:
        _perform_actions(page, actions, visit)
    if options.wait_for and not visit.progress.has_matched:
        page.wait_for_match(options.wait_for)
        if options.scroll or options.click:
            page.settle()
    else:
        page.wait_for_values()
    if may_reload and tab.ignored_reload and page.content() in (Content.NOTHING, Content.LOADING):
        raise PageNavigated(tab.ignored_reload)
    loader = ListLoader(page)
    visit.list_report = loader.report
    return loader.load()


def _perform_actions(page: PageWaiter, actions: Sequence[Action], visit: Visit) -> None:
    """Does the actions that earlier pages have left. If --wait-for does not match before them, it must afterwards."""
    tab, wait_for = page.tab, page.options.wait_for
    page.settle()
    if wait_for and page.has_match(wait_for):
        visit.progress = ActionProgress(visit.progress.done, has_matched=True)
    tab.ignores_reloads = tab.ignored_reload is not None  # Otherwise a reload is an action's doing.

    def note_outcome(outcome: Literal["done", "skipped"] = "done") -> None:
        visit.progress = ActionProgress(visit.progress.done + 1, visit.progress.has_matched)
        visit.outcomes[-1] = visit.outcomes[-1][0], outcome

    for action in actions[visit.progress.done :]:
        visit.outcomes.append((action, "failed"))
        try:
            if not perform(page, action, note_outcome):
                note_outcome("skipped")
        except FetchError:
            visit.outcomes[-1] = action, "failed"
            raise
    page.restore_time()
