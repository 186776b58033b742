"""Every attack, defense, study, reader and report, on a small input and on one ten times its size.

The targets are functions and tiny random models, so the time is the toolkit's own. Times are CPU seconds of
one warm process, with a fresh seed for each run. A plugin's line covers planning, fitting, its own cells and
the store. A study's line is a whole `redteam.run`, with its controls, utility and reports. It is also run by
the command line, which must give the same rows.

Ten times the input may take 15 times as long, or 150 times for a method that compares every pair. A small
time counts as at least 0.02 s, and a miss is timed again, where the lesser times count.
Exits 1 on a miss, on a failed case, or if a registered plugin has no scenario.
"""

import argparse
import gc
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from measure import HERE, REDTEAM, Targets, scratch

import redteam
from redteam import api
from redteam.core import registry
from redteam.scenario.plan import Cell
from redteam.scenario.planner import load

# The root is for tests.gradients, which gradients.py hides.
sys.path += [str(HERE.parent / "tests"), str(HERE.parent)]

from sweep_files import READERS, REPORTS, Setup, Work, anonymized, plain_text
from sweep_plugins import BENCHES, SIZE, STUDIES, Bench, function, save_models, shortcuts

LINEAR, QUADRATIC, FLOOR = 15, 150, 0.02


@dataclass(frozen=True)
class Job:
    kind: str
    name: str
    setup: Setup
    size: int
    unit: str
    most: int = LINEAR


def scenario_of(bench: Bench, attacks: dict, defenses: dict, size: int, seed: int) -> dict:
    def entries(plugins: dict) -> list[dict]:
        return [
            {name.rpartition("/")[2]: {key: size if value is SIZE else value for key, value in own.items()}}
            for name, own in plugins.items()
        ]

    keys = {"seed": seed, "attacks": entries(attacks), "defenses": entries(defenses)}
    return bench.build(size, seed) | keys


def scored(errors: list[str | None]) -> int:
    if failed := next(filter(None, errors), None if errors else "it has no case"):
        raise RuntimeError(failed)
    return len(errors)


def plugin(bench: Bench, attack: dict, defense: dict, size: int, seed: int) -> Work:
    scenario = scenario_of(bench, attack, defense, size, seed)

    def is_own(cell: Cell) -> bool:
        defended, honest = bool(defense.keys() - {"none"}), bench.honest and bool(defense)
        wanted = (bool(cell.stack.layers), cell.honest) == (defended, honest)
        return not cell.control and (wanted or (bench.whole and cell.honest))

    def work() -> int:
        plan, manner = load(scenario), api.Manner(tempfile.mkdtemp(dir="."))
        plan = replace(plan, cells=list(filter(is_own, plan.cells)))
        # The reports cost the same for any plugin, and would hide its growth.
        with api.open_store(plan, manner) as store, patch.object(api, "write_reports"), shortcuts():
            api.run_plan(plan, store, manner)
            return scored(
                [trial.error for cell in store.manifest().cells for trial in store.trials(cell.key)]
            )

    return work


def whole(scenario: dict) -> redteam.Result:
    result = redteam.run(scenario, out=tempfile.mkdtemp(dir="."))
    scored(list(result.trials.error.fillna("")))
    return result


def study(bench: Bench, size: int, seed: int) -> Work:
    scenario = scenario_of(bench, bench.attacks, bench.defenses, size, seed)
    return lambda: len(whole(scenario).trials)


def jobs() -> Iterator[Job]:
    for bench in BENCHES:
        for name, options in bench.attacks.items():
            setup = partial(plugin, bench, {name: options}, {})
            yield Job("attack", name, setup, bench.size, bench.unit, QUADRATIC if bench.quadratic else LINEAR)
        for name, options in bench.defenses.items():
            attack = {bench.probe: {}} if bench.probe else dict([next(iter(bench.attacks.items()))])
            yield Job(
                "defense", name, partial(plugin, bench, attack, {name: options}), bench.size, bench.unit
            )
    for name, bench in STUDIES.items():
        most = QUADRATIC if bench.quadratic else LINEAR
        yield Job("study", name, partial(study, bench), bench.size, bench.unit, most)
    yield from (Job("reader", name, *rest) for name, rest in READERS.items())
    yield from (Job("report", *entry) for entry in REPORTS)


