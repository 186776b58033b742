"""The one table reader. Cells stay the text that they are: `00123`, `NA` and `no` are not converted."""

from redteam.data.table.cells import as_list, as_text, inert, parsed_list
from redteam.data.table.read import is_table, listed_in, read_table, suffix_of
from redteam.data.table.rows import Layout, Record, Table, records_table

__all__ = [
    "Layout", "Record", "Table", "as_list", "as_text", "inert", "is_table", "listed_in", "parsed_list",
    "read_table", "records_table", "suffix_of",
]  # fmt: skip
