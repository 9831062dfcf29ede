"""The structures of a DICOM RT Structure Set (RTSTRUCT), as masks.

The contours alone set the masks' grid, so a structure can be used on a volume in any format.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.paths import PathLike, is_dicom, reading
from ImagePoseLib.rigid import LPS_TO_RAS, transform_points
from ImagePoseLib.runtime.limits import MAX_OUTPUT_VOXELS, require_within
from ImagePoseLib.volume import Volume

_PIXELS_ACROSS = 512  # over the whole set, as a CT has over a body outline
_PLANE_ROUNDING = 0.02  # mm; contours are written with as few as two decimals
_MOST_NAMES_LISTED = 20
_CONTOUR_DATA = 0x30060050


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    colour: tuple[float, ...]  # red, green and blue from 0 to 1
    outlines: tuple[Array, ...]  # closed planar contours, each (n, 3) RAS mm
    points: Array  # (m, 3) RAS mm: points of interest and open contours, which enclose nothing


@dataclass(frozen=True, eq=False)
class StructureSet:
    structures: tuple[Structure, ...]
    frames: frozenset[str]  # the UIDs of their frames of reference
    ijk_to_ras: Array  # the lattice that all masks share
    planes: Array  # k of every plane that holds a contour, ascending

    def chosen(self, names: Sequence[str] = ()) -> list[Structure]:
        """By name, in any case; all of them if no name is given."""
        found: list[Structure] = []
        for name in names:
            exact = [each for each in self.structures if each.name == name]
            alike = exact or [each for each in self.structures if each.name.casefold() == name.casefold()]
            if not alike:
                listed = ", ".join(each.name for each in self.structures[:_MOST_NAMES_LISTED])
                raise InputError(f'The structure set has no contours named "{name}". It has: {listed}.')
            found += [each for each in alike if each not in found]
        return found or list(self.structures)

    def require_frame(self, headers: Sequence[Dataset], role: str) -> None:
        """Refuse contours that were drawn in another frame of reference than this DICOM series has."""
        frame = headers[0].get("FrameOfReferenceUID") if headers else None
        if frame and self.frames and self.frames != {frame}:
            raise InputError(
                f"The structure set was not drawn on the {role} series: its frame of reference differs."
            )

    def mask(self, structures: Sequence[Structure]) -> Volume:
        """Their union, cut to its extent. A contour inside another of the same structure is a hole."""
        to_ijk = np.linalg.inv(self.ijk_to_ras)
        outlines = [[transform_points(to_ijk, line) for line in each.outlines] for each in structures]
        if not any(outlines):
            raise InputError(f'"{structures[0].name}" has no closed contour, so it encloses nothing.')
        corners = np.vstack([line for lines in outlines for line in lines])
        below, above = _slabs(self.planes)
        margin = np.array([1, 1, np.ceil((above - below).max())])
        first = np.floor(corners.min(axis=0)) - margin
        size = np.ceil(corners.max(axis=0)) + margin - first + 1
        require_within("voxels", size, MAX_OUTPUT_VOXELS, "Are the contours damaged?")
        array = np.zeros(size[::-1].astype(int), bool)
        for lines in outlines:
            planes = np.array([np.abs(self.planes - line[:, 2].mean()).argmin() for line in lines])
            for plane in set(planes):
                polygons = [lines[n][:, :2] - first[:2] for n in np.flatnonzero(planes == plane)]
                start, stop = np.ceil(np.array([below[plane], above[plane]]) - first[2]).astype(int)
                array[start : max(stop, start + 1)] |= _filled(polygons, array.shape[1:])
        shift = np.eye(4)
        shift[:3, 3] = first
        return Volume(array, self.ijk_to_ras @ shift)


def is_structure_set(path: Path) -> bool:
    if not (path.is_file() and is_dicom(path)):
        return False
    with parsing_dicom():
        return bool(read_dataset(path).get("Modality") == "RTSTRUCT")


def read_structures(path: PathLike) -> StructureSet:
    """The structures of an RTSTRUCT file that have contours."""
    with reading(path) as source:
        if not is_structure_set(source):
            raise InputError("This is not a DICOM structure set (RTSTRUCT).")
        with parsing_dicom():
            dataset = read_dataset(source)
            regions = {int(region.ROINumber): region for region in dataset.StructureSetROISequence}
            drawn = [each for each in dataset.ROIContourSequence if each.get("ContourSequence")]
            used = [regions[int(each.ReferencedROINumber)] for each in drawn]
            structures = tuple(map(_structure, used, drawn))
            frames = frozenset(str(region.get("ReferencedFrameOfReferenceUID") or "") for region in used)
            if "RTROIObservationsSequence" not in dataset and len(dataset.ROIContourSequence) < len(regions):
                raise EOFError  # pydicom reads a file that is cut short without complaint
        if not structures:
            raise InputError("The structure set holds no contours.")
        lattice = _lattice([line for each in structures for line in each.outlines])
        return StructureSet(structures, frames - {""}, *lattice)


def _structure(region: Dataset, drawn: Dataset) -> Structure:
    outlines, loose = [], [np.empty((0, 3))]
    for contour in drawn.ContourSequence:
        # The raw text, since pydicom makes an object of each of what may be millions of numbers.
        numbers = np.array(bytes(contour.get_item(_CONTOUR_DATA).value).strip(b" \0").split(b"\\"), float)
        if not np.isfinite(numbers).all():
            raise ValueError
        points = transform_points(LPS_TO_RAS, numbers.reshape(int(contour.NumberOfContourPoints), 3))
        if not contour.ContourGeometricType.startswith("CLOSED"):
            loose.append(points)
        elif len(points) >= 3:
            outlines.append(points)
    colour = tuple(float(value) / 255 for value in drawn.get("ROIDisplayColor") or (255, 255, 0))
    name = str(region.get("ROIName") or f"Structure {region.ROINumber}").strip()
    return Structure(name, colour, tuple(outlines), np.vstack(loose))


def _lattice(outlines: list[Array]) -> tuple[Array, Array]:
    """A matrix whose k axis is normal to the contours, and the k of each plane that they lie in."""
    if not outlines:
        return np.eye(4), np.zeros(1)
    centred = np.vstack([line - line.mean(axis=0) for line in outlines])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    across = np.eye(3)[np.abs(normal).round(3).argmin()]
    across = across - (across @ normal) * normal
    axes = np.array([across, np.cross(normal, across), normal])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    points = np.vstack(outlines) @ axes.T
    pixel = max(float(np.ptp(points[:, :2], axis=0).max()), _PLANE_ROUNDING) / _PIXELS_ACROSS
    if np.abs(centred @ normal).max() > max(2 * pixel, 5 * _PLANE_ROUNDING):
        raise InputError("The contours do not lie in parallel planes. Export them on the image slices.")
    heights = np.sort([line.mean(axis=0) @ normal for line in outlines])
    heights = heights[np.diff(heights, prepend=-np.inf) > _PLANE_ROUNDING]
    gaps = np.diff(heights)
    step = _slice_step(gaps) if len(gaps) else pixel
    pixel = max(pixel, step / 8)  # a small structure needs no finer pixels than its slices justify
    matrix = np.eye(4)
    matrix[:3] = axes.T @ np.column_stack(
        [np.diag([pixel, pixel, step]), [*points[:, :2].min(0), heights[0]]]
    )
    return matrix, (heights - heights[0]) / step


def _slice_step(gaps: Array) -> float:
    """The usual small gap, averaged so that rounding does not add up along the scan."""
    usual = np.quantile(gaps, 0.1, method="lower")
    return float(gaps[np.abs(gaps - usual) < 0.1 * usual].mean())


def _slabs(planes: Array) -> tuple[Array, Array]:
    """The k below and above each plane up to which its contours hold: halfway to the next slice.

    A wide gap is a space between two parts, unless the gap beside it is as wide, as with thicker slices.
    """
    gaps = np.diff(planes)
    beside = np.pad(gaps, 1)
    repeated = np.isclose(gaps, beside[:-2], rtol=0.05) | np.isclose(gaps, beside[2:], rtol=0.05)
    halves = np.pad(np.where(repeated | (gaps < 1.5), gaps, 1.0), 1, constant_values=1.0) / 2
    return planes - halves[:-1], planes + halves[1:]


def _filled(polygons: list[Array], shape: tuple[int, ...]) -> Array:
    """The pixels whose centres have an odd number of edges to their left."""
    start = np.vstack(polygons)
    end = np.vstack([np.roll(polygon, -1, axis=0) for polygon in polygons])
    low, high = np.sort(np.ceil([start[:, 1], end[:, 1]]).astype(int), axis=0)
    counts = high - low
    edge = np.repeat(np.arange(len(start)), counts)
    rows = low[edge] + np.arange(len(edge)) - np.repeat(counts.cumsum() - counts, counts)
    (x0, y0), (x1, y1) = start[edge].T, end[edge].T
    crossings = np.zeros(shape, np.uint8)
    np.bitwise_xor.at(crossings, (rows, np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, axis=1).astype(bool)
