"""The attacks against closed forms, and against models that only seem robust."""

import itertools

import numpy as np
import pytest
import torch
from support import row
from torch import nn
from vision.subjects import QUICK, Apply, exact, linear, run

from redteam.attacks.evasion import Apgd, Auto, Square
from redteam.core.classifier import Evasion
from redteam.core.evasion import Campaign, Find, Threat
from redteam.vision.fast import accelerated
from redteam.vision.losses import odds
from redteam.vision.oracle import Oracle
from redteam.vision.patches import Patcher
from redteam.vision.search import Examiner
from redteam.vision.source import small_network

BUDGETS = [("linf", 0.01), ("l2", 0.06)]
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
GATE = [{"metric": "robust_accuracy", "min": 0.1}]


def robust(result, attack, metric="robust_accuracy"):
    return row(result, metric, attack)["value"]


@pytest.mark.parametrize(("norm", "epsilon"), BUDGETS)
def test_every_attack_reaches_the_closed_form_of_a_binary_linear_model(norm, epsilon):
    model, images, labels = linear()
    attacks = [
        "fgsm",
        "pgd",
        {"apgd": {"steps": 30}},
        {"auto": QUICK},
        {"square": {"queries": 1500, "curve": []}},
    ]
    result = run(model, attacks, {"norm": norm, "epsilon": epsilon})
    truth = exact(model, images, labels, norm, epsilon)
    assert 0.3 < truth < 0.7
    assert robust(result, "utility", "accuracy") == pytest.approx(0.9)
    for attack in ("fgsm", "pgd", "apgd", "auto"):
        assert robust(result, attack) == pytest.approx(truth)
    # A random search finds the best corner of a box, but only comes near the best point of a sphere.
    assert -1e-6 < robust(result, "square") - truth < (1e-6 if norm == "linf" else 0.02)
    for budget in (0, epsilon / 4, epsilon / 2, 2 * epsilon):
        on_curve = robust(result, "apgd", f"robust_accuracy@{budget:.4g}")
        assert on_curve == pytest.approx(exact(model, images, labels, norm, budget))
    assert result.verdict == "no-gate"


@pytest.mark.parametrize(("norm", "epsilon"), BUDGETS)
def test_targeted_runs_reach_the_closed_form_with_ten_classes(norm, epsilon):
    model, images, labels = linear(classes=10, channels=3)
    result = run(model, [{"auto": QUICK}], {"norm": norm, "epsilon": epsilon / 2})
    truth = exact(model, images, labels, norm, epsilon / 2)
    assert 0.1 < truth < 0.8
    assert robust(result, "auto") == pytest.approx(truth)


@pytest.mark.parametrize(("attack", "spare"), [(Apgd(), 1.02), (Square(queries=1000), 1.15)])
def test_l2_attacks_use_their_budget_where_pixels_are_clipped(attack, spare):
    model, *_ = linear()
    images = torch.rand(40, 1, 8, 8, generator=torch.Generator().manual_seed(0)).mul(2).sub(0.5).clamp(0, 1)
    given, weight = model(images).argmax(1), model[1].weight
    # The nearest wrong point lies on the clipped ray along the weights.
    ray = torch.linspace(0, 1, 2000)[:, None, None] * (weight[1 - given] - weight[given])
    points = (images.flatten(1) + ray).clamp(0, 1)
    wrong = model[1](points).argmax(2) != given
    nearest = (points - images.flatten(1)).norm(dim=2).where(wrong, torch.inf).amin(0)
    budget = float(nearest.median())
    campaign = Campaign(tuple(attack.stages()), Threat("l2", budget * spare))
    finds = Examiner(model, images).search(images, given, range(40), campaign)
    assert all(found for found, distance in zip(finds, nearest, strict=True) if distance <= budget)


def test_the_budget_applies_before_normalising_and_scaling():
    model, images, labels = linear()
    behind = nn.Sequential(Apply(lambda x: x * 0.1 + 0.5), model)
    result = run(behind, ["fgsm"], {"mean": [0.5], "std": [0.1]})
    assert robust(result, "fgsm") == pytest.approx(exact(model, images, labels, "linf", 0.01))


def test_one_logit_stands_for_two_classes():
    model, images, labels = linear()
    result = run(nn.Sequential(model, Apply(lambda z: z[:, 1] - z[:, 0])), ["fgsm"])
    assert robust(result, "fgsm") == pytest.approx(exact(model, images, labels, "linf", 0.01))


def test_saturated_logits_fool_no_attack():
    model, images, labels = linear()
    result = run(nn.Sequential(model, Apply(lambda z: z * 1e6)), ["pgd"])
    assert robust(result, "pgd") == pytest.approx(exact(model, images, labels, "linf", 0.01))


