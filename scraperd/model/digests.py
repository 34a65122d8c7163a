"""A short number that stands for some values."""

from hashlib import blake2b

import msgspec


def digest(*values: object) -> int:
    """The same in every process and version, since some are stored."""
    return int.from_bytes(blake2b(msgspec.json.encode(values), digest_size=6).digest())
