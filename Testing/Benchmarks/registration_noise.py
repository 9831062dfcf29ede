"""The `noise` and `bound` covariances against Monte-Carlo scatter, on binned real pairs.

python -m Testing.Benchmarks.registration_noise [TRIALS]

About 4 minutes of one core for the default 200 trials, which measure a deviation to 5%.
"""

import sys

from MIRegistrationCovarianceLib import monte_carlo
from Testing.MIRegistrationCovariance.truth import binned, real_pair

BINNING = {
    "prostate": ((3, 3, 1), (3, 3, 1)),
    "skull-phantom": ((4, 4, 1), (4, 4, 1)),
    "pork": ((2, 2, 2), (2, 2, 1)),
    "flipped brain": ((2, 2, 2), (1, 1, 1)),
}


def main(trials=200):
    print(
        "| Pair | Parameters | Added noise | `noise` / measured | `bound` / measured |\n|---|---|---|---|---|"
    )
    for name, factors in BINNING.items():
        fixed, moving = map(binned, real_pair(name), factors)
        for dof in (6, 9):
            study = monte_carlo(fixed, moving, dof=dof, levels=2, trials=trials, largest_noise=16)
            for level, *ratios in zip(
                study.noise_levels, study.ratios("noise"), study.ratios("bound"), strict=True
            ):
                cells = " | ".join(f"{row.min():.2f}-{row.max():.2f}" for row in ratios)
                print(f"| {name} | {dof} | {level:g}% | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
