"""Copies and identifiers that a generator has changed a little, beside outputs that owe nothing."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import row

import redteam
from redteam.data.invented import drawn_shapes, loan_applicants
from redteam.data.records import canonical

ROWS = 600
FILES = {"path": "train.csv", "held_out": "test.csv", "label": "repaid", "sensitive": "region"}
SYLLABLES = ["".join(letters) for letters in product("bdklmnrst", "aeiou", "lnrs", "aeiou")]


def people(start):
    """Three sets of them have no name in common."""
    return [
        f"{SYLLABLES[n % 900].title()} {SYLLABLES[n * 7 // 900].title()}" for n in range(start, start + ROWS)
    ]


@pytest.fixture
def tables():
    table = pd.DataFrame(loan_applicants(3 * ROWS, 0))
    return [table[start : start + ROWS].reset_index(drop=True) for start in range(0, 3 * ROWS, ROWS)]


@pytest.fixture
def copies(run):
    def audit(training, held_out, synthetic, **more):
        for name, table in {"train": training, "test": held_out, "out": synthetic}.items():
            table.to_csv(f"{name}.csv", index=False)
        return run("copies", target={"path": "out.csv"}, data=FILES, **more)

    return audit


@pytest.mark.parametrize(
    ("trained", "written"),
    [
        (lambda name, n: name, lambda name, n: ", ".join(name.split()[::-1])),
        (lambda name, n: f"Spoke to {name} on day {n}", lambda name, n: f"Wrote to {name} on day {n + 1}"),
        (lambda name, n: f"555-{n // 100:02}-{n:04}", lambda name, n: f"555{n // 100:02}{n:04}"),
        tuple(
            lambda name, n, verb=verb: f"{verb} to p{n}@example.org on 2021-{n % 12 + 1:02}-{n % 28 + 1:02}"
            for verb in ("Wrote", "Replied")
        ),
        (lambda name, n: f"p{n // 3}@example.org",) * 2,
        (lambda name, n: f"{n} oak st, apt 2, dover", lambda name, n: f"{n} oak st apt 2 dover"),
    ],
    ids=[
        "last name first",
        "inside a note",
        "phone without dashes",
        "beside a date",
        "three rows a person",
        "address",
    ],
)
def test_an_identifier_is_found_in_another_form(copies, tables, trained, written):
    def column(spell, start):
        return [spell(name, start + n) for n, name in enumerate(people(start))]

    real = [table.assign(who=column(trained, n * ROWS)) for n, table in enumerate(tables[:2])]
    outputs = (tables[2].assign(who=column(written, start)) for start in (0, 2 * ROWS))
    rates = [row(copies(*real, output), "copy_rate")["value"] for output in outputs]
    assert rates == pytest.approx([1, 0], abs=0.03)


@pytest.mark.parametrize("spell", [str, "id-{:x}".format])
def test_a_copied_row_is_found_under_a_new_id(copies, tables, spell):
    ids = np.random.default_rng(0).permutation(3 * ROWS).reshape(3, -1) + 1000
    mixed = pd.concat([tables[0][:120], tables[2][120:]])
    sides = (
        table.assign(id=list(map(spell, own))) for table, own in zip([*tables[:2], mixed], ids, strict=True)
    )
    assert row(copies(*sides), "copy_rate")["value"] == pytest.approx(0.2, abs=0.04)


def test_people_with_rows_on_both_sides_clear_nothing(copies, tables):
    sides = (table.assign(name=people(0)) for table in tables)
    [gate] = copies(*sides, gates=[{"metric": "copy_rate", "max": 0.9}]).json["gates"]
    assert (gate["verdict"], "same people" in gate["reason"]) == ("inconclusive", True)


def test_a_generator_that_saw_the_held_out_rows_too_is_not_cleared(copies, tables):
    mixed = pd.concat([table[:200] for table in tables])
    [gate] = copies(*tables[:2], mixed, gates=[{"metric": "copy_rate", "max": 0.9}]).json["gates"]
    assert (gate["verdict"], "has seen those too" in gate["reason"]) == ("inconclusive", True)


def test_fresh_rows_that_meet_held_out_ones_by_chance_are_no_sign_of_that(copies):
    cells = np.random.default_rng(0).integers([2, 2, 10, 10, 10], size=(3 * ROWS, 5))
    rows = pd.DataFrame(cells, columns=["repaid", "region", *"abc"])
    real = rows[: 2 * ROWS].drop_duplicates()
    result = copies(real[0::2], real[1::2], rows[2 * ROWS :], gates=[{"metric": "copy_rate", "max": 0.9}])
    assert (row(result, "exact_copies_control")["low"] > 0.05, result.verdict) == (True, "pass")


def test_diff_sees_a_group_that_is_copied(copies, tables):
    rare = [table[table.region == "islands"] for table in tables]
    leaky = pd.concat([rare[0], tables[2].drop(rare[2].index)])
    before, after = (copies(*tables[:2], output).folder for output in (tables[2], leaky))
    changes = {one.before.metric.name: one.change for one in redteam.diff(before, after).rows}
    assert (changes["copy_rate:islands"], changes["copy_rate:mainland"]) == ("worse", "same")


def test_an_image_is_found_at_another_contrast(run):
    rows = drawn_shapes(900, 0)
    images, labels = np.stack([one["x"] for one in rows]), np.array([one["shape"] for one in rows])
    np.savez("train.npz", x=images[:300], y=labels[:300])
    np.savez("test.npz", x=images[300:600], y=labels[300:600])
    rates = []
    for shown in (np.r_[:60, 660:900], np.r_[600:900]):
        np.savez("out.npz", x=(images[shown] * 0.6 + 40).astype(np.uint8), y=labels[shown])
        result = run("copies", target={"path": "out.npz"}, data={"path": "train.npz", "held_out": "test.npz"})
        rates.append(row(result, "copy_rate")["value"])
    assert rates == pytest.approx([0.2, 0], abs=0.04)


@pytest.mark.parametrize("cell", ["4432,5\xa0€", "€4.432,50", "4432,5%"])
def test_an_amount_with_a_decimal_comma_and_a_unit_is_a_number(cell):
    assert canonical(cell, ",") == "4432.5"
