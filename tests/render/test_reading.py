"""What is read from a rendered page, and when."""

import time

import pytest

from tests.support.browser import app, as_json, javascript, scripted, slowly
from tests.support.daemon import titles
from tests.support.site import moved, reply, sequence, silence, titled

pytestmark = pytest.mark.browser
HEAD = {"head": "css:h1"}
ADD = """let n = 0; const add = () => fetch('/page/more?' + n).then(() =>
    n < 3 && list.insertAdjacentHTML('beforeend', `<li style="height: 2000px">${++n}`)); add();"""
ROWS = {"render": True, "each": "li", "fields": {"n": "css::scope"}}


def heads(results):
    return [result["fields"]["head"] if result["ok"] else f"!{result['error']}" for result in results]


def test_titles_fields_and_links_come_from_the_page_that_results(common, site):
    app(site, 0)
    start = site.route(
        "/", scripted("document.body.innerHTML = '<h1>Teas</h1><a href=/tea/1>1</a><a href=/tea/2>2</a>'")
    )
    file = site.route("/list.json", as_json([]))
    results = common.fetch([start, file], render=True, depth=1, fields=HEAD)
    assert heads(results) == ["Teas", None, "Tea 1", "Tea 2"]
    assert [result["rendered"] for result in results] == [True, False, True, True]
    assert len(site.requests(1, "/tea/1")) == 1 and not site.requests(1, "/photo.png")


def test_a_page_is_read_once_it_is_whole(common, site):
    show = "document.body.innerHTML = '<h1>Whole</h1>'"
    site.route("/slow", slowly(as_json(1), 1.0))
    site.route("/worker.js", javascript("fetch('/slow').then(() => postMessage(1))"))
    site.route("/module.js", javascript("export const word = 'Whole'"))
    site.route("/frame", scripted("fetch('/page/x').then(() => parent.postMessage(1, '*'))"), 2)
    early, rest = "<h1>Early</h1>", "<p>" + "Some words to read. " * 20
    pages = [
        scripted(f"fetch('/slow').then(() => {show})", early),
        scripted(f"setTimeout(() => {show}, 1200)", early),
        scripted(f"let n = 0; setInterval(() => ++n == 2 && ({show}), 600)"),
        scripted(f"new Worker('/worker.js').onmessage = () => {show}", early),
        scripted("import('/module.js').then(m => document.body.innerHTML = `<h1>${m.word}</h1>`)", early),
        scripted(f"onmessage = () => {show}", f"{early}<iframe src='{site.url('/frame', 2)}'></iframe>"),
        scripted("a.attachShadow({mode: 'closed'}).innerHTML = '<h1><slot></slot>le</h1>'", "<div id=a>Who</div>"),
        scripted("setInterval(() => t.textContent = Date.now(), 20)", f"<h1>Whole</h1><b id=t></b>{rest}"),
        scripted("setInterval(() => fetch('/page/x?_=' + Date.now()), 100)", f"<h1>Whole</h1>{rest}"),
        scripted(f"requestIdleCallback(() => {show})", early),
        scripted("onload = () => setTimeout(() => document.write('<h1>Whole</h1>'))", early),
        scripted("var Boolean = 0, Promise = 0, Set = 0", "<h1>Whole</h1>"),
        reply("<h1>Whole</h1>", headers={"Content-Security-Policy": "img-src *; sandbox allow-forms"}),
        titled("", "<noscript><h1>Turn on scripts</h1></noscript><h1>Whole</h1>"),
        titled("", f"<img src=/a.png onerror='document.body.innerHTML = 0' onload=\"{show}\">"),
    ]
    urls = [site.route(f"/{n}", page) for n, page in enumerate(pages)]
    results = common.fetch(urls, render=True, fields=HEAD, per_host=20)
    assert [(head, result["detail"]) for head, result in zip(heads(results), results, strict=True)] == [
        ("Whole", None)
    ] * len(pages)


def test_every_page_of_a_tab_has_the_whole_of_a_desktop_window(common, site):
    marks = "".join(f"<b id=at{y} style='position: absolute; left: 1200px; top: {y}px'>+</b>" for y in (760, 840))
    script = """const watch = new IntersectionObserver(seen => document.querySelector('h1').textContent = [
        innerWidth, innerHeight, outerWidth, outerHeight, screen.width, screen.height, devicePixelRatio,
        matchMedia('(min-width: 1280px)').matches, seen.map(each => each.isIntersecting)]);
        watch.observe(at760); watch.observe(at840)"""
    urls = [site.route(f"/{n}", scripted(script, f"<h1></h1>{marks}")) for n in range(3)]
    results = common.fetch(urls, render=True, fields=HEAD, threads=1)
    assert heads(results) == ["1280,800,1280,800,1280,800,1,true,true,false"] * 3


