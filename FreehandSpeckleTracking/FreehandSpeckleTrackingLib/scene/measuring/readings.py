"""What the lines and segments on a reconstruction read, with the error that its poses give them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from FreehandSpeckleTrackingLib.scene.measuring import ownership
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement, Reading
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.nodes import Node, add_node, referenced_nodes
from ImagePoseLib.scene.segments import segment_id, segment_mask
from ImagePoseLib.scene.transforms import ancestors
from ImagePoseLib.volume import Volume

# Attributes of a line. Its node's name is never exported, as that may have come from a patient's file.
_NAME, _ELLIPSOID_NAME = "ImagePose.Measurement", "ImagePose.Ellipsoid"
_OTHER_AXES = "otherAxes"  # role of the references from an ellipsoid's first line to the other two


@dataclass(frozen=True)
class Item:
    """One row of the table: a line, the ellipsoid of which a line is the first axis, or a segment."""

    node: Node
    segment: str = ""
    ellipsoid: bool = False

    @property
    def name(self) -> str:
        if self.segment:
            return self.node.GetSegmentation().GetSegment(self.segment).GetName()
        return self.node.GetAttribute(_ELLIPSOID_NAME if self.ellipsoid else _NAME) or "Length"

    @property
    def unit(self) -> str:
        return "mL" if self.segment or self.ellipsoid else "mm"

    @property
    def lines(self) -> list[Node]:
        if self.segment:
            return []
        return [self.node, *(referenced_nodes(self.node, _OTHER_AXES) if self.ellipsoid else ())]

    def rename(self, name: str) -> None:
        if self.segment:
            self.node.GetSegmentation().GetSegment(self.segment).SetName(name)
        else:
            self.node.SetAttribute(_ELLIPSOID_NAME if self.ellipsoid else _NAME, name)

    def stamp(self) -> object:
        """Cheap, and differs whenever the item may have been edited or moved."""
        if not self.segment:
            return tuple(points_from_node(line).tobytes() for line in self.lines)
        image = self.node.GetSegmentation().GetSegment(self.segment).GetRepresentation("Binary labelmap")
        moves = (parent.GetTransformToParent().GetMTime() for parent in ancestors(self.node))
        return image and image.GetMTime(), *moves

    def prepare(self, result: SweepResult) -> Callable[[], Measurement]:
        """Read the nodes, and return the rest of the work, which any thread may do."""
        if self.segment:
            return partial(result.volume_of, _mask(result, self.node, self.segment))
        ends = np.array([_ends(result, line) for line in self.lines])
        if self.ellipsoid and len(ends) != 3:
            raise InputError("A volume needs three axes.")
        return partial(result.ellipsoid, ends) if self.ellipsoid else partial(result.distance, ends[0])


def items_of(volume: Node) -> list[Item]:
    """All measurements that belong to a reconstructed volume."""
    lines = ownership.owned_by(volume, ownership.LINE)
    items = [Item(line) for line in lines]
    items += [Item(line, ellipsoid=True) for line in lines if line.GetAttribute(_ELLIPSOID_NAME)]
    for node in ownership.owned_by(volume, ownership.SEGMENTATION):
        items += segments_of(node)
    return items


def segments_of(segmentation: Node) -> list[Item]:
    return [Item(segmentation, segment) for segment in segmentation.GetSegmentation().GetSegmentIDs()]


def pending_reading(result: SweepResult, item: Item) -> Callable[[], Reading]:
    """As `Item.prepare`, but whatever stands in the way of a value becomes the reading's remark."""
    name, unit = item.name, item.unit
    try:
        measure = item.prepare(result)
    except InputError as error:
        return partial(Reading, name, unit, None, str(error))

    def read() -> Reading:
        try:
            return Reading.of(name, unit, measure(), reliable=result.verdict.reliable)
        except InputError as error:
            return Reading(name, unit, None, str(error))

    return read


def readings_of(result: SweepResult) -> list[Reading]:
    ownership.claim_drawn(result)
    name_lines(result.volume)
    return [pending_reading(result, item)() for item in items_of(result.volume)]


def measure_line(result: SweepResult, line: Node) -> Measurement:
    """The line's mm. From now on it belongs to the result."""
    found = Item(line).prepare(result)()
    ownership.claim(result, line)
    return found


def measure_axes(result: SweepResult, lines: Sequence[Node]) -> Measurement:
    """The mL of the ellipsoid with these three diameters. From now on they belong to the result."""
    if len(set(lines)) != 3:
        raise InputError("A volume needs three axes.")
    found = result.ellipsoid(np.array([_ends(result, line) for line in lines]))
    for line in lines:
        ownership.claim(result, line)
    join_axes(result.volume, lines)
    return found


def measure_segment(result: SweepResult, segmentation: Node, segment: str) -> Measurement:
    """The mL of a segment, given by its ID or name. From now on it belongs to the result."""
    segment = segment_id(segmentation, segment)
    found = Item(segmentation, segment).prepare(result)()
    ownership.claim_segment(result, segmentation, segment)
    return found


def add_line(result: SweepResult) -> Node:
    """A new line of the result's, whose ends are yet to be placed."""
    line = add_node(result.volume.GetScene(), ownership.LINE, "Length")
    line.CreateDefaultDisplayNodes()
    ownership.claim(result, line)
    name_lines(result.volume)
    return line


def join_axes(volume: Node, lines: Sequence[Node]) -> None:
    """List these lines as the axes of one ellipsoid."""
    first, *others = lines
    if not first.GetAttribute(_ELLIPSOID_NAME):
        first.SetAttribute(_ELLIPSOID_NAME, _free_name(volume, "Ellipsoid"))
    first.RemoveNodeReferenceIDs(_OTHER_AXES)
    for line in others:
        first.AddNodeReferenceID(_OTHER_AXES, line.GetID())


def name_lines(volume: Node) -> None:
    for line in ownership.owned_by(volume, ownership.LINE):
        if not line.GetAttribute(_NAME):
            line.SetAttribute(_NAME, _free_name(volume, "Length"))


def _free_name(volume: Node, stem: str) -> str:
    taken = {item.name for item in items_of(volume)}
    return next(name for number in count(1) if (name := f"{stem} {number}") not in taken)


def _ends(result: SweepResult, line: Node) -> Array:
    points = points_from_node(line)
    if len(points) != 2:
        raise InputError("Place both ends of the line.")
    if ownership.line_is_out_of_date(result, line):
        raise InputError("Out of date: the line was drawn on another reconstruction. Place both ends again.")
    return points


def _mask(result: SweepResult, segmentation: Node, segment: str) -> Volume:
    if ownership.segment_is_out_of_date(result, segmentation, segment):
        raise InputError("Out of date: the segment was drawn on another reconstruction. Draw a new one.")
    return segment_mask(segmentation, segment)
