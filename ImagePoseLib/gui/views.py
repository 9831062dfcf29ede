"""Captions of the application's views."""

from typing import Any

import slicer
import vtk


def allViews() -> list[Any]:
    """The slice and 3D views that exist so far."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return []
    slices = [manager.sliceWidget(name).sliceView() for name in manager.sliceViewNames()]
    return slices + [manager.threeDWidget(index).threeDView() for index in range(manager.threeDViewCount)]


class Caption:
    """A line of text at the top of views. It has its own actors, as Slicer rewrites the corner texts."""

    def __init__(self) -> None:
        self.text = ""
        self._actors: dict[Any, Any] = {}

    def show(self, text: str, views: list[Any] | None = None) -> None:
        """In `views`, or else in all of them. Empty text hides it."""
        self.text = text
        views = allViews() if views is None else views
        for view in views:
            if text and view not in self._actors:
                self._actors[view] = _addTextActor(view)
        for view, actor in self._actors.items():
            wanted = text if view in views else ""
            if actor.GetInput() != wanted:
                actor.SetInput(wanted)
                view.scheduleRender()


def _addTextActor(view: Any) -> Any:
    actor = vtk.vtkTextActor()
    actor.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
    actor.SetPosition(0.5, 0.99)
    actor.PickableOff()
    style = actor.GetTextProperty()
    style.SetFontSize(13)
    style.SetJustificationToCentered()
    style.SetVerticalJustificationToTop()
    style.SetBackgroundColor(0, 0, 0)
    style.SetBackgroundOpacity(0.6)
    view.renderWindow().GetRenderers().GetFirstRenderer().AddViewProp(actor)
    return actor
