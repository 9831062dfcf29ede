"""What the panel shows, worked out from its parameters and the scene."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.node_watcher import NodeWatcher
from ImagePoseLib.gui.section import Host, Section
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import ancestors
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.logic import RegistrationLogic
from MIRegistrationCovarianceLib.gui.parameters import chosenChecks, chosenInputs, chosenSettings
from MIRegistrationCovarianceLib.result import Registration


@dataclass(frozen=True)
class State:
    transform: Node = None  # of the chosen volumes, while it has a result or is about to be assessed again
    result: Registration | None = None
    problem: str = ""  # why a stored result gives no verdict
    applied: bool = False
    hardened: bool = False
    magnification: float = 1.0  # of the ellipsoids

    @property
    def nudged(self) -> bool:
        return self.transform is not None and self.result is None


RegistrationHost = Host[State, RegistrationLogic]
RegistrationSection = Section[State, RegistrationLogic]


class StateReader:
    """Checking the inputs reads every voxel, so it is repeated only after one of them is edited."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._watcher = NodeWatcher(self._onInputEdited)
        self._checked: Any = None
        self._withdrawn: str | None = None
        self._onlyMoved = self._hardened = False

    def read(self, parameters: Any) -> State:
        transform, inputs = parameters.outputTransform, chosenInputs(parameters)
        self._watcher.watch([transform, *inputs.nodes.values()])
        if transform is None or inputs.moving is None:
            return State()
        try:
            self._check(transform, inputs)
            applied = self._hardened or transform in ancestors(inputs.moving)
            if self._onlyMoved:
                return State(transform, None, self._withdrawn or "", applied)
            start = parameters.initialTransform, parameters.landmarksSetStart
            if reason := self._withdrawn or scene.why_outdated(transform, chosenSettings(parameters), *start):
                return State(problem=reason)
            result = scene.judged(transform, chosenChecks(parameters), parameters.tolerance)
        except InputError as error:
            return State(problem=str(error))
        magnification = parameters.magnification or scene.fitting_magnification(
            result, parameters.covarianceKind
        )
        return State(transform, result, "", applied, self._hardened, magnification)

    def close(self) -> None:
        self._watcher.watch([])
        self._checked = None

    def _check(self, transform: Node, inputs: Any) -> None:
        key = (transform, scene.stored_registration(transform).moving_to_fixed.tobytes(), inputs)
        if key == self._checked:
            return
        self._withdrawn, same = scene.why_withdrawn(transform), scene.inputs_of(transform) == inputs
        self._onlyMoved = bool(self._withdrawn) and same and scene.is_only_moved(transform)
        self._hardened = not self._withdrawn and scene.is_hardened(transform)
        if not (self._withdrawn or same):
            self._withdrawn = "The last registration was of other volumes or masks."
        self._checked = key

    def _onInputEdited(self, *_event: Any) -> None:
        self._checked = None
        self._changed()
