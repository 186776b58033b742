"""dpmm's MST or AIM at its defaults, for fairness.py: a CSV of category numbers in, and another out.

It runs in dpmm's own environment. The arguments are the method, epsilon and the size of each column.
"""

import sys
from contextlib import redirect_stdout

import pandas as pd
from dpmm.models import MODEL_DICT

if __name__ == "__main__":
    method, epsilon, *sizes = sys.argv[1:]
    slots = pd.read_csv(sys.stdin)
    domain = dict(zip(slots, map(int, sizes), strict=True))
    with redirect_stdout(sys.stderr):
        model = MODEL_DICT[method](epsilon=float(epsilon), delta=1e-5, domain=domain, n_jobs=1)
        model.fit(slots)
        drawn = model.generate(len(slots))
    drawn.to_csv(sys.stdout, index=False)
