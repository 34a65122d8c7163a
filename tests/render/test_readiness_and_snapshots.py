"""When a page is rendered, when it counts as ready, and what is extracted from it."""

import time

import pytest

from tests.support.browser import app, as_json, javascript, scripted, slowly
from tests.support.daemon import titles
from tests.support.site import moved, reply, sequence, silence, titled

pytestmark = pytest.mark.browser
HEADING_FIELD = {"head": "css:h1"}
ROWS = {"render": True, "each": "li", "fields": {"n": "css::scope"}}


def headings(results):
    return [result["fields"]["head"] if result["ok"] else f"!{result['error']}" for result in results]


def test_titles_fields_and_links_come_from_the_rendered_page(render_daemon, site):
    app(site, 0)
    start = site.route(
        "/", scripted("document.body.innerHTML = '<h1>Teas</h1><a href=/tea/1>1</a><a href=/tea/2>2</a>'")
    )
    file = site.route("/list.json", as_json([]))
    results = render_daemon.fetch([start, file], render=True, depth=1, fields=HEADING_FIELD)
    assert headings(results) == ["Teas", None, "Tea 1", "Tea 2"]
    assert [result["rendered"] for result in results] == [True, False, True, True]
    assert len(site.requests(1, "/tea/1")) == 1 and not site.requests(1, "/photo.png")


def test_a_page_is_read_only_once_its_scripts_have_finished(render_daemon, site):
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
        scripted(f"const t = setInterval(() => (clearInterval(t), {show}), 1500)", "<h1>Loading…</h1>"),
        scripted("setTimeout(() => location.reload(), 500)", "<h1>Whole</h1>"),
        titled("", "<meta http-equiv=refresh content=0><h1>Whole</h1>"),
        titled("", "<p><template shadowrootmode=closed><h1>Whole</h1></template></p>"),
        titled("", "<noscript><h1>Turn on scripts</h1></noscript><h1>Whole</h1>"),
        titled("", f"<img src=/a.png onerror='document.body.innerHTML = 0' onload=\"{show}\">"),
    ]
    urls = [site.route(f"/{n}", page) for n, page in enumerate(pages)]
    results = render_daemon.fetch(urls, render=True, fields=HEADING_FIELD, per_host=20)
    assert [(head, result["detail"]) for head, result in zip(headings(results), results, strict=True)] == [
        ("Whole", None)
    ] * len(pages)


def test_every_page_in_a_tab_sees_a_full_desktop_window(render_daemon, site):
    marks = "".join(f"<b id=at{y} style='position: absolute; left: 1200px; top: {y}px'>+</b>" for y in (760, 840))
    script = """const watch = new IntersectionObserver(seen => document.querySelector('h1').textContent = [
        innerWidth, innerHeight, outerWidth, outerHeight, screen.width, screen.height, devicePixelRatio,
        matchMedia('(min-width: 1280px)').matches, seen.map(each => each.isIntersecting)]);
        watch.observe(at760); watch.observe(at840)"""
    urls = [site.route(f"/{n}", scripted(script, f"<h1></h1>{marks}")) for n in range(3)]
    results = render_daemon.fetch(urls, render=True, fields=HEADING_FIELD, threads=1)
    assert headings(results) == ["1280,800,1280,800,1280,800,1,true,true,false"] * 3


def test_requests_with_long_ids_or_repeated_by_clicks_are_not_taken_for_polling(render_daemon, site):
    site.route("*", slowly(as_json(1), 0.8))
    by_id = "(async () => { for (n = 0; n < 3; n++) await fetch('/id/700000000' + n); list.innerHTML = '<li>3' })()"
    by_click = """let n = 0; more.onclick = () =>
        fetch('/more').then(() => (list.innerHTML += `<li>${++n}`, n == 3 && more.remove()))"""
    for path in ("/id/7000000000", "/id/7000000001"):
        site.route(path, as_json(1))
    site.route("/more", sequence(as_json(1), as_json(1), slowly(as_json(1), 0.8)))
    tasks = [
        render_daemon.add([site.route("/a", scripted(by_id, "<ul id=list><li>0</ul>"))], **ROWS),
        render_daemon.add(
            [site.route("/b", scripted(by_click, "<ul id=list><li>0</ul><b id=more>+"))], **ROWS, click="#more"
        ),
    ]
    assert [render_daemon.finish(task)[0]["items"][-1] for task in tasks] == [{"n": "3"}] * 2


