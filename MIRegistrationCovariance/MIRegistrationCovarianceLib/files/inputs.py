"""The files that a command line names."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.points import Points, read_point_pairs, read_points
from ImagePoseLib.files.transforms import read_transform
from ImagePoseLib.files.volumes import read_volume
from ImagePoseLib.volume import Volume


@dataclass(frozen=True)
class Checks:
    """The user's points, with the labels that `register` has no use for."""

    targets: Points | None
    landmarks: tuple[Points, Points] | None

    @property
    def arguments(self) -> dict[str, Any]:
        return {
            "targets": self.targets and self.targets.ras,
            "landmarks": self.landmarks and tuple(points.ras for points in self.landmarks),
        }


def read_pair(options: Namespace) -> tuple[Volume, Volume, dict[str, Any]]:
    """The two volumes, and the start and masks as keyword arguments."""
    start = {
        "initial": options.initial and read_transform(options.initial),
        "fixed_mask": options.fixed_mask and read_volume(options.fixed_mask),
        "moving_mask": options.moving_mask and read_volume(options.moving_mask),
    }
    return read_volume(options.fixed), read_volume(options.moving), start


def read_checks(options: Namespace) -> Checks:
    lists = [path for path in (options.fixed_landmarks, options.moving_landmarks) if path]
    if len(lists) == 1 or (lists and options.landmarks):
        raise InputError("Give either --landmarks, or both --fixed-landmarks and --moving-landmarks.")
    landmarks = options.landmarks and read_point_pairs(options.landmarks, options.coordinates)
    if lists:
        landmarks = _paired(*(read_points(path, options.coordinates) for path in lists))
    return Checks(options.targets and read_points(options.targets, options.coordinates), landmarks)


def _paired(fixed: Points, moving: Points) -> tuple[Points, Points]:
    """By label if both lists have the same distinct labels, else by order."""
    if len(set(fixed.labels)) == len(fixed.labels) and sorted(fixed.labels) == sorted(moving.labels):
        places = {label: index for index, label in enumerate(moving.labels)}
        return fixed, Points(fixed.labels, moving.ras[[places[label] for label in fixed.labels]])
    return fixed, moving
