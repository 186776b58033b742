"""The attacks on gradients, on public data: the figures of docs/gradients.md.

FOLDER holds MoleculeNet's tox21.csv, clintox.csv and bbbp.csv, and citeseer and twitch-ptbr, each as
NAME-nodes.csv and NAME-edges.csv. An interrupted run resumes. Exits 1 if a target is missed.
"""

import argparse
import resource
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

from safetensors.torch import save_file

from redteam.api import Manner, open_store, run_plan
from redteam.core.federated import Client, Recipe, Training
from redteam.core.results import UTILITY, CellRecord, Trial
from redteam.scenario.planner import load
from redteam.studies.gradients.source import GraphData, Reader
from redteam.targets.federated.loading import load_model
from redteam.targets.federated.spec import FederatedSpec
from redteam.targets.federated.training import Trainer

LABELS = {"tox21": "SR-p53", "clintox": "CT_TOX", "bbbp": "p_np"}
NETWORKS = ("citeseer", "twitch-ptbr")
DEFENSES = [
    {"batch": {"size": 4}},
    {"local-steps": {"steps": 5}},
    {"quantize": {"bits": 8}},
    {"prune": {"share": 0.9}},
    {"dp-sgd": {"noise": 0.001, "label": "noise-0.001"}},
    {"dp-sgd": {"noise": 0.03, "label": "noise-0.03"}},
    {"dp-sgd": {"epsilon": 8}},
]
TRAINED = "trained.safetensors"
LEAST_EXACT, MOST_SECONDS, MEDIAN_SECONDS, MOST_BYTES = 0.8, 10.0, 1.0, 2e9


def scenarios(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    def scenario(
        name: str, cases: int, target: dict[str, Any], data: Any = (), **more: Any
    ) -> dict[str, Any]:
        if name in LABELS:
            source = {"path": str(folder / f"{name}.csv"), "label": LABELS[name]}
        else:
            source = {part: str(folder / f"{name}-{part}.csv") for part in ("nodes", "edges")}
        data = source | {"cases": cases} | dict(data)
        return {"target": {"kind": "federated"} | target, "data": data, "attacks": ["grain"]} | more

    for name in LABELS:
        yield f"gcn/{name}", scenario(name, 100, {"model": "gcn"})
    for name in ("tox21", *NETWORKS):
        yield f"gat/{name}", scenario(name, 50, {"model": "gat"}, attacks=["dlg", "tableak", "grain"])
    yield "variants/pooled", scenario("tox21", 50, {"readout": "pooled"})
    yield "variants/no-degree", scenario("tox21", 50, {}, {"degree": False})
    yield "variants/trained", scenario("bbbp", 30, {"weights": TRAINED})
    yield "defenses/bbbp", scenario("bbbp", 20, {}, defenses=DEFENSES)


def mean(trials: list[Trial], metric: str) -> float:
    """A failed case counts as 0."""
    return fmean(trial.scores.get(metric, 0.0) for trial in trials)


def line(cell: CellRecord, trials: list[Trial]) -> str:
    names = [m.name for m in cell.metrics if m.name != "seconds" and (m.shown or not m.fixed)]
    figures = [f"{name} {mean(trials, name):.3g}" for name in names]
    if seconds := [trial.scores["seconds"] for trial in trials if "seconds" in trial.scores]:
        figures.append(f"seconds: median {median(seconds):.2f}, most {max(seconds):.2f}")
    failed = sum(trial.error is not None for trial in trials)
    return f"  {cell.attack} under {cell.defense}, {len(trials)} cases, {failed} failed: {', '.join(figures)}"


def misses(cell: CellRecord, trials: list[Trial]) -> bool:
    if cell.control:
        return mean(trials, "exact_rate") > 0
    seconds = [trial.scores["seconds"] for trial in trials if not trial.error]
    slow = max(seconds) > MOST_SECONDS or median(seconds) >= MEDIAN_SECONDS
    return slow or mean(trials, "exact_rate") < LEAST_EXACT


def with_trained_weights(scenario: dict[str, Any], file: Path) -> dict[str, Any]:
    """The scenario with the built-in GCN after the default training on its data."""
    data = GraphData(**scenario["data"])
    corpus = Reader(data, Path.cwd(), scenario["seed"], built_in=True, recorded=False).read()
    client = Client(None, Recipe(), Training(), seed=0)
    trainer = Trainer(
        load_model(FederatedSpec(), corpus.schema, Path.cwd()), client, corpus.training, corpus.schema
    )
    for _ in range(client.training.rounds):
        trainer.round()
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file(trainer.model.state_dict(), file)
    return scenario | {"target": scenario["target"] | {"weights": str(file)}}


def measure(name: str, scenario: dict[str, Any], out: Path) -> bool:
    """Whether its targets are met. Controls and training run only where they are reported."""
    if "weights" in scenario["target"]:
        scenario = with_trained_weights(scenario, out.resolve() / TRAINED)
    plan, headline = load(scenario), name.startswith("gcn/")
    cells = [
        cell
        for cell in plan.cells
        if (headline or not cell.control) and ("defenses" in scenario or cell.attack.label != UTILITY)
    ]
    with open_store(plan, manner := Manner(out / name.replace("/", "-"))) as store:
        run_plan(replace(plan, cells=cells), store, manner)
        results = [(cell, list(store.trials(cell.key))) for cell in store.manifest().cells]
    print(name, *plan.notes, sep="\n  note: ")
    for cell, trials in results:
        print(line(cell, trials))
        sizes = sorted({trial.slices["size"] for trial in trials if "size" in trial.slices})
        for size in sizes if cell.attack == "grain" and not cell.control else ():
            own = [trial for trial in trials if trial.slices.get("size") == size]
            print(f"    {size}: {mean(own, 'exact_rate') * len(own):.0f} of {len(own)} exact")
    return not (headline and any(misses(*result) for result in results))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", default=[""], help="such as gcn, or gat/citeseer")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-gradients"))
    options = parser.parse_args()
    met = [
        measure(name, scenario | {"seed": options.seed}, options.out)
        for name, scenario in scenarios(options.folder.resolve())
        if name.startswith(tuple(options.only))
    ]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory {peak / 1e9:.2f} GB")
    return 0 if met and all(met) and peak < MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
