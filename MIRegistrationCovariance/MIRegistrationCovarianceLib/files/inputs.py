"""The files that a command line names."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import reading
from ImagePoseLib.files.points import Points, read_point_pairs, read_points
from ImagePoseLib.files.stored_image import SeveralVolumes
from ImagePoseLib.files.transforms import read_transform, transform_format
from ImagePoseLib.files.volumes import is_image_file, read_volume
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image.structures import distinct_names, points_over

if TYPE_CHECKING:
    from ImagePoseLib.files.dicom.structures import Structure, StructureSet

_POINT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".fcsv")


@dataclass(frozen=True)
class Source:
    """A volume's file or folder, read on first use. `option` is the one that gives `index`."""

    path: Path
    index: int | None
    option: str

    def read(self) -> Volume:
        try:
            return read_volume(self.path, index=self.index)
        except SeveralVolumes as error:
            raise InputError(f"{error} The option is {self.option}.") from error

    @property
    def is_dicom(self) -> bool:
        """Of a source that can be read at all."""
        return not is_image_file(self.path.expanduser())

    @cached_property
    def headers(self) -> Sequence[Any]:
        """Empty unless it is DICOM."""
        if not self.is_dicom:
            return []
        from ImagePoseLib.files.dicom.series import read_headers

        return read_headers(self.path, self.index)


@dataclass(frozen=True)
class Pair:
    fixed: Source
    moving: Source
    volumes: dict[str, Volume]  # the two, and their masks, as keyword arguments of `register`

    def read_transform(self, path: Path | None) -> Array | None:
        volumes = (self.volumes["fixed"], self.volumes["moving"])
        return None if path is None else read_alignment(path, self.fixed, self.moving, lambda: volumes)


@dataclass(frozen=True)
class Checks:
    targets: Points | None = None
    landmarks: tuple[Points, Points] | None = None
    outlines: dict[str, Volume] = field(default_factory=dict)  # the masks of structures, by name

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "targets": self.targets and self.targets.ras,
            "target_names": self.targets and self.targets.labels,
            "structures": {name: points_over(mask) for name, mask in self.outlines.items()},
            "landmarks": self.landmarks and tuple(points.ras for points in self.landmarks),
        }


@contextmanager
def reading_pair(options: Namespace) -> Iterator[Callable[[], Pair]]:
    """Start to read both volumes, and yield the call that waits for them and adds the masks."""
    sources = {
        role: Source(getattr(options, role), getattr(options, f"{role}_index"), f"--{role}-index")
        for role in ("fixed", "moving")
    }

    def finish() -> Pair:
        volumes = {role: future.result() for role, future in futures.items()}
        for role, source in sources.items():
            path, names = getattr(options, f"{role}_mask"), getattr(options, f"{role}_structure")
            if structures := read_structure_set(path, names, f"--{role}-structure", source, role):
                volumes[f"{role}_mask"] = structures[0].mask(structures[1])
            elif path:
                volumes[f"{role}_mask"] = read_volume(path)
        return Pair(sources["fixed"], sources["moving"], volumes)

    with ThreadPoolExecutor(2) as threads:
        futures = {role: threads.submit(source.read) for role, source in sources.items()}
        yield finish


def read_alignment(
    path: Path, fixed: Source | None, moving: Source | None, volumes: Callable[[], Sequence[Volume]]
) -> Array:
    """`moving_to_fixed`. `volumes` gives both volumes, and is called only if the format needs them."""
    form = transform_format(path)
    if form == "dicom":
        from ImagePoseLib.files.dicom.spatial_registration import read_spatial_registration

        return read_spatial_registration(path, *(each.headers if each else () for each in (fixed, moving)))
    if form == "fsl":
        require_fsl_volumes(fixed, moving)
        return read_transform(path, *volumes())
    return read_transform(path)


def require_fsl_volumes(fixed: Source | None, moving: Source | None) -> None:
    """Converters store a DICOM series' rows in different orders, and an FSL matrix depends on that."""
    if fixed is None or moving is None:
        raise InputError("An FSL matrix needs the two volumes that it was made for: --fixed and --moving.")
    if fixed.is_dicom or moving.is_dicom:
        raise InputError("An FSL matrix belongs to NIfTI files, not to DICOM series. Give those files.")


def read_checks(options: Namespace, fixed: Source) -> Checks:
    lists = [path for path in (options.fixed_landmarks, options.moving_landmarks) if path]
    if len(lists) == 1 or (lists and options.landmarks):
        raise InputError("Give either --landmarks, or both --fixed-landmarks and --moving-landmarks.")
    landmarks = options.landmarks and read_point_pairs(options.landmarks, options.coordinates)
    if lists:
        landmarks = _paired(*(read_points(path, options.coordinates) for path in lists))
    found = read_structure_set(
        options.targets, options.target_structure, "--target-structure", fixed, "fixed"
    )
    if found is None:
        return Checks(options.targets and read_points(options.targets, options.coordinates), landmarks)
    structures, chosen = found
    named = dict(zip(distinct_names([each.name for each in chosen]), chosen, strict=True))
    labels = tuple(name for name, each in named.items() for _ in each.points)
    points = Points(labels, np.vstack([each.points for each in chosen])) if labels else None
    outlines = {name: structures.mask([each]) for name, each in named.items() if each.outlines}
    return Checks(points, landmarks, outlines)


def is_points_file(path: Path) -> bool:
    return path.suffix.lower() in _POINT_SUFFIXES


def read_structure_set(
    path: Path | None, names: str | None, option: str, drawn_on: Source | None, role: str
) -> "tuple[StructureSet, list[Structure]] | None":
    """An RTSTRUCT, or the one in a folder, and its chosen structures; None for any other file."""
    found = None
    if path is not None and not is_points_file(path) and not is_image_file(path.expanduser()):
        from ImagePoseLib.files.dicom.structures import is_structure_set, read_structures

        with reading(path, folder_too=True) as source:
            files = (
                [each for each in source.iterdir() if not each.name.startswith(".")]
                if source.is_dir()
                else [source]
            )
            is_set = len(files) == 1 and is_structure_set(files[0])
        found = read_structures(files[0]) if is_set else None
    if found is None:
        if names:
            raise InputError(f"{option} names a structure, but no RTSTRUCT file is given for it.")
        return None
    found.require_frame(drawn_on.headers if drawn_on else (), role)
    return found, found.chosen([name.strip() for name in (names or "").split(";") if name.strip()])


def _paired(fixed: Points, moving: Points) -> tuple[Points, Points]:
    """By label if both lists have the same distinct labels, else by order."""
    if len(set(fixed.labels)) == len(fixed.labels) and sorted(fixed.labels) == sorted(moving.labels):
        places = {label: index for index, label in enumerate(moving.labels)}
        return fixed, Points(fixed.labels, moving.ras[[places[label] for label in fixed.labels]])
    return fixed, moving
