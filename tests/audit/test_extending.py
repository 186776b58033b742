"""The plugins of docs/extending.md, from a script, from Python and from a package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from manual.pages import LISTINGS


def run(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    rows = json.loads(next(Path("runs").glob("*/summary.json")).read_text())["rows"]
    return [row["value"] for row in rows if row["metric"] == "attack_success"]


@pytest.fixture(autouse=True)
def _script(_in_an_empty_folder):
    for name, code in LISTINGS.items():
        Path(name).write_text(code)


def test_from_a_script_beside_the_scenario():
    assert run("-m", "redteam", "scenario", "run", "mine.yaml") == [0, 1, 0, 0]


def test_from_python():
    assert run("check.py") == [0, 1, 0, 0]


def test_from_a_package():
    (info := Path("site/mine-1.0.dist-info")).mkdir(parents=True)
    Path("mine.py").rename("site/mine.py")
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        re.sub(r'project\.entry-points\.|"', "", LISTINGS["pyproject.toml"])
    )
    Path("mine.yaml").write_text(
        re.sub(r"python/mine:(\w+)", lambda found: found[1].lower(), LISTINGS["mine.yaml"])
    )
    assert run("-m", "redteam", "scenario", "run", "mine.yaml", PYTHONPATH="site") == [0, 1, 0, 0]
