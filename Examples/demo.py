"""Both jobs on the built-in samples, by their commands, with each result beside the truth.

Usage: python -m Examples.demo FOLDER
"""

import contextlib
import sys
from pathlib import Path

import numpy as np

from Examples.sample_files import TARGETS, write_samples
from FreehandSpeckleTrackingLib import cli as speckle_track
from FreehandSpeckleTrackingLib.files.results import read_reconstruction
from FreehandSpeckleTrackingLib.samples import PHANTOM_STEP
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from MIRegistrationCovarianceLib import cli as mi_register
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.transform.parameters import from_matrix

_COMMANDS = {"speckle-track": speckle_track.main, "mi-register": mi_register.main}


def main(folder: Path) -> None:
    print(f"Simulating scans in {folder} ...")
    truth = write_samples(folder)
    with contextlib.chdir(folder):
        _run(f"speckle-track calibrate phantom.seq.nrrd --step {PHANTOM_STEP} -o probe.json")
        _run("speckle-track reconstruct sweep.seq.nrrd -c probe.json --direction +1 -o demo-ultrasound")
        _compare_sweep(read_reconstruction("demo-ultrasound").trajectory, truth.poses)
        _run("mi-register run fixed.nrrd moving.nrrd --targets targets.csv -o demo-registration")
        result = Registration.from_json(Path("demo-registration/registration.json").read_bytes())
        _compare_registration(result, truth.moving_to_fixed)
    print("\nPictures:", *sorted(folder.glob("demo-*/*.png")), sep="\n  ")


def _run(line: str) -> None:
    print(f"\n$ {line}", flush=True)
    name, *arguments = line.split()
    if code := _COMMANDS[name]([*arguments, "--overwrite"]):
        sys.exit(code)


def _compare_sweep(path: Trajectory, true_poses: Array) -> None:
    first, last = np.flatnonzero(path.placed)[[0, -1]]
    centre = np.array([*(path.outline.min(axis=0) + path.outline.max(axis=0)) / 2, 0])
    end = transform_points(path.poses[last], centre)
    true_end = transform_points(np.linalg.solve(true_poses[first], true_poses[last]), centre)
    _print_beside_truth(
        [("sweep length (mm)", path.length.value, path.length.deviation, np.linalg.norm(true_end - centre))]
    )
    miss, predicted = np.linalg.norm(end - true_end), path.frame_error[last]
    print(f"  The last frame is {miss:.2f} mm from the truth; {predicted:.2f} mm (RMS) was predicted.")


def _compare_registration(result: Registration, truth: Array) -> None:
    names = [
        f"{name} ({unit})" for name, unit in zip(result.parameter_names, result.parameter_units, strict=True)
    ]
    true_parameters = from_matrix(truth, result.centre, len(names))
    _print_beside_truth(
        list(zip(names, result.parameters, result.deviations(), true_parameters, strict=True))
    )
    landed = transform_points(result.moving_to_fixed @ np.linalg.inv(truth), result.targets)
    misses = np.linalg.norm(landed - result.targets, axis=1)
    for name, miss, limit in zip(TARGETS, misses, result.error_95(result.targets), strict=True):
        print(f"  Target {name} is {miss:.2f} mm from the truth; under {limit:.2f} mm (95%) was predicted.")


def _print_beside_truth(rows: list[tuple]) -> None:
    print(f"\n{'Beside the truth':22}{'found':>9}{'sd':>8}{'true':>9}")
    for name, value, deviation, true_value in rows:
        print(f"  {name:20}{value:9.2f}{deviation:8.2f}{true_value:9.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "demo-output"))
