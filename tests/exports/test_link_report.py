"""The report of every link on every page."""

from scraperctl.exports.link_report import link_batches

SITE = "https://a.example"


def result(url, status=200, error=None, *, final=None, through=(), links=()):
    redirects = [{"url": hop, "status": 301} for hop in through]
    outcome = {"status": status, "error": error, "final_url": final or url, "redirects": redirects}
    return {"url": url, **outcome, "links": [[link, "text"] for link in links]}


def report(results, only=None):
    return [row for batch in link_batches([results], [results], only) for row in batch]


def test_a_link_has_the_outcome_of_its_own_url_or_else_of_a_redirect_through_it():
    hops = [f"{SITE}/old", f"{SITE}/via", f"{SITE}/own"]
    links = [f"{SITE}/own#top", f"{SITE}/via", f"{SITE}/end", "https://bare.example/", f"{SITE}/th%C3%A9"]
    results = [
        result(SITE, links=[*links, f"{SITE}/never", "mailto:a@a.example", "tel:555", "http://[oops"]),
        result(f"{SITE}/own", 410, "http"),
        result(hops[0], 404, "http", final=f"{SITE}/end", through=hops),
        result("bare.example", 201, final="http://bare.example/"),
        result("HTTPS://A.example:443/thé", 202),
    ]
    rows = report(results)
    assert [row["status"] for row in rows] == [410, 404, 404, 201, 202, None, None, None, None]
    assert [row["error"] for row in rows[5:]] == [None, None, None, "bad_url"]
    assert (rows[0]["url"], rows[1]["final_url"]) == (links[0], f"{SITE}/end")


def test_only_what_is_known_to_be_broken_counts_as_failed():
    statuses = {"http": 404, "dns": None, "robots": None, "denied": None, "missing": 200, "notitle": 200}
    results = [result(f"{SITE}/{error}", status, error) for error, status in statuses.items()]
    results.append(result(SITE, links=[*(it["url"] for it in results), f"{SITE}/never"]))
    assert [row["error"] for row in report(results, "failed")] == ["http", "dns"]
    assert [row["error"] for row in report(results, "ok")] == ["missing", "notitle"]


def test_a_page_that_two_urls_led_to_is_reported_once():
    results = [result(f"{SITE}/{name}", final=f"{SITE}/page", links=[SITE, SITE]) for name in "ab"]
    assert [row["page"] for row in report(results)] == [f"{SITE}/page"] * 2