def test_a_page_whose_head_comes_slowly_is_rendered(render_daemon, site):
    def in_two_parts(request):
        start, end, rest = scripted("document.title = 'Drawn'").partition(b"</title>")
        request.connection.sendall(start + end)
        time.sleep(1.2)
        return rest

    assert titles(render_daemon.fetch([site.route("/", in_two_parts)], render=True)) == ["Drawn"]


def test_a_page_that_never_goes_quiet_is_read_with_a_warning_only_if_it_has_values(render_daemon, site):
    urls = [site.route("/", scripted("fetch('/never')", body), host) for host, body in ((1, "<h1>Tea</h1>"), (2, ""))]
    hanging = [site.route("/never", silence, host) for host in (1, 2)]
    whole, empty = render_daemon.fetch(urls, render=True, fields=HEADING_FIELD, timeout=5)
    assert headings([whole, empty]) == ["Tea", "!timeout"]
    assert hanging[0] in whole["detail"] and hanging[1] in empty["detail"]


def test_wait_for_waits_and_a_timeout_names_it_and_what_was_refused(render_daemon, site):
    script = "fetch('http://127.0.2.99:8000/x'); setTimeout(() => document.body.innerHTML = '<h1>Late</h1>', 3000)"
    url = site.route("/", scripted(script))
    tasks = [
        render_daemon.add([url], render=True, fields=HEADING_FIELD, wait_for=css, timeout=s)
        for css, s in (("h1", 30), (".no", 5))
    ]
    [late], [never] = map(render_daemon.finish, tasks)
    assert headings([late, never]) == ["Late", "!timeout"] and never["rendered"]
    assert ".no" in never["detail"] and "127.0.2.99:8000/x" in never["detail"]


def test_routes_after_the_hash_are_pages_of_their_own(render_daemon, site):
    links = "<a href='#/a'>a</a><a href='#/b'>b</a><a href='#top'>top</a><a href='#/'>home</a>"
    url = site.route("/", scripted("document.title = 'At ' + location.hash", links))
    results = render_daemon.fetch([url, f"{url}#/a"], render=True, depth=1)
    assert titles(results) == ["At", "At #/a", "At #/b"] and results[2]["final_url"] == f"{url}#/b"


def test_a_route_lasts_through_redirects_as_in_a_browser(render_daemon, site):
    site.route("/", scripted("document.title = 'At ' + location.hash"))
    site.route("/on", moved("/"))
    ways = [
        moved("/on#/a"),
        titled("", "<meta http-equiv=refresh content='0; /#/b'>"),
        moved("/"),
        scripted("location = '/'"),
    ]
    urls = [site.route(f"/{n}", way) + "#/listed" for n, way in enumerate(ways)]
    assert titles(render_daemon.fetch(urls, render=True, per_host=4)) == ["At #/a", "At #/b", "At #/listed", "At"]


def test_a_navigation_by_a_script_keeps_its_fragment(render_daemon, site):
    page = scripted("document.title = 'At ' + location.hash")
    targets = [site.route("/", page) + "#tab=prices", site.route("/", page, 2) + "#tab=sizes"]
    urls = [site.route(f"/{n}", scripted(f"location = '{target}'")) for n, target in enumerate(targets)]
    assert titles(render_daemon.fetch(urls, render=True, per_host=2)) == ["At #tab=prices", "At #tab=sizes"]


def test_rows_and_cells_that_a_script_puts_outside_a_table_are_kept(render_daemon, site):
    script = """function make(tag, ...parts) {
        const made = document.createElement(tag); made.append(...parts); return made }
        a.append(make('tr', make('td', '12'), make('td', '50')), ' ', make('tr', make('td', '7')));
        b.append(make('td', 'x'), 'and', make('td', 'y'));
        c.append(make('tea-row', make('tr', make('td', '1'))), make('tea-row', make('tr', make('td', '2'))))"""
    body = "<div id=a></div><p id=b></p><table><tbody id=c></table>"
    fields = {"rows[]": "css:#a tr", "cells[]": "css:#b td", "all": "css:#b", "sound[]": "css:#c > tea-row > tr"}
    [result] = render_daemon.fetch([site.route("/", scripted(script, body))], render=True, fields=fields)
    assert result["fields"] == {"rows": ["12 50", "7"], "cells": ["x", "y"], "all": "x and y", "sound": ["1", "2"]}


