"""Lengths on real recordings, each run calibrated on others: `python -m Testing.Benchmarks.tracking_real`.

These runs set the method's constants, so only the calibrations are held out. A frame that is left out
counts as error.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from FreehandSpeckleTrackingLib import calibrate, read_sweep, track
from FreehandSpeckleTrackingLib.files.poses import read_tracker
from FreehandSpeckleTrackingLib.geometry.pose_chain import pivot_of, steps_between
from ImagePoseLib import InputError
from ImagePoseLib.statistics import RADIUS_95
from Testing.Benchmarks.published_experiment import print_table
from Testing.Benchmarks.tracker_checks import SCANS
from Testing.Benchmarks.tracking_scores import score

KNEE_STROKES = [(1, 36), (36, 76), (107, 158), (158, 197), (268, 300), (300, 337), (337, 358), (396, 448)]


def cut(sweep, runs):
    """The runs from one frame to another, less any untracked frames at their ends."""
    tracked = np.flatnonzero(np.isfinite(sweep.poses[:, 0, 0]))
    inside = (tracked[(tracked >= first) & (tracked <= last)] for first, last in runs)
    return [sweep.part(frames[0], frames[-1] + 1) for frames in inside]


def leg_runs(scans=SCANS):
    """Each file between its skips, and the long one in quarters."""
    runs = {"short": [(0, 74)], "dropout-a": [(0, 40), (41, 76)], "dropout-b": [(0, 30), (31, 57)]}
    runs["long"] = pairwise(range(0, 289, 72))
    return [
        run for name, ends in runs.items() for run in cut(read_sweep(scans / f"leg-{name}.igs.mha"), ends)
    ]


def knee_runs(scans=SCANS):
    sweep, poses = read_tracker(
        scans / "knee/poses.csv", read_sweep(scans / "knee/pictures", spacing=38 / 900)
    )
    return cut(replace(sweep, poses=poses), KNEE_STROKES)


def kidney_runs(scans=SCANS):
    sweep, poses = read_tracker(scans / "kidney/poses.csv", read_sweep(scans / "kidney/frames.nrrd"))
    return cut(replace(sweep, poses=poses), pairwise(range(0, 295, 49)))


def true_travel(run):
    """From the first frame's centre to the last one's, along the first frame's axes."""
    return steps_between(run.poses[:1], run.poses[-1:], pivot_of(run.region.outline))[0, :3]


def judged(run, calibration):
    """The relative error of length, the stated margin, and whether the bars held and the run was whole."""
    travel = true_travel(run)
    path = track(run, calibration, direction=1 if travel[2] > 0 else -1)
    if not path.placed.any():
        return 1.0, calibration.margin, False, False, False
    length, (low, high) = np.linalg.norm(travel), path.length.interval
    held = low <= length <= high, score(path, run.poses).mahalanobis < RADIUS_95
    return (
        abs(path.length.value / length - 1),
        calibration.margin,
        *held,
        path.placed.all() and path.verdict.reliable,
    )


def by_length(run, calibration):
    """The run's record from its length alone; none if it is refused."""
    try:
        empty = replace(calibration, sweeps=())
        return calibrate(run, length=np.linalg.norm(true_travel(run)), extend=empty).sweeps
    except InputError as refusal:
        print(f"Frames {run.numbers[0]}-{run.numbers[-1]} do not calibrate by their length: {refusal}")
        return ()


def rows(name, runs):
    # A calibration pools its sweeps' records when it is used, so leaving one out needs no new fit.
    pooled = calibrate(runs)
    measured = [by_length(run, pooled) for run in runs]
    choices = {
        "the others' poses": lambda i: pooled.sweeps[:i] + pooled.sweeps[i + 1 :],
        "the others' lengths": lambda i: sum(measured[:i] + measured[i + 1 :], ()),
        "one other's length": lambda i: measured[i - 1] or measured[i - 2],
    }
    for source, records in choices.items():
        results = [judged(run, replace(pooled, sweeps=records(i))) for i, run in enumerate(runs)]
        error, margin, *counts = np.array(results).T
        shares = f"{error.mean():.1%}", f"{error.max():.0%}", f"{margin.mean():.0%}"
        yield [name, source, *shares, *(f"{count.sum():.0f} of {len(runs)}" for count in counts)]


def main():
    header = [
        "Real",
        "Calibrated on",
        "Mean length error",
        "Worst",
        "Stated margin",
        "Length in its interval",
    ]
    recordings = {"leg": leg_runs, "knee": knee_runs, "kidney": kidney_runs}
    table = [row for name, runs in recordings.items() for row in rows(name, runs())]
    print_table([*header, "End in its 95% region", "Whole and reliable"], table)


if __name__ == "__main__":
    main()
