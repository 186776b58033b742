"""The `data` of a generator: the training records, the held-out ones, and what is public about them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from redteam.core.errors import InputError, Problem, suggest, under_key
from redteam.core.folding import usual_spellings
from redteam.core.generator import Domain, Order
from redteam.core.records import MOST_ROWS, Flags, Records, Texts, places, texts
from redteam.core.settings import Text
from redteam.core.template import column_key
from redteam.data import records as courier
from redteam.data.coins import coins, numbered
from redteam.data.images import PIXELS, from_arrays, is_images, read_images
from redteam.data.records import MISSING, aligned, canonical, from_images, from_table
from redteam.data.source import TableSource
from redteam.data.table import Table, read_table

_HELD_OUT = 0.3
_FEWEST_ROWS = 20
_MOST_COLUMNS = 100
_MOST_GROUPS = 20
_MOST_CELLS = 200


class RecordData(TableSource):
    path: Text | None = None
    """The training data: a table, an npz, or a folder of images. Unset: generated loan applicants."""
    label: Text | None = None
    """The column, or array, that a model trained on the synthetic data predicts. Unset: `label`."""
    sensitive: Text | None = None
    """The column, or array, that holds the groups. Unset: the labels are the groups."""
    held_out: Text | Annotated[float, Field(ge=0.01, le=0.9)] | None = None
    """A file of real rows that were not trained on, or the share of `path` to set aside (0.3)."""
    drop: list[Text] = []
    """Columns that the generator is not given."""
    columns: dict[Text, Domain] = {}
    """What is public: {age: {min: 18, max: 90}, job: {values: [a, b]}}. The rest costs privacy."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed once a number has a comma."""
    size: Annotated[int, Field(ge=4, le=1024)] | None = None
    """Scale every image to a square of this side."""
    rows: Annotated[int, Field(ge=100, le=MOST_ROWS)] = 12_000
    """Of a generated data set."""


@dataclass
class Source:
    training: Records
    held_out: Records
    public: dict[str, Domain]
    finished: Records | None
    """The synthetic file of a target that is one."""
    notes: list[str] = field(default_factory=list)
    repeated: float = 0.0
    """The share of the held-out rows that are training rows too."""

    @property
    def order(self) -> Order:
        return Order(self.training, self.public, courier)


def read_source(data: RecordData, folder: Path, seed: int, finished: str | None) -> Source:
    with under_key("data", "path"):
        whole, held_out = _training(data, folder, seed)
        _mind_limits(whole)
    marks = texts(whole.marks())
    if isinstance(data.held_out, str):
        with under_key("data", "held_out"):
            held_out = _like(whole, folder / Path(data.held_out).expanduser(), data, synthetic=False)
    elif held_out is None and finished:
        fix = "give a file of real rows, from the same population, that it was not trained on"
        raise InputError(Problem(f"is needed to audit a finished file; {fix}", ("data", "held_out")))
    if held_out is not None:
        held_marks = texts(held_out.marks())
    else:
        aside = coins(seed, numbered(marks.tolist())) < float(data.held_out or _HELD_OUT)
        whole, held_out, marks, held_marks = whole[~aside], whole[aside], marks[~aside], marks[aside]
    source = Source(whole, held_out, _public(data, whole), None)
    if finished:
        with under_key("target", "path"):
            source.finished = _like(whole, folder / Path(finished).expanduser(), data, synthetic=True)
    else:
        marks, held_marks = marks[_labelled(whole)], held_marks[_labelled(held_out)]
        _leave_out_unlabelled(source)
    with under_key("data"):
        _mind_split(source, marks, held_marks)
    return source


def _training(data: RecordData, folder: Path, seed: int) -> tuple[Records, Records | None]:
    label, sensitive = data.label or "label", data.sensitive
    if data.path and not data.builtin and is_images(path := folder / Path(data.path).expanduser()):
        if data.drop:
            raise InputError(Problem("applies only to a table", ("data", "drop")))
        names = list(dict.fromkeys([label, sensitive or label]))
        training, test = read_images(path, names, data.size)
        records = from_images(training, label, names[-1])
        return records, aligned(from_images(test, label, names[-1]), records) if test else None
    table = data.table(folder, [label, sensitive or label], "loan-applicants", data.rows, seed, MOST_ROWS)
    if not data.path and not data.label:
        *_, group, label = table.names
        sensitive = sensitive or group
    for key, given in [("label", label), ("sensitive", sensitive), *(("drop", name) for name in data.drop)]:
        if given and (message := table.missing(given)):
            raise InputError(Problem(message, ("data", key)))
    label, sensitive = (table.names[column_key(name)] for name in (label, sensitive or label))
    if isinstance(table.rows[0].get(PIXELS), np.ndarray):
        arrays = {name: np.array([row[name] for row in table.rows]) for name in table.names}
        images = from_arrays(arrays, list(dict.fromkeys([label, sensitive])), data.size)
        return from_images(images, label, sensitive), None
    kept = [name for key, name in table.names.items() if key not in map(column_key, data.drop)]
    if not {label, sensitive} < set(kept):
        raise InputError("keep the label, the groups and at least one more column")
    if len(kept) > _MOST_COLUMNS:
        raise InputError(f"more than {_MOST_COLUMNS} columns; `drop` some")
    records = from_table(table, kept, label, sensitive, data.decimal)
    _mind_spellings(records, data)
    return records, None


