"""From the slices of a series to volumes: which belong together, and the grid on which they lie.

The third axis runs from the first slice's position to the last one's, so a gantry tilt becomes a
shear. SimpleITK's series reader takes the slice normal instead, which misplaces tilted scans.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dimensions import GRADIENT, Values, describe
from ImagePoseLib.files.dicom.slices import ImageFile, Slice

_SAME_POSITION = 0.02  # of a pixel: more than positions are rounded by, and less than any slice spacing
_SAME_AXES = 0.001  # of a pixel
_POSITION_ROUNDING = 0.11  # mm; some scanners write positions with one decimal
_MOST_STRAY = 0.2  # of the spacing, where slices are so thin that the rounding would hide a missing one


@dataclass(frozen=True)
class Plane:
    """A slice, with the file that holds it."""

    file: ImageFile
    frame: int

    @property
    def slice(self) -> Slice:
        return self.file.slices[self.frame]

    @property
    def number(self) -> tuple[int, int]:
        """Its place in the series, as the scanner counted."""
        return int(self.file.dataset.get("InstanceNumber") or 0), self.frame


@dataclass(frozen=True)
class Grid:
    ijk_to_lps: Array
    sources: Array | None  # if the slices are uneven, the fractional slice at which each k lies


def split_volumes(files: list[ImageFile]) -> tuple[list[list[Plane]], list[str]]:
    """Each volume's slices along their normal, and words that tell the volumes apart."""
    planes = [[Plane(file, frame) for frame in range(len(file.slices))] for file in files]
    if all(file.tiles > 1 for file in files):  # motion correction may have moved each mosaic
        volumes = [[stack[0] for stack in _by_position(mosaic)] for mosaic in planes]
    else:
        volumes = _matched(_by_position([plane for of_file in planes for plane in of_file]))
    if len(volumes) == 1:
        return volumes, []
    values = [volume[0].slice.dimensions() for volume in volumes]
    last = [volume[-1].slice.dimensions() for volume in volumes]
    varying = [label for label in _varying(values) if _column(values, label) == _column(last, label)]

    def rank(index: int) -> tuple[object, ...]:
        ordered = _key(values[index], [label for label in varying if label != GRADIENT])
        return ordered, min(plane.number for plane in volumes[index])

    order = sorted(range(len(volumes)), key=rank)
    labels = [describe({key: values[at][key] for key in varying if key in values[at]}) for at in order]
    return [volumes[at] for at in order], labels


