"""DICOM Spatial Registration objects (PS3.3 A.39 and C.20.2).

Each item of the object holds a row-major LPS matrix from its own images to the object's frame of
reference. Ours are in the fixed series' frame, so the moving item's matrix is `moving_to_fixed`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SpatialRegistrationStorage, generate_uid
from pydicom.valuerep import format_number_as_ds, validate_value

from ImagePoseLib import __version__
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file
from ImagePoseLib.files.dicom.dataset import parsing_dicom, read_dataset
from ImagePoseLib.files.paths import PathLike, reading
from ImagePoseLib.rigid import LPS_TO_RAS, as_affine

Headers = Sequence[Dataset]  # one for each file of a series

SHARED_FRAME = (
    "Both series claim one frame of reference, so the DICOM object tells them apart by their images. "
    "Check that the receiving system moves the moving series."
)

_IDENTITY = ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_MAY_BE_EMPTY = (
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
_SAME_FRAME = ("125021", "Frame of Reference Identity")
_BY_CONTENT = ("125024", "Image Content-based Alignment")
_SERIES_NUMBER = 9001  # after the scanner's own series in a viewer's list
_ROUNDING = 1e-5  # other tools write six decimals


def share_a_frame(fixed: Headers, moving: Headers) -> bool:
    """Whether two series claim one frame of reference, as they may even when the patient has moved."""
    return fixed[0].get("FrameOfReferenceUID") == moving[0].get("FrameOfReferenceUID")


def require_references(fixed: Headers, moving: Headers) -> None:
    """Refuse series that a registration object could not refer to."""
    needed = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID")
    for role, headers in (("fixed", fixed), ("moving", moving)):
        with parsing_dicom():
            missing = [name for name in needed if not all(header.get(name) for header in headers)]
        if missing:
            raise InputError(f"The {role} series has no {missing[0]}, so no DICOM object can refer to it.")
    if _instances(fixed) & _instances(moving):
        raise InputError("Both volumes are in the same DICOM files, so no DICOM object can tell them apart.")


def write_spatial_registration(
    moving_to_fixed: Array,
    path: PathLike,
    fixed: Headers,
    moving: Headers,
    *,
    remark: str = "",
    by_content: bool = True,
) -> None:
    """Write an object in the fixed series' study. It holds that series' patient name and ID.

    `remark`, of up to 64 characters, describes it in a viewer's list. `by_content` says that the matrix
    was found from the images. If both series claim one frame of reference, the moving item names only its
    images: with the frame's UID it would move the fixed series too.
    """
    require_references(fixed, moving)
    with parsing_dicom():
        dataset = _patient_and_study(fixed[0])
        _describe(dataset, remark or "Registration")
        dataset.RegistrationSequence = [
            _item(fixed, np.eye(4), _SAME_FRAME),
            _item(moving, LPS_TO_RAS @ moving_to_fixed @ LPS_TO_RAS, _BY_CONTENT if by_content else None),
        ]
        if share_a_frame(fixed, moving):
            del dataset.RegistrationSequence[1].FrameOfReferenceUID
        _list_instances(dataset, fixed, moving)
    with output_file(path) as staged:
        if pydicom.__version__.startswith("2"):
            dataset.is_little_endian, dataset.is_implicit_VR = True, False
            dataset.save_as(staged, write_like_original=False)
        else:
            dataset.save_as(staged, enforce_file_format=True)


def read_spatial_registration(path: PathLike, fixed: Headers = (), moving: Headers = ()) -> Array:
    """`moving_to_fixed` in RAS.

    The headers pick the two series' items, whichever way round the object was made. Without them, it must
    register two frames, and the one that it leaves in place is the fixed one.
    """
    with reading(path) as source:
        with parsing_dicom():
            items = _read_items(read_dataset(source))
            chosen = [_item_of(items, *side) for side in ((fixed, "fixed"), (moving, "moving"))]
        if chosen == [None, None]:
            still = [item for item in items if np.allclose(item.matrix, np.eye(4), atol=_ROUNDING)]
            chosen[0] = still[0] if still else None
        others = [item for item in items if item not in chosen]
        if len(others) == 1:
            chosen = [item or others[0] for item in chosen]
        to_fixed, to_moving = chosen
        if to_fixed is None or to_moving is None:
            raise InputError(
                f"The object registers {len(items)} sets of images. Give both volumes as DICOM, to pick two."
            )
        if to_fixed is to_moving:
            raise InputError("The object does not register these two series to each other.")
        return LPS_TO_RAS @ np.linalg.solve(to_fixed.matrix, to_moving.matrix) @ LPS_TO_RAS


@dataclass(frozen=True, eq=False)
class _Item:
    frame: str
    instances: set[str]
    matrix: Array


def _read_items(dataset: Dataset) -> list[_Item]:
    if "DeformableRegistrationSequence" in dataset:
        raise InputError("The DICOM registration is deformable. Only linear ones can be used.")
    if dataset.get("SOPClassUID") != SpatialRegistrationStorage:
        raise InputError("This DICOM file is not a Spatial Registration.")
    items = []
    for item in dataset.RegistrationSequence:
        matrix = np.eye(4)
        for step in item.MatrixRegistrationSequence[0].MatrixSequence:  # the first is applied first
            values = np.array(step.FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
            matrix = as_affine(values, "The registration's matrix") @ matrix
        images = {str(image.ReferencedSOPInstanceUID) for image in item.get("ReferencedImageSequence", [])}
        items.append(_Item(str(item.get("FrameOfReferenceUID", "")), images, matrix))
    own = str(dataset.FrameOfReferenceUID)
    if len(items) == 1 and items[0].frame == own and np.array_equal(items[0].matrix, np.eye(4)):
        raise InputError("The DICOM registration holds its own frame alone. It may be truncated.")
    if len(items) == 1 or own not in {item.frame or own for item in items}:  # its own frame may have no item
        items.insert(0, _Item(own, set(), np.eye(4)))
    return items


def _item_of(items: list[_Item], headers: Headers, role: str) -> _Item | None:
    """By the images that an item lists, or else by its frame; None if that does not decide."""
    if not headers:
        return None
    instances, frame = _instances(headers), headers[0].get("FrameOfReferenceUID")
    if listed := [item for item in items if item.instances & instances]:
        return listed[0]
    in_frame = [item for item in items if item.frame == frame]
    if not in_frame:
        raise InputError(f"The DICOM registration does not refer to the {role} series or its frame.")
    return in_frame[0] if len(in_frame) == 1 and all(item.frame for item in items) else None


def _instances(headers: Headers) -> set[str]:
    return {str(header.get("SOPInstanceUID")) for header in headers}


def _patient_and_study(image: Dataset) -> Dataset:
    dataset = _dataset(SpecificCharacterSet="ISO_IR 192")
    for name in _IDENTITY:
        setattr(dataset, name, str(image.get(name) or ""))
    for name in (*_MAY_BE_EMPTY, *filter(image.get, _IF_PRESENT)):
        text = str(image.get(name) or "")
        try:
            validate_value(pydicom.datadict.dictionary_VR(name), text, pydicom.config.RAISE)
        except ValueError:  # an archive may refuse the whole object for one overlong value
            text = ""
        setattr(dataset, name, text)
    return dataset


def _describe(dataset: Dataset, remark: str) -> None:
    now = datetime.now()
    dataset.update(
        _dataset(
            SOPClassUID=SpatialRegistrationStorage,
            SOPInstanceUID=generate_uid(prefix=None),
            SeriesInstanceUID=generate_uid(prefix=None),
            Modality="REG",
            SeriesNumber=_SERIES_NUMBER,
            SeriesDescription=remark[:64],
            Laterality="",
            Manufacturer="ImagePose",
            SoftwareVersions=__version__,
            InstanceNumber=1,
            ContentDate=f"{now:%Y%m%d}",
            ContentTime=f"{now:%H%M%S}",
            ContentLabel="REGISTRATION",
            ContentDescription=remark[:64],
            ContentCreatorName="",
        )
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian


def _item(headers: Headers, matrix: Array, method: tuple[str, str] | None) -> Dataset:
    step = _dataset(
        FrameOfReferenceTransformationMatrixType=_matrix_type(matrix),
        FrameOfReferenceTransformationMatrix=[
            format_number_as_ds(round(float(value), 12) + 0.0) for value in matrix.flat
        ],
    )
    codes = (
        [_dataset(CodeValue=method[0], CodingSchemeDesignator="DCM", CodeMeaning=method[1])] if method else []
    )
    return _dataset(
        FrameOfReferenceUID=headers[0].FrameOfReferenceUID,
        ReferencedImageSequence=_references(headers),
        MatrixRegistrationSequence=[_dataset(RegistrationTypeCodeSequence=codes, MatrixSequence=[step])],
    )


def _matrix_type(matrix: Array) -> str:
    products = matrix[:3, :3].T @ matrix[:3, :3]
    if np.linalg.det(matrix) < 0 or not np.allclose(products, np.diag(products.diagonal()), atol=_ROUNDING):
        return "AFFINE"
    return "RIGID" if np.allclose(products, np.eye(3), atol=_ROUNDING) else "RIGID_SCALE"


def _list_instances(dataset: Dataset, fixed: Headers, moving: Headers) -> None:
    """The Common Instance Reference module, which lists the series of other studies apart."""
    first, second = (
        _dataset(SeriesInstanceUID=each[0].SeriesInstanceUID, ReferencedInstanceSequence=_references(each))
        for each in (fixed, moving)
    )
    if moving[0].StudyInstanceUID == fixed[0].StudyInstanceUID:
        dataset.ReferencedSeriesSequence = [first, second]
    else:
        dataset.ReferencedSeriesSequence = [first]
        dataset.StudiesContainingOtherReferencedInstancesSequence = [
            _dataset(StudyInstanceUID=moving[0].StudyInstanceUID, ReferencedSeriesSequence=[second])
        ]


def _references(headers: Headers) -> list[Dataset]:
    return [
        _dataset(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
        for header in headers
    ]


def _dataset(**values: Any) -> Dataset:
    dataset = Dataset()
    for name, value in values.items():
        setattr(dataset, name, value)
    return dataset
