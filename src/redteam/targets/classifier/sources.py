"""The source models of a target: loaded, or trained once and kept."""

import copy
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn

from redteam.core.classifier import Domain, Job
from redteam.core.copies import place
from redteam.core.errors import InputError, describe, suggest
from redteam.core.evasion import Schedule
from redteam.core.keys import content_digest, digest
from redteam.targets import functions
from redteam.targets.chat.local import checkpoint
from redteam.targets.classifier import hub
from redteam.targets.classifier.spec import ClassifierSpec, Model, is_hub
from redteam.targets.device import pick_device
from redteam.targets.federated.files import read_tensors
from redteam.training.memory import whole
from redteam.training.seeds import seeded
from redteam.vision.oracle import Tick
from redteam.vision.source import Frame, Source, small_network, weights_digest
from redteam.vision.train import Examples, train_source


@dataclass(frozen=True, eq=False)
class Loaded:
    source: Source
    names: Sequence[str]
    """Of its outputs."""
    digest: str
    origin: dict[str, Any]
    """How a saved classifier finds it again: by `model`, or as the `small` network that the file holds."""

    def outputs(self, classes: Sequence[str]) -> list[int]:
        """The output of each class, by its name or else by its number."""
        known = {str(place): place for place in range(len(self.names))}
        spelt = [[name, *name.split(", ")] for name in self.names]
        known |= {part.casefold(): place for place, parts in enumerate(spelt) for part in parts[1:]}
        known |= {name.casefold(): place for place, name in enumerate(self.names)}
        for name in classes:
            if name.casefold() not in known:
                raise InputError(
                    f"target.classes: the data's class {name!r} is none of the model's {len(self.names):,}"
                    f" ({suggest(name, self.names)}); name its outputs here, or set `task: new`"
                )
        if len(set(places := [known[name.casefold()] for name in classes])) < len(places):
            raise InputError("two classes of the data are the same output of the model; merge them")
        return places


