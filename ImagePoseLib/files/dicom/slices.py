"""The slices in one DICOM file, classic or enhanced multi-frame: where they lie and what they hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.itk_images import itk_name
from ImagePoseLib.files.voxel_data import require_room

_NO_GEOMETRY = "The images state no position, orientation or pixel spacing, so they are not a 3D scan."


@dataclass(frozen=True)
class Slice:
    position: Array  # of the first pixel, LPS mm
    axes: Array  # (2, 3): one pixel's step along a row and down a column
    thickness: float
    slope: float
    intercept: float

    def rescaled(self, stored: Array) -> tuple[Array, type]:
        """Values in the modality's units, and the first of int16, float32 and float64 that suits them."""
        values = stored * self.slope + self.intercept
        whole = self.slope.is_integer() and self.intercept.is_integer() and stored.dtype.kind in "iu"
        if whole and values.min() >= -(2**15) and values.max() < 2**15:
            return values, np.int16
        return values, np.float32 if np.abs(values).max() < 2**24 else np.float64


@dataclass(frozen=True)
class ImageFile:
    path: Path
    dataset: pydicom.Dataset
    series: str
    instance: tuple[str, bytes]  # equal only for copies of one image
    label: str
    is_localizer: bool
    shape: tuple[int, int]
    slices: tuple[Slice, ...]
    problem: str  # why it cannot be part of a volume

    def read_pixels(self) -> Array:
        """Stored values as [slice, row, column]."""
        with parsing_dicom(f"The DICOM file {self.path.name}"):
            if self.dataset.file_meta.TransferSyntaxUID.is_compressed:
                pixels = self._decompressed()
            else:
                pixels = read_dataset(self.path).pixel_array  # on a copy, whose memory is then freed
            return pixels.reshape(len(self.slices), *self.shape)

    def _decompressed(self) -> Array:
        """By GDCM, whose rescaling is undone: pydicom needs plug-ins for the lossless JPEG of archives."""
        values = sitk.GetArrayFromImage(sitk.ReadImage(itk_name(self.path), imageIO="GDCMImageIO"))
        first = self.slices[0]
        if self.dataset.PhotometricInterpretation != "MONOCHROME2" or any(
            (each.slope, each.intercept) != (first.slope, first.intercept) for each in self.slices
        ):
            raise InputError("Compressed images of this kind are not supported. Export them uncompressed.")
        return np.rint((values - first.intercept) / first.slope).astype(np.int64)


def read_image_file(path: Path) -> ImageFile | None:
    """None for a DICOM file that is no image, such as a report or a DICOMDIR."""
    with parsing_dicom(f"The DICOM file {path.name}"):
        dataset = read_dataset(path)
        if "PixelData" not in dataset:
            kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.SOPClassUID
            if "Image Storage" in kind.name or len(dataset) == 0:
                raise EOFError
            return None
        shape, count = (int(dataset.Rows), int(dataset.Columns)), int(dataset.get("NumberOfFrames") or 1)
        image_type = str(dataset.get("ImageType", ""))
        slices = _slices(dataset, count)
        problem = "" if slices else _NO_GEOMETRY
        if (
            dataset.get("SamplesPerPixel", 1) != 1
            or dataset.get("PhotometricInterpretation") == "PALETTE COLOR"
        ):
            problem = "The images are in colour. Give the grey series that they were made from."
        elif "MOSAIC" in image_type:
            problem = (
                "The images are Siemens mosaics. Convert them to NIfTI first, with dcm2niix for example."
            )
        syntax = dataset.file_meta.TransferSyntaxUID
        if not syntax.is_compressed:
            _require_pixels(
                path, count * shape[0] * shape[1] * dataset.BitsAllocated // 8, syntax.is_deflated
            )
        return ImageFile(
            path,
            dataset,
            str(dataset.get("SeriesInstanceUID", "")),
            (
                str(dataset.get("SOPInstanceUID") or path),
                slices[0].position.tobytes() + str(dataset.get("InstanceNumber")).encode() if slices else b"",
            ),
            f"{dataset.get('Modality', '')} series {dataset.get('SeriesNumber', '')}".strip(),
            "LOCALIZER" in image_type,
            shape,
            slices,
            problem,
        )


def _require_pixels(path: Path, needed: int, deflated: bool) -> None:
    try:
        require_room(path, needed, compressed=deflated)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _slices(dataset: pydicom.Dataset, count: int) -> tuple[Slice, ...]:
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]
    shared = dataset.get("SharedFunctionalGroupsSequence") or []

    def find(frame: pydicom.Dataset, group: str, name: str) -> Any:
        homes = [item for groups in (frame, *shared) for item in groups.get(group) or []]
        return next((home.get(name) for home in (*homes, dataset) if home.get(name) is not None), None)

    slices = []
    for frame in frames:
        position = find(frame, "PlanePositionSequence", "ImagePositionPatient")
        orientation = find(frame, "PlaneOrientationSequence", "ImageOrientationPatient")
        spacing = find(frame, "PixelMeasuresSequence", "PixelSpacing")
        if len(frames) != count or not (position and orientation and spacing):
            return ()
        # PixelSpacing gives the distance between rows first.
        axes = np.array(orientation, float).reshape(2, 3) * np.array(spacing, float).reshape(2, 1)[::-1]
        each = Slice(
            np.array(position, float).reshape(3),
            axes,
            float(find(frame, "PixelMeasuresSequence", "SliceThickness") or 1),
            float(find(frame, "PixelValueTransformationSequence", "RescaleSlope") or 1),
            float(find(frame, "PixelValueTransformationSequence", "RescaleIntercept") or 0),
        )
        if not (
            np.isfinite([*each.position, *axes.flat, each.slope, each.intercept]).all()
            and np.cross(*axes).any()
        ):
            return ()
        slices.append(each)
    return tuple(slices)
