"""A transform node keeps its registration, refers to its inputs, and knows when they no longer match."""

from functools import lru_cache
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node, nodes_of_class, remove_owned
from ImagePoseLib.scene.stored_results import same_matrix, store_text, stored_text
from ImagePoseLib.scene.transforms import ancestors, matrix_to_parent, set_matrix_to_parent
from ImagePoseLib.scene.volumes import volume_from_node
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.scene.fingerprints import fingerprint, lies_at, same_voxels
from MIRegistrationCovarianceLib.scene.inputs import ROLES, Inputs
from MIRegistrationCovarianceLib.validation.result import Study

_RESULT_ROLE, _INPUTS_ROLE, _STUDY_ROLE = "registration", "registrationInputs", "registrationStudy"
_INPUTS_FORMAT, _INPUTS_VERSION = "record of registration inputs", 1
_NAMES = dict(zip(ROLES, ("fixed volume", "moving volume", "fixed mask", "moving mask"), strict=True))

_parse_registration = lru_cache(maxsize=2)(Registration.from_json)


def store_result(transform: Node, result: Registration, inputs: Inputs, fingerprints: dict[str, Any]) -> None:
    remove_owned(transform, _STUDY_ROLE)
    for role in ROLES:
        node = getattr(inputs, role)
        transform.SetNodeReferenceID(role, node.GetID() if node else None)
    record = {"segments": [inputs.fixed_segment, inputs.moving_segment], "fingerprints": fingerprints}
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


def _only_registered(transform: Node, role: str, volume: Volume, before: dict[str, Any]) -> bool:
    """Hardening the result on the moving volume or its mask is no edit."""
    if role.startswith("fixed") or transform in ancestors(transform.GetNodeReference("moving")):
        return False
    return lies_at(volume, before, stored_registration(transform).moving_to_fixed)


def _record(transform: Node) -> dict[str, Any]:
    return parse_document(stored_text(transform, _INPUTS_ROLE) or "", _INPUTS_FORMAT, _INPUTS_VERSION)
