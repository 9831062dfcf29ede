"""The voxels behind a header: read only if they are all there, and written fast."""

import bz2
import math
import struct
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_map

DAMAGED = "The image data are truncated or damaged. Copy or export the file again."

Encoding = Literal["raw", "deflate", "bzip2", "text", "hex"]

# The most bytes of voxels that one byte of a file can stand for.
_BEST_RATIO = {"raw": 1, "deflate": 1032, "bzip2": 46_000_000, "text": 8, "hex": 1}
_BLOCK = 1 << 20
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS
_GZIP_START = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # deflate, with no name and no time


def require_room(path: Path, needed: int, encoding: Encoding = "raw") -> None:
    """Refuse a file that is too small to hold `needed` bytes."""
    if not path.is_file():
        raise InputError(f"Its data file {path.name} is missing.", without_names="Its data file is missing.")
    size = path.stat().st_size
    if needed > size * _BEST_RATIO[encoding]:
        raise InputError(f"The file is truncated: it has {size:,} bytes, and its header needs {needed:,}.")


def read_array(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, *, start: int, encoding: Encoding, skip: int = 0
) -> Array:
    """The array in native byte order.

    The encoded stream begins at byte `start`, and the array `skip` bytes into what it decodes to.
    As in NRRD and MetaImage, a `skip` of -1 means that the array ends a raw file.
    """
    size = math.prod(shape) * dtype.itemsize
    require_room(path, size + max(skip, 0) + start * (encoding == "raw"), encoding)
    if encoding == "raw":
        start, skip = path.stat().st_size - size if skip < 0 else start + skip, 0
    elif skip < 0:
        raise InputError("The header does not say where the compressed data begin. Save the image again.")
    with path.open("rb") as file:
        file.seek(start)
        if encoding == "text":
            return _parsed(file, shape, dtype)
        buffer = np.empty(skip + size, np.uint8)
        filled = file.readinto(buffer.data) if encoding == "raw" else _decode_into(buffer, file, encoding)
    if filled < buffer.size:
        raise InputError(DAMAGED)
    array = buffer[skip:].view(dtype).reshape(shape)
    return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder("="))


def storable(array: Array) -> Array:
    """The same values, little-endian and in a type that image files have."""
    kind = np.dtype({"?": "u1", "e": "f4", "g": "f8"}.get(array.dtype.char, array.dtype))
    return array.astype(kind.newbyteorder("<"), copy=False)


def write_array(file: BinaryIO, array: Array, *, gzip: bool, prefix: bytes = b"") -> None:
    """Write `prefix` and then the array, as they are or as one gzip stream."""
    step = max(1, _BLOCK // array[0].nbytes)
    slabs = (np.ascontiguousarray(array[first : first + step]).data for first in range(0, len(array), step))
    blocks = chain([memoryview(prefix)], slabs)
    if not gzip:
        file.writelines(blocks)
        return
    file.write(_GZIP_START)
    checksum = 0
    for block, packed in thread_map(lambda block: (block, _deflated(block)), blocks):
        checksum = zlib.crc32(block, checksum)
        file.write(packed)
    last_block = zlib.compress(b"", wbits=-zlib.MAX_WBITS)
    file.write(last_block + struct.pack("<II", checksum, (len(prefix) + array.nbytes) % 2**32))


def _deflated(block: memoryview) -> bytes:
    """Part of a deflate stream that ends on a byte, so that parts made on several threads can be joined.

    Scans are too noisy to repeat themselves, so looking only for runs packs them nearly as well, and faster.
    """
    stream = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
    return stream.compress(block) + stream.flush(zlib.Z_SYNC_FLUSH)


def _parsed(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    try:
        words = file.read().replace(b",", b" ").split()[: math.prod(shape)]
        return np.array(words).astype(dtype.newbyteorder("=")).reshape(shape)
    except (ValueError, OverflowError) as error:
        raise InputError(DAMAGED) from error


def _decode_into(buffer: Array, file: BinaryIO, encoding: Encoding) -> int:
    """Read on to the end of the stream, where the checksum is. Returns the bytes filled."""
    filled = 0
    for block in {"deflate": _inflated, "bzip2": _bunzipped, "hex": _unhexed}[encoding](file):
        part = np.frombuffer(block, np.uint8)[: max(buffer.size - filled, 0)]
        buffer[filled : filled + part.size] = part
        filled += len(block)
        if filled > buffer.size + _BLOCK:
            raise InputError("The file holds more data than its header describes.")
    return filled


def _inflated(file: BinaryIO) -> Iterator[bytes]:
    pending = b""
    while True:
        stream = zlib.decompressobj(_ZLIB_OR_GZIP)
        while not stream.eof:
            pending = pending or file.read(_BLOCK // 4)
            try:
                block = stream.decompress(pending, _BLOCK)
            except zlib.error as error:
                raise InputError(DAMAGED) from error
            if not (pending or block):
                raise InputError(DAMAGED)
            pending = stream.unconsumed_tail
            yield block
        pending = stream.unused_data + file.read(2)
        if not pending.startswith(_GZIP_START[:2]):  # parallel compressors join several gzip streams
            return


def _bunzipped(file: BinaryIO) -> Iterator[bytes]:
    try:
        with bz2.open(file) as stream:
            yield from iter(lambda: stream.read(_BLOCK), b"")
    except (EOFError, OSError) as error:
        raise InputError(DAMAGED) from error


def _unhexed(file: BinaryIO) -> Iterator[bytes]:
    try:
        yield bytes.fromhex("".join(file.read().decode().split()))
    except ValueError as error:
        raise InputError(DAMAGED) from error
