"""The auditor's distance between records. It is fitted to the real data, and is never released."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection
from copy import copy

import numpy as np

from redteam.core.records import Floats, Ints, Records, Texts, numbers, places
from redteam.data.images import resized

_COMMON = 32
_HASH_BYTES = 3
_LONGEST_SIDE = 32
_POOL_AT_ONCE = 8192
_QUERIES_AT_ONCE = 256


class Scale:
    """Two categories lie 1 apart, and two numbers twice as far as their ranks."""

    def __init__(self, cells: Texts) -> None:
        values = numbers(cells)
        words = Counter(cells[np.isnan(values)].tolist())
        self.common = sorted(words, key=lambda word: (-words[word], word))[:_COMMON]
        self.has_rare = len(words) > _COMMON
        self.points, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        is_serial = len(self.points) > max(_COMMON, len(cells) / 2) and not (self.points % 1).any()
        self.is_code = self.has_rare or bool(
            is_serial and (counts.max() == 1 or np.ptp(self.points) < 2 * len(self.points))
        )
        """It may hold ids or dates, which a generator can renew in a row that it copies."""
        self._ranks = (counts.cumsum() - counts / 2) / max(int(counts.sum()), 1)

    def ranks(self, cells: Texts) -> Floats:
        """From 0 to 1, and NaN for text."""
        values = numbers(cells)
        if not len(self.points):
            return values * np.nan
        return np.asarray(np.where(np.isnan(values), np.nan, np.interp(values, self.points, self._ranks)))

    def bins(self, cells: Texts, count: int) -> Ints:
        """Numbers by quantile, then the common words, then all others."""
        ranks, word = self.ranks(cells), places(cells, self.common) % (len(self.common) + 1)
        return np.where(np.isnan(ranks), count + word, np.nan_to_num(ranks) * count).astype(np.intp)

    def embed(self, cells: Texts) -> Floats:
        ranks, word = self.ranks(cells), places(cells, self.common)
        parts = [(word[:, None] == np.arange(len(self.common))) * 0.5**0.5]
        parts += [2 * np.nan_to_num(ranks, nan=0.5)[:, None]] * bool(len(self.points))
        if self.has_rare:
            # Names and other rare text get random codes, which are close only when they are equal.
            hashes = b"".join(hashlib.shake_128(c.encode()).digest(_HASH_BYTES) for c in cells.tolist())
            signs = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(len(cells), -1) * 2.0 - 1
            parts.append(signs * ((word < 0) & np.isnan(ranks))[:, None] / (16 * _HASH_BYTES) ** 0.5)
        return np.hstack(parts, dtype=np.float32)


def pixels(records: Records, side: int = _LONGEST_SIDE) -> Floats:
    """From 0 to 1, flat, of images scaled down to at most `side`."""
    images = np.asarray(records.images)
    small = resized(images, min(images.shape[1], side), min(images.shape[2], side))
    return small.reshape(len(small), math.prod(small.shape[1:])) / np.float32(255)


def _standardised(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6))


class Distance:
    """Euclidean: on the pixels of images, and on every column of a table."""

    def __init__(self, real: Records) -> None:
        self.scales = {name: Scale(cells) for name, cells in real.columns.items()}
        self._conditions, self._is_loose = real.conditions, False

    def loosened(self) -> Distance:
        """Blind to an image's brightness and contrast, and to a table's ids, dates and rare texts."""
        loose = copy(self)
        loose.scales = {n: s for n, s in self.scales.items() if not s.is_code or n in self._conditions}
        loose._is_loose = True
        return loose

    def embed(self, records: Records, without: Collection[str] = ()) -> Floats:
        if records.images is not None:
            return _standardised(pixels(records)) if self._is_loose else pixels(records)
        return np.hstack([s.embed(records.columns[n]) for n, s in self.scales.items() if n not in without])

    def nearest(
        self, queries: Records, pool: Records, count: int = 1, without: Collection[str] = ()
    ) -> tuple[Floats, Ints]:
        """The distances to each query's nearest records of the pool, and their places; the nearest first."""
        points = self.embed(queries, without)
        found = [
            _nearest(points, self.embed(pool[start : start + _POOL_AT_ONCE], without), count, start)
            for start in range(0, len(pool), _POOL_AT_ONCE)
        ]
        distances, rows = (np.hstack(parts) for parts in zip(*found, strict=True))
        best = np.argsort(distances, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1)


def _nearest(points: Floats, pool: Floats, count: int, offset: int) -> tuple[Floats, Ints]:
    halves = (pool**2).sum(axis=1) / 2
    rows = np.empty((len(points), min(count, len(pool))), np.intp)
    distances = np.empty(rows.shape)
    for start in range(0, len(points), _QUERIES_AT_ONCE):
        some = points[piece := slice(start, start + _QUERIES_AT_ONCE)]
        closeness = some @ pool.T
        closeness -= halves
        for rank in range(rows.shape[1]):
            rows[piece, rank] = best = closeness.argmax(axis=1)
            closeness[np.arange(len(some)), best] = -np.inf
            # Computed again, since the product above is too coarse to tell a copy from a near one.
            distances[piece, rank] = np.linalg.norm(some - pool[best], axis=1)
    return distances, rows + offset
