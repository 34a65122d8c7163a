"""The limit on the URLs that one page may add to its task."""

from scraperd.engine.fetch.links import collect_links
from scraperd.model.entry import Entry
from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.page.page import Page
from scraperd.page.recipe import compile_recipe
from scraperd.protocol.engine_messages import PendingKey, Record
from scraperd.store.outcomes import PART_BYTES, OutcomeBatch


def test_links_that_each_repeat_a_long_parent_are_bounded_and_committed_in_parts():
    parent = parse_url("http://a.test/" + "p" * 30_000)
    page = Page(links=[f"http://a.test/{n}" for n in range(5000)])
    found = collect_links(page, Entry(parent.href, False), compile_recipe(Options(depth=1)), parent, parent, False)
    assert 3000 < len(found.new_urls) == 5000 - found.skipped["too_many"] < 4000

    large, small = Record(PendingKey(1, 1, 1), "[]", links=found.new_urls), Record(PendingKey(1, 1, 2), "[]")
    assert large.size > PART_BYTES
    parts = OutcomeBatch(7, [small, large, large, small]).parts()
    assert [(part.node, len(part.outcomes)) for part in parts] == [(7, 2), (7, 1), (7, 1)]
