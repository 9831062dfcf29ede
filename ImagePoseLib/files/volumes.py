"""Volumes from and to NRRD, NIfTI, MetaImage and DICOM."""

import SimpleITK as sitk

from ImagePoseLib.files import itk_images
from ImagePoseLib.files.output import output_file
from ImagePoseLib.files.paths import PathLike, reading
from ImagePoseLib.limits import MAX_INPUT_VOXELS, require_within
from ImagePoseLib.volume import Volume


def read_volume(path: PathLike) -> Volume:
    with reading(path) as source:
        header = itk_images.read_header(source)
        require_within("voxels", header.GetSize(), MAX_INPUT_VOXELS)
        return Volume(itk_images.read_pixels(header), itk_images.ijk_to_ras(header))


def write_volume(volume: Volume, path: PathLike, *, overwrite: bool = True) -> None:
    with output_file(path, overwrite=overwrite) as staged:
        sitk.WriteImage(itk_images.to_image(volume), str(staged), useCompression=True, compressionLevel=1)
