"""Verdicts on simulated spin, pressure and moving tissue: `python -m Testing.Benchmarks.motion_faults`.

The thresholds of the motion checks were set on probes 0 to 18, so the default probes are held out.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np

from FreehandSpeckleTrackingLib import calibrate, track
from FreehandSpeckleTrackingLib.in_plane.motion_checks import diagnostics
from FreehandSpeckleTrackingLib.simulation import (
    Compression,
    Pulsation,
    Sliding,
    Tissue,
    freehand_path,
    random_probe,
    random_tissue,
    simulate,
    stage_path,
    turning_path,
)
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.published_experiment import print_table
from Testing.Benchmarks.tracking_scores import score

FRAMES, PHANTOM_STEP = 60, 0.08
SCANNERS = [
    {},
    {"ring_down": 3.0},
    {},
    {"smoothing": 0.2, "frame_averaging": 0.3},
    {"video_noise": 3},
    {"ring_down": 2.0},
]
OUTCOMES = NAMED, OTHER, HELD, WRONG = (
    "Cause named",
    "Otherwise unreliable",
    "Reliable, truth in the 95% region",
    "Reliable, truth outside it",
)


def waves(cycles):
    """From 0 up to 1 and back, once a cycle."""
    return (1 - np.cos(2 * np.pi * cycles * np.linspace(0, 1, FRAMES))) / 2


def cases(probe, rng):
    """{name: (path, motions)}, of random sizes."""
    still, ramp, depth = stage_path(FRAMES, 0), np.linspace(0, 1, FRAMES), probe.depth
    hand = freehand_path(FRAMES, rng.uniform(0.13, 0.2), tilt=2, probe=probe, seed=int(rng.integers(1 << 30)))
    spin, strain, skin = rng.uniform(20, 45), rng.uniform(0.05, 0.15), rng.uniform(0.2, 0.5) * depth
    bulge, breath = rng.uniform(0, 0.5), rng.uniform(3, 6) * waves(rng.uniform(0.5, 1.2))
    return {
        "good sweep": (hand, []),
        "spin on the spot": (turning_path(FRAMES, 0, spin=spin, probe=probe), []),
        "spin over 5 mm": (turning_path(FRAMES, 5, spin=-spin, probe=probe), []),
        "still probe pressed": (still, [Compression(strain * ramp, bulge)]),
        "rising pressure in a sweep": (hand, [Compression(strain * ramp, bulge)]),
        "uneven pressure in a sweep": (hand, [Compression(strain * waves(2), fading=depth)]),
        "still probe, breathing across the plane": (still, [Sliding(breath, skin)]),
        "still probe, breathing obliquely": (still, [Sliding(breath, skin, (0.8, 0.1, 0.6), shear=3)]),
        "still probe, pulse": (still, [Pulsation(0.4 * waves(3), (probe.face[0], depth / 2), depth / 7)]),
        "breathing in a sweep": (hand, [Sliding(breath, skin)]),
    }


def outcome(path, truth):
    if {diagnostics.SPIN, diagnostics.PRESSURE, diagnostics.TISSUE_MOVED} & set(path.verdict.reasons):
        return NAMED
    if not path.verdict.reliable:
        return OTHER
    found = score(path, truth)
    return HELD if found.mahalanobis < RADIUS_95 else WRONG


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", nargs="*", type=int, default=range(19, 31), help="their seeds")
    counts = defaultdict(Counter)
    for seed in parser.parse_args().probes:
        rng, fan = np.random.default_rng(seed), seed % 3 == 2
        probe = random_probe(rng, fan=fan, shape=(200, 260) if fan else (176, 208), **SCANNERS[seed % 6])
        tissue = random_tissue(rng, probe)
        calibration = calibrate(
            simulate(probe, Tissue(), stage_path(70, PHANTOM_STEP), seed=99), step=PHANTOM_STEP
        )
        for name, (poses, motions) in cases(probe, rng).items():
            sweep = simulate(probe, tissue, poses, motions=motions, seed=seed)
            counts[name][outcome(track(sweep, calibration, direction=1), sweep.poses)] += 1
    print_table(
        ["Simulated", *OUTCOMES],
        [[name, *(str(row[key]) for key in OUTCOMES)] for name, row in counts.items()],
    )


if __name__ == "__main__":
    main()
