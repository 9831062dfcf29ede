"""The built-in samples as files: the inputs of the demo and of every command in the manual."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from FreehandSpeckleTrackingLib.samples import sample_phantom, sample_sweep
from ImagePoseLib import write_volume
from ImagePoseLib.arrays import Array
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.rigid import transform_points
from MIRegistrationCovarianceLib.samples import sample_pair

TARGETS = {"centre": (0, 0, 0), "frontal": (25, 50, 20), "occipital": (-20, -60, -5)}
_LANDMARKS = {"front": (0, 70, 0), "left": (-55, 0, 0), "top": (0, 0, 55)}
_PLACING_ERROR = 0.3  # mm along each axis


@dataclass(frozen=True)
class Truth:
    poses: Array
    moving_to_fixed: Array


def write_samples(folder: Path) -> Truth:
    return Truth(_write_sweeps(folder), _write_pair(folder))


def _write_sweeps(folder: Path) -> Array:
    sweep = sample_sweep()
    write_sweep(sample_phantom(), folder / "phantom.seq.nrrd")
    write_sweep(sweep, folder / "sweep.seq.nrrd")
    row = ["sample", "sweep.seq.nrrd", "probe.json", 1]
    write_table(folder / "sweeps.csv", ["name", "sweep", "calibration", "direction"], [row])
    return np.asarray(sweep.poses)


def _write_pair(folder: Path) -> Array:
    fixed, moving, moving_to_fixed = sample_pair()
    write_volume(fixed, folder / "fixed.nrrd")
    write_volume(moving, folder / "moving.nrrd")
    write_table(folder / "targets.csv", ["label", *"ras"], ([name, *ras] for name, ras in TARGETS.items()))

    points = np.array(list(_LANDMARKS.values()))
    partners = transform_points(np.linalg.inv(moving_to_fixed), points)
    partners += np.random.default_rng(0).normal(0, _PLACING_ERROR, partners.shape)
    columns = ["label", *(f"{side}_{axis}" for side in ("fixed", "moving") for axis in "ras")]
    write_table(
        folder / "landmarks.csv", columns, zip(_LANDMARKS, *points.T, *partners.round(1).T, strict=True)
    )

    rows = [["rigid", "fixed.nrrd", "moving.nrrd", 6], ["scaled", "fixed.nrrd", "moving.nrrd", 9]]
    write_table(folder / "pairs.csv", ["name", "fixed", "moving", "dof"], rows)
    return moving_to_fixed
