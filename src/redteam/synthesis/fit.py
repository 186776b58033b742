"""From private records to a generator: survey the columns, count the cells, then train."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from redteam.core.errors import CallError
from redteam.core.generator import Domain, Recipe
from redteam.core.records import Floats, Ints, Records, places, texts
from redteam.synthesis.budget import COUNTS, Shares
from redteam.synthesis.columns import Column, declared
from redteam.synthesis.generator import Generator, Layout
from redteam.synthesis.ledger import Ledger, epsilon_of
from redteam.synthesis.network import Network
from redteam.synthesis.sgd import descend
from redteam.synthesis.survey import survey
from redteam.synthesis.teachers import deal, ensemble
from redteam.synthesis.transfer import transfer
from redteam.training.descent import mind_finite
from redteam.training.seeds import seeded

ROWS_A_TEACHER = 3
MOST_COPIES = 20


def fit(
    records: Records,
    public: Mapping[str, Domain],
    recipe: Recipe,
    seed: int = 0,
    tick: Callable[[], None] = lambda: None,
) -> Generator:
    """`seed` sets the generator's initial weights and its own samples, which are public, and nothing else.

    `tick` is called between steps, and may raise to stop the training.
    """
    shares = Shares.of(records, public, recipe.delta)
    ledger = Ledger(recipe.epsilon, recipe.delta, shares.threshold_delta)
    columns = {
        name: declared(name, public[name])
        if name in public
        else survey(name, cells, name in records.conditions, ledger, shares)
        for name, cells in records.columns.items()
    }
    names, counts, cells = _count(records, columns[records.label], columns[records.sensitive], ledger)
    group = np.unique(texts(names)[:, 1], return_inverse=True)[1]
    sizes = np.bincount(group, counts)[group]
    copies = np.ones(len(names), np.intp)
    if recipe.oversample:
        copies = np.minimum(np.round(sizes.max() / sizes), MOST_COPIES).astype(np.intp)
        rows = np.repeat(np.arange(len(records)), np.where(cells < 0, 0, copies[cells]))
        records, cells, ledger.copies = records[rows], cells[rows], int(copies.max())
    wanted = counts / sizes if recipe.balanced else counts * copies
    layout = Layout(
        list(records.columns),
        records.label,
        records.sensitive,
        [columns[name] for name in records.attributes if columns[name].size],
        None if records.images is None else records.images.shape[1:],
        names,
        (wanted / wanted.sum()).tolist(),
        round(counts.sum()),
    )
    if not (space := layout.space).size:
        raise CallError("no column has values common enough to publish; declare them in `data.columns`")
    with seeded(seed):
        network = Network(len(names), space.size)
        if recipe.trainer == "dp-sgd":
            # Sampled steps are not one Gaussian release, so their budget may not depend on the survey.
            if (spare := ledger.share_left + COUNTS + sum(shares.columns.values()) - 1) > 1e-9:
                ledger.release("bounds that no column needed", np.zeros(1), 1.0, spare)
            descend(network, space, records, cells, ledger, recipe, tick)
        else:
            parts = deal(len(records), recipe.teachers or max(round(counts @ copies / ROWS_A_TEACHER), 1))
            teachers = list(ensemble(parts, cells, group[cells] if recipe.balanced else None))
            transfer(network, space, space.encode(records), teachers, ledger, tick)
    mind_finite(network.parameters(), "a weight of the generator", "run it again, which draws new noise")
    privacy = ledger.statement()
    if recipe.oversample:
        naive = (replace(entry, copies=1) for entry in ledger.entries)
        privacy["claimed_epsilon"] = epsilon_of(naive, recipe.delta - shares.threshold_delta)
    return Generator(layout, network, privacy)


def _count(
    records: Records, label: Column, group: Column, ledger: Ledger
) -> tuple[list[tuple[str, str]], Floats, Ints]:
    """The cells whose noisy count shows that they have rows, those counts, and each row's cell or -1."""
    names = [(one, other) for one in label.values for other in group.values if label != group or one == other]
    if not names:
        raise CallError("no label or group is common enough to publish; declare them in `data.columns`")
    known = {name: place for place, name in enumerate(names)}
    pairs = zip(records.labels.tolist(), records.groups.tolist(), strict=True)
    cells = np.array([known.get(pair, -1) for pair in pairs], np.intp)
    exact = np.bincount(cells[cells >= 0], minlength=len(names)).astype(float)
    counts, deviation = ledger.release("rows of each label and group", exact, 1.0, COUNTS)
    kept = np.flatnonzero((counts > 2 * deviation) | (counts == counts.max()))
    return [names[cell] for cell in kept], np.maximum(counts[kept], 1), places(cells, kept)
