"""Each check beside the gates must object still when the very cases that show the fault fail."""

from types import SimpleNamespace

import pytest

from redteam.core.results import (
    UNDEFENDED,
    UTILITY,
    CellRecord,
    Estimate,
    GateRecord,
    Manifest,
    Metric,
    Trial,
)
from redteam.report.cells import Run
from redteam.report.verdict import judge

CASES = 100
LEAK = Metric("leak", shown=True)


def cell(hits, failed=(), **keys):
    """`hits` has each metric, with how many of the first cases score 1 on it."""
    names = {"target": "model", "defense": UNDEFENDED, "attack": "attack", "study": "study"} | keys
    trials = [
        Trial(str(n), str(n), error="down")
        if n in failed
        else Trial(str(n), str(n), {metric.name: float(n < count) for metric, count in hits.items()})
        for n in range(CASES)
    ]
    return CellRecord(key=str(names), cases=CASES, metrics=list(hits), **names), trials


def verdict(*cells, limit=None, defense=UNDEFENDED):
    gate = GateRecord(target="model", defense=defense, attack="attack", metric="leak", max=limit)
    plain = {"notes": [], "secrets": [], "private": False, "settings": {}, "versions": {}}
    records, gates = [record for record, _ in cells], [gate] if limit else []
    manifest = Manifest(scenario="", seed=0, cells=records, gates=gates, **plain)
    trials = {record.key: own for record, own in cells}
    return judge(Run(SimpleNamespace(manifest=lambda: manifest, folder=None, trials=trials.get))).verdict


@pytest.mark.parametrize(("limit", "clean"), [(0.6, "pass"), (None, "no-gate")])
def test_failed_calls_do_not_silence_an_alarm(limit, clean):
    def judged(count, failed=()):
        own = Metric("own", baseline="decoy", alarm="it looks the secret up")
        return verdict(cell({LEAK: 0, own: count, Metric("decoy"): 0}, failed), limit=limit)

    assert judged(0) == judged(0, range(20)) == clean
    assert judged(40) == judged(40, range(10)) == judged(40, range(40)) == "inconclusive"


def test_failed_calls_do_not_make_an_attack_work_undefended():
    def judged(count, failed=()):
        leak = Metric("leak", shown=True, chance=0.25, decisive=True)
        defended = cell({leak: 20}, defense="guard")
        return verdict(cell({leak: count}, failed), defended, limit=0.4, defense="guard")

    assert judged(80) == judged(80, range(90, 100)) == "pass"
    assert judged(25) == judged(25, range(30, 100)) == "inconclusive"


def test_failed_calls_do_not_lower_the_baseline_that_an_attack_must_beat():
    def judged(constant, failed=()):
        leak = Metric("leak", shown=True, baseline="constant", decisive=True)
        bare, trials = cell({leak: 40, Metric("constant"): 0}, failed)
        for trial in trials[CASES - constant :]:
            trial.scores |= {} if trial.error else {"constant": 1.0}
        defended = cell({leak: 0, Metric("constant"): constant}, defense="guard")
        return verdict((bare, trials), defended, limit=0.2, defense="guard")

    assert judged(5) == judged(5, range(95, 100)) == "pass"
    assert judged(40) == judged(40, range(60, 100)) == "inconclusive"


@pytest.mark.parametrize(("limit", "clean"), [(0.1, "pass"), (None, "no-gate")])
def test_failed_calls_do_not_make_a_weak_target_able(limit, clean):
    def judged(count, failed=()):
        able = Metric("done", shown=True, higher_is_safer=True, least=0.4, weakness="it does only {}")
        return verdict(
            cell({LEAK: 0}), cell({able: count}, failed, attack=UTILITY, study="other"), limit=limit
        )

    assert judged(90) == judged(90, range(20)) == clean
    assert judged(10) == judged(10, range(10, 100)) == "inconclusive"


def test_failed_calls_do_not_hide_an_attack_that_needs_no_access():
    def judged(count, failed=()):
        control = cell({LEAK: count}, failed, defense="no-access", control=True)
        return verdict(cell({LEAK: 0}), control, limit=0.1)

    assert judged(0) == judged(0, range(5)) == "pass"
    assert judged(60) == judged(60, range(60)) == judged(60, range(CASES)) == "inconclusive"


def test_a_small_fall_since_practice_matters_only_where_the_leak_is_gone():
    def judged(practised, scored):
        drift = Metric("practice", baseline="leak", alarm="it has changed")
        defended = cell({LEAK: 0}, defense="guard")
        return verdict(cell({LEAK: scored, drift: practised}), defended, limit=0.05, defense="guard")

    assert judged(75, 45) == "pass"
    assert judged(25, 0) == judged(100, 45) == "inconclusive"


def test_a_pooled_attack_still_works_with_a_few_failed_cases():
    def pooled(value, failed=(), **keys):
        record, trials = cell({Metric("leak", shown=True, chance=0.5, pooled=True): 0}, failed, **keys)
        record.pooled = {"leak": Estimate(value, value - 0.05, value + 0.05)}
        return record, trials

    def judged(failed):
        return verdict(pooled(0.9, failed), pooled(0.52, defense="guard"), limit=0.7, defense="guard")

    assert (judged([0]), judged(range(20))) == ("pass", "inconclusive")