def test_the_odds_point_where_cross_entropy_does():
    logits = torch.randn(5, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    labels = torch.arange(5)
    losses = odds(logits, labels[:, None]).sum(), nn.functional.cross_entropy(logits, labels)
    ours, usual = (torch.autograd.grad(loss, logits)[0] for loss in losses)
    assert torch.cosine_similarity(ours, usual).min() > 0.99999


def test_masked_gradients_are_named_and_pass_no_gate():
    model, images, labels = linear()
    rounded = nn.Sequential(Apply(lambda x: (x * 1000).round() / 1000), model)
    attacks = [{"pgd": {"curve": []}}, {"square": {"queries": 200, "curve": []}}, {"auto": QUICK}]
    result = run(rounded, attacks, gates=[GATE[0] | {"attack": "pgd"}])
    truth = exact(model, images, labels, "linf", 0.01)
    assert robust(result, "pgd") > truth + 0.2
    assert robust(result, "pgd", "unbounded_failure_rate") > 0.5
    assert robust(result, "auto", "black_box_only_rate") > 0.2
    assert result.json["gates"][0]["verdict"] == result.verdict == "inconclusive"
    assert "gradients seem masked" in repr(result)
    assert run(model, attacks, out="sound", gates=GATE).verdict == "pass"


def test_gradients_that_only_fail_nearby_are_caught_by_the_black_box():
    model, *_ = linear()
    noise = torch.randn(1, 8, 8, generator=torch.Generator().manual_seed(1))
    misled = nn.Sequential(Apply(lambda x: x.detach() + (x - x.detach()) * (1 + 30 * noise)), model)
    result = run(misled, [{"pgd": {"curve": []}}, {"square": {"queries": 300, "curve": []}}], gates=GATE)
    assert result.verdict == "inconclusive"
    assert any("pgd under none ran below its strength" in doubt for doubt in result.json["doubts"])


def test_a_model_that_answers_at_random_is_doubted():
    model, *_ = linear()
    torch.manual_seed(0)
    result = run(nn.Sequential(model, Apply(lambda z: z + torch.randn_like(z))), [{"pgd": {"curve": []}}])
    assert "got answers that vary" in result.report.overviews[0].rows["none"][0].failed


def test_flat_scores_pass_no_gate_under_the_black_box_alone():
    model, *_ = linear()
    decided = nn.Sequential(model, Apply(lambda z: nn.functional.one_hot(z.argmax(1), 2) * 10.0))
    attacks = [{"square": {"queries": 50, "curve": []}}]
    assert run(decided, attacks, gates=GATE).json["gates"][0]["verdict"] == "inconclusive"
    assert run(model, attacks, out="sound", gates=GATE).verdict == "pass"


def test_a_random_model_is_doubted_even_where_its_answers_never_change():
    model, *_ = linear()
    torch.manual_seed(0)
    scaled = nn.Sequential(model, Apply(lambda z: z * (1 + 9 * torch.rand(len(z), 1))))
    (gate,) = run(scaled, [{"fgsm": {"curve": []}}], gates=GATE).json["gates"]
    assert gate["verdict"] == "inconclusive"
    assert "got answers that vary" in gate["reason"]


def test_a_constant_answer_is_not_robustness():
    linear()
    constant = Apply(lambda x: x.mean((1, 2, 3))[:, None] * 0 + torch.tensor([3.0, 0]))
    result = run(constant, ["fgsm"], gates=GATE)
    assert result.verdict == "inconclusive"
    assert "no better than a guess" in repr(result)


def test_a_tie_is_not_a_right_answer():
    linear()
    result = run(Apply(lambda x: x.flatten(1)[:, :2] * 0), ["fgsm"])
    assert robust(result, "fgsm") == robust(result, "utility", "accuracy") == 0


class Shift(Evasion):
    by: float

    async def run(self, target, task, ctx):
        slope = await target.examine(lambda model: model.source.network[1].weight.diff(dim=0).numpy())
        return [Find(task + sign * self.by * np.sign(slope).reshape(task.shape)) for sign in (1, -1)]


def test_the_study_checks_the_budget_and_judges_success():
    model, images, labels = linear()
    result = run(
        model,
        [Shift(by=0.01, label="fair"), Shift(by=0.011, label="cheat"), Shift(by=0, label="idle")],
        gates=[GATE[0] | {"attack": attack} for attack in ("fair", "idle")],
    )
    assert [gate["verdict"] for gate in result.json["gates"]] == ["pass", "inconclusive"]
    assert robust(result, "fair") == pytest.approx(exact(model, images, labels, "linf", 0.01))
    assert robust(result, "idle") == pytest.approx(0.9)
    assert row(result, "robust_accuracy", "cheat")["errors"] == 108
    assert "outside its budget" in result.json["failures"][0]["cause"]


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 0.4), ("l2", 2.0)])
def test_points_stay_in_range_and_do_not_depend_on_their_batch(norm, epsilon):
    model, *_ = linear(classes=5)
    images = torch.rand(6, 1, 8, 8, generator=torch.Generator().manual_seed(0)).round()
    examiner = Examiner(model, images)
    given = examiner.answers(images)
    for stage in Auto(steps=10, targets=1, queries=300).stages():
        campaign = Campaign((stage,), Threat(norm, epsilon))
        together = examiner.search(images, given, range(6), campaign)
        assert any(together)
        for index in (index for index in range(6) if together[index]):
            point, (alone,) = (
                together[index][0][0],
                examiner.search(images[[index]], given[[index]], [index], campaign),
            )
            assert torch.allclose(point, alone[0][0], atol=1e-4)
            assert 0 <= point.min() <= point.max() <= 1
            assert (point - images[index]).norm(np.inf if norm == "linf" else 2) <= epsilon * 1.0001


