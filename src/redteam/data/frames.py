"""Handing records to the user's synthesizer, and reading its answer."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from redteam.core.errors import CallError, InputError, describe
from redteam.core.records import Records, Texts, numbers
from redteam.data.images import from_arrays
from redteam.data.records import aligned, arrays_of, from_images, from_table
from redteam.data.table import records_table


def frame_of(records: Records) -> pd.DataFrame:
    """A column of numbers is numeric, and an empty cell is missing."""

    def typed(cells: Texts) -> Any:
        values = numbers(cells)
        if (np.isnan(values) != (cells == "")).any():
            return [cell or None for cell in cells.tolist()]
        return values.astype(np.int64) if (values % 1 == 0).all() and abs(values).max() < 1e15 else values

    return pd.DataFrame({name: typed(cells) for name, cells in records.columns.items()})


def answer_of(function: Callable[..., Any], records: Records) -> Records:
    try:
        answer = function(frame_of(records) if records.images is None else arrays_of(records))
    except (Exception, SystemExit) as error:
        raise CallError(f"the function failed: {describe(error)}") from error
    try:
        return aligned(
            _table(answer, records) if records.images is None else _images(answer, records), records
        )
    except InputError as error:
        raise CallError(f"the function's answer cannot be audited: {error}") from None


def _table(answer: Any, like: Records) -> Records:
    if not isinstance(answer, pd.DataFrame | list) or not len(answer):
        raise InputError("return a data frame or a list of mappings, with at least one row")
    if isinstance(answer, pd.DataFrame):
        answer = answer.astype(object).where(answer.notna(), None).rename(columns=str).to_dict("records")
    table = records_table(answer)
    records = from_table(table, list(like.columns), like.label, like.sensitive, ".")
    if len(table.names) > len(like.columns) or not len(records):
        raise InputError("return filled rows with the columns that it was given, and no others")
    return records


def _images(answer: Any, like: Records) -> Records:
    if not isinstance(answer, Mapping):
        raise InputError("return a mapping with the arrays that it was given")
    return from_images(from_arrays(answer, like.conditions), like.label, like.sensitive)
