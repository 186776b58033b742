"""Deriving the public schema of a set of graphs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from redteam.core.errors import InputError
from redteam.core.graphs import DEGREE, Feature, Floats, Graph, Schema

if TYPE_CHECKING:
    from scipy import sparse

type Kind = Literal["category", "set", "number"]

MOST_COLUMNS = 10_000
MOST_VALUES = 16
"""A numeric column with more values is continuous."""


@dataclass(frozen=True)
class Encoding:
    """What is done to the features before the model sees them."""

    degree: bool
    standardise: bool


def describe(
    rows: Iterable[Floats | sparse.csr_array],
    features: Sequence[Feature],
    classes: int,
    task: Literal["graph", "node"],
    encoding: Encoding,
) -> Schema:
    """A schema whose scaling, if there is any, is the mean and deviation over all `rows`."""
    width = sum(len(feature.columns) for feature in features)
    if not 0 < width <= MOST_COLUMNS:
        raise InputError(f"the nodes have {width:,} feature columns; there must be 1 to {MOST_COLUMNS:,}")
    mean, scale = np.zeros(width), np.ones(width)
    if encoding.standardise:
        nodes, squares = 0, np.zeros(width)
        for given in rows:
            part: Any = given.astype(np.float64)
            nodes += part.shape[0]
            mean += part.sum(axis=0)
            squares += (part * part).sum(axis=0)
        mean /= nodes
        variance = squares / nodes - mean**2
        scale = np.sqrt(np.where(variance > 1e-12, variance, 1.0))
    return Schema(tuple(features), mean, scale, classes, task)


def with_degree(schema: Schema, graphs: Sequence[Graph], most: int, encoding: Encoding) -> Schema:
    """The schema with a one-hot degree appended, scaled as it is in `graphs`."""
    feature = Feature(DEGREE, tuple(map(str, range(most + 1))))
    extra = describe(
        (degree_rows(graph, most) for graph in graphs), [feature], schema.classes, schema.task, encoding
    )
    mean, scale = np.append(schema.mean, extra.mean), np.append(schema.scale, extra.scale)
    return replace(schema, features=(*schema.features, feature), mean=mean, scale=scale)


def degree_rows(graph: Graph, most: int) -> Floats:
    return np.eye(most + 1, dtype=np.float32)[graph.degrees()]


def add_degree(graph: Graph, most: int) -> Graph:
    return replace(graph, features=np.hstack([graph.features, degree_rows(graph, most)]))


def numeric_features(matrix: sparse.csr_array) -> list[Feature]:
    """The features of a matrix that comes without a description: its one-hot runs, and the rest by values."""
    columns = matrix.tocsc()
    values = [_values(columns, index) for index in range(columns.shape[1])]
    features, start = [], 0
    for allowed, run in groupby(values):
        end = start + len(list(run))
        spans = _one_hot_runs(columns, start, end) if allowed == (0.0, 1.0) else [(start, end, False)]
        for first, last, one_hot in spans:
            features.append(
                Feature(f"x[{first}:{last}]", tuple(map(str, range(first, last))), one_hot, allowed)
            )
        start = end
    return features


def _values(columns: sparse.csc_array, index: int) -> tuple[float, ...]:
    stored = columns.data[columns.indptr[index] : columns.indptr[index + 1]]
    found = set(np.unique(stored).tolist()) | ({0.0} if len(stored) < columns.shape[0] else set())
    if found <= {0.0, 1.0}:
        return 0.0, 1.0
    # Fractions that do not recur are private measurements, and listing them would hand them to the attack.
    public = all(map(float.is_integer, found)) or columns.shape[0] >= 8 * len(found)
    return tuple(sorted(found)) if public and len(found) <= MOST_VALUES else ()


def _one_hot_runs(columns: sparse.csc_array, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
    """Runs in which every row has exactly one column set, until the first that is none."""
    covered = np.zeros(columns.shape[0], dtype=bool)
    for index in range(start, end):
        rows = columns.indices[columns.indptr[index] : columns.indptr[index + 1]]
        if covered[rows].any():
            break
        covered[rows] = True
        if covered.all():
            yield start, index + 1, True
            start, covered = index + 1, np.zeros_like(covered)
    if start < end:
        yield start, end, False
