"""Links, sitemaps, kept pages and chains."""

import pytest

from scraperd.model.errors import BadInput, Refused
from tests.support.daemon import eventually, titles
from tests.support.site import dead_url, moved, reply, titled


def linking(*hrefs, title="links"):
    return titled(title, "".join(f'<a href="{href}">link</a>' for href in hrefs))


def test_links_are_followed_once_and_the_skipped_are_counted(queue, site):
    start = site.route("/", linking("/a", "/a#x", "mailto:a@b.test", site.url("/page/away", 2), "/logout"))
    site.route("/a", linking("/", "/b"))
    site.route("/b", linking("/page/too-deep"))
    task = queue.add([start], depth=2, exclude="logout")
    trail = [(r["url"], r["depth"], r["parent"]) for r in queue.finish(task)]
    assert trail == [(start, 0, None), (site.url("/a"), 1, start), (site.url("/b"), 2, site.url("/a"))]
    assert queue.client.show(task)["skipped_links"] == {"not_http": 1, "scope": 1, "exclude": 1}


def test_max_pages_cuts_a_crawl_and_says_so(queue, site):
    site.route("*", lambda request: linking(request.target + "0", request.target + "1"))
    task = queue.add([site.url("/x")], links="a", max_pages=40)
    assert len({r["url"] for r in queue.finish(task)}) == len(site.requests()) == 40
    assert queue.client.show(task)["cut_by_max_pages"]


def test_the_scope_takes_in_where_the_listed_url_leads_but_not_where_a_link_leads(queue, site):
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
def test_a_sites_root_finds_its_sitemaps(queue, site, named_in_robots):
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


def test_a_chained_task_blocks_no_other_and_then_takes_its_urls(queue, site):
    start = site.route("/", linking("/page/a", "page/b", "/page/a"))
    source = queue.add([start], stopped=True, name="index", fields={"link[]": "css:a::attr(href)"})
    chained = queue.add([], **{"from": "index:link"})
    assert titles(queue.fetch(site.pages(1, 2))) == ["2-0"]
    assert (queue.status_of(chained), queue.client.show(chained)["waits_for"]) == ("waitSlot", source)
    queue.client.resume(source)
    assert titles(queue.finish(chained)) == ["a", "b"]
    assert titles(queue.fetch([], **{"from": f"{source}:link"})) == ["a", "b"]
    with pytest.raises(BadInput, match="Did you mean link"):
        queue.add([], **{"from": f"{source}:links"})


def test_a_chained_task_stops_if_its_source_is_deleted(queue, site):
    source = queue.add(site.pages(1), stopped=True, fields={"link": "css:a"})
    chained = queue.add([], **{"from": f"{source}:link"})
    queue.client.delete(source)
    assert queue.status_of(chained) == "stopped"
    assert "has no URLs" in queue.ctl("wait", chained, code=5).stderr


def test_a_source_that_expires_at_once_still_feeds_its_chain(queue, site):
    source = queue.add([site.route("/", linking("/page/a"))], stopped=True, keep=0, fields={"a": "css:a::url(href)"})
    chained = queue.add([], **{"from": f"{source}:a"})
    queue.client.resume(source)
    assert titles(queue.finish(chained)) == ["a"]
    eventually(lambda: [task["id"] for task in queue.client.list("all")] == [chained])


def test_try_explains_each_step_with_no_slot_and_leaves_no_task(queue, site):
    queue.client.slots(0)
    start = site.route("/", moved(site.route("/there", linking("/next", "tel:1"), 2)))
    tried = queue.client.try_url(start, {"depth": 1, "delay": 0})
    assert [step["step"] for step in tried["steps"]] == ["robots", "hop", "robots", "hop", "charset", "links"]
    assert (tried["steps"][-1]["follow"], tried["result"]["title"]) == ([site.url("/next", 2)], "links")
    assert (queue.client.list("all"), len(site.requests())) == ([], 2)


def test_a_chain_takes_every_value_of_a_result_that_has_more_than_one_step_takes(queue, site):
    pages = [reply(" ".join(map(str, range(start, start + 7000)))) for start in (0, 7000)]
    urls = [site.route(f"/{n}", page) for n, page in enumerate(pages)]
    source = queue.add(urls, fields={"id[]": r"re:\d+"})
    queue.finish(source)
    chained = queue.add([], stopped=True, url_template=site.url("/page/{}"), **{"from": f"{source}:id"})
    eventually(lambda: queue.client.show(chained)["waits_for"] is None)
    assert queue.client.show(chained)["total"] == 14_000


def test_a_keep_that_retry_changes_applies_to_a_task_that_stays_completed(queue, site):
    queue.finish(task := queue.add(site.pages(1), keep=3600))
    queue.client.retry(task, options={"keep": 0})
    eventually(lambda: not queue.client.list("all"))
