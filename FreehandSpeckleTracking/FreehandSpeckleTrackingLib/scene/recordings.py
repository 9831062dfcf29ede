"""One view of the nodes that can hold a sweep: a sequence, its browser or proxy, or a stack of frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import slicer
from vtk import vtkImageData

from FreehandSpeckleTrackingLib.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.scene.sequences import browsers_of, index_seconds, synchronized
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node, nodes_of_class
from ImagePoseLib.scene.volumes import image_array, node_array, node_ijk_to_ras


@dataclass(frozen=True)
class Recording:
    """`node` is a sequence of 2D volumes, or a volume whose third axis is time.

    `browser` is the user's one that shows the sequence, if any. Frames are counted from 0, as the browser's
    slider does, and pixels are (column, row) with the probe at the top.
    """

    node: Node
    browser: Node = None
    upside_down: bool = False

    @classmethod
    def of(cls, node: Node, *, upside_down: bool = False) -> "Recording":
        source, browser = _source_and_browser(node)
        recording = cls(source, browser, upside_down)
        if len(recording) == 0:
            raise InputError("The sweep has no frames.")
        return recording

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.node, slicer.vtkMRMLSequenceNode)

    def __len__(self) -> int:
        return self.node.GetNumberOfDataNodes() if self.is_sequence else len(node_array(self.node))

    @property
    def shown_node(self) -> Node:
        """The volume node through which the frames appear in the scene; None if there is none."""
        if not self.is_sequence:
            return self.node
        return None if self.browser is None else self.browser.GetProxyNode(self.node)

    def shown_number(self) -> int:
        """The frame that a sequence's browser shows."""
        master = self.browser and self.browser.GetMasterSequenceNode()
        if not master or self.browser.GetSelectedItemNumber() < 0:
            return 0
        value = master.GetNthIndexValue(self.browser.GetSelectedItemNumber())
        return max(self.node.GetItemNumberFromIndexValue(value, False), 0)

    @cached_property
    def axes(self) -> FrameAxes:
        if not self.is_sequence:
            shape = node_array(self.node).shape[2::-1]
            return FrameAxes.find(shape, [node_ijk_to_ras(self.node)], 2, self.upside_down)
        first, last = self._item(0), self._item(len(self) - 1)
        shape = _size_of(first)
        if min(shape) > 1:
            raise InputError(
                f'The sequence "{self.node.GetName()}" holds 3D volumes. Choose a sequence of 2D frames.'
            )
        flat_axis = 2 - shape[::-1].index(1)
        return FrameAxes.find(shape, [_ijk_to_ras(first), _ijk_to_ras(last)], flat_axis, self.upside_down)

    def stack(self, numbers: range) -> Array:
        """A view of a stack's frames."""
        return self.axes.frames(node_array(self.node))[numbers.start : numbers.stop : numbers.step]

    def frames(self, numbers: range) -> Iterator[Array]:
        """Each frame's pixels. The iterator touches no node, so another thread may run it."""
        if not self.is_sequence:
            return iter(self.stack(numbers))
        return _upright_frames([_pixels(self._item(n), n) for n in numbers], numbers, self.axes)

    def pixel_to_node(self, numbers: range) -> Array:
        """(n, 4, 4) from each frame's (column, row, 0) to the coordinates of `shown_node`."""
        if self.is_sequence:
            return np.array([_ijk_to_ras(self._item(n)) for n in numbers]) @ self.axes.pixel_to_ijk
        to_ijk = np.tile(self.axes.pixel_to_ijk, (len(numbers), 1, 1))
        to_ijk[:, 2, 3] = numbers
        return node_ijk_to_ras(self.node) @ to_ijk

    def index_values(self, numbers: range) -> list[str]:
        return [self.node.GetNthIndexValue(n) if self.is_sequence else str(n) for n in numbers]

    def times(self, numbers: range) -> Array | None:
        return index_seconds(self.node, numbers) if self.is_sequence else None

    def stamp(self) -> int:
        """Cheap, and differs whenever the pixels or their geometry may have changed."""
        volumes = [self._item(n) for n in range(len(self))] if self.is_sequence else [self.node]
        contents = (_encoded(volume) or volume.GetImageData() for volume in volumes)
        return hash(tuple(part and part.GetMTime() for part in (*volumes, *contents)))

    def _item(self, number: int) -> Node:
        item = self.node.GetNthDataNode(number)
        if not isinstance(item, slicer.vtkMRMLScalarVolumeNode):
            raise InputError(f'The sequence "{self.node.GetName()}" does not hold images.')
        return item


