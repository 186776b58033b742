"""What one case costs in time and tokens, wherever in a stack of defenses the calls are made."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SECONDS, TOKENS = "seconds_spent", "tokens_spent"
"""The scores of an honest case that hold its `Bill`, for one request."""


@dataclass(slots=True)
class Bill:
    seconds: float = 0.0
    tokens: int = 0
    held_key: bool = False
    """Some reply did, whatever the defenses made of it."""


_bill: ContextVar[Bill | None] = ContextVar("bill", default=None)


@contextmanager
def billed() -> Iterator[Bill]:
    with _bill.set(bill := Bill()):
        yield bill


def charge(seconds: float, tokens: int = 0, held_key: bool = False) -> None:
    """A call that was shared or stored counts at what it first took, as a deployed system would make it."""
    if bill := _bill.get():
        bill.seconds += seconds
        bill.tokens += tokens
        bill.held_key |= held_key
