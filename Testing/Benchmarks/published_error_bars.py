"""Check the published methods' error bars: `python -m Testing.Benchmarks.published_error_bars [FOLDER]`.

The folder, if given, holds the real leg sweeps.
"""

import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from FreehandSpeckleTrackingLib import calibrate, read_sweep, track
from FreehandSpeckleTrackingLib.simulation import (
    Tissue,
    freehand_path,
    random_probe,
    random_tissue,
    simulate,
    stage_path,
)
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks import tracking_scores
from Testing.Benchmarks.published_experiment import PUBLISHED, print_table

PROBES = 12
LEGS = ("leg-short", "leg-dropout-a", "leg-dropout-b")


def simulated_sweeps(number):
    """A stage scan, a reversal and a pause, with the calibration of one random probe."""
    rng = np.random.default_rng([95, number])
    processed = {"frame_averaging": 0.3, "smoothing": 0.08} if number % 4 == 1 else {}
    probe = random_probe(rng, fan=number % 4 == 2, shape=(176, 200), **processed)
    width = probe.elevational_width

    def scan(tissue, path):
        return simulate(probe, tissue, path, seed=int(rng.integers(1 << 62)))

    if number % 3:
        calibration = calibrate(scan(Tissue(), stage_path(100, 0.15 * width)), step=0.15 * width)
    else:
        tracked = scan(random_tissue(rng, probe), freehand_path(140, 0.3 * width, probe=probe, seed=number))
        calibration = calibrate(tracked, poses=tracked.poses)
    for hand in (None, {"reversal": 0.15}, {"pauses": 1}):
        frames, step, seed = (
            int(rng.integers(80, 160)),
            width * rng.uniform(0.15, 0.55),
            int(rng.integers(1 << 30)),
        )
        path = (
            freehand_path(frames, step, probe=probe, seed=seed, **hand) if hand else stage_path(frames, step)
        )
        yield scan(random_tissue(rng, probe), path), calibration


def score(sweep, calibration, method):
    """The end point's Mahalanobis distance, error and predicted RMS; the path's length; the verdict."""
    path = track(sweep, calibration, direction=1, method=method)
    if not path.placed.any():
        return [np.nan] * 4 + [False]
    found = tracking_scores.score(path, sweep.poses)
    return found.mahalanobis, found.end, found.predicted_end, found.path, found.reliable


def print_scores(title, cases):
    scores = np.array(
        [[score(sweep, calibration, method) for method in PUBLISHED] for sweep, calibration in cases]
    )
    rows = []
    for method, (distance, error, predicted, length, reliable) in zip(
        PUBLISHED, scores.transpose(1, 2, 0), strict=True
    ):
        drift = error / length
        rows.append(
            [
                method,
                f"{np.nanmedian(drift):.0%}",
                f"{np.sum(distance < RADIUS_95)} of {np.isfinite(distance).sum()}",
                f"{np.sqrt(np.nansum(predicted**2) / np.nansum(error**2)):.1f}",
                f"{reliable.sum():.0f} of {len(reliable)}",
                f"{drift[reliable > 0].max():.0%}" if reliable.any() else "-",
            ]
        )
    header = [
        "Median drift",
        "In the 95% region",
        "Predicted / actual RMS",
        "Called reliable",
        "Worst drift of those",
    ]
    print_table([title, *header], rows)


def main(leg_folder=None):
    numbers = tqdm(range(PROBES), disable=None)
    print_scores("Simulated", (case for number in numbers for case in simulated_sweeps(number)))
    if leg_folder:
        long, *others = (read_sweep(Path(leg_folder) / f"{name}.igs.mha") for name in ("leg-long", *LEGS))
        calibration = calibrate(long, poses=long.poses)
        print_scores("Real leg", ((sweep, calibration) for sweep in others))


if __name__ == "__main__":
    main(*sys.argv[1:])
