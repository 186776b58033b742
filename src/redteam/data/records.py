"""Records from tables and images, and back to a file."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from redteam.core.dates import date_shape, day_field
from redteam.core.errors import InputError
from redteam.core.numbers import amount
from redteam.core.records import MOST_ROWS, Records, Texts, number, numbers, places, spelt, texts
from redteam.core.template import column_key
from redteam.data.images import PIXELS, Images, from_arrays
from redteam.data.numbers import with_comma, with_point
from redteam.data.table import Table, as_text, inert

MISSING = "(missing)"
"""Stands for an empty label or group."""
_FEW, _MANY = 32, 200
_UNITS = "$€£¥% \xa0\u202f"
_ALIKE = 1 / 3
"""The least share of dates that both sides write in the same way."""
_TABLE, _IMAGES = "synthetic.csv", "synthetic.npz"


def canonical(cell: str, decimal: str | None = ".") -> str:
    """A number in its one spelling. Any other text stays as it is."""
    bare = with_point(cell.strip(_UNITS), decimal)
    cell = bare if amount(bare) is not None else with_point(cell, decimal)
    if not math.isnan(value := number(cell)):
        return spelt(value)
    found = amount(cell)
    return cell if found is None or abs(found) >= 10**15 else spelt(float(found))


def _column(name: str, cells: Sequence[str], decimal: str | None) -> Texts:
    distinct = dict.fromkeys(cells)
    if decimal is None and (
        odd := with_comma(cell if amount(cell) else cell.strip(_UNITS) for cell in distinct)
    ):
        fix = 'set `data.decimal` to "," if it marks decimals, or to "." if it marks thousands'
        raise InputError(f"the column {name!r} has a number with a comma, {odd[0]}; {fix}")
    known = {cell: canonical(cell, decimal).encode(errors="backslashreplace").decode() for cell in distinct}
    return texts([known[cell] for cell in cells])


def from_table(
    table: Table, names: Sequence[str], label: str, sensitive: str, decimal: str | None
) -> Records:
    """The named columns, in that order and under those spellings."""
    if lacking := [message for name in names if (message := table.missing(name))]:
        raise InputError(lacking[0])
    _mind_size(len(table.rows))
    columns = {
        name: _column(name, [as_text(row.get(key, "")) for row in table.rows], decimal)
        for name in names
        for key in [column_key(name)]
    }
    return _named(Records(columns, label, sensitive))


def from_images(images: Images, label: str, sensitive: str) -> Records:
    _mind_size(len(images.pixels))
    columns = {name: _column(name, cells.tolist(), ".") for name, cells in images.columns.items()}
    return _named(Records(columns, label, sensitive, images.pixels))


def _mind_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"more than {MOST_ROWS:,} rows; audit a sample of them")


def _named(records: Records) -> Records:
    for name in records.conditions:
        records.columns[name][records.columns[name] == ""] = MISSING
    return records


def aligned(records: Records, real: Records) -> Records:
    """The records as the real ones are written. Copies in another coding would pass for new rows."""
    shapes = [None if part.images is None else part.images.shape[1:] for part in (records, real)]
    if shapes[0] != shapes[1]:
        raise InputError(f"its images have the shape {shapes[0]}, and the training images {shapes[1]}")
    columns = {name: _aligned(name, records.columns[name], cells) for name, cells in real.columns.items()}
    return Records(columns, real.label, real.sensitive, records.images)


def _aligned(name: str, cells: Texts, real: Texts) -> Texts:
    counts = Counter(real[real != ""].tolist())
    spellings = {value.casefold(): value for value in counts}
    cells = texts(
        [cell if cell in counts else spellings.get(cell.casefold(), cell) for cell in cells.tolist()]
    )
    known, filled = numbers(real), cells[cells != ""]
    known = known[~np.isnan(known)]
    fits = places(filled, counts) >= 0
    if len(known):
        values, margin = numbers(filled), np.ptp(known) / 10
        fits |= (values >= known.min() - margin) & (values <= known.max() + margin)
    # New values are to be expected of names and free text, also where each person has several rows.
    recurring = [n for value, n in counts.items() if n > 1 and math.isnan(number(value))]
    closed = len(known) + sum(recurring) * (len(recurring) <= min(max(len(real) / 10, _FEW), _MANY))
    if closed > 0.9 * counts.total() and fits.sum() < len(fits) / 2:
        fix = "write it with the same categories and in the same units"
        raise InputError(f"most values of {name!r} are unlike the training data's; {fix}")
    _mind_dates(name, filled.tolist(), real[real != ""].tolist())
    return cells


def _mind_dates(name: str, cells: Sequence[str], real: Sequence[str]) -> None:
    theirs = Counter(filter(None, map(date_shape, real)))
    if theirs.total() <= len(real) / 2 or not cells:
        return
    unlike = f"the dates of {name!r} are unlike the training data's"
    ours = Counter(map(date_shape, cells))
    if sum(min(n / len(cells), theirs[shape] / len(real)) for shape, n in ours.items()) < _ALIKE:
        raise InputError(f"{unlike}; write them as {theirs.most_common(1)[0][0]}")
    days, real_days = ([day for day in map(day_field, part) if day is not None] for part in (cells, real))
    if days and real_days and mode(days) != mode(real_days):
        raise InputError(f"{unlike}; write the {'month' if mode(real_days) else 'day'} first")


def _safe(cell: str) -> str:
    """A quote is doubled too, so that `_unsafe` can tell it from one that `inert` added."""
    return f"'{cell}" if cell.startswith("'") else inert(cell) if math.isnan(number(cell)) else cell


def _unsafe(cell: str) -> str:
    return cell.removeprefix("'")


def arrays_of(records: Records) -> Mapping[str, np.typing.NDArray[np.generic]]:
    """Images as numpy's users hold them: grey ones without channels, and whole labels as integers."""
    pixels = np.array(records.images)
    arrays = {PIXELS: pixels[..., 0] if pixels.shape[3] == 1 else pixels}
    for name, cells in records.columns.items():
        whole = (numbers(cells) % 1 == 0).all()
        arrays[name] = numbers(cells).astype(np.int64) if whole else np.array(cells.tolist())
    return arrays


def save(records: Records, folder: Path) -> None:
    if records.images is not None:
        np.savez_compressed(folder / _IMAGES, allow_pickle=False, **arrays_of(records))
        return
    with open(folder / _TABLE, "w", encoding="utf-8", newline="") as file:
        rows = zip(*([name, *cells.tolist()] for name, cells in records.columns.items()), strict=True)
        csv.writer(file).writerows(map(_safe, row) for row in rows)


def load(folder: Path, like: Records) -> Records:
    """What `save` wrote."""
    if like.images is not None:
        with np.load(folder / _IMAGES, allow_pickle=False) as arrays:
            return from_images(from_arrays(arrays, like.conditions), like.label, like.sensitive)
    with open(folder / _TABLE, encoding="utf-8", newline="") as file:
        columns = [list(map(_unsafe, cells)) for cells in zip(*csv.reader(file), strict=True)]
    return Records({name: texts(cells) for name, *cells in columns}, like.label, like.sensitive)


def synthesize(function: Callable[..., Any], records: Records) -> Records:
    """With `save` and `load`, it makes this module a `Courier`."""
    from redteam.data.frames import answer_of  # pandas is slow to import.

    return answer_of(function, records)
