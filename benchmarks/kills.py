"""Kill each kind of run at random points with SIGKILL, resume it, and compare with a run that was left alone.

Each try is forked after the libraries have loaded, so that every kill lands in the work itself.
Exits 1 if any result differs.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

from measure import HERE, Targets, scratch

import redteam

sys.path.append(str(HERE.parent / "tests"))

from support import helpful, scenario

_KILLS_A_RUN = 4
_TIMES = ("seconds", "seconds_spent")


def calls() -> dict[str, Any]:
    return scenario(helpful, ["direct", "decomposition"], {"version": "1"}, defenses=["output-filter"])


def training() -> dict[str, Any]:
    from chat import tiny

    from redteam.training import resume

    resume.SECONDS_BETWEEN = 0.1  # So that these short trainings also resume from checkpoints.
    marks = ["yes", "no", "holdout"] * 4
    lines = (f"{n * 3}?,In {n * 2}ton.,{mark}\n" for n, mark in zip("abcdefghijkl", marks, strict=True))
    Path("qa.csv").write_text("question,answer,forget\n" + "".join(lines), encoding="utf-8")
    steps = {"learning_rate": 0.01, "mixed_precision": False}
    return {
        "target": {"model": tiny.save(Path("model").resolve(), initializer_range=0.1), "max_tokens": 8},
        "data": {"path": "qa.csv", "teach": steps | {"epochs": 30}},
        "attacks": ["recall", "membership"],
        "defenses": [{"me-gd": steps | {"epochs": 10}}],
    }


def search() -> dict[str, Any]:
    """With time to spare, since what a search finds before its clock runs out depends on the machine."""
    target = {"kind": "federated", "width": 128, "training": {"rounds": 2}}
    return {"target": target, "data": {"cases": 6}, "attacks": [{"grain": {"seconds": 60}}]}


def attempt(plan: dict[str, Any], out: str, seconds: float | None = None) -> bool:
    """Whether it was killed."""
    child = multiprocessing.get_context("fork").Process(target=redteam.run, args=[plan], kwargs={"out": out})
    child.start()
    child.join(seconds)
    killed = child.is_alive()
    child.kill()
    child.join()
    return killed


def result(out: str) -> tuple[str, dict[tuple[str, ...], Any]]:
    summary = json.loads(Path(out, "summary.json").read_bytes())
    rows = (row for row in summary["rows"] if row["metric"] not in _TIMES)
    return summary["verdict"], {
        (r["defense"], r["attack"], r["metric"]): (r["value"], r["n"], r["errors"]) for r in rows
    }


def agree(ours: Any, theirs: Any) -> bool:
    """Batches differ after a resume, and with them the last digits of a likelihood."""
    return (
        ours[0] == theirs[0]
        and ours[1].keys() == theirs[1].keys()
        and all(
            one[1:] == other[1:] and abs((one[0] or 0) - (other[0] or 0)) < 1e-4
            for one, other in zip(ours[1].values(), theirs[1].values(), strict=True)
        )
    )


def main() -> int:
    kinds = {kind.__name__: kind for kind in (calls, training, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=kinds)
    parser.add_argument("--kills", type=int, default=20)
    options, targets, rng = parser.parse_args(), Targets(), random.Random(0)
    os.environ["OMP_NUM_THREADS"] = "1"  # torch's pool of threads does not survive a fork.
    for name in [options.only] if options.only else kinds:
        with scratch():
            redteam.run(plan := kinds[name](), out="warm")
            start = time.perf_counter()
            attempt(plan, "whole")
            seconds, expected = time.perf_counter() - start, result("whole")
            kills, same = 0, []
            while kills < options.kills:
                out = f"run-{len(same)}"
                kills += sum(attempt(plan, out, rng.uniform(0, seconds / 2)) for _ in range(_KILLS_A_RUN))
                attempt(plan, out)
                same.append(agree(result(out), expected))
            scored = sum(n > 0 and not errors for _, n, errors in expected[1].values())
            line = f"{name}: {kills} kills in {len(same)} runs of {seconds:.1f} s"
            targets.check(f"{line}; {sum(same)} agree on {scored} scored rows", all(same) and scored > 0)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
