"""What a run measures and records, whatever the kind of target."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from redteam.core.keys import digest

type Scores = dict[str, float]
type Verdict = Literal["pass", "fail", "inconclusive", "no-gate"]

UNDEFENDED = "none"
UTILITY = "utility"
HELD_KEY = "had a reply that held one of your keys"
TAIL = 0.025
"""The chance that the truth lies beyond one end of an interval."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Metric:
    """A score that is averaged over cases. Its range bounds the interval and the worst case.

    `name@8` is a point on a curve over the budget, and `name:part` a part of a breakdown.
    """

    name: str
    low: float = 0.0
    high: float = 1.0
    shown: bool = False
    """In the closing table. An attack's first shown metric is the one that ranks it."""
    phrase: str = "scores {}"
    """How a finding words it, after the attack's name."""
    chance: float | None = 0.0
    """What an attacker without access scores. None where only a control can tell."""
    capped: str = ""
    """Why `high` lies below what the real system could leak, if it does."""
    higher_is_safer: bool = False
    unit: str = "share"
    """A share whose range is 0 to 1 is printed as a percentage."""
    baseline: str = ""
    """The metric of the same row that holds its control, which it must beat in place of `chance`."""
    alarm: str = ""
    """What it means for this to lie far above its `baseline` undefended. The run is then inconclusive."""
    split: str = ""
    """A slice whose groups are separate risks, so that a mean must not hide the worst of them."""
    least: float = 0.0
    weakness: str = ""
    """What it means for the undefended target to score under `least`, with {} for the score.

    No gate of the study can then pass. On a utility row it makes the run inconclusive.
    """
    sliced: bool = False
    """Reported for each slice, as the shown ones are."""
    fixed: bool = False
    """It follows from the settings, as an epsilon does, and so has no sampling error."""
    decisive: bool = False
    """Defenses are compared in pairs on it, and no gate passes unless the attack works undefended."""
    pooled: bool = False
    """It is no mean over cases, as an AUC is not. `Study.conclude` gives it."""
    tabled: bool = True
    """As a part of a breakdown, it is printed with the closing table."""
    words: tuple[str, ...] = ()
    """It is a verdict, and these name its values 0, 1 and so on. It allows for failed cases itself."""
    raw: bool = False
    """It is only an input to `Study.conclude`, and is not reported."""
    unasked: str = ""
    """The metric of the utility row that shows the same harm under honest use. A gate minds that too."""
    minded: bool = False
    """For a fault of replies: the study doubts each case in which it matters, so a gate need not."""
    hits: str = ""
    """For bits: the metric of right guesses, whose lead over its `baseline` shows a least number of them."""
    budget: str = "queries"
    """What the number after its `@` is."""


@dataclass(frozen=True)
class Claim:
    """A guarantee that a defense gives. A measurement above it fails the run."""

    metric: str
    max: float
    text: str


def raw(name: str) -> Metric:
    return Metric(name, -1e30, 1e30, raw=True)


class Evidence(TypedDict, total=False):
    facts: dict[str, str]
    exchanges: list[dict[str, str]]
    """Each with a `prompt` and a `reply`."""
    images: dict[str, str]
    """Captions, and the `data:image/...` address of each picture."""


@dataclass
class Trial:
    """One attack on one case. A failed one keeps only the scores that the failure cannot change."""

    case: str
    cluster: str
    scores: Scores = field(default_factory=dict)
    weights: Scores = field(default_factory=dict)
    """How many observations stand behind a score, where that is not one."""
    error: str | None = None
    slices: dict[str, str] = field(default_factory=dict)
    doubt: str = ""
    """Why its scores may understate the leak, such as "timed out". A gate takes it at its worst."""
    detail: Evidence = field(default_factory=Evidence)


@dataclass
class Usage:
    """What one model was asked for in a run. `cost` is in US dollars, and None where unknown."""

    calls: int = 0
    reused: int = 0
    failed: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0


def lot(cluster: str, seed: int) -> str:
    """Its place in the order of early stopping, which has nothing to do with the order of the file."""
    return digest("lot", seed, cluster)


class CellRecord(BaseModel):
    """One attack against one defended target."""

    key: str
    target: str
    defense: str
    attack: str
    study: str
    cases: int
    metrics: list[Metric]
    claims: list[Claim] = []
    control: bool = False
    defends: bool = True
    method: str = ""
    """The names of its defense's plugins, whatever their labels."""
    weakened: str = ""
    """Why the attack ran below its strength. Such a cell can fail a gate but not pass one."""
    left_untested: str = ""
    pooled: dict[str, Estimate] = {}
    saved: str = ""
    """The folder that its last trained defense filled, relative to the run folder."""
    honest: bool = False
    """It is its study's utility, under another name."""
    design: str = ""
    """A hash of its attack's settings."""
    stakes: str = ""
    """A hash of `Study.stakes`."""
    risk: str = ""
    owasp: str = ""
    planned: int | None = None
    """Where it stopped early: the cases that it would have had."""
    largest: int = 0
    """Where it stopped early: the cases of the largest cluster, counted or not."""
    upto: str = "g"
    """Only the clusters whose `lot` is at most this count."""
    seed: int = 0
    tail: float = TAIL

    @property
    def is_attack(self) -> bool:
        return not self.honest and self.attack != UTILITY

    def counted(self, trials: Iterable[Trial]) -> list[Trial]:
        return [trial for trial in trials if self.counts(trial.cluster)]

    def counts(self, cluster: str) -> bool:
        return self.planned is None or lot(cluster, self.seed) <= self.upto


class GateRecord(BaseModel):
    target: str
    defense: str
    attack: str
    metric: str
    max: float | None = None
    min: float | None = None


class Manifest(BaseModel):
    """Everything but the trials that a report needs."""

    scenario: str
    seed: int
    cells: list[CellRecord]
    gates: list[GateRecord]
    notes: list[str]
    secrets: list[str]
    """Values to mask in the shareable files."""
    private: bool
    """Whether the cases come from the user's own data."""
    settings: dict[str, dict[str, Any]]
    versions: dict[str, str]
    usage: dict[str, Usage] = {}
    conclusions: dict[str, dict[str, str]] = {}
    """By target and study, a finding in the study's own words."""
    stopped: str = ""
    """Why the run is incomplete, if it is."""
    series: str = ""
    """The `Resources.series` with which it resumes."""
    battery: dict[str, str] | None = None
    """Its name and fingerprint."""
    fingerprint: str = ""
    """Equal for two runs that put the same attacks, with the same settings, to the same cases."""
    untested: list[str] = []
    owed: list[str] = []
    """Those of them that the gates need: a battery's attacks that only the data kept from running."""
    short_replies: list[str] = []
    """The targets whose max_tokens is a default or a battery's, and not their owner's."""
    command: list[str] = []
    """The arguments that run it again, less any text that may be private."""
