"""Pairs that share little, from a start that is known to be off.

python -m Testing.Benchmarks.registration_weak_pairs [STARTS]

About a minute for the default 4 starts a pair. The error of a real pair is the RMS distance, over the
overlap, from the scanner's own alignment, which is itself true only to 2 or 3 mm. That of the ultrasound is
the mean distance between its landmarks.
"""

import sys

import numpy as np

from ImagePoseLib.rigid import transform_points
from MIRegistrationCovarianceLib import register
from Testing.MIRegistrationCovariance.truth import SCANS, real_pair, rms_error, scan
from Testing.MIRegistrationCovariance.weak_pairs import angiogram, offset, ultrasound_fan


def from_headers(matrix, result):
    return rms_error(matrix, np.eye(4), result.overlap_points)


def at_landmarks(matrix, _result=None):
    pairs = np.loadtxt(SCANS / "brain-ultrasound/landmarks.csv", delimiter=",", skiprows=1)
    return np.linalg.norm(transform_points(matrix, pairs[:, 3:]) - pairs[:, :3], axis=1).mean()


def cases():
    """Name, fixed and moving, the start's mm and degrees, and how the error is measured."""
    for subject in ("003", "004", "008", "012", "015", "018"):
        volumes = [scan(f"sarcoma/{subject}_{kind}.nii.gz") for kind in ("ct", "pet")]
        yield f"CT / PET, sarcoma {subject}", volumes, (10, 5), from_headers
    yield (
        "CT / PET, sarcoma 002",
        [scan(f"sarcoma/dicom-002/{kind}") for kind in ("CT", "PET")],
        (10, 5),
        from_headers,
    )
    yield "CT / PET, thigh", real_pair("thigh"), (10, 5), from_headers
    yield (
        "prostate T2 / ADC",
        [scan(f"prostate-dicom/{kind}") for kind in ("t2", "adc")],
        (25, 5),
        from_headers,
    )
    volumes = [scan(f"brain-ultrasound/{kind}.nii.gz") for kind in ("ultrasound", "mr")]
    yield "ultrasound / MR", volumes, (5, 5), at_landmarks
    yield "MR / ultrasound", volumes[::-1], (5, 5), lambda matrix, _: at_landmarks(np.linalg.inv(matrix))
    head = scan("brain/t1.nii.gz")
    yield "simulated ultrasound / T1", (ultrasound_fan(head, 0), head), (5, 5), from_headers
    yield "T1 / simulated angiogram, vessels in both", angiogram(head, 0, trace=0.4), (5, 5), from_headers
    yield "T1 / simulated angiogram, vessels in one", angiogram(head, 0), (0, 0), from_headers


def main(starts=4):
    print("| Pair | Start | Error, median (worst) | Start kept | Within `error_95` |\n|---|---|---|---|---|")
    for name, (fixed, moving), (distance, degrees), error_of in cases():
        rows = []
        for seed in range(starts):
            start = offset(np.random.default_rng(seed), fixed.centre, distance, degrees)
            result = register(fixed, moving, initial=start, seed=seed)
            error = error_of(result.moving_to_fixed, result)
            rows.append((error, result.kept_start, error < np.median(result.error_95(result.overlap_points))))
        errors, kept, covered = np.transpose(rows)
        cells = f"{np.median(errors):.1f} ({errors.max():.1f}) mm | {kept.sum():.0f} | {covered.sum():.0f}"
        print(f"| {name} | {distance} mm, {degrees}° | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
