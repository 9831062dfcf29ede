"""One view of the nodes that can hold a sweep: a sequence, its browser or proxy, or a stack of frames."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import slicer
from vtk import vtkImageChangeInformation, vtkImageData, vtkMatrix4x4

from FreehandSpeckleTrackingLib.geometry.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.scene.sequences import (
    browser_showing,
    browsers_of,
    index_seconds,
    synchronized,
)
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.volumes import image_array, node_array, node_ijk_to_ras

NUMBERING = "ImagePose.Numbering"  # attribute of a sequence: its frames' numbers in their file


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
    return volume.GetFrame() if volume.IsA("vtkMRMLStreamingVolumeNode") else None


def _codec(name: str) -> Any:
    codec = slicer.vtkStreamingVolumeCodecFactory.GetInstance().CreateCodecByFourCC(name)
    if codec is None:
        raise InputError(f"Slicer has no {name} video codec. Install the SlicerIGSIO extension.")
    codec.UnRegister(None)  # Python holds the only reference now
    return codec


@dataclass(frozen=True)
class Recording:
    """`node` is a sequence of 2D volumes, or a volume whose third axis is time.

    `browser` is the user's one that shows the sequence, if any. `items` count the frames from 0, as the
    browser's slider does. Pixels are (column, row) with the probe at the top. Make a new one after any edit.
    """

    node: Node
    browser: Node = None
    upside_down: bool = False
    _read: dict[int, Item] = field(default_factory=dict, compare=False, repr=False)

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

    @cached_property
    def numbers(self) -> Array:
        """Each frame's number in the file that it came from, by which messages name it."""
        stored = self._numbering
        return np.setdiff1d(np.arange(stored["first"], stored["last"] + 1), stored["skipped"])

    def numbering(self, items: range) -> dict[str, Any]:
        """The fields of a `Sweep` of these frames that say where they lie in the recording."""
        numbers, stored = self.numbers[items.start : items.stop], self._numbering
        return {
            "numbered_from": stored["from"],
            "first_frame": int(numbers[0]),
            "skipped": tuple(stored["skipped"]),
            "later_frames": stored["last"] - int(numbers[-1]) + stored["later"],
        }

    @cached_property
    def _numbering(self) -> dict[str, Any]:
        """As stored, unless frames were added or removed since."""
        stored = json.loads(self.node.GetAttribute(NUMBERING) or "{}")
        plain = {"from": 0, "first": 0, "last": len(self) - 1, "skipped": [], "later": 0}
        return stored if stored.get("count") == len(self) else plain

    def shown_item(self) -> int:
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
        first, last = self._items((0, len(self) - 1))
        shape = first.size
        if min(shape) > 1:
            raise InputError(
                f'The sequence "{self.node.GetName()}" holds 3D volumes. Choose a sequence of 2D frames.'
            )
        return FrameAxes.of_flat(shape, [first.ijk_to_ras, last.ijk_to_ras], self.upside_down)

    def stack(self, items: range) -> Array:
        """A view of a stack's frames."""
        return self.axes.frames(node_array(self.node))[items.start : items.stop : items.step]

    def frames(self, items: range) -> Iterator[Array]:
        """Each frame's pixels. The iterator touches no node, so another thread may run it."""
        if not self.is_sequence:
            return iter(self.stack(items))
        read, axes = self._items(items), self.axes
        for item, number in zip(read, items, strict=True):
            if item.pixels is None:
                raise InputError(f"Frame {number} holds no image. Choose a range of frames without it.")
        return (axes.frames(voxels)[0] for voxels in decoded(read, items))

    def pixel_to_node(self, items: range) -> Array:
        """(n, 4, 4) from each frame's (column, row, 0) to the coordinates of `shown_node`."""
        if self.is_sequence:
            return np.array([item.ijk_to_ras for item in self._items(items)]) @ self.axes.pixel_to_ijk
        to_ijk = np.tile(self.axes.pixel_to_ijk, (len(items), 1, 1))
        to_ijk[:, 2, 3] = items
        return node_ijk_to_ras(self.node) @ to_ijk

    def index_values(self, items: range) -> list[str]:
        return [self.node.GetNthIndexValue(n) if self.is_sequence else str(n) for n in items]

    def times(self, items: range) -> Array | None:
        return index_seconds(self.node, items) if self.is_sequence else None

    def stamp(self) -> int:
        """Cheap, and differs whenever the pixels or their geometry may have changed."""
        volumes = map(self._volume, range(len(self))) if self.is_sequence else [self.node]
        return hash(tuple(map(last_change, volumes)))

    def _items(self, items: Sequence[int]) -> list[Item]:
        unread = [number for number in items if number not in self._read]
        self._read.update(zip(unread, read_items(map(self._volume, unread)), strict=True))
        return [self._read[number] for number in items]

    def _volume(self, number: int) -> Node:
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
    return _is_image(node) and next(read_items([node])).size[2] > 1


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
    if not holds_frames(node) and (browser := browser_showing(node)) is not None:
        return _source_and_browser(browser.GetSequenceNode(node))
    return node, None
