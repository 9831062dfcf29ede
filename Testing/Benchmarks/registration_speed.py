"""Wall time and error of the default call, with its search, errors and verdict, beside its peers; and memory.

python -m Testing.Benchmarks.registration_speed [REPEATS]

Every method gets the best of the same number of runs; the default 2 take about three minutes. The lead is
over the fastest peer, however far off that ends. A real pair has no truth, so it shows each peer's distance
from ImagePose's answer.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from scipy import ndimage

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import register, resample
from Testing.Benchmarks.registration_peers import SAMPLES, elastix, simple_itk
from Testing.MIRegistrationCovariance.truth import (
    binned,
    random_motion,
    real_pair,
    rms_error,
    scan,
)

PEERS = {
    "elastix, default": elastix,
    f"elastix, {SAMPLES:,} samples": partial(elastix, samples=SAMPLES),
    "SimpleITK": simple_itk,
}


def head_pair(size, spacing, dtype=np.float32):
    """The real T1 and another contrast of it, moved, both with noise on a grid of this size."""
    t1, rng = scan("brain/t1.nii.gz"), np.random.default_rng(0)
    other = np.interp(t1.array, (0, 40, 130, 270, 450), (0, 90, 450, 310, 180))
    grid = np.diag([*spacing, 1.0])
    grid[:3, 3] = t1.centre - (np.array(size) - 1) / 2 * spacing
    empty, truth = Volume(np.empty(size[::-1], bool), grid), random_motion(rng, t1.centre, 8, 8)
    volumes = []
    for array, motion in ((t1.array, np.eye(4)), (other, np.linalg.inv(truth))):
        values = resample(Volume(ndimage.gaussian_filter(array, 0.4), t1.ijk_to_ras), empty, motion).array
        for plane in values:
            plane[:] = np.abs(plane + 9 * rng.standard_normal(plane.shape, np.float32))
        volumes.append(Volume(values.astype(dtype, copy=False), grid))
    return *volumes, truth


def cases():
    yield "simulated 1 mm heads, 176 x 256 x 256", *head_pair((176, 256, 256), (1, 1, 1))
    fixed, moving, truth = head_pair((128, 128, 90), (1.7, 1.7, 1.7))
    yield "simulated thick slices, 128 x 128 x 30", binned(fixed, (1, 1, 3)), binned(moving, (1, 1, 3)), truth
    yield "real 1 mm T1s of two people", scan("heads/a_t1.nrrd"), scan("heads/d_t1.nrrd"), None
    yield "real 1 mm T1 and b0", scan("heads/a_t1.nrrd"), scan("heads/a_b0.nii.gz"), None
    yield "real two echoes, 64 x 64 x 36", scan("heads/b_echo1.nii.gz"), scan("heads/b_echo2.nii.gz"), None
    yield "real prostate T2s", *real_pair("prostate"), None
    yield "real thigh CT and PET", *real_pair("thigh"), None


def timed(method, fixed, moving, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = method(fixed, moving)
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def main(repeats=2):
    elastix(*real_pair("cylinder"))  # loads ITK
    print(
        "| Pair | ImagePose |",
        " | ".join(PEERS),
        "| Fastest peer / ImagePose |\n|" + "---|" * (len(PEERS) + 3),
    )
    for name, fixed, moving, truth in cases():
        seconds, result = timed(register, fixed, moving, repeats)
        runs = [timed(peer, fixed, moving, repeats) for peer in PEERS.values()]
        reference = result.moving_to_fixed if truth is None else truth
        cells = [
            f"{taken:.2f} s, {rms_error(matrix, reference, result.targets):.2f} mm"
            for taken, matrix in [(seconds, result.moving_to_fixed), *runs]
        ]
        if truth is None:
            cells[0] = f"{seconds:.2f} s"
        print(
            f"| {name} |",
            " | ".join(cells),
            f"| {min(taken for taken, _ in runs) / seconds:.1f} |",
            flush=True,
        )

    fixed, moving, truth = head_pair((512, 512, 400), (0.45, 0.45, 0.45), np.int16)
    seconds, result = timed(register, fixed, moving, 1)
    tracemalloc.start()
    register(fixed, moving)
    peak, copy = tracemalloc.get_traced_memory()[1], 4 * (fixed.array.size + moving.array.size)
    error = rms_error(result.moving_to_fixed, truth, result.targets)
    print(
        f"\nTwo 512 x 512 x 400 volumes: {seconds:.2f} s, {error:.2f} mm, {peak / 1e6:.0f} MB extra,", end=" "
    )
    print(f"{peak / copy:.2f} of a float32 copy of both.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
