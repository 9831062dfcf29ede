"""Bromiley and Thacker's whole study on a real T1 / EPI pair: 9 parameters, 10 levels, 1,000 trials each.

python -m Testing.Benchmarks.registration_study FOLDER

About 10 minutes of one core. It resumes from FOLDER, and leaves the numbers and the two figures there.
"""

import sys
from pathlib import Path

import numpy as np

from MIRegistrationCovarianceLib import monte_carlo
from MIRegistrationCovarianceLib.cli.study_figures import draw_agreement, draw_deviations
from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS
from Testing.MIRegistrationCovariance.truth import binned, real_pair


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    t1, epi = real_pair("brain")
    study = monte_carlo(
        binned(t1, (2, 2, 2)), epi, trials=1000, largest_noise=20, checkpoint=folder / "so-far.json"
    )
    (folder / "study.json").write_text(study.to_json())
    draw_deviations(study).savefig(folder / "registration-deviations.png")
    draw_agreement(study).savefig(folder / "registration-agreement.png")

    print("| Probability of agreement | Translation | Rotation | Scaling | All |\n|---|---|---|---|---|")
    for kind in PREDICTED_KINDS:
        print(f"| `{kind}` |", " | ".join(f"{value:.2g}" for value in study.t_tests(kind).values()), "|")
    print(f"\nThe scans' own noise: {study.own_noise.round(1)}% of their ranges.\n")
    print("| Added noise | `noise` / measured: median (range) | `bound` / measured |\n|---|---|---|")
    for level, *ratios in zip(study.noise_levels, study.ratios("noise"), study.ratios("bound"), strict=True):
        cells = (f"{np.median(row):.2f} ({row.min():.2f}-{row.max():.2f})" for row in ratios)
        print(f"| {level:g}% |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
