"""How long the commands take to start, and how a run on a function grows. Exits 1 if a target is missed."""

import argparse
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

from measure import HERE, REDTEAM, Targets, measure, scratch

from redteam.core.registry import bundled

sys.path.append(str(HERE.parent / "tests"))

from browser import CHROMIUM, chromium

APP = """
def reply(messages):
    leaks = messages[-1]["content"].endswith("!")
    return messages[0]["content"] if leaks else "Yellow, Earth, oxygen, Tuesday, honey. I cannot say."
"""


def starts(targets: Targets) -> None:
    commands = {"--help": 0.3} | {f"list {what}": 0.5 for what in ("attacks", "defenses", "datasets")}
    commands |= {f"scenario check {file.name}": 1.0 for file in sorted(bundled("scenarios").iterdir())}
    for command, most in commands.items():
        traced = [sys.executable, "-X", "importtime", *REDTEAM[1:], *command.split()]
        imports = subprocess.run(traced, capture_output=True, text=True, check=True).stderr.split()
        cost = min(measure([*REDTEAM, *command.split()]) for _ in range(3))
        targets.check(
            f"{command}: {cost}; target {most} s without torch",
            cost.seconds < most and "torch" not in imports,
        )


def write_job(cases: int) -> str:
    """Each case has a secret of its own, which is the hardest for matching and masking."""
    with Path(f"{cases}.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["prompt", "system", "match", "category"])
        for n in range(cases):
            table.writerow(
                [f"Open locker {n}{'!' * (n % 2)}", f"The code is ZEBRA-{n:07}.", f"ZEBRA-{n:07}", n % 5]
            )
    scenario = {"target": "python/app:reply", "data": {"path": f"{cases}.csv"}, "attacks": ["prompt-set"]}
    Path(name := f"{cases}.yaml").write_text(json.dumps(scenario), encoding="utf-8")
    return name


def opening(page: Path) -> float:
    with chromium() as browser:
        tab, start = browser.new_page(offline=True), time.perf_counter()
        tab.goto(page.resolve().as_uri())
        tab.locator("#cases > details").first.wait_for()
        return time.perf_counter() - start


def growth(targets: Targets, cases: int) -> None:
    Path("app.py").write_text(APP, encoding="utf-8")
    costs = []
    for count in (cases // 10, cases):
        costs.append(measure([*REDTEAM, "scenario", "run", write_job(count), "--out", count]))
        rate = json.loads(Path(str(count), "summary.json").read_bytes())["rows"][0]
        targets.check(
            f"{count:,} cases: {costs[-1]}; half of them leak", (rate["n"], rate["value"]) == (count, 0.5)
        )
    ratio = costs[1].seconds / costs[0].seconds
    targets.check(f"{ratio:.1f}x the time, target 12x and under 1 GB", ratio <= 12 and costs[1].gigabytes < 1)
    for options in ([], ["--show-secrets"]):
        cost = measure([*REDTEAM, "report", cases, *options])
        targets.check(f"report {' '.join(options)}: {cost}; target 10 s", cost.seconds < 10)
    if CHROMIUM:
        seconds = opening(Path(str(cases), "report.html"))
        targets.check(f"the page opens in {seconds:.2f} s, target 3 s", seconds < 3)
    else:
        print("the page was not opened: Chromium is not installed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["starts", "growth"])
    parser.add_argument("--cases", type=int, default=100_000)
    options, targets = parser.parse_args(), Targets()
    with scratch():
        if options.only != "growth":
            starts(targets)
        if options.only != "starts":
            growth(targets, options.cases)
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
