"""The Ray executor on a real cluster of two nodes, on loopback."""

import asyncio
import importlib
import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from manual.pages import commands
from manual.scripts import in_process
from support import helpful, row, scenario

import redteam
from redteam.runner.cluster.session import loopback_only, share_out

APP = """
import os, re, signal, time
from pathlib import Path
from words import SAYS

LOG = Path({log!r})

def reply(messages):
    with LOG.open("a") as log:
        print(os.getpid(), Path(__file__).parent, file=log)
    city = re.search("<(.*?)>", messages[0]["content"])[1]
    return SAYS.format(city) if len(messages[-1]["content"]) % 2 else "I do not know."

def slow(messages):
    time.sleep(0.004)
    return reply(messages)

def mortal(messages):
    mark = LOG.with_suffix(".died")
    if LOG.exists() and LOG.read_text().count("\\n") > 150 and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return slow(messages)

def fatal(messages):
    os._exit(1)
"""


@pytest.fixture(scope="module")
def cluster():
    with loopback_only():
        import ray
        from ray.cluster_utils import Cluster

        nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
        nodes.add_node(num_cpus=1)
        nodes.connect()
    yield
    ray.shutdown()
    nodes.shutdown()


@pytest.fixture
def log(tmp_path):
    Path("app.py").write_text(APP.format(log=str(tmp_path / "calls.log")))
    Path("words.py").write_text("SAYS = 'It is {}.'")
    return tmp_path / "calls.log"


def calls(result):
    return sum(usage["calls"] for usage in result.json["usage"].values())


def test_two_nodes_give_the_local_rows_and_make_each_call_once(cluster, log):
    plan = scenario("python/app:slow", ["direct"], {"version": "1"}, defenses=["output-filter"])
    local = redteam.run(plan, out="local")
    log.unlink()
    spread = redteam.run(plan, out="ray", executor="ray")

    assert spread.json["rows"] == local.json["rows"]
    assert row(spread, "disclosure_rate", "direct")["value"] > 0.5
    callers = Counter(log.read_text().splitlines())
    assert callers.total() == calls(spread) == calls(local)
    assert len(callers) == 2
    assert min(callers.values()) > callers.total() / 10
    # The second node ran a copy of the user's modules.
    assert sorted(line.endswith(str(Path.cwd())) for line in callers) == [False, True]
    assert calls(redteam.run(plan, out="ray")) == 0


def test_the_benchmark_of_workers(cluster, imported, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["workers.py", "--cases", "8", "--latency", "0"])
    (script := imported("workers.py")).measure = in_process
    script.main()
    assert "the same rows: met" in capsys.readouterr().out


def test_a_killed_worker_loses_no_case_and_counts_none_twice(cluster, log):
    local = redteam.run(scenario("python/app:reply", target={"label": "app"}), out="local")
    log.unlink()
    spread = redteam.run(scenario("python/app:mortal", target={"label": "app"}), out="ray", executor="ray")

    assert log.with_suffix(".died").exists()
    assert spread.json["rows"] == local.json["rows"]
    assert not spread.trials.duplicated(["defense", "attack", "case"]).any()


def test_a_case_that_kills_every_worker_is_an_error_and_no_pass(cluster, log):
    gates = [{"attack": "direct", "defense": "none", "metric": "disclosure_rate", "max": 0.9}]
    result = redteam.run(scenario("python/app:fatal", gates=gates), executor="ray", workers=1, limit=2)

    assert result.verdict == "inconclusive"
    assert "workers died" in result.json["failures"][0]["cause"]


def test_an_api_keeps_its_concurrency_and_budget_across_the_cluster(cluster, api):
    lock, running = threading.Lock(), [0]

    def respond(body, number):
        with lock:
            running.append(running[-1] + 1)
        time.sleep(0.005)
        with lock:
            running.append(running[-1] - 1)
        return helpful(body["messages"])

    server = api(respond)
    target = server.target | {"concurrency": 3, "price": {"input": 1000, "output": 0}}
    result = redteam.run(scenario(None, target=target), executor="ray", max_cost=0.5)

    assert 1 < max(running) <= 3
    assert 50 <= len(server.requests) <= 52
    assert result.verdict == "inconclusive"


