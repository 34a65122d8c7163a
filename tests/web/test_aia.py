"""Tests of AIA chasing, for servers that leave intermediate certificates out of their chain."""

import ssl
import subprocess
import sys
from datetime import datetime
from ipaddress import ip_address
from typing import NamedTuple

import gevent
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs7

from scraperd.model.config import Network
from scraperd.model.option_checks import FileText
from scraperd.web import aia
from scraperd.web.client import HttpClient
from tests.support.proxy import ProxyServer
from tests.support.site import Site, reply
from tests.web.rig import Client, server_context


class Issued(NamedTuple):
    """A test certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    def encoded(self, encoding=Encoding.DER):
        return self.certificate.public_bytes(encoding)


def issue(name, by=None, at=None, issuer_name=None):
    """Issues a CA certificate, or the server's own if it is named "leaf". `at` is the AIA URL of its issuer."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer_name or name))
    years = datetime(2020, 1, 1), datetime(2120, 1, 1)
    issuer = by.certificate.subject if by else issuer
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *years)
    builder = builder.add_extension(x509.BasicConstraints(name != "leaf", None), True)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.2.1"))]), False)
    if at:
        access = x509.AccessDescription(x509.OID_CA_ISSUERS, x509.UniformResourceIdentifier(at))
        builder = builder.add_extension(x509.AuthorityInformationAccess([access]), False)
    return Issued(builder.sign(by.key if by else key, SHA256()), key)


ROOT = issue("root")
MIDDLE = issue("middle", ROOT)
TRUSTED = FileText("root.pem", ROOT.encoded(Encoding.PEM).decode())


@pytest.fixture
def serve(tmp_path, closing):
    def url_of_a_server_with(by, at, *also_sent):
        leaf = issue("leaf", by, at)
        key = leaf.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "pem").write_bytes(key + b"".join(each.encoded(Encoding.PEM) for each in (leaf, *also_sent)))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "pem")
        return closing(Site(context)).route("/", reply("page", headers={"Connection": "close"}))

    return url_of_a_server_with


@pytest.fixture
def client(web):
    return Client(web, ca_file=TRUSTED, headers={"X-Key": "secret"})


@pytest.mark.parametrize("encoding", [Encoding.DER, Encoding.PEM])
@pytest.mark.parametrize("bundled", [False, True])
def test_an_intermediate_is_fetched_once_for_all_hosts_that_omit_it(client, site, serve, encoding, bundled):
    bundle = pkcs7.serialize_certificates([ROOT.certificate, MIDDLE.certificate], encoding)
    at = site.route("/ca", reply(bundle if bundled else MIDDLE.encoded(encoding)))
    urls = [serve(MIDDLE, at), serve(MIDDLE, at)] * 2
    assert [reader.get() for reader in [gevent.spawn(client.read, url) for url in urls]] == [b"page"] * 4
    assert client.read(urls[0]) == b"page"
    assert len(site.log) == 1 and "x-key" not in site.log[0].headers


@pytest.mark.parametrize(("left_out", "completed"), [(aia.MAX_GAP, True), (aia.MAX_GAP + 1, False)])
def test_several_missing_intermediates_are_fetched_up_to_a_limit(client, site, serve, left_out, completed):
    by, at = ROOT, None
    for level in range(left_out):
        by = issue(f"level {level}", by, at)
        at = site.route(f"/{level}", reply(by.encoded()))
    sent = issue("sent", by, at)
    url = serve(sent, site.url("/needless"), sent)
    assert client.read(url) == b"page" if completed else client.failure(url).error == "tls"
    assert len(site.log) == aia.MAX_GAP


@pytest.mark.parametrize(
    "stranger",
    [issue("stranger"), issue("stranger", issuer_name="STRANGER"), issue("stranger", issue("root"))],
    ids=["self-signed", "self-signed in another spelling", "under a root's namesake"],
)
def test_a_fetched_certificate_is_never_trusted_as_a_root(client, site, serve, stranger):
    error = client.failure(serve(stranger, site.route("/ca", reply(stranger.encoded()))))
    assert (error.error, error.retryable, len(site.log)) == ("tls", False, 1)


def test_what_one_task_fetched_is_not_trusted_by_another(web, client, site, serve):
    url = serve(MIDDLE, site.route("/ca", reply(MIDDLE.encoded())))
    assert client.read(url) == b"page"
    assert Client(web).failure(url).error == "tls"


@pytest.mark.parametrize(
    ("answer", "retryable"),
    [
        (reply("no certificate"), False),
        (reply(bytes(aia.MAX_FILE_BYTES + 1)), False),
        (reply(status=302, headers={"Location": "/ca"}), False),
        (reply(status=404), False),
        (reply(status=503), True),
    ],
    ids=["junk", "large", "loop", "missing", "away"],
)
def test_an_issuer_that_cannot_be_downloaded_is_a_tls_error(client, site, serve, answer, retryable):
    error = client.failure(serve(MIDDLE, site.route("/ca", answer)))
    assert (error.error, error.retryable) == ("tls", retryable) and "--ca-file" in error.detail


def test_the_issuer_is_not_fetched_from_a_denied_network(site, serve, names, closing):
    web = closing(HttpClient(Network(resolvers=(names.address,), deny=("127.0.2.2/32",))))
    url = serve(MIDDLE, site.route("/ca", reply(MIDDLE.encoded()), 2))
    assert "denies" in Client(web, ca_file=TRUSTED).failure(url).detail and not site.log


def test_a_public_server_cannot_name_a_private_issuer(client, site, serve, monkeypatch):
    monkeypatch.setattr(aia, "is_public", lambda address: True)
    url = serve(MIDDLE, site.route("/ca", reply(MIDDLE.encoded()), 2))
    assert "private address" in client.failure(url).detail and not site.log


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_issuer_is_fetched_through_the_tasks_proxy(web, site, serve, authority, ca_file, closing, scheme):
    proxy = closing(ProxyServer(tls=server_context(authority, "127.0.3.1") if scheme == "https" else None))
    at = site.route("/ca", reply(MIDDLE.encoded()))
    client = Client(web, ca_file=FileText("both", ca_file.text + TRUSTED.text), proxy=proxy.url(scheme))
    assert client.read(serve(MIDDLE, at)) == b"page" and ("GET", at) in proxy.log


def test_cryptography_is_not_imported_until_it_is_needed():
    code = "import sys, scraperd.web.client; sys.exit('cryptography' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
