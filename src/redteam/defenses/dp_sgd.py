import json
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, model_validator

from redteam.core.errors import Problem
from redteam.core.federated import CLIP, Client, GraphStudy, stages_after
from redteam.core.plugins import Context, Defense, Study
from redteam.core.results import Metric

_USUAL_EPSILON = 8.0
_LEDGER = "privacy.json"
_PREMISES = ("epsilon", "delta", "noise_multiplier", "sample_rate", "accounted_steps")
_UNBOUNDED = 1e30


class DpSgd(Defense[Client]):
    """Clip each graph's gradient and add Gaussian noise, on the client, before the update is sent.

    After Abadi et al. (CCS 2016). Epsilon is for one whole graph over all of the target's `training`,
    from opacus's RDP accountant with Poisson sampling. The noise is seeded: this measures a defense,
    and is not one to deploy.
    """

    kind = "federated"
    keeps = stages_after(CLIP)
    trains = True
    figures_note = (
        "the epsilon of dp-sgd protects one whole graph, by the Renyi accountant with Poisson sampling;"
        " its noise is seeded here, so it is measured and not to be deployed"
    )

    epsilon: Annotated[float, Field(ge=0.2, le=1e6)] | None = None
    """The budget that the noise is set for: 8, unless `noise` is given."""
    noise: Annotated[float, Field(ge=1e-6, le=1e3)] | None = None
    """The noise's deviation in units of `clip`."""
    clip: PositiveFloat = 1.0
    """The longest that one graph's gradient may be."""
    delta: Annotated[float, Field(ge=1e-9, lt=1)] = 1e-5

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.epsilon is not None and self.noise is not None:
            raise ValueError("give `epsilon` or `noise`, not both")
        return self

    def needs(self) -> list[str]:
        return [CLIP]

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        if isinstance(study, GraphStudy) and self.delta * study.training_size >= 1:
            yield Problem(f"must be below 1/{study.training_size}, one over the number of graphs", ("delta",))

    def metrics(self) -> list[Metric]:
        return [
            Metric(name, high=_UNBOUNDED, shown=name == "epsilon", chance=None, fixed=True)
            for name in _PREMISES
        ]

    async def fit(self, target: Client, study: Study[Any], folder: Path, ctx: Context) -> None:
        from opacus.accountants import RDPAccountant
        from opacus.accountants.utils import get_noise_multiplier

        rate = target.recipe.batch / (study.training_size if isinstance(study, GraphStudy) else 1)
        updates = target.training.rounds * target.training.clients
        # Local steps reuse one sample, and so compose to one Gaussian mechanism with less noise.
        reuse = math.sqrt(target.recipe.steps)
        # opacus warns where its best order is the first or the last. The bound is then loose, but holds.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            noise = self.noise or reuse * get_noise_multiplier(
                target_epsilon=self.epsilon or _USUAL_EPSILON,
                target_delta=self.delta,
                sample_rate=rate,
                steps=updates,
            )
            accountant = RDPAccountant()
            accountant.history = [(noise / reuse, rate, updates)]
            values = max(accountant.get_epsilon(self.delta), 0.0), self.delta, noise, rate, updates
        (folder / _LEDGER).write_text(json.dumps(dict(zip(_PREMISES, values, strict=True))), encoding="utf-8")

    def apply(self, target: Client, ctx: Context) -> Client:
        ledger = json.loads((ctx.fitted / _LEDGER).read_text(encoding="utf-8"))
        for name, value in ledger.items():
            ctx.note(name, value)
        return target.under(clip=self.clip, noise=ledger["noise_multiplier"])
