"""The stages that each hop of a fetch goes through, in order."""

from functools import partial
from weakref import WeakKeyDictionary

from scraperd.browser.tabs import Tabs
from scraperd.engine.fetch import (
    answers,
    logging_in,
    manners,
    paging,
    posting,
    recalling,
    rendering,
    sessions,
    sources,
    taking,
)
from scraperd.engine.fetch.attempt import Stage
from scraperd.engine.lookups import Lookups
from scraperd.engine.render.turns import OtherHosts
from scraperd.engine.schedule.brief import Brief
from scraperd.model.options import Options
from scraperd.model.result import Role


class Stages:
    def __init__(self, lookups: Lookups, tabs: Tabs, others: OtherHosts) -> None:
        self._lookups = lookups
        self._manners, self._sessions = manners.Manners(), sessions.Sessions(lookups)
        self._renderer = rendering.Renderer(tabs, others, self._manners)
        self._made: WeakKeyDictionary[Brief, dict[Role, list[Stage]]] = WeakKeyDictionary()

    def of(self, brief: Brief, role: Role) -> list[Stage]:
        """A URL goes through those alone that its task and its role call for."""
        by_role = self._made.setdefault(brief, {})
        if role not in by_role:
            table = self._for_login(brief.options) if role == "login" else self._for_page(brief.options, role)
            by_role[role] = [stage for stage, applies in table if applies]
        return by_role[role]

    # fmt: off
    def _for_page(self, options: Options, role: Role) -> list[tuple[Stage, object]]:
        lookups, robots, source = self._lookups, self._manners, sources.source_for(options, self._lookups)
        live = not options.offline
        paged = live and options.turns_pages and role == "page"
        renders = options.needs_browser and role == "page"
        asks_if, shape = live and options.since, recalling.shape_of(options)
        return [
            (partial(recalling.recall, lookups),          options.since),
            (partial(manners.find_sitemaps, robots),      live and role == "sitemap"),
            (partial(manners.obey_robots, robots),        live and not options.no_robots),
            (self._sessions.open,                         live and options.has_session),
            (partial(posting.make_post, lookups),         live and options.body and role == "page"),
            (partial(recalling.ask_if_changed, shape),    asks_if),
            (partial(sources.ask, source),                True),
            (sessions.notice_its_end,                     options.logs_in),
            (answers.follow_redirect,                     live),
            (rendering.stay_if_no_page,                   renders),
            (partial(recalling.carry_on, shape, lookups), asks_if),
            (answers.keep_page,                           live and (options.keep_pages or role == "download")),
            (paging.end_at_404,                           paged and options.counts_pages),
            (answers.refuse_failure,                      True),
            (rendering.hold_page,                         renders),
            (answers.read_page,                           True),
            (answers.follow_refresh,                      live and role != "download"),
            (self._renderer.render,                       renders),
            (partial(recalling.remember, shape),          asks_if),
            (taking.refuse_unwanted,                      options.fail_if),
            (partial(paging.turn_page, lookups),          paged),
            (taking.take_values,                          True),
            (taking.refuse_missing,                       options.require and role == "page"),
            (taking.take_links,                           live),
        ]

    def _for_login(self, options: Options) -> list[tuple[Stage, object]]:
        obey_robots = partial(manners.obey_robots, self._manners)
        return [
            (partial(logging_in.on_the_way, obey_robots),            not options.no_robots),
            (partial(sources.ask, sources.live),                     True),
            (answers.follow_redirect,                                True),
            (partial(logging_in.on_the_way, answers.refuse_failure), True),
            (logging_in.use_form,                                    True),
        ]
    # fmt: on
