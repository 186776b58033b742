"""The quick coins of a split against the general keys that define them."""

from redteam.core.keys import digest, identified, seed_of
from redteam.data.coins import coins, numbered


def test_a_coin_is_the_seed_of_its_rows_id():
    marks = [digest(number % 40) for number in range(100)]
    names = [name for name, _ in identified(marks, str)]
    assert list(numbered(marks)) == names
    assert coins(-3, names).tolist() == [seed_of(-3, name) / 2.0**60 for name in names]
