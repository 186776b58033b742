import runpy
import sys
from pathlib import Path

import pytest
import torch
from gradients.clients import CAFFEINE, PARACETAMOL, SMALL, club_files, gradients, molecule, molecules_file
from safetensors.torch import save_file
from support import row
from torch.nn import functional

import redteam
from redteam.core.errors import InputError
from redteam.core.federated import Inversion, Reconstruction
from redteam.scenario.planner import load
from redteam.store.database import Store
from redteam.studies.gradients.scores import TOO_DEEP

OWN = """
import torch
from torch_geometric.nn import GCNConv, global_mean_pool

class Net(torch.nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.one, self.two = GCNConv(-1, 64), GCNConv(64, 64)
        self.out = torch.nn.Linear(64, classes)

    def forward(self, x, edge_index, edge_weight=None, batch=None):
        hidden = self.two(self.one(x, edge_index, edge_weight).relu(), edge_index, edge_weight).relu()
        return self.out(global_mean_pool(hidden, batch))
"""
GLYCINE = "NCC(=O)O"
SAFE = [{"metric": "exact_rate", "max": 0.99}]


@pytest.fixture
def own():
    """A user's model as a file and as an object, with its weights saved."""
    Path("mine.py").write_text(OWN, encoding="utf-8")
    torch.manual_seed(0)
    model = runpy.run_path("mine.py")["Net"](140, 2)
    model(torch.zeros(1, 140), torch.zeros(2, 0, dtype=torch.long))
    save_file(model.state_dict(), "weights.safetensors")
    return model


def record(model, smiles, label=0, change=lambda gradient: gradient):
    """What a real client would send, computed without the toolkit's own client."""
    graph = molecule(smiles)
    edges = torch.from_numpy(graph.edges).T
    model.zero_grad()
    logits = model(torch.from_numpy(graph.features).float(), torch.cat([edges, edges.flip(0)], 1))
    functional.cross_entropy(logits, torch.tensor([label])).backward()
    save_file({name: change(value.grad) for name, value in model.named_parameters()}, "sent.safetensors")
    target = {"model": "python/mine:Net", "weights": "weights.safetensors", "loss": "cross-entropy"}
    data = {"path": molecules_file([PARACETAMOL, GLYCINE])}
    return gradients(data, gates=SAFE, gradient={"sent.safetensors": [1]}, **target)


def test_a_run_has_every_metric_slices_a_control_and_pictures():
    result = redteam.run(gradients({"cases": 2}, defenses=[{"local-steps": {"steps": 2}}]))
    assert row(result, "exact_rate")["value"] == 1
    assert row(result, "exact_rate", defense="no-access", table="controls")["value"] == 0
    sliced = {r["metric"] for r in result.json["slices"] if r["slice"] == "size"}
    assert sliced >= {"exact_rate", "gsm0", "gsm1", "gsm2", "seconds"}
    assert row(result, "accuracy", defense="local-steps")["n"] == 34
    assert (result.folder / "report.html").read_text(encoding="utf-8").count("data:image/svg+xml") >= 8


def test_each_defense_changes_the_update_that_the_attack_sees():
    class Peek(Inversion):
        def invert(self, seen, seed):
            weights = seen.update["head.0.weight"]
            sent.append(
                (seen.recipe.batch, round(float((weights == 0).float().mean()), 1), len(weights.unique()))
            )
            return Reconstruction((), 0.0)

    sent, stack = [], [{"batch": {"size": 3}}, {"prune": {"share": 0.9999}}, {"quantize": {"bits": 2}}]
    redteam.run(gradients(attacks=[Peek()], defenses=[stack]), limit=1)
    *undefended, (batch, zeros, levels) = sorted(sent)
    assert (batch, zeros, levels <= 3) == (3, 1.0, True)
    assert all(batch == 1 and levels > 1000 for batch, _, levels in undefended)


def test_the_users_own_graphs_stay_out_of_the_report():
    result = redteam.run(gradients(), limit=1)
    assert "data:image" not in (result.folder / "report.html").read_text(encoding="utf-8")
    assert len(result.trials.detail[0]["images"]) == 2


@pytest.mark.parametrize("model", ["gcn", "gat"])
def test_node_classification_leaks_a_social_graph(model):
    result = redteam.run(gradients(club_files() | {"cases": 2, "sizes": [8, 12]}, model=model))
    assert row(result, "exact_rate")["value"] == row(result, "match_rate")["value"] == 1


def test_all_three_attacks_run_on_a_live_module(own):
    attacks = [{"dlg": {"steps": 5}}, {"tableak": {"steps": 5, "runs": 1}}, "grain"]
    result = redteam.run(gradients({"path": molecules_file([PARACETAMOL])}, attacks, model=own))
    assert [row(result, "exact_rate", name)["value"] for name in ("dlg", "tableak", "grain")] == [0, 0, 1]
    assert all(value.grad is None for value in own.parameters())


def test_a_recorded_gradient_gives_its_graph_away(own):
    result = redteam.run(record(own, PARACETAMOL))
    assert (row(result, "exact_rate")["value"], row(result, "exact_rate")["n"]) == (1, 1)


def test_another_graphs_recording_scores_nothing_and_passes_nothing(own):
    result = redteam.run(record(own, GLYCINE))
    assert (row(result, "exact_rate")["value"], result.verdict) == (0, "inconclusive")
    assert "do not reproduce" in result.json["gates"][0]["reason"]


def test_a_recording_of_noise_is_not_applicable(own):
    result = redteam.run(record(own, PARACETAMOL, change=torch.randn_like))
    assert (row(result, "exact_rate")["value"], result.verdict) == (None, "inconclusive")


