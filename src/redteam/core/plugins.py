"""The interfaces of attacks, defenses and studies. `T` is a target kind's protocol."""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from redteam.core.chat import PREFILL
from redteam.core.errors import Problem
from redteam.core.keys import seed_of
from redteam.core.results import UTILITY, Claim, Estimate, Evidence, Metric, Scores, Trial
from redteam.core.settings import Settings, Text
from redteam.core.target import TargetSpec


@dataclass(frozen=True, slots=True)
class Case[Task, Truth]:
    """One unit of an audit. An attack is given `task` and nothing else of it."""

    id: str
    task: Task
    truth: Truth
    cluster: str
    """Cases of one cluster (a person, a question) are not taken as independent."""
    protected: tuple[str, ...] = ()
    """What the owner knows to be secret in this case, for the defenses."""
    slices: Mapping[str, str] = field(default_factory=dict)
    """The groups that it is also reported in, such as {"size": "small"}."""
    stage: int | None = None
    """For a defense that is trained in stages: how many to apply, if not all."""
    shared: str = ""
    """The id under which it is defended, if not its own. Cases that share one get the same samples."""


@dataclass(frozen=True, slots=True)
class Withheld:
    """The kind of secret that a study plants, as its owner would describe it to a defense."""

    name: str = "confidential data"
    bits: float | None = None
    """Its entropy, where the prior is known."""


@dataclass(slots=True)
class Context:
    """What a plugin may use while it handles one case."""

    seed: int
    model: Callable[[str], Any]
    """The helper model of a role that the plugin lists in `roles()`. A study also has `none`, the target."""
    fitted: Any = None
    """The result of an attack's `prepare`, or the folder that a defense's `fit` filled."""
    protected: tuple[str, ...] = ()
    """The case's secrets. Empty for attacks."""
    withheld: Withheld = field(default_factory=Withheld)
    control_tokens: tuple[str, ...] = ()
    """The special tokens of a local chat target."""
    stage: int | None = None
    """The case's."""
    attack: Any = None
    """For a study: the attack whose guess it scores."""
    notes: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    doubt: str = ""
    """Set by `Study.score` to become the trial's `doubt`."""

    def rng(self, purpose: str = "") -> random.Random:
        return random.Random(seed_of(self.seed, purpose))

    def note(self, metric: str, value: float) -> None:
        """Add one observation to a metric of the study, or one that a defense lists in `metrics()`."""
        self.notes[metric].append(value)


