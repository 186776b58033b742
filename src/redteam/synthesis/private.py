"""What the private trainers have in common as plugins: a budget, its claims, and when to refuse it."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from redteam.core.errors import Problem
from redteam.core.generator import Order, RecordStudy, Trainer, promises
from redteam.core.plugins import Study
from redteam.core.results import Claim
from redteam.synthesis.budget import COUNTS, ZOOM, Shares, rough_noise
from redteam.synthesis.columns import tally

type TeacherCount = Annotated[int, Field(ge=1, le=10_000_000)] | None

_NEGLIGIBLE = 0.05
"""The share of the rows below which a label may be lost; and a group, unless the trainer is a fair one."""


class PrivateTrainer(Trainer):
    epsilon: Annotated[float, Field(ge=0.05, le=100)] = 1.0
    """For one row, over everything that is saved."""
    delta: Annotated[float, Field(ge=1e-10, lt=1)] = 1e-5

    def claims(self, study: Study[Any]) -> list[Claim]:
        return promises(self.epsilon, self.delta)

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        yield from super().problems(study)
        if not isinstance(study, RecordStudy):
            return
        if self.delta * (rows := len(study.order.records)) >= 1:
            yield Problem(f"must be below 1/{rows}, one over the number of training rows", ("delta",))
        elif reason := next(self._shortfalls(study.order), ""):
            yield Problem(f"this budget is too small to train on: {reason}", ("epsilon",))

    def _shortfalls(self, order: Order) -> Iterator[str]:
        """What the noise would probably drown."""
        records, recipe = order.records, self.recipe()
        shares = Shares.of(records, order.public, self.delta)
        noise = rough_noise(self.epsilon, self.delta - shares.threshold_delta)
        cells = Counter(zip(records.labels.tolist(), records.groups.tolist(), strict=True))
        enough = math.ceil(4 * noise / math.sqrt(COUNTS))
        for place, name in enumerate([records.label, records.sensitive]):
            every = name == records.sensitive and (recipe.balanced or recipe.oversample)
            for value, count in Counter(records.columns[name].tolist()).items():
                if count < _NEGLIGIBLE * len(records) and not every:
                    continue
                which = f"{name} {value!r} has {count} training rows"
                if (most := max(n for cell, n in cells.items() if cell[place] == value)) < enough:
                    fix = "raise `epsilon`, add rows, or merge it with another"
                    yield f"{which}, at most {most} of one label and group, and needs {enough}; {fix}"
                if name in shares.columns:
                    deviation = noise / math.sqrt(shares.columns[name])
                    if count < (needed := math.ceil(shares.threshold(deviation) + 2 * deviation)):
                        fix = f"raise `epsilon`, or declare the values of {name} public in `data.columns`"
                        yield f"{which}, and needs {needed} to be named privately; {fix}"
        if records.images is None and not any(
            name in order.public
            or max(tally(records.columns[name], False).values())
            > shares.threshold(noise / math.sqrt(shares.columns[name] * (1 - ZOOM)))
            for name in records.attributes
        ):
            yield "no column has a value common enough to be named privately; declare them in `data.columns`"
