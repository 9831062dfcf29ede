"""The DICOM series that a volume node came from.

Slicer's DICOM module lists a node's instance UIDs, slice by slice, and keeps the files in its database.
The headers of a series opened here stay in memory, so that no saved scene gains a name, an ID or a path.
"""

import hashlib
import hmac
import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import PathLike
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.scene.nodes import Node, add_node, nodes_of_class
from ImagePoseLib.scene.volumes import MODALITY, node_array, update_volume_node

_INSTANCES = "DICOM.instanceUIDs"
_SERIES, _GEOMETRY, _PATIENT = "ImagePose.DicomSeries", "ImagePose.DicomGeometry", "ImagePose.Patient"
_SESSION, _SESSION_KEY = secrets.token_hex(4), secrets.token_bytes(16)

_opened: dict[str, Sequence[Any]] = {}  # headers, by a digest of their instance UIDs


def open_series(scene: Any, path: PathLike, index: int | None = None) -> Node:
    """A volume node of a DICOM series, named after its modality.

    A node of that series from an earlier session is returned, with its headers known again.
    """
    from ImagePoseLib.files.dicom.series import read_headers
    from ImagePoseLib.files.volumes import read_volume

    headers, volume = read_headers(path, index), read_volume(path, index=index)
    instances = " ".join(str(header.get("SOPInstanceUID") or secrets.token_hex(8)) for header in headers)
    series = hashlib.sha256(instances.encode()).hexdigest()[:32]
    volumes = nodes_of_class(scene, "vtkMRMLScalarVolumeNode")
    node = next((each for each in volumes if each.GetAttribute(_SERIES) == series), None)
    if node is None or not np.array_equal(node_array(node), volume.array):
        node = add_node(scene, "vtkMRMLScalarVolumeNode", volume.modality or "DICOM series")
        update_volume_node(node, volume)
        node.SetAttribute(_SERIES, series)
    _opened[series] = headers
    geometry = {"shape": volume.array.shape, "ijk_to_ras": volume.ijk_to_ras.tolist()}
    node.SetAttribute(_GEOMETRY, json.dumps(geometry))
    if volume.patient_id:  # the key is never saved, so the digest can only be compared, and not traced
        digest = hmac.new(_SESSION_KEY, volume.patient_id.encode(), "sha256").hexdigest()[:16]
        node.SetAttribute(_PATIENT, f"{_SESSION} {digest}")
    return node


def is_from_dicom(node: Node) -> bool:
    return bool(node.GetAttribute(_SERIES) or node.GetAttribute(_INSTANCES))


def series_headers(node: Node) -> Sequence[Any]:
    """One pydicom dataset for each of the node's files; none if they are not known or cannot be found."""
    return _headers(node, None)


def modality(node: Node) -> str:
    """DICOM's code, or empty."""
    if stated := node.GetAttribute(MODALITY):
        return str(stated)
    headers = _headers(node, 1)
    return str(headers[0].get("Modality") or "") if headers else _in_hierarchy(node, "DICOM.Modality")


def patient_ids(first: Node, second: Node) -> tuple[str, str]:
    """Two texts that differ only if the nodes' patient IDs do. Both are empty if that is not known."""
    ids = _patient_id(first), _patient_id(second)
    if all(ids):
        return ids
    digests = first.GetAttribute(_PATIENT) or "", second.GetAttribute(_PATIENT) or ""
    return digests if all(digests) and digests[0].split()[0] == digests[1].split()[0] else ("", "")


def has_geometry(node: Node) -> bool:
    return bool(node.GetAttribute(_GEOMETRY) or _headers(node, 1))


def dicom_ijk_to_ras(node: Node) -> Array:
    """Where the DICOM files put the node's voxels, however it has been moved or hardened since."""
    if recorded := node.GetAttribute(_GEOMETRY):
        geometry = json.loads(recorded)
        shape, matrix = tuple(geometry["shape"]), np.array(geometry["ijk_to_ras"])
    else:
        shape, matrix = _slice_geometry(series_headers(node))
    if shape != node_array(node).shape:
        raise InputError(
            f'"{node.GetName()}" does not match its DICOM files slice for slice. '
            "Open the series with this module's DICOM button."
        )
    return matrix


def _headers(node: Node, count: int | None) -> Sequence[Any]:
    if series := node.GetAttribute(_SERIES):
        return _opened.get(series, [])
    instances = node.GetAttribute(_INSTANCES)
    database = getattr(slicer, "dicomDatabase", None)
    if not (instances and database):
        return []
    from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset

    paths = [Path(database.fileForInstance(uid) or "") for uid in instances.split()[:count]]
    with parsing_dicom():
        return list(map(read_dataset, paths)) if all(map(Path.is_file, paths)) else []


def _patient_id(node: Node) -> str:
    if headers := _headers(node, 1):
        return str(headers[0].get("PatientID") or "").strip()
    listed = _in_hierarchy(node, "DICOM.PatientID")
    return "" if listed.startswith("Patient-") else listed  # Slicer makes one up where the files have none


def _in_hierarchy(node: Node, attribute: str) -> str:
    """What the DICOM module noted on the series or its patient, which a saved scene keeps."""
    if not node.GetAttribute(_INSTANCES):
        return ""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    while item and not hierarchy.GetItemAttribute(item, attribute):
        item = hierarchy.GetItemParent(item)
    return str(hierarchy.GetItemAttribute(item, attribute)).strip() if item else ""


def _slice_geometry(headers: Sequence[Any]) -> tuple[tuple[int, ...], Array]:
    """The shape and matrix of a series with one slice in each file; no shape for any other."""
    names = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
    if len(headers) < 2 or not all(header.get(name) for header in headers for name in names):
        return (), np.eye(4)
    first, last = (np.array(headers[n].ImagePositionPatient, float) for n in (0, -1))
    steps = np.array(headers[0].PixelSpacing, float)[::-1, None]  # the distance between rows comes first
    axes = np.array(headers[0].ImageOrientationPatient, float).reshape(2, 3) * steps
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([*axes, (last - first) / (len(headers) - 1), first])
    return (len(headers), int(headers[0].Rows), int(headers[0].Columns)), LPS_TO_RAS @ matrix
