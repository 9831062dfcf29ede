"""The base of both module widgets: the parameter node's life, watched nodes and background work."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.action_bar import ActionBar
from ImagePoseLib.gui.background import BackgroundJob
from ImagePoseLib.gui.node_watcher import NodeWatcher
from ImagePoseLib.gui.parameters import Binding
from ImagePoseLib.gui.preview_job import PreviewJob
from ImagePoseLib.gui.section import Logic, Section, State
from ImagePoseLib.gui.widgets import FullHeight
from ImagePoseLib.runtime.progress import Progress

AnySection = TypeVar("AnySection", bound=Section[Any, Any])


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin, Generic[State, Logic]):
    """A subclass sets `logicClass`, whose `getParameterNode` returns a wrapper, and fills in two hooks.

    The panel stays connected while another module is open, since that is where inputs get edited.
    """

    logicClass: Callable[[], Logic]

    def __init__(self, parent: Any = None) -> None:
        self.parameters: Any = None  # None while a scene is being closed or loaded
        self.job: BackgroundJob | None = None
        self.sections: list[Section[State, Logic]] = []
        self._bars: list[ActionBar] = []
        self._previews: list[PreviewJob] = []
        self._jobInputs: list[Any] = []
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setupPanel(self) -> None:
        """Hook: make the sections, each through `add`. There are no parameters yet."""

    def readState(self) -> State:
        """Hook: all that the sections show, worked out from the parameters without changing the scene."""
        raise NotImplementedError

    def add(self, section: AnySection) -> AnySection:
        self.sections.append(section)
        return section

    @property
    def entered(self) -> bool:
        """Whether this is the module that is open."""
        return self.parent.isEntered

    @property
    def idle(self) -> bool:
        """Whether nothing is running or about to."""
        return not (self.job or self._updateTimer.isActive() or any(job.running for job in self._previews))

    def chooseDefaults(self) -> None:
        for section in self.sections:
            section.chooseDefaults()

    def nodeDeleted(self, node: Any) -> None:
        for section in self.sections:
            section.nodeDeleted(node)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(self.form)
        self._fullHeight = FullHeight(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.form.setMRMLScene(slicer.mrmlScene)
        for selector in slicer.util.findChildren(self.form, className="qMRMLNodeComboBox"):
            selector.setMRMLScene(slicer.mrmlScene)
        self.logic: Logic = self.logicClass()
        self._binding = Binding(self.form)
        self._watcher = NodeWatcher(self.requestUpdate)
        self._updateTimer = qt.QTimer()
        self._updateTimer.setSingleShot(True)
        self._updateTimer.connect("timeout()", self.updateNow)
        self.setupPanel()
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.StartImportEvent, self._onSceneLoading)
        self.addObserver(scene, scene.EndCloseEvent, self._connectParameters)
        self.addObserver(scene, scene.EndImportEvent, self._connectParameters)
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._onNodeRemoving, priority=100.0)
        self._connectParameters()

    def enter(self) -> None:
        if self.parameters is not None:
            self.chooseDefaults()
            self.updateNow()

    def exit(self) -> None:
        for section in self.sections:
            section.exit()

    def cleanup(self) -> None:
        for job in filter(None, (self.job, *self._previews)):
            job.abandon()
        for section in self.sections:
            section.cleanup()
        self.form.removeEventFilter(self._fullHeight)
        self._disconnectParameters()
        self._updateTimer.stop()
        self.removeObservers()

    def requestUpdate(self, *_event: Any) -> None:
        """Update once, when the event loop next turns, or when a job has finished storing its result."""
        if self.job is None or not self.job.finishing:
            self._updateTimer.start(0)

    def updateNow(self) -> None:
        """Follow a change in the scene: first in the parameters, then in the views and the widgets."""
        self._updateTimer.stop()
        if self.parameters is None or not self.sections:
            return
        for section in self.sections:
            section.followChanges()
        state = self.readState()
        for section in self.sections:
            section.draw(state)
        self._refresh(state)
        self.watch(node for section in self.sections for node in section.watchedNodes(state))

    def refresh(self) -> None:
        """Bring the widgets in line with the scene, which is left as it is."""
        if self.parameters is not None and self.sections:
            self._refresh(self.readState())

    def _refresh(self, state: State) -> None:
        for section in self.sections:
            section.refresh(state)

    def watch(self, nodes: Iterable[Any]) -> None:
        """Update whenever one of these nodes is edited or moved, in place of those watched so far."""
        self._watcher.watch(nodes)

    def actionBar(self, button: Any, container: Any, onClick: Callable[[], object]) -> ActionBar:
        """Connect a button that starts work. What `onClick` raises is shown below the button."""
        bar = ActionBar(button, container, self.cancel, self._onClicked)
        bar.alsoFor(button, onClick)
        self._bars.append(bar)
        return bar

    def _onClicked(self, bar: ActionBar, onClick: Callable[[], object]) -> None:
        self.clearErrors()
        with self.showingErrors(bar):
            onClick()

    def previewJob(self) -> PreviewJob:
        """A slot for work that has no button. The panel updates when the work ends."""
        self._previews.append(PreviewJob(self.requestUpdate))
        return self._previews[-1]

    def busyReason(self) -> str | None:
        """For `ActionBar.block`: one job runs at a time."""
        return None if self.job is None else _("Wait for the work that is running, or cancel it.")

    def run(
        self,
        bar: ActionBar,
        work: Callable[[Progress], Any],
        finish: Callable[[Any], Any],
        inputs: Iterable[Any] = (),
    ) -> None:
        """Start a `BackgroundJob`. Deleting one of the `inputs` nodes or closing the scene cancels it.

        `finish` may end by starting the next job, under another bar.
        """

        def ended(error: Exception | None) -> None:
            if self.job is job:
                self.job, self._jobInputs = None, []
            bar.setRunning(False)
            if error is not None:
                self._showError(bar, error)
            self.updateNow()

        self._jobInputs = [node for node in inputs if node is not None]
        bar.setRunning(True)
        job = self.job = BackgroundJob(work, finish, bar.showProgress, ended)
        self.updateNow()

    def cancel(self, why: str = "") -> None:
        for bar in self._bars:
            if self.job is not None and bar.running:
                self.job.cancel()
                bar.showCancelling()
                if why:
                    bar.message.show("warning", why)

    def clearErrors(self) -> None:
        for bar in self._bars:
            bar.message.clear()

    @contextmanager
    def showingErrors(self, bar: ActionBar) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._showError(bar, error)

    def _showError(self, bar: ActionBar, error: Exception) -> None:
        if isinstance(error, InputError):
            bar.message.show("bad", _("This input cannot be used"), [str(error)])
        elif isinstance(error, MemoryError):
            bar.message.show("bad", _("Not enough memory"), [_("Crop the data or close other data.")])
        else:
            logging.error("%s failed", self.moduleName, exc_info=error)
            details = [repr(error), _("View > Error Log has the details to report.")]
            bar.message.show("bad", _("Something went wrong"), details)

    def _connectParameters(self, *_event: Any) -> None:
        self._disconnectParameters()
        self.parameters = self.logic.getParameterNode()
        self._binding.connect(self.parameters)
        self.addObserver(self.parameters.parameterNode, vtk.vtkCommand.ModifiedEvent, self.requestUpdate)
        self.requestUpdate()

    def _disconnectParameters(self, *_event: Any) -> None:
        self._binding.disconnect()
        self.removeObservers(self.requestUpdate)
        self.watch([])
        self.parameters = None

    def _onSceneClosing(self, *_event: Any) -> None:
        self.cancel()
        for job in self._previews:
            job.cancel()
        for section in self.sections:
            section.sceneClosing()
        self.clearErrors()
        self._disconnectParameters()

    def _onSceneLoading(self, *_event: Any) -> None:
        self.cancel(_("Stopped, because a scene was loaded."))
        self._disconnectParameters()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onNodeRemoving(self, _scene: Any, _event: str, node: Any) -> None:
        if self.parameters is None:
            return
        if node in self._jobInputs:
            self.cancel(_("Stopped, because an input was deleted."))
        self.nodeDeleted(node)
        self._binding.forget(node)
        self.requestUpdate()
