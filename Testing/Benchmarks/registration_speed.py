"""Wall time and error of the default call, search and covariances included, beside two peers; and memory.

python -m Testing.Benchmarks.registration_speed
"""

import time
import tracemalloc

import numpy as np
from scipy import ndimage

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import register, resample
from Testing.Benchmarks.registration_peers import elastix, simple_itk
from Testing.MIRegistrationCovariance.truth import (
    binned,
    random_motion,
    real_pair,
    rms_error,
    scan,
    true_pair,
)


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
    yield "1 mm heads, 176 x 256 x 256", *head_pair((176, 256, 256), (1, 1, 1))
    thick = true_pair(scan("brain/t1.nii.gz"), 0, distortion=(0, 0))
    yield "1 mm head and thick slices", thick.fixed, thick.moving, thick.moving_to_fixed
    fixed, moving, truth = head_pair((128, 128, 90), (1.7, 1.7, 1.7))
    yield "thick slices, 128 x 128 x 30", binned(fixed, (1, 1, 3)), binned(moving, (1, 1, 3)), truth
    for name in ("brain", "prostate", "thigh", "cylinder"):
        yield f"real {name}", *real_pair(name), None if name == "brain" else np.eye(4)


def timed(method, fixed, moving, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = method(fixed, moving)
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def main():
    elastix(*real_pair("cylinder"))  # loads ITK
    print("| Pair | ImagePose | elastix | SimpleITK | Faster peer / ImagePose |\n|---|---|---|---|---|")
    for name, fixed, moving, truth in cases():
        seconds, result = timed(register, fixed, moving, 3)
        runs = [
            (seconds, result.moving_to_fixed),
            *(timed(peer, fixed, moving, 2) for peer in (elastix, simple_itk)),
        ]
        cells = (
            f"{taken:.2f} s"
            + ("" if truth is None else f", {rms_error(matrix, truth, result.targets):.2f} mm")
            for taken, matrix in runs
        )
        print(
            f"| {name} |", " | ".join(cells), f"| {min(runs[1][0], runs[2][0]) / seconds:.1f} |", flush=True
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
    main()
