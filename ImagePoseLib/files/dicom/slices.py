"""The slices in one DICOM file: where they lie, what they hold and when they were acquired.

A file may be a classic image, an enhanced multi-frame image, a Siemens mosaic, a SPECT reconstruction
or an RT Dose grid.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.dicom.dimensions import Dimensions, Frame, frame_dimensions
from ImagePoseLib.files.dicom.pixels import decode_frames, encoded_frames, stated_frames
from ImagePoseLib.files.voxel_data import require_room
from ImagePoseLib.runtime.lazy import optional_module

_NO_GEOMETRY = "The images state no position, orientation or pixel spacing, so they are not a 3D scan."
_COLOUR = "The images are in colour. Give the grey series that they were made from."
_PROJECTIONS = "These are a gamma camera's planar images or projections. Give the reconstructed SPECT series."
_UNKNOWN_MOSAIC = (
    "The images are Siemens mosaics without the private header that says where their slices lie. "
    "Export them again with private tags, or as NIfTI."
)


@dataclass(frozen=True)
class Slice:
    position: Array  # of the first pixel, LPS mm
    axes: Array  # (2, 3): one pixel's step along a row and down a column
    thickness: float
    slope: float
    intercept: float
    dimensions: Dimensions

    @property
    def normal(self) -> Array:
        normal = np.cross(*self.axes)
        return normal / np.linalg.norm(normal)

    def rescaled(self, stored: Array) -> tuple[Array, type]:
        """Values in the modality's units, and the first of int16, float32 and float64 that suits them."""
        ends = np.array([stored.min(), stored.max()]) * self.slope + self.intercept
        whole = self.slope.is_integer() and self.intercept.is_integer() and stored.dtype.kind in "iu"
        if whole and ends.min() >= -(2**15) and ends.max() < 2**15:
            if self.slope == 1 and abs(self.intercept) < 2**15:  # most CT, and much faster than floats
                return stored.astype(np.int16) + int(self.intercept), np.int16
            return stored * self.slope + self.intercept, np.int16
        return stored * self.slope + self.intercept, np.float32 if np.abs(ends).max() < 2**24 else np.float64


@dataclass(frozen=True, eq=False)
class ImageFile:
    path: Path
    dataset: pydicom.Dataset
    series: str
    instance: tuple[str, bytes]  # equal only for copies of one image
    label: str
    is_localizer: bool
    is_derived_map: bool  # a dose or a segmentation, exported beside the scan that it belongs to
    tiles: int  # along each side of a mosaic; otherwise 1
    shape: tuple[int, int]  # of one slice
    slices: tuple[Slice, ...]
    problem: str  # why it cannot be part of a volume

    def read_pixels(self) -> Array:
        """Stored values as [slice, row, column]. It frees the file's pixel data, so it works only once."""
        with parsing_dicom(self.path):
            frames = encoded_frames(self.dataset)
            if len(frames) > stated_frames(self.dataset):
                raise InputError("A file holds more images than its header places. Export the series again.")
            pixels = decode_frames(self.dataset, frames)
            del self.dataset.PixelData
            rows, columns = self.shape
            tiled = pixels.reshape(-1, self.tiles, rows, self.tiles, columns).swapaxes(2, 3)
            return tiled.reshape(-1, rows, columns)[: len(self.slices)]


