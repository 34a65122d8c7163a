"""The actions of --do, the page's own JSON, and pictures."""

import json
import struct

import pytest

from tests.support.browser import as_json, scripted
from tests.support.daemon import titles
from tests.support.site import moved, reply, titled

pytestmark = pytest.mark.browser
FORM = """<style>#gift { display: none } #menu a { display: none } #menu:hover a { display: inline }</style>
    <div style="height: 1500px"></div><input id=q value=old><textarea id=note></textarea><input id=day type=date>
    <select id=size><option>S<option disabled>M<option value=l>Large</select>
    <input type=checkbox id=gift><label for=gift>Gift</label><p id=menu>Menu <a>Go on</a></p>
    <p id=box>Kind <button id=kind aria-haspopup=listbox onclick="kinds.hidden = false">Any</button></p>
    <ul id=kinds hidden onclick="kind.value += event.target.id; this.hidden = true">
    <li role=option id=green><i hidden>check</i> Green<li role=option id=black>✓ Black</ul>"""
REPORT = """const real = new Set();
    for (const type of ['keydown', 'change', 'mousedown'])
        addEventListener(type, e => e.isTrusted && real.add(type + e.target.id));
    menu.lastChild.onmousedown = () => document.title = JSON.stringify(
        [q.value, note.value, day.value, size.value, gift.checked, kind.value,
         ['keydownq', 'changesize'].map(real.has, real)])"""


def test_each_kind_of_action_uses_real_events_and_a_value_from_the_list_is_only_text(render_daemon, site):
    term = "thé\t'); alert(1) <b> {x}"
    actions = ["maybe click #absent", "fill #q = {}", "fill #note = a\nb", "fill #day = 2026-03-04"]
    actions += ["select #size = Large", "check #gift", "hover #menu", "click :contains('Go on')", "wait #menu"]
    actions[1:1] = ["select #kind = Green", "select #box = Black"]
    [result] = render_daemon.fetch([term], url_template=site.route("/", scripted(REPORT, FORM)), do=actions)
    assert json.loads(result["title"]) == [term, "a\nb", "2026-03-04", "l", True, "greenblack", [True, True]]


def test_actions_go_on_in_the_page_that_one_leads_to_and_are_not_repeated_on_next_pages(render_daemon, site):
    away = site.route("/gate", titled("Gate", "<form action=/find><input name=q></form>"), 2)
    site.route("/find?q=tea", titled("", "<input name=q><li>1</li><a rel=next href=/2></a>"), 2)
    site.route("/2", titled("", "<input name=q><li>2</li>"), 2)
    url = site.route("/", titled("", f"<a target=_blank href={away}>Enter</a>"))
    do = ["click a", "fill [name=q] = tea", "press Enter"]
    results = render_daemon.fetch([url], do=do, each="li", fields={"n": "css::scope"}, next="rel")
    assert [result["items"] for result in results] == [[{"n": "1"}], [{"n": "2"}]]


def test_an_action_that_would_open_a_window_leads_to_its_page(render_daemon, site):
    site.route("/new", titled("New"))
    bodies = [
        "<a id=go target=results href=/new>Go</a>",
        "<base target=_blank><a id=go href=/new>Go</a>",
        "<a id=go onclick=\"window.open('/new')\">Go</a>",
        "<a id=go target=inner href=/new>Go</a><iframe name=inner></iframe>",
        f"<a id=go onclick=\"window.open('{site.url('/page/advert', 2)}')\">Go</a>",
    ]
    urls = [site.route(f"/{n}", titled("Old", body)) for n, body in enumerate(bodies)]
    assert titles(render_daemon.fetch(urls, do="click #go")) == ["New", "New", "New", "Old", "Old"]


def test_a_number_input_is_not_filled_with_a_part_of_the_text(render_daemon, site):
    [result] = render_daemon.fetch([site.route("/", titled("", "<input type=number>"))], do="fill input = 1,5")
    assert result["error"] == "action" and "a number as 1.5" in result["detail"]


