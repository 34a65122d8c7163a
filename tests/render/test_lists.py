"""--scroll, --click and virtual lists bring all of a list's rows, each once."""

import pytest

from tests.support.browser import as_json, scripted
from tests.support.site import silence

pytestmark = pytest.mark.browser
ROWS = {"render": True, "each": "li", "fields": {"n": "css:b"}}
LIST = "<ul id=list></ul><p id=end style='height: 1px'></p>"
ADD = """let n = 0; const add = () => n < 3 &&
    list.insertAdjacentHTML('beforeend', `<li style="height: 900px"><b>${++n}`); add();"""
ON_SIGHT = "new IntersectionObserver(([seen]) => seen.isIntersecting && add()).observe(end)"
SHOW = """const show = (from, count) => list.innerHTML = [...Array(20).keys()].slice(from, from + count)
    .map(n => `<li><b>${n + 1}</b></li>`).join('');"""
VIRTUAL = SHOW + "(onscroll = () => show(Math.floor(scrollY / 200), 5))()", "<ul id=list style='height: 4000px'></ul>"


def counts(daemon, site, pages, **options):
    """Returns for each page the number of its rows, after checking that they are 1, 2, 3 and so on."""
    urls = [site.route("/", scripted(*page), host) for host, page in enumerate(pages, 1)]
    results = daemon.fetch(urls, **ROWS, **options)
    rows = [[item["n"] for item in result["items"]] for result in results]
    assert rows == [[str(n + 1) for n in range(len(each))] for each in rows]
    assert [result["detail"] for result in results] == [None] * len(pages)
    return [*map(len, rows)]


def test_scrolling_passes_every_part_of_the_page_and_of_its_panes(render_daemon, site):
    fill = """const eye = new IntersectionObserver(all => all.forEach(it => it.isIntersecting &&
        (it.target.innerHTML = `<li><b>${it.target.id}`))); document.querySelectorAll('ul').forEach(eye.observe, eye)"""
    pane = (
        "app.attachShadow({mode: 'closed'}).innerHTML = `<p style='height: 500px; overflow: auto'><slot></slot></p>`;"
    )
    pages = [
        (fill, "".join(f"<ul id={n + 1} style='height: 900px'></ul>" for n in range(4))),
        (ADD + ON_SIGHT, f"{LIST}<footer style='height: 1000px'></footer>"),
        (pane + ADD + ON_SIGHT, f"<div id=app>{LIST}</div>"),
        VIRTUAL,
    ]
    assert counts(render_daemon, site, pages, scroll=9) == [4, 3, 3, 20]


def test_scrolling_stops_at_its_count(render_daemon, site):
    assert counts(render_daemon, site, [(ADD + ON_SIGHT, LIST)], scroll=1) == [2]


def test_a_virtual_list_is_read_without_scroll_and_an_endless_one_is_not(render_daemon, site):
    lacks_one_row = (
        SHOW + "(pane.onscroll = () => show(0, pane.scrollTop ? 20 : 19))()",
        "<style>li { height: 20px }</style><div id=pane style='height: 300px; overflow: auto'>"
        "<ul id=list style='height: 400px; margin: 0'></ul></div>",
    )
    assert counts(render_daemon, site, [VIRTUAL, lacks_one_row, (ADD + ON_SIGHT, LIST)]) == [20, 20, 1]


def test_a_grid_that_draws_only_the_columns_in_view_gives_them_all(render_daemon, site):
    draw = """new ResizeObserver(() => row.innerHTML = [1, 2, 3].filter(n => n * 1000 <= grid.clientWidth)
        .map(n => `<i role=cell aria-colindex=${n}>c${n}</i>`).join('')).observe(grid)"""
    grid = """<div id=grid role=grid aria-colcount=3 style='overflow: auto'>
        <div id=row role=row style='width: 3000px'></div></div>"""
    [result] = render_daemon.fetch([site.route("/", scripted(draw, grid))], render=True, table="#grid")
    assert result["items"] == [{"1": "c1", "2": "c2", "3": "c3"}]


def test_clicking_handles_each_kind_of_button(render_daemon, site):
    more = "<p class=more><button id=more>More</button></p>"
    toggle = """<li><button class=more
        onclick='this.nextSibling ? this.nextSibling.remove() : this.after(bold(%d))'>+</button></li>"""
    pages = [
        (ADD + "more.onpointerdown = add", LIST + more),
        (ADD + "more.onclick = add", f"{LIST}{more}<div style='position: fixed; inset: 0'></div>"),
        (SHOW + "let at = 0; show(0, 7); more.onclick = () => show(at = (at + 7) % 21, 7)", LIST + more),
        ("bold = n => Object.assign(document.createElement('b'), {textContent: n})", toggle % 1 + toggle % 2),
    ]
    assert counts(render_daemon, site, pages, click=".more") == [3, 3, 20, 2]


def test_a_list_that_is_cut_short_keeps_its_rows_and_is_a_paging_problem(render_daemon, site):
    site.route("/more", silence, 1)
    site.route("/more", as_json(None, 500), 2)
    ask = "more.onclick = () => fetch('/more').then(r => r.json())"
    scripts = [ask, ask, "more.onclick = () => { for (;;); }", "more.onclick = () => location = '/page/2'"]
    pages = [scripted(script, "<li><b>1</b></li><i id=more>+</i>") for script in scripts]
    urls = [site.route("/", page, host) for host, page in enumerate(pages, 1)]
    results = render_daemon.finish(task := render_daemon.add(urls, **ROWS, click="#more", timeout=5))
    assert [result["items"] for result in results] == [[{"n": "1"}]] * 4 and not site.requests(4, "/page/2")
    for result, reason in zip(results, ["still open", "answered 500", "kept the page", "--next"], strict=True):
        assert reason in result["detail"]
    assert "paging" in [problem["check"] for problem in render_daemon.client.show(task)["problems"]]
