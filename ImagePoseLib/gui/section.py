"""The interface between a panel and its sections.

After any change to the scene, the panel lets its sections `followChanges`, reads one immutable state, and
hands that state to each section. So no section reads another's state, and their order does not matter.
A section that has to ask another to act is given that one in its constructor.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeVar

from ImagePoseLib.gui.action_bar import ActionBar
from ImagePoseLib.gui.preview_job import PreviewJob
from ImagePoseLib.runtime.progress import Progress

State = TypeVar("State")
Logic = TypeVar("Logic", bound="HasParameters")
State_co = TypeVar("State_co", covariant=True)
Logic_co = TypeVar("Logic_co", covariant=True)


class HasParameters(Protocol):
    def getParameterNode(self) -> Any: ...


class Host(Protocol[State_co, Logic_co]):
    """All that a section may ask of its panel. `Panel` documents each member."""

    ui: Any
    form: Any
    parameters: Any

    @property
    def logic(self) -> Logic_co: ...

    @property
    def entered(self) -> bool: ...

    def readState(self) -> State_co: ...

    def requestUpdate(self, *_event: Any) -> None: ...

    def updateNow(self) -> None: ...

    def actionBar(self, button: Any, container: Any, onClick: Callable[[], object]) -> ActionBar: ...

    def previewJob(self) -> PreviewJob: ...

    def busyReason(self) -> str | None: ...

    def run(
        self,
        bar: ActionBar,
        work: Callable[[Progress], Any],
        finish: Callable[[Any], Any],
        inputs: Iterable[Any] = (),
    ) -> None: ...

    def clearErrors(self) -> None: ...

    def showingErrors(self, bar: ActionBar) -> AbstractContextManager[None]: ...


class Section(Generic[State, Logic]):
    """One part of a panel. A subclass connects its widgets when it is made, and overrides what it needs."""

    def __init__(self, panel: Host[State, Logic]) -> None:
        self.panel = panel
        self.ui = panel.ui

    def chooseDefaults(self) -> None:
        """Fill empty inputs from the scene, each time that the module is opened."""

    def followChanges(self) -> None:
        """Adapt the parameters and the nodes to what the user has changed, before the state is read."""

    def draw(self, state: State) -> None:
        """Bring the views and the display nodes in line with the state. A second call changes nothing."""

    def refresh(self, state: State) -> None:
        """Bring the section's widgets in line with the state. This must not change the scene."""

    def watchedNodes(self, state: State) -> Iterable[Any]:
        """The nodes whose edits call for an update. None is ignored."""
        return ()

    def nodeDeleted(self, node: Any) -> None:
        """Called just before a node leaves the scene, while the parameters still refer to it."""

    def sceneClosing(self) -> None:
        """Let go of the scene's nodes."""

    def exit(self) -> None:
        """The user has gone to another module."""

    def cleanup(self) -> None:
        """The application is closing, or the module is being reloaded."""