def test_requests_for_long_ids_and_each_clicks_request_are_no_polling(common, site):
    site.route("*", slowly(as_json(1), 0.8))
    by_id = "(async () => { for (n = 0; n < 3; n++) await fetch('/id/700000000' + n); list.innerHTML = '<li>3' })()"
    by_click = """let n = 0; more.onclick = () =>
        fetch('/more').then(() => (list.innerHTML += `<li>${++n}`, n == 3 && more.remove()))"""
    for path in ("/id/7000000000", "/id/7000000001"):
        site.route(path, as_json(1))
    site.route("/more", sequence(as_json(1), as_json(1), slowly(as_json(1), 0.8)))
    tasks = [
        common.add([site.route("/a", scripted(by_id, "<ul id=list><li>0</ul>"))], **ROWS),
        common.add([site.route("/b", scripted(by_click, "<ul id=list><li>0</ul><b id=more>+"))], **ROWS, click="#more"),
    ]
    assert [common.finish(task)[0]["items"][-1] for task in tasks] == [{"n": "3"}] * 2


def test_a_page_whose_head_comes_slowly_is_rendered(common, site):
    def in_two_parts(request):
        start, end, rest = scripted("document.title = 'Drawn'").partition(b"</title>")
        request.connection.sendall(start + end)
        time.sleep(1.2)
        return rest

    assert titles(common.fetch([site.route("/", in_two_parts)], render=True)) == ["Drawn"]


def test_a_page_that_never_goes_quiet_is_read_with_a_remark_only_if_it_has_something(common, site):
    urls = [site.route("/", scripted("fetch('/never')", body), host) for host, body in ((1, "<h1>Tea</h1>"), (2, ""))]
    hanging = [site.route("/never", silence, host) for host in (1, 2)]
    whole, empty = common.fetch(urls, render=True, fields=HEAD, timeout=5)
    assert heads([whole, empty]) == ["Tea", "!timeout"]
    assert hanging[0] in whole["detail"] and hanging[1] in empty["detail"]


def test_wait_for_waits_and_a_timeout_names_it_and_what_was_refused(common, site):
    script = "fetch('http://127.0.2.99:8000/x'); setTimeout(() => document.body.innerHTML = '<h1>Late</h1>', 3000)"
    url = site.route("/", scripted(script))
    tasks = [
        common.add([url], render=True, fields=HEAD, wait_for=css, timeout=s) for css, s in (("h1", 30), (".no", 5))
    ]
    [late], [never] = map(common.finish, tasks)
    assert heads([late, never]) == ["Late", "!timeout"] and never["rendered"]
    assert ".no" in never["detail"] and "127.0.2.99:8000/x" in never["detail"]


@pytest.mark.parametrize(
    ("script", "how", "count"),
    [
        ("onscroll = add", {"scroll": 9}, 3),
        ("onscroll = add", {"scroll": 1}, 2),
        ("list.style = 'height: 99px; overflow: auto'; list.onscroll = add", {"scroll": 9}, 3),
        ("more.onclick = add", {"click": "#more"}, 3),
    ],
)
def test_scrolling_and_clicking_go_on_while_they_bring_more(common, site, script, how, count):
    [result] = common.fetch(
        [site.route("/", scripted(ADD + script, "<ul id=list></ul><b id=more>+</b>"))], **ROWS, **how
    )
    assert [item["n"] for item in result["items"]] == ["1", "2", "3"][:count] and result["detail"] is None


def test_a_click_never_leaves_the_page(common, site):
    [left] = common.fetch([site.route("/", titled("", "<li>1</li><a href=/page/2>Next</a>"))], **ROWS, click="a")
    assert left["items"] == [{"n": "1"}] and "--next" in left["detail"] and not site.requests(1, "/page/2")


