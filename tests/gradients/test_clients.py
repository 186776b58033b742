"""The updates, their defenses and the accounting, each against torch, opacus or a closed form."""

import copy
import math

import numpy as np
import pytest
import torch
from gradients.clients import CAFFEINE, PARACETAMOL, SMALL, gradients, molecule, network, observe, schema
from opacus.accountants import PRVAccountant
from support import row
from torch.nn import functional
from torch.nn.utils import clip_grad_norm_

import redteam
from redteam.core.federated import Client, Recipe, Training
from redteam.graphs.tensors import collate
from redteam.targets.federated.client import client_update, prune, quantize
from redteam.targets.federated.training import Trainer


def backward(model, *graphs):
    model.zero_grad()
    wanted = functional.one_hot(torch.tensor([graph.labels[0] for graph in graphs]), 2).float()
    functional.binary_cross_entropy_with_logits(model(*collate(graphs, schema())), wanted).backward()


def grads(model):
    return {name: value.grad.clone() for name, value in model.named_parameters()}


def test_the_update_is_torchs_gradient():
    model, graphs = network(width=16), [molecule(PARACETAMOL, 0), molecule(CAFFEINE, 1)]
    backward(model, *graphs)
    torch.testing.assert_close(observe(model, *graphs).update, grads(model))


def test_local_steps_send_what_sgd_changes():
    model, graph = network(width=16), molecule(CAFFEINE)
    local = copy.deepcopy(model)
    optimiser = torch.optim.SGD(local.parameters(), 0.1)
    for _ in range(3):
        backward(local, graph)
        optimiser.step()
    for name, mean in observe(model, graph, steps=3, learning_rate=0.1).update.items():
        torch.testing.assert_close(model.get_parameter(name) - 0.3 * mean, local.get_parameter(name))


def test_each_graph_is_clipped_as_a_whole():
    model, graphs, clipped = network(width=16), [molecule(PARACETAMOL, 0), molecule(CAFFEINE, 1)], []
    for graph in graphs:
        backward(model, graph)
        assert clip_grad_norm_(model.parameters(), 0.05) > 0.05
        clipped.append(grads(model))
    expected = {name: (value + clipped[1][name]) / 2 for name, value in clipped[0].items()}
    torch.testing.assert_close(observe(model, *graphs, clip=0.05).update, expected)


def test_an_empty_poisson_sample_is_noised_at_the_stated_level():
    recipe = Recipe(batch=4, clip=0.5, noise=2.0)
    update = client_update(network(), [], schema(), recipe, torch.Generator().manual_seed(0))
    assert float(update["head.0.weight"].std()) == pytest.approx(2.0 * 0.5 / 4, rel=0.01) == recipe.deviation


def test_noisy_training_draws_poisson_samples():
    client = Client(None, Recipe(batch=2, clip=1.0, noise=1.0), Training(), 0)
    trainer = Trainer(network(width=4), client, [molecule(smiles) for smiles in SMALL], schema())
    sizes = [len(trainer.draw()) for _ in range(4000)]
    assert (np.mean(sizes), np.var(sizes)) == pytest.approx((2, 10 * 0.2 * 0.8), rel=0.08)


def test_pruning_and_rounding():
    values = torch.tensor([0.1, -3.0, 0.4, 2.2, -1.4])
    assert prune(values, 0.6).tolist() == pytest.approx([0, -3.0, 0, 2.2, 0])
    assert quantize(values, 3).tolist() == [0, -3, 0, 2, -1]


def test_epsilon_covers_every_update_and_local_step():
    stack = [{"batch": {"size": 2}}, {"local-steps": {"steps": 4}}, {"dp-sgd": {"noise": 4.0}}]
    plan = gradients(defenses=[stack], width=16, training={"rounds": 5, "clients": 2})
    result = redteam.run(plan, limit=1)
    value = {
        name: row(result, name, "utility", "batch+local-steps+dp-sgd")
        for name in ("epsilon", "sample_rate", "accounted_steps", "delta")
    }
    assert [value[name]["value"] for name in ("sample_rate", "accounted_steps", "delta")] == [0.25, 10, 1e-5]
    tight = PRVAccountant()
    tight.history = [(4.0 / math.sqrt(4), 0.25, 10)]
    assert 1 < value["epsilon"]["value"] / tight.get_epsilon(1e-5) < 1.2
    assert value["epsilon"]["low"] == value["epsilon"]["high"]
    assert "one whole graph, by the Renyi accountant" in str(result.json["notes"])


def test_dp_sgd_stops_the_attack_and_costs_accuracy():
    gates = [
        {"attack": "grain", "defense": "dp-sgd", "metric": "exact_rate", "max": 0.6},
        {"attack": "utility", "metric": "epsilon", "max": 1},
    ]
    training = {"rounds": 40, "clients": 3, "learning_rate": 0.005}
    plan = gradients(
        {"cases": 5}, defenses=[{"dp-sgd": {"epsilon": 1}}], gates=gates, width=48, training=training
    )
    result = redteam.run(plan)
    assert row(result, "exact_rate")["value"] >= 0.8
    assert row(result, "exact_rate", defense="dp-sgd")["value"] == 0
    assert row(result, "epsilon", "grain", "dp-sgd")["value"] == pytest.approx(1, abs=0.011)
    assert row(result, "accuracy")["value"] > 0.8 > row(result, "accuracy", defense="dp-sgd")["value"]
    assert result.verdict == "pass"
