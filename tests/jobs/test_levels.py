"""Tests jobs with levels: their options, their rows, their changes and their verdict."""

import itertools
import json

import pytest

from scraperctl import BadInput
from scraperd.model.options import Options, apply_options, check_options, shown_options
from tests.support.site import most_at_once, reply, titled

SHELVES = {"each": "nav a", "follow": "css::scope", "fields": {"shelf": "css::scope"}}
CARDS = {"each": "li", "next": "css:a.more", "follow": "a", "fields": {"tea": "css:a", "price": "css:b >> number"}}
TEAS = {"fields": {"origin": "css:p"}}
LEVELS = [SHELVES, CARDS, TEAS]
_names = (f"shop-{number}" for number in itertools.count())


def options_of(*layers):
    return apply_options(Options(), *map(check_options, layers))


def rows_of(results):
    return sorted((*result["fields"].values(), result["error"]) for result in results)


@pytest.fixture
def night(shared_daemon, tea_shop):
    """A function that runs the same job again, and returns its task and its changes in short."""
    name = next(_names)

    def run(key="tea"):
        options = {"name": name, "since": name, "level": LEVELS} | ({"key": key} if key else {})
        shared_daemon.finish(task := shared_daemon.add([tea_shop.url("")], **options))
        changes = [(it["change"], it["was"], it["now"]) for it in shared_daemon.client.changes(task)]
        return shared_daemon.client.show(task), changes

    return run


def test_a_level_has_the_jobs_options_beneath_its_own_and_flags_beat_both():
    job = {"delay": 1, "form": ["q=tea"], "require": ["price"], "level": [SHELVES, CARDS | {"delay": 5}, TEAS]}
    levels = options_of(job).by_level
    assert [level.delay for level in levels] == [1, 5, 1]
    assert [level.form for level in levels] == [("q=tea",), (), ()]
    assert [level.require for level in levels] == [(), ("price",), ()]
    flagged = options_of(job, {"delay": 0, "fields": {"price": "css:i", "note": "css:q"}})
    assert [level.delay for level in flagged.by_level] == [0, 0, 0]
    assert flagged.by_level[1].fields["price"] == "css:i" and list(flagged.by_level[2].fields) == ["note", "origin"]


def test_what_all_levels_share_may_stand_in_any_of_them():
    options = options_of({"level": [SHELVES, CARDS | {"key": "tea"}, TEAS | {"expect": "unique tea"}]})
    assert (options.key, options.expect) == ("tea", ("unique tea",))


def test_a_levels_credentials_are_hidden():
    shown = shown_options(options_of({"level": [SHELVES, TEAS | {"headers": {"X-Key": "hunter2"}}]}))
    assert shown["level"][1]["headers"] == {"X-Key": "***"}


@pytest.mark.parametrize(
    ("job", "said"),
    [
        ({"level": [TEAS, TEAS]}, "level 1 needs one follow"),
        ({"level": [SHELVES, CARDS]}, "level 2 has follow, and no level comes after it"),
        ({"level": [SHELVES | {"folow": "a"}, TEAS]}, "level 1: unknown option folow. Did you mean follow?"),
        ({"level": [CARDS, {"fields": {"price": "css:p"}}]}, "levels 1 and 2 both have the field price"),
        ({"level": [SHELVES, TEAS | {"wait_for": "p"}]}, "level 2: --wait-for"),
        ({"level": LEVELS, "key": "orign"}, "Did you mean origin?"),
        ({"level": [SHELVES | {"name": "a"}, TEAS], "name": "b"}, "all levels share one name"),
        ({"level": [SHELVES] * 21}, "1 to 20 levels"),
    ],
)
def test_levels_that_do_not_fit_are_refused(job, said):
    with pytest.raises(BadInput) as caught:
        options_of(job)
    assert said in str(caught.value)


