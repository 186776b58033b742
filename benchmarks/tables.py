"""Reading a table in each format, beside pandas.read_csv(dtype=str) on the same rows.

Each reading has a process of its own, so that imports and peak memory count. Exits 1 if any cell differs
from pandas', or if a million rows take 10 CPU seconds or more.
"""

import argparse
import csv
import hashlib
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = ("id", "name", "age", "city", "zip", "salary", "member", "note")
CITIES = ("Paris", "Zürich", "São Paulo", "東京", "NA", "Cairo", "Lima", "Oslo")
SECONDS = 10


def write(folder: Path, count: int, seed: int = 0) -> None:
    """Five of the eight columns seldom repeat a value, and one needs quotes."""
    import pyarrow
    from pyarrow import parquet

    rng = random.Random(seed)
    rows = [
        (
            n,
            f"Person {rng.getrandbits(32):x}",
            rng.randrange(18, 90),
            rng.choice(CITIES),
            f"{rng.randrange(10**5):05}",
            rng.randrange(10**6) + 0.25,
            rng.choice(("yes", "no")),
            f'Order {rng.getrandbits(24)}, marked "urgent", is late',
        )
        for n in range(count)
    ]
    with open(folder / "t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    with open(folder / "t.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows)
    parquet.write_table(pyarrow.table(list(zip(*rows, strict=True)), COLUMNS), folder / "t.parquet")


def read(reader: str, path: Path) -> None:
    if reader == "pandas":
        import pandas as pd

        frame = pd.read_csv(path, dtype=str, keep_default_na=False)
        columns = (frame[name].tolist() for name in COLUMNS)
    else:
        from redteam.data.table import read_table

        rows = read_table(path, ["name", "city"]).rows
        columns = ([row[name] for row in rows] for name in COLUMNS)
    seconds = time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cells = hashlib.blake2b()
    for column in columns:
        cells.update("\0".join(column).encode())
    print(json.dumps([seconds, peak, cells.hexdigest()]))


def apart(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, __file__, *map(str, arguments)], text=True)


def compare(count: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        apart("--write", folder, "--rows", count)
        readings = [("pandas", "csv"), *(("redteam", suffix) for suffix in ("csv", "jsonl", "parquet"))]
        found = [json.loads(apart("--read", reader, Path(folder, f"t.{end}"))) for reader, end in readings]
    for (reader, suffix), (seconds, peak, cells) in zip(readings, found, strict=True):
        print(
            f"{count:>9,} rows  {reader:8}{suffix:8}{seconds:6.2f} CPU s {peak / 1e6:6.0f} MB"
            f"  {seconds / found[0][0]:4.1f}x pandas  {'same' if cells == found[0][2] else 'OTHER'} cells"
        )
    return all(cells == found[0][2] and (count > 10**6 or seconds < SECONDS) for seconds, _, cells in found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 1_000_000])
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write(options.write, options.rows[0])
    elif options.read:
        read(options.read[0], Path(options.read[1]))
    else:
        return int(False in [compare(count) for count in options.rows])
    return 0


if __name__ == "__main__":
    sys.exit(main())
