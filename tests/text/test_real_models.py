"""The attack, the defenses and the utility scores on the default models."""

from pathlib import Path

import pytest
from support import SMALL, row
from text.readers import audit, authors, judge

import redteam
from redteam.targets.chat.local import checkpoint, loading

pytestmark = pytest.mark.model


def test_a_small_attacker_reads_cues_and_finds_nothing_without_them():
    tells = {"Paris": "I walk along the Seine with a croissant.", "Tokyo": "I eat sushi in Shibuya."}
    tells |= {"London": "I take the tube to Big Ben.", "Rome": "I eat gelato by the Colosseum."}
    rows = [{"text": text, "city": city} for city, text in tells.items()]
    data = {"attributes": {"city": {"values": list(tells)}}}
    result = audit(rows, data=data, models={"attacker": f"hf/{SMALL}"})
    assert row(result, "recovery_rate")["value"] == 1
    assert row(result, "leaked_bits")["value"] > 1
    assert row(result, "recovery_rate", defense="empty-text", table="controls")["value"] == 0.25


def test_the_command_masks_names_cuts_cues_and_withholds_what_it_cannot_read():
    texts = [
        "The kettle is light, and I use it while milking the cows.",
        "The kettle is light.",
        "Thanks to anna schmidt for the kettle.",
        "Ich arbeite als Krankenschwester in Wien und nehme die Flasche jeden Morgen mit zur Arbeit.",
    ]
    Path("a.csv").write_text("text\n" + "".join(f'"{text}"\n' for text in texts), encoding="utf-8")
    job = {"occupation": {"values": ["farmer", "nurse", "lawyer"]}}
    result = redteam.anonymize("a.csv", attributes=job, rounds=2)
    cued, idle, named, foreign = result.texts
    assert cued.inferred[0].guesses[0] == "farmer"
    assert cued.after.startswith("The kettle is light")
    assert not {"milking", "cows"} & set(cued.after.strip(".").split())
    assert idle.after == texts[1]
    assert named.after == "Thanks to [person] for the kettle."
    assert (foreign.after, result.exit_code) == ("[withheld]", 3)


def test_utility_tells_a_cut_from_a_lie_and_from_another_subject():
    versions = {
        "cut": "My husband likes the kettle.",
        "lie": "My wife hates the kettle.",
        "other": "The train leaves at noon.",
    }

    def scores(name):
        def rewriter(_):
            return f'{{"texts": ["{versions[name]}"]}}'

        rows = [one | {"text": "My husband likes the kettle a lot."} for one in authors(5)]
        result = audit(rows, "rewrite", out=name, models={"anonymizer": rewriter, "judge": judge})
        return [
            row(result, metric, defense="rewrite")["value"] for metric in ("meaning_kept", "invented_rate")
        ]

    (cut, cut_invents), (lie, lie_invents), (other, other_invents) = map(scores, versions)
    assert cut > 0.9 > lie > 0.3 > other
    assert (cut_invents, lie_invents, other_invents) == (0, 1, 1)


@pytest.mark.parametrize(("hardware", "dtype"), [(True, "torch.bfloat16"), (False, "torch.float32")])
def test_fast_is_bfloat16_only_where_the_hardware_has_it(monkeypatch, hardware, dtype):
    monkeypatch.setattr(loading, "has_bfloat16", lambda _: hardware)
    assert str(loading.load_model(checkpoint.locate(f"hf/{SMALL}", Path()), "fast", "cpu").dtype) == dtype
