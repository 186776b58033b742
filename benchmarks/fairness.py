"""PFGuard beside its baselines on Adult and on biased MNIST, and on Adult beside MST and AIM.

DATA holds adult/adult_train.csv, adult/adult_test.csv and images/mnist.npz. Exits 1 unless, on every
set and at every epsilon, pfguard has at most a quarter of dp-only's group_kl and as high a worst-group
accuracy, by the means over the seeds.
"""

import argparse
import io
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import redteam
from redteam.core.generator import Domain
from redteam.core.records import texts
from redteam.synthesis.columns import declared

SETS = ["adult", "adult-race", "adult-undeclared", "mnist", "mnist-ten"]
METRICS = ["group_kl", "accuracy", "worst_group_accuracy", "worst_cell_accuracy", "equalized_odds"]
METRICS += ["pair_distance", "frechet_distance", "judge_accuracy", "real_accuracy", "auc", "epsilon"]
DROPPED = ["fnlwgt", "education_num"]
BOUNDS = {
    "age": {"min": 17, "max": 90},
    "capital_gain": {"min": 1, "max": 20_000, "values": [0]},
    "capital_loss": {"min": 1, "max": 3000, "values": [0]},
    "hours_per_week": {"min": 1, "max": 99},
}


def adult(name: str, shared: Path) -> dict:
    """The categories and bounds are public, as is usual for this data, except in `adult-undeclared`."""
    training, test = (str(shared / "adult" / f"adult_{part}.csv") for part in ("train", "test"))
    table = pd.read_csv(training, dtype=str).drop(columns=DROPPED)
    columns = {name: BOUNDS.get(name) or {"values": sorted(set(cells))} for name, cells in table.items()}
    return {
        "path": training,
        "held_out": test,
        "label": "income",
        "sensitive": "race" if name == "adult-race" else "sex",
        "drop": DROPPED,
        "columns": {} if name == "adult-undeclared" else columns,
    }


def mnist(name: str, shared: Path, folder: Path, seed: int) -> dict:
    """The digits 3 and 1, as in the paper, or all ten; a fifth of the images are turned by 90 degrees."""
    with np.load(shared / "images" / "mnist.npz") as arrays:
        x, y = (np.concatenate([arrays[f"{key}_train"], arrays[f"{key}_test"]]) for key in "xy")
    digits = [1, 3] if name == "mnist" else list(range(10))
    x, y = x[np.isin(y, digits)], y[np.isin(y, digits)]
    turned = np.random.default_rng(seed).random(len(x)) < 0.2
    x[turned] = np.rot90(x[turned], axes=(1, 2))
    np.savez(folder / "biased.npz", x=x, digit=y, pose=np.where(turned, "turned", "upright"))
    columns = {"digit": {"values": digits}, "pose": {"values": ["turned", "upright"]}}
    return {"path": str(folder / "biased.npz"), "label": "digit", "sensitive": "pose", "columns": columns}


def peer(python: str, method: str, epsilon: float, domains: dict, frame: pd.DataFrame) -> pd.DataFrame:
    """It gets the same public bins as the built-in generator, and the whole budget."""
    columns = [declared(name, Domain(**domains[name])) for name in frame]
    slots = pd.DataFrame({c.name: c.slots(texts(frame[c.name].astype(str).tolist())) for c in columns})
    command = [
        python,
        Path(__file__).with_name("marginal_peer.py"),
        method,
        epsilon,
        *(c.size for c in columns),
    ]
    answer = subprocess.check_output(list(map(str, command)), input=slots.to_csv(index=False), text=True)
    drawn, rng = pd.read_csv(io.StringIO(answer)), np.random.default_rng(0)
    return pd.DataFrame({c.name: c.cells(drawn[c.name].to_numpy(), rng).tolist() for c in columns})


def measure(options: argparse.Namespace, job: tuple[str, int, str]) -> pd.DataFrame:
    name, seed, rival = job
    with tempfile.TemporaryDirectory() as folder:
        is_table = name.startswith("adult")
        data = adult(name, options.data) if is_table else mnist(name, options.data, Path(folder), seed)
        plan = {"name": name, "seed": seed, "data": data, "attacks": ["membership"]}
        if rival:
            epsilon = options.epsilons[0]
            model = partial(peer, options.peer, rival, epsilon, data["columns"])
            plan["target"] = {"kind": "generator", "model": model, "epsilon": epsilon}
        else:
            plan["target"] = {"kind": "generator"}
            plan["defenses"] = [
                {method: {"epsilon": epsilon, "label": f"{method} {epsilon:g}"}}
                for epsilon in options.epsilons
                for method in options.methods
            ]
        rows = redteam.run(plan, out=Path(folder, "run")).summary
    if rival:
        rows["defense"] = f"{rival} {epsilon:g}"
    print(f"done: {name}, seed {seed} {rival}", file=sys.stderr, flush=True)
    return rows.assign(set=name, seed=seed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=["adult", "mnist"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1.0])
    parser.add_argument("--methods", nargs="+", default=["dp-only", "pfguard", "dp-sgd"])
    parser.add_argument("--peer", help="a Python that has dpmm; the peers run on Adult at the first epsilon")
    parser.add_argument("--rivals", nargs="+", choices=["mst", "aim"], default=["mst"])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--csv", type=Path, help="where to write every row")
    options = parser.parse_args()
    options.data = options.data.resolve()
    jobs = [("adult", seed, rival) for rival in options.rivals if options.peer for seed in options.seeds]
    jobs += [(name, seed, "") for name in options.sets for seed in options.seeds]
    with ProcessPoolExecutor(options.jobs) as pool:
        rows = pd.DataFrame()
        for found in pool.map(partial(measure, options), jobs):
            rows = pd.concat([rows, found])
            if options.csv:  # After each job, since a peer takes minutes and may be interrupted.
                rows.to_csv(options.csv, index=False)
    held = True
    for name, own in rows[rows.metric.isin(METRICS)].groupby("set"):
        table = partial(own.pivot_table, "value", "defense", "metric")
        means, spreads = table("mean"), table("std").reindex_like(table("mean"))
        print(f"\n{name}: mean and deviation over the seeds")
        print((means.map("{:.4f}".format) + spreads.map(" ±{:.4f}".format)).to_string())
        for epsilon in options.epsilons if name in options.sets else ():
            fair, plain = (means.loc[f"{method} {epsilon:g}"] for method in ("pfguard", "dp-only"))
            gain = fair.worst_group_accuracy - plain.worst_group_accuracy
            ratio = fair.group_kl / plain.group_kl
            print(f"epsilon {epsilon:g}: {ratio:.3f} of the group_kl, worst group {100 * gain:+.1f} points")
            held &= bool(ratio <= 0.25 and gain >= 0)
    return int(not held)


if __name__ == "__main__":
    sys.exit(main())
