"""The pixels and geometry of a sequence's volumes, read quickly and without changing them.

VTK remembers each image that Python has touched, and searches all of those whenever it lets go of another.
With thousands of frames that takes seconds, so the images are seen through one filter's output instead.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import slicer
from vtk import vtkImageChangeInformation, vtkImageData, vtkMatrix4x4

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.volumes import image_array


class Item(NamedTuple):
    pixels: Any  # a view [k, j, i(, component)], a compressed frame, or None
    size: tuple[int, ...]  # along i, j and k
    ijk_to_ras: Array


def read_items(volumes: Iterable[Node]) -> Iterator[Item]:
    window, matrix = vtkImageChangeInformation(), vtkMatrix4x4()
    image = window.GetOutput()
    points = image.GetPointData()
    for volume in volumes:
        volume.GetIJKToRASMatrix(matrix)
        ijk_to_ras = np.array(matrix.GetData()).reshape(4, 4)
        if (encoded := _encoded(volume)) is not None:
            yield Item(encoded, encoded.GetDimensions(), ijk_to_ras)
            continue
        if (source := volume.GetImageDataConnection()) is not None:
            window.SetInputConnection(source)
            window.UpdateWholeExtent()
        if source is None or points.GetScalars() is None or image.GetNumberOfPoints() == 0:
            yield Item(None, (0, 0, 1), ijk_to_ras)
            continue
        ijk_to_ras = ijk_to_ras @ np.array(image.GetIndexToPhysicalMatrix().GetData()).reshape(4, 4)
        if any(first := image.GetExtent()[::2]):
            ijk_to_ras[:, 3] = ijk_to_ras @ (*first, 1)
        yield Item(image_array(image), image.GetDimensions(), ijk_to_ras)
    window.RemoveAllInputs()


def last_change(volume: Node) -> tuple[int, int]:
    """Differs whenever a volume's pixels or geometry may have changed."""
    content = _encoded(volume) or ((source := volume.GetImageDataConnection()) and source.GetProducer())
    return volume.GetMTime(), content and content.GetMTime()


def decoded(items: Iterable[Item], numbers: Iterable[int]) -> Iterator[Array]:
    """Each item's voxels. It touches no node, so another thread may run it."""
    codec = None  # one for the whole sweep, since a video frame builds on those before it
    for (pixels, size, _), number in zip(items, numbers, strict=True):
        if isinstance(pixels, np.ndarray):
            yield pixels
            continue
        if codec is None or codec.GetFourCC() != pixels.GetCodecFourCC():
            codec = _codec(pixels.GetCodecFourCC())
        image = vtkImageData()
        image.SetDimensions(size)
        image.AllocateScalars(pixels.GetVTKScalarType(), pixels.GetNumberOfComponents())
        if not codec.DecodeFrame(pixels, image):
            raise InputError(f"Frame {number} cannot be decoded. Choose a range of frames without it.")
        yield image_array(image)


def _encoded(volume: Node) -> Any:
    """A streaming volume's compressed frame. Asking such a node for its image would decode and keep it."""
    return volume.GetFrame() if isinstance(volume, slicer.vtkMRMLStreamingVolumeNode) else None


def _codec(name: str) -> Any:
    codec = slicer.vtkStreamingVolumeCodecFactory.GetInstance().CreateCodecByFourCC(name)
    if codec is None:
        raise InputError(f"Slicer has no {name} video codec. Install the SlicerIGSIO extension.")
    codec.UnRegister(None)  # Python holds the only reference now
    return codec
