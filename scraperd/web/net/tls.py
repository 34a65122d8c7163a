"""The shared TLS contexts, and the handshake."""

import os
import re
import ssl
from functools import lru_cache
from typing import Any, cast

from gevent.socket import socket
from gevent.ssl import SSLContext, SSLSocket
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util.ssl_match_hostname import CertificateError, match_hostname
from urllib3.util.ssltransport import SSLTransport

from scraperd.model.errors import FetchError
from scraperd.web.net.shortage import need_descriptor

_OP_LEGACY_SERVER_CONNECT = 0x4  # named by the ssl module only from Python 3.12
_SENDABLE_NAME = re.compile(r"(?=.{1,255}$)[^.]{1,63}(\.[^.]{1,63})*")  # the ssl module raises ValueError for others


@lru_cache(8)
def shared_context(certificates: str | None, insecure: bool) -> SSLContext:
    """Loading the trusted certificates takes as long as fifty handshakes, so it is done once."""
    context = SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # see _check_name
    context.options |= _OP_LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(["http/1.1"])
    if insecure:
        context.verify_mode = ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("ALL:@SECLEVEL=0")
        return context
    context.set_ciphers("DEFAULT:!kDHE:!aDSS:@SECLEVEL=2")  # Python's own list lacks some that browsers accept
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    need_descriptor()
    system = ssl.get_default_verify_paths()
    folder = system.capath if system.openssl_capath_env in os.environ else None
    try:
        context.load_verify_locations(system.cafile or DEFAULT_CA_BUNDLE_PATH, folder)
        if certificates:
            context.load_verify_locations(cadata=certificates)
    except OSError as error:
        raise FetchError("tls", f"could not load the trusted certificates: {describe(error)}") from None
    return context


def shake_hands(sock: socket, context: SSLContext, host: str) -> socket:
    """Takes the socket over: it is closed if the handshake fails or is interrupted."""
    name = host.strip("[]").rstrip(".")
    secured: Any = sock
    try:
        try:
            if not _SENDABLE_NAME.fullmatch(name):
                raise FetchError("tls", f"TLS cannot carry the name {host}: a part of it is empty or too long")
            if isinstance(sock, SSLSocket):  # a tunnel through an https proxy
                secured = SSLTransport(cast(Any, sock), context, name)
            else:
                secured = context.wrap_socket(sock, server_hostname=name, do_handshake_on_connect=False)
                secured.do_handshake()
            if context.verify_mode != ssl.CERT_NONE:
                _check_name(secured, name)
        except BaseException:
            secured.close()
            raise
    except ssl.SSLCertVerificationError as error:
        advice = "--ca-file adds one to trust, and --insecure accepts any"
        raise FetchError("tls", f"the certificate of {host} was refused: {error.verify_message}; {advice}") from None
    except CertificateError:
        raise FetchError("tls", f"the certificate of {host} is for another name; --insecure accepts any") from None
    except ssl.SSLError as error:
        raise FetchError("tls", f"the TLS handshake with {host} failed: {describe(error)}") from None
    except OSError as error:
        raise FetchError("connect", f"the TLS handshake with {host} was cut: {describe(error)}") from None
    return cast(socket, secured)


def _check_name(secured: SSLSocket, name: str) -> None:
    """OpenSSL's own check lets no wildcard stand for a label with an underscore, which browsers do."""
    try:
        match_hostname(cast(Any, secured.getpeercert()), name)
    except ValueError as error:  # also for a certificate that is empty or names a malformed address
        raise CertificateError from error


def describe(error: Exception) -> str:
    """The cause of a socket's or TLS's error, without codes and source lines."""
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        return str(reason).replace("_", " ").lower()
    return str(getattr(error, "strerror", None) or error).partition(" (_ssl.c")[0]