@pytest.mark.both_stores
def test_a_row_has_the_values_of_every_level_even_if_its_own_page_fails(shared_daemon, tea_shop, site):
    more = '<li><a href="/assam">assam</a><b>3</b><li><a>sold out</a><b>1</b><a class=more href="/black2">More</a>'
    tea_shop.pages |= {"black": more, "black2": '<li><a href="/sencha">sencha</a><b>5</b>', "matcha": 404}
    results = shared_daemon.fetch(
        [(tea_shop.url(""), {"shop": "A"})], level=[SHELVES, CARDS | {"follow": "a:first-child"}, TEAS]
    )
    assert rows_of(results) == [
        ("black", "assam", 3, "from Assam", None),
        ("black", "sencha", 5, "from Sencha", None),
        ("black", "sold out", 1, "bad_url"),
        ("green", "matcha", 9, "http"),
        ("green", "sencha", 4, "from Sencha", None),
    ]
    assert {result["input"]["shop"] for result in results} == {"A"} and not site.requests(target="/basket")


def test_a_level_may_put_ids_into_a_template_and_post_the_values_from_above(shared_daemon, site):
    listing = site.route(
        "/teas", reply(json.dumps([{"id": 7, "name": "a&b"}]), headers={"Content-Type": "application/json"})
    )
    site.route("/tea/7", lambda request: reply(json.dumps({"name": request.body.decode()})), host=2)
    first = {"each": "json:@", "follow": "json:id", "fields": {"name": "json:name"}}
    second = {"url_template": site.url("/tea/{}", 2), "form": ["n={name}"], "each": "json:@", "headers": {"X-Key": "k"}}
    [result] = shared_daemon.fetch([listing], level=[first, second])
    assert result["items"] == [{"name": "a&b", "name (level 2)": "n=a%26b"}]
    assert [request.headers.get("x-key") for request in site.requests()] == [None, "k"]


def test_each_level_keeps_its_own_limits(shared_daemon, site):
    home = site.route("/", titled("Home", "".join(f'<a href="/page/{n}?ms=40">{n}</a>' for n in range(9))))
    results = shared_daemon.fetch([home], per_host=8, level=[{"follow": "a"}, {"per_host": 1, "max_pages": 4}])
    assert [result["title"] for result in results] == ["0", "1", "2", "3"] and most_at_once(site.requests()) == 1


@pytest.mark.both_stores
def test_a_304_keeps_a_pages_own_values_and_takes_those_from_above_afresh(night, tea_shop):
    night()
    tea_shop.stock({"green": {"sencha": 5, "matcha": 9}, "black": {"assam": 3}})
    tea_shop.statuses.clear()
    task, changes = night()
    row = {"shelf": "green", "tea": "sencha", "origin": "from Sencha"}
    assert changes == [("changed", row | {"price": 4}, row | {"price": 5})]
    assert sorted(tea_shop.statuses) == [200, *[304] * 5] and (task["verdict"], task["rows"]) == ("good", 3)


@pytest.mark.parametrize("key", ["tea", "origin", None])
def test_a_product_in_two_categories_changes_once(night, tea_shop, key):
    tea_shop.stock({"green": {"sencha": 4}, "sale": {"sencha": 4}})
    assert len(night(key)[1]) == 1
    tea_shop.stock({"sale": {"sencha": 4}, "green": {"sencha": 4}})
    assert night(key)[1] == []
    tea_shop.stock({"green": {"sencha": 4}, "sale": {"sencha": 2}})
    task, [(change, was, now)] = night(key)
    assert (change, was["price"], now["price"], was["shelf"] == now["shelf"]) == ("changed", 4, 2, True)
    assert task["duplicate_keys"] is None and task["rows"] == 2


def test_a_product_that_is_still_listed_is_not_gone_when_its_page_fails(night, tea_shop):
    night()
    tea_shop.stock({"green": {"sencha": 4, "matcha": 9}, "black": {"assam": 3}}, matcha=500)
    assert night()[1] == []
    tea_shop.stock({"green": {"sencha": 4, "matcha": 9}, "black": {"assam": 3}})
    assert night()[1] == []
    tea_shop.stock({"green": {"sencha": 4}, "black": {"assam": 3}})
    assert [(change, was["tea"]) for change, was, _ in night()[1]] == [("gone", "matcha")]