def test_elements_that_a_script_nests_stay_nested(render_daemon, site):
    script = """for (const outer of document.querySelectorAll('#p, #a, #button')) {
        outer.prepend(Object.assign(document.createElement(outer.id), {innerHTML: '<b>in</b>'}), ' ') }"""
    body = "<p id=p>out</p><a id=a>out</a><button id=button>out</button><p><button><div>as it is</div></button>"
    fields = {name: f"css:#{name}" for name in ("p", "a", "button")} | {"sound": "css:p > button > div"}
    fields |= {"child": "css:p > p > b", "source": "css:#a >> html"}
    [result] = render_daemon.fetch([site.route("/", scripted(script, body))], render=True, fields=fields)
    assert result["fields"].pop("source") == '<a id="a"><a><b>in</b></a> out</a>'
    assert result["fields"] == {"child": "in", "p": "in out", "a": "in out", "button": "in out", "sound": "as it is"}


def test_rendered_text_is_decoded_correctly(render_daemon, site):
    legacy = reply("<meta charset=koi8-r><h1>Чай</h1>".encode("koi8-r"), headers={"Content-Type": "text/html"})
    undeclared = reply("<h1>Thé</h1>", headers={"Content-Type": None})
    broken = scripted(r"a.textContent = 'a\ud800\u{1f375} <b>'", "<h1 id=a></h1>")
    urls = [site.route(f"/{n}", page) for n, page in enumerate([legacy, undeclared, broken])]
    assert headings(render_daemon.fetch(urls, render=True, fields=HEADING_FIELD)) == ["Чай", "Thé", "a\ufffd🍵 <b>"]


def test_a_page_whose_data_request_failed_is_retried_and_never_taken_for_empty(render_daemon, site):
    urls = app(site, 3)
    site.route("/api/tea/0", sequence(as_json(None, 502), as_json({"name": "Tea 0"})))
    site.route("/api/tea/1", as_json(None, 500))
    site.route("/api/tea/2", lambda request: None)
    results = render_daemon.fetch(urls, render=True, fields=HEADING_FIELD, retries=1, per_host=3)
    assert headings(results) == ["Tea 0", "!http", "!render"] and "/api/tea/1" in results[1]["detail"]


def test_a_page_that_still_shows_a_placeholder_is_retried_if_its_data_request_failed(render_daemon, site):
    urls = app(site, 2)
    site.route("/api/tea/0", sequence(as_json(None, 502), as_json({"name": "Tea 0"})))
    site.route("/api/tea/1", as_json(None, 500))
    results = render_daemon.fetch(urls, render=True, retries=1)
    assert titles(results) == ["Tea 0", "!http"] and "/api/tea/1 was answered 500" in results[1]["detail"]


def test_a_list_that_a_failure_cut_short_says_so_and_is_never_a_change(render_daemon, site):
    site.route("/more", as_json(None, 500))
    url = site.route("/", scripted("more.onclick = () => fetch('/more')", "<li>1</li><b id=more>+</b>"))
    tasks = [
        render_daemon.add([url], **ROWS, click="#more", **more) for more in ({}, {"name": "short", "since": "short"})
    ]
    [alone], [compared] = map(render_daemon.finish, tasks)
    assert alone["items"] == [{"n": "1"}] and "/more was answered 500" in alone["detail"]
    assert (alone["error"], compared["change"]) == ("http", "unknown")


