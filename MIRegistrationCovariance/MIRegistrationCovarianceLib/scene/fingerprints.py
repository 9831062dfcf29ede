"""Enough about an input to tell later, even in a reopened scene, whether it has been edited or moved."""

from typing import Any

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.scene.stored_results import checksum, same_matrix
from ImagePoseLib.volume import Volume


def fingerprint(volume: Volume) -> dict[str, Any]:
    slices, ijk_to_ras = right_handed(volume)
    return {
        "size": volume.size.tolist(),
        "checksum": checksum(np.array([checksum(one) for one in slices], "<u8")),
        "ijk_to_ras": ijk_to_ras.tolist(),
    }


def same_voxels(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(first[key] == second[key] for key in ("size", "checksum"))


def lies_at(volume: Volume, recorded: dict[str, Any], moved_by: Array | None = None) -> bool:
    """Whether the volume is where it was recorded, or where `moved_by` takes that."""
    expected = np.array(recorded["ijk_to_ras"])
    return same_matrix(right_handed(volume)[1], expected if moved_by is None else moved_by @ expected)


def right_handed(volume: Volume) -> tuple[Array, Array]:
    """Slicer reverses the slices of a left-handed volume when it loads one."""
    if np.linalg.det(volume.ijk_to_ras) > 0:
        return volume.array, volume.ijk_to_ras
    reverse = np.diag([1.0, 1.0, -1.0, 1.0])
    reverse[2, 3] = len(volume.array) - 1
    return volume.array[::-1], volume.ijk_to_ras @ reverse