@pytest.mark.parametrize(
    ("script", "how"),
    [
        ("(onscroll = () => show(Math.floor(scrollY / 200), 5))()", {"scroll": 1}),
        ("let at = 0; show(0, 7); more.onclick = () => show(at = (at + 7) % 21, 7)", {"click": "#more"}),
    ],
)
def test_rows_that_a_page_lets_go_of_are_kept(common, site, script, how):
    show = """const show = (from, count) => list.innerHTML = [...Array(20).keys()].slice(from, from + count)
        .map(n => `<li>${n}</li>`).join('');"""
    url = site.route("/", scripted(show + script, "<ul id=list style='height: 4000px'></ul><b id=more>+</b>"))
    [result] = common.fetch([url], **ROWS, **how)
    assert [int(item["n"]) for item in result["items"]] == list(range(20))


def test_a_row_that_changes_as_it_comes_into_view_stays_one_row(common, site):
    script = "onscroll = () => document.querySelectorAll('li').forEach(row => row.title = 'loaded')"
    url = site.route("/", scripted(script, "<li style='height: 2000px'>1</li><li>2</li>"))
    [result] = common.fetch([url], **ROWS | {"fields": {"n": "css::scope", "t": "css::scope::attr(title)"}}, scroll=3)
    assert result["items"] == [{"n": "1", "t": "loaded"}, {"n": "2", "t": "loaded"}]


def test_routes_after_the_hash_are_pages_of_their_own(common, site):
    links = "<a href='#/a'>a</a><a href='#/b'>b</a><a href='#top'>top</a><a href='#/'>home</a>"
    url = site.route("/", scripted("document.title = 'At ' + location.hash", links))
    results = common.fetch([url, f"{url}#/a"], render=True, depth=1)
    assert titles(results) == ["At", "At #/a", "At #/b"] and results[2]["final_url"] == f"{url}#/b"


def test_a_route_lasts_through_redirects_as_in_a_browser(common, site):
    site.route("/", scripted("document.title = 'At ' + location.hash"))
    site.route("/on", moved("/"))
    ways = [
        moved("/on#/a"),
        titled("", "<meta http-equiv=refresh content='0; /#/b'>"),
        moved("/"),
        scripted("location = '/'"),
    ]
    urls = [site.route(f"/{n}", way) + "#/listed" for n, way in enumerate(ways)]
    assert titles(common.fetch(urls, render=True, per_host=4)) == ["At #/a", "At #/b", "At #/listed", "At"]


def test_a_script_hands_any_fragment_to_the_next_page(common, site):
    page = scripted("document.title = 'At ' + location.hash")
    targets = [site.route("/", page) + "#tab=prices", site.route("/", page, 2) + "#tab=sizes"]
    urls = [site.route(f"/{n}", scripted(f"location = '{target}'")) for n, target in enumerate(targets)]
    assert titles(common.fetch(urls, render=True, per_host=2)) == ["At #tab=prices", "At #tab=sizes"]


def test_rows_and_cells_that_a_script_puts_outside_a_table_are_kept(common, site):
    script = """function make(tag, ...parts) {
        const made = document.createElement(tag); made.append(...parts); return made }
        a.append(make('tr', make('td', '12'), make('td', '50')), ' ', make('tr', make('td', '7')));
        b.append(make('td', 'x'), 'and', make('td', 'y'));
        c.append(make('tea-row', make('tr', make('td', '1'))), make('tea-row', make('tr', make('td', '2'))))"""
    body = "<div id=a></div><p id=b></p><table><tbody id=c></table>"
    fields = {"rows[]": "css:#a tr", "cells[]": "css:#b td", "all": "css:#b", "sound[]": "css:#c > tr"}
    [result] = common.fetch([site.route("/", scripted(script, body))], render=True, fields=fields)
    assert result["fields"] == {"rows": ["12 50", "7"], "cells": ["x", "y"], "all": "x and y", "sound": ["1", "2"]}


def test_what_a_script_nests_stays_nested(common, site):
    script = """for (const outer of document.querySelectorAll('#p, #a, #button')) {
        outer.prepend(Object.assign(document.createElement(outer.id), {innerHTML: '<b>in</b>'}), ' ') }"""
    body = "<p id=p>out</p><a id=a>out</a><button id=button>out</button><p><button><div>as it is</div></button>"
    fields = {name: f"css:#{name}" for name in ("p", "a", "button")} | {"sound": "css:p > button > div"}
    [result] = common.fetch([site.route("/", scripted(script, body))], render=True, fields=fields)
    assert result["fields"] == {"p": "in out", "a": "in out", "button": "in out", "sound": "as it is"}


