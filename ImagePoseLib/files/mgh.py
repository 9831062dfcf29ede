"""FreeSurfer's MGH and MGZ volumes, through nibabel."""

import gzip
from pathlib import Path

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.stored_image import StoredImage
from ImagePoseLib.files.voxel_data import Encoding, read_array
from ImagePoseLib.runtime.lazy import optional_module

SUFFIXES = (".mgz", ".mgh", ".mgh.gz")


def open_mgh(path: Path) -> StoredImage:
    """nibabel reads the header. The voxels are read as every format's are, with their checksum."""
    header_type = optional_module("nibabel.freesurfer.mghformat", "MGZ files").MGHHeader
    is_compressed = path.suffix.lower() != ".mgh"
    with gzip.open(path) if is_compressed else path.open("rb") as file:
        try:
            # The rest of the header follows the voxels, and holds no geometry.
            size = header_type.template_dtype.itemsize
            header = header_type(file.read(size))
            i, j, k, t = map(int, header["dims"])
            dtype, ijk_to_ras = header.get_data_dtype(), np.array(header.get_affine(), float)
        except Exception as error:  # nibabel raises errors of every kind
            raise InputError("The file is damaged, or is not MGH.") from error
    if min(i, j, k, t) < 1:
        raise InputError("The file holds no images.")

    def read() -> Array:
        encoding: Encoding = "deflate" if is_compressed else "raw"
        return read_array(
            path, (t, k, j, i, 1), dtype, start=0, encoding=encoding, skip=header.get_data_offset()
        )

    return StoredImage((t, k, j, i, 1), ijk_to_ras, read, states_spacing=bool(header["goodRASFlag"]))
