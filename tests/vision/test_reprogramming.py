"""Training around a frozen source, and the files that it leaves."""

import shutil
from itertools import permutations

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from support import SHARED, row
from torch import nn
from vision.subjects import linear, planes, run

import redteam
from redteam.core.evasion import Design, Schedule, Threat
from redteam.data.invented import drawn_shapes
from redteam.targets.classifier import hub
from redteam.training.seeds import seeded
from redteam.vision.bound import Discrepancy
from redteam.vision.maps import by_frequency
from redteam.vision.model import Reprogrammed
from redteam.vision.source import Frame, Source, small_network, weights_digest
from redteam.vision.train import Examples, reprogram

CPU = torch.device("cpu")


def saved(result, defense):
    return next(result.folder / one["path"] for one in result.json["saved"] if one["defense"] == defense)


def shapes(count):
    rows = drawn_shapes(count, 0)
    labels = np.unique([one["shape"] for one in rows], return_inverse=True)[1]
    return Examples(np.array([one["x"] for one in rows])[..., None], labels, CPU)


@pytest.mark.plots
def test_both_strategies_beat_plain_reprogramming_and_the_page_has_plots():
    short = {"epochs": 3, "batch": 32}
    defenses = [
        {"reprogram": short},
        {"robust-reprogram": short | {"steps": 2, "source": "robust", "label": "both"}},
    ]
    overrides = {
        "target.source.rows": 1600,
        "target.epochs": 2,
        "target.width": 8,
        "data.rows": 600,
        "attacks": [{"pgd": {"steps": 10}}],
        "defenses": defenses,
        "gates": [],
    }
    result = redteam.run("reprogramming.yaml", out="run", overrides=overrides)
    assert row(result, "accuracy", defense="reprogram")["value"] > 0.9
    assert row(result, "robust_accuracy", defense="both", table="contrasts")["low"] > 0.1
    assert "both together add" in repr(result)
    page = (result.folder / "report.html").read_text()
    assert "against the linf budget" in page
    assert "data:image/jpeg" in page

    model, examples = redteam.load_classifier(saved(result, "both")), shapes(200)
    assert isinstance(model, nn.Module)
    assert model.classes == ["cross", "ring", "square", "wedge"]
    assert (model(planes(examples.pixels)).argmax(1).numpy() == examples.labels).mean() > 0.8

    sources = {file: file.stat().st_mtime_ns for file in result.folder.glob("fitted/*/robust.safetensors")}
    redteam.run("reprogramming.yaml", out="run", overrides=overrides | {"data.rows": 100}, limit=2)
    assert len(sources) == 1
    assert sources == {
        file: file.stat().st_mtime_ns for file in result.folder.glob("fitted/*/robust.safetensors")
    }


@pytest.mark.parametrize(
    "design",
    [
        Design("pad", "random"),
        Design("full", "frequency"),
        Design("smm", "iterative"),
        Design("smm", "learned"),
    ],
    ids=str,
)
def test_each_map_learns_and_leaves_the_source_bit_identical(design):
    with seeded(0):
        network = small_network(3, 12, 4)
        for _ in range(20):
            network(torch.rand(16, 3, 28, 28))
    source, examples = Source(network, Frame(3, 28, 28)).eval().requires_grad_(False), shapes(128)
    before, (images, labels) = weights_digest(network), examples[torch.arange(128)]
    losses = [
        nn.functional.cross_entropy(reprogram(source, design, "abcd", examples, schedule, 0)(images), labels)
        for schedule in (Schedule(1, 1e-9), Schedule(4, 0.1, 32, Threat("l2", 0.02), 1))
    ]
    assert losses[1] < losses[0] - 0.02
    assert weights_digest(network) == before
    assert not Reprogrammed(source, design, "abcd").train().source.network[1].training


def test_the_frequency_map_is_the_best_one_to_one_choice():
    with seeded(0):
        logits, labels = torch.randn(60, 5), torch.randint(3, (60,))

    def right(chosen):
        return int((logits.argmax(1) == torch.as_tensor(chosen)[labels]).sum())

    assert right(by_frequency(logits, labels, 3)) == max(map(right, permutations(range(5), 3)))


