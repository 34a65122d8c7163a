"""Sites: the registrable domains, within which cookies and logins hold."""

import re
from functools import cache, lru_cache
from typing import Any

_ADDRESS = re.compile(r"\[.*|[\d.]+")


@lru_cache(maxsize=1024)
def site_of(host: str) -> str:
    """An address, or a name that is itself a public suffix, stands alone."""
    host = host.rstrip(".")
    return host if _ADDRESS.fullmatch(host) else _suffixes().privatesuffix(host) or host


def is_public_suffix(domain: str) -> bool:
    return bool(_suffixes().is_public(domain))


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # the list takes megabytes, and most tasks never need it

    return PublicSuffixList()
