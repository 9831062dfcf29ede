"""PLUS sequences: per-frame fields in the header of a MetaImage or NRRD file."""

import re
from collections import defaultdict

import numpy as np

from FreehandSpeckleTrackingLib.files.read_options import Request, stated_spacing
from FreehandSpeckleTrackingLib.files.transform_chains import TRANSFORM_NAME, Transforms, image_poses
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.trackers.matching import Readings
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.limits import require_within

NO_IMAGE_POSES = (
    "The file does not give the images' poses. Give the ImageToProbe matrix, or name the transform."
)

MAX_READINGS = 200_000  # an hour of a tracker at 55 readings a second

_FRAME_FIELD = re.compile(r"Seq_Frame(\d{1,9})_(\S+)")
_TRANSFORM = re.compile(f"{TRANSFORM_NAME}Transform")

FrameFields = dict[str, dict[int, str]]


def is_plus(fields: dict[str, str]) -> bool:
    return bool(_setting(fields, "orientation")) or any(map(_FRAME_FIELD.fullmatch, fields))


def plus_sweep(frames: Array, element_spacing: Array, fields: dict[str, str], request: Request) -> Sweep:
    """Frames whose status is not OK hold no image and are left out."""
    kind = _setting(fields, "type") or "BRIGHTNESS"
    if kind.startswith("RF"):
        raise InputError("The file holds radio-frequency data. Convert it to B-mode images first.")
    by_name = _frame_fields(fields, len(frames))
    wanted = request.numbers(len(frames))
    statuses = {**by_name["Status"], **by_name["ImageStatus"]}
    numbers = [number for number in wanted if _is_ok(statuses, number)]
    if not numbers:
        raise InputError("Every frame is marked invalid.")
    count = len(frames)
    frames = frames[wanted.start : wanted.stop] if len(numbers) == len(wanted) else frames[numbers]
    frames, element_spacing = _marked_far(frames, element_spacing, _setting(fields, "orientation") or "MF")
    spacing, poses = image_poses(_transforms(by_name, numbers), request, numbers)
    return Sweep(
        frames,
        request.spacing or spacing or stated_spacing(element_spacing, calibrated=True),
        _times(by_name["Timestamp"], numbers),
        poses,
        first_frame=numbers[0],
        later_frames=count - 1 - numbers[-1],
        skipped=tuple(sorted(set(range(numbers[0], numbers[-1])) - set(numbers))),
    )


def plus_readings(fields: dict[str, str], request: Request) -> Readings:
    """The images' poses in a sequence, which need hold no images."""
    by_name = _frame_fields(fields, 10**9)
    count = 1 + max(map(max, by_name.values()), default=-1)
    require_within("readings", [count], MAX_READINGS, "Split the recording.")
    numbers = list(range(count))
    poses = image_poses(_transforms(by_name, numbers), request, numbers)[1]
    if poses is None:
        raise InputError(NO_IMAGE_POSES)
    return Readings(poses, times=_times(by_name["Timestamp"], numbers))


def _transforms(by_name: FrameFields, numbers: list[int]) -> Transforms:
    matches = filter(None, map(_TRANSFORM.fullmatch, list(by_name)))
    return {(match[1], match[2]): _matrices(by_name, match[0], numbers) for match in matches}


def _setting(fields: dict[str, str], name: str) -> str:
    """MetaImage and NRRD files spell the same keys differently."""
    value = fields.get(f"UltrasoundImage{name.title()}") or fields.get(f"ultrasound image {name}", "")
    return value.strip().upper()


def _frame_fields(fields: dict[str, str], count: int) -> FrameFields:
    by_name: FrameFields = defaultdict(dict)
    for key, value in fields.items():
        if match := _FRAME_FIELD.fullmatch(key):
            if int(match[1]) >= count:
                raise InputError(f"The header describes frame {int(match[1])}, but there are {count} images.")
            by_name[match[2]][int(match[1])] = value.strip()
    return by_name


def _is_ok(statuses: dict[int, str], number: int) -> bool:
    return statuses.get(number, "OK").upper() == "OK"


def _marked_far(frames: Array, spacing: Array, orientation: str) -> tuple[Array, Array]:
    """Turn x to the probe's Marked side and y to the Far field, as PLUS's transforms assume."""
    if not re.fullmatch("([MU][FN]|[FN][MU])[AD]?", orientation):
        raise InputError(
            f"The image orientation {orientation[:8]!r} is not one of MF, UF, MN, UN, FM, FU, NM, NU."
        )
    if orientation[0] in "FN":
        frames, spacing = frames.swapaxes(1, 2), spacing[::-1]
    return frames[:, :: -1 if "N" in orientation else 1, :: -1 if "U" in orientation else 1], spacing


def _matrices(by_name: FrameFields, name: str, numbers: list[int]) -> Array:
    matrices = np.full((len(numbers), 4, 4), np.nan)
    for matrix, number in zip(matrices, numbers, strict=True):
        if number in by_name[name] and _is_ok(by_name[f"{name}Status"], number):
            try:
                matrix[:] = np.array(by_name[name][number].split(), float).reshape(4, 4)
            except ValueError as error:
                raise InputError(f"{name} of frame {number} is not 16 numbers.") from error
    return matrices


def _times(stamps: dict[int, str], numbers: list[int]) -> Array | None:
    if not all(number in stamps for number in numbers):
        return None
    try:
        return np.array([stamps[number] for number in numbers], float)
    except ValueError as error:
        raise InputError("A frame's Timestamp is not a number.") from error
