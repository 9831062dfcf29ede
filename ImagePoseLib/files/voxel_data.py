"""The voxels behind a header: are they all there? Asked before anything is allocated."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

DAMAGED = "The image data are truncated or damaged. Copy or export the file again."

_BEST_COMPRESSION = 1032  # of the deflate format
_BLOCK = 1 << 20
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


def require_room(path: Path, needed: int, *, compressed: bool) -> None:
    """Refuse a file that is too small to hold `needed` bytes."""
    if not path.is_file():
        raise InputError(f"Its data file {path.name} is missing.")
    size = path.stat().st_size
    if needed > size * (_BEST_COMPRESSION if compressed else 1):
        raise InputError(f"The file is truncated: it has {size:,} bytes, and its header needs {needed:,}.")


def read_array(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, *, start: int, compressed: bool, skip: int = 0
) -> Array:
    """In native byte order. The stream begins at byte `start`, and the array `skip` bytes into it."""
    needed = skip + math.prod(shape) * dtype.itemsize
    require_room(path, needed + (0 if compressed else start), compressed=compressed)
    buffer = np.empty(needed, np.uint8)
    with path.open("rb") as file:
        file.seek(start)
        filled = _inflate_into(buffer, file) if compressed else file.readinto(buffer.data)
    if filled < needed:
        raise InputError(DAMAGED)
    array = buffer[skip:].view(dtype).reshape(shape)
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder("="))


def require_gzip_intact(path: Path, start: int, contents: Array) -> None:
    """Check the gzip stream from which ITK, which stops short of the checksum, read `contents`."""
    with path.open("rb") as file:
        file.seek(-8, 2)
        if int.from_bytes(file.read(4), "little") != zlib.crc32(contents.data):
            file.seek(start)  # ITK may only have reordered axes or bytes
            for _ in _inflated(file, contents.nbytes + _BLOCK):
                pass


def _inflate_into(buffer: Array, file: BinaryIO) -> int:
    filled = 0
    for block in _inflated(file, buffer.size + _BLOCK):  # to the end, where the checksum is
        part = np.frombuffer(block, np.uint8)[: buffer.size - filled]
        buffer[filled : filled + part.size] = part
        filled += part.size
    return filled


def _inflated(file: BinaryIO, most: int) -> Iterator[bytes]:
    pending = b""
    while True:
        stream = zlib.decompressobj(_ZLIB_OR_GZIP)
        while not stream.eof:
            pending = pending or file.read(_BLOCK)
            try:
                block = stream.decompress(pending, _BLOCK)
            except zlib.error as error:
                raise InputError(DAMAGED) from error
            if not (pending or block):
                raise InputError(DAMAGED)
            if (most := most - len(block)) < 0:
                raise InputError("The file holds more data than its header describes.")
            pending = stream.unconsumed_tail
            yield block
        pending = stream.unused_data + file.read(2)
        if not pending.startswith(b"\x1f\x8b"):  # parallel compressors join several gzip streams
            return