def test_a_saved_file_holds_only_the_maps_and_refuses_another_source():
    model, images, _ = linear(classes=4, count=240)
    before = weights_digest(model)
    defenses = [{"reprogram": {"input_map": "full"}}, "linear-probe", {"adversarial-training": {"epochs": 1}}]
    result = run(model, [{"fgsm": {"curve": []}}], data={"held_out": 0.5}, defenses=defenses)
    assert weights_digest(model) == before
    file = saved(result, "reprogram")
    assert load_file(file).keys() == {"input_map.pattern", "label_map.weight", "label_map.bias"}
    for defense in ("reprogram", "linear-probe", "adversarial-training"):
        assert redteam.load_classifier(saved(result, defense), model)(images).shape == (240, 4)
    with pytest.raises(redteam.InputError, match="pass that module as `source`"):
        redteam.load_classifier(file)
    with pytest.raises(redteam.InputError, match="not those that"):
        redteam.load_classifier(file, linear(classes=4, seed=1)[0])
    with pytest.raises(redteam.InputError, match="not a classifier that redteam saved"):
        redteam.load_classifier("images.npz")


def test_new_weights_at_the_same_path_are_audited_anew(tmp_path):
    (tmp_path / "app.py").write_text(
        "from torch import nn\ndef build():\n    return nn.Sequential(nn.Flatten(), nn.Linear(64, 2))\n"
    )
    other, model = linear(seed=1)[0], linear()[0]
    found = []
    for weights in (model, other):
        save_file(weights.state_dict(), "weights.safetensors")
        found.append(
            row(run("python/app:build", ["fgsm"], {"weights": "weights.safetensors"}), "accuracy")["value"]
        )
    assert found[0] == 0.9 > found[1]


def test_on_its_own_task_the_source_risk_is_the_measured_one():
    model, *_ = linear(count=160)
    shutil.copy("images.npz", "source.npz")
    source = {"source": {"path": "source.npz", "held_out": 0.5}}
    result = run(model, [{"fgsm": {"bound": True, "curve": []}}], source, {"held_out": 0.5})
    measured, risk, apart = (
        row(result, f"risk:{term}")["value"] for term in ("measured", "source", "discrepancy")
    )
    assert 0.2 < measured == risk == pytest.approx(1 - row(result, "robust_accuracy")["value"])
    assert apart == 0


def test_the_discrepancy_is_large_between_tasks_that_can_be_told_apart():
    with seeded(0):
        network = nn.Sequential(nn.Flatten(), nn.Linear(16, 3))
        network[1].weight.data *= 20
    model = Reprogrammed(Source(network, Frame(1, 4, 4)), Design(label_map="own"), "abc").requires_grad_(
        False
    )
    noise = np.random.default_rng(0).integers(30, size=(200, 4, 4, 1), dtype=np.uint8)
    dark, light = (Examples(noise + level, np.zeros(200, int), CPU) for level in (20, 200))
    estimate = Discrepancy(model, Threat("linf", 0.002))
    estimate.fit(dark, light, 0)
    assert estimate.measure(planes(dark.pixels), planes(light.pixels)).mean() > 0.8


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ConvNext", {"size": {"shortest_edge": 32}}),
        ("ViT", {"size": {"height": 32, "width": 48}}),
        ("MobileViT", {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}),
    ],
)
def test_an_image_processor_is_redone_faithfully(tmp_path, name, options):
    import transformers

    processor = getattr(transformers, f"{name}ImageProcessorPil")(**options)
    processor.save_pretrained(tmp_path)
    coarse = np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8)
    image = Image.fromarray(coarse).resize((100, 60), Image.Resampling.BICUBIC)
    frame = hub.load_frame(tmp_path, 3, None)
    found = Source(nn.Identity(), frame)(frame.fitted(planes(np.array(image)[None])))
    expected = processor(images=image, return_tensors="pt")["pixel_values"]
    assert (found - expected).abs().mean() < 0.004 * max(frame.gain)


@pytest.mark.model
@pytest.mark.skipif(not (SHARED / "images").is_dir(), reason="needs CIFAR-10")
def test_resnet_18_is_reused_for_cifar_10_and_is_not_robust():
    with np.load(SHARED / "images" / "cifar10.npz") as arrays:
        np.savez("images.npz", x=arrays["x_test"][:120], y=arrays["y_test"][:120])
    target = {"task": "new", "size": 64, "epsilon": "8/255"}
    result = run(
        "hf/microsoft/resnet-18",
        [{"pgd": {"steps": 5, "curve": []}}],
        target,
        {"cases": 16},
        defenses=[{"linear-probe": {"epochs": 4, "batch": 16, "learning_rate": 0.1}}],
    )
    assert row(result, "accuracy", defense="linear-probe")["value"] > 0.3
    assert row(result, "robust_accuracy", defense="linear-probe")["value"] == 0
    model = redteam.load_classifier(saved(result, "linear-probe"))
    assert model(torch.rand(1, 3, 32, 32)).shape == (1, 10)
