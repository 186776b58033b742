"""A table of SMILES as graphs."""

import re
from dataclasses import replace

import numpy as np

from redteam.core.errors import InputError
from redteam.data.graphs.corpus import (
    MOST_NODES,
    Corpus,
    Record,
    check_count,
    is_blank,
    number_labels,
    rows_named,
)
from redteam.data.graphs.schema import Encoding, describe
from redteam.graphs.atoms import atom_features, from_smiles

_ATOM = re.compile(r"\[(?!\d*H\])[^]]*\]|[BCNOPSFIbcnops*]")


def read_molecules(smiles: list[str], labels: list[str], encoding: Encoding, seed: int) -> Corpus:
    """A row without a label is left out. One that RDKit cannot read stays, as a case that fails."""
    check_count(len(smiles))
    for row, text in enumerate(smiles, 1):
        # Before RDKit sees it: a molecule's adjacency matrix grows with the square of its size.
        if len(text) > MOST_NODES and (atoms := len(_ATOM.findall(text.split()[0]))) > MOST_NODES:
            raise InputError(f"{rows_named([row])} has {atoms:,} atoms; a graph has at most {MOST_NODES:,}")
    labelled = {row: label for row, label in enumerate(labels, 1) if not is_blank(label)}
    if not labelled:
        raise InputError("no row has a label")
    graphs = {
        row: graph for row in labelled if (graph := from_smiles(smiles[row - 1], 0, degree=encoding.degree))
    }
    if not graphs:
        raise InputError("RDKit can read none of the SMILES; check that `smiles` names the right column")
    classes, count = number_labels({row: labelled[row] for row in graphs})
    graphs = {
        row: replace(graphs[row], labels=np.array([own])) for row, own in zip(graphs, classes, strict=True)
    }
    records = [
        Record(
            row,
            graphs.get(row),
            "" if row in graphs else f"RDKit cannot read the SMILES in {rows_named([row])}",
        )
        for row in labelled
    ]
    notes = []
    if unreadable := [row for row in labelled if row not in graphs]:
        notes.append(
            f"RDKit cannot read {len(unreadable):,} of {len(records):,} SMILES: {rows_named(unreadable)}"
        )
    if blank := [row for row in range(1, len(labels) + 1) if row not in labelled]:
        notes.append(
            f"left out for want of a label: {len(blank):,} of {len(labels):,}, in {rows_named(blank)}"
        )
    rows = (graph.features for graph in graphs.values())
    schema = describe(rows, atom_features(encoding.degree), count, "graph", encoding)
    return Corpus.split(replace(schema, molecular=True), records, seed, notes)
