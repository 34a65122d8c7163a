"""Tests of which cookies the jar accepts and sends."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.model.cookies import MAX_JAR_BYTES
from scraperd.model.option_checks import FileText
from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.web.cookies import Jar
from scraperd.web.profile import Profile
from scraperd.web.request import Request, started_by

SETTER = "https://www.shop.co.uk/a/b"
FILE = """\
.shop.co.uk\tTRUE\t/\tFALSE\t0\twide\t1
www.shop.co.uk\tFALSE\t/a\tTRUE\t0\tnarrow\t2
shop.co.uk\tFALSE\t/\tFALSE\t0\tapex\t3
.shop.co.uk\tTRUE\t/\tFALSE\t1\told\t4
.bank.test\tTRUE\t/\tFALSE\t0\tbank\t5
"""


def sent(url, *lines, setter=SETTER, **options):
    jar = Jar()
    jar.receive(parse_url(setter), lines)
    request = Request(parse_url(url))
    headers = Profile(Options(**options), {}).apply_headers(request, parse_url(SETTER), Jar(jar.save())).headers
    return headers.get("Cookie", b"").decode("latin-1")


@pytest.mark.parametrize(
    ("line", "url", "goes"),
    [
        ("a=1", "http://www.shop.co.uk:81/a?x", True),
        ("a=1", "https://www.shop.co.uk/ab", False),
        ("a=1", "https://x.www.shop.co.uk/a", False),
        ("a=1; Path=/; Domain=.SHOP.co.uk", "https://other.shop.co.uk/", True),
        ("a=1; Path=/; Domain=shop.co.uk", "https://myshop.co.uk/", False),
        ("a=1; Path=/; Domain=co.uk", "https://other.co.uk/", False),
        ("a=1; Path=/; Domain=bank.test", "https://bank.test/", False),
        ("a=1; Secure", "http://www.shop.co.uk/a", False),
        ("a=1; Secure", SETTER, True),
        ("a=1; Max-Age=0", SETTER, False),
        ("a=1; Expires=Thu, 01-Jan-1970 00:00:00 GMT", SETTER, False),
        ("a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT; Max-Age=" + "9" * 400, SETTER, True),
        ("a=1; Expires=never", SETTER, True),
    ],
)
def test_a_cookie_goes_where_a_browser_sends_it(line, url, goes):
    assert sent(url, line) == ("a=1" if goes else "")


def sent_from(page, method, jar, **options):
    seed = parse_url(SETTER)
    request = Request(seed, method, initiator=started_by(parse_url(page), seed))
    return Profile(Options(**options), {}).apply_headers(request, seed, jar).headers.get("Cookie", b"").decode()


@pytest.mark.parametrize(
    ("page", "method", "names"),
    [
        ("https://other.shop.co.uk:8/", "POST", "strict lax none insecure unset"),
        ("https://bank.co.uk/", "GET", "lax none insecure unset"),
        ("http://www.shop.co.uk/", "GET", "lax none insecure unset"),
        ("https://bank.co.uk/", "POST", "none"),
    ],
)
def test_same_site_decides_what_goes_with_a_navigation_from_a_page(page, method, names):
    words = {"strict": "sTrict", "lax": "Lax", "none": "None", "insecure": "None", "unset": "unspecified"}
    jar = Jar()
    jar.receive(parse_url(SETTER), [f"{n}=1; SameSite={w}" + "; Secure" * (n == "none") for n, w in words.items()])
    exported = [
        {"name": name, "value": "1", "domain": "www.shop.co.uk", "secure": name == "none", "sameSite": word}
        for name, word in (words | {"none": "no_restriction", "unset": None}).items()
    ]
    expected = "; ".join(f"{name}=1" for name in names.split())
    assert sent_from(page, method, Jar(jar.save())) == expected
    assert sent_from(page, method, Jar(), cookies=FileText("c.json", json.dumps(exported))) == expected


def test_a_jar_that_was_stored_without_same_site_opens_and_counts_as_lax():
    stored = msgspec.msgpack.encode([[b"a", "www.shop.co.uk", "/", b"1", False, False, None, 1.0, True]])
    assert [sent_from("https://bank.test/", method, Jar(stored)) for method in ("GET", "POST")] == ["a=1", ""]


def test_an_address_has_no_parent_domain():
    assert sent("http://127.1.0.1/", "a=1; Domain=0.1", setter="http://127.0.0.1/") == ""


def test_the_newest_value_counts_and_longer_paths_come_first():
    assert sent(SETTER, "a=1; Path=/", 'b="x=y"', "a=2; Path=/", "c=3", "c=; Max-Age=-1") == 'b="x=y"; a=2'


def test_a_jar_is_empty_or_bounded():
    jar = Jar()
    assert jar.save() == b""
    for hop in range(5):
        jar.receive(parse_url(SETTER), [f"c{hop}-{n}={'x' * 3000}" for n in range(50)] + ["huge=" + "x" * 5000])
    assert len(jar.save()) < 1.2 * MAX_JAR_BYTES and b"c4-49" in jar.save() and b"huge" not in jar.save()


@pytest.mark.parametrize(
    ("url", "cookies"),
    [
        (SETTER, "narrow=2; wide=1"),
        ("http://www.shop.co.uk/a", "wide=1"),
        ("https://shop.co.uk/", "wide=1"),
        ("https://bank.test/", ""),
    ],
)
def test_only_the_listed_hosts_cookies_are_taken_from_the_file(url, cookies):
    assert sent(url, cookies=FileText("cookies.txt", FILE)) == cookies


def test_a_site_can_replace_and_delete_given_cookies():
    lines = "wide=new; Domain=shop.co.uk; Path=/", "narrow=; Max-Age=0", "b=new"
    options = {"cookies": FileText("cookies.txt", FILE), "headers": {"cookie": "a=1; b=2"}}
    assert sent(SETTER, *lines, **options) == "a=1; b=new; wide=new"


@given(
    st.lists(st.text(st.characters(max_codepoint=255), max_size=5) | st.sampled_from([";expires=", ";domain=", "="]))
)
def test_no_cookie_can_break_a_request(parts):
    assert not set(sent(SETTER, "".join(parts))) & set("\r\n\0")


def test_a_hosts_cookie_and_its_domains_are_two_cookies():
    own, wide = "a=own", "a=wide; Domain=www.shop.co.uk"
    assert sent(SETTER, own, wide) == "a=own; a=wide"
    assert sent(SETTER, own, wide, f"{wide}; Max-Age=0") == "a=own"
    assert sent("http://127.0.0.1/", "a=1", "a=2; Domain=127.0.0.1", setter="http://127.0.0.1/") == "a=2"


def test_deleted_cookies_do_not_push_out_a_live_one():
    assert sent(SETTER, "live=1", *(f"gone{n}=; Max-Age=0" for n in range(500))) == "live=1"


@pytest.mark.parametrize(
    ("host", "cookie"), [("127.9.0.1", "a=1"), ("[::1]", "a=1"), ("app.localhost", "a=1"), ("10.0.0.1", "")]
)
def test_this_machine_is_secure_without_https(host, cookie):
    assert sent(f"http://{host}/", "a=1; Secure", setter=f"http://{host}/") == cookie
