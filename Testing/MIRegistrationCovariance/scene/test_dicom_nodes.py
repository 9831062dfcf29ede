"""DICOM series, structure sets and other tools' transforms as nodes."""

import zipfile
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import slicer

from ImagePoseLib import InputError, Volume, read_volume, write_volume
from ImagePoseLib.files.transforms import read_transform
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene import dicom_origin
from ImagePoseLib.scene.segments import segment_mask
from ImagePoseLib.scene.transforms import matrix_to_parent
from ImagePoseLib.volume import PositionError
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene import Checks, Inputs, RegistrationJob
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing.MIRegistrationCovariance.radiotherapy_case import IDENTIFIERS, TUMOUR, coarse_pair, save_case
from Testing.MIRegistrationCovariance.scene.test_registering_nodes import INNER, OUTER, run
from Testing.scene_fixtures import add_transform, add_volume

POINTS = np.array([[0.0, 60, 0], [-50, 0, 0], [0, 0, 50]])


def open_pair(scene, folder):
    return [dicom_origin.open_series(scene, folder / name) for name in ("fixed", "moving")]


def as_the_dicom_module_loads(scene, folder, files):
    """With the slices in reverse, a rounded spacing, and only instance UIDs to say where they came from."""
    volume = read_volume(folder)
    reverse = rigid_matrix((0, 0, len(volume.array) - 1), (0, 0, 0)) @ np.diag([1, 1, -1.0001, 1])
    node = add_volume(scene, Volume(volume.array[::-1], volume.ijk_to_ras @ reverse))
    datasets = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda each: -each.ImagePositionPatient[2])
    files.update({each.SOPInstanceUID: each.filename for each in datasets})
    node.SetAttribute("DICOM.instanceUIDs", " ".join(each.SOPInstanceUID for each in datasets))
    return node


@pytest.fixture
def database(monkeypatch):
    """Stands in for the application's ctkDICOMDatabase."""
    files = {}
    stand_in = SimpleNamespace(fileForInstance=lambda uid: files.get(uid, ""))
    monkeypatch.setattr(slicer, "dicomDatabase", stand_in, raising=False)
    return files


@pytest.mark.parametrize("loader", ["ours", "Slicer's"])
def test_the_exported_object_joins_the_series_wherever_the_nodes_lie(scene, tmp_path, database, loader):
    save_case(tmp_path)
    if loader == "ours":
        fixed, moving = open_pair(scene, tmp_path)
    else:
        fixed, moving = (
            as_the_dicom_module_loads(scene, tmp_path / name, database) for name in ("fixed", "moving")
        )
    add_transform(scene, OUTER, fixed)
    add_transform(scene, INNER, moving)
    moving.HardenTransform()
    transform = run(RegistrationJob(Inputs(fixed, moving)))
    imported = []
    for step in (lambda: None, lambda: layer.apply_result(transform), moving.HardenTransform):
        step()
        layer.export_transform(transform, tmp_path / "out.dcm")
        assert rms_distance(read_transform(tmp_path / "out.dcm"), coarse_pair()[2], POINTS) < 0.6
        assert b"RIGID_SCALE" not in (tmp_path / "out.dcm").read_bytes()
        assert b"AFFINE" not in (tmp_path / "out.dcm").read_bytes()
        imported.append(matrix_to_parent(layer.import_transform(tmp_path / "out.dcm", fixed, moving)))
    np.testing.assert_allclose(imported, [*[matrix_to_parent(transform)] * 2, np.eye(4)], atol=1e-4)


def test_differing_patients_are_noticed_after_reopening_though_the_scene_names_no_one(
    scene, tmp_path, reopen, monkeypatch
):
    save_case(tmp_path, patient="ID-0815")
    open_pair(scene, tmp_path)
    again = reopen()
    with zipfile.ZipFile(tmp_path / "scene 0.mrb") as saved:
        assert not any(each in saved.read(name) for name in saved.namelist() for each in IDENTIFIERS)
    monkeypatch.setattr(dicom_origin, "_opened", {})  # as in a new session
    nodes = [again.GetFirstNodeByName(name) for name in ("MR", "MR 2")]
    transform = run(RegistrationJob(Inputs(*nodes)))
    assert "patient IDs" in " ".join(layer.current_registration(transform).verdict.reasons)
    with pytest.raises(InputError, match="not at hand"):
        layer.export_transform(transform, tmp_path / "out.dcm")
    assert open_pair(again, tmp_path) == nodes
    layer.export_transform(transform, tmp_path / "out.dcm")
    assert "UNRELIABLE" in pydicom.dcmread(tmp_path / "out.dcm").SeriesDescription