def find_grid(planes: list[Plane]) -> Grid:
    """An even grid through the slices, as fine as the closest run of them."""
    first, positions = planes[0].slice, np.array([plane.slice.position for plane in planes])
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*first.axes, first.normal * first.thickness, first.position])
    if len(planes) == 1:
        return Grid(matrix, None)
    depths = (positions - first.position) @ first.normal
    gaps, direction = np.diff(depths), (positions[-1] - first.position) / depths[-1]
    slack = min(_POSITION_ROUNDING, _MOST_STRAY * gaps.mean())

    def stray(along: Array) -> float:
        return float(np.linalg.norm(positions - first.position - np.outer(along, direction), axis=1).max())

    off_grid = stray(np.linspace(0, depths[-1], len(planes)))
    if off_grid <= slack:
        matrix[:3, 2] = direction * gaps.mean()
        return Grid(matrix, None)
    in_run = _in_runs(gaps, slack)
    # A dose grid may have any spacings, and is one file.
    is_dose = "GridFrameOffsetVector" in planes[0].file.dataset and len(planes[0].file.slices) == len(planes)
    is_whole = is_dose or _is_complete(planes, gaps, in_run, slack)
    if stray(depths) > slack or not is_whole:
        raise InputError(
            f"The slices are unevenly spaced (gaps of {gaps.min():.3g} to {gaps.max():.3g} mm; up to "
            f"{off_grid:.2g} mm off a regular grid). Files may be missing. If not, load the series in "
            "Slicer, harden its acquisition transform and save it as .nrrd."
        )
    usual = in_run if in_run.any() else gaps > 0
    finest = usual & (gaps <= gaps[usual].min() + slack)
    step, anchor = gaps[finest].mean(), depths[finest.argmax()]  # those slices are kept as they are
    even = anchor + step * np.arange(-((anchor + slack) // step), (depths[-1] + slack - anchor) // step + 1)
    matrix[:3, 2], matrix[:3, 3] = direction * step, first.position + direction * even[0]
    return Grid(matrix, np.interp(even, depths, np.arange(len(planes))))


def _by_position(planes: list[Plane]) -> list[list[Plane]]:
    """The slices at each position, in order along their normal."""
    first = planes[0]
    axes = np.array([plane.slice.axes for plane in planes])
    if (
        any(plane.file.shape != first.file.shape for plane in planes)
        or np.abs(axes - axes[0]).max() > _SAME_AXES * np.abs(axes[0]).max()
    ):
        raise InputError(
            "The slices differ in size, pixel spacing or orientation, so they are not one volume."
        )
    depths = np.array([plane.slice.position for plane in planes]) @ first.slice.normal
    order = np.argsort(depths, kind="stable")
    apart = np.diff(depths[order]) > _SAME_POSITION * np.linalg.norm(axes[0], axis=1).min()
    stacks = np.split(order, np.flatnonzero(apart) + 1)
    return [[planes[index] for index in stack] for stack in stacks]


def _matched(stacks: list[list[Plane]]) -> list[list[Plane]]:
    """The volumes, each with one slice from every position."""
    counts = sorted({len(stack) for stack in stacks})
    if len(counts) > 1:
        raise InputError(
            f"This is an incomplete 4D series: its positions have {counts[0]} to {counts[-1]} images each. "
            "Files may be missing. If not, load it in Slicer and save the volume that you want as .nrrd."
        )
    if counts == [1]:
        return [[stack[0] for stack in stacks]]
    values = [[plane.slice.dimensions() for plane in stack] for stack in stacks]
    # A dimension names a volume only if it takes the same values at every position.
    shared = [
        label
        for label in _varying(values[0])
        if all(Counter(_column(each, label)) == Counter(_column(values[0], label)) for each in values)
    ]
    ordered = []
    for stack, of_stack in zip(stacks, values, strict=True):
        keys = [(_key(each, shared), plane.number) for plane, each in zip(stack, of_stack, strict=True)]
        if len(set(keys)) < len(keys):
            raise InputError(
                "Several images lie at one position, and nothing says to which volume of the 4D series each "
                "belongs. Load it in Slicer and save the volume that you want as .nrrd."
            )
        ordered.append([stack[index] for index in sorted(range(len(stack)), key=keys.__getitem__)])
    return [list(volume) for volume in zip(*ordered, strict=True)]


def _column(values: list[Values], label: str) -> list[object]:
    return [each.get(label, ()) for each in values]


def _key(values: Values, labels: list[str]) -> tuple[object, ...]:
    return tuple(values.get(label, ()) for label in labels)


def _varying(values: list[Values]) -> list[str]:
    labels = dict.fromkeys(label for each in values for label in each)
    return [label for label in labels if len(set(_column(values, label))) > 1]


def _in_runs(gaps: Array, slack: float) -> Array:
    """Which gaps equal a neighbouring one."""
    alike = np.abs(np.diff(gaps)) <= slack
    return np.r_[alike, False] | np.r_[False, alike]


def _is_complete(planes: list[Plane], gaps: Array, in_run: Array, slack: float) -> bool:
    """Whether uneven gaps come from blocks with their own spacings, and not from missing files.

    A missing file leaves a lone gap that is wider than those beside it, or skips an instance number.
    """
    run_gaps = np.r_[0, np.where(in_run, gaps, 0), 0]
    lone = ~in_run & (gaps > np.maximum(run_gaps[:-2], run_gaps[2:]) + slack)
    counted = np.abs(np.diff([plane.number[0] for plane in planes]))
    skipped = (counted > max(counted.min(), 1)) & (np.abs(gaps - counted * gaps.min()) <= counted * slack)
    return not (lone | skipped).any()
