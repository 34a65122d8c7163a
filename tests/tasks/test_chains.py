"""Tasks that take their URLs from another task's results, with --from."""

import pytest

from scraperd.model.errors import BadInput
from tests.support.daemon import eventually, titles
from tests.support.site import linking, reply, titled

pytestmark = pytest.mark.both_stores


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


def test_a_chained_task_gets_its_urls_even_if_its_source_expires_at_once(queue, site):
    source = queue.add([site.route("/", linking("/page/a"))], stopped=True, keep=0, fields={"a": "css:a::url(href)"})
    chained = queue.add([], **{"from": f"{source}:a"})
    queue.client.resume(source)
    assert titles(queue.finish(chained)) == ["a"]
    eventually(lambda: [task["id"] for task in queue.client.list("all")] == [chained])


def test_a_chained_task_gets_every_value_of_a_result_with_thousands_of_them(queue, site):
    pages = [reply(" ".join(map(str, range(start, start + 7000)))) for start in (0, 7000)]
    urls = [site.route(f"/{n}", page) for n, page in enumerate(pages)]
    source = queue.add(urls, fields={"id[]": r"re:\d+"})
    queue.finish(source)
    chained = queue.add([], stopped=True, url_template=site.url("/page/{}"), **{"from": f"{source}:id"})
    eventually(lambda: queue.client.show(chained)["waits_for"] is None)
    assert queue.client.show(chained)["total"] == 14_000


def test_carry_passes_a_listings_fields_on_to_its_detail_pages(queue, site):
    listing = site.route("/", titled("Shelf", '<li><a href="/page/0">Assam</a><li><a href="/page/1">Sencha</a>'))
    first = queue.add([listing], each="li", fields={"tea": "css:a", "link": "css:a::attr(href)"})
    with pytest.raises(BadInput, match="Did you mean tea"):
        queue.add([], **{"from": f"{first}:link"}, carry="tae")
    queue.finish(second := queue.add([], **{"from": f"{first}:link"}, carry="tea,title"))
    table = queue.ctl("results", second, "--template", "{title} {input.tea} {input.title}").stdout
    assert table == "0 Assam Shelf\n1 Sencha Shelf\n"
