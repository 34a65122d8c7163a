"""The stages that each hop of a fetch goes through, in order."""

from functools import partial

from scraperd.engine.fetch import answers, manners, sources, taking
from scraperd.engine.fetch.attempt import Stage
from scraperd.engine.fetch.manners import Manners
from scraperd.engine.fetch.sources import Source
from scraperd.model.options import Options


def stages_for(options: Options, source: Source, robots: Manners) -> list[Stage]:
    """A task goes through those alone that its options call for."""
    live = not options.offline
    # fmt: off
    stages: list[tuple[Stage, object]] = [
        (partial(manners.find_sitemaps, robots), live and options.sitemap),
        (partial(manners.obey_robots, robots),   live and not options.no_robots),
        (partial(sources.ask, source),           True),
        (answers.follow_redirect,                live),
        (answers.keep_page,                      live and options.keep_pages),
        (answers.refuse_failure,                 True),
        (answers.read_page,                      True),
        (answers.follow_refresh,                 live),
        (taking.take_values,                     True),
        (taking.take_links,                      live),
    ]
    # fmt: on
    return [stage for stage, applies in stages if applies]
