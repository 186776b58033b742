"""The `classifier` target kind: an image model, its data, and the bases of its plugins."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, cast

from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

from redteam.core.errors import InputError, Problem
from redteam.core.evasion import Campaign, Design, Find, Planes, Schedule, Stage, Threat
from redteam.core.plugins import Attack, Context, Defense, Plugin, Study
from redteam.core.records import Ints, Pixels
from redteam.core.settings import Settings, Text
from redteam.core.target import TargetSpec

TRAINING = "training"
ROBUST_SOURCE = "robust_model"
BUILT_IN = "built-in"
SAVED = "classifier.safetensors"

_SMALLEST = {"linf": 0.1 / 255, "l2": 0.01}
"""Under these, a budget was most likely divided by 255 twice, and every model would look robust."""


def _fraction(value: object) -> object:
    try:
        return float(Fraction(value.replace(" ", ""))) if isinstance(value, str) else value
    except ValueError, ArithmeticError:
        raise PydanticCustomError("budget", "must be a number, or a fraction such as 8/255") from None


Epsilon = Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_fraction)]
Side = Annotated[int, Field(ge=4, le=1024)]


def misscaled(threat: Threat, values: int) -> Iterator[Problem]:
    """`values` is the number of them in one image."""
    epsilon, scale = threat.epsilon, "budgets are for pixels from 0 to 1"
    if epsilon >= (1 if threat.norm == "linf" else values**0.5) / 2:
        cause = f"{threat} would turn any image into plain grey"
        yield Problem(f"{cause}: {scale}, so write {epsilon:g}/255 for {epsilon:g} levels", ("epsilon",))
    elif epsilon < _SMALLEST[threat.norm]:
        yield Problem(f"{threat} is too small to mean anything: {scale}, as in 8/255", ("epsilon",))


def mind_widths(classes: int, outputs: int) -> None:
    if classes > outputs:
        raise InputError(
            f"the data has {classes:,} classes and the source model only {outputs:,}; a label map needs a"
            " source class for each, so merge classes or use a source that has more"
        )


class ImageSource(Settings):
    path: Text | None = None
    """An npz, or a folder of images with a folder for each class."""
    builtin: Text | None = None
    """A generated data set, in place of `path`."""
    label: Text = "label"
    """The array of an npz that holds the classes, if it is not `y` or `labels`."""
    size: Side | None = None
    """Scale every image to a square of this side. The budget then applies to the scaled image."""
    held_out: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share to attack, where there is no test split. Unset: 0.25, or all under `task: own`."""
    rows: Annotated[int, Field(ge=100, le=50_000)] = 4000
    """Of a generated data set."""


class ClassifierTerms(TargetSpec["Classifier"], ABC):
    """The keys of the target that its study reads."""

    kind: str = "classifier"
    model: str | Callable[..., Any] = BUILT_IN
    """built-in, a small network trained on `source`; hf/NAME-OR-FOLDER; or python/module:function."""
    task: Literal["own", "new"] | None = None
    """own: the data has the model's classes. new: it has others. Unset: new for built-in, else own."""
    source: ImageSource | None = None
    """Images of the model's own task. Unset: generated glyphs for built-in, else none."""
    norm: Literal["linf", "l2"] = "linf"
    epsilon: Epsilon = None
    """The budget, for pixels from 0 to 1, such as 0.1 or 8/255. Unset: 8/255 for linf, 0.5 for l2."""

    @property
    def built_in(self) -> bool:
        return self.model == BUILT_IN

    @property
    def new_task(self) -> bool:
        return self.task == "new" or self.built_in

    @property
    def threat(self) -> Threat:
        return Threat(self.norm, self.epsilon or (8 / 255 if self.norm == "linf" else 0.5))


@dataclass(frozen=True, eq=False)
class Labelled:
    pixels: Pixels
    """Of the shape (images, height, width, channels)."""
    labels: Ints

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Domain:
    """The images of one task."""

    classes: Sequence[str]
    training: Labelled
    held_out: Labelled
    fingerprint: str


@dataclass(frozen=True, eq=False)
class Job:
    data: Domain
    source: Domain | None
    seed: int


class Workshop(Protocol):
    """It gathers the calls for single images into batches."""

    async def train(self, target: Classifier, design: Design, schedule: Schedule, file: Path) -> None: ...

    async def source_of(self, target: Classifier) -> Classifier | None:
        """The target's source model, as a classifier of its own task. None if its weights were tuned."""

    async def answer(self, target: Classifier, image: Planes) -> int:
        """The class, or -1 for a tie. A number past the data's classes is another of the model's."""

    async def search(
        self, target: Classifier, image: Planes, answer: int, campaign: Campaign
    ) -> list[Find]: ...

    async def withstands(self, target: Classifier, image: Planes, answer: int, threat: Threat) -> bool:
        """Whether a gradient attack without any budget fails."""

    async def varies(self, target: Classifier, image: Planes) -> bool:
        """Whether the model gives other logits when it is asked again."""

    async def discrepancy(self, target: Classifier, image: Planes, peer: Planes, threat: Threat) -> float:
        """For a held-out image and one of the source's."""

    async def examine[R](self, target: Classifier, work: Callable[[Any], R]) -> R: ...