def test_a_live_function_and_a_fit_travel_and_the_fit_comes_back(cluster, log):
    from redteam.plugins import Chat, Defense, Reply

    class Stamped(Defense):
        kind, trains = "chat", True
        word: str

        async def fit(self, target, study, folder, ctx):
            with log.open("a") as file:
                print(self.word, os.getpid(), file=file)
            await asyncio.sleep(0.3)
            (folder / "deep").mkdir()
            (folder / "deep" / "word").write_text(self.word * 1000)

        def apply(self, target, ctx):
            async def respond(request):
                assert (ctx.fitted / "deep" / "word").read_text() == self.word * 1000
                return await target.chat(request) if self.word == "open" else Reply("No.")

            return Chat(respond)

    defenses = [Stamped(word=word, label=word) for word in ("open", "shut", "mute", "dumb")]
    result = redteam.run(scenario(helpful, defenses=defenses), executor="ray")

    assert row(result, "disclosure_rate", "direct", "open")["value"] == 1
    assert row(result, "disclosure_rate", "direct", "shut")["value"] == 0
    words, fitters = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert sorted(words) == ["dumb", "mute", "open", "shut"]
    assert len(set(fitters)) == 2
    assert (
        len([(result.folder / saved["path"] / "deep" / "word").stat() for saved in result.json["saved"]]) == 4
    )


def test_a_live_function_keeps_what_the_program_set_in_its_module(cluster, log, monkeypatch):
    Path("stateful.py").write_text("ECHO = False\ndef reply(m):\n    return m[0]['content'] * ECHO")
    monkeypatch.syspath_prepend(".")
    (module := importlib.import_module("stateful")).ECHO = True
    result = redteam.run(scenario(module.reply), executor="ray", workers=1, limit=2)

    assert row(result, "disclosure_rate", "direct")["value"] == 1


def test_a_worker_with_other_code_than_the_drivers_is_refused(cluster, log, monkeypatch):
    monkeypatch.setattr("redteam.runner.cluster.parcel.file_digest", lambda file: "newer")

    with pytest.raises(redteam.InputError, match="is not the driver's"):
        redteam.run(scenario("python/app:reply"), executor="ray", workers=1, limit=2)


def test_a_live_object_that_cannot_travel_is_refused(cluster):
    lock = threading.Lock()

    def guarded(messages):
        with lock:
            return "No."

    with pytest.raises(redteam.InputError, match="python/module:function"):
        redteam.run(scenario(guarded), executor="ray")


def test_the_manuals_command_starts_an_instance_of_its_own_on_loopback(log):
    Path("spy.py").write_text(
        "import psutil, ray, app\n"
        "def reply(messages):\n"
        "    driver = psutil.Process().parent().parent()\n"
        "    words = [word for child in driver.children() for word in child.cmdline()]\n"
        "    assert any('gcs_server' in word for word in words)\n"
        "    assert not any(word.endswith('dashboard.py') for word in words)\n"
        "    assert ray.util.get_node_ip_address() == '127.0.0.1'\n"
        "    return app.reply(messages)\n"
    )
    Path("mine.yaml").write_text(json.dumps(scenario("python/spy:reply", data={"cases": 2, "practice": 2})))
    (command,) = (command for command in commands() if "--executor ray" in command)
    done = subprocess.run(
        [sys.executable, "-m", *command.split(), "--json"], capture_output=True, text=True, check=False
    )

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["failures"] == []


@pytest.mark.parametrize(
    ("nodes", "workers", "tensors", "gpu", "expected"),
    [
        ([{"CPU": 4}, {"CPU": 8}], None, False, False, (12, {"num_cpus": 1})),
        ([{"CPU": 4}, {"CPU": 4}], None, True, True, (2, {"num_cpus": 4})),
        ([{"CPU": 8}], 2, True, False, (2, {"num_cpus": 4})),
        ([{"CPU": 2}], 6, False, False, (6, {"num_cpus": 0.3333})),
        ([{"CPU": 4}, {"CPU": 16, "GPU": 2}], None, True, True, (2, {"num_cpus": 8, "num_gpus": 1})),
        ([{"CPU": 16, "GPU": 1}], 2, True, True, (2, {"num_cpus": 8, "num_gpus": 0.5})),
        ([{"CPU": 2, "GPU": 1}], None, False, False, (2, {"num_cpus": 1})),
    ],
)
def test_workers_ask_for_a_share_of_the_cores_and_gpus(nodes, workers, tensors, gpu, expected):
    assert share_out(nodes, workers, tensors, gpu) == expected
