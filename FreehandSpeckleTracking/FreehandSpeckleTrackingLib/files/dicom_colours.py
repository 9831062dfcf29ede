"""From a DICOM image's stored values to frames as the scanner showed them: grey, or RGB."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image
from pydicom import Dataset

from ImagePoseLib.arrays import Array
from ImagePoseLib.files.dicom.pixels import Encoded, decode_frames, is_lossy_jpeg, jpeg_colours

try:
    from pydicom.pixels import apply_color_lut
except ImportError:  # pydicom 2, as in Slicer 5.10
    from pydicom.pixel_data_handlers.util import apply_color_lut  # type: ignore[no-redef]

_NEUTRAL = 128  # the chroma of grey
# Reasoned, not tuned: in the wrong colour space, grey has a chroma of the order of 100, and in the right
# one next to none. A tint gives some in both, and then the label decides.
_TIMES_GREYER = 4
_VIDEO_BLACK, _VIDEO_LUMA, _VIDEO_CHROMA = 16, 219, 224  # YBR_PARTIAL's black, and the spans of its values
_RINGING, _RINGING_SHARE = 8, 0.01  # how far and how often JPEG overshoots those; not tuned


def display_function(dataset: Dataset, frames: Sequence[Encoded]) -> Callable[[Array], Array]:
    """What turns any decoded frame of this image into grey or RGB."""
    label = str(dataset.PhotometricInterpretation)
    if label == "PALETTE COLOR":
        return partial(_palette(dataset).take, axis=0)
    if label == "MONOCHROME1":
        return lambda frame: ~frame if frame.dtype.kind == "i" else (2**dataset.BitsStored - 1) - frame
    if dataset.get("SamplesPerPixel") != 3 or dataset.BitsAllocated != 8:
        return np.asarray
    # The same frames for any range, so that a range never changes the colours.
    some = [frames[index] for index in sorted({0, len(frames) // 2, len(frames) - 1})]
    pixels = decode_frames(dataset, some)[:, ::4, ::4].reshape(1, -1, 3)
    stated = "YBR" if label.startswith(("YBR_FULL", "YBR_PARTIAL")) else "RGB"  # JPEG 2000's are undone
    if not _holds_ybr(pixels, (is_lossy_jpeg(dataset) and jpeg_colours(frames[0])) or stated):
        return np.asarray
    return _partial_to_rgb if "PARTIAL" in label and _is_video_range(pixels[..., 0]) else _to_rgb


def _holds_ybr(pixels: Array, stated: str) -> bool:
    """Scanners mislabel colours. Most pixels are grey, so a far greyer reading overrules the label."""
    as_ybr, as_rgb = (
        np.median(np.abs(ybr[..., 1:].astype(int) - _NEUTRAL).sum(axis=-1))
        + 1  # rounding alone gives up to 1
        for ybr in (pixels, _converted(pixels, "RGB", "YCbCr"))
    )
    return bool(as_ybr < as_rgb * _TIMES_GREYER if stated == "YBR" else as_ybr * _TIMES_GREYER < as_rgb)


def _is_video_range(luma: Array) -> bool:
    """Files labelled YBR_PARTIAL often hold the full range, which stretching would clip."""
    outside = (luma < _VIDEO_BLACK - _RINGING) | (luma > _VIDEO_BLACK + _VIDEO_LUMA + _RINGING)
    return bool(outside.mean() < _RINGING_SHARE)


def _converted(frame: Array, source: str, target: str) -> Array:
    return np.asarray(Image.frombytes(source, frame.shape[1::-1], frame.tobytes()).convert(target))


def _to_rgb(frame: Array) -> Array:
    return _converted(frame, "YCbCr", "RGB")


def _partial_to_rgb(frame: Array) -> Array:
    scale = 255 / np.array([_VIDEO_LUMA, _VIDEO_CHROMA, _VIDEO_CHROMA], np.float32)
    full = (frame - np.array([_VIDEO_BLACK, _NEUTRAL, _NEUTRAL], np.float32)) * scale + (
        0,
        _NEUTRAL,
        _NEUTRAL,
    )
    return _to_rgb(full.round().clip(0, 255).astype(np.uint8))


def _palette(dataset: Dataset) -> Array:
    """8-bit RGB for every stored value. Tables of 16 bits may use either byte for 8-bit colours."""
    values = np.arange(2 ** min(dataset.BitsAllocated, 16), dtype=np.uint16)
    table = apply_color_lut(values, dataset)[:, :3]
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)
