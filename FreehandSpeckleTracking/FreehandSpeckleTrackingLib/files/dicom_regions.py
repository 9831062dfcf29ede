"""The pixel size and place of the B-mode image in a DICOM file (PS3.3 C.8.5.5, US Region Calibration)."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from FreehandSpeckleTrackingLib.files.request import stated_spacing
from FreehandSpeckleTrackingLib.region import Box
from FreehandSpeckleTrackingLib.sweep import SMALLEST_SIDE
from ImagePoseLib.errors import InputError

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
