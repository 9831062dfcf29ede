"""A 3D image with its place in the patient."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine, transform_points
from ImagePoseLib.runtime.limits import MAX_INPUT_VOXELS, require_within

# Reasoned, not tuned: a whole body is 50 times as long as a small ultrasound volume, and a mix of units
# multiplies the true ratio by 1000.
_MOST_SIZE_RATIO = 100


@dataclass(frozen=True, eq=False)
class PositionError:
    """How unsure the places of a volume's own voxels are, as after a reconstruction without a tracker.

    Both arrays are in voxel indices (i, j, k), so they stay true when the volume is moved.

    Attributes
    ----------
    points : (n, 3) array
    covariances : (n, 3, 3) array
        Of the error at each point.
    """

    points: Array
    covariances: Array

    def __post_init__(self) -> None:
        points = as_numbers(self.points, (None, 3), "The position error's points")
        covariances = as_numbers(self.covariances, (len(points), 3, 3), "The position error's covariances")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "covariances", covariances)


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D image with its place in the patient.

    Parameters
    ----------
    array : (k, j, i) array of real numbers
        It is never copied or altered.
    ijk_to_ras : (4, 4) array
        Any invertible matrix from voxel indices (i, j, k) to RAS mm.
    modality : str
        DICOM's code, such as "CT", "MR", "PT" or "US"; empty if the file does not say.
    patient_id : str
        DICOM's PatientID, only for comparing two volumes; never written or shown.
    position_error : PositionError, optional
        None if the voxels lie exactly where the matrix says.

    Examples
    --------
    >>> Volume(np.zeros((20, 64, 64)), np.diag([0.5, 0.5, 2.0, 1.0])).spacing
    array([0.5, 0.5, 2. ])
    """

    array: Array
    ijk_to_ras: Array
    modality: str = ""
    patient_id: str = field(default="", repr=False)
    position_error: PositionError | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        array = np.asarray(self.array)
        if array.ndim != 3 or array.size == 0:
            raise InputError(f"A volume needs three axes and one value a voxel, not shape {array.shape}.")
        if array.dtype.kind not in "biuf":
            raise InputError(f"A volume needs real numbers, not {array.dtype}.")
        require_within("voxels", array.shape, MAX_INPUT_VOXELS, "Crop or resample the volume.")
        object.__setattr__(self, "array", array)
        object.__setattr__(self, "ijk_to_ras", as_affine(self.ijk_to_ras, "The voxel-to-RAS matrix"))

    @property
    def size(self) -> Array:
        """Voxels along i, j and k."""
        return np.array(self.array.shape[::-1])

    @property
    def spacing(self) -> Array:
        """Millimetres between neighbours along i, j and k."""
        return np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0)

    @property
    def centre(self) -> Array:
        return transform_points(self.ijk_to_ras, (self.size - 1) / 2)

    @property
    def corners(self) -> Array:
        """RAS positions of the eight corner voxels' centres."""
        return transform_points(self.ijk_to_ras, np.array(list(product((0, 1), repeat=3))) * (self.size - 1))


def require_comparable_sizes(fixed: Volume, moving: Volume) -> None:
    """Refuse a pair that cannot both be in mm, as when one file's numbers are metres or microns."""
    (small, small_name), (large, large_name) = sorted(
        (float(np.max(volume.size * volume.spacing)), name)
        for volume, name in ((fixed, "fixed"), (moving, "moving"))
    )
    if large > _MOST_SIZE_RATIO * small:
        raise InputError(
            f"The units look wrong: the {small_name} volume is {small:.3g} mm across and the {large_name} "
            f"one {large:.4g} mm. One may be in metres or microns. Correct its spacing and origin to mm."
        )
