"""The `federated` target kind: how a client turns its graphs into an update, and what a server sees."""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from redteam.core.errors import CallError
from redteam.core.graphs import Graph, Ints, Schema
from redteam.core.plugins import Attack, Context, Lab, Study
from redteam.core.settings import Settings

if TYPE_CHECKING:
    import torch

type Update = Mapping[str, torch.Tensor]
"""One tensor for each trainable parameter, under the parameter's name."""
type Loss = Literal["bce", "cross-entropy"]
type Predictor = Callable[[Graph], Awaitable[Ints]]

Share = Annotated[float, Field(ge=0, lt=1)]
Bits = Annotated[int, Field(ge=2, le=16)]
Steps = Annotated[int, Field(ge=1, le=100)]

# The capabilities are the stages of an update. A defense uses one up, and with it those before it.
BATCH, LOCAL, CLIP, PRUNE, ROUND = STAGES = (
    "choice of batch",
    "local training",
    "per-graph gradients",
    "unpruned update",
    "unrounded update",
)


def stages_after(stage: str) -> frozenset[str]:
    return frozenset(STAGES[STAGES.index(stage) + 1 :])


class NotApplicableError(CallError):
    """The attack cannot serve this model or update. The case gets no score, and so never passes."""

    def __str__(self) -> str:
        return f"not applicable: {super().__str__()}"


class Terms(Settings):
    """What a client does to its gradient. The server sets these terms, so an attack may read them.

    Each of `steps` descent steps clips every graph's gradient to `clip`, adds noise of deviation
    `noise * clip` to their sum, and averages. The mean of the steps is pruned, then quantised.
    """

    steps: Steps = 1
    learning_rate: PositiveFloat = 0.01
    clip: PositiveFloat | None = None
    noise: NonNegativeFloat = 0.0
    prune: Share = 0.0
    bits: Bits | None = None


class Recipe(Terms):
    loss: Loss = "bce"
    batch: PositiveInt = 1

    @property
    def deviation(self) -> float:
        """The deviation of the added noise in one entry of the update."""
        return self.noise * (self.clip or 0.0) / self.batch / math.sqrt(self.steps)

    @property
    def distorts(self) -> bool:
        """Whether the update is anything but a weighted sum of exact gradients."""
        return self.noise > 0 or self.prune > 0 or self.bits is not None or self.steps > 1


class Training(Settings):
    """The federated training behind `accuracy`: the server averages each round's updates and applies Adam."""

    rounds: Annotated[int, Field(ge=1, le=100_000)] = 100
    clients: Annotated[int, Field(ge=1, le=1000)] = 4
    """Updates a round."""
    learning_rate: PositiveFloat = 0.001


@dataclass(frozen=True, eq=False)
class Observation:
    """All that an honest-but-curious server holds after one round. Only `update` has a trace of the graphs.

    `replay` gives the update that a client would send for any graphs, without the random noise.
    """

    model: torch.nn.Module
    update: Update
    schema: Schema
    recipe: Recipe
    replay: Callable[[Sequence[Graph]], Update] = field(repr=False)


@dataclass(frozen=True)
class Reconstruction:
    """An attack's answer.

    `matched`: replaying `graphs` gives the observed update. `ambiguous`: so does another plausible graph.
    """

    graphs: tuple[Graph, ...]
    seconds: float
    matched: bool = False
    ambiguous: bool = False
    timed_out: bool = False
    capacity: int | None = None
    """The most nodes that the attack could have rebuilt through this model, where it has such a limit."""
    weakened: bool = False
    """Its answer to this client's distortion does not apply to this model."""


class Simulator(Protocol):
    """The shared model, and clients that use it."""

    async def load(self, schema: Schema) -> None:
        """Raises `InputError` if the model, its weights or a recording do not fit the data."""

    async def intercept[R](
        self, client: Client, source: Sequence[Graph] | str, schema: Schema, read: Callable[[Observation], R]
    ) -> R:
        """Let `read` see the update of some graphs, or the recording of that name."""

    async def train(self, client: Client, graphs: Sequence[Graph], schema: Schema) -> Predictor: ...


@dataclass(frozen=True)
class Client:
    """A federated target. A defense changes its recipe."""

    simulator: Simulator
    recipe: Recipe
    training: Training
    seed: int

    def under(self, **terms: Any) -> Self:
        return replace(self, recipe=self.recipe.model_copy(update=terms))


class Tap(Protocol):
    """What an attack is given: one intercepted update, and neither the graph, its size nor its label."""

    async def load(self) -> None: ...

    async def read(self, invert: Callable[[Observation], Reconstruction]) -> Reconstruction: ...


class Inversion(Attack[Tap], ABC):
    """The base of attacks that rebuild graphs from an update."""

    study = "gradients"

    seconds: Annotated[float, Field(gt=0, le=86_400)] = 10.0
    """CPU seconds for one update. On a time-out the best graph so far is scored, and counted apart."""

    async def prepare(self, lab: Lab[Tap]) -> None:
        await lab.open(lab.cases[0]).load()

    async def run(self, target: Tap, task: None, ctx: Context) -> Reconstruction:
        return await target.read(lambda seen: self.invert(seen, ctx.seed))

    @abstractmethod
    def invert(self, seen: Observation, seed: int) -> Reconstruction: ...


class GraphStudy(Study[Client], ABC):
    """What a defense may know of the data."""

    kind = "federated"
    training_size: int
    """How many graphs the clients draw from."""