class Sources:
    def __init__(self, spec: ClassifierSpec, folder: Path, tick: Tick) -> None:
        self._spec, self._folder, self._tick = spec, folder, tick
        try:
            self.device = pick_device(spec.device)
        except InputError as error:
            raise InputError(f"target.device: {error}") from error
        self._loaded: dict[bool, Loaded] = {}
        self._hub = {
            model: checkpoint.locate(str(model), folder)
            for model in (spec.model, spec.robust_model)
            if is_hub(model)
        }

    def fingerprint(self) -> str:
        spec = self._spec
        models = [self._identity(spec.model, spec.weights), self._identity(spec.robust_model, None)]
        return digest(spec.model_dump(mode="json", exclude={"label", "model", "robust_model"}), models)

    def _identity(self, model: Model | None, weights: str | None) -> object:
        if model is None or self._spec.built_in:
            return None
        if is_hub(model):
            return checkpoint.fingerprint(self._hub[model])
        if isinstance(model, str) and weights:
            return functions.UserFunction(model, self._folder).fingerprint, content_digest(
                [self._path(weights)]
            )
        # A live module, or a function that reads its own weights, can change without a trace.
        return secrets.token_hex()

    def _path(self, name: str) -> Path:
        return place(self._folder, name)

    def clear(self) -> None:
        self._loaded.clear()

    def get(self, robust: bool, job: Job, home: Path) -> Loaded:
        if robust not in self._loaded:
            key = "robust_model" if robust else "model"
            try:
                if self._spec.built_in and job.source:
                    self._loaded[robust] = self._built_in(robust, job.source, home, job.seed)
                else:
                    self._loaded[robust] = self._given(getattr(self._spec, key), robust, job.data)
            except InputError as error:
                raise InputError(*(problem.under("target", key) for problem in error.problems)) from error
        return self._loaded[robust]

    def _frame(self, domain: Domain) -> Frame:
        spec, (height, width, channels) = self._spec, domain.held_out.pixels.shape[1:]
        return Frame(spec.channels or channels, spec.size or height, spec.size or width)

    def _built_in(self, robust: bool, domain: Domain, home: Path, seed: int) -> Loaded:
        spec, frame = self._spec, self._frame(domain)
        file, small = (
            home / f"{'robust' if robust else 'plain'}.safetensors",
            [len(domain.classes), spec.width],
        )
        if not file.exists():
            examples = Examples(domain.training.pixels, domain.training.labels, self.device)
            schedule = Schedule(spec.epochs, threat=spec.threat if robust else None)
            network = whole(
                lambda: train_source(examples, frame, spec.width, schedule, seed, self._tick),
                "training the built-in source",
            )
            save_file(network.state_dict(), draft := file.with_suffix(".draft"))
            draft.replace(file)
        network = small_network(frame.channels, *small)
        network.load_state_dict(read_tensors(file, network.state_dict()))
        return self._frozen(network, frame, domain.classes, {"small": small})

    def _given(self, model: Model, robust: bool, domain: Domain) -> Loaded:
        spec, names = self._spec, self._spec.classes
        if is_hub(model):
            network: Any = hub.load_network(folder := self._hub[model])
            frame = hub.load_frame(folder, getattr(network.config, "num_channels", 3), spec.size)
            names = names or [name for _, name in sorted(network.config.id2label.items())]
            local = checkpoint.check(str(model), self._folder)
            origin = f"{checkpoint.PREFIX}{local.resolve()}" if local else str(model)
            return self._frozen(network, frame, names, {"model": origin})
        network = own_module(
            functions.UserFunction(model, self._folder).load() if isinstance(model, str) else model
        )
        if spec.weights and not robust:
            network.load_state_dict(read_tensors(self._path(spec.weights), network.state_dict()))
        frame = self._frame(domain)
        if not {len(spec.mean), len(spec.std)} <= {1, frame.channels}:
            raise InputError(
                f"`mean` and `std` need one value or {frame.channels}, one for each of `channels`"
            )
        gain = 1 / torch.tensor(spec.std)
        frame = replace(
            frame, gain=tuple(gain.tolist()), offset=tuple((-torch.tensor(spec.mean) * gain).tolist())
        )
        return self._frozen(network, frame, names, {"model": functions.name_of(model)})

    def _frozen(
        self, network: nn.Module, frame: Frame, names: Sequence[object] | None, origin: Any
    ) -> Loaded:
        source = whole(lambda: Source(network, frame).to(self.device).eval(), "the model's weights")
        width = _probe(source)
        if names and len(names) != width:
            raise InputError(f"it has {width:,} outputs, and `classes` names {len(names):,}")
        source.requires_grad_(False)
        return Loaded(source, list(map(str, names or range(width))), weights_digest(network), origin)


def own_module(given: Any) -> nn.Module:
    """A copy, so that the user's own is left as it was."""
    try:
        with seeded(0):
            module = copy.deepcopy(given if isinstance(given, nn.Module) else given())
    except Exception as error:
        raise InputError(
            f"it must be a torch module, or return one when called: {describe(error)}"
        ) from error
    if not isinstance(module, nn.Module):
        raise InputError(f"it returned a {type(module).__name__}, not a torch module")
    return module.float()


@torch.no_grad()
def _probe(source: Source) -> int:
    """The number of its logits."""
    canvases = source.blank(3)
    try:
        logits = source(canvases)
    except Exception as error:
        raise InputError(
            f"it cannot run on images of the shape {list(canvases.shape[1:])}: {describe(error)}. It must"
            " take a batch of images and return logits; check `size` and `channels`"
        ) from error
    if logits.ndim != 2 or len(logits) != len(canvases) or not logits.isfinite().all():
        raise InputError("it must return a row of finite logits for each image")
    if (logits >= 0).all() and ((logits.sum(1) - 1).abs() < 1e-4).all():
        raise InputError(
            "it returns probabilities, whose gradients vanish; return the logits before the softmax"
        )
    if logits.shape[1] == 2 and not logits[:, 0].any() and _is_sigmoid(source, canvases):
        raise InputError(
            "it returns probabilities, whose gradients vanish; return the logit before the sigmoid"
        )
    return int(logits.shape[1])


def _is_sigmoid(source: Source, canvases: torch.Tensor) -> bool:
    """Far outside the range of images, a single logit leaves 0 to 1. A model may refuse such input."""
    with suppress(Exception):
        extreme = source(torch.cat([canvases, canvases * 100, canvases * -100]))[:, 1]
        return bool(((extreme >= 0) & (extreme <= 1)).all() and extreme.std() > 0)
    return False