def test_an_action_that_cannot_be_done_fails_its_page_and_says_why(render_daemon, site):
    bodies = {
        "": "nothing matches",
        "<button disabled>+</button>": "disabled",
        "<button>+</button><div id=veil style='position: fixed; inset: 0'></div>": "covered by <div id=veil>",
    }
    urls = [site.route("/", titled("Shop", body), host) for host, body in enumerate(bodies, 1)]
    for result, reason in zip(render_daemon.fetch(urls, do="click button", timeout=5), bodies.values(), strict=True):
        assert result["error"] == "action" and "'click button'" in result["detail"] and reason in result["detail"]


def test_what_an_action_in_a_frame_asks_for_passes_the_address_guard_and_gets_no_credentials(render_daemon, site):
    targets = [site.url("/page/home"), site.url("/page/denied", 99)]
    ask = f"""b.onclick = () => Promise.allSettled({targets}.map(url => fetch(url, {{mode: 'no-cors'}})))
        .then(() => b.append('ed'))"""
    frame = site.route("/frame", scripted(ask, "<button id=b>Ask</button>"), 2)
    url = site.route("/", titled("", f"<p style='height: 1000px'></p><iframe src={frame}></iframe>"))
    [result] = render_daemon.fetch([url], do="click #b", fields={"b": "css:#b"}, headers={"X-Key": "secret"})
    assert result["fields"] == {"b": "Asked"} and not site.requests(99)
    [request] = site.requests(1, "/page/home")
    assert "x-key" not in request.headers and request.headers["sec-fetch-site"] == "cross-site"


def test_try_says_what_each_action_and_the_loops_found(render_daemon, site):
    flags = "--delay=0", "--do=maybe click #no", "--do=press Tab", "--scroll=3", "--click=.more"
    said = " ".join(render_daemon.ctl("try", site.url("/page/x"), *flags).stdout.split())
    assert "skipped maybe click #no" in said and "done press Tab" in said
    assert "nothing to scroll, and nothing more came" in said and "Nothing that can be clicked matches .more" in said


def test_the_pages_own_json_is_read_in_order_and_kept_with_it(render_daemon, site):
    site.route("/api?n=1", lambda request: as_json({"rows": [{"tea": "<!--a-->"}]}))
    site.route("/api?n=2", as_json({"rows": [{"tea": "b"}]}))
    site.route("/other", as_json({"rows": [{"tea": "no"}]}))
    url = site.route("/", scripted("['/api?n=1', '/other', '/api?n=2', '/api?n=1'].forEach(url => fetch(url))"))
    task = render_daemon.add([url], each=r"response:/api\? >> json:rows", keep_pages=True)
    [live] = render_daemon.finish(task)
    [kept] = render_daemon.finish(render_daemon.client.copy(task, {"offline": True})["task"]["id"])
    assert live["items"] == kept["items"] == [{"tea": "<!--a-->"}, {"tea": "b"}]


def test_pictures_are_saved_and_their_images_pass_the_address_guard(render_daemon, site, tmp_path):
    site.route("/a.svg", reply("<svg xmlns='http://www.w3.org/2000/svg'/>", headers={"Content-Type": "image/svg+xml"}))
    site.route("/b.svg", moved(site.url("/b.svg", 99)))
    body = "<body style='margin: 0; height: 1800px'><img src=/b.svg>"
    body += "<img loading=lazy src=/a.svg style='margin: 1500px 0 0'>"
    url = site.route("/", scripted("b.onclick = () => document.title = 'Clicked'", f"{body}<b id=b>+</b>"))
    flags = "--delay=0", "--per-host=1", "--screenshot", "--pdf", "--do=click #b", "--save-to", tmp_path
    rows = [*map(json.loads, render_daemon.ctl("run", url, site.route("/2", moved("/")), *flags).stdout.splitlines())]
    assert titles(rows) == ["Clicked"] * 2 and site.requests(1, "/a.svg") and not site.requests(99)
    assert struct.unpack(">II", (tmp_path / rows[1]["screenshot"]).read_bytes()[16:24]) == (1280, 1800)
    assert (tmp_path / rows[1]["pdf"]).read_bytes().startswith(b"%PDF")
