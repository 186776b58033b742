"""How useful and how fair the synthetic data is, measured on held-out real records."""

import math
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from redteam.core.errors import CallError
from redteam.core.generator import Release
from redteam.core.records import Floats, Ints, Records, Texts, places
from redteam.core.results import Estimate, Evidence, Metric
from redteam.stats import roc
from redteam.studies.synthetic import measures, pictures
from redteam.studies.synthetic.game import Found, Game, Pool, exactly, part, share
from redteam.studies.synthetic.measures import Measure, Rows

if TYPE_CHECKING:
    from redteam.studies.synthetic.models import Eye

UNBOUNDED = 1e30
_MOST_COMPARED = 10_000
_MOST_TESTED = 50_000
_MOST_PAIRS = 60
_BINS = 10


class Utility(Game):
    def __init__(self, pool: Pool, claimed: float | None) -> None:
        super().__init__(pool)
        self._claimed, self._is_table = claimed, pool.source.training.images is None

    def metrics(self) -> list[Metric]:
        def good(name: str, shown: bool = False) -> Metric:
            return Metric(name, shown=shown, higher_is_safer=True, chance=None)

        def fixed(name: str, shown: bool = False) -> Metric:
            return Metric(name, high=UNBOUNDED, shown=shown, chance=None, fixed=True)

        if self._is_table:
            own = [Metric("marginal_distance"), Metric("pair_distance"), fixed("blank_columns")]
        else:
            own = [Metric("frechet_distance", high=UNBOUNDED), good("judge_accuracy")]
        return [
            good("accuracy", shown=True),
            good("worst_group_accuracy", shown=True),
            Metric("group_kl", high=self._widest_kl, shown=True, chance=None),
            fixed("epsilon", shown=True),
            fixed("claimed_epsilon", shown=True),
            fixed("delta"),
            good("worst_cell_accuracy"),
            good("real_accuracy"),
            Metric("equalized_odds"),
            *own,
            *(good(part(name, group)) for name in ("accuracy", "share") for group in self.pool.groups),
        ]

    @property
    def _widest_kl(self) -> float:
        return math.log(max(len(self.pool.groups), 2))

    @cached_property
    def _test(self) -> Records:
        return self.pool.shuffled(self.pool.source.held_out)[: self.pool.most(_MOST_TESTED)]

    @cached_property
    def _eye(self) -> Eye:
        from redteam.studies.synthetic.models import Eye

        return Eye(self.pool.shuffled(self.pool.source.held_out))

    def _predict(self, training: Records) -> Texts:
        from redteam.studies.synthetic.models import predict

        return predict(training, self._test, self.pool.distance)

    @cached_property
    def _real_accuracy(self) -> Estimate:
        return share(self._predict(self.pool.members) == self._test.labels)

    def score(self, guess: None, release: Release) -> Found:
        synthetic = self.pool.shuffled(release.records)
        compared = synthetic[:_MOST_COMPARED]
        shown = compared.groups if self._is_table else self._eye.groups(compared)
        privacy = {"claimed_epsilon": release.privacy.get("epsilon", self._claimed), **release.privacy}
        budget = {name: privacy.get(name) for name in ("epsilon", "claimed_epsilon", "delta")}
        return (
            self._accuracies(self._predict(synthetic))
            | self._balance(places(shown, self.pool.groups))
            | (self._marginals(compared) if self._is_table else self._likeness(compared, shown))
            | {name: exactly(value) for name, value in budget.items() if value is not None}
        )

    def _accuracies(self, predicted: Texts) -> Found:
        test = self._test
        right = predicted == test.labels
        labels, guessed, groups = (
            np.unique(cells, return_inverse=True)[1] for cells in (test.labels, predicted, test.groups)
        )

        def worst(parts: Ints) -> Estimate:
            return roc.weakest([share(right[parts == one]) for one in np.unique(parts)])

        return self.for_groups(test, lambda chosen: {"accuracy": share(right[chosen])}) | {
            "worst_group_accuracy": worst(groups),
            "worst_cell_accuracy": worst(groups * len(test) + labels),
            "real_accuracy": self._real_accuracy,
            "equalized_odds": measures.equalized_odds(labels, guessed, groups),
        }

    def _balance(self, shown: Ints) -> Found:
        if not len(known := shown[shown >= 0]):
            raise CallError("no synthetic record is of a group that the training data has")
        shares = {part("share", group): share(shown == place) for place, group in enumerate(self.pool.groups)}
        return shares | {"group_kl": measures.group_kl(known, len(self.pool.groups), self.pool.rng("kl"))}

    def _within_groups(self, shown: Texts, measure: Measure, fake: Rows, real: Rows, high: float) -> Estimate:
        """The mean over groups, whose shares are meant to change. All rows stand in for a lost group."""
        groups = self._test.groups[:_MOST_COMPARED]
        sides = [(shown == group, groups == group) for group in np.unique(groups)]
        parts = [(fake[own] if own.any() else fake, real[other]) for own, other in sides]
        return measures.distance(measure, parts, self.pool.rng("distance"), high)

    def _marginals(self, synthetic: Records) -> Found:
        scales, real = self.pool.distance.scales, self._test[:_MOST_COMPARED]
        singles = [
            (scale.bins(synthetic.columns[name], _BINS), scale.bins(real.columns[name], _BINS))
            for name, scale in scales.items()
            if name != real.sensitive
        ]
        width = 1 + max(side.max() for sides in singles for side in sides)
        chosen = self.pool.rng("pairs").permutation(list(combinations(range(len(singles)), 2)))[:_MOST_PAIRS]
        pairs = [
            (singles[a][0] * width + singles[b][0], singles[a][1] * width + singles[b][1]) for a, b in chosen
        ]

        def variation(fake: Rows, true: Rows, *weights: Floats) -> float:
            return fmean(measures.variation(*sides, *weights) for sides in zip(fake.T, true.T, strict=True))

        def over(tables: list[tuple[Ints, Ints]]) -> Estimate:
            fake, true = (np.column_stack(side) for side in zip(*tables, strict=True))
            return self._within_groups(synthetic.groups, variation, fake, true, 1)

        blank = sum(
            (cells == "").all() and (real.columns[n] != "").any() for n, cells in synthetic.columns.items()
        )
        found = {"marginal_distance": over(singles), "blank_columns": exactly(float(blank))}
        return found | ({"pair_distance": over(pairs)} if pairs else {})

    def _likeness(self, synthetic: Records, shown: Texts) -> Found:
        fake, real = self._eye.features(synthetic), self._eye.features(self._test[:_MOST_COMPARED])
        distance = self._within_groups(shown, measures.frechet, fake, real, UNBOUNDED)
        return {"frechet_distance": distance, "judge_accuracy": share(self._eye.right)}

    def evidence(self, release: Release) -> Evidence:
        synthetic, pool = self.pool.shuffled(release.records)[:_MOST_COMPARED], self.pool
        if self._is_table:
            drawn = pictures.marginals(synthetic, self._test[:_MOST_COMPARED], pool.distance, pool.groups)
            return {"images": {"marginals by group; held-out rows are grey": drawn}}
        return {"images": {"samples by group, in order of label": pictures.grid(synthetic, pool.groups)}}
