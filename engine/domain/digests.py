"""Names that follow from content."""

from hashlib import sha256

import msgspec

_canonical = msgspec.json.Encoder(order="sorted")


def digest_of(value: object) -> str:
    return "sha256:" + sha256(_canonical.encode(value)).hexdigest()


def derived_id(prefix: str, *parts: object) -> str:
    return f"{prefix}_{sha256(_canonical.encode(parts)).hexdigest()[:24]}"


def challenge_id(id_or_slug: str) -> str:
    """No slug starts with the id prefix, so the two cannot be confused."""
    return id_or_slug if id_or_slug.startswith("ch_") else derived_id("ch", id_or_slug)