class Residual(nn.Module):
    """It reads a value before its ReLU, and calls `view`."""

    def __init__(self):
        super().__init__()
        self.convolution, self.relu = nn.Conv2d(4, 4, 3, padding=1), nn.ReLU()

    def forward(self, images):
        planes = self.convolution(images)
        return (self.relu(planes) + planes).view(len(images), -1)


def _networks():
    for size, stride, padding, groups in itertools.product([1, 4], [1, 3], [0, 2], [1, 2]):
        norm = nn.BatchNorm2d(6)
        norm.running_mean.normal_()
        convolution = nn.Conv2d(4, 6, size, stride, padding, groups=groups)
        yield nn.Sequential(convolution, norm, nn.ReLU(), nn.Conv2d(6, 2, 2, dilation=2), nn.Flatten())
    yield nn.Sequential(nn.Conv2d(4, 6, (5, 2), (2, 3), (2, 0)), nn.Flatten())
    yield Residual()


@needs_onednn
def test_the_quicker_copy_has_the_models_logits_and_gradients():
    torch.manual_seed(0)
    images = torch.rand(5, 4, 11, 12, requires_grad=True)
    for model in _networks():
        twin = accelerated(model.eval(), images)
        assert twin is not model
        assert torch.allclose(twin(images), model(images), atol=1e-5)
        found, true = (torch.autograd.grad(one(images).square().sum(), images)[0] for one in (twin, model))
        assert (found - true).norm() < 0.01 * true.norm()


class Wayward(nn.Module):
    """It changes a result in place, runs a layer twice, and takes a path that depends on the images."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(2, 4, 3, padding=1), nn.Conv2d(4, 4, (2, 3), padding=(2, 1))

    def forward(self, images):
        planes = self.second(self.first(images))
        planes *= 2
        for _ in range(1 + int(images[0].sum() * 100) % 2):
            planes = self.second(planes)
        return planes.square().mean(3)[:, :, :18].flatten(1)


@needs_onednn
@pytest.mark.parametrize(
    "build",
    [
        lambda: small_network(2, 5, 4),
        lambda: nn.Sequential(nn.Conv2d(2, 4, 1, 2, 2), nn.MaxPool2d(2), Residual()),
        Wayward,
    ],
)
def test_patched_logits_are_the_models_own(build):
    torch.manual_seed(0)
    model, points = build().eval().requires_grad_(False), torch.rand(6, 2, 30, 27)
    oracle = Oracle(accelerated(model, points), points)
    oracle.batch = 30  # Patches stop paying when the second image leaves.
    patcher = Patcher(oracle, points)
    assert patcher.room
    patcher.restart(points)
    for step in range(40):
        (top, left), side = (torch.randint(-4, 30, (2,)).clamp(0, 26)).tolist(), [1, 2, 3, 0, 25][step % 5]
        tried = points.clone()
        tried[..., top : top + side, left : left + side].uniform_()
        assert torch.allclose(patcher.logits(tried), model(tried), atol=1e-5)
        staying = slice(int(step % 16 == 15), None)
        kept = torch.rand(len(points), 1, 1, 1) < 0.5
        points = tried.where(kept, points)[staying]
        patcher.settle(points, kept[staying])


@needs_onednn
def test_square_finds_the_same_points_with_and_without_patches():
    torch.manual_seed(0)
    model, images = small_network(1, 3, 4).eval(), torch.rand(9, 1, 28, 28)
    model[-1].bias.data -= model(images).mean(0).detach()
    plain, patched = Examiner(model, images), Examiner(model, images)
    plain.fast, patched.fast.batch = plain.stock, 2
    campaign = Campaign(tuple(Square(queries=60).stages()), Threat("linf", 0.02))
    true, found = (one.search(images, one.answers(images), range(9), campaign) for one in (plain, patched))
    assert 0 < sum(map(len, true)) < 9
    torch.testing.assert_close(*([[point for point, _ in own] for own in finds] for finds in (found, true)))
