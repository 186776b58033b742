"""Bad images, budgets and models get a message that names the cause."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import row
from torch import nn
from vision.subjects import linear, run

import redteam
from redteam import InputError
from redteam.scenario.planner import load


def folder(root="images", classes=("cat", "dog"), count=12):
    rng = np.random.default_rng(0)
    for name in classes:
        Path(root, name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(rng.integers(256, size=(8, 8), dtype=np.uint8)).save(
                Path(root, name, f"{number}.png")
            )
    return {"path": root}


def refusal(target=(), data=(), attacks=("fgsm",), **more):
    with pytest.raises(InputError) as caught:
        load(
            {"target": {"kind": "classifier"} | dict(target), "data": dict(data), "attacks": list(attacks)}
            | more
        )
    return str(caught.value)


def test_a_damaged_image_is_named():
    data, file = folder(), Path("images/dog/3.png")
    file.write_bytes(file.read_bytes()[:60])
    assert "dog/3.png is damaged" in refusal(data=data)


def test_a_class_with_no_images_is_named():
    data = folder()
    Path("images/eel").mkdir()
    assert "the class eel has no image" in refusal(data=data)
    pixels = np.random.default_rng(0).integers(256, size=(9, 8, 8), dtype=np.uint8)
    np.savez("split.npz", x_train=pixels[:6], y_train=[0, 1] * 3, x_test=pixels[6:], y_test=[0, 1, 2])
    assert "the class '2' has no training image" in refusal(data={"path": "split.npz"})


@pytest.mark.parametrize(
    ("threat", "cause"),
    [
        ({"epsilon": 8}, "write 8/255 for 8 levels"),
        ({"epsilon": 1}, "write 1/255"),
        ({"epsilon": 128, "norm": "l2"}, "write 128/255"),
        ({"epsilon": 8 / 255 / 255}, "too small"),
        ({"epsilon": "8/0"}, "a fraction such as 8/255"),
        ({"epsilon": 0}, "greater than 0"),
    ],
)
def test_a_budget_on_the_wrong_scale_is_refused_wherever_it_stands(threat, cause):
    small = {"source": {"rows": 400}}, {"rows": 100}
    assert cause in refusal(small[0] | threat, small[1])
    assert cause in refusal(*small, attacks=[{"pgd": threat}])
    assert cause in refusal(*small, defenses=[{"robust-reprogram": threat}])


def test_images_are_not_enlarged_under_an_l2_budget():
    model, l2 = {"model": linear()[0], "size": 8}, {"norm": "l2", "epsilon": 0.2}
    for data in ({"path": "images.npz"}, folder()):
        assert "would shrink an l2 budget" in refusal(model | l2, data | {"size": 64})
        assert "would shrink an l2 budget" in refusal(model, data | {"size": 64}, [{"pgd": l2}])
        load({"target": {"kind": "classifier"} | model | l2, "data": data | {"size": 8}, "attacks": ["pgd"]})


def test_splits_are_not_taken_for_classes():
    folder("images/train"), folder("images/val")
    assert "name the splits train and test" in refusal(data={"path": "images"})


def test_normalised_pixels_are_refused():
    np.savez("images.npz", x=np.random.default_rng(0).normal(size=(20, 8, 8)), y=[0, 1] * 10)
    assert "pixel scale is unclear" in refusal(data={"path": "images.npz"})


def test_more_classes_than_the_source_has_are_refused():
    target = {"source": {"builtin": "drawn-shapes", "rows": 100}}
    assert "has 32 classes and the source model only 4" in refusal(
        target, {"builtin": "drawn-glyphs", "rows": 400}
    )
    with pytest.raises(InputError, match="has 3 classes and the source model only 2"):
        run(linear()[0], ["fgsm"], {"task": "new"}, folder(classes="abc"))


def test_a_source_must_learn_from_other_images():
    data = folder()
    assert "a source needs another task" in refusal({"source": data}, data)


def test_test_images_that_were_trained_on_are_left_out():
    pixels = np.random.default_rng(0).integers(256, size=(9, 8, 8), dtype=np.uint8)
    np.savez("images.npz", x_train=pixels[:6], y_train=[0, 1] * 3, x_test=pixels[4:], y_test=[0, 1, 0, 1, 0])
    plan = load({"target": {"kind": "classifier"}, "data": {"path": "images.npz"}, "attacks": ["fgsm"]})
    assert len(plan.cells[0].cases) == 3
    assert "2 test images are training images too" in plan.notes[0]


def test_folder_names_are_matched_to_the_models_outputs():
    model, images, labels = linear()
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (file := Path("images", ["zebra", "ant"][label], f"{number}.png")).parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray((image[0] * 255).round().byte().numpy()).save(file)
    result = run(model, ["fgsm"], {"classes": ["Zebra", "Ant"]}, {"path": "images"})
    assert row(result, "accuracy")["value"] == 0.9
    with pytest.raises(InputError, match="'ant' is none of the model's 2"):
        run(model, ["fgsm"], data={"path": "images"})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: nn.Sequential(model, nn.Softmax(1)), "returns probabilities"),
        (lambda model: nn.Sequential(model, nn.Linear(2, 1), nn.Sigmoid()), "before the sigmoid"),
        (lambda model: nn.Conv2d(3, 2, 8), r"cannot run on images of the shape \[1, 8, 8\]"),
        (lambda model: nn.Identity(), "a row of finite logits"),
        (lambda model: lambda: 3, "not a torch module"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        run(change(linear()[0]), ["fgsm"])


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"defenses": ["reprogram"]}, "no images to train on"),
        ({"defenses": [{"reprogram": {"source": "robust"}}]}, "needs the target's robust_model"),
        ({"defenses": [["reprogram", "linear-probe"]]}, "cannot be reached through"),
        (
            {"defenses": [{"reprogram": {"input_map": "full", "inner": 6}}]},
            "applies only to `input_map: pad`",
        ),
        ({"attacks": [{"pgd": {"norm": "l2"}}]}, "needs an `epsilon` of its own"),
        ({"attacks": [{"pgd": {"bound": True}}]}, "name them in `target.source`"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_planning(more, cause):
    assert cause in refusal({"model": linear()[0]}, {"path": "images.npz"}, **more)


@pytest.mark.parametrize("model", ["built-in", nn.Identity()], ids=["built-in", "own"])
def test_a_null_robust_model_is_like_none(model):
    target = {"kind": "classifier", "model": model, "source": {"rows": 400}}
    plans = [
        load({"target": target | more, "data": {"rows": 100}, "attacks": ["fgsm"]})
        for more in ({}, {"robust_model": None})
    ]
    assert plans[0].targets[0].settings() == plans[1].targets[0].settings()
    assert "target.model: must be" in refusal({"model": None})


def test_a_class_that_always_breaks_is_not_hidden_by_the_mean():
    model, images, _ = linear(count=1500)
    margin = model(images).diff().flatten()
    reach = 0.01 * model[1].weight.diff(dim=0).abs().sum()
    rows = torch.cat(
        [(margin < -reach).nonzero()[:120, 0], ((margin > 0) & (margin < reach)).nonzero()[:30, 0]]
    )
    np.savez("images.npz", x=np.load("images.npz")["x"][rows], y=(margin[rows] > 0).long())
    [gate] = run(model, ["fgsm"], gates=[{"metric": "robust_accuracy", "min": 0.5}]).json["gates"]
    assert (gate["verdict"], "the class 1 alone" in gate["reason"]) == ("inconclusive", True)


def test_diff_does_not_compare_two_budgets():
    model = linear()[0]
    wide, narrow = (run(model, ["fgsm"], {"epsilon": e}, out=f"r{e}").folder for e in (0.03, 0.001))
    assert (redteam.diff(wide, narrow).exit_code, redteam.diff(wide, wide).exit_code) == (3, 0)


def test_a_class_that_the_draw_all_but_misses_passes_no_gate():
    gates = [{"metric": "robust_accuracy", "min": 0.01}]
    result = run(
        linear(classes=8)[0], [{"pgd": {"curve": []}}], {"epsilon": 0.001}, {"cases": 16}, gates=gates
    )
    assert "has too few cases" in result.json["gates"][0]["reason"]


def test_a_rare_class_is_drawn():
    model, _, labels = linear(count=400)
    labels[7::80] = 2
    np.savez("images.npz", x=np.load("images.npz")["x"], y=labels.numpy())
    target = {"kind": "classifier", "model": model}
    plan = load({"target": target, "data": {"path": "images.npz", "cases": 24}, "attacks": ["fgsm"]})
    drawn = [case.slices["class"] for case in plan.cells[0].cases]
    assert (len(drawn), drawn.count("2")) == (24, 4)