def test_render_if_needed_renders_only_pages_that_lack_a_value_and_fetches_each_once(render_daemon, site):
    plain = site.route("/plain", titled("Plain", "<h1>Here</h1><script src=/x.js></script>"))
    results = render_daemon.fetch(
        [plain, *app(site, 1)], render_if_needed=True, fields=HEADING_FIELD | {"sale": "css:s"}, optional=["sale"]
    )
    assert headings(results) == ["Here", "Tea 0"] and [result["rendered"] for result in results] == [False, True]
    assert sorted(request.target for request in site.requests()) == ["/api/tea/0", "/app.js", "/plain", "/tea/0"]


def test_a_loading_message_is_not_taken_for_the_pages_text(render_daemon, site):
    url = site.route("/", scripted("a.innerHTML = '<p>' + 'Tea is a drink. '.repeat(40)", "<div id=a>Loading…</div>"))
    [result] = render_daemon.fetch([url], render_if_needed=True, fields={"text": "main"})
    assert result["fields"]["text"].startswith("Tea is a drink.")


def test_render_if_needed_renders_less_often_where_it_adds_nothing(render_daemon, site):
    site.route("*", titled("Tea", "<h1>Tea</h1>"))
    urls = [site.url(f"/{n}") for n in range(40)]
    results = render_daemon.fetch(urls, render_if_needed=True, fields=HEADING_FIELD | {"price": "css:b"}, per_host=1)
    assert [n for n, result in enumerate(results) if result["rendered"]] == [0, 1, 2, 3, 6, 11, 20, 37]
    assert "not rendered" in results[4]["detail"]


def test_an_empty_shell_is_rendered_even_if_rendering_added_nothing_to_other_pages(render_daemon, site):
    site.route("*", titled("About", "<h1>About</h1>"))
    urls = [*(site.url(f"/{n}") for n in range(4)), site.route("/shell", scripted("document.write('<b>4</b>')"))]
    results = render_daemon.fetch(urls, render_if_needed=True, fields={"price": "css:b"}, wait_for="body", per_host=1)
    assert results[-1]["fields"] == {"price": "4"}


def test_frames_and_style_sheets_decide_what_a_page_says(render_daemon, site):
    inner = site.route("/in/", scripted("document.write('<i>far</i><a href=x>x</a>')"), 2)
    body = f"""<style>.no {{ display: none }} .row {{ display: flex }} .gap {{ gap: 1em }}
        .was {{ text-decoration: line-through }} .line {{ display: block }}</style>
        <p id=price class=row><span class=no>3</span
        ><span class=was>$19</span><span>$</span><span>12</span><span>.99</span></p>
        <p id=rating class="row gap"><span>4.5</span><span>120</span></p>
        <p id=lines><b class=line>a</b>b<u class=no>c</u></p>
        <input id=total value=0><table><tr><th>A<th class=no>B<tr><td>1<td class=no>2
        <tr class=no><td>3<td>4<tr class=no><td>5<td>6</table>
        <i>before</i><p><iframe src={inner}></iframe></p>
        <iframe sandbox srcdoc="<i>boxed</i>"></iframe><i>after</i>"""
    fields = {name: f"css:#{name} >> number" for name in ("price", "total")} | {"rating": "css:#rating"}
    fields |= {"lines": "css:#lines >> text", "source": "css:u >> html", "i[]": "css:i", "link": "css:a >> url"}
    urls = [
        site.route("/", scripted("total.value = 4.5", body)),
        site.route("/set", reply(f"<frameset><frame src={inner}>")),
    ]
    page, frameset = (result["fields"] for result in render_daemon.fetch(urls, render=True, fields=fields))
    assert page == {
        "price": 12.99, "total": 4.5, "rating": "4.5 120", "lines": "a\nb", "source": '<u class="no">c</u>',
        "i": ["before", "far", "boxed", "after"], "link": f"{inner}x",
    }  # fmt: skip
    assert frameset["i"] == ["far"]
    assert render_daemon.fetch(urls[:1], render=True, table="table")[0]["items"] == [{"A": "1"}]


def test_a_route_that_does_not_exist_fails(render_daemon, site):
    url = site.route("/", scripted("h.append(location.hash == '#/teas' ? 'Teas' : 'Page not found')", "<h1 id=h></h1>"))
    assert headings(render_daemon.fetch([f"{url}#/teas", f"{url}#/gone"], render=True, fields=HEADING_FIELD)) == [
        "Teas",
        "!http",
    ]
