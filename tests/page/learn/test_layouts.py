"""Tests that a listing's rows and columns are found in each of the ways that pages lay them out."""

import pytest

from tests.page.learn.learning import TEAS, column, learned, page, rows

GROWERS = ["Ann Lee", "Bo Berg", "Cy Dunn", "Di Ross", "Ed Wood", "Flo Hall"]
NOTES = [f"The leaves of this lot are withered, rolled and left to darken for {n + 3} hours." for n in range(6)]
HIT = "<div class=hit><h3>{link}</h3><p>{note}</p><span>{grower}</span></div>"
CELLS = "<td class=about>{link}<p>{note}<td class=grower>{grower}"
ADVERT = "<div class=ad><a href=/away><img src=/ad.gif></a><span>Advertisement</span></div>"


def filled(*templates, count=6):
    """Returns the rows, for which the templates take turns."""
    return "".join(
        templates[n % len(templates)].format(
            n=n, link=f"<a href=/t/{n}>{TEAS[n]}</a>", note=NOTES[n], grower=GROWERS[n]
        )
        for n in range(count)
    )


def columns_of(body):
    found = rows(page(body), learned(page(body)))
    return [[row[name] for row in found] for name in found[0]]


LAYOUTS = {
    "lines without a wrapper": f"<div>{filled('{link}<br>{note}<br><i>{grower}</i><hr>')}</div>",
    "lines in a paragraph": filled("<p>{link}<br>{grower}<br>{note}</p>"),
    "lines with labels": filled("<div><h3>{link}</h3><p><b>By:</b> {grower}<br><b>Note:</b> {note}</p></div>"),
    "a link before a text": filled("<li>{link} {note} <cite>{grower}</cite>"),
    "read more": filled("<div><h3>{link}</h3><i>{grower}</i><p>{note} <a href=/t/{n}>Read more</a></p></div>"),
    "two table rows each": f"<table>{filled('<tr><td>{link}<td>{grower}<tr><td colspan=2>{note}')}</table>",
    "a plain header and a pager": f"<table><tr><td>Tea<td>By<td>Note{filled('<tr><td>{link}<td>{grower}<td>{note}')}"
    "<tr><td colspan=3><a href=?p=2>2</a> <a href=?p=3>3</a></table>",
    "an optional cell": f"<table>{filled(f'<tr class=hit>{CELLS}', f'<tr class=hit><td class=photo><img>{CELLS}')}",
    "uneven siblings": filled(*(f"<h3>{{link}}</h3>{tag}<p>{{note}}</p><i>{{grower}}</i>" for tag in ("", "<img>"))),
    "an optional first part": filled(
        *(f"<li>{part}<h3>{{link}}</h3><div>{{note}}</div><div>{{grower}}</div>" for part in ("", "<div><img></div>"))
    ),
    "stripes": f"<div>{filled(HIT.replace('hit', 'light'), HIT.replace('hit', 'dark'))}</div>",
    "two kinds": f"<div>{filled(HIT.replace('hit', 'story'), HIT.replace('hit>', 'video><img src=/{n}.jpg>'))}</div>",
    "adverts between rows": filled(f"<li class=item>{HIT}", f"<li class=item>{ADVERT}<li class=item>{HIT}"),
    "no names at any depth": f"{'<div><div><p>Open daily</p></div>' * 7}<div>{filled(HIT.replace(' class=hit', ''))}",
}  # fmt: skip


@pytest.mark.parametrize("body", LAYOUTS.values(), ids=LAYOUTS)
def test_each_value_gets_a_column(body):
    found = columns_of(body)
    assert [each for each in (TEAS, NOTES, GROWERS) if each not in found] == []


def test_a_missing_sibling_is_not_taken_from_the_next_row():
    whole, short = "<dt>{link}<dd class=note>{note}<dd class=grower>{grower}", "<dt>{link}<dd class=grower>{grower}"
    found = columns_of(f"<dl>{filled(whole, short, whole)}</dl>")
    assert GROWERS in found and [None if n % 3 == 1 else note for n, note in enumerate(NOTES)] in found


def test_the_cells_of_a_layout_table_are_rows():
    cell = "<td><img src=/{n}.jpg><br>{link}<br><b>${n}.50</b>"
    assert TEAS in columns_of(f"<table>{filled('<tr>' + cell, cell, cell)}</table>")


SHELVES = "".join(f"<li><a href=/m/{n}>Shelf {n}</a>" for n in range(12))
STORY = "<div class=story><img src=/s{0}.jpg><h4><a href=/s/{0}>Another story, number {0}</a></h4><i>Desk {0}</i></div>"
BESIDE = {
    "menu": "".join(f"<div class=part><h4><a href=/d/{n}>Part {n}</a></h4><ul>{SHELVES}</ul></div>" for n in range(14)),
    "filter": "".join(f"<p class=opt><input type=checkbox><a href=?b={n}>Brand {n}</a> ({n})</p>" for n in range(60)),
    "stories": "<input name=q value=leaves>" + "".join(map(STORY.format, range(7))),
}


@pytest.mark.parametrize("beside", BESIDE.values(), ids=BESIDE)
def test_a_short_listing_is_found_beside_a_longer_group(beside):
    assert TEAS[:3] in columns_of(f"<div>{beside}</div><h1>Teas</h1><div>{filled(HIT, count=3)}</div>")


def test_results_are_found_inside_an_element_that_is_named_as_a_filter():
    hits = filled("<li><a href=/t/{n}>Blend {n}</a> <i>{grower}</i>")
    assert GROWERS in columns_of(f"<input name=q value=blend><ul class=filter>{hits}</ul>")


def test_searches_with_one_hit_do_not_make_the_listing_a_product():
    tile = "<div class=tile>{link}<b class=price>${n}.50</b></div>"
    assert learned(*(page(f"<h1>Hits</h1>{filled(tile, count=count)}") for count in (6, 1, 1)))["each"] == ".tile"


def test_a_title_that_is_cut_short_is_read_from_its_attribute():
    titles = [f"{tea} {n}" for n, tea in enumerate(TEAS)]
    cards = (
        f"<li><h3><a href=/t/{n} title='{tea}'>{tea if len(tea) < 14 else tea[:9] + '…'}</a></h3><b>${n}.50</b>"
        for n, tea in enumerate(titles)
    )
    body = page("".join(cards))
    assert column(body, learned(body), "title") == titles


def test_a_figure_before_the_price_is_not_taken_for_it():
    body = page(filled("<li>{link}<p class=price><b>7{n}</b> left, <i>10{n}</i> kr</p>"))
    assert column(body, learned(body), "price") == list(range(100, 106))
