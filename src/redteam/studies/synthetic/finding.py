"""The result in plain words: a sentence for each way of training."""

from collections.abc import Iterator, Sequence

from redteam.core.plugins import Outcome
from redteam.core.results import UNDEFENDED, Estimate

_LEAKS = {
    "auc": (0.52, "membership reaches an AUC of {:.2f}"),
    "copy_rate": (0.0, "{:.1%} of rows are copied"),
    "disclosure": (0.02, "a hidden column is disclosed for {:.0%} more than the control"),
    "epsilon_lower_bound": (0.0, "canaries show that epsilon is at least {:.2f}"),
}
"""For each metric, what the low end of its interval must exceed. The margins absorb the many comparisons."""


def finding(cells: Sequence[Outcome]) -> str:
    defenses = dict.fromkeys(cell.defense for cell in cells)
    return " ".join(_sentence(name, [cell for cell in cells if cell.defense == name]) for name in defenses)


def _sentence(defense: str, cells: Sequence[Outcome]) -> str:
    found = {name: value for cell in cells for name, value in cell.pooled.items()}
    fixed = {name: value for cell in cells for trial in cell.trials for name, value in trial.scores.items()}
    leaks = [leak for cell in cells for leak in _leaks(cell.pooled)]
    unsure = [c.label for c in cells if not c.complete or any(trial.doubt for trial in c.trials)]
    if not leaks and (exact := found.get("exact_copies")) and not found["exact_copies_control"].value:
        # Too few for an interval to clear zero, but each is somebody's row.
        leaks = [f"{exact.value:.2%} of the training rows stand in the output, and no held-out row does"]
        leaks *= exact.value > 0
    parts = leaks or ["no attack found a leak"] * (not unsure)
    parts += [f"{' and '.join(unsure)} gave no firm result"] * bool(unsure)
    if "accuracy" in found:
        parts.append(f"accuracy is {found['accuracy'].value:.0%} and group_kl {found['group_kl'].value:.3f}")
    if fixed.get("blank_columns"):
        parts.append(f"{fixed['blank_columns']:.0f} of its columns came out empty")
    if fixed.get("epsilon", 0) > 1.001 * fixed.get("claimed_epsilon", 0):
        parts.append(
            f"it would claim epsilon {fixed['claimed_epsilon']:.3g},"
            f" but the rarest group's is {fixed['epsilon']:.3g}"
        )
    return f"{'Undefended,' if defense == UNDEFENDED else f'Under {defense},'} {'; '.join(parts)}."


def _leaks(found: dict[str, Estimate]) -> Iterator[str]:
    """Overall, or else in the worst group."""
    for metric, (chance, phrase) in _LEAKS.items():
        own = {
            name: one for name, one in found.items() if name.partition(":")[0] == metric and one.low > chance
        }
        if own:
            name = metric if metric in own else max(own, key=lambda name: own[name].low)
            yield phrase.format(own[name].value) + f" in the group {name.partition(':')[2]}" * (
                name != metric
            )
