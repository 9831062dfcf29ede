"""Time and memory of tracking plus compounding: `python -m Testing.Benchmarks.tracking_speed`.

Times are wall-clock, in single-thread float32 rfft2 calls of one 640 x 480 frame, measured in the same run.
"""

import tracemalloc
from functools import partial

import numpy as np
import scipy.fft
from scipy import ndimage

from FreehandSpeckleTrackingLib import Sweep, calibrate, compound, track
from FreehandSpeckleTrackingLib.simulation import (
    Probe,
    Tissue,
    freehand_path,
    random_tissue,
    simulate,
    stage_path,
)
from Testing.Benchmarks.published_experiment import print_table
from Testing.Benchmarks.sweep_timing import SHAPE, seconds

PROBES = {
    "linear": Probe(shape=SHAPE, spacing=(0.08, 0.08), noise=0.05),
    "linear, fine speckle": Probe(shape=SHAPE, spacing=(0.1, 0.1), lateral_width=0.2, noise=0.05),
    "fan": Probe(shape=SHAPE, spacing=(0.1, 0.1), fan_angle=60, noise=0.05),
}


def row(name, frames, spacing, calibration, unit):
    def work():
        sweep = Sweep(frames, spacing)  # a new sweep finds its region again
        return compound(sweep, track(sweep, calibration, direction=1).poses)

    cost = seconds(work, 3 if len(frames) < 1000 else 1) / len(frames)
    tracemalloc.start()
    volume = work().array.nbytes
    extra = tracemalloc.get_traced_memory()[1] - volume
    tracemalloc.stop()
    megabytes = (f"{size / 1e6:.0f}" for size in (frames.nbytes, volume, extra))
    return [name, str(len(frames)), f"{cost / unit:.1f}", f"{1 / cost:.0f}", *megabytes]


def main():
    unit = seconds(partial(scipy.fft.rfft2, np.ones(SHAPE, np.float32), workers=1), 200)
    rows = []
    for name, probe in PROBES.items():
        calibration = calibrate(simulate(probe, Tissue(), stage_path(50, 0.1)), step=0.1)
        tissue = random_tissue(np.random.default_rng(1), probe)
        frames = simulate(probe, tissue, freehand_path(300, 0.17, probe=probe), seed=1).frames
        rows.append(row(name, frames, probe.spacing, calibration, unit))
        if name == "linear":
            to_and_fro = np.concatenate([frames, frames[::-1]] * 5)
            rows.append(row(name, to_and_fro, probe.spacing, calibration, unit))
            smoothed = Sweep(ndimage.gaussian_filter(frames, (1, 3, 3)), probe.spacing)
            by_anatomy = calibrate(smoothed, length=299 * 0.17)
            assert by_anatomy.scales.speckle is None
            rows.append(
                row("linear, smoothed: bands alone", smoothed.frames, probe.spacing, by_anatomy, unit)
            )
    print(f"One rfft2 takes {unit * 1000:.2f} ms.\n")
    print_table(
        ["Probe", "Frames", "rfft2 a frame", "Frames a second", "Input MB", "Volume MB", "Other memory MB"],
        rows,
    )


if __name__ == "__main__":
    main()
