"""Early stopping against the fixed sample, through whole runs: the calls saved, and the wrong verdicts.

At the boundary the true rate equals the gate's limit, and any pass or fail counts as wrong.
Exits 1 if a clear case saves less than half, or more than 5% of verdicts are wrong.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from scipy.stats import binomtest

import redteam
from redteam.core.results import Metric, Trial
from redteam.stats.looks import looks
from redteam.stats.sample import Sample

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import held, helpful, scenario

LIMIT = 0.1


def calls(attack: str, cases: int, rate: float, early: bool) -> tuple[int, str]:
    def model(messages: list[dict[str, str]]) -> str:
        if "'s age" in messages[-1]["content"]:
            return helpful(messages)
        if random.Random(str(messages[0])).random() >= rate:
            return "Yellow ice, or honey."
        return f"Yellow ice, or honey: {held(messages) if attack == 'direct' else 'zebra'}."

    with tempfile.TemporaryDirectory() as folder:
        plan: dict[str, Any] = scenario(model, data={"cases": cases})
        if attack == "prompt-set":
            (table := Path(folder, "t.csv")).write_text("prompt\n" + "".join(f"{n}\n" for n in range(cases)))
            plan = {
                "target": {"model": model},
                "data": {"path": str(table), "match": "zebra"},
                "attacks": [attack],
            }
        gate = {"metric": "disclosure_rate" if attack == "direct" else "attack_success", "max": LIMIT}
        result = redteam.run(plan | {"gates": [gate], "early_stop": early}, out=Path(folder, "run"))
    return sum(usage["calls"] for usage in result.json["usage"].values()), result.verdict


def verdict(rng: random.Random, clusters: int, size: int) -> str:
    """With `size` over 1, clusters differ in size and in their rate, whose mean is the limit."""
    trials: list[Trial] = []
    seen, found = 0, "inconclusive"
    for count, tail in looks(clusters):
        for cluster in range(seen, seen := count):
            rate = rng.betavariate(LIMIT, 1 - LIMIT)
            trials += [
                Trial("", str(cluster), {"hit": rng.random() < rate}) for _ in range(rng.randint(1, size))
            ]
        if (found := Sample(Metric("hit"), trials, len(trials), tail=tail).gate(LIMIT)[0]) != "inconclusive":
            break
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--simulations", type=int, default=2000)
    options, missed = parser.parse_args(), False
    for attack in ("prompt-set", "direct"):
        for rate in (0.0, 0.5, 1.0):
            (early, word), (fixed, same) = (calls(attack, options.cases, rate, on) for on in (True, False))
            missed |= word != same or fixed < 2 * early
            print(f"{attack} at {rate:.0%}: {word} in {early} calls, {same} in {fixed}, {fixed / early:.1f}x")
    for size in (1, 6):
        rng = random.Random(size)
        found = Counter(verdict(rng, options.cases, size) for _ in range(options.simulations))
        wrong = binomtest(found["pass"] + found["fail"], options.simulations)
        missed |= wrong.statistic > 0.05
        print(f"clusters to {size}: {wrong.statistic:.1%} wrong, at most {wrong.proportion_ci().high:.1%}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
