"""Accuracy and honesty of the joint method: `python -m Testing.Benchmarks.tracking_accuracy [FOLDER]`.

The folder, if given, holds the real leg sweeps, which are then scored in place of the simulated ones.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from FreehandSpeckleTrackingLib import Sweep, calibrate, compound, read_sweep, track
from FreehandSpeckleTrackingLib import simulation as sim
from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space, pivot_of, steps_between
from FreehandSpeckleTrackingLib.settings import PUBLISHED_METHODS
from ImagePoseLib import Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.published_experiment import print_table
from Testing.Benchmarks.tracking_scores import Score, score, score_poses

PROBES = 30
GUESSED_STEP = 0.6  # mm a frame, the mean of the leg's calibration sweep
STEADY_FRAMES, STEADY_STEP = 25, 0.15  # a steady stretch: this many frames, never slower than this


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
    # Noise lets the region finder take the whole of each drawn frame.
    noise = np.random.default_rng(0).integers(20, 40, outlines.shape, np.uint8)
    drawn = Sweep((noise + np.uint8(200) * outlines).reshape(sweep.frames.shape), sweep.spacing)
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


def print_simulated():
    cases = [simulated_case(number) for number in tqdm(range(PROBES), disable=None)]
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


def leg_cases(folder):
    long, short, *broken = (
        read_sweep(folder / f"leg-{name}.igs.mha") for name in ("long", "short", "dropout-a", "dropout-b")
    )
    calibration = calibrate(long)
    yield "short", short, calibration
    for name, sweep, skip in zip("ab", broken, (41, 31), strict=True):
        yield f"dropout-{name}, before its skip", sweep.part(0, skip), calibration
        yield f"dropout-{name}, after it", sweep.part(skip), calibration
    for number, quarter in enumerate(np.array_split(np.arange(len(long)), 4), 1):
        rest = np.setdiff1d(np.arange(len(long)), quarter)
        others = Sweep(long.frames[rest], long.spacing, long.times[rest], long.poses[rest])
        yield f"long, quarter {number}", long.part(quarter[0], quarter[-1] + 1), calibrate(others)


def against_guess(poses, truth, outline):
    guess = sim.stage_path(len(poses), GUESSED_STEP)
    return [score_poses(np.linalg.inv(chain[0]) @ chain, truth, outline) for chain in (poses, guess)]


def print_leg(folder):
    rows, pairs, steady = [], [], []
    for name, sweep, calibration in leg_cases(folder):
        path = track(sweep, calibration, direction=1)
        poses, truth = path.poses[path.placed], sweep.poses[path.placed]
        found, guess = score(path, sweep.poses), against_guess(poses, truth, path.outline)[1]
        pairs.append((found, guess))
        both = [
            f"{getattr(found, part):.2f} / {getattr(guess, part):.2f}" for part in ("travel", "gpe", "lpe")
        ]
        rows.append([name, f"{found.net:.1f}", f"{found.length / found.net:+.0%}", *both])
        advance = np.convolve(
            steps_between(truth[:-1], truth[1:], pivot_of(path.outline))[:, 2], [1 / 3] * 3, "same"
        )
        for start in range(0, len(poses) - STEADY_FRAMES + 1, STEADY_FRAMES):
            part = np.s_[start : start + STEADY_FRAMES]
            if advance[part].min() > STEADY_STEP:
                steady.append(against_guess(poses[part], truth[part], path.outline))
    versus = [f"{name} mm, joint / guess" for name in ("Travel error", "GPE", "LPE")]
    print_table(["Real leg", "True length mm", "Length error", *versus], rows)
    rows = []
    for name, group in {"other files": pairs[:5], "quarters": pairs[5:], "steady stretches": steady}.items():
        found, guess = (Score(*side.T) for side in np.array(group).swapaxes(0, 1))
        ratios = [
            f"{getattr(found, part).sum() / getattr(guess, part).sum():.2f}" for part in ("travel", "gpe")
        ]
        judged = ["-"] * 3 if group is steady else honesty([pair[0] for pair in group])
        rows.append(
            [f"{name} ({len(group)})", *ratios, f"{np.abs(found.length / found.net).mean():.0%}", *judged]
        )
    print_table(["Real leg", "Travel error / guess's", "GPE / guess's", "Mean length error", *HONESTY], rows)


if __name__ == "__main__":
    print_leg(Path(sys.argv[1])) if len(sys.argv) > 1 else print_simulated()
