"""A transform node keeps its registration, refers to its inputs, and knows when they no longer match."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node, nodes_of_class, remove_owned
from ImagePoseLib.scene.stored_results import same_matrix, store_text, stored_text
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, set_matrix_to_parent, world_matrix
from ImagePoseLib.scene.volumes import volume_from_node
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.fingerprints import fingerprint, lies_at, same_voxels
from MIRegistrationCovarianceLib.scene.inputs import ROLES, Inputs
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.validation.result import Study

_RESULT_ROLE, _INPUTS_ROLE, _STUDY_ROLE = "registration", "registrationInputs", "registrationStudy"
START_ROLE = "initial"
_INPUTS_FORMAT, _INPUTS_VERSION = "record of registration inputs", 2  # version 1 has no "start"
_NAMES = dict(zip(ROLES, ("fixed volume", "moving volume", "fixed mask", "moving mask"), strict=True))
_SETTING_LABELS = {
    "dof": "Motion",
    "search": "Search",
    "seed": "The random seed",
    "metric": "The measure",
    "ct_window": "The CT preset",
    "different_patients": "The choice about patient IDs",
}

_parse_registration = lru_cache(maxsize=2)(Registration.from_json)


def start_record(initial: Node, output: Node) -> list[Any] | None:
    """What tells later that a starting transform was edited."""
    if initial is None or initial is output:
        return None
    return (world_matrix(initial, without=output) @ matrix_to_parent(initial)).tolist()


def store_result(
    transform: Node,
    result: Registration,
    inputs: Inputs,
    fingerprints: dict[str, Any],
    start: list[Any] | None,
) -> None:
    remove_owned(transform, _STUDY_ROLE)
    for role in ROLES:
        node = getattr(inputs, role)
        transform.SetNodeReferenceID(role, node.GetID() if node else None)
    segments = [inputs.fixed_segment, inputs.moving_segment]
    record = {"segments": segments, "fingerprints": fingerprints, "start": start}
    store_text(transform, _INPUTS_ROLE, dump_document(_INPUTS_FORMAT, _INPUTS_VERSION, record), "Inputs")
    store_registration(transform, result)
    set_matrix_to_parent(transform, result.moving_to_fixed)


def store_registration(transform: Node, result: Registration) -> None:
    store_text(transform, _RESULT_ROLE, result.to_json(), "Registration")


def store_study(transform: Node, study: Study) -> None:
    store_text(transform, _STUDY_ROLE, study.to_json(), "Monte-Carlo study")


def remove_result(transform: Node) -> None:
    remove_owned(transform, _RESULT_ROLE, _INPUTS_ROLE, _STUDY_ROLE)


def stored_registration(transform: Node) -> Registration:
    """As it was stored, even if it has been withdrawn since."""
    text = stored_text(transform, _RESULT_ROLE)
    if text is None:
        raise InputError(
            "This transform holds no registration. One loaded from its own file has no error bars."
        )
    return _parse_registration(text)


def current_registration(transform: Node) -> Registration:
    """The stored result, if it still holds."""
    reason = why_withdrawn(transform)
    if reason:
        raise InputError(f"{reason} Register again.")
    return stored_registration(transform)


def stored_study(transform: Node) -> Study | None:
    text = stored_text(transform, _STUDY_ROLE)
    return None if text is None else Study.from_json(text)


def inputs_of(transform: Node) -> Inputs:
    """A node that was deleted is None."""
    return Inputs(*(transform.GetNodeReference(role) for role in ROLES), *_record(transform)["segments"])


def latest_result(moving: Node) -> Node:
    """The newest transform that registers this volume, or None."""
    transforms = nodes_of_class(moving.GetScene(), "vtkMRMLTransformNode")
    return next((node for node in transforms[::-1] if node.GetNodeReference("moving") is moving), None)


def holds_own_result(transform: Node) -> bool:
    """False for a transform that was edited, or that never held a registration."""
    if stored_text(transform, _RESULT_ROLE) is None or not transform.IsLinear():
        return False
    return same_matrix(matrix_to_parent(transform), stored_registration(transform).moving_to_fixed)


def holds_fitted_result(transform: Node) -> bool:
    """Whether its matrix is one that a registration found, and not one that the user gave."""
    return holds_own_result(transform) and not stored_registration(transform).assessed


def why_outdated(
    transform: Node, settings: RegistrationSettings, initial: Node, from_landmarks: bool
) -> str | None:
    """Why the result is not the one that these choices would give; None if it is."""
    result, record = stored_registration(transform), _record(transform)
    # The first release's panel took only the motion over from a result that a script had made.
    for name in _SETTING_LABELS if record["version"] > 1 else ["dof"]:
        steers_only = result.assessed and name in ("dof", "search")
        if getattr(settings, name) != getattr(result.settings, name) and not steers_only:
            return f"{_SETTING_LABELS[name]} was changed after the registration."
    if not result.assessed and from_landmarks != (result.starting_landmarks is not None):
        return "The start from landmarks was changed after the registration."
    if "start" in record:
        before, now = record["start"], start_record(initial, transform)
        if before is not now and (
            before is None or now is None or not same_matrix(np.array(before), np.array(now))
        ):
            return "The starting transform was changed after the registration."
    return None


def as_recorded(transform: Node, role: str, volume: Volume) -> Volume:
    """The moving volume or its mask where it lay when registered, even if the result is hardened on it."""
    if lies_at(volume, _record(transform)["fingerprints"][role]):
        return volume
    matrix = stored_registration(transform).moving_to_fixed
    return replace(volume, ijk_to_ras=np.linalg.solve(matrix, volume.ijk_to_ras))


def is_hardened(transform: Node) -> bool:
    """Whether the result has become part of the moving volume's own geometry."""
    moving = transform.GetNodeReference("moving")
    recorded = _record(transform)["fingerprints"]["moving"]
    if moving is None or transform in ancestors(moving):
        return False
    volume, matrix = volume_from_node(moving), stored_registration(transform).moving_to_fixed
    return not lies_at(volume, recorded) and lies_at(volume, recorded, matrix)


