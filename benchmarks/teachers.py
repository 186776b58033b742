"""Teachers trained in batched passes against a loop over them. Exits 1 under 3x, or if gradients differ."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from synthetic.looped import by_autograd, classroom

from redteam.synthesis import noise
from redteam.synthesis.teachers import ensemble


def fastest(work) -> tuple[float, torch.Tensor]:
    times = []
    for _ in range(3):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def compare(rows: int, teachers: int, features: int) -> tuple[float, float]:
    parts, cells, groups, contrasts = classroom(rows, teachers, features)
    batched, alone = (list(ensemble(parts, cells, groups, *size)) for size in ([], [1]))

    def trained(batches) -> torch.Tensor:
        return torch.cat([some.train(contrasts[some.rows]) for some in batches])

    together, weights = fastest(lambda: trained(batched))
    looped, looped_weights = fastest(lambda: trained(alone))
    gap = float((weights - looped_weights).abs().max())
    for some in batched[:4]:
        point = torch.randn(len(some.heads[1]), features), contrasts[some.rows], some.minibatches()
        gap = max(gap, float((some.gradient(*point) - by_autograd(some, *point)).abs().max()))
    print(
        f"{teachers:6,} teachers, {rows:,} rows, {features} features: {together * 1e3:6.1f} ms batched,"
        f" {looped * 1e3:7.1f} ms looped, {looped / together:5.1f}x; largest difference {gap:.0e}",
        flush=True,
    )
    return looped / together, gap


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--teachers", type=int, nargs="+", default=[4000, 1000], help="4000 is the default's")
    options = parser.parse_args()
    torch.set_num_threads(1)
    noise.uniform = lambda size: np.full(size, 0.37)  # Both sides draw the same minibatches.
    found = [compare(options.rows, count, features) for count in options.teachers for features in (128, 512)]
    return int(any(speedup < 3 or gap > 1e-5 for speedup, gap in found))


if __name__ == "__main__":
    sys.exit(main())
