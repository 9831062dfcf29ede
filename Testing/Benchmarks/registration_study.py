"""Bromiley and Thacker's study, on pairs that one rigid motion fits: 9 parameters and 12 levels of noise.

python -m Testing.Benchmarks.registration_study FOLDER [published | default]

About 10 minutes of one core for the published estimator and 3 for the default one. It resumes from FOLDER,
and leaves each study's numbers and two figures there.
"""

import sys
from pathlib import Path

import numpy as np

from ImagePoseLib.report.drawing import save_png
from MIRegistrationCovarianceLib import monte_carlo
from MIRegistrationCovarianceLib.report import agreement_picture, deviations_picture
from Testing.MIRegistrationCovariance.truth import binned, scan, true_pair

TRIALS = {"published": 200, "default": 100}  # these measure a deviation to 5% and 7%
LEVELS, LARGEST_NOISE = 12, 15  # the scans' own noise is 1.0 to 1.5%


def pairs():
    yield "echoes", scan("heads/b_echo1.nii.gz"), scan("heads/b_echo2.nii.gz")
    exact = true_pair(scan("brain/t1.nii.gz"), 11, distortion=(0, 0), shading=0, noise=(0.01, 0.01))
    yield "simulated", binned(exact.fixed, (2, 2, 2)), binned(exact.moving, (2, 2, 1))
    yield "T1 and b0", binned(scan("heads/a_t1.nrrd"), (2, 2, 2)), scan("heads/a_b0.nii.gz")


def main(folder, method="published"):
    folder.mkdir(parents=True, exist_ok=True)
    columns = {}
    for name, fixed, moving in pairs():
        stem = folder / f"{method} {name}"
        settings = {
            "method": method,
            "levels": LEVELS,
            "trials": TRIALS[method],
            "largest_noise": LARGEST_NOISE,
        }
        study = monte_carlo(fixed, moving, checkpoint=f"{stem} so far.json", search=False, **settings)
        Path(f"{stem}.json").write_text(study.to_json())
        save_png(deviations_picture(study), Path(f"{stem} deviations.png"))
        save_png(agreement_picture(study), Path(f"{stem} agreement.png"))
        print(f"{name}: own noise {study.own_noise.round(2)}%. {study.conclusion}", flush=True)
        for kind in study.predicted:
            print(f"| `{kind}`, {name} |", " | ".join(f"{p:.2g}" for p in study.t_tests(kind).values()), "|")
            cells = [f"{np.median(row):.2f} ({row.min():.2f}-{row.max():.2f})" for row in study.ratios(kind)]
            columns[f"`{kind}`, {name}"] = cells
    print("\n| Added noise |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for level, *cells in zip(study.noise_levels, *columns.values(), strict=True):
        print(f"| {level:g}% |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
