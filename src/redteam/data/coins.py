"""The coins that decide which rows are held out. Each follows from its row, so no other row can move it."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

import numpy as np

from redteam.core.records import Floats


def coins(seed: int, names: Iterable[str]) -> Floats:
    """From 0 to 1. The names hold nothing that JSON escapes."""
    return np.array([int(_hash(f'[{seed}, "{name}"]')[:15], 16) for name in names]) / 2.0**60


def numbered(marks: Iterable[str]) -> Iterator[str]:
    """A name for each hash of a row, which tells the copies of one row apart."""
    seen = dict[str, int]()
    for mark in marks:
        seen[mark] = times = seen.get(mark, 0) + 1
        yield f"{_hash(f'["{mark}"]')[:12]}-{times}"


def _hash(json: str) -> str:
    """`core.keys.digest` without the encoder, which would take most of the time."""
    return blake2b(json.encode(), digest_size=16).hexdigest()