def read_image_file(path: Path) -> ImageFile | None:
    """None for a DICOM file that is no image, such as a report or a DICOMDIR."""
    with parsing_dicom(path):
        dataset = read_dataset(path)
        if "PixelData" not in dataset:
            kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.SOPClassUID
            if "Image Storage" in kind.name or len(dataset) == 0:
                raise EOFError
            return None
        rows, columns, syntax = int(dataset.Rows), int(dataset.Columns), dataset.file_meta.TransferSyntaxUID
        if not syntax.is_compressed:
            needed = stated_frames(dataset) * rows * columns * dataset.BitsAllocated // 8
            try:
                require_room(path, needed, "deflate" if syntax.is_deflated else "raw")
            except InputError as error:
                raise InputError(f"{path.name}: {error}", without_names=str(error)) from error
        image_type = str(dataset.get("ImageType", ""))
        try:
            slices, problem = _slices(dataset, image_type), ""
        except InputError as error:  # it matters only if this file is of the chosen series
            slices, problem = (), str(error)
        tiles = _tiles(len(slices)) if slices and "MOSAIC" in image_type else 1
        return ImageFile(
            path,
            dataset,
            str(dataset.get("SeriesInstanceUID", "")),
            (
                str(dataset.get("SOPInstanceUID") or path),
                slices[0].position.tobytes() + str(dataset.get("InstanceNumber")).encode() if slices else b"",
            ),
            f"{dataset.get('Modality', '')} series {dataset.get('SeriesNumber') or ''}".strip(),
            "LOCALIZER" in image_type,
            dataset.get("Modality") in ("RTDOSE", "RTIMAGE", "SEG"),
            tiles,
            (rows // tiles, columns // tiles),
            slices,
            problem,
        )


def _slices(dataset: pydicom.Dataset, image_type: str) -> tuple[Slice, ...]:
    if dataset.get("SamplesPerPixel", 1) != 1 or dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        raise InputError(_COLOUR)
    count, shared = stated_frames(dataset), dataset.get("SharedFunctionalGroupsSequence") or []
    if frames := dataset.get("PerFrameFunctionalGroupsSequence"):
        if len(frames) != count:
            raise InputError(_NO_GEOMETRY)
        return tuple(_slice(Frame(dataset, (own, *shared))) for own in frames)
    if detectors := dataset.get("DetectorInformationSequence"):
        return _spect_slices(dataset, detectors[0], image_type, count)
    first = _slice(Frame(dataset, tuple(shared)))
    if "MOSAIC" in image_type:
        return _mosaic_slices(dataset, first)
    if count == 1:
        return (first,)
    # RT Dose. The offsets start at 0 or at the first slice's own z.
    offsets = np.array(dataset.get("GridFrameOffsetVector") or [], float).ravel()
    if len(offsets) != count:
        raise InputError(_NO_GEOMETRY)
    return _stack(first, first.normal, offsets - offsets[0])


def _slice(frame: Frame, plane: pydicom.Dataset | None = None) -> Slice:
    """`plane` holds the position and orientation, if they are not in their usual places."""

    def placement(group: str, name: str) -> Any:
        return (plane is not None and plane.get(name)) or frame.find(group, name)

    position = placement("PlanePositionSequence", "ImagePositionPatient")
    orientation = placement("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = frame.find("PixelMeasuresSequence", "PixelSpacing")
    if not (position and orientation and spacing):
        raise InputError(_NO_GEOMETRY)
    slope = frame.find("PixelValueTransformationSequence", "RescaleSlope")
    each = Slice(
        np.array(position, float).reshape(3),
        # PixelSpacing gives the distance between rows first.
        np.array(orientation, float).reshape(2, 3) * np.array(spacing, float).reshape(2, 1)[::-1],
        float(frame.find("PixelMeasuresSequence", "SliceThickness") or 1),
        float(frame.dataset.get("DoseGridScaling") or slope or 1),
        float(frame.find("PixelValueTransformationSequence", "RescaleIntercept") or 0),
        lambda: frame_dimensions(frame),
    )
    numbers = [*each.position, *each.axes.flat, each.slope, each.intercept]
    if not (np.isfinite(numbers).all() and np.cross(*each.axes).any()):
        raise InputError(_NO_GEOMETRY)
    return each


def _stack(first: Slice, direction: Array, offsets: Array) -> tuple[Slice, ...]:
    if not (np.isfinite(direction).all() and np.isfinite(offsets).all()):
        raise InputError(_NO_GEOMETRY)
    return tuple(replace(first, position=first.position + offset * direction) for offset in offsets)


def _spect_slices(
    dataset: pydicom.Dataset, detector: pydicom.Dataset, image_type: str, count: int
) -> tuple[Slice, ...]:
    """The sign of SpacingBetweenSlices says on which side of the first slice the others lie."""
    if "RECON" not in image_type:
        raise InputError(_PROJECTIONS)
    places = np.array(dataset.get("SliceVector") or range(1, count + 1), float).ravel() - 1
    step = float(dataset.get("SpacingBetweenSlices") or 0)
    if len(places) != count or not step:
        raise InputError(_NO_GEOMETRY)
    first = _slice(Frame(dataset), detector)
    return _stack(first, first.normal, places * step)


def _tiles(count: int) -> int:
    return math.ceil(math.sqrt(count))


def _mosaic_slices(dataset: pydicom.Dataset, whole: Slice) -> tuple[Slice, ...]:
    """A mosaic's stated position is that of a slice as large as the whole mosaic, with the same centre."""
    csa = optional_module("nibabel.nicom.csareader", "Siemens mosaics")
    header = csa.get_csa_header(dataset)
    count, normal = (csa.get_n_mosaic(header), csa.get_slice_normal(header)) if header else (None, None)
    step = float(dataset.get("SpacingBetweenSlices") or whole.thickness)
    size = np.array([dataset.Columns, dataset.Rows])
    if not count or normal is None or (size % _tiles(count)).any():
        raise InputError(_UNKNOWN_MOSAIC)
    first = replace(whole, position=whole.position + (size - size / _tiles(count)) / 2 @ whole.axes)
    # The slices may run against the normal that the standard tags give.
    return _stack(first, np.sign(normal @ whole.normal) * whole.normal, step * np.arange(count))
