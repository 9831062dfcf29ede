"""Video files, through the optional PyAV."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.files.frame_buffer import collect_frames
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg")

# Playlists are left out: they would have the decoder open other files or addresses.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo"}
_SLACK = 0.25  # seconds by which a whole video may fall short of its stated length
_DAMAGED = "The video is truncated or damaged. Copy or export it again."


def read_video(path: Path, request: Request) -> Sweep:
    """Video stores no pixel size, so it is the user's or unknown."""
    try:
        import av
    except ImportError as error:
        raise InputError("Reading video needs PyAV: pip install av.") from error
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
            expected = min(stream.frames, request.stop or stream.frames) - request.start
            frames = collect_frames(map(_pixels, wanted), range(request.start, sys.maxsize), max(expected, 0))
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


def _decoded(video: Any, stream: Any, times: list[float | None]) -> Iterator[Any]:
    packets, end = 0, 0.0
    for packet in video.demux(stream):
        packets += 1
        end = max(end, float(((packet.pts or 0) + (packet.duration or 0)) * stream.time_base))
        for frame in packet.decode():
            if frame.is_corrupt or packet.is_corrupt:
                raise InputError(_DAMAGED)
            times.append(frame.time)
            yield frame
    # AVI counts dropped frames, which have no packet, in its length.
    lacks_frames = packets < stream.frames and video.format.name != "avi"
    ends_early = len(video.streams) == 1 and 0 < end < (video.duration or 0) / 1e6 - _SLACK
    if lacks_frames or ends_early:
        raise InputError(_DAMAGED)


def _pixels(frame: Any) -> Array:
    deep = frame.format.components[0].bits > 8
    grey = frame.format.name.startswith("gray")
    pixels = frame.to_ndarray(format=("gray16le" if deep else "gray") if grey else "rgb24")
    return np.rot90(
        pixels, round(getattr(frame, "rotation", 0) / 90)
    )  # phones store a turn, not turned pixels


def _are_times(seconds: Array) -> bool:
    return bool(np.isfinite(seconds).all() and (np.diff(seconds) >= 0).all())
