"""Following links and sitemaps, and extracting again from the pages that a crawl has kept."""

import pytest

from scraperd.model.errors import BadInput, Refused
from tests.support.daemon import titles
from tests.support.site import dead_url, linking, moved, reply, titled

pytestmark = pytest.mark.both_stores


def test_links_are_followed_once_and_the_skipped_are_counted(queue, site):
    start = site.route("/", linking("/a", "/a#x", "mailto:a@b.test", site.url("/page/away", 2), "/logout"))
    site.route("/a", linking("/", "/b"))
    site.route("/b", linking("/page/too-deep"))
    task = queue.add([start], depth=2, exclude="logout")
    trail = [(r["url"], r["depth"], r["parent"]) for r in queue.finish(task)]
    assert trail == [(start, 0, None), (site.url("/a"), 1, start), (site.url("/b"), 2, site.url("/a"))]
    assert queue.client.show(task)["skipped_links"] == {"not_http": 1, "scope": 1, "exclude": 1}


def test_max_pages_ends_a_crawl_and_the_task_reports_it(queue, site):
    site.route("*", lambda request: linking(request.target + "0", request.target + "1"))
    task = queue.add([site.url("/x")], links="a", max_pages=40)
    assert len({r["url"] for r in queue.finish(task)}) == len(site.requests()) == 40
    assert queue.client.show(task)["cut_by_max_pages"]


def test_a_redirect_of_the_listed_url_widens_the_scope_but_a_redirect_of_a_link_does_not(queue, site):
    start = site.route("/", moved(site.route("/home", linking("/page/in", "/leaves"), 2)))
    site.route("/leaves", moved(site.route("/out", linking("/page/never", title="out"), 3)), 2)
    assert titles(queue.fetch([start], links="a", outside=True)) == ["links", "in", "out"]


def test_credentials_go_to_found_links_of_the_listed_origin_only(queue, site):
    start = site.route("/", linking("/page/in", site.url("/page/out", 2))).replace("//", "//ann:hunter2@")
    results = queue.fetch([start], depth=1, outside=True, headers={"X-Key": "k"}, fields={"a": "css:a::url(href)"})
    sent = {r.target: ("authorization" in r.headers, "x-key" in r.headers) for r in site.requests()}
    assert sent == {"/": (True, True), "/page/in": (True, True), "/page/out": (False, False)}
    assert "hunter2" not in str(results)


@pytest.mark.parametrize("named_in_robots", [True, False])
def test_a_sites_root_url_is_enough_to_find_its_sitemaps(queue, site, named_in_robots):
    text = {"Content-Type": "text/plain"}
    path = "/map.txt" if named_in_robots else "/sitemap.xml"
    site.route(path, reply(f"{site.route('/', titled('home'))}\n{site.url('/page/a')}\n", headers=text))
    site.route("/robots.txt", reply(f"Sitemap: {site.url(path)}" if named_in_robots else "", headers=text))
    task = queue.add([site.url("/")], sitemap=True, fields={"stale": "css:h1"})
    assert titles(queue.finish(task)) == [None, None, "home", "a"]
    assert queue.client.show(task)["empty_fields"] == {"stale": 4}


def test_an_offline_copy_extracts_again_from_every_kept_page_with_no_request(queue, site):
    site.route("/found", titled("found", "<h1>Deep</h1>"))
    urls = [site.route("/", linking("/found", "/gone")), dead_url(2)]
    task = queue.add(urls, depth=1, keep_pages=True, fields={"head": "css:h2"})
    queue.finish(task)
    asked = len(site.log)
    again = queue.client.copy(task, {"offline": True, "delay": 60, "fields": {"head": "css:h1"}})["task"]["id"]
    queue.client.delete(task)
    results = queue.finish(again, seconds=30)
    assert titles(results) == ["links", "!connect", "found", "!http"]
    assert (results[2]["fields"], results[2]["parent"], len(site.log)) == ({"head": "Deep"}, urls[0], asked)
    assert [(page["n"], page["status"]) for page in queue.client.pages(again)] == [(1, 200), (3, 200), (4, 404)]


def test_offline_needs_kept_pages(queue, site):
    task = queue.add(site.pages(1), stopped=True)
    with pytest.raises(Refused, match="--keep-pages"):
        queue.client.copy(task, {"offline": True})
    with pytest.raises(BadInput, match="copy"):
        queue.add(site.pages(1), offline=True)
    queue.client.edit(task, {"keep_pages": True})
    assert titles(queue.finish(queue.client.copy(task, {"offline": True})["task"]["id"])) == ["!not_kept"]


def test_try_explains_each_step_with_no_slot_and_leaves_no_task(queue, site):
    queue.client.slots(0)
    start = site.route("/", moved(site.route("/there", linking("/next", "tel:1"), 2)))
    tried = queue.client.try_url(start, {"depth": 1, "delay": 0})
    assert [step["step"] for step in tried["steps"]] == ["robots", "hop", "robots", "hop", "charset", "links"]
    assert (tried["steps"][-1]["follow"], tried["result"]["title"]) == ([site.url("/next", 2)], "links")
    assert (queue.client.list("all"), len(site.requests())) == ([], 2)