def forgotten() -> list[str]:
    # The study `release` is `redteam anonymize`.
    timed = {(job.kind, job.name) for job in jobs()} | {("study", "release")}
    groups = {"attack": "attacks", "defense": "defenses", "study": "studies"}
    return [f"{k} {n}" for k, group in groups.items() for n in registry.names(group) if (k, n) not in timed]


def once(job: Job, size: int, seeds: random.Random) -> tuple[float, int]:
    work = job.setup(size, seeds.randrange(10**6))
    # Each unloading of a model collects garbage, and would walk all that earlier jobs left.
    gc.collect()
    gc.freeze()
    start = time.process_time()
    count = work()
    return time.process_time() - start, count


def grow(job: Job, seeds: random.Random, targets: Targets) -> None:
    imported = len(sys.modules)
    small, _ = once(job, job.size, seeds)
    if len(sys.modules) > imported:
        small, _ = once(job, job.size, seeds)
    large, count = once(job, 10 * job.size, seeds)
    if large > job.most * max(small, FLOOR):
        small = min(small, once(job, job.size, seeds)[0])
        large = min(large, once(job, 10 * job.size, seeds)[0])
    targets.check(
        f"{job.kind:8}{job.name:22}{small:6.3f} s {large:7.3f} s {large / small:5.1f}x"
        f" {1000 * large / count:9.3f} ms a case; {job.size:,} {job.unit}; target {job.most}x",
        large <= job.most * max(small, FLOOR),
    )


def apart(*arguments: str) -> str:
    """Its cost, measured by a small process: a child's peak memory starts from its parent's."""
    script = "import sys, measure; print(measure.measure(sys.argv[1:], codes=(0, 1, 3)))"
    return subprocess.check_output([sys.executable, "-c", script, *REDTEAM, *arguments], text=True).strip()


def command_line(name: str, seed: int, targets: Targets) -> None:
    def rows(summary: dict) -> list[dict]:
        return [row for row in summary["rows"] if "seconds" not in row["metric"]]

    if name == "release":
        file, options = plain_text(100, seed), ["--attribute", "city", "--model", function("reader")["model"]]
        cost = apart("anonymize", file, *options, "--no-mask", "--out", "cli.txt")
        anonymized(file, mask=False, out="api.txt", run_folder="api")
        same = Path("cli.txt").read_bytes() == Path("api.txt").read_bytes() != Path(file).read_bytes()
    else:
        bench = STUDIES[name]
        scenario = scenario_of(bench, bench.attacks, bench.defenses, bench.size, seed)
        Path("study.yaml").write_text(json.dumps(scenario), encoding="utf-8")
        cost = apart("scenario", "run", "study.yaml", "--out", name)
        same = rows(json.loads(Path(name, "summary.json").read_bytes())) == rows(whole(scenario).json)
    targets.check(f"command {name:22}{cost}; the same rows as from Python", same)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="a name, a kind such as reader, or a unit")
    parser.add_argument("--scale", type=int, default=1, help="multiplies both sizes")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options, targets = parser.parse_args(), Targets()
    if missing := forgotten():
        sys.exit(f"add a scenario to sweep_plugins.py for: {', '.join(missing)}")
    seeds = random.Random(options.seed)
    steps = [
        (job.kind, job.name, job.unit, partial(grow, replace(job, size=job.size * options.scale), seeds))
        for job in jobs()
    ] + [("command", name, "", partial(command_line, name, options.seed)) for name in [*STUDIES, "release"]]
    if unknown := set(options.only or ()).difference(*(step[:3] for step in steps)):
        parser.error(f"--only: nothing is named {', '.join(sorted(unknown))}")
    print(f"seed {options.seed}; each line: small, large, growth, the large time for each case")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), str(HERE.parent / "tests")])
    with scratch():
        save_models(options.seed)
        for kind, name, unit, step in steps:
            if not options.only or {kind, name, unit} & set(options.only):
                try:
                    step(targets)
                except Exception as error:
                    targets.check(f"{kind:8}{name:22}not timed: {error!r}", False)
    gc.unfreeze()
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
