"""Ultrasound DICOM: one multi-frame file, or a folder with a file for each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from PIL import Image
from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from FreehandSpeckleTrackingLib.errors import depth_change
from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames
from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.sweep import SMALLEST_SIDE, Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.itk_images import itk_name

_NOT_ULTRASOUND = ("CT", "MR", "PT", "NM", "XA", "CR", "DX", "MG")


def read_dicom(paths: list[Path], request: Request) -> Sweep:
    """`paths` are in the order of their names, which counts if the files have no instance numbers."""
    with parsing_dicom():
        images = [(path, read_dataset(path)) for path in paths]
        if len(images) > 1:
            images = _one_series([image for image in images if "Rows" in image[1]])
        if not images or "PixelData" not in images[0][1]:
            raise InputError("The DICOM data hold no image, or are truncated.")
        count = sum(frame_count(dataset) for _, dataset in images)
        wanted = request.numbers(count)
        if len(images) > 1:
            images = images[wanted.start : wanted.stop]
        first = images[0][1]
        if first.get("Modality") in _NOT_ULTRASOUND:
            raise InputError(f"This is {first.Modality}, not ultrasound.")
        require_sweep_within_limits((len(wanted), first.Rows, first.Columns, first.SamplesPerPixel))
        region = stated_region(first, request.box)
        for number, (_, dataset) in zip(wanted[1:], images[1:], strict=False):
            if stated_region(dataset, request.box).spacing != region.spacing:
                raise depth_change(number)
        times = _times(first)
        return Sweep(
            collect_frames(_frames(images, wanted), wanted),
            request.spacing or region.spacing,
            None if times is None else times[wanted.start : wanted.stop],
            probe=_probe(first),
            frequency=region.frequency,
            box=region.box,
            first_frame=wanted.start,
            later_frames=count - wanted.stop,
            spacing_doubt=region.doubt,
        )


def _one_series(images: list[tuple[Path, Dataset]]) -> list[tuple[Path, Dataset]]:
    datasets = [dataset for _, dataset in images]
    if len(images) > 1 and any(frame_count(dataset) > 1 for dataset in datasets):
        raise InputError(f"The folder holds {len(images)} recordings. Choose one file.")
    if len({dataset.get("SeriesInstanceUID") for dataset in datasets}) > 1:
        raise InputError("The folder holds several DICOM series. Keep one sweep in it.")
    numbers = {dataset.get("InstanceNumber") for dataset in datasets}
    if None in numbers or len(numbers) == 1:
        return images
    if len(numbers) < len(images):
        raise InputError("Two DICOM files have the same instance number. Remove the copies.")
    return sorted(images, key=lambda image: image[1].InstanceNumber)


def _frames(images: list[tuple[Path, Dataset]], wanted: range) -> Iterator[Array]:
    for path, dataset in images:
        yield from decode_frames(path, dataset, wanted if frame_count(dataset) > 1 else range(1))
        del dataset.PixelData


def _times(dataset: Dataset) -> Array | None:
    count = frame_count(dataset)
    steps = np.array(dataset.get("FrameTimeVector") or [], float).ravel()
    if len(steps) != count:
        steps = np.full(count, float(dataset.get("FrameTime") or 0))
    usable = count > 1 and np.isfinite(steps).all() and steps.min() >= 0 and steps[1:].any()
    return np.r_[0, steps[1:].cumsum()] / 1000 if usable else None


def _probe(dataset: Dataset) -> str | None:
    """The first value names the model; later ones may be serial numbers."""
    stated = dataset.get("TransducerData") or ""
    return str(stated[0] if isinstance(stated, MultiValue) else stated).strip() or None


_TWO_DIMENSIONAL, _TISSUE, _COLOUR_FLOW, _CENTIMETRES = 1, 1, 2, 3
_OVERRUN = (
    "The DICOM region overruns the image, which was resized or cropped, so its pixel size cannot be trusted."
)


@dataclass(frozen=True)
class StatedRegion:
    spacing: tuple[float, float] | None = None
    box: Box | None = None
    frequency: float | None = None  # MHz
    doubt: str = ""  # why there is no spacing


def stated_region(dataset: Dataset, wanted: Box | None) -> StatedRegion:
    """Of several images side by side, the one that holds the middle of the user's box."""
    flat = [
        region
        for region in dataset.get("SequenceOfUltrasoundRegions") or []
        if region.get("RegionSpatialFormat", _TWO_DIMENSIONAL) == _TWO_DIMENSIONAL
        and region.get("RegionDataType", _TISSUE) in (_TISSUE, _COLOUR_FLOW)
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    if not flat:
        rows_then_cols = dataset.get("PixelSpacing") if dataset.get("Modality") == "US" else None
        return StatedRegion(stated_spacing(list(rows_then_cols)[::-1]) if rows_then_cols else None)
    tissue = [region for region in flat if region.get("RegionDataType") != _COLOUR_FLOW] or flat
    regions = _outermost([_read(region, dataset.Columns, dataset.Rows) for region in tissue])
    if overrun := [region for region in regions if region.doubt]:
        return overrun[0]
    if wanted is not None and len(regions) > 1:
        x, y = np.add(wanted[:2], wanted[2:]) / 2
        regions = [region for region in regions if _holds(region.box, (x, y, x, y))] or regions
    if len(regions) > 1:
        boxes = " and ".join(" ".join(map(str, region.box or ())) for region in regions[:4])
        raise InputError(
            f"The frames show {len(regions)} ultrasound regions ({boxes}). Give one as the region."
        )
    return regions[0]


def _read(region: Dataset, cols: int, rows: int) -> StatedRegion:
    kilohertz = region.get("TransducerFrequency")
    frequency = kilohertz / 1000 if kilohertz else None
    left, top = region.get("RegionLocationMinX0") or 0, region.get("RegionLocationMinY0") or 0
    last_col, last_row = region.get("RegionLocationMaxX1") or cols, region.get("RegionLocationMaxY1") or rows
    if last_col > cols or last_row > rows:  # many scanners are out by one
        return StatedRegion(frequency=frequency, doubt=_OVERRUN)
    box = left, top, min(last_col + 1, cols), min(last_row + 1, rows)
    spacing = stated_spacing([10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "XY"])
    return StatedRegion(
        spacing, box if min(box[2] - left, box[3] - top) >= SMALLEST_SIDE else None, frequency
    )


def _outermost(regions: list[StatedRegion]) -> list[StatedRegion]:
    """Without those that only mark out part of another at the same scale."""
    kept: list[StatedRegion] = []
    for region in sorted(
        regions, key=lambda each: -np.ptp(np.reshape(each.box or [0] * 4, (2, 2)), 0).prod()
    ):
        if not any(other.spacing == region.spacing and _holds(other.box, region.box) for other in kept):
            kept.append(region)
    return kept


def _holds(outer: Box | None, inner: tuple[float, ...] | None) -> bool:
    if outer is None or inner is None:
        return False
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


try:
    from pydicom.pixels import apply_color_lut, iter_pixels
except ImportError:  # pydicom 2, as in Slicer 5.10
    from pydicom.pixel_data_handlers.util import apply_color_lut  # type: ignore[no-redef]

    iter_pixels = None  # type: ignore[assignment]

_NEED_GDCM = (
    uid.JPEGExtended12Bit,
    uid.JPEGLosslessSV1,
    "1.2.840.10008.1.2.4.57",
    uid.JPEGLSLossless,
    uid.JPEGLSNearLossless,
)


def frame_count(dataset: pydicom.Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def decode_frames(path: Path, dataset: pydicom.Dataset, wanted: range) -> Iterator[Array]:
    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax in uid.MPEGTransferSyntaxes:
        raise InputError(
            "DICOM that wraps MPEG video is not supported. Export the clip as JPEG DICOM or MP4."
        )
    if syntax in _NEED_GDCM:  # pydicom has no decoder for these unless plug-ins are installed
        values = sitk.GetArrayFromImage(sitk.ReadImage(itk_name(path), imageIO="GDCMImageIO"))
        yield from values.reshape(frame_count(dataset), *values.shape[1:])[wanted.start : wanted.stop]
        return
    palette = _palette(dataset) if colours == "PALETTE COLOR" else None
    for frame in _stored_frames(dataset, wanted):
        if palette is not None:
            yield palette.take(frame, axis=0)
        elif colours.startswith("YBR_FULL"):
            planes = [Image.fromarray(frame[..., plane]) for plane in range(3)]
            yield np.asarray(Image.merge("YCbCr", planes).convert("RGB"))
        elif colours == "MONOCHROME1":
            yield ~frame if frame.dtype.kind == "i" else (2**dataset.BitsStored - 1) - frame
        else:
            yield frame


def _stored_frames(dataset: pydicom.Dataset, wanted: range) -> Iterable[Array]:
    if iter_pixels is not None:
        return iter_pixels(dataset, indices=wanted, raw=True)
    values = dataset.pixel_array
    return (values[None] if frame_count(dataset) == 1 else values)[wanted.start : wanted.stop]


def _palette(dataset: pydicom.Dataset) -> Array:
    """8-bit RGB for every stored value. Tables of 16 bits may use either byte for 8-bit colours."""
    values = np.arange(2 ** min(dataset.BitsAllocated, 16), dtype=np.uint16)
    table = apply_color_lut(values, dataset)[:, :3]
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)
