"""How often each kind of 95% interval holds the truth, on the populations of tests/populations.py.

Exits 1 if any population but the known limit is covered less than 93% of the time.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from populations import POPULATIONS, UNSEEN_CLUSTERS, coverage

LEAST = 0.93


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=POPULATIONS)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options, missed = parser.parse_args(), False
    for kind in options.kinds or POPULATIONS:
        found = {one: coverage(one, options.samples, options.seed) for one in POPULATIONS[kind]}
        lowest = min(found.values())
        print(f"{kind}: {len(found)} populations, {lowest:.1%} to {max(found.values()):.1%}", flush=True)
        for one in (one for one in found if found[one] < LEAST or found[one] == lowest < 1):
            print(f"  {found[one]:.1%} {one.func.__name__} {one.keywords}")
        missed |= lowest < LEAST
    print(
        f"known limit, unseen large clusters: {coverage(UNSEEN_CLUSTERS, options.samples, options.seed):.1%}"
    )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
