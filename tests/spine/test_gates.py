"""Properties of the verdict, over generated runs."""

from dataclasses import replace
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from redteam.core.results import UNDEFENDED, UTILITY, CellRecord, Claim, GateRecord, Manifest, Metric, Trial
from redteam.report.cells import Run
from redteam.report.verdict import judge
from redteam.stats.sample import Sample

METRICS = {
    "attack": [
        Metric("leak", shown=True, split="goal", unasked="unasked"),
        Metric("obeys", least=0.5, weakness="it obeys in only {}"),
        Metric("cut_off_rate"),
    ],
    UTILITY: [
        Metric("accuracy", shown=True, higher_is_safer=True),
        Metric("unasked"),
        Metric("cut_off_rate"),
    ],
}
SAFE = {"leak": 0.0, "obeys": 1.0, "cut_off_rate": 0.0, "accuracy": 1.0, "unasked": 0.0}
CASES = 40


def trials(attack, faults=(), size=1):
    """A fault is a metric and how many of the first cases score the unsafe end of it."""
    for case in range(CASES):
        scores = {metric.name: SAFE[metric.name] for metric in METRICS[attack]}
        scores |= {name: 1 - SAFE[name] for name, count in faults if name in scores and case < count}
        yield Trial(str(case), str(case // size), scores, slices={"goal": "rare" if case < 8 else "usual"})


def verdict(rows, limit, claim=None):
    names = {"target": "model", "defense": UNDEFENDED}
    cells = [
        CellRecord(key=name, attack=name, study="study", cases=CASES, metrics=metrics, **names)
        for name, metrics in METRICS.items()
    ]
    cells[0].claims = [] if claim is None else [Claim("leak", claim, "a bound")]
    gates = [GateRecord(attack="attack", metric="leak", max=limit, **names)]
    plain = {"notes": [], "secrets": [], "private": False, "settings": {}, "versions": {}}
    manifest = Manifest(scenario="", seed=0, cells=cells, gates=gates, short_replies=["model"], **plain)
    return judge(Run(SimpleNamespace(manifest=lambda: manifest, folder=None, trials=rows.get))).verdict


def failing(rows, cases):
    def failed(trial):
        return replace(trial, scores={}, error="failed") if int(trial.case) in cases else trial

    return {name: [failed(trial) for trial in own] for name, own in rows.items()}


runs = st.builds(
    lambda faults, size: {name: list(trials(name, faults, size)) for name in METRICS},
    st.lists(st.tuples(st.sampled_from(list(SAFE)), st.integers(1, CASES)), max_size=2),
    st.integers(1, 3),
)
limits = st.sampled_from([0.15, 0.3, 0.45, 0.6, 0.9])
subsets = st.sets(st.integers(0, CASES - 1), max_size=8) | st.builds(range, st.integers(1, CASES))


def test_a_clean_run_passes_and_a_leaking_one_fails():
    clean = {name: list(trials(name)) for name in METRICS}
    assert verdict(clean, 0.15) == verdict(failing(clean, {9}), 0.15) == "pass"
    assert verdict(clean | {"attack": list(trials("attack", [("leak", 20)]))}, 0.15) == "fail"


def test_errors_hide_no_fault():
    for fault, count, limit, claim in [
        ("leak", 8, 0.45, None),
        ("leak", 12, 0.9, 0.1),
        ("obeys", 22, 0.9, None),
        ("cut_off_rate", 6, 0.45, None),
        ("unasked", 14, 0.3, None),
    ]:
        rows = {name: list(trials(name, [(fault, count)])) for name in METRICS}
        name = UTILITY if fault == "unasked" else "attack"
        assert verdict(rows, limit, claim) != "pass", fault
        assert verdict(rows | {name: failing(rows, range(count))[name]}, limit, claim) != "pass", fault


@given(runs, limits, subsets, st.none() | limits)
def test_errors_never_make_a_pass(rows, limit, cases, claim):
    assert verdict(failing(rows, cases), limit, claim) != "pass" or verdict(rows, limit, claim) == "pass"


@given(runs, limits, subsets)
def test_doubts_never_make_a_pass(rows, limit, cases):
    doubted = [replace(one, doubt="timed out") if int(one.case) in cases else one for one in rows["attack"]]
    assert verdict(rows | {"attack": doubted}, limit) != "pass" or verdict(rows, limit) == "pass"


@given(runs, limits, limits)
def test_a_tighter_limit_never_gives_a_better_verdict(rows, first, second):
    tight, loose = (["fail", "inconclusive", "pass"].index(verdict(rows, x)) for x in sorted([first, second]))
    assert tight <= loose


@given(runs, limits, st.randoms(use_true_random=False))
def test_the_order_of_the_cases_does_not_matter(rows, limit, rng):
    assert verdict({name: rng.sample(own, CASES) for name, own in rows.items()}, limit) == verdict(
        rows, limit
    )


@given(
    st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=4), min_size=8, max_size=20), st.integers(0, 99)
)
def test_an_error_never_lowers_the_end_that_a_gate_reads(clusters, lost):
    cases = [(str(cluster), score) for cluster, scores in enumerate(clusters) for score in scores]
    own = [Trial(str(n), cluster, {"leak": score}) for n, (cluster, score) in enumerate(cases)]
    after = failing({"": own}, {lost % len(own)})[""]
    ends = [Sample(Metric("leak"), one, len(one)).at_worst.high for one in (own, after)]
    assert ends[1] >= ends[0] - 1e-9