@pytest.mark.both_stores
@pytest.mark.parametrize(
    ("key", "card"),
    [("origin", "<a>matcha</a><b>Sold out</b>"), ("origin", "<b>4</b>"), (None, "<a>matcha</a><b>5</b>")],
)
def test_a_product_that_has_lost_its_link_is_not_gone_and_holds_back_no_other(night, tea_shop, key, card):
    tea_shop.stock({"green": {"sencha": 4, "matcha": 4, "bancha": 2}})
    night(key)
    tea_shop.stock({"green": {"sencha": 4}})
    tea_shop.pages["green"] += f"<li>{card}"
    task, changes = night(key)
    assert task["verdict"] == "good" and [(change, was["tea"]) for change, was, _ in changes] == [("gone", "bancha")]
    tea_shop.stock({"green": {"sencha": 4, "matcha": 4}})
    assert night(key)[1] == []


@pytest.mark.parametrize(
    ("pages", "checks"),
    [
        ({"black": 503}, {"source"}),
        ({"black": '<li><a href="/assam">assam</a><a class=more href="/2">More</a>', "2": 500}, {"paging", "source"}),
        ({"": "<nav><a>Closed</a></nav>"}, {"source"}),
        ({"": '<nav><a href="http://elsewhere.test/">Moved</a></nav>'}, {"source"}),
        ({"sencha": 500, "matcha": 500}, {"failed"}),
        ({"black": 404}, set()),
    ],
)  # fmt: skip
def test_each_level_is_judged_by_itself(night, tea_shop, pages, checks):
    tea_shop.pages |= pages
    assert {problem["check"] for problem in night()[0]["problems"]} == checks


@pytest.mark.parametrize(
    ("rule", "prices"), [("rows >= 0", range(3)), ("filled price >= 10%", [1, 2, 3, *[""] * 9])], ids=["rows", "filled"]
)
def test_a_rule_of_the_job_replaces_its_default_check_on_every_level(shared_daemon, tea_shop, rule, prices):
    options = {"name": next(_names), "compare_runs": True, "level": LEVELS, "expect": rule}
    for tonight in (range(12), prices):
        tea_shop.stock({"green": {f"t{n}": price for n, price in enumerate(tonight)}})
        assert shared_daemon.client.wait(shared_daemon.add([tea_shop.url("")], **options))["problems"] == []


def test_a_level_that_meets_its_page_limit_every_night_leaves_the_check_of_rows_on(shared_daemon, tea_shop):
    options = {"name": next(_names), "compare_runs": True, "level": [SHELVES, CARDS | {"max_pages": 1}, TEAS]}
    for count, more, checks in [(12, {}, set()), (3, {}, {"rows", "source"}), (12, {"max_pages": 2}, set())]:
        tea_shop.stock({"green": {f"t{n}": n for n in range(count)}, "black": {}})
        task = shared_daemon.client.wait(shared_daemon.add([tea_shop.url("")], **options | more))
        assert {problem["check"] for problem in task["problems"]} == checks


def test_try_follows_the_first_link_of_each_level(shared_daemon, tea_shop, site):
    trial = shared_daemon.client.try_url(tea_shop.url(""), {"delay": 0, "level": LEVELS})
    assert [page["result"]["level"] for page in trial["levels"]] == [1, 2, 3]
    assert trial["result"]["fields"] == {"shelf": "green", "tea": "sencha", "price": 4, "origin": "from Sencha"}
    assert [request.target for request in site.requests()] == ["/", "/green", "/sencha"]


@pytest.mark.parametrize(
    "job", [{"level": [SHELVES, {"extract": "product"}]}, {"extract": "product", "level": [SHELVES, {}]}]
)
def test_the_standard_fields_of_a_level_are_optional(shared_daemon, tea_shop, job):
    product = {"@type": "Product", "name": "Tea", "offers": {"@type": "Offer", "price": 4}}
    tea_shop.pages |= dict.fromkeys(
        ("green", "black"), f'<script type="application/ld+json">{json.dumps(product)}</script>'
    )
    shared_daemon.finish(task := shared_daemon.add([tea_shop.url("")], **job))
    view = shared_daemon.client.show(task)
    assert (view["verdict"], view["filled"]["price"], view["filled"]["gtin"]) == ("good", 1, 0)
