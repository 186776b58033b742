"""What a generator learns from and what it writes: the rows of a table, or labelled images."""

import hashlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from redteam.core.keys import digest

type Texts = np.ndarray[tuple[Any, ...], StringDType]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.intp]
type Flags = NDArray[np.bool_]
type Pixels = NDArray[np.uint8]

MOST_ROWS = 500_000
# Leading zeros mark a code, and a float cannot hold more than 15 digits.
_NUMBER = re.compile(r"-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d\d?)?", re.ASCII)


def texts(cells: Any) -> Texts:
    return np.array(cells, dtype=StringDType())


def number(cell: str) -> float:
    """NaN for text."""
    return float(cell) if _NUMBER.fullmatch(cell) else math.nan


def numbers(cells: Texts) -> Floats:
    values, index = np.unique(cells, return_inverse=True)
    return np.asarray(np.array([number(value) for value in values], float).take(index))


def spelt(value: float) -> str:
    """The one spelling of a number, so that `37`, `37.0` and `3.7e1` are equal as text."""
    return f"{value:z.15g}"


def places(cells: Texts | Ints, values: Any) -> Ints:
    """Each cell's position among the values, and -1 where it is none of them."""
    known = {value: place for place, value in enumerate(values)}
    return np.array([known.get(cell, -1) for cell in cells.tolist()], np.intp)


@dataclass(frozen=True, eq=False)
class Records:
    columns: Mapping[str, Texts]
    """Every cell as text; a missing one is empty. Images have only their label and their group."""
    label: str
    sensitive: str
    """The column of the groups. It may be the label's."""
    images: Pixels | None = None
    """Of the shape (rows, height, width, channels)."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def labels(self) -> Texts:
        return self.columns[self.label]

    @property
    def groups(self) -> Texts:
        return self.columns[self.sensitive]

    @property
    def conditions(self) -> list[str]:
        """The columns that a generator is conditioned on."""
        return list(dict.fromkeys([self.label, self.sensitive]))

    @property
    def attributes(self) -> list[str]:
        return [name for name in self.columns if name not in self.conditions]

    def __getitem__(self, rows: Ints | Flags | slice) -> Records:
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        images = None if self.images is None else self.images[rows]
        return Records(columns, self.label, self.sensitive, images)

    def __add__(self, other: Records) -> Records:
        columns = {name: np.concatenate([cells, other.columns[name]]) for name, cells in self.columns.items()}
        pictures = [part.images for part in (self, other) if part.images is not None]
        return Records(columns, self.label, self.sensitive, np.concatenate(pictures) if pictures else None)

    def marks(self) -> list[str]:
        """A hash of each row."""
        rows = zip(*(cells.tolist() for cells in self.columns.values()), strict=True)
        pixels = [b""] * len(self) if self.images is None else map(np.ndarray.tobytes, self.images)
        return [
            hashlib.blake2b(ascii(row).encode() + image, digest_size=12).hexdigest()
            for row, image in zip(rows, pixels, strict=True)
        ]

    def fingerprint(self) -> str:
        shape = None if self.images is None else self.images.shape
        return digest(list(self.columns), self.label, self.sensitive, shape, self.marks())