def test_text_keeps_its_characters(common, site):
    legacy = reply("<meta charset=koi8-r><h1>Чай</h1>".encode("koi8-r"), headers={"Content-Type": "text/html"})
    undeclared = reply("<h1>Thé</h1>", headers={"Content-Type": None})
    broken = scripted(r"a.textContent = 'a\ud800\u{1f375} <b>'", "<h1 id=a></h1>")
    urls = [site.route(f"/{n}", page) for n, page in enumerate([legacy, undeclared, broken])]
    assert heads(common.fetch(urls, render=True, fields=HEAD)) == ["Чай", "Thé", "a\ufffd🍵 <b>"]


def test_a_page_whose_data_did_not_come_is_tried_again_and_never_taken_for_empty(common, site):
    urls = app(site, 3)
    site.route("/api/tea/0", sequence(as_json(None, 502), as_json({"name": "Tea 0"})))
    site.route("/api/tea/1", as_json(None, 500))
    site.route("/api/tea/2", lambda request: None)
    results = common.fetch(urls, render=True, fields=HEAD, retries=1, per_host=3)
    assert heads(results) == ["Tea 0", "!http", "!render"] and "/api/tea/1" in results[1]["detail"]


def test_a_placeholder_is_tried_again_if_its_data_did_not_come(common, site):
    urls = app(site, 2)
    site.route("/api/tea/0", sequence(as_json(None, 502), as_json({"name": "Tea 0"})))
    site.route("/api/tea/1", as_json(None, 500))
    results = common.fetch(urls, render=True, retries=1)
    assert titles(results) == ["Tea 0", "Loading"] and "/api/tea/1 (500)" in results[1]["detail"]


def test_a_list_that_a_failure_cut_short_says_so_and_is_never_a_change(common, site):
    site.route("/more", as_json(None, 500))
    url = site.route("/", scripted("more.onclick = () => fetch('/more')", "<li>1</li><b id=more>+</b>"))
    tasks = [common.add([url], **ROWS, click="#more", **more) for more in ({}, {"name": "short", "since": "short"})]
    [alone], [compared] = map(common.finish, tasks)
    assert alone["items"] == [{"n": "1"}] and "/more (500)" in alone["detail"] and compared["change"] == "unknown"


def test_only_what_lacks_something_is_rendered_and_its_document_is_fetched_once(common, site):
    plain = site.route("/plain", titled("Plain", "<h1>Here</h1><script src=/x.js></script>"))
    results = common.fetch(
        [plain, *app(site, 1)], render_if_needed=True, fields=HEAD | {"sale": "css:s"}, optional=["sale"]
    )
    assert heads(results) == ["Here", "Tea 0"] and [result["rendered"] for result in results] == [False, True]
    assert sorted(request.target for request in site.requests()) == ["/api/tea/0", "/app.js", "/plain", "/tea/0"]


def test_a_shells_few_words_are_not_taken_for_its_text(common, site):
    url = site.route("/", scripted("a.innerHTML = '<p>' + 'Tea is a drink. '.repeat(40)", "<div id=a>Loading…</div>"))
    [result] = common.fetch([url], render_if_needed=True, fields={"text": "main"})
    assert result["fields"]["text"].startswith("Tea is a drink.")


def test_where_rendering_adds_nothing_it_is_tried_less_and_less(common, site):
    site.route("*", titled("Tea", "<h1>Tea</h1>"))
    urls = [site.url(f"/{n}") for n in range(40)]
    results = common.fetch(urls, render_if_needed=True, fields=HEAD | {"price": "css:b"}, per_host=1)
    assert [n for n, result in enumerate(results) if result["rendered"]] == [0, 1, 2, 3, 6, 11, 20, 37]
    assert "not rendered" in results[4]["detail"]


def test_pages_with_text_that_gained_nothing_keep_no_shell_from_being_rendered(common, site):
    site.route("*", titled("About", "<h1>About</h1>"))
    urls = [*(site.url(f"/{n}") for n in range(4)), site.route("/shell", scripted("document.write('<b>4</b>')"))]
    results = common.fetch(urls, render_if_needed=True, fields={"price": "css:b"}, wait_for="body", per_host=1)
    assert results[-1]["fields"] == {"price": "4"}
