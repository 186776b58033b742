"""Parquet files. A small one can stand for a huge table, so its size is added up before it is unpacked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redteam.core.errors import InputError
from redteam.data.files import LARGEST_FILE, SAMPLE, too_large
from redteam.data.table.rows import Expected, Table, columns_table
from redteam.data.table.sizes import check_size

_BATCH = 4096


def read_parquet(path: Path, expected: Expected) -> Table:
    from pyarrow import parquet

    with open(path, "rb") as stream:
        file = parquet.ParquetFile(stream)
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        expected.limit.check(file.metadata.num_rows)
        total = 0
        for size in _sizes(stream, file.metadata):
            if (total := total + size) > LARGEST_FILE:
                raise InputError(f"unpacked, it is {too_large(LARGEST_FILE, SAMPLE)}")
        batches = file.iter_batches(_BATCH, use_threads=False)
        return columns_table(
            file.schema_arrow.names, (map(_values, batch.columns) for batch in batches), expected.watch
        )


def _values(column: Any) -> list[Any]:
    import pyarrow

    if column.type == pyarrow.float32():
        # Through its shortest spelling, or 0.1 would become 0.10000000149011612.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_integer(column.type):
        column = column.cast(pyarrow.string())  # Quicker than cell by cell.
    values: list[Any] = column.to_pylist()
    return values


def _sizes(stream: Any, metadata: Any) -> Iterator[int]:
    """The bytes of each part of a column; then what its texts add, which a dictionary stores only once."""
    from pyarrow import parquet

    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    parts = [[group.column(index) for index in range(group.num_columns)] for group in groups]
    check_size(cells=sum(part.num_values for own in parts for part in own))
    for own in parts:
        for index, part in enumerate(own):
            yield max(part.total_uncompressed_size, part.num_values * metadata.schema.column(index).length)
    for number, own in enumerate(parts):
        packed = [p for p in own if p.physical_type == "BYTE_ARRAY" and p.has_dictionary_page]
        # Arrow cannot keep the dictionary of a part that goes on in a delta encoding.
        if packed := [p for p in packed if not any("DELTA" in encoding for encoding in p.encodings)]:
            paths = [part.path_in_schema for part in packed]
            file = parquet.ParquetFile(stream, metadata=metadata, read_dictionary=paths)
            columns = file.read_row_group(number, paths, use_threads=False).columns
            unpacked = sum(_text_bytes(chunk) for column in columns for chunk in column.chunks)
            yield max(0, unpacked - sum(part.total_uncompressed_size for part in packed))


def _text_bytes(array: Any) -> int:
    import pyarrow
    from pyarrow import compute

    if isinstance(array, pyarrow.DictionaryArray):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if hasattr(array, "values") else 0
