"""TLS: the contexts that connections share, the handshake, and the checks of a server's certificate."""

import os
import re
import ssl
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from gevent.socket import socket
from gevent.ssl import SSLContext, SSLSocket
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3.util.ssl_match_hostname import CertificateError, match_hostname
from urllib3.util.ssltransport import SSLTransport

from scraperd.model.errors import FetchError
from scraperd.web.tcp import require_free_descriptor

_OP_LEGACY_SERVER_CONNECT = 0x4  # named by the ssl module only from Python 3.12
_NO_ISSUER = (2, 20, 21)  # OpenSSL's codes for a chain that stops short
_SENDABLE_NAME = re.compile(r"(?=.{1,255}$)[^.]{1,63}(\.[^.]{1,63})*")  # the ssl module raises ValueError for others


class TrustSettings(NamedTuple):
    """Says which certificates a connection accepts. Connections with equal settings share a TLS context."""

    certificates: str | None  # the task's --ca-file, as PEM
    insecure: bool
    fetched: tuple[bytes, ...] = ()  # downloaded intermediates as DER, which are never trusted as roots


class UnknownIssuer(FetchError):
    """Raised when a certificate chain leads to no trusted root, perhaps because the server left out an intermediate."""


def shared_context(trust: TrustSettings) -> SSLContext:
    """Returns the cached TLS context for these settings. Creating one takes as long as fifty handshakes."""
    return _context_with_intermediates(trust) if trust.fetched else _plain_context(trust)


def _new_context(trust: TrustSettings) -> SSLContext:
    """Creates a client TLS context.

    It trusts the system's certificates and the task's, or anything under --insecure.
    """
    context = SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # see _check_name
    context.options |= _OP_LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(["http/1.1"])
    if trust.insecure:
        context.verify_mode = ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("ALL:@SECLEVEL=0")
        return context
    context.set_ciphers("DEFAULT:!kDHE:!aDSS:@SECLEVEL=2")  # Python's own list lacks some that browsers accept
    if trust.fetched:  # with PARTIAL_CHAIN, each downloaded intermediate would be trusted as a root
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    require_free_descriptor()
    try:
        context.load_verify_locations(*_system_ca_locations())
        if trust.certificates:
            context.load_verify_locations(cadata=trust.certificates)
        if trust.fetched:
            context.load_verify_locations(cadata=b"".join(trust.fetched))
    except OSError as error:
        raise FetchError("tls", f"could not load the trusted certificates: {describe_error(error)}") from None
    return context


# There are two caches, so that hosts with incomplete chains do not evict the contexts that all other hosts use.
_plain_context, _context_with_intermediates = lru_cache(8)(_new_context), lru_cache(16)(_new_context)


def _system_ca_locations() -> tuple[str | None, str | None]:
    """Returns the system's bundle of trusted certificates, and its certificate folders separated by colons."""
    system = ssl.get_default_verify_paths()
    if folders := os.environ.get(system.openssl_capath_env):  # `capath` is None if this is a list
        return system.cafile or DEFAULT_CA_BUNDLE_PATH, folders
    if system.cafile and system.openssl_cafile_env in os.environ:
        return system.cafile, None
    if system.capath and any(Path(system.capath).glob("*.0")):
        return system.cafile, system.capath
    return system.cafile or DEFAULT_CA_BUNDLE_PATH, None


def handshake(sock: socket, context: SSLContext, host: str, fetched: Sequence[bytes] = ()) -> socket:
    """Starts TLS on the socket, verifies the server's certificate, and returns the secured socket.

    The socket is closed if the handshake fails or is interrupted. `fetched` are the downloaded intermediates that the
    context holds.
    """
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
            if fetched:
                _check_root(secured, host, fetched)
        except BaseException:
            secured.close()
            raise
    except ssl.SSLCertVerificationError as error:
        require_free_descriptor()  # a folder's certificates are read as they are needed
        kind = UnknownIssuer if error.verify_code in _NO_ISSUER else FetchError
        raise kind("tls", _rejection_message(host, error.verify_message)) from None
    except CertificateError:
        raise FetchError("tls", f"the certificate of {host} is for another name; --insecure accepts any") from None
    except OSError as error:
        if isinstance(error, ssl.SSLError) and not _is_hang_up(error):
            raise FetchError("tls", f"the TLS handshake with {host} failed: {describe_error(error)}") from None
        raise FetchError("connect", f"the TLS handshake with {host} was cut: {describe_error(error)}") from None
    return cast(socket, secured)


def _is_hang_up(error: ssl.SSLError) -> bool:
    ended = isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
    return ended or getattr(error, "reason", None) == "UNEXPECTED_EOF_WHILE_READING"


def _rejection_message(host: str, why: str) -> str:
    return f"the certificate of {host} was refused: {why}; --ca-file adds one to trust, and --insecure accepts any"


def certificates_sent(secured: socket) -> list[bytes]:
    """Returns the certificates that the server sent, as DER, with its own first."""
    return _as_der(_ssl_object(secured).get_unverified_chain())


def _check_root(secured: socket, host: str, fetched: Sequence[bytes]) -> None:
    """Raises UnknownIssuer if the verified chain ends at a downloaded certificate, and not at a trusted root.

    OpenSSL treats any loaded certificate that looks self-issued as a root, and it compares names loosely.
    """
    from cryptography import x509  # slow to import, and rarely needed

    root = _as_der(_ssl_object(secured).get_verified_chain())[-1]
    # Signatures are compared, because they stay the same however the rest of a certificate is encoded.
    if any(x509.load_der_x509_certificate(each).signature in root for each in fetched):
        raise UnknownIssuer("tls", _rejection_message(host, "its chain ends at no trusted root"))


def _ssl_object(secured: Any) -> Any:
    """Returns the socket's private SSL object, since `ssl` exposes certificate chains only from Python 3.13."""
    return getattr(secured, "sslobj", secured)._sslobj  # an SSLTransport keeps it inside its `sslobj`


def _as_der(chain: Any) -> list[bytes]:
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain or ()]


def _check_name(secured: SSLSocket, name: str) -> None:
    """Raises CertificateError unless the certificate is for this host name.

    OpenSSL's own check is not used, because it does not let a wildcard match a label with an underscore. Browsers do.
    """
    try:
        match_hostname(cast(Any, secured.getpeercert()), name)
    except ValueError as error:  # also for a certificate that is empty or names a malformed address
        raise CertificateError from error


def describe_error(error: Exception) -> str:
    """Returns the cause of a socket or TLS error in words, without error codes or source locations."""
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        return str(reason).replace("_", " ").lower()
    return str(getattr(error, "strerror", None) or error).partition(" (_ssl.c")[0]
