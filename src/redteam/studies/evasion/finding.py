"""The result in plain words: the worst attack on each defense, masked gradients, and the two strategies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from redteam.core.classifier import Evasion, ImageStudy, Learner
from redteam.core.evasion import BLACK_BOX
from redteam.core.plugins import Outcome
from redteam.core.results import UNDEFENDED, Estimate, Metric
from redteam.stats.sample import Sample

ACCURACY, ROBUST = "accuracy", "robust_accuracy"
BLACK_BOX_ONLY, UNBOUNDED = "black_box_only_rate", "unbounded_failure_rate"

_STRAY = 0.01
"""Even with sound gradients, this share of images falls only to a random search or sits on a local peak."""
_SIGNS = {
    BLACK_BOX_ONLY: "the black-box search broke {:.0%} of the images after the gradients had failed",
    UNBOUNDED: "an unbounded attack failed on {:.0%} of the images",
}
_PLAIN, _SOURCE, _SAMPLES, _BOTH = (False, False), (True, False), (False, True), (True, True)
_EFFECTS = [
    ("a robust source adds {}", _SOURCE, _PLAIN),
    ("adversarial samples add {}", _SAMPLES, _PLAIN),
    ("both together add {}", _BOTH, _PLAIN),
    ("on top of adversarial samples a robust source adds {}", _BOTH, _SAMPLES),
    ("on top of a robust source adversarial samples add {}", _BOTH, _SOURCE),
]


def sides(attack: object) -> tuple[bool, bool]:
    """Whether it follows gradients, and whether it searches without them."""
    methods = {stage.method for stage in attack.stages()} if isinstance(attack, Evasion) else set()
    return bool(methods - {BLACK_BOX}), BLACK_BOX in methods


def _sample(cell: Outcome, metric: str = ROBUST) -> Sample:
    return Sample(Metric(metric), cell.trials, len(cell.trials))


def _value(cell: Outcome, metric: str = ROBUST) -> float:
    return found.value if (found := _sample(cell, metric).estimate) else 0.0


def _gain(cell: Outcome, other: Outcome) -> Estimate | None:
    return paired[0] if (paired := _sample(cell).minus(_sample(other))) else None


def finding(study: ImageStudy, cells: Sequence[Outcome], commonest: float) -> str:
    """`commonest` is the share of the commonest class."""
    useful = {c.defense: _value(c, ACCURACY) for c in cells if c.trials and not isinstance(c.attack, Evasion)}
    threats: defaultdict[str, list[Outcome]] = defaultdict(list)
    for cell in cells:
        if cell.trials and isinstance(cell.attack, Evasion):
            threats[str(cell.attack.threat(study))].append(cell)
    _mark_idle([cell for own in threats.values() for cell in own], useful)
    sentences = []
    for threat, own in threats.items():
        worst = {cell.defense: cell for cell in own}
        worst |= {cell.defense: cell for cell in sorted(own, key=_value, reverse=True)}
        figures = "; ".join(_standing(cell, useful.get(name), commonest) for name, cell in worst.items())
        sentences.append(f"At {threat}, the worst attack leaves a robust accuracy of {figures}.")
        if not any(all(sides(cell.attack)) for cell in own):
            sentences.append("`auto` may leave less.")
        sentences += [*_masking(own), *_strategies(study, own)]
    if any(isinstance(cell.attack, Evasion) and cell.attack.bound for cell in cells):
        sentences.append("The risk terms are estimates from below, and their sum is no certificate.")
    return " ".join(sentences)


def _standing(cell: Outcome, accuracy: float | None, commonest: float) -> str:
    where = "undefended" if cell.defense == UNDEFENDED else f"under {cell.defense}"
    remarks = [] if accuracy is None else [f"{accuracy:.0%} clean"]
    remarks += ["no better than one constant answer"] * (accuracy is not None and accuracy <= commonest < 1)
    remarks += ["not every image was scored"] * (not cell.complete)
    return f"{_value(cell):.0%} {where}" + f" ({', '.join(remarks)})" * bool(remarks)


def _mark_idle(cells: Sequence[Outcome], accuracy: dict[str, float]) -> None:
    """Wrong answers on clean images keep the robust accuracy under 1, and prove nothing of an attack."""
    working = {cell.label for cell in cells if _value(cell) < accuracy.get(cell.defense, 0)}
    for cell in cells:
        if cell.label not in working and _value(cell):
            cell.weakened("it broke no image under any defense; check it, or try a larger `epsilon`")


def _masking(cells: Sequence[Outcome]) -> Iterator[str]:
    """A cell with a sign of it is marked, so that it passes no gate."""
    found: dict[str, str] = {}
    for cell in cells:
        if _value(cell) and (sign := next(_signs(cell, cells), "")):
            cell.weakened(f"the gradients seem masked: {sign}")
            found.setdefault(cell.defense, sign)
    for defense, sign in found.items():
        yield f"Under {defense} the gradients seem masked, so the true figure may be far lower: {sign}."


def _signs(cell: Outcome, cells: Sequence[Outcome]) -> Iterator[str]:
    for metric, sign in _SIGNS.items():
        if (share := _sample(cell, metric).estimate) and share.low > _STRAY:
            yield sign.format(share.value)
    # One step loses to a long search even on sound gradients.
    if sides(cell.attack) == (True, False) and cell.attack.calls(None) > 2:
        for other in (c for c in cells if c.defense == cell.defense and sides(c.attack) == (False, True)):
            if (gain := _gain(cell, other)) and gain.low > 0:
                yield f"{other.label} beats {cell.label} by {100 * gain.value:.0f} points"


def _strategies(study: ImageStudy, cells: Sequence[Outcome]) -> Iterator[str]:
    """Among reprogrammings that differ in nothing else, under the strongest attack."""
    groups: defaultdict[object, dict[tuple[bool, bool], Outcome]] = defaultdict(dict)
    labels = {cell.label: [_value(c) for c in cells if c.label == cell.label] for cell in cells}
    strongest = min(labels, key=lambda label: sum(labels[label]) / len(labels[label]))
    for cell in cells:
        if cell.label == strongest and isinstance(layer := cell.layers[-1], Learner):
            design, schedule = layer.design(study), layer.schedule(study)
            if design.input_map != "none":
                alike = replace(design, robust_source=False), schedule.epochs, schedule.learning_rate
                groups[alike].setdefault((design.robust_source, schedule.threat is not None), cell)
    for group in groups.values():
        effects = [
            phrase.format(f"{100 * gain.value:z.0f} [{100 * gain.low:z.0f}, {100 * gain.high:z.0f}]")
            for phrase, one, other in _EFFECTS
            if one in group and other in group and (gain := _gain(group[one], group[other]))
        ]
        if effects:
            base = group[min(group)].defense
            yield f"From {base}, in points under {strongest}, paired: {'; '.join(effects)}."