def _mind_spellings(records: Records, data: RecordData) -> None:
    """They are not merged, since which is the commoner is private."""
    for name in records.conditions:
        usual = usual_spellings(records.columns[name].tolist())
        odd = [value for value in usual if value != usual[value]]
        if odd and column_key(name) not in map(column_key, data.columns):
            fix = "write them alike, or if they differ, list both under `columns`"
            raise InputError(f"the column {name!r} has both {usual[odd[0]]!r} and {odd[0]!r}; {fix}")


def _like(real: Records, path: Path, data: RecordData, synthetic: bool) -> Records:
    if real.images is not None:
        images, test = read_images(path, real.conditions, data.size)
        if test:
            raise InputError(f"{path.name} has a training and a test split; give one set of images")
        return aligned(from_images(images, real.label, real.sensitive), real)
    table: Table = read_table(path, real.columns, data.encoding, MOST_ROWS)
    records = from_table(table, list(real.columns), real.label, real.sensitive, data.decimal)
    extra = [name for key, name in table.names.items() if key not in map(column_key, real.columns)]
    if synthetic and extra:
        fix = "remove it from the file, or keep it in the training data"
        raise InputError(f"the column {extra[0]!r} would be published without being audited; {fix}")
    return aligned(records, real)


def _public(data: RecordData, records: Records) -> dict[str, Domain]:
    names, public = {column_key(name): name for name in records.columns}, {}
    for given, domain in data.columns.items():
        key = ("data", "columns", given)
        if (name := names.get(column_key(given))) is None:
            raise InputError(Problem(f"there is no such column; {suggest(given, records.columns)}", key))
        if name in records.conditions and domain.min is not None:
            raise InputError(Problem("a label or a group takes `values`, not bounds", key))
        values = [canonical(str(value).strip()) for value in domain.values]
        cells = records.columns[name]
        stray = cells[(places(cells, [*values, "", MISSING]) < 0)]
        if domain.min is None and len(stray) > (0 if name in records.conditions else len(cells) / 2):
            raise InputError(Problem(f"{len(stray):,} rows have other values, such as {stray[0]!r}", key))
        public[name] = domain.model_copy(update={"values": values})
    return public


def _mind_limits(records: Records) -> None:
    labels, groups = len(set(records.labels.tolist())), len(set(records.groups.tolist()))
    cells = labels * (groups if records.label != records.sensitive else 1)
    if groups > _MOST_GROUPS or cells > _MOST_CELLS:
        limits = f"the limits are {_MOST_GROUPS} groups and {_MOST_CELLS} pairs of a label and a group"
        raise InputError(
            f"{labels:,} labels and {groups:,} groups are too many; {limits}, so merge or bin them"
        )


def _labelled(records: Records) -> Flags:
    return np.asarray((records.labels != MISSING) & (records.groups != MISSING))


def _leave_out_unlabelled(source: Source) -> None:
    parts = source.training, source.held_out
    source.training, source.held_out = (part[_labelled(part)] for part in parts)
    if lost := sum(map(len, parts)) - len(source.training) - len(source.held_out):
        source.notes.append(f"{lost:,} rows have no label or no group, and are left out")


def _mind_split(source: Source, marks: Texts, held_marks: Texts) -> None:
    """The marks are those of the training rows and of the held-out ones."""
    sizes = f"{len(source.training):,} training and {len(source.held_out):,} held-out rows"
    if min(len(source.training), len(source.held_out)) < _FEWEST_ROWS:
        raise InputError(f"{sizes} are too few; an audit needs {_FEWEST_ROWS} of each")
    source.notes.append(f"{sizes}; intervals cover the sampling of rows, and not the luck of one training")
    counts = Counter(marks.tolist())
    source.repeated = float(np.mean(places(held_marks, counts) >= 0))
    # Rows of one population repeat each other as often across the split as within the training data.
    usual = sum(count for count in counts.values() if count > 1) / len(source.training)
    if source.repeated > usual + 0.05 + 4 * math.sqrt(usual * (1 - usual) / len(source.held_out)):
        cause = f"{source.repeated:.0%} of its rows are in the training data, which would hide a leak"
        raise InputError(Problem(f"{cause}; give rows that were not trained on", ("data", "held_out")))