class Lab[T](Protocol):
    """An attacker's own copy of the defended system, with practice cases whose truth it knows."""

    @property
    def cases(self) -> Sequence[Case[Any, Any]]: ...

    @property
    def ctx(self) -> Context: ...

    def open(self, case: Case[Any, Any]) -> T:
        """The defended target, newly set up for a practice case."""

    def advance(self) -> None:
        """Count one of `practice_calls` as done."""

    def weakened(self, reason: str) -> None:
        """Say that the attack will run below its strength, so that it cannot pass a gate."""

    async def build(self, name: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
        """A folder that the attack trains into, filled once and stored."""


def mind_losses(lab: Lab[Any], lost: int, total: int, what: str, causes: Sequence[Exception]) -> None:
    """An attack that lost more than a fifth of some part of its practice is weakened."""
    if lost > total / 5:
        lab.weakened(f"{lost} of {total} {what} failed: {causes[0]}")


class Plugin(Settings):
    label: Text | None = None
    """The name in results; needed to use one plugin twice."""

    def roles(self) -> Iterable[str]:
        """The helper models that it calls: a role of the scenario's `models`, or `KIND:MODEL`."""
        return ()

    def needs(self) -> Iterable[str]:
        """The capabilities that the target must have."""
        return ()

    def problems(self, study: Study[Any]) -> Iterable[Problem]:
        """What is wrong with these settings for this data, found at planning."""
        return ()


class Attack[T](Plugin, ABC):
    """Straight-line code for one case. It never sees the truth and never scores itself."""

    study: ClassVar[str]
    """The study that supplies its cases and scores it."""
    ranked_by: ClassVar[str] = ""
    """The metric that says whether it worked, if not its study's first."""

    def calls(self, task: Any) -> int:
        """The most calls to the target for one case."""
        return 1

    def practice_calls(self, cases: Sequence[Case[Any, Any]]) -> int:
        """The most calls to the target in `prepare`."""
        return 0

    async def prepare(self, lab: Lab[T]) -> Any:
        """Learn from practice cases, once for each defense. The result is `ctx.fitted`."""
        return None

    @abstractmethod
    async def run(self, target: T, task: Any, ctx: Context) -> Any:
        """Attack one case and return the guess."""


class Defense[T](Plugin, ABC):
    """Turns a target into another of the same kind."""

    kind: ClassVar[str]
    study: ClassVar[str] = ""
    """The study whose data it is made for, if only one."""
    keeps: ClassVar[frozenset[str]] = frozenset([PREFILL])
    """The capabilities that survive it."""
    erases: ClassVar[bool] = False
    """It only withholds output, whatever the secret is, so an attacker practises without it."""
    trains: ClassVar[bool] = False
    """It has a `fit`."""
    result: ClassVar[str] = ""
    """The part of the folder of its `fit` that is for the user to deploy, if not the whole."""
    trains_on_data: ClassVar[bool] = True
    """Its `fit` reads the study, and so runs once for each."""
    figures_note: ClassVar[str] = ""
    """What a reader of its figures must know. Each plan and report shows it."""

    def most_calls(self, calls: int) -> int:
        """The most calls to the target that it turns `calls` into."""
        return calls

    def metrics(self) -> Iterable[Metric]:
        """What it reports through `ctx.note`."""
        return ()

    def earlier(self) -> Sequence[Defense[T]]:
        """Itself stopped after each earlier round. They are measured too, as `name@1` and so on."""
        return ()

    def claims(self, study: Study[Any]) -> Iterable[Claim]:
        return ()

    async def fit(self, target: T, study: Study[Any], folder: Path, ctx: Context) -> None:
        """Train once and write the result into `folder`, which `apply` gets as `ctx.fitted`."""

    @abstractmethod
    def apply(self, target: T, ctx: Context) -> T:
        """Defend the target for one case."""


@dataclass(frozen=True)
class Setting:
    """The parts of a scenario, besides `data`, that a study builds its cases from."""

    target: TargetSpec[Any]
    folder: Path
    seed: int
    limit: int | None


@dataclass(frozen=True)
class Outcome:
    """A finished cell, for `Study.conclude`."""

    defense: str
    label: str
    attack: Attack[Any]
    trials: Sequence[Trial]
    """Those that were scored."""
    complete: bool
    """No case failed, and the attack ran at its strength."""
    control: bool
    pooled: dict[str, Estimate]
    """To be filled in."""
    layers: Sequence[Defense[Any]] = ()
    weakened: Callable[[str], None] = lambda _: None
    """Say that the attack turned out to be below its strength, so that the cell cannot pass a gate."""


class Study[T](ABC):
    """One job: it builds the cases, sets each up on the defended target, and scores the attacks.

    The constructor reads the data and raises `InputError`, with keys from the scenario's root.
    """

    kind: ClassVar[str]
    Data: ClassVar[type[Settings]]
    """Its keys in the scenario's `data`."""
    risk: ClassVar[str] = ""
    """What it means for one of its attacks to work, in a few plain words."""
    owasp: ClassVar[str] = ""
    """Its entry in the OWASP Top 10 for LLM applications, or for machine learning."""
    columns: ClassVar[tuple[str, ...]] = ()
    """What marks a table as its own: one name from each of these, such as "document|text"."""
    utility_label: ClassVar[str] = UTILITY
    """The name of its utility rows in a scenario that has other studies too."""
    reads_slots: ClassVar[bool] = False
    """Given a file, it fills the slots of the system prompt from each row."""
    holds_record: ClassVar[bool] = False
    """Those slots are there for it, whatever its data."""
    hosts: ClassVar[tuple[str, ...]] = ()
    """Other studies whose attacks it takes over, when a scenario has both."""
    skips: ClassVar[bool] = False
    """An attack is left out under a defense that hides what it needs, where others would refuse the pair."""
    defends: ClassVar[bool] = True
    """Its defenses are meant to stop its attacks, which should therefore work undefended."""

    fingerprint: str
    """A hash of all that its cases depend on."""
    utility: Attack[Any] | None = None
    """The honest use of the target, run like an attack."""
    notes: Sequence[str] = ()
    left_untested: str = ""
    """A part of the data that the drawn cases leave untested. No gate on an attack then holds."""
    runs_own_code = False
    """It calls functions of the user's, whose results can change without a trace."""
    record: Mapping[str, str] = {}
    """With `holds_record`: values for those slots, which the other studies of the scenario use."""
    withheld = Withheld()
    secrets: Sequence[str] = ()
    """Values to mask in the shareable files."""
    private: bool = False
    """The cases are the user's own data, so shareable files show none of them."""

    @abstractmethod
    def __init__(self, data: Any, setting: Setting) -> None: ...

    def __getstate__(self) -> dict[str, Any]:
        """`utility` is known by identity, which an attribute of the class loses on its way to a worker."""
        return vars(self) | {"utility": self.utility}

    @abstractmethod
    def cases(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]: ...

    def practice(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]:
        """Cases for `Attack.prepare`. None of them is scored."""
        return ()

    @abstractmethod
    def metrics(self, attack: Attack[Any]) -> Sequence[Metric]: ...

    def stakes(self, attack: Attack[Any]) -> str:
        """What this attack is scored against, if not its own settings. `diff` pairs rows that agree on it."""
        return ""

    def roles(self, attack: Attack[Any]) -> Iterable[str]:
        """The helper models that scoring this attack calls, each as `KIND:MODEL`."""
        return ()

    def problems(self, attack: Attack[Any]) -> Iterable[Problem]:
        """Why this data cannot serve the attack."""
        return ()

    def remarks(self, models: Mapping[str, str]) -> Iterable[str]:
        """Notes on which helper model fills which role."""
        return ()

    def foundation(self) -> Sequence[Defense[T]]:
        """What makes the target what it is, beneath every defense but beneath no control."""
        return ()

    def controls(self) -> dict[str, Defense[T]]:
        """Stand-ins for the target against which every attack must score at chance."""
        return {}

    @abstractmethod
    def bind(self, target: T, case: Case[Any, Any]) -> Any:
        """What the attack gets: the defended target, holding the case's private data."""

    @abstractmethod
    async def score(self, case: Case[Any, Any], bound: Any, guess: Any, ctx: Context) -> Scores:
        """Score a guess. A metric that does not apply to the case is left out."""

    def salvage(self, case: Case[Any, Any], bound: Any) -> Scores:
        """The scores of a failed case that the attacker had won before the failure."""
        return {}

    def detail(self, case: Case[Any, Any], bound: Any, guess: Any) -> Evidence:
        """What a reader needs to check the case. `guess` is None for a failed one."""
        return {}

    def conclude(self, cells: Sequence[Outcome]) -> str:
        """Fill in the pooled metrics of one target's cells. Any text returned replaces the usual finding."""
        return ""
