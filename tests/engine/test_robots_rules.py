"""Parsing robots.txt, and matching URLs against its rules."""

import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.engine.politeness import robots
from scraperd.engine.politeness.robots import RobotsRules, product_token
from scraperd.model.limits import MAX_CRAWL_DELAY, MAX_ROBOTS_BYTES
from scraperd.model.urls import parse_url

ALL = b"User-agent: *\n"


def allows(body, target="/x", agent="FooBot/1.0"):
    return RobotsRules(body).allows(parse_url(f"http://a.test{target}"), agent)


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        ("scraperd/1.0", "scraperd"),
        ("My-Tool_2 (+http://a.test/bot)", "my-tool_2"),
        ("Mozilla/5.0 (compatible; FooBot/1.0; +http://a.test/)", "foobot"),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; Finder/2) Chrome/99", "finder"),
        ("Mozilla/5.0 (X11; Linux) Chrome/99 FooSpider/1", "foospider"),
        ("Mozilla/5.0 (X11; +http://a.test/bot.html) Firefox/99", "mozilla"),
        ("Mozilla/4.0 (compatible; MSIE 6.0)", "mozilla"),
        ("", "*"),
    ],
)
def test_the_product_token_is_the_crawlers_own_name(agent, token):
    assert product_token(agent) == token


@pytest.mark.parametrize(
    ("named", "applies"),
    [
        *((name, True) for name in (b"foobot", b"FOOBOT/2.0", b"FooBot*", b"FooBot # us", b"*")),
        *((name, False) for name in (b"mozilla", b"foo", b"bot", b"FooBot-News", b"")),
    ],
)
def test_a_group_applies_only_to_its_whole_token(named, applies):
    assert allows(b"User-agent: %b\nDisallow: /" % named, agent="Mozilla/5.0 (compatible; FooBot/1.0)") != applies


def test_the_groups_for_our_agent_are_merged_and_replace_the_general_one():
    body = ALL + b"Disallow: /\nUser-agent: a\n\nUser-agent: foobot\nDisallow: /1\nUser-agent: foobot\nDisallow: /2\n"
    assert [allows(body, f"/{n}") for n in (1, 2, 3)] == [False, False, True]
    assert allows(ALL + b"Disallow: /\nUser-agent: foobot\nDisallow:\nUser-agent: b\nDisallow: /")


@pytest.mark.parametrize(
    ("rules", "target", "allowed"),
    [
        (b"Disallow: /a\nAllow: /ab", "/abc", True),
        (b"Allow: /a\nDisallow: /ab", "/abc", False),
        (b"Disallow: /a\nAllow: /a", "/a", True),
        (b"Disallow: /*.pdf$", "/a/b.pdf", False),
        (b"Disallow: /*.pdf$", "/a/b.pdf?c", True),
        (b"Disallow: /*?", "/a?", False),
        (b"Allow: /*?p=\nDisallow: /admin/", "/admin/?p=2", False),
        (b"Allow: /%61%62\nDisallow: /abc", "/abc", False),
        (b"Disallow: /*?", "/Who%3F", True),
        (b"Disallow: /*&", "/AT%26T", True),
        (b"Disallow: /a/b", "/a%2Fb", True),
        (b"Disallow: /a%2fb", "/a%2Fb", False),
        (b"Disallow: /%E2%F5", "/%EA%ED", True),
        (b"Disallow: /a%2A", "/a*", False),
        (b"Disallow: /a%2A", "/ab", True),
        (b"Disallow: /a%24", "/a$b", False),
        (b"Disallow: /a$b", "/a$b", False),
        (b"Disallow: /a b?c='", "/a b?c='", False),
        (b"Disallow: /?u=http://a", "/?u=http%3A%2F%2Fa", False),
        (b"Disallow: /*//", "/?u=http%3A%2F%2Fa", True),
        (b"Disallow: /*//", "/?u=http://a", False),
        (b"Disallow: /ab*b$", "/ab", True),
        (b"Disallow: /a*$", "/ab", False),
        (b"Disallow: /a", "/A", True),
        (b"Disallow: /a", "//b/a", True),
        (b"Disallow: /%7Ea", "/~a", False),
        ("Disallow: /é".encode(), "/é", False),
        (b"Disallow: /caf\xe9", "/caf%E9", False),
        (b"Disallow: /", "/robots.txt", True),
        (b"\rdissallow /a\r", "/a", False),
        ("# a\u2028Disallow: /".encode(), "/", True),
    ],
)
def test_the_longest_matching_rule_decides(rules, target, allowed):
    assert allows(ALL + rules, target) == allowed


