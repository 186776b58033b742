"""The evasion attacks against those of torchattacks, foolbox and ART: the figures of docs/reprogramming.md.

Every side gets the same frozen model, images, budget and steps, on one thread. Each is timed from the
clean images to a robust accuracy that this script checks. Exits 1 if a target is missed.
"""

import argparse
import itertools
import math
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from redteam.attacks.evasion import Apgd, Auto, Fgsm, Pgd, Square
from redteam.core.classifier import Domain, ImageSource
from redteam.core.evasion import Campaign, Schedule, Threat
from redteam.studies.evasion.source import read_split
from redteam.vision.ascent import TRAVEL
from redteam.vision.search import Examiner
from redteam.vision.source import Frame, small_network
from redteam.vision.train import Examples, as_images, train_source

type Attack = Callable[[Tensor, Tensor], Tensor]

CPU = torch.device("cpu")
THREATS = {"linf": Threat("linf", 0.1), "l2": Threat("l2", 1.5)}
OURS = {
    "fgsm": Fgsm(),
    "pgd": Pgd(),
    "apgd-ce": Apgd(loss="ce"),
    "apgd-t": Apgd(loss="dlr"),
    "square": Square(),
    "auto": Auto(),
}
WIDTH, EPOCHS, STEPS = 16, 6, Pgd().steps
BATCHES = (64, 128, 256, 1024)
LEAST_SPEEDUP, MOST_POINTS = 2.0, 1.0


def trained(domain: Domain, kind: str, out: Path) -> nn.Module:
    height, width, channels = domain.training.pixels.shape[1:]
    if not (file := out / f"{kind}-{domain.fingerprint}.safetensors").exists():
        examples = Examples(domain.training.pixels, domain.training.labels, CPU)
        schedule = Schedule(EPOCHS, threat=THREATS["linf"] if kind == "robust" else None)
        network = train_source(examples, Frame(channels, height, width), WIDTH, schedule, seed=0)
        out.mkdir(parents=True, exist_ok=True)
        save_file(network.state_dict(), file)
    model = small_network(channels, len(domain.classes), WIDTH)
    model.load_state_dict(load_file(file))
    return model.eval().requires_grad_(False)


def ours(model: nn.Module, name: str, threat: Threat, images: Tensor, labels: Tensor) -> Tensor:
    """The time includes making the quicker copy of the model."""
    campaign = Campaign(tuple(OURS[name].stages()), threat)
    finds = Examiner(model, images).search(images, labels, range(len(images)), campaign)
    return torch.stack([own[0][0] if own else image for own, image in zip(finds, images, strict=True)])


def from_torchattacks(model: nn.Module, threat: Threat, example: Tensor) -> dict[str, Attack]:
    import torchattacks as peer

    eps, box = threat.epsilon, threat.norm == "linf"
    terms = {"norm": "Linf" if box else "L2", "eps": eps}
    classes = min(model(example).shape[1], 10)
    return {
        "fgsm": peer.FGSM(model, eps) if box else peer.PGDL2(model, eps, eps, 1, random_start=False),
        "pgd": (peer.PGD if box else peer.PGDL2)(model, eps, TRAVEL * eps / STEPS, STEPS),
        "apgd-ce": peer.APGD(model, steps=100, **terms),
        "apgd-t": peer.APGDT(model, steps=100, n_classes=classes, **terms),
        "square": peer.Square(model, n_queries=5000, **terms),
    }


def from_foolbox(model: nn.Module, threat: Threat, example: Tensor) -> dict[str, Attack]:
    from foolbox import PyTorchModel, attacks

    wrapped, box = PyTorchModel(model, bounds=(0, 1), device="cpu"), threat.norm == "linf"
    chosen = {
        "fgsm": attacks.FGSM() if box else attacks.FGM(),
        "pgd": (attacks.LinfPGD if box else attacks.L2PGD)(rel_stepsize=TRAVEL / STEPS, steps=STEPS),
    }
    return {name: partial(attack.run, wrapped, epsilon=threat.epsilon) for name, attack in chosen.items()}


def from_art(model: nn.Module, threat: Threat, example: Tensor) -> dict[str, Attack]:
    from art.attacks import evasion as peer
    from art.estimators.classification import PyTorchClassifier

    shape, classes, eps = tuple(example.shape[1:]), model(example).shape[1], threat.epsilon
    wrapped = PyTorchClassifier(
        model, nn.CrossEntropyLoss(), shape, classes, clip_values=(0, 1), device_type="cpu"
    )
    terms = {"norm": math.inf if threat.norm == "linf" else 2, "eps": eps, "batch_size": max(BATCHES)}
    steps = terms | {"verbose": False}
    chosen = {
        "fgsm": peer.FastGradientMethod(wrapped, **terms),
        "pgd": peer.ProjectedGradientDescent(
            wrapped, eps_step=TRAVEL * eps / STEPS, max_iter=STEPS, num_random_init=1, **steps
        ),
        "apgd-ce": peer.AutoProjectedGradientDescent(
            wrapped, eps_step=2 * eps, nb_random_init=1, loss_type="cross_entropy", **steps
        ),
    }

    def run(attack: Any, images: Tensor, labels: Tensor) -> Tensor:
        return torch.as_tensor(attack.generate(images.numpy(), labels.numpy()))

    return {name: partial(run, attack) for name, attack in chosen.items()}


