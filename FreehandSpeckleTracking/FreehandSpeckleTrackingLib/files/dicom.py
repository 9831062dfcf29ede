"""Ultrasound DICOM: one multi-frame file, or a folder with a file for each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from FreehandSpeckleTrackingLib.errors import depth_change
from FreehandSpeckleTrackingLib.files.dicom_colours import display_function
from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames, square_pixels
from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.sweep import SMALLEST_SIDE, Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.dicom.pixels import Encoded, decode_frames, encoded_frames, stated_frames
from ImagePoseLib.runtime.threads import thread_map

_NOT_ULTRASOUND = ("CT", "MR", "PT", "NM", "XA", "CR", "DX", "MG")
_FRAMES_AT_ONCE = 16


def read_dicom(paths: list[Path], request: Request) -> Sweep:
    """`paths` are in the order of their names, which counts if the files have no instance numbers."""
    with parsing_dicom():
        images = [read_dataset(path) for path in paths]
        if len(images) > 1:
            images = _one_series([image for image in images if "Rows" in image])
        if not images or "PixelData" not in images[0]:
            raise InputError("The DICOM data hold no image, or are truncated.")
        if images[0].get("Modality") in _NOT_ULTRASOUND:
            raise InputError(f"This is {images[0].Modality}, not ultrasound.")
        frames: Iterator[Array]
        if len(images) > 1:
            count, wanted = len(images), request.numbers(len(images))
            images = images[wanted.start : wanted.stop]
            frames = (frame for image in images for frame in _single_frame(image))
        else:
            _require_within_limits(images[0], (request.stop or stated_frames(images[0])) - request.start)
            encoded = encoded_frames(images[0])
            count, wanted = len(encoded), request.numbers(len(encoded))
            frames = _frames(images[0], encoded, wanted)
        first = images[0]
        _require_within_limits(first, len(wanted))
        region = stated_region(first, request.box)
        for number, image in zip(wanted[1:], images[1:], strict=False):
            if stated_region(image, request.box).spacing != region.spacing:
                raise depth_change(number)
        if region == StatedRegion() and not request.has_oblong_pixels and first.get("PixelAspectRatio"):
            height, width = map(float, first.PixelAspectRatio)
            frames = (square_pixels(frame, width / height) for frame in frames) if height else frames
        times = _times(first, count) if stated_frames(first) > 1 or len(paths) == 1 else None
        return Sweep(
            collect_frames(frames, wanted),
            request.spacing or region.spacing,
            None if times is None else times[wanted.start : wanted.stop],
            probe=_probe(first),
            frequency=region.frequency,
            box=region.box,
            first_frame=wanted.start,
            later_frames=count - wanted.stop,
            spacing_doubt=region.doubt,
        )


def _require_within_limits(image: Dataset, count: int) -> None:
    require_sweep_within_limits((count, image.Rows, image.Columns, image.SamplesPerPixel))


def _one_series(datasets: list[Dataset]) -> list[Dataset]:
    if len(datasets) > 1 and any(stated_frames(dataset) > 1 for dataset in datasets):
        raise InputError(f"The folder holds {len(datasets)} recordings. Choose one file.")
    if len({dataset.get("SeriesInstanceUID") for dataset in datasets}) > 1:
        raise InputError("The folder holds several DICOM series. Keep one sweep in it.")
    numbers = {dataset.get("InstanceNumber") for dataset in datasets}
    if None in numbers or len(numbers) == 1:
        return datasets
    if len(numbers) < len(datasets):
        raise InputError("Two DICOM files have the same instance number. Remove the copies.")
    return sorted(datasets, key=lambda dataset: dataset.InstanceNumber)


def _frames(image: Dataset, encoded: Sequence[Encoded], wanted: range) -> Iterator[Array]:
    shown = display_function(image, encoded)

    def decode(start: int) -> list[Array]:
        return list(
            map(shown, decode_frames(image, encoded[start : min(start + _FRAMES_AT_ONCE, wanted.stop)]))
        )

    for frames in thread_map(decode, wanted[::_FRAMES_AT_ONCE]):
        yield from frames


def _single_frame(image: Dataset) -> Iterator[Array]:
    if len(encoded := encoded_frames(image)) > 1:
        raise InputError("The folder holds several recordings. Choose one file.")
    yield display_function(image, encoded)(decode_frames(image, encoded)[0])
    del image.PixelData


def _times(dataset: Dataset, count: int) -> Array | None:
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
        if not rows_then_cols:
            return StatedRegion()
        is_converted = str(dataset.get("SOPClassUID")).startswith(uid.SecondaryCaptureImageStorage)
        return StatedRegion(stated_spacing(list(rows_then_cols)[::-1], calibrated=not is_converted))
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
    spacing = stated_spacing(
        [10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "XY"], calibrated=True
    )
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