@pytest.mark.parametrize("mark", [b"\xef\xbb\xbf", b"\xef\xbb", b"\xef"])
def test_a_byte_order_mark_hides_no_group(mark):
    assert not allows(mark + ALL + b"Disallow: /")


def test_utf16_is_read():
    assert not allows("User-agent: *\r\nDisallow: /".encode("utf-16"))


@pytest.mark.parametrize(
    ("value", "delay"), [(b"2.5", 2.5), (b"10s", 10), (b"1e9", MAX_CRAWL_DELAY), (b"-1", 0), (b"nan", 0), (b"", 0)]
)
def test_crawl_delay_is_capped(value, delay):
    assert RobotsRules(ALL + b"Crawl-delay: " + value).crawl_delay("FooBot") == delay


def test_a_group_with_only_a_delay_is_a_group_of_its_own():
    body = ALL + b"Crawl-delay: 3\n\nUser-agent: other\nDisallow: /\n"
    assert allows(body) and [RobotsRules(body).crawl_delay(agent) for agent in ("FooBot", "other")] == [3, 0]


def test_sitemaps_are_listed_wherever_they_stand():
    body = b"Sitemap: http://a.test/1.xml\n" + ALL + b"sitemap:http://a.test/2.xml # two\nSitemap:\n"
    assert RobotsRules(body).sitemaps == ["http://a.test/1.xml", "http://a.test/2.xml"]


def test_a_rule_that_the_size_limit_cut_is_dropped():
    end = b"\nAllow: /"
    assert not allows((ALL + b"Disallow: /\n#").ljust(MAX_ROBOTS_BYTES - len(end), b"#") + end)


def test_many_agents_with_many_rules_take_about_the_stated_size():
    body = b"".join(b"User-agent: b%d\n" % n for n in range(2000)) + b"".join(
        b"Disallow: /%d/\n" % n for n in range(2000)
    )
    tracemalloc.start()
    try:
        rules = RobotsRules(body)
        assert not rules.allows(parse_url("http://a.test/7/"), "b7")
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / 2 < rules.size < held * 2


@given(
    st.lists(
        st.binary(max_size=5) | st.sampled_from([b"\nAllow:", b"\nDisallow: ", b"\nCrawl-delay:", *b"* $ % /".split()])
    )
)
def test_no_file_breaks_the_reader(parts):
    rules = RobotsRules(ALL + b"".join(parts))
    assert rules.allows(parse_url("http://a.test/%/[?*$"), "FooBot") in (True, False)
    assert 0 <= rules.crawl_delay("FooBot") <= MAX_CRAWL_DELAY


@given(st.text("ab*", max_size=7), st.sampled_from(["", "$"]), st.text("ab", max_size=7))
def test_wildcards_match_as_a_regular_expression_would(pattern, end, path):
    matches = re.match(pattern.replace("*", ".*") + end, path)
    assert allows(ALL + f"Disallow: /{pattern}{end}".encode(), f"/{path}") == (not matches)


def test_many_wildcards_are_matched_without_backtracking():
    assert allows(ALL + b"Disallow: /" + b"*a" * 500 + b"*b", "/" + "a" * 2000)


def test_rules_that_take_too_long_forbid_the_url(monkeypatch):
    body = ALL + b"".join(b"Disallow: /*%d\n" % n for n in range(100))
    assert allows(body)
    monkeypatch.setattr(robots, "MAX_MATCH_SECONDS", -1)
    assert not allows(body)