def test_the_dicom_module_s_notes_serve_when_its_database_is_gone(scene, fixed, moving):
    hierarchy = scene.GetSubjectHierarchyNode()
    for node, patient in ((fixed, "A"), (moving, "B")):
        node.SetAttribute("DICOM.instanceUIDs", "1.2.3")
        subject = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Patient")
        hierarchy.SetItemAttribute(subject, "DICOM.PatientID", patient)
        item = hierarchy.CreateItem(hierarchy.CreateStudyItem(subject, "Study"), node)
        hierarchy.SetItemAttribute(item, "DICOM.Modality", "PT")
    assert (dicom_origin.patient_ids(fixed, moving), dicom_origin.modality(moving)) == (("A", "B"), "PT")


def test_structures_lie_on_their_volume_and_serve_as_mask_and_targets_after_reopening(
    scene, tmp_path, reopen
):
    path = save_case(tmp_path)
    fixed, moving = open_pair(scene, tmp_path)
    with pytest.raises(InputError, match="frame of reference differs"):
        layer.add_structures(scene, path, moving)
    add_transform(scene, INNER, fixed)
    fixed.HardenTransform()
    structures = layer.add_structures(scene, path, fixed)
    np.testing.assert_allclose(
        segment_mask(structures, "GTV <1>").centre, transform_points(INNER, TUMOUR), atol=0.3
    )
    inputs = Inputs(fixed, moving, structures, fixed_segment="Brain")
    run(RegistrationJob(inputs, checks=Checks(structures=structures, segment="GTV <1>")))
    transform = reopen().GetFirstNodeByName("Moving to fixed")
    assert list(layer.current_registration(transform).structure_errors) == ["GTV <1>"]
    run(layer.ReportJob(transform, tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_bytes()
    assert b"GTV &lt;1&gt;" in page and not any(each in page for each in IDENTIFIERS)


def test_an_fsl_matrix_is_for_the_files_though_slicer_reverses_a_left_handed_one(workspace, tmp_path):
    fixed, moving, truth = coarse_pair()
    flip = rigid_matrix((moving.size[0] - 1, 0, 0), (0, 0, 0)) @ np.diag([-1, 1, 1, 1])
    volumes, nodes = (fixed, Volume(moving.array[..., ::-1], moving.ijk_to_ras @ flip)), []
    for name, volume in zip(("f.nii", "m.nii"), volumes, strict=True):
        write_volume(volume, tmp_path / name)
        nodes.append(workspace.logics["Volumes"].AddArchetypeVolume(str(tmp_path / name), name))
    layer.export_transform(run(RegistrationJob(Inputs(*nodes))), tmp_path / "x.mat")
    assert rms_distance(read_transform(tmp_path / "x.mat", *volumes), truth, POINTS) < 0.6


@pytest.mark.parametrize("origin", ["the scene", "a file"])
def test_a_sweep_s_tracking_error_reaches_the_targets(workspace, scene, tmp_path, origin):
    fixed, moving, _ = coarse_pair()
    error = PositionError([[20, 20, 20]], [np.diag((2 / fixed.spacing) ** 2)])
    sweep = Volume(fixed.array, fixed.ijk_to_ras, position_error=error)
    write_volume(sweep, tmp_path / "sweep.nrrd")
    if origin == "a file":
        node = workspace.logics["Volumes"].AddArchetypeVolume(str(tmp_path / "sweep.nrrd"), "Sweep")
    else:
        node = add_volume(scene, sweep)
    result = RegistrationJob(Inputs(node, add_volume(scene, moving))).compute()
    assert result.error_95([TUMOUR])[0] == pytest.approx(2 * 2.8, rel=0.15)
