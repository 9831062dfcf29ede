"""How often a tracker's lag is found, and wrong poses are noticed, on stretches of the real recordings.

python -m Testing.Benchmarks.tracker_checks

These recordings set the limits in `trackers/thresholds.py`, so the counts are not held out.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib import read_sweep
from FreehandSpeckleTrackingLib.files.poses import read_tracker
from FreehandSpeckleTrackingLib.trackers.frame_change import FrameChange, frame_change
from FreehandSpeckleTrackingLib.trackers.synchronisation import synchronise_with

SCANS = Path(__file__).resolve().parents[3] / "shared" / "data" / "ultrasound"
DELAY = 7  # frames


def flipped(poses, outline):
    """The poses that a tracker gives if its calibration is for the image flipped left to right."""
    half_turn = np.diag([-1.0, 1, -1, 1])
    half_turn[0, 3] = outline[:, 0].min() + outline[:, 0].max()
    return poses @ half_turn


def recordings():
    leg = read_sweep(SCANS / "leg-long.igs.mha")
    yield leg, leg.poses
    yield read_tracker(SCANS / "kidney/poses.csv", read_sweep(SCANS / "kidney/frames.nrrd"))
    yield read_tracker(SCANS / "knee/poses.csv", read_sweep(SCANS / "knee/pictures", spacing=38 / 900))


def main():
    counts = {size: Counter() for size in (40, 75, 150)}
    for sweep, poses in recordings():
        change, outline = frame_change(sweep), sweep.region.outline
        for size, count in counts.items():
            for start in range(DELAY, len(sweep) - size + 1, size // 2):
                part, steps = slice(start, start + size), slice(start, start + size - 1)
                seen = FrameChange(change.shift[steps], change.correlation[steps], change.contrast[part])
                times = None if sweep.times is None else sweep.times[part]
                cases = (
                    poses,
                    np.roll(poses, DELAY, 0),
                    flipped(poses, outline),
                    np.roll(poses, len(poses) // 2, 0),
                )
                true, late, flip, other = (
                    synchronise_with(seen, case[part], times, sweep.numbers[part], outline) for case in cases
                )
                frames = late.lag / (1 if times is None else np.median(np.diff(times)))
                count["stretches"] += 1
                count["true"] += true.verdict.reliable and not true.corrected
                count["late"] += late.corrected and abs(frames + DELAY) <= 1
                count["flipped"] += not flip.verdict.reliable
                count["other"] += not other.verdict.reliable
    print("| Frames | Stretches | True left alone | Lag corrected | Flip noticed | Unrelated noticed |")
    print("|---" * 6 + "|")
    for size, count in counts.items():
        print(f"| {size} |", " | ".join(map(str, count.values())), "|")


if __name__ == "__main__":
    main()
