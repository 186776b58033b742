"""Ray with two workers beside the local executor, as whole commands, on a function that only waits.

Exits 1 if the rows differ or the target is missed.
"""

import argparse
import json
import sys
from pathlib import Path

from measure import REDTEAM, Targets, measure, scratch
from scale import APP, write_job


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2400)
    parser.add_argument("--latency", type=float, default=0.05, help="seconds")
    options, targets = parser.parse_args(), Targets()
    waiting = f"import time\n{APP}".replace("    leaks =", f"    time.sleep({options.latency})\n    leaks =")
    with scratch():
        Path("app.py").write_text(waiting, encoding="utf-8")
        command, costs, rows = [*REDTEAM, "scenario", "run", write_job(options.cases)], {}, {}
        for name, more in {"local": [], "ray": ["--workers", 2]}.items():
            costs[name] = measure([*command, "--out", f"on-{name}", "--executor", name, *more])
            rows[name] = json.loads(Path(f"on-{name}", "summary.json").read_bytes())["rows"]
            print(f"{name}: {costs[name]}", flush=True)
    ratio = costs["local"].seconds / costs["ray"].seconds
    targets.check("the same rows", rows["local"] == rows["ray"])
    targets.check(f"{ratio:.2f}x, target 1.7x", ratio >= 1.7)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