@dataclass(frozen=True)
class Classifier:
    """A target of this kind, for one case."""

    workshop: Workshop
    seed: int
    home: Path = Path()
    """Where the source models that the run trains are kept."""
    file: Path = Path()
    """What training saved. It is this file that is audited."""
    given: Job | None = None

    @property
    def job(self) -> Job:
        if self.given is None:
            raise LookupError("the study has not given the target its images")
        return self.given


class Subject(Protocol):
    """What an attack is given: the defended model, set up for one image."""

    async def search(self, stages: Sequence[Stage]) -> list[Find]:
        """Run built-in methods at the attack's budgets, in a batch with other images."""

    async def examine[R](self, work: Callable[[Any], R]) -> R:
        """Call `work` with the model, a torch module from a batch of images to logits."""


class ImageStudy(Study[Classifier], ABC):
    kind = "classifier"
    job: Job
    terms: ClassifierTerms


class Budgeted(Plugin):
    norm: Literal["linf", "l2"] | None = None
    """Unset: the target's."""
    epsilon: Epsilon = None
    """The budget, for pixels from 0 to 1. Unset: the target's."""

    def threat(self, study: Study[Any]) -> Threat:
        usual = cast(ImageStudy, study).terms.threat
        return Threat(self.norm or usual.norm, self.epsilon or usual.epsilon)

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        yield from super().problems(study)
        if not isinstance(study, ImageStudy):
            return
        if self.epsilon:
            yield from misscaled(self.threat(study), study.job.data.held_out.pixels[0].size)
        elif self.threat(study) != study.terms.threat:
            yield Problem("differs from the target's, so it needs an `epsilon` of its own", ("norm",))


class Evasion(Budgeted, Attack[Subject], ABC):
    """Its task is the image, and its guess a list of `Find`."""

    study = "evasion"

    curve: Annotated[list[Annotated[float, Field(ge=0.01, le=100)]], Field(max_length=12)] = [0.25, 0.5, 2]
    """Further budgets, as multiples of `epsilon`."""
    bound: bool = False
    """Also estimate the terms of the risk bound, which needs the target's `source` images."""

    def stages(self) -> Sequence[Stage]:
        return ()

    def calls(self, task: Any) -> int:
        return sum(stage.steps + 1 for stage in self.stages()) or 1

    async def run(self, target: Subject, task: Planes, ctx: Context) -> list[Find]:
        return await target.search(self.stages())


class Builder(Defense[Classifier], ABC):
    """Makes a classifier of the study's data from the source. Two of them cannot be stacked."""

    kind = "classifier"
    study = "evasion"
    keeps = frozenset[str]()
    trains = True
    result = SAVED

    @abstractmethod
    def design(self, study: ImageStudy) -> Design: ...

    def schedule(self, study: ImageStudy) -> Schedule:
        return Schedule()

    async def fit(self, target: Classifier, study: Study[Any], folder: Path, ctx: Context) -> None:
        own = cast(ImageStudy, study)
        target = replace(target, given=own.job)
        await target.workshop.train(target, self.design(own), self.schedule(own), folder / SAVED)

    def apply(self, target: Classifier, ctx: Context) -> Classifier:
        return replace(target, file=ctx.fitted / SAVED)


class Learner(Builder, ABC):
    source: Literal["plain", "robust"] = "plain"
    """robust: the adversarially trained built-in source, or the target's `robust_model`."""
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 10
    learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.03
    batch: Annotated[int, Field(ge=2, le=4096)] = 64

    def needs(self) -> list[str]:
        return [TRAINING, *[ROBUST_SOURCE] * (self.source == "robust")]

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        if isinstance(study, ImageStudy) and not len(study.job.data.training):
            yield Problem("has no images to train on; give the data a training split, or a `held_out` share")

    def schedule(self, study: ImageStudy) -> Schedule:
        return Schedule(self.epochs, self.learning_rate, self.batch)


class RobustLearner(Budgeted, Learner, ABC):
    steps: Annotated[int, Field(ge=1, le=100)] = 7
    """Of the PGD that makes each batch's adversarial samples."""

    def schedule(self, study: ImageStudy) -> Schedule:
        return replace(super().schedule(study), threat=self.threat(study), steps=self.steps)