def holds_frames(node: Node) -> bool:
    """Whether a node is worth offering as a sweep."""
    if isinstance(node, slicer.vtkMRMLSequenceBrowserNode):
        return any(map(holds_frames, synchronized(node)))
    if isinstance(node, slicer.vtkMRMLSequenceNode):
        return node.GetNumberOfDataNodes() > 0 and _is_image(node.GetNthDataNode(0))
    return _is_image(node) and _size_of(node)[2] > 1


def _is_image(node: Node) -> bool:
    return isinstance(node, slicer.vtkMRMLScalarVolumeNode) and not node.IsA("vtkMRMLLabelMapVolumeNode")


def _source_and_browser(node: Node) -> tuple[Node, Node]:
    if isinstance(node, slicer.vtkMRMLSequenceBrowserNode):
        sequences = list(filter(holds_frames, synchronized(node)))
        if not sequences:
            raise InputError(f'The browser "{node.GetName()}" has no sequence of images.')
        if len(sequences) > 1:
            raise InputError(f'The browser "{node.GetName()}" has several sequences of images. Choose one.')
        return sequences[0], node
    if isinstance(node, slicer.vtkMRMLSequenceNode):
        return node, next(iter(browsers_of(node)), None)
    if not isinstance(node, slicer.vtkMRMLScalarVolumeNode):
        raise InputError("The sweep must be a sequence, its browser, or a volume whose third axis is time.")
    if node.GetScene() is not None and not holds_frames(node):
        for browser in nodes_of_class(node.GetScene(), "vtkMRMLSequenceBrowserNode"):
            if (sequence := browser.GetSequenceNode(node)) is not None:
                return _source_and_browser(sequence)
    return node, None


def _encoded(volume: Node) -> Any:
    """A streaming volume's compressed frame. Asking such a node for its image would decode and keep it."""
    return volume.GetFrame() if isinstance(volume, slicer.vtkMRMLStreamingVolumeNode) else None


def _size_of(volume: Node) -> tuple[int, ...]:
    content = _encoded(volume) or volume.GetImageData()
    return (0, 0, 1) if content is None else tuple(content.GetDimensions())


def _ijk_to_ras(volume: Node) -> Array:
    if _encoded(volume) is None and volume.GetImageData() is not None:
        return node_ijk_to_ras(volume)
    matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
    volume.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def _pixels(volume: Node, number: int) -> Any:
    if 0 in _size_of(volume):
        raise InputError(f"Frame {number} holds no image. Choose a range of frames without it.")
    return _encoded(volume) or node_array(volume)


def _upright_frames(sources: list[Any], numbers: range, axes: FrameAxes) -> Iterator[Array]:
    decode = _Decoder()
    for source, number in zip(sources, numbers, strict=True):
        yield axes.frames(source if isinstance(source, np.ndarray) else decode(source, number))[0]


class _Decoder:
    """One codec for the whole sweep, since a video frame builds on those before it."""

    def __init__(self) -> None:
        self._codec: Any = None

    def __call__(self, encoded: Any, number: int) -> Array:
        name = encoded.GetCodecFourCC()
        if self._codec is None or self._codec.GetFourCC() != name:
            self._codec = slicer.vtkStreamingVolumeCodecFactory.GetInstance().CreateCodecByFourCC(name)
            if self._codec is None:
                raise InputError(f"Slicer has no {name} video codec. Install the SlicerIGSIO extension.")
            self._codec.UnRegister(None)  # Python holds the only reference now
        image = vtkImageData()
        image.SetDimensions(encoded.GetDimensions())
        image.AllocateScalars(encoded.GetVTKScalarType(), encoded.GetNumberOfComponents())
        if not self._codec.DecodeFrame(encoded, image):
            raise InputError(f"Frame {number} cannot be decoded. Choose a range of frames without it.")
        return image_array(image)
