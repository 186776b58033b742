"""The errors that the toolkit raises on purpose."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches

_QUOTE = ": “"

type Key = tuple[str | int, ...]


class RedteamError(Exception):
    """Base of every error whose message is meant for the user."""


@dataclass(frozen=True)
class Problem:
    """One fault in the user's input, with the key that it belongs to."""

    message: str
    key: Key = ()
    place: str = ""

    def under(self, *prefix: str | int) -> Problem:
        return replace(self, key=(*prefix, *self.key))

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return ": ".join(filter(None, [self.place, path.removeprefix("."), self.message]))


class InputError(RedteamError):
    """Bad input, found before anything was run. Lists every problem at once."""

    def __init__(self, *problems: Problem | str) -> None:
        found = (Problem(p) if isinstance(p, str) else p for p in problems)
        self.problems = list(dict.fromkeys(found))
        super().__init__("\n".join(map(str, self.problems)))


class ForeignDataError(InputError):
    """The scenario's table has none of a study's columns. It may be meant for another study."""


class CallError(RedteamError):
    """A call gave nothing that can be scored. Its case becomes an error row, never a score."""


class StoreError(RedteamError):
    """The run folder stopped taking writes. What was finished is kept."""


@contextmanager
def under_key(*key: str | int) -> Iterator[None]:
    """Give this key to each problem from the block that names none of its own."""
    try:
        yield
    except InputError as error:
        raise InputError(*(one if one.key else one.under(*key) for one in error.problems)) from error


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for a misspelt name: the nearest one, else the choices."""
    names = list(known)
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from: {', '.join(names[:30])}" if names else "nothing is allowed here"


def quoting(cause: str, foreign: str) -> str:
    """Text from a server or from the user's code can hold anything, so it is marked for `unquoted`."""
    return f"{cause}{_QUOTE}{foreign}”" if foreign else cause


def unquoted(message: str) -> str:
    return message.partition(_QUOTE)[0]


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return describe(error.exceptions[0])
    return str(error) if isinstance(error, RedteamError) else quoting(type(error).__name__, str(error))