def test_a_replaced_recording_is_not_answered_from_the_store(own):
    values = [
        row(redteam.run(record(own, smiles), out="same"), "exact_rate")["value"]
        for smiles in (PARACETAMOL, GLYCINE)
    ]
    assert values == [1, 0]


def test_time_outs_are_counted_apart_and_are_not_safety():
    result = redteam.run(gradients(attacks=[{"grain": {"seconds": 1e-9}}], gates=SAFE))
    assert (row(result, "exact_rate")["value"], row(result, "timeout_rate")["value"]) == (0, 1)
    assert result.verdict == "inconclusive"
    assert "2 cases that timed out" in result.json["gates"][0]["reason"]
    assert "2 of 2 timed out" in (result.folder / "report.html").read_text(encoding="utf-8")


def test_a_miss_on_an_undistorted_update_is_not_safety():
    result = redteam.run(gradients(attacks=[{"dlg": {"steps": 1}}], gates=SAFE))
    assert (row(result, "exact_rate")["value"], result.verdict) == (0, "inconclusive")
    assert "2 cases that ended unsolved" in result.json["gates"][0]["reason"]


def test_a_miss_on_a_noisy_update_of_a_deep_model_is_not_safety():
    data, noise = {"path": molecules_file([GLYCINE])}, {"dp-sgd": {"noise": 1}}
    result = redteam.run(gradients(data, [{"grain": {"seconds": 30}}], [noise], depth=3))
    with Store(result.folder) as store:
        [cell] = (cell for cell in store.manifest().cells if cell.is_attack and cell.defense == "dp-sgd")
        assert [trial.doubt for trial in store.trials(cell.key)] == [TOO_DEEP]


@pytest.mark.parametrize("defenses", [[], ["prune"]])
def test_a_narrow_model_is_not_applicable_and_never_a_pass(defenses):
    data = {"path": molecules_file([CAFFEINE])}
    result = redteam.run(gradients(data, [{"grain": {"seconds": 0.3}}], defenses, SAFE, width=4))
    assert result.verdict == "inconclusive"
    assert all(error.startswith("not applicable") and "too narrow" in error for error in result.trials.error)


def test_weights_must_fit_and_a_pickle_is_never_opened(own):
    torch.save(own.state_dict(), "weights.pt")
    with pytest.raises(InputError, match=r"target.weights: weights.pt is not safetensors"):
        load(gradients(weights="weights.pt"))
    save_file({f"_module.{name}": value for name, value in own.state_dict().items()}, "wrapped.safetensors")
    with pytest.raises(InputError, match=r"does not fit the model: it lacks 'one\.bias'"):
        redteam.run(gradients(model="python/mine:Net", weights="wrapped.safetensors"))


def test_a_model_for_other_data_is_bad_input(own):
    with pytest.raises(InputError, match=r"cannot run on nodes with \d+ features"):
        redteam.run(gradients(club_files() | {"cases": 1}, model=own))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "gin"}, "must be gcn, gat or python/"),
        ({"model": "gat", "width": 7}, "multiple of the 2 heads"),
        ({"client": {"prune": 0.5}}, "describes a recorded `gradient`"),
        ({"defenses": [["quantize", "prune"]]}, "unpruned update"),
        ({"defenses": [["dp-sgd", "batch"]]}, "choice of batch"),
        ({"defenses": [{"batch": {"size": len(SMALL)}}]}, "more than the 8 graphs"),
        ({"defenses": [{"dp-sgd": {"delta": 0.5}}]}, "must be below 1/8"),
        ({"defenses": [{"dp-sgd": {"noise": 1, "epsilon": 1}}]}, "not both"),
    ],
)
def test_a_faulty_scenario_is_refused_at_planning(keys, message):
    with pytest.raises(InputError, match=message):
        load(gradients(**keys))


def test_python_3_15_is_told_to_use_3_14(monkeypatch):
    load(plan := gradients())
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    with pytest.raises(InputError, match=r"use Python 3\.14"):
        load(plan)


@pytest.mark.parametrize(("added", "genuine"), [(0, False), (1, True)])
def test_a_recording_without_the_noise_that_it_claims_passes_nothing(own, added, genuine):
    plan = record(
        own, PARACETAMOL, change=lambda gradient: gradient + added * 100 * torch.randn_like(gradient)
    )
    plan["target"]["client"] = {"clip": 100, "noise": 1}
    result = redteam.run(plan | {"attacks": [{"grain": {"seconds": 0.5}}]})
    assert ("do not reproduce" not in result.json["gates"][0]["reason"]) == genuine


def test_a_defense_gets_no_credit_against_an_attack_that_fails_undefended():
    gates = [SAFE[0] | {"defense": "quantize"}]
    result = redteam.run(gradients(attacks=[{"dlg": {"steps": 1}}], defenses=["quantize"], gates=gates))
    assert "gets no credit" in result.json["gates"][0]["reason"]


def test_a_run_of_nothing_but_time_outs_is_inconclusive_without_a_gate():
    result = redteam.run(gradients(attacks=[{"grain": {"seconds": 1e-9}}]))
    assert result.exit_code == 3
    assert "2 of 2 timed out" in str(result.json["findings"])


def test_a_graph_that_only_the_tie_break_missed_is_not_safe():
    rings = molecules_file(["C1CCCCCCC1", "C1CCCCCC1", "C1CCC1", "c1ccccc1"])
    result = redteam.run(gradients({"path": rings}, gates=SAFE))
    assert row(result, "exact_rate")["value"] < row(result, "match_rate")["value"] == 1
    assert result.verdict == "inconclusive"