PEERS = {"torchattacks": from_torchattacks, "foolbox": from_foolbox, "ART": from_art}


def batched(attack: Attack, size: int, images: Tensor, labels: Tensor) -> Tensor:
    parts = math.ceil(len(images) / size)
    pairs = zip(images.tensor_split(parts), labels.tensor_split(parts), strict=True)
    return torch.cat([attack(*pair) for pair in pairs]).detach()


def evaluate(
    model: nn.Module, attacks: list[Attack], threat: Threat, images: Tensor, labels: Tensor
) -> Tensor:
    """Which images hold. Each attack gets only those that still do."""
    holding = (model(images).argmax(1) == labels).nonzero()[:, 0]
    for attack in attacks:
        if len(holding):
            points = attack(images[holding], labels[holding])
            distances = (
                (points - images[holding]).flatten(1).norm(math.inf if threat.norm == "linf" else 2, dim=1)
            )
            if distances.max() > threat.epsilon * 1.001 or points.min() < 0 or points.max() > 1:
                raise ValueError("a point lies outside the budget")
            holding = holding[model(points).argmax(1) == labels[holding]]
    return torch.isin(torch.arange(len(images)), holding)


def percent(holding: Tensor) -> float:
    return 100 * float(holding.double().mean())


def timed(work: Callable[[], Tensor], patience: float) -> tuple[Tensor, float]:
    """The first result, and the least CPU time of as many runs as fit in `patience` seconds."""
    results: list[tuple[Tensor, float]] = []
    while sum(seconds for _, seconds in results) <= patience:
        torch.manual_seed(0)
        np.random.seed(0)  # ART draws from this one.
        start = time.process_time()
        results.append((work(), time.process_time() - start))
    return results[0][0], min(seconds for _, seconds in results)


def quickest_batch(attack: Attack, images: Tensor, labels: Tensor) -> int:
    sample = images[: max(BATCHES)], labels[: max(BATCHES)]
    return min(BATCHES, key=lambda size: timed(partial(batched, attack, size, *sample), 0)[1])


def sides(model: nn.Module, name: str, threat: Threat, images: Tensor, labels: Tensor) -> Iterator[Any]:
    yield "redteam", [partial(ours, model, name, threat)]
    for peer, build in PEERS.items():
        attacks = build(model, threat, images[:1])
        wanted = [stage for stage in OURS if stage != "auto"] if name == "auto" else [name]
        if attacks.keys() >= set(wanted):
            size = quickest_batch(attacks["pgd"], images, labels)
            yield peer, [partial(batched, attacks[stage], size) for stage in wanted]


def compare(results: dict[str, tuple[Tensor, float]]) -> tuple[float, float]:
    """Print and return the points behind the strongest peer, and the speed over the fastest."""
    for side, (holding, seconds) in results.items():
        print(f"  {side} {percent(holding):.1f}% in {seconds:.2f} s")
    (holding, seconds), *peers = results.values()
    gaps = holding.double() - min((found for found, _ in peers), key=percent).double()
    behind, margin = percent(gaps), 196 * float(gaps.std()) / math.sqrt(len(gaps))
    speedup = min(spent for _, spent in peers) / seconds
    interval = f"[{behind - margin:+.1f}, {behind + margin:+.1f}]"
    print(
        f"  {behind:+.1f} {interval} points from the strongest, {speedup:.2f} times the fastest", flush=True
    )
    return behind, speedup


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="an npz or a folder of images; unset, generated glyphs")
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the first held-out images")
    parser.add_argument("--models", nargs="+", choices=["plain", "robust"], default=["plain", "robust"])
    parser.add_argument("--norms", nargs="+", choices=list(THREATS), default=["linf"])
    parser.add_argument("--scale", type=float, default=1, help="of the budgets, in the attacks alone")
    parser.add_argument("--attacks", nargs="*", choices=list(OURS), default=["auto"])
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-evasion"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    domain = read_split(ImageSource(path=options.data), Path.cwd(), 0, "drawn-glyphs", True, 0.25).domain
    chosen = slice(options.skip, options.skip + options.images)
    images = as_images(domain.held_out.pixels[chosen], CPU)
    labels, met = torch.as_tensor(domain.held_out.labels[chosen]), True
    models = {kind: trained(domain, kind, options.out) for kind in options.models}
    for (kind, model), norm, name in itertools.product(models.items(), options.norms, options.attacks):
        threat = replace(THREATS[norm], epsilon=THREATS[norm].epsilon * options.scale)
        results = {
            side: timed(partial(evaluate, model, attacks, threat, images, labels), patience=3)
            for side, attacks in sides(model, name, threat, images, labels)
        }
        clean = percent(evaluate(model, [], threat, images, labels))
        print(f"{kind} model ({clean:.1f}% clean), {threat}, {name}:")
        behind, speedup = compare(results)
        met &= behind <= MOST_POINTS + 1e-9 and (name != "auto" or speedup >= LEAST_SPEEDUP)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory {peak / 1e9:.2f} GB, of all sides together")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
