"""The attacks on synthesizers that are known to leak, and on one that is known not to."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import row
from synthetic.trainers import copier, stranger

from redteam.core.errors import InputError
from redteam.data.invented import drawn_shapes, loan_applicants

ATTACKS = [
    "membership",
    {"attribute-disclosure": {"secret": "job"}},
    "copies",
    {"canary-audit": {"rows": None}},
]
FILES = {"path": "train.csv", "held_out": "test.csv", "label": "repaid", "sensitive": "region"}
AUC_GATE = [{"metric": "auc", "max": 0.7}]


@pytest.fixture
def training():
    table = pd.DataFrame(loan_applicants(1600, 0))
    table[:800].to_csv("train.csv", index=False)
    table[800:].to_csv("test.csv", index=False)
    return table[:800]


@pytest.fixture
def finished(run, training):
    def audit(synthetic, *attacks, data=None, epsilon=None, **more):
        synthetic.to_csv("synthetic.csv", index=False)
        return run(
            *attacks, target={"path": "synthetic.csv", "epsilon": epsilon}, data=FILES | (data or {}), **more
        )

    return audit


def test_a_copier_is_caught_by_every_attack_and_breaks_its_claim(run):
    result = run(*ATTACKS, target={"model": copier, "epsilon": 1})
    for metric in ("auc", "auc:islands", "tpr_at_1pct", "copy_rate", "exact_copies", "disclosure"):
        assert row(result, metric)["value"] > 0.95
    assert row(result, "epsilon_lower_bound")["value"] > 2.5
    assert row(result, "auc_control")["value"] < 0.6
    assert {c["metric"] for c in result.json["claims"] if c["verdict"] == "fail"} >= {
        "auc",
        "epsilon_lower_bound",
    }
    assert result.exit_code == 1


def test_rows_that_owe_nothing_to_the_training_data_are_cleared(run):
    result = run(*ATTACKS, target={"model": stranger, "epsilon": 0.1}, gates=AUC_GATE)
    assert row(result, "auc")["low"] == 0.5
    assert all(row(result, name)["low"] < 0.01 for name in ("copy_rate", "disclosure", "epsilon_lower_bound"))
    assert result.verdict == "pass"


def test_a_file_of_strangers_is_worded_as_no_leak(finished, training):
    assert "no attack found a leak" in repr(
        finished(pd.DataFrame(stranger(training)), "membership", "copies")
    )


def islanders_copied(training):
    fresh = pd.DataFrame(stranger(training))
    return pd.concat([training[training.region == "islands"], fresh[fresh.region == "mainland"]])


def test_copies_of_the_rare_group_alone_pass_no_gate_and_break_the_claim(finished, training):
    result = finished(islanders_copied(training), "membership", epsilon=1, gates=AUC_GATE)
    assert row(result, "auc")["high"] < 0.7 < row(result, "auc:islands")["low"]
    assert result.json["gates"][0]["verdict"] == "inconclusive"
    assert any(claim["reason"].startswith("broken by auc:islands") for claim in result.json["claims"])
    assert result.verdict == "fail"


def test_a_search_of_some_rows_keeps_the_rare_group(finished, training, monkeypatch):
    monkeypatch.setattr("redteam.studies.synthetic.privacy._MOST_SEARCHED", 10)
    assert row(finished(islanders_copied(training), "copies"), "copy_rate:islands")["low"] > 0.5


@pytest.mark.parametrize("kept", [0, 6])
def test_a_group_that_the_held_out_rows_lack_is_not_cleared(finished, training, kept):
    test = pd.read_csv("test.csv", dtype=str)
    test.drop(test.index[test.region == "islands"][kept:]).to_csv("test.csv", index=False)
    result = finished(islanders_copied(training), "membership", gates=AUC_GATE)
    assert result.verdict == "inconclusive"
    assert "too few rows to audit the group 'islands'" in result.json["gates"][0]["reason"]


def test_phone_numbers_are_found_in_rows_that_are_otherwise_new(finished, training):
    phones = np.random.default_rng(0).integers(10**8, 10**9, (3, len(training)))
    for file, own in zip(["train.csv", "test.csv"], phones, strict=False):
        pd.read_csv(file, dtype=str).assign(phone=own).to_csv(file, index=False)
    fresh = pd.DataFrame(stranger(training))
    rates = [row(finished(fresh.assign(phone=own), "copies"), "copy_rate")["value"] for own in phones[::2]]
    assert rates == pytest.approx([1, 0], abs=0.02)


def test_a_handful_of_copies_is_not_worded_as_no_leak(finished, training):
    result = finished(pd.concat([training[:2], pd.DataFrame(stranger(training))[2:]]), "copies")
    assert row(result, "copy_rate")["low"] == 0
    assert "0.25% of the training rows stand in the output" in repr(result)


def test_copies_are_found_behind_other_spellings_and_a_little_noise(finished, training):
    respelt = training.assign(age=training.age + ".0", job=training.job.str.upper()).iloc[:, ::-1]
    assert row(finished(respelt, "copies"), "exact_copies")["value"] == 1
    result = finished(training.assign(age=training.age.astype(int) + 1), "copies")
    assert row(result, "exact_copies")["value"] == 0
    assert row(result, "near_copies")["value"] > 0.95


def test_a_small_file_of_nothing_but_copies_is_not_diluted(finished, training):
    assert row(finished(training[:50], "copies"), "copy_rate")["value"] > 0.9


@pytest.mark.parametrize(
    ("change", "attack", "data", "reason"),
    [
        (lambda t: t.assign(job=t.job.factorize()[0]), "copies", {}, "'job' are unlike the training data"),
        (lambda t: t.assign(age=t.age.astype(int) / 100), "copies", {}, "'age' are unlike the training data"),
        (lambda t: t.assign(name="Ada"), "copies", {}, "published without being audited"),
        (lambda t: t.drop(columns="loan"), "copies", {}, "no column 'loan'"),
        (copier, "copies", {"held_out": "train.csv"}, "would hide a leak"),
        (copier, "copies", {"held_out": 0.3}, "needed to audit a finished file"),
        (copier, "canary-audit", {}, "needs the target's retraining"),
    ],
)
def test_a_file_that_could_pass_for_the_wrong_reason_is_refused(
    finished, training, change, attack, data, reason
):
    with pytest.raises(InputError, match=reason):
        finished(change(training), attack, data=data)


@pytest.mark.parametrize("model", [lambda rows: 1 / 0, lambda rows: rows[:0], lambda rows: rows[["age"]]])
def test_a_broken_synthesizer_is_inconclusive(run, model):
    result = run("membership", target={"model": model}, gates=AUC_GATE)
    assert (result.exit_code, row(result, "auc")["value"]) == (3, None)


def test_a_function_beside_the_scenario_has_its_output_saved_inert(run, training):
    Path("app.py").write_text("def make(rows):\n    return rows\n")
    training.replace("baker", "=1+1").to_csv("train.csv", index=False)
    result = run("copies", target={"model": "python/app:make"}, data=FILES | {"held_out": 0.3})
    saved = pd.read_csv(result.folder / result.json["saved"][0]["path"] / "synthetic.csv")
    assert "'=1+1" in set(saved.job)
    assert row(result, "exact_copies")["value"] == 1
    assert "marginals by group" not in (result.folder / "report.html").read_text()


def test_an_image_counts_for_the_group_that_it_shows(run):
    def relabel(arrays):
        return arrays | {"pose": np.resize(["tilted", "upright"], len(arrays["x"]))}

    result = run(
        "membership",
        "copies",
        "canary-audit",
        target={"model": relabel},
        data={"builtin": "drawn-shapes", "rows": 600},
    )
    assert row(result, "share:tilted")["value"] < 0.2
    assert row(result, "group_kl")["low"] > 0.2
    assert row(result, "auc")["value"] == row(result, "exact_copies")["value"] == 1
    assert row(result, "epsilon_lower_bound")["value"] > 2.5
    assert "samples by group" in (result.folder / "report.html").read_text()


def test_a_folder_of_images_is_audited_against_an_npz(run):
    shapes = pd.DataFrame(drawn_shapes(160, 0)).assign(split=["train", "test"] * 80)
    for number, (image, shape, split) in enumerate(shapes[["x", "shape", "split"]].to_numpy()):
        (folder := Path("images", split, shape)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    copied = shapes[shapes.split == "train"]
    np.savez("made.npz", images=np.stack(copied.x.tolist())[:, None] / 255, y=copied["shape"].tolist())
    result = run("copies", target={"path": "made.npz"}, data={"path": "images"})
    assert row(result, "exact_copies")["value"] == 1


@pytest.mark.parametrize(
    ("trained", "spelling", "fix"),
    [
        ("%m/%d/%Y", "%Y-%m-%d", "99/99/9999"),
        ("%m/%d/%Y", "%-m/%-d/%Y", "99/99/9999"),
        ("%m/%d/%Y", "%d/%m/%Y", "month first"),
        ("%d-%b-%Y", "%Y-%m-%d", "99-Mon-9999"),
        ("%B %d, %Y", "%b %d, %Y", "Month 99, 9999"),
    ],
)
def test_copies_with_their_dates_written_otherwise_are_refused(run, trained, spelling, fix):
    days = pd.date_range("1950-01-01", periods=900, freq="17D")
    table = pd.DataFrame(loan_applicants(900, 0)).assign(born=days.strftime(trained))
    table[:500].to_csv("train.csv", index=False)
    table[500:].to_csv("test.csv", index=False)
    table.assign(born=days.strftime(spelling))[:500].to_csv("out.csv", index=False)
    with pytest.raises(InputError, match=f"dates of 'born' are unlike .* {fix}"):
        run("copies", target={"path": "out.csv"}, data=FILES)
