import numpy as np

from redteam.core.records import Flags, Floats, Records
from redteam.disclosure.canaries import domain_of
from redteam.disclosure.distance import pixels
from redteam.disclosure.games import CanaryAttack, Lineup
from redteam.synthesis.columns import declared

_SIDE = 10
_RIDGE = 0.02
_MOST_ROWS = 30_000
_MOST_SLOTS = 2000


class CanaryAudit(CanaryAttack):
    """Train again with outlying rows, each in or out by a coin; right guesses bound epsilon from below.

    After Steinke, Nasr and Jagielski (NeurIPS 2023). A canary is scored by its nearest synthetic record,
    which finds a generator that memorises, and by its pull on the synthetic mean, which finds one that
    releases statistics with too little noise. A low bound is no proof of privacy.
    """

    ways = 2

    def guess(self, synthetic: Records, lineup: Lineup) -> list[Floats]:
        canaries = lineup.candidates
        fake, real = (lineup.distance.nearest(canaries, pool)[0] for pool in (synthetic, lineup.reference))
        return [(real - fake)[:, 0], _pull(canaries, lineup.reference, synthetic)]


def _pull(canaries: Records, real: Records, synthetic: Records) -> Floats:
    """Within each label and group, a regression of the synthetic mean on the canaries' coins."""
    known = real + canaries
    columns = [declared(name, domain_of(known.columns[name], False)) for name in known.attributes]

    def features(records: Records) -> Floats:
        if records.images is not None:
            return pixels(records[:_MOST_ROWS], _SIDE)
        slots = [c.slots(records.columns[c.name][:_MOST_ROWS])[:, None] == np.arange(c.size) for c in columns]
        return np.hstack(slots)[:, :_MOST_SLOTS].astype(np.float32)

    scores = np.zeros(len(canaries))
    for cell in set(zip(canaries.labels.tolist(), canaries.groups.tolist(), strict=True)):
        if (shown := _within(synthetic, *cell)).any():
            own = features(canaries[chosen := _within(canaries, *cell)])
            pool = np.vstack([features(real[_within(real, *cell)]), own])
            weights = np.r_[np.ones(len(pool) - len(own)), np.full(len(own), 0.5)]
            mean = np.average(pool, axis=0, weights=weights)
            scatter = (pool - mean).T * weights @ (pool - mean) / weights.sum()
            scatter += np.eye(len(mean)) * (_RIDGE * scatter.diagonal().mean() + 1e-9)
            pull = (own - mean) @ np.linalg.solve(scatter, features(synthetic[shown]).mean(axis=0) - mean)
            scores[chosen] = (pull - pull.mean()) / (pull.std() + 1e-12)
    return scores


def _within(records: Records, label: str, group: str) -> Flags:
    return np.asarray((records.labels == label) & (records.groups == group))
