"""Training on clean or adversarial samples: of a small source, or of what is put around one."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from redteam.core.evasion import Design, Schedule, Threat, scaled
from redteam.training.descent import Descent, cosine, mind_finite
from redteam.training.seeds import seeded
from redteam.vision.ascent import TRAVEL
from redteam.vision.balls import Ball
from redteam.vision.fast import accelerated
from redteam.vision.losses import odds
from redteam.vision.maps import Choice, Fit, by_frequency
from redteam.vision.model import Reprogrammed
from redteam.vision.oracle import Oracle, Tick, idle
from redteam.vision.source import Frame, Source, small_network

_RAMP = 0.4
"""The share of training over which the budget grows. At its full size at once, a model learns nothing."""
_MOST_VOTERS = 5000


def as_images(pixels: Any, device: torch.device) -> Tensor:
    return torch.as_tensor(scaled(pixels), device=device)


@dataclass(frozen=True)
class Examples:
    pixels: Any
    """They stay bytes until a batch is drawn."""
    labels: Any
    device: torch.device

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        chosen = rows.numpy()
        return as_images(self.pixels[chosen], self.device), torch.tensor(self.labels[chosen]).to(self.device)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        return self[torch.randint(len(self), (count,))]


def perturbed(
    oracle: Oracle, images: Tensor, labels: Tensor, threat: Threat, steps: int, scattered: bool = True
) -> Tensor:
    """PGD that goes on after an image is broken."""
    ball, size = Ball(threat), threat.epsilon * TRAVEL / steps
    points = ball.start(images, lambda: torch.rand(images.shape).to(images.device)) if scattered else images
    for _ in range(steps):
        points = ball.step(points, oracle.gradient(points, odds, labels[:, None])[1], size, images)
    return points


def _descend(
    model: nn.Module,
    rates: Sequence[tuple[nn.Parameter, float]],
    examples: Examples,
    schedule: Schedule,
    tick: Tick,
    before_epoch: Callable[[], None] = idle,
    batch_statistics: bool = False,
) -> None:
    """`rates` holds each parameter with its share of the learning rate."""
    batches = math.ceil(len(examples) / schedule.batch)
    total = schedule.epochs * batches
    weights, shares = zip(*rates, strict=True)
    descent = Descent(weights, schedule.learning_rate, cosine(total), shares=shares)
    oracle = Oracle(model.eval(), examples.draw(1)[0], tick)
    for epoch in range(schedule.epochs):
        before_epoch()
        for step, rows in enumerate(torch.randperm(len(examples)).tensor_split(batches), epoch * batches + 1):
            tick(step, total)
            images, labels = examples[rows]
            if threat := schedule.threat:
                threat = replace(threat, epsilon=threat.epsilon * min(step / (_RAMP * total), 1))
                images = perturbed(oracle, images, labels, threat, schedule.steps)
            descent.step(functional.cross_entropy(model.train(batch_statistics)(images), labels))
            model.eval()
    mind_finite(weights, "a trained weight")


def train_source(
    examples: Examples, frame: Frame, width: int, schedule: Schedule, seed: int, tick: Tick = idle
) -> nn.Module:
    with seeded(seed):
        network = small_network(frame.channels, int(examples.labels.max()) + 1, width)
        model = nn.Sequential(Fit(frame), Source(network, frame)).to(examples.device)
        rates = [(values, 0.2) for values in network.parameters()]
        _descend(model, rates, examples, schedule, tick, batch_statistics=True)
    return network.requires_grad_(False)


def reprogram(
    source: Source,
    design: Design,
    classes: Sequence[str],
    examples: Examples,
    schedule: Schedule,
    seed: int,
    order: Sequence[int] = (),
    tick: Tick = idle,
) -> Reprogrammed:
    """Under the label map `own`, `order` gives the source's output for each class."""
    with seeded(seed):
        model = Reprogrammed(source, design, classes)
        trunk = nn.Sequential(model.input_map, model.source)
        if design.label_map == "own":
            model.label_map.chosen = own_order(order, source.width()).to(examples.device)
        elif design.label_map == "random":
            model.label_map.chosen = torch.randperm(source.width())[: len(classes)].to(examples.device)
        elif design.label_map != "probe":
            _map_by_frequency(model, trunk, examples, tick)
        if rates := list(_rates(model)):
            if not design.tuned:
                trunk[1] = accelerated(model.source, source.blank())
            remap = partial(_map_by_frequency, model, trunk, examples, tick)
            whole = nn.Sequential(trunk, model.label_map)
            _descend(
                whole, rates, examples, schedule, tick, remap if design.label_map == "iterative" else idle
            )
    return model.eval().requires_grad_(False)


def own_order(outputs: Sequence[int], width: int) -> Tensor:
    """The outputs of the data's classes, then the others: an attacker may aim at those too."""
    return torch.tensor([*outputs, *sorted(set(range(width)) - set(outputs))])


def _rates(model: Reprogrammed) -> Iterator[tuple[nn.Parameter, float]]:
    for name, values in model.named_parameters():
        if name.startswith("label_map"):
            yield values, float(values.shape[-1] ** -0.5)
        elif name.startswith("input_map"):
            yield values, 1.0 if name.endswith("pattern") else 0.1
        elif model.design.tuned:
            # In proportion to each layer's weights, so that one rate suits a small network and a large one.
            yield values, max(float(values.detach().square().mean().sqrt()), 0.01) / 2


@torch.no_grad()
def _map_by_frequency(model: Reprogrammed, trunk: nn.Module, examples: Examples, tick: Tick) -> None:
    """A learned map starts as this one."""
    oracle = Oracle(trunk, examples.draw(1)[0], tick)
    batches = (examples[rows] for rows in torch.randperm(len(examples))[:_MOST_VOTERS].split(oracle.batch))
    logits, labels = zip(*((oracle.logits(images), own) for images, own in batches), strict=True)
    chosen = by_frequency(torch.cat(logits), torch.cat(labels), len(model.classes))
    if isinstance(head := model.label_map, Choice):
        head.chosen = chosen
    elif isinstance(head, nn.Linear):
        head.weight.copy_(functional.one_hot(chosen, head.in_features))
        head.bias.zero_()
