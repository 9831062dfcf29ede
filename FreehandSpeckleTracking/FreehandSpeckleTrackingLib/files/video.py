"""Video files, through the optional PyAV."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames, square_pixels
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.lazy import optional_module

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg")

# Playlists are left out: they would have the decoder open other files or addresses.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo"}
_SLACK = 0.25  # seconds by which a whole video may fall short of its stated length
_DAMAGED = "The video is truncated or damaged. Copy or export it again."


def read_video(path: Path, request: Request) -> Sweep:
    """The frames as a player shows them. Video stores no pixel size, so it is the user's or unknown."""
    av = optional_module("av", "video")
    times: list[float | None] = []
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=_CONTAINERS) as video,
        ):
            if not video.streams.video:
                raise InputError("The file holds no video.")
            stream = video.streams.video[0]
            wanted = islice(_decoded(video, stream, times), request.start, request.stop)
            aspect = 1.0 if request.has_oblong_pixels else float(stream.sample_aspect_ratio or 1)
            shown = (_shown(frame, aspect, is_interlaced) for frame, is_interlaced in wanted)
            expected = min(stream.frames, request.stop or stream.frames) - request.start
            frames = collect_frames(shown, range(request.start, sys.maxsize), max(expected, 0))
            later = 0 if request.stop is None else max(stream.frames - request.stop, 0)
    except (av.FFmpegError, UnicodeDecodeError) as error:
        raise InputError(_DAMAGED) from error
    seconds = np.array(times, float)[request.numbers(len(times))]
    return Sweep(
        frames,
        request.spacing,
        seconds if _are_times(seconds) else None,
        first_frame=request.start,
        later_frames=later,
    )


def _decoded(video: Any, stream: Any, times: list[float | None]) -> Iterator[tuple[Any, bool]]:
    """Each frame, and whether the video is interlaced: by its first frame, so that all are treated alike."""
    packets, end, is_interlaced = 0, 0.0, False
    for packet in video.demux(stream):
        packets += 1
        end = max(end, float(((packet.pts or 0) + (packet.duration or 0)) * stream.time_base))
        for frame in packet.decode():
            if frame.is_corrupt or packet.is_corrupt:
                raise InputError(_DAMAGED)
            is_interlaced = is_interlaced if times else bool(frame.interlaced_frame)
            times.append(frame.time)
            yield frame, is_interlaced
    # AVI counts dropped frames, which have no packet, in its length.
    lacks_frames = packets < stream.frames and video.format.name != "avi"
    ends_early = len(video.streams) == 1 and 0 < end < (video.duration or 0) / 1e6 - _SLACK
    if lacks_frames or ends_early:
        raise InputError(_DAMAGED)


def _shown(frame: Any, aspect: float, is_interlaced: bool) -> Array:
    deep = frame.format.components[0].bits > 8
    grey = frame.format.name.startswith("gray")
    pixels = frame.to_ndarray(format=("gray16le" if deep else "gray") if grey else "rgb24")
    pixels = square_pixels(_top_field(pixels) if is_interlaced else pixels, aspect)
    matrix = frame.side_data.get("DISPLAYMATRIX")  # phones store a turn or a mirroring, not turned pixels
    return pixels if matrix is None else _turned(pixels, np.frombuffer(bytes(matrix), np.int32).reshape(3, 3))


def _top_field(pixels: Array) -> Array:
    """The odd rows show a later moment, so they are replaced by the mean of their neighbours."""
    even = pixels[::2].astype(np.uint32)
    single = pixels.copy()
    single[1::2] = ((even + np.concatenate([even[1:], even[-1:]]) + 1) // 2)[: len(pixels) // 2]
    return single


def _turned(pixels: Array, matrix: Array) -> Array:
    """FFmpeg's display matrix takes the row vector (x, y, 1) of a stored pixel to its place on screen."""
    (x_to_x, x_to_y), (y_to_x, y_to_y) = matrix[:2, :2].tolist()
    if abs(x_to_y) > abs(x_to_x):
        pixels, x_to_x, y_to_y = pixels.swapaxes(0, 1), y_to_x, x_to_y
    return pixels[:: -1 if y_to_y < 0 else 1, :: -1 if x_to_x < 0 else 1]


def _are_times(seconds: Array) -> bool:
    return bool(np.isfinite(seconds).all() and (np.diff(seconds) >= 0).all())
