"""The epsilon that saved generators state, beside that of Google's dp-accounting for the same releases.

It runs in an environment that has dp-accounting. Exits 1 if a stated epsilon is the lower one.
"""

import argparse
import json
import sys
from pathlib import Path

import dp_accounting as dp


def recount(accountant: dp.PrivacyAccountant, privacy: dict) -> float:
    for release in privacy["releases"]:
        noise = dp.GaussianDpEvent(release["noise_multiplier"] / release["copies"])
        if release["sample_rate"] < 1:
            noise = dp.PoissonSampledDpEvent(release["sample_rate"], noise)
        accountant.compose(noise, release["steps"])
    return accountant.get_epsilon(privacy["delta"] - privacy["threshold_delta"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", help="run folders")
    held = []
    for run in parser.parse_args().runs:
        for saved in json.loads((run / "summary.json").read_bytes())["saved"]:
            privacy = json.loads((run / saved["path"] / "generator.json").read_bytes())["privacy"]
            # It has no event for copies of a row that are sampled one by one.
            if not privacy or any(one["copies"] > 1 > one["sample_rate"] for one in privacy["releases"]):
                continue
            renyi, tight = (recount(kind(), privacy) for kind in (dp.rdp.RdpAccountant, dp.pld.PLDAccountant))
            print(
                f"{run.name}, {saved['defense']}: stated {privacy['epsilon']:.4f},"
                f" Renyi {renyi:.4f}, privacy loss distribution {tight:.4f}"
            )
            held.append(tight <= privacy["epsilon"])
    return int(not (held and all(held)))


if __name__ == "__main__":
    sys.exit(main())
