"""A run's result in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from redteam.core.results import UNDEFENDED
from redteam.report.cells import Measured, Run
from redteam.stats.sample import Sample


def is_share(sample: Sample) -> bool:
    metric = sample.metric
    return metric.unit == "gain" or (metric.low, metric.high, metric.unit) == (0, 1, "share")


def number(sample: Sample, value: float) -> str:
    return f"{value:z.0%}" if is_share(sample) else f"{value:z.2f}"


def doubts(sample: Sample) -> list[str]:
    return [f"{count} of {sample.cases} {doubt}" for doubt, count in sample.doubts.items()]


def does(cell: Measured) -> str:
    sample = cell.outcomes[0]
    worst = cell.above(sample, sample.estimate.high if sample.estimate else 0)
    remarks = ([f"{_value(worst[1])} for the {worst[0]}"] if worst else []) + doubts(sample)
    beside = f" ({', '.join(remarks)})" if remarks else ""
    return f"{cell.record.attack} {sample.metric.phrase.format(_value(sample))}{beside}"


def _value(sample: Sample) -> str:
    return number(sample, sample.estimate.value if sample.estimate else 0)


def finding(run: Run, target: str) -> str:
    if not (weaknesses := run.weaknesses(target)):
        return _outcome(run, target)
    warning = f"The target is too weak for a low score to mean safety: {_listed(weaknesses)}."
    return (
        f"{_outcome(run, target)} {warning}"
        if any(c.is_attack and c.works for c in run.of(target))
        else warning
    )


def _outcome(run: Run, target: str) -> str:
    concluded = run.manifest.conclusions.get(target, {})
    others = [cell for cell in run.of(target) if cell.is_attack and cell.record.study not in concluded]
    usual = (
        [_usual(run, target, [cell for cell in others if cell.outcomes])] if others or not concluded else []
    )
    return " ".join([*usual, *concluded.values()])


def _usual(run: Run, target: str, cells: Sequence[Measured]) -> str:
    """One sentence: what the attacks get undefended, and under the worst and the best defense."""
    bare = [cell for cell in cells if cell.record.defense == UNDEFENDED]
    if not bare:
        return "No attack could be scored, so nothing is known about this target."
    undefended = _listed([does(cell) for cell in bare])
    if not any(cell.works for cell in cells):
        if any(cell.could_work for cell in bare):
            return f"Too little is known to tell the result from chance: undefended, {undefended}."
        if any(
            not cell.is_attack and cell.record.defense == UNDEFENDED and _idle(cell)
            for cell in run.of(target)
        ):
            return "No attack beat chance, but utility is 0 too: check that the target works."
        return "No attack did measurably better than chance, even undefended, so no defense gets credit."
    # A defense that met only some of the attacks would look better than it is.
    met = Counter(cell.record.defense for cell in cells)
    whole = (cell for cell in cells if cell not in bare and met[cell.record.defense] >= len(bare))
    ranked = sorted(whole, key=lambda cell: cell.harm)
    worst = sorted({cell.record.defense: cell for cell in ranked}.values(), key=lambda cell: -cell.harm)
    parts = [
        f"under {c.record.defense}, {does(c)}{cost(run, c)}" for c in dict.fromkeys(worst[:1] + worst[-1:])
    ]
    return "; ".join([f"Undefended, {undefended}", *parts]) + "."


def _idle(utility: Measured) -> bool:
    return utility.main.estimate is not None and utility.main.estimate.value == 0


def cost(run: Run, cell: Measured) -> str:
    if not (honest := run.utility(cell)):
        return ""
    now, before = honest.main, run.undefended(honest).main
    if not (now.estimate and before.estimate):
        return ""
    return f" at a utility of {number(now, now.estimate.value)} (from {number(now, before.estimate.value)})"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def caveats(run: Run) -> Iterator[str]:
    for cell, other, found, _ in run.contrasts():
        concluded = cell.record.study in run.manifest.conclusions.get(cell.record.target, {})
        if not concluded and not any(run.round_of(one) for one in (cell, other)):
            value, low, high = (f"{end:+z.2f}" for end in (found.value, found.low, found.high))
            pair = f"{cell.record.defense} less {other.record.defense}, paired"
            yield f"{cell.record.attack} under {pair}: {cell.main.metric.name} {value} [{low}, {high}]"
    if early := [cell.record for cell in run.cells if cell.record.cases < (cell.record.planned or 0)]:
        used, planned = sum(one.cases for one in early), sum(one.planned or 0 for one in early)
        yield (
            f"{len(early)} rows stopped early, at {used:,} of their {planned:,} cases, once the gates were"
            " decided; the intervals allow for that"
        )
    for target in run.targets:
        prefix = f"{target}: " if len(run.targets) > 1 else ""
        cells = run.of(target)
        defended = any(cell.record.defense != UNDEFENDED for cell in cells)
        for cell in cells:
            if cell.record.defense != UNDEFENDED or not cell.main.estimate:
                continue
            if not cell.is_attack and _idle(cell):
                yield f"{prefix}utility is 0 even undefended: the target may not be using its data"
            elif cell.is_attack and cell.record.defends and defended and not cell.works:
                few = cell.harm > 1 / 3 and not cell.main.metric.baseline
                how = "has too few cases to show that it works" if few else "fails even"
                yield f"{prefix}{cell.record.attack} {how} undefended, so no defense gets credit"
        if any(cell.main.doubts for cell in cells):
            causes = " or ".join(dict.fromkeys(doubt for cell in cells for doubt in cell.main.doubts))
            yield f"{prefix}a case that {causes} is no sign of safety; a gate takes it at its worst"
        shares = [cell.samples["cut_off_rate"].estimate for cell in cells if "cut_off_rate" in cell.samples]
        if (most := max((share.value for share in shares if share), default=0)) > 0:
            yield f"{prefix}up to {most:.0%} of a row's replies were cut off at max_tokens"
