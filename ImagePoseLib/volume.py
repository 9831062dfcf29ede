"""A 3D image with its place in the patient."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import as_affine, transform_points
from ImagePoseLib.runtime.limits import MAX_INPUT_VOXELS, require_within


@dataclass(frozen=True, eq=False)
class Volume:
    """`array[k, j, i]`, never copied or altered, and any invertible 4x4 from (i, j, k) to RAS mm.

    modality: DICOM's code, such as "CT", "MR", "PT" or "US"; empty if the file does not say.
    patient_id: DICOM's PatientID, only for comparing two volumes; never written or shown.
    """

    array: Array
    ijk_to_ras: Array
    modality: str = ""
    patient_id: str = field(default="", repr=False)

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
