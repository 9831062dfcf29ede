"""The base of both module widgets: the parameter node's life, watched nodes and background work."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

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
from ImagePoseLib.progress import Progress


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass sets `logicClass`, whose `getParameterNode` returns a wrapper, and fills in the hooks.

    The panel stays connected while another module is open, since that is where inputs get edited.
    """

    logicClass: type

    def __init__(self, parent: Any = None) -> None:
        self.parameters: Any = None  # None while a scene is being closed or loaded
        self.job: BackgroundJob | None = None
        self._bars: list[ActionBar] = []
        self._jobInputs: list[Any] = []
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setupPanel(self) -> None:
        """Hook: connect `self.ui`'s buttons. There are no parameters yet."""

    def chooseDefaults(self) -> None:
        """Hook: fill empty inputs from the scene, each time the module is opened."""

    def refresh(self) -> None:
        """Hook: bring the panel in line with `self.parameters` and the watched nodes."""

    def nodeDeleted(self, node: Any) -> None:
        """Hook: called just before a node leaves the scene, while the parameters still refer to it."""

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(self.form)
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.form.setMRMLScene(slicer.mrmlScene)
        for selector in slicer.util.findChildren(self.form, className="qMRMLNodeComboBox"):
            selector.setMRMLScene(slicer.mrmlScene)
        self.logic = self.logicClass()
        self._binding = Binding(self.form)
        self._watcher = NodeWatcher(self.requestRefresh)
        self._refreshTimer = qt.QTimer()
        self._refreshTimer.setSingleShot(True)
        self._refreshTimer.connect("timeout()", self.refreshNow)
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
            self.refreshNow()

    def cleanup(self) -> None:
        if self.job is not None:
            self.job.abandon()
        self._disconnectParameters()
        self._refreshTimer.stop()
        self.removeObservers()

    def requestRefresh(self, *_event: Any) -> None:
        """Refresh once, when the event loop next turns."""
        self._refreshTimer.start(0)

    def refreshNow(self) -> None:
        self._refreshTimer.stop()
        if self.parameters is not None:
            self.refresh()

    def watch(self, nodes: Iterable[Any]) -> None:
        """Refresh whenever one of these nodes is edited or moved, in place of those watched so far."""
        self._watcher.watch(nodes)

    def actionBar(self, button: Any, container: Any, onClick: Callable[[], object]) -> ActionBar:
        """Connect a button that starts work. What `onClick` raises is shown below the button."""
        bar = ActionBar(button, container, self.cancel)
        self._bars.append(bar)

        def clicked() -> None:
            self.clearErrors()
            with self.showingErrors(bar):
                onClick()

        button.connect("clicked()", clicked)
        return bar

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
        """Start a `BackgroundJob`. Deleting one of the `inputs` nodes or closing the scene cancels it."""

        def ended(error: Exception | None) -> None:
            self.job, self._jobInputs = None, []
            bar.setRunning(False)
            if error is not None:
                self._showError(bar, error)
            self.refreshNow()

        self._jobInputs = [node for node in inputs if node is not None]
        bar.setRunning(True)
        self.job = BackgroundJob(work, finish, bar.showProgress, ended)
        self.refreshNow()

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
        self.addObserver(self.parameters.parameterNode, vtk.vtkCommand.ModifiedEvent, self.requestRefresh)
        self.requestRefresh()

    def _disconnectParameters(self, *_event: Any) -> None:
        self._binding.disconnect()
        self.removeObservers(self.requestRefresh)
        self.watch([])
        self.parameters = None

    def _onSceneClosing(self, *_event: Any) -> None:
        self.cancel()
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
        self.requestRefresh()
