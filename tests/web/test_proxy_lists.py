"""Tests of the notations in which users give proxies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.model.errors import FetchError
from scraperd.model.options import Options, check_options, shown_options
from scraperd.model.proxies import proxy_url, shown_proxy
from scraperd.model.urls import parse_url
from scraperd.web.proxy import ProxySelector, credentials


def understood(stored):
    proxy = ProxySelector(Options(proxy=stored), {}).rotation_for(parse_url("http://a.test/")).pick(0)
    return proxy.name, b":".join(credentials(proxy.userinfo)).decode()


@pytest.mark.parametrize(
    ("line", "name", "login"),
    [
        ("p.test", "http://p.test", ":"),
        ("HTTP://p.test:9/", "http://p.test:9", ":"),
        ("http://ann:pw@p.test:9/?to=a@b.test", "http://p.test:9", "ann:pw"),
        ("token@p.test:9", "http://p.test:9", "token:"),
        ("ann:p%40%6q@p.test:9", "http://p.test:9", "ann:p@%6q"),
        ("http://ann:1234#x@host:9", "http://host:9", "ann:1234#x"),
        ("ann.lee:1234/x%41@host:9", "http://host:9", "ann.lee:1234/x%41"),
        ("ann:1234?x@host", "http://host", "ann:1234?x"),
        ("ann:12:x:y@p.test", "http://p.test", "ann:12:x:y"),
        ("ann:a://[b@[::1]:9", "http://[::1]:9", "ann:a://[b"),
        ("socks5://p.test:9:ann:p%41@ss", "socks5://p.test:9", "ann:p%41@ss"),
        ("[::1]:9:ann:a:b", "http://[::1]:9", "ann:a:b"),
        ("ann:1234:p.test:9", "http://p.test:9", "ann:1234"),
    ],
)
def test_a_proxy_is_understood_as_it_was_sold_or_stored(line, name, login):
    assert understood(line) == understood(proxy_url(line)) == (name, login)


PASSWORDS = st.text("x1#?/@:]é", min_size=1).filter(lambda text: not text.startswith("//"))  # ann:// is a scheme


@given(PASSWORDS, st.sampled_from(["p.test:9:ann:{}", "ann:{}@p.test:9"]))
def test_any_password_is_sent_whole_and_never_shown(password, form):
    options = Options(**check_options({"proxy": form.format(password)}))
    assert understood(options.proxy) == ("http://p.test:9", f"ann:{password}")
    assert shown_options(options)["proxy"] == shown_proxy(form.format(password)) == "http://ann:***@p.test:9"


@pytest.mark.parametrize("line", ["ann:1234#x@host:99999", "ann:1234#x@", "p.test:9:1234", "ftp://ann:1234@p.test"])
def test_an_invalid_proxy_is_refused_without_quoting_it(line):
    with pytest.raises(FetchError, match="HOST:PORT:USER:PASSWORD") as caught:
        understood(line)
    assert "1234" not in caught.value.detail + shown_proxy(line)
