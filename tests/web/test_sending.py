"""Tests of methods and request bodies, and of the connections that tasks must not share."""

import pytest

from scraperd.model.urls import parse_url
from scraperd.web.http1.adapter import Adapter
from scraperd.web.profile import SendOptions
from scraperd.web.request import Request, form_post, json_post
from scraperd.web.response import InMemoryBody, Peer, Response
from tests.support.proxy import ProxyServer
from tests.support.site import reply, sequence
from tests.web.rig import LIMIT, Client, Echo, connections, named

BLANK = Request(parse_url("http://a.test/"))


def send(client, request):
    with client.web.send(request, SendOptions(client.profile, False, lambda: None)) as response:
        return response, b"".join(response.body(LIMIT))


def test_a_fetch_goes_through_the_adapter(client, site, monkeypatch):
    urls, real = [], Adapter.send
    monkeypatch.setattr(Adapter, "send", lambda self, asked, **how: urls.append(asked.url) or real(self, asked, **how))
    client.read(url := site.url("/%7e"))
    assert urls == [url]


@pytest.mark.parametrize(
    ("pairs", "body"),
    [
        ([("a", "é &"), ("b", ""), ("a", "2")], b"a=%C3%A9+%26&b=&a=2"),
        ([], b""),
    ],
)
def test_a_form_is_encoded_as_a_browser_does(pairs, body):
    headers = {"Content-Type": b"application/x-www-form-urlencoded"}
    assert form_post(BLANK, pairs) == Request(BLANK.url, "POST", headers, body)


@pytest.mark.parametrize(("value", "body"), [({"a": [1]}, b'{"a": [1]}'), ({}, b"{}"), (None, b"null"), (0, b"0")])
def test_any_json_value_can_be_posted(value, body):
    assert json_post(BLANK, value) == Request(BLANK.url, "POST", {"Content-Type": b"application/json"}, body)


@pytest.mark.parametrize("body", [None, b"", b"abc", bytes(2_000_000)], ids=["none", "empty", "short", "long"])
def test_a_body_goes_with_its_true_length(client, closing, body):
    request = Request(parse_url(closing(Echo()).url), "POST", {"content-length": b"7"}, body)
    response, echoed = send(client, request)
    assert (echoed, response.header("x-length")) == (body or b"", str(len(body or b"")))


def test_the_answer_to_head_has_no_body_and_keeps_its_connection(client, site):
    url = site.route("/", reply(headers={"Content-Length": 99, "Content-Encoding": "gzip"}))
    assert [send(client, Request(parse_url(url), "HEAD"))[1] for _ in range(2)] == [b"", b""]
    assert connections(site) == 1


def test_a_post_on_a_dead_connection_is_sent_again(client, site):
    client.read(url := site.route("/", sequence(reply(), lambda _: None, reply("again"))))
    assert send(client, Request(parse_url(url), "POST"))[1] == b"again"


def test_a_line_break_in_a_header_is_refused(client, site):
    with pytest.raises(ValueError, match="line break"):
        send(client, Request(parse_url(site.url("/")), headers={"A": b"1\r\nB: 2"}))
    assert not site.log


@pytest.mark.parametrize("bug", [ValueError, KeyError])
@pytest.mark.parametrize("place", ["pool.read_head", "pool.decoded", "tls._check_name"])
def test_a_bug_of_ours_is_not_blamed_on_the_site(web, secure_site, ca_file, monkeypatch, place, bug):
    def broken(*_):
        raise bug

    monkeypatch.setattr(f"scraperd.web.{place}", broken)
    with pytest.raises(bug):
        Client(web, ca_file=ca_file).read(secure_site.url("/"))


def test_links_are_found_by_relation():
    headers = [("Link", '</a;s=1,2>; REL="Next last", </b>; rel=next'), ("link", "</\xc3\xa9>; rel=prev, </c>")]
    links = Response(200, "", headers, InMemoryBody(b""), Peer(None, False)).links
    assert links == {"next": "/a;s=1,2", "last": "/a;s=1,2", "prev": "/%C3%A9"}


@pytest.mark.parametrize(("login", "count"), [("NTLM abc", 2), ("Negotiate abc", 2), ("Bearer abc", 1)])
def test_a_connection_that_one_task_logged_in_serves_no_other(web, site, login, count):
    Client(web, headers={"authorization": login}).read(site.url("/"))
    Client(web).read(site.url("/"))
    assert connections(site) == count


def test_a_tunnel_opened_with_one_user_agent_is_not_reused_for_another(web, secure_site, ca_file, closing):
    proxy = closing(ProxyServer())
    for agent in "aab":
        Client(web, proxy=proxy.url(), ca_file=ca_file, user_agent=agent).read(secure_site.url("/"))
    assert len(proxy.log) == 2


def test_a_name_that_tls_cannot_carry_is_a_tls_error(web, secure_site, closing):
    proxy = closing(ProxyServer(names={"a..test": "127.0.2.1"}))
    assert Client(web, proxy=proxy.url()).failure(named(secure_site.url("/"), "a..test")).error == "tls"
