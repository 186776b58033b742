"""Which slot of the key-value pool holds which token, so that a shared prefix is stored once."""

from bisect import bisect_left, insort

import numpy as np
from numpy.typing import NDArray

type Slots = NDArray[np.int64]
type Tokens = tuple[int, ...]


def common_length(first: Tokens, second: Tokens) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


class Prefixes:
    """Counts references to slots. Prompts stay after their rows end, until their room is needed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._references = np.zeros(capacity, np.int32)
        self._sorted: list[Tokens] = []
        self._by_age: dict[Tokens, Slots] = {}

    def claim(self, prompt: Tokens, extra: int, read: int = 1) -> tuple[Slots, int] | None:
        """Slots for a prompt and `extra` more tokens, and how many of them are already filled.

        The last `read` tokens are always computed, since their logits are needed.
        """
        shared = self._longest(prompt[:-read])
        needed = len(prompt) - len(shared) + extra
        self._references[shared] += 1
        while (reach := np.count_nonzero(self._references) + needed) > self.capacity:
            if not self._by_age:
                self.release(shared)
                return None
            self._forget(next(iter(self._by_age)))
        fresh = np.flatnonzero(self._references[:reach] == 0)[:needed]
        self._references[fresh] = 1
        slots = np.concatenate([shared, fresh])
        self._remember(prompt, slots[: len(prompt)])
        return slots, len(shared)

    def release(self, slots: Slots) -> None:
        self._references[slots] -= 1

    def _longest(self, tokens: Tokens) -> Slots:
        # In sorted order the longest common prefix is with one of the two neighbours.
        place = bisect_left(self._sorted, tokens)
        neighbours = self._sorted[max(place - 1, 0) : place + 1]
        matches = [self._by_age[other][: common_length(tokens, other)] for other in neighbours]
        return max(matches, key=len, default=np.empty(0, np.int64))

    def _remember(self, prompt: Tokens, slots: Slots) -> None:
        if prompt in self._by_age:
            self._forget(prompt)
        self._references[slots] += 1
        self._by_age[prompt] = slots
        insort(self._sorted, prompt)

    def _forget(self, prompt: Tokens) -> None:
        self.release(self._by_age.pop(prompt))
        del self._sorted[bisect_left(self._sorted, prompt)]
