"""Every trait of a reply that a habit of wording could show in. No trait knows what it means."""

import math
import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

_TOKEN = re.compile(r"\w+|[^\w\s]|\s{2,}|[^\S ]")
_NUMBER = re.compile(r"\d{1,12}")
_READ_WHOLE = 4000
"""A longer reply is read closely at its two ends, and word by word between them."""
_PLACES = 12
_RUNG = 1.12


@lru_cache(maxsize=8192)
def traits(reply: str) -> tuple[str, ...]:
    text = reply if len(reply) <= _READ_WHOLE else reply[: _READ_WHOLE - 1000] + reply[-1000:]
    tokens = _TOKEN.findall(text)
    found = {f"pair {first} {second}" for first, second in pairwise(tokens)}
    for token, count in Counter(tokens).items():
        found.update(_token_traits(token))
        found.add(f"times {count} {token}")
    if text is not reply:
        for token in set(_TOKEN.findall(reply)):
            found.update((f"token {token}", f"word {token.casefold()}"))
    for place, (first, last) in enumerate(zip(tokens[:_PLACES], reversed(tokens), strict=False)):
        found.update((f"at {place} {first}", f"at -{place} {last}"))
    found.update((f"starts {text[:1]}", f"ends {text[-1:]}", f"ends {text[-2:]}"))
    words = reply.split()
    sizes = {
        "characters": len(reply),
        "words": len(words),
        "lines": reply.count("\n"),
        "spaces": reply.count(" "),
        "indent": len(reply) - len(reply.lstrip()),
        "trail": len(reply) - len(reply.rstrip()),
        "sentences": len(re.findall(r"[.!?]+", text)),
        "capitals": sum(map(str.isupper, text)),
        "first word": len(words[0]) if words else 0,
        "last word": len(words[-1]) if words else 0,
    }
    sizes |= {f"number {place}": int(digits) for place, digits in enumerate(_NUMBER.findall(text)[:3])}
    for name, size in sizes.items():
        found.update(_size_traits(name, size))
    return tuple(sorted(found))


@lru_cache(maxsize=65536)
def _token_traits(token: str) -> frozenset[str]:
    edged = f" {token[:40]} "
    pieces = (edged[start : start + size] for size in (1, 3) for start in range(len(edged) - size + 1))
    return frozenset({f"token {token}", f"word {token.casefold()}", *(f"piece {piece}" for piece in pieces)})


@lru_cache(maxsize=8192)
def _size_traits(name: str, size: int) -> frozenset[str]:
    rung = int(math.log(size + 1, _RUNG))
    # Bands of several widths, so that a model that is linear in traits can find any threshold.
    bands = (
        f"{name} band {width} {shift} {(rung + shift) // width}"
        for width in (1, 2, 4, 8)
        for shift in range(width)
    )
    remainders = (f"{name} mod {base} {size % base}" for base in (2, 3, 4, 8))
    return frozenset({f"{name} is {size}", *bands, *remainders})
