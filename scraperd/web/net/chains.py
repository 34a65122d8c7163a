"""Reads certificates, to find the issuer that a chain lacks. It is slow to import, and rarely needed. No I/O."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID

from scraperd.model.urls import Url, parse_url

MAX_CERTIFICATES = 16  # that are taken from one file

_MALFORMED = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)
_FORMATS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
    pkcs7.load_pem_pkcs7_certificates,
)


def intermediates_in(data: bytes) -> tuple[bytes, ...]:
    """Of a file in DER, PEM or PKCS#7, the certificates that another has issued, as DER."""
    for load in _FORMATS:
        with suppress(*_MALFORMED):
            found = load(data)[:MAX_CERTIFICATES]
            return tuple(each.public_bytes(Encoding.DER) for each in found if each.subject != each.issuer)
    return ()


def issuer_urls(certificates: Sequence[bytes]) -> list[Url]:
    """Where the issuer is said to be, of the highest certificate to which the first one leads among the others."""
    with suppress(*_MALFORMED, x509.ExtensionNotFound, x509.UnsupportedGeneralNameType):
        top, *others = map(x509.load_der_x509_certificate, certificates)
        by_subject = {each.subject: each for each in others}
        while top.issuer in by_subject:
            top = by_subject.pop(top.issuer)
        places = [
            str(access.access_location.value)
            for access in top.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
            if access.access_method == AuthorityInformationAccessOID.CA_ISSUERS
        ]
        return [url for url in map(parse_url, places) if url]
    return []


def is_among(certificate: bytes, fetched: Sequence[bytes]) -> bool:
    """By the signature, which stays the same however the rest is encoded."""
    return any(x509.load_der_x509_certificate(each).signature in certificate for each in fetched)
