"""Whether the audit of generators has teeth: three trainers claim epsilon 1, and only one keeps to it.

Exits 1 unless every run fails the one that copies its rows and the one without noise, and none fails pfguard.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from ruamel.yaml import YAML

import redteam
from redteam.core.registry import bundled

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import row
from synthetic.trainers import Noiseless, copier

SCENARIOS = ["synthetic-data", "synthetic-images"]
TRAINERS = {
    "copier": ({"model": copier, "epsilon": 1}, []),
    "noiseless": ({}, [Noiseless(label="noiseless")]),
    "pfguard": ({}, ["pfguard"]),
}


def audit(job: tuple[str, str, int]) -> bool:
    name, trainer, seed = job
    target, defenses = TRAINERS[trainer]
    plan = YAML(typ="safe").load(bundled("scenarios") / f"{name}.yaml") | {"seed": seed, "gates": []}
    plan |= {"target": {"kind": "generator"} | target, "defenses": defenses}
    with tempfile.TemporaryDirectory() as folder:
        result = redteam.run(plan | {"attacks": ["membership", "canary-audit"]}, out=folder)
    auc, bound = (
        row(result, metric, defense=trainer if defenses else "none")["value"]
        for metric in ("auc", "epsilon_lower_bound")
    )
    print(
        f"{name}, {trainer}, seed {seed}: auc {auc:.3f}, epsilon >= {bound:.2f}, {result.verdict}", flush=True
    )
    return result.verdict == ("no-gate" if trainer == "pfguard" else "fail")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        return int(not all(list(pool.map(audit, product(SCENARIOS, TRAINERS, options.seeds)))))


if __name__ == "__main__":
    sys.exit(main())
