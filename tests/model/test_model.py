import random

import msgspec
import pytest

from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.entry import Entry, Progress, to_stored_json
from scraperd.model.errors import BadInput
from scraperd.model.options import Options, apply_options, check_options, shown_options
from scraperd.model.result import Result
from scraperd.model.text import format_duration, parse_duration, parse_size, printable, without_password
from scraperd.model.urls import fill_template, host_key, host_name, parse_listed, parse_url, url_key


@pytest.mark.parametrize(
    ("listed", "href"),
    [
        ("example.com", "https://example.com/"),
        ("www.example.com:8080/a?b#c", "https://www.example.com:8080/a?b"),
        ("//example.com/a", "https://example.com/a"),
        ("HTTP://Bücher.example:80/a/../ä", "http://xn--bcher-kva.example/%C3%A4"),
        ("пример.рф", "https://xn--e1afmkfd.xn--p1ai/"),
        ("my_host:81", "https://my_host:81/"),
        ("[::1]:81", "https://[::1]:81/"),
        *((text, None) for text in ("", "word", "12", "4.50", "a@b.com", "mailto:a@b.com", "http://", "see a.com")),
    ],
)
def test_a_listed_line_is_a_url_only_if_it_looks_like_one(listed, href):
    assert getattr(parse_listed(listed), "href", None) == href


def test_a_host_is_its_name_whatever_the_scheme_port_case_or_last_dot():
    urls = ("http://example.com", "https://EXAMPLE.com.:8443/x")
    assert {host_name(parse_listed(url)) for url in urls} == {"example.com"}


def test_a_stored_record_keeps_a_false_whose_default_is_true():
    class Later(Entry, array_like=True):
        on: bool = True

    for record in (Later("u", on=False), Later("u")):
        assert msgspec.json.decode(to_stored_json(record), type=Later) == record


def test_stored_hashes_and_records_keep_their_format():
    assert (host_key("example.com"), url_key("https://example.com/")) == (712282886289986355, "2er1dGFCpZV9AXUx")
    assert (
        to_stored_json(Entry("u")) == '["u"]'
        and to_stored_json(Result(1, 2, 3, 200, "", None, "t")) == '[1,2,3,200,"",null,"t"]'
    )
    progress = Progress(1, url="u", chain=[("v", 301)], cookies=b"\xff", public=True)
    assert msgspec.json.decode(to_stored_json(progress), type=Progress) == progress


def test_durations_and_sizes_take_units():
    assert [parse_duration(text) for text in ("500ms", "2h", "1h 30m", ".5", 3)] == [0.5, 7200, 5400, 0.5, 3]
    assert [parse_size(text) for text in ("5MB", "10MiB", "1.5 kb", 7)] == [5_000_000, 10 * 2**20, 1500, 7]
    assert [format_duration(seconds) for seconds in (0, 0.25, 3, 75, 75_000)] == [
        "0s",
        "250ms",
        "3s",
        "1m15s",
        "20h50m",
    ]


@pytest.mark.parametrize(
    "given",
    [
        *({"delay": value} for value in ("nan", "inf", float("nan"), -1, "1 fortnight", "", True, "2d")),
        *({"threads": value} for value in (0, 1.5, "many", 10**6)),
        {"name": "123"},
        {"name": "a\x1bb"},
        {"headers": ["X-A: b\r\nX-C: d"]},
        {"fields": ["a b!=css:h1"]},
        {"fields": ["a=css:h1", "a[]=css:h2"]},
        {"include": "("},
        {"url_template": "example.com/{}"},
        {"json_body": "{a: 1}"},
        {"login_fields": ["hunter2"]},
        {"proxy": "ftp://ann:hunter2@example.com"},
        {"cookies": "/etc/passwd"},
    ],
)
def test_a_bad_option_is_refused_by_name_and_repeats_no_secret(given):
    with pytest.raises(BadInput, match=next(iter(given))) as refusal:
        check_options(given)
    assert "hunter2" not in str(refusal.value)


def test_shown_options_hold_no_secret():
    given = {
        "headers": ["X-Api-Key: hunter2", "Accept-Language: de"],
        "proxy": "socks5://ann:hunter2@proxy.test",
        "cookies": {"name": "jar.txt", "text": "a.test\tFALSE\t/\tFALSE\t0\tid\thunter2"},
    }
    shown = shown_options(apply_options(Options(), check_options(given)))
    assert "hunter2" not in str(shown) and (shown["cookies"], shown["headers"]["Accept-Language"]) == ("jar.txt", "de")


def test_passwords_and_controls_are_kept_out_of_sight():
    urls = ["http://ann:p@ss@a.test/x@y", "https://token@a.test", "http://a.test/@ann"]
    assert [*map(without_password, urls)] == ["http://ann:***@a.test/x@y", "https://***@a.test", urls[2]]
    assert printable("a\x1b[2J\tb\x9b") == "a\\x1b[2J b\\x9b"


def test_the_strictest_of_the_configs_matching_host_limits_applies():
    hosts = {"*": Ceiling(per_host=4), "*.a.test": Ceiling(delay=5), "x.a.test": Ceiling(8, 1)}
    found = [ceiling_for(hosts, name) for name in ("x.a.test", "y.x.a.test", "a.test")]
    assert found == [Ceiling(4, 5), Ceiling(4, 5), Ceiling(4, 0)]


@pytest.mark.parametrize("start", ["", "//", "http:", "http:/", "HTTP:\\\\", "ftp://", "see http://"])
def test_a_password_is_hidden_however_the_url_is_written(start):
    assert without_password(rf"{start}CORP\ann:p@s\s@a.test/x") == rf"{start}CORP\ann:***@a.test/x"


@pytest.mark.parametrize("text", ["ann@a.test", "mailto:ann@a.test", "a.test:80/@ann", "http://a.test/?u=http://b@c"])
def test_an_at_sign_alone_is_no_password(text):
    assert without_password(text) == text


def test_dots_in_a_template_lead_to_no_other_page():
    assert parse_listed(fill_template("http://a.test/p/{}", "..")) is None
    assert fill_template("http://a.test/?q={}", "..") == "http://a.test/?q=.."


def test_a_url_that_looks_parsed_already_is_what_the_parser_would_give():
    chance = random.Random(1)
    labels = ["a", "www", "-a-", "a--b", "xn--a", "0x1", "1", "01", "255", "256", "A", "a_b", "", "é"]
    ports = ["", "", "", ":80", ":443", ":8080", ":080", ":0", ":59999", ":65536", ":"]
    marks = [*"//./?#%'\"\\^|`{ @:;=&+,!$*()~_-aZ9é", "..", "%2e", "%2E", "%20"]
    for _ in range(30_000):
        host = ".".join(chance.choices(labels, k=chance.choice([1, 2, 4]))) if chance.random() < 0.5 else "a.test"
        path = "".join(chance.choices(marks, k=chance.randrange(5)))
        url = f"{chance.choice(['http', 'https'])}://{host}{chance.choice(ports)}/{path}"
        assert parse_url(url) == parse_url(f" {url}"), url  # the space, which is trimmed, forces a real parse
