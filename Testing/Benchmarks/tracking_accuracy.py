"""Accuracy and honesty on simulated sweeps: `python -m Testing.Benchmarks.tracking_accuracy [PROBES]`."""

import sys
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from FreehandSpeckleTrackingLib import Sweep, calibrate, compound, track
from FreehandSpeckleTrackingLib import simulation as sim
from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space
from FreehandSpeckleTrackingLib.settings import PUBLISHED_METHODS
from ImagePoseLib import Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.published_experiment import print_table
from Testing.Benchmarks.tracking_scores import Score, score, score_poses


def honesty(scores):
    found = Score(*np.array(scores).T)
    return [
        f"{np.sum(found.mahalanobis < RADIUS_95)} of {len(scores)}",
        f"{np.linalg.norm(found.predicted_end) / np.linalg.norm(found.end):.1f}",
        f"{found.reliable.sum():.0f} of {len(scores)}",
    ]


HONESTY = ["End in its 95% region", "Predicted / actual RMS", "Called reliable"]


def cyst_error(sweep, path, cyst):
    """The relative error of the volume of a cyst outlined in each frame, and that in standard deviations."""
    pixels = in_space(np.indices(sweep.frames.shape[1:])[::-1].reshape(2, -1).T * sweep.spacing)
    outlines = np.array([cyst.contains(transform_points(pose, pixels)) for pose in sweep.poses])
    drawn = Sweep((30 + np.uint8(200) * outlines).reshape(sweep.frames.shape), sweep.spacing)
    vars(drawn)["region"] = sweep.region  # a drawing has no echoes by which to find its own
    volume = compound(drawn, path.poses)
    found = path.volume_of(Volume(volume.array > 130, volume.ijk_to_ras))
    return found.value / cyst.volume - 1, (found.value - cyst.volume) / found.deviation


def simulated_case(number):
    rng = np.random.default_rng([2027, number])
    scanner = [{}, {"frame_averaging": rng.uniform(0.2, 0.5), "repeated_frames": 0.05}, {"smoothing": 0.08}]
    probe = sim.random_probe(rng, fan=number % 5 == 4, **scanner[number % 3])

    def scan(tissue, poses, **changes):
        return sim.simulate(replace(probe, **changes), tissue, poses, seed=int(rng.integers(1 << 62)))

    calibration = calibrate(scan(sim.Tissue(), sim.stage_path(120, 0.05), repeated_frames=0), step=0.05)
    stage = scan(sim.random_tissue(rng, probe), sim.stage_path(161, rng.uniform(0.05, 0.3)))
    poses = sim.freehand_path(200, rng.uniform(0.15, 0.25), probe=probe, reversal=0.1, seed=number)
    middle = transform_points(poses, np.array([[probe.face[0], probe.face[1] + probe.depth / 2, 0]])).mean(0)[
        0
    ]
    cyst, tissue = sim.cyst(tuple(middle), tuple(rng.uniform(3, 5, 3))), sim.random_tissue(rng, probe)
    hand = scan(replace(tissue, inclusions=(*tissue.inclusions, cyst)), poses)
    path = track(hand, calibration, direction=1)
    tracker = hand.poses @ rigid_matrix(rng.normal(0, 1, (200, 3)), rng.normal(0, np.radians(0.5), (200, 3)))
    return {
        "stage": score(track(stage, calibration, direction=1), stage.poses),
        "freehand": score(path, hand.poses),
        "freehand, orientations (0.5°) fused": score(
            track(hand, calibration, tracker=tracker[:, :3, :3], direction=1), hand.poses
        ),
        "freehand, poses (1 mm, 0.5°) fused": score(
            track(hand, calibration, tracker=tracker, direction=1), hand.poses
        ),
        "those poses alone": score_poses(tracker, hand.poses, path.outline),
        "published": [
            score(track(stage, calibration, method=name, direction=1), stage.poses)
            for name in PUBLISHED_METHODS
        ],
        "cyst": cyst_error(hand, path, cyst),
    }


def main(probes=30):
    cases = [simulated_case(number) for number in tqdm(range(probes), disable=None)]
    results = {name: [case[name] for case in cases] for name in cases[0]}
    cysts, published = np.abs(results.pop("cyst")), zip(*results.pop("published"), strict=True)
    results |= {
        f"stage, {name}": list(scores) for name, scores in zip(PUBLISHED_METHODS, published, strict=True)
    }
    rows = []
    for name, scores in results.items():
        found = Score(*np.array(scores).T)
        errors = [
            f"{np.mean(found.gpe / found.path):.1%}",
            f"{found.drift.mean():.1%}",
            f"{found.drift.max():.1%}",
        ]
        judged = honesty(scores) if np.isfinite(found.mahalanobis).all() else ["-"] * 3
        rows.append([name, *errors, f"{found.gpe.mean():.2f}", f"{found.lpe.mean():.3f}", *judged])
    print_table(
        ["Simulated", "mTRE / path", "Final drift", "Worst drift", "GPE mm", "LPE mm", *HONESTY], rows
    )
    print(
        f"Cyst volume: {cysts[:, 0].mean():.1%} off on average, {cysts[:, 0].max():.1%} at worst, "
        f"inside its 95% interval in {np.sum(cysts[:, 1] < 1.96)} of {len(cysts)}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