def why_withdrawn(transform: Node) -> str | None:
    """Why the verdict and error bars no longer describe the scene; None while they do."""
    stored_registration(transform)  # refuses a missing or damaged one
    if not holds_own_result(transform) or transform.GetParentTransformNode() is not None:
        return "The transform was changed after the registration."
    inputs, recorded = inputs_of(transform), _record(transform)["fingerprints"]
    for role, before in recorded.items():
        if role not in inputs.nodes:
            return f"The {_NAMES[role]} was deleted."
        try:
            volume = inputs.read(role, transform)
        except InputError:
            return f"The {_NAMES[role]} was changed after the registration."
        if not same_voxels(fingerprint(volume), before):
            return f"The {_NAMES[role]} was edited after the registration."
        if not (lies_at(volume, before) or _only_registered(transform, role, volume, before)):
            return f"The {_NAMES[role]} was moved after the registration."
    return None


def is_only_moved(transform: Node) -> bool:
    """Of a withdrawn result: whether the voxels are the same, so that the new alignment can be assessed."""
    inputs, recorded = inputs_of(transform), _record(transform)["fingerprints"]
    if (
        not transform.IsLinear()
        or transform.GetParentTransformNode()
        or recorded.keys() != inputs.nodes.keys()
    ):
        return False
    try:
        volumes = inputs.read_all(transform)
    except InputError:
        return False
    # Off the transform, a volume that has moved may hold the result already, which would count twice.
    follows = transform in ancestors(inputs.moving) or lies_at(volumes["moving"], recorded["moving"])
    return follows and all(same_voxels(fingerprint(volumes[role]), recorded[role]) for role in recorded)


def placement(transform: Node) -> bytes:
    """Differs after any move of the transform, the volumes or their masks."""
    volumes = inputs_of(transform).read_all(transform).values()
    return np.array([matrix_to_parent(transform), *(volume.ijk_to_ras for volume in volumes)]).tobytes()


def _only_registered(transform: Node, role: str, volume: Volume, before: dict[str, Any]) -> bool:
    """Hardening the result on the moving volume or its mask is no edit."""
    if role.startswith("fixed") or transform in ancestors(transform.GetNodeReference("moving")):
        return False
    return lies_at(volume, before, stored_registration(transform).moving_to_fixed)


def _record(transform: Node) -> dict[str, Any]:
    return parse_document(stored_text(transform, _INPUTS_ROLE) or "", _INPUTS_FORMAT, _INPUTS_VERSION)
