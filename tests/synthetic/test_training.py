"""The built-in generator under its defenses: what it saves, what it survives, and what it refuses."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import row
from synthetic.trainers import Noiseless

from redteam.core.errors import CallError, InputError
from redteam.core.generator import Domain, Recipe
from redteam.core.records import Records, texts
from redteam.data.invented import loan_applicants
from redteam.scenario.planner import load
from redteam.studies.synthetic.study import Synthetic
from redteam.synthesis import transfer
from redteam.synthesis.fit import fit
from redteam.synthesis.generator import Generator

COLUMNS = {"region": {"values": ["islands", "mainland"]}, "repaid": {"values": ["no", "yes"]}}
TABLE = {"path": "table.csv", "label": "repaid", "sensitive": "region", "columns": COLUMNS}
PUBLIC = {name: Domain(values=["a", "b"]) for name in "xyg"}


@pytest.fixture(autouse=True)
def _fewer_steps(monkeypatch):
    rounds = [asked._replace(steps=asked.steps // 6) for asked in transfer._ROUNDS]
    monkeypatch.setattr(transfer, "_ROUNDS", rounds)


def coins(rows):
    """The column x repeats the label y, and a fifth of the rows are of the group b."""
    label, group = texts(np.resize(["a", "b"], rows)), texts(np.resize([*"aaaab"], rows))
    return Records({"x": label, "y": label, "g": group}, "y", "g")


def test_a_generator_that_has_diverged_is_not_released(monkeypatch):
    def diverge(network, *_):
        next(network.parameters()).data[0] = torch.nan

    monkeypatch.setattr("redteam.synthesis.fit.transfer", diverge)
    with pytest.raises(CallError, match="not finite"):
        fit(coins(500), PUBLIC, Recipe(epsilon=5))


@pytest.mark.usefixtures("repeatable")
def test_pfguard_on_an_untidy_table(run):
    table = pd.DataFrame(loan_applicants(3000, 0))
    table = table.assign(bank="North", fee=3, note="", name=[f"Client {n}" for n in range(len(table))])
    table.loc[:9, "region"] = ""
    table.to_csv("table.csv", index=False)
    result = run("membership", data=TABLE | {"held_out": 0.1}, defenses=[{"pfguard": {"epsilon": 5}}])
    assert row(result, "group_kl", defense="pfguard")["high"] < 0.01
    assert row(result, "group_kl")["low"] > 0.25
    assert row(result, "accuracy", defense="pfguard")["low"] > 0.6
    assert {claim["verdict"] for claim in result.json["claims"]} == {"pass"}
    assert any("10 rows have no label or no group" in note for note in result.json["notes"])

    (folder,) = (result.folder / one["path"] for one in result.json["saved"] if one["defense"] == "pfguard")
    assert {file.name for file in folder.iterdir()} == {
        "generator.json",
        "generator.safetensors",
        "synthetic.csv",
    }
    assert not any(b"Client" in file.read_bytes() for file in folder.iterdir())
    saved = pd.read_csv(folder / "synthetic.csv", dtype=str, keep_default_na=False)
    assert list(saved) == list(table)
    assert [set(saved[name]) for name in ("bank", "fee", "note", "name")] == [{"North"}, {"3"}, {""}, {""}]
    privacy = json.loads((folder / "generator.json").read_text())["privacy"]
    paid = {release["purpose"] for release in privacy["releases"]}
    assert {f"values of {name}" for name in table if name not in COLUMNS} < paid
    assert (privacy["epsilon"], privacy["delta"]) == pytest.approx((5, 1e-5), rel=1e-3)
    again = Generator.load(folder)
    assert len(again.sample(7)) == 7


@pytest.mark.usefixtures("repeatable")
def test_the_audit_fails_a_trainer_without_noise_and_clears_pfguard(run, monkeypatch):
    monkeypatch.setattr(Synthetic, "utility", None)
    defenses = [Noiseless(label="noiseless"), "pfguard"]
    result = run("canary-audit", data={"rows": 2400, "columns": COLUMNS}, defenses=defenses)
    assert {c["defense"]: c["verdict"] for c in result.json["claims"]} == {
        "noiseless": "fail",
        "pfguard": "pass",
    }
    assert result.exit_code == 1


def test_the_seed_does_not_reach_the_noise():
    def weights():
        torch.manual_seed(0)
        np.random.seed(0)
        # The noise also decides how many inputs the layer has.
        return fit(coins(500), PUBLIC, Recipe(epsilon=1), seed=0).network.layers[0].weight[:, :8]

    assert not torch.allclose(weights(), weights(), atol=1e-4)


@pytest.mark.usefixtures("repeatable")
@pytest.mark.parametrize("recipe", [Recipe(epsilon=2), Recipe("dp-sgd", 2, steps=60, sample_rate=0.1)])
def test_rows_reach_the_generator_through_the_ledger_and_teach_it(recipe):
    drawn = fit(coins(1000), PUBLIC, recipe).sample(1000)
    assert (drawn.columns["x"] == drawn.labels).mean() > 0.85
    assert (drawn.groups == "b").mean() == pytest.approx(0.2, abs=0.07)


def test_nothing_but_the_ledgers_answers_reaches_the_generator(monkeypatch):
    """With every answer replaced by a constant, two different tables must give the same generator."""
    monkeypatch.setattr(
        transfer.Ledger, "release", lambda self, purpose, exact, *_: (np.full(exact.shape, 50.0), 1.0)
    )
    one, other = coins(300), coins(77)
    other = replace(other, columns={**other.columns, "x": other.groups})
    first, second = (fit(rows, PUBLIC, Recipe(balanced=True)) for rows in (one, other))
    assert first.layout == second.layout
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict(), rtol=0, atol=0)


@pytest.mark.usefixtures("repeatable")
def test_empty_batches_still_take_their_steps():
    generator = fit(coins(20), PUBLIC, Recipe("dp-sgd", 8, steps=20, sample_rate=0.01))
    assert generator.privacy["releases"][-1]["steps"] == 20
    assert all(weights.isfinite().all() for weights in generator.network.parameters())


@pytest.mark.usefixtures("repeatable")
@pytest.mark.parametrize("trainer", ["teachers", "dp-sgd"])
def test_oversampling_costs_the_rare_group_more_than_it_claims(trainer):
    privacy = fit(coins(4000), PUBLIC, Recipe(trainer, 1, oversample=True, steps=5)).privacy
    assert privacy["claimed_epsilon"] == pytest.approx(1, rel=1e-3)
    assert privacy["epsilon"] > 2


@pytest.mark.parametrize(
    ("defense", "data", "reason"),
    [
        ({"pfguard": {"epsilon": 0.05}}, {}, "too small to train on: repaid .* raise `epsilon`"),
        ({"pfguard": {"epsilon": 0.8}}, {"label": "job", "sensitive": "job"}, "named privately; .* declare"),
        ({"dp-sgd": {"delta": 0.01}}, {}, "must be below 1/"),
        ({"pfguard": {"epsilon": 0}}, {}, "epsilon"),
        (["oversample", "pfguard"], {}, "cannot be reached through"),
        ("pfguard", {"columns": {"region": {"values": ["mainland"]}}}, "other values, such as 'islands'"),
        ("pfguard", {"columns": {"agee": {"min": 0, "max": 9}}}, "did you mean 'age'"),
        ("pfguard", {"sensitive": "income"}, "groups are too many"),
        (
            "fair-only",
            {"columns": {"region": {"values": ["islands", "mainland", "moon"]}}},
            "'moon' has no training rows",
        ),
    ],
)
def test_what_cannot_be_trained_is_refused_before_anything_runs(run, defense, data, reason):
    pd.DataFrame(loan_applicants(2000, 0)).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=reason):
        run("membership", data=TABLE | data, defenses=[defense])
    assert not Path("run0").exists()


@pytest.mark.parametrize("name", ["synthetic-data.yaml", "synthetic-images.yaml"])
def test_the_bundled_scenarios_plan(name):
    assert {gate.defense for gate in load(name, None, None).gates} == {"pfguard"}


def test_a_group_in_two_spellings_is_refused(run):
    table = pd.DataFrame(loan_applicants(500, 0))
    table.loc[0, "region"] = "MAINLAND"
    table.to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="has both 'mainland' and 'MAINLAND'"):
        run("membership", data=TABLE | {"columns": {}})
