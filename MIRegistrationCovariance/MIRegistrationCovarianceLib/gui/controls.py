"""The question which volume to open, and the boxes that choose one segment."""

import html
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from ImagePoseLib.gui.section import Host
from MIRegistrationCovarianceLib.gui.parameters import isSegmentation


def askForIndex(title: str, question: str) -> int | None:
    dialog = qt.QInputDialog(slicer.util.mainWindow())
    dialog.windowTitle = title
    dialog.setLabelText(f"<p>{html.escape(question)}</p>")  # as rich text it wraps
    dialog.setIntRange(0, 9999)
    dialog.setIntValue(0)
    return dialog.intValue() if dialog.exec_() else None


class SegmentBox:
    """Keeps the parameter `segment` as an ID in the segmentation that the parameter `owner` holds."""

    def __init__(self, panel: Host[Any, Any], box: Any, owner: str, segment: str) -> None:
        self._panel, self._box, self._owner, self._segment = panel, box, owner, segment
        box.connect("activated(int)", lambda index: panel.parameters.setValue(segment, box.itemData(index)))

    def refresh(self) -> None:
        parameters, box = self._panel.parameters, self._box
        node, chosen = parameters.getValue(self._owner), parameters.getValue(self._segment)
        box.visible = isSegmentation(node)
        if not isSegmentation(node):
            return
        segmentation = node.GetSegmentation()
        box.clear()
        box.addItem(_("All"), "")
        for segmentId in segmentation.GetSegmentIDs():
            box.addItem(segmentation.GetSegment(segmentId).GetName(), segmentId)
        if box.findData(chosen) < 0 and box.findText(chosen) < 0:
            box.addItem(_("Missing segment"), chosen)
        box.currentIndex = max(box.findData(chosen), box.findText(chosen))
