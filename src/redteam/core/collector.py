"""Keeping Python's cycle collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """With many rows or cases at hand, it would walk the same live objects again and again."""
    first, *rest = gc.get_threshold()
    gc.set_threshold(first and max(first, 50_000), *rest)
    try:
        yield
    finally:
        gc.set_threshold(first, *rest)
