"""Tests of TLS handshakes and certificate verification."""

import socket
import ssl
import subprocess
import warnings
from datetime import datetime

import gevent
import pytest
from gevent.socket import wait_read

from scraperd.web import tls
from tests.support.site import Site, reply
from tests.web.rig import Client, connections, named, server_context, then_close


def test_an_unknown_authority_is_refused_without_ca_file_or_insecure(web, secure_site, ca_file):
    url = secure_site.url("/page/1")
    assert b"title" in Client(web, insecure=True).read(url)
    assert b"title" in Client(web, ca_file=ca_file).read(url)
    error = Client(web).failure(url)  # though both of those connections are still open
    assert (error.error, error.retryable) == ("tls", False) and "--ca-file" in error.detail
    assert (len(secure_site.log), connections(secure_site)) == (2, 2)


@pytest.mark.parametrize("name", ["a.shop.test", "a_b.shop.test", "a.shop.test.", "bücher.shop.test"])
def test_a_wildcard_covers_what_it_covers_in_a_browser(web, secure_site, names, ca_file, name):
    names.names["*.shop.test"] = ["127.0.2.1"]
    assert b"title" in Client(web, ca_file=ca_file).read(named(secure_site.url("/page/1"), name))


@pytest.mark.parametrize("name", ["shop.test", "a.b.shop.test", "127.0.2.2"])
def test_a_certificate_for_another_name_is_refused(web, secure_site, names, ca_file, name):
    names.names[name] = ["127.0.2.2"]
    error = Client(web, ca_file=ca_file).failure(named(secure_site.url("/", 2), name))
    assert error.error == "tls" and "another name" in error.detail and not secure_site.log


def test_an_expired_certificate_is_refused(web, authority, ca_file, closing):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.2.1", not_after=datetime(2020, 1, 1)).configure_cert(context)
    assert "expired" in Client(web, ca_file=ca_file).failure(closing(Site(context)).url("/")).detail


def test_sni_is_sent_for_a_name_and_not_for_an_address(web, authority, names, closing):
    context, indicated = server_context(authority, "a.test"), []
    context.sni_callback = lambda _, name, __: indicated.append(name)
    names.names["a.test"] = ["127.0.2.1"]
    url = closing(Site(context)).url("/")
    for each in (named(url, "a.test."), url):
        Client(web, insecure=True).read(each)
    assert indicated == ["a.test", None]


def test_an_old_protocol_version_needs_insecure(web, authority, ca_file, closing):
    context = server_context(authority, "127.0.2.1")
    context.set_ciphers("ALL:@SECLEVEL=0")
    with warnings.catch_warnings(action="ignore"):
        context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
    url = closing(Site(context)).url("/page/1")
    assert Client(web, ca_file=ca_file).failure(url).error == "tls"
    assert b"title" in Client(web, insecure=True).read(url)


def test_a_port_that_speaks_no_tls_fails_before_any_request(web, site):
    assert Client(web, insecure=True).failure(site.url("/").replace("http", "https")).error in ("tls", "connect")


def test_a_body_may_end_with_a_bare_close(web, secure_site):
    url = secure_site.route("/", then_close(reply("text", headers={"Content-Length": None})))
    assert Client(web, insecure=True).read(url) == b"text"


def test_the_trusted_certificates_are_loaded_once_and_only_for_https(web, site, secure_site, ca_file, monkeypatch):
    loads, load = [], tls.SSLContext.load_verify_locations
    monkeypatch.setattr(tls.SSLContext, "load_verify_locations", lambda *a, **k: loads.append(load(*a, **k)))
    tls._plain_context.cache_clear()
    Client(web, ca_file=ca_file).read(site.url("/"))
    assert not loads
    for _ in range(3):
        Client(web, ca_file=ca_file).read(secure_site.route("/", reply(headers={"Connection": "close"})))
    assert (len(loads), connections(secure_site)) == (2, 3)  # the system's and the task's


@pytest.mark.parametrize("last_words", [b"", b"\x16\x03\x03\x00\x50\x02"])
def test_a_hang_up_during_the_handshake_is_a_transient_error(client, closing, last_words):
    listener = closing(socket.create_server(("127.0.3.2", 0)))
    asker = gevent.spawn(client.failure, "https://{}:{}/".format(*listener.getsockname()))
    wait_read(listener.fileno())
    with listener.accept()[0] as sock:
        wait_read(sock.fileno())
        sock.recv(65536)
        sock.sendall(last_words)
    assert (asker.get().error, asker.get().retryable) == ("connect", True)


@pytest.mark.parametrize("named_by", ["OpenSSL", "SSL_CERT_DIR"])
def test_the_systems_folder_of_certificates_is_trusted(web, secure_site, ca_file, tmp_path, monkeypatch, named_by):
    (tmp_path / "ca.pem").write_text(ca_file.text)
    subprocess.run(["openssl", "rehash", tmp_path], check=True)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    if named_by == "OpenSSL":
        built_in = "SSL_CERT_FILE", str(tmp_path / "absent"), "SSL_CERT_DIR", str(tmp_path)
        monkeypatch.setattr(ssl._ssl, "get_default_verify_paths", lambda: built_in)
    else:
        monkeypatch.setenv("SSL_CERT_DIR", f"{tmp_path / 'absent'}:{tmp_path}")
    monkeypatch.setattr(tls, "_plain_context", tls._new_context)
    assert b"title" in Client(web).read(secure_site.url("/page/1"))
