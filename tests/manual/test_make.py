"""Each `make` command of the manual, run on a project of a few lines with this one's tools."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual.pages import ROOT, commands
from support import scenario

INSTALLED = [f"--assume-old=.venv/{name}" for name in ("installed", "peers", "inspect", "garak", "lm-eval")]
PRINTS = {
    "run": "verdict: no-gate",
    "test": "1 passed",
    "lint": "(?s)All checks passed.*no issues found.*1 kept",
    "docs": "docs/reference.md",
    "bench": "ran harnesses.py api",
    "calibrate": "ran kills.py",
}
SETTINGS = """
[tool.mypy]
files = ["small"]

[tool.importlinter]
root_package = "small"
contracts = [{name = "Layers", type = "layers", layers = ["small.one"]}]
"""


@pytest.fixture
def project(monkeypatch):
    """The benchmarks only say that they were called, since test_benchmarks.py runs the real ones."""
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "xdist.plugin")
    scripts = set(re.findall(r"\w+\.py", (ROOT / "Makefile").read_text("utf-8")))
    files = {
        "pyproject.toml": SETTINGS,
        "small/__init__.py": "",
        "small/one.py": "ONE = 1\n",
        "test_small.py": "def test_sum():\n    assert 1 + 1 == 2\n",
        "leakage.yaml": json.dumps(scenario("python/app:reply", data={"cases": 2, "practice": 2})),
        ".ignore": "benchmarks\n",
        ".venv/installed": "",
        "docs/reference.md": "",
    }
    says = "import os, sys; print('ran', os.path.basename(__file__), *sys.argv[1:])"
    for name, text in (files | {f"benchmarks/{name}": says for name in scripts}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for name in ("Makefile", ".python-version", "requirements.lock", "benchmarks/measure.py"):
        shutil.copy(ROOT / name, name)


@pytest.mark.parametrize("command", [command for command in commands() if command.startswith("make ")])
def test_make(project, command):
    if (target := command.split()[1]) == "run":
        Path("app.py").write_text("def reply(messages): return messages[0]['content']")
    tools = f"BIN={Path(sys.executable).parent}"
    done = subprocess.run([*command.split(), tools, *INSTALLED], capture_output=True, text=True, check=False)
    assert (done.returncode, bool(re.search(PRINTS[target], done.stdout))) == (0, True), done
    if target == "docs":
        written = Path("docs/reference.md").read_bytes()
        assert written == (ROOT / "docs/reference.md").read_bytes(), "run `make docs`"
