"""Assessing, nudging, and carrying other nodes across."""

from dataclasses import replace

import numpy as np
import pytest
from slicer.util import arrayFromVolume

from ImagePoseLib import InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.markups import points_from_node
from ImagePoseLib.scene.transforms import matrix_to_parent, set_matrix_to_parent
from ImagePoseLib.scene.volumes import volume_from_node
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene import AssessmentJob, Checks, Inputs, RegistrationJob, ResamplingJob
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from Testing.MIRegistrationCovariance.scene.test_registering_nodes import edit_voxel, misplacement, run
from Testing.scene_fixtures import add_points, add_transform, add_volume

NUDGE = rigid_matrix([3, 0, 0], [0, 0, 0])
DEFAULTS = RegistrationSettings()


@pytest.mark.parametrize("applied", [False, True])
def test_a_user_s_transform_is_assessed_and_left_as_it_is(scene, fixed, moving, pair, applied):
    theirs = add_transform(scene, NUDGE @ pair[2], *[moving] * applied)
    transform = run(AssessmentJob(Inputs(fixed, moving), initial=theirs))
    assert 3 <= layer.current_registration(transform).error_95([[0, 0, 0]])[0] < 5
    np.testing.assert_array_equal(matrix_to_parent(theirs), NUDGE @ pair[2])
    layer.apply_correction(transform)
    assert misplacement(fixed, moving, pair) < 0.3


def test_a_nudge_can_be_assessed_but_an_edit_or_a_hardened_move_cannot(scene, moving, transform):
    layer.apply_result(transform)
    nudged = NUDGE @ matrix_to_parent(transform)
    set_matrix_to_parent(transform, nudged)
    assert layer.why_withdrawn(transform) and layer.is_only_moved(transform)
    job = AssessmentJob.again(transform, DEFAULTS, Checks(), None)
    result = job.compute()
    set_matrix_to_parent(transform, NUDGE @ nudged)
    with pytest.raises(InputError, match="moved during the assessment"):
        job.store(result)
    set_matrix_to_parent(transform, nudged)
    job.store(result)
    assert "to the patient's left" in layer.current_registration(transform).correction_in_words
    moving.HardenTransform()
    add_transform(scene, NUDGE, moving)
    assert not layer.is_only_moved(transform)
    edit_voxel(scene, transform)
    assert not layer.is_only_moved(transform)


def test_other_settings_or_an_edited_start_outdate_a_result(scene, fixed, moving, registration):
    start = add_transform(scene, NUDGE)
    transform = RegistrationJob(Inputs(fixed, moving), initial=start).store(registration)
    assert layer.why_outdated(transform, replace(DEFAULTS, tolerance=2), start, False) is None
    assert "Motion" in layer.why_outdated(transform, replace(DEFAULTS, dof=3), start, False)
    assert "landmarks" in layer.why_outdated(transform, DEFAULTS, start, True)
    assert "starting transform" in layer.why_outdated(transform, DEFAULTS, None, False)
    start.Inverse()
    assert "starting transform" in layer.why_outdated(transform, DEFAULTS, start, False)


def test_an_unreliable_result_is_taken_off_and_the_manual_alignment_is_kept(
    scene, fixed, moving, registration
):
    by_hand = add_transform(scene, NUDGE, moving)
    RegistrationJob(Inputs(fixed, moving), output=by_hand).store(registration.judged(tolerance=1e-4))
    assert moving.GetParentTransformNode() is None
    np.testing.assert_array_equal(matrix_to_parent(scene.GetFirstNodeByName("Manual alignment")), NUDGE)


def test_a_resampled_copy_says_when_it_is_unreliable_or_outdated(transform, registration):
    layer.judge(transform, Checks(), tolerance=1e-4)
    node = run(ResamplingJob(transform))
    assert node.GetName() == "Registered volume (UNRELIABLE registration)"
    layer.mark_resampled(transform, registration)
    assert node.GetName() == "Registered volume"
    layer.mark_resampled(transform, replace(registration, given=np.eye(4)))
    assert node.GetName() == "Registered volume (earlier alignment)"


def test_any_node_is_carried_either_way_but_the_fixed_volume_stays(scene, fixed, transform, registration):
    there, back = add_points(scene, [[1, 2, 3]]), add_points(scene, [[1, 2, 3]])
    for _twice in range(2):
        layer.apply_to(transform, there)
        layer.apply_to(transform, back, inverse=True)
    matrix = registration.moving_to_fixed
    np.testing.assert_allclose(points_from_node(there), transform_points(matrix, [[1, 2, 3]]))
    np.testing.assert_allclose(transform_points(matrix, points_from_node(back)), [[1, 2, 3]])
    with pytest.raises(InputError, match="must stay"):
        layer.apply_to(transform, fixed, inverse=True)


def test_a_label_map_is_resampled_as_labels_there_and_back(scene, pair, transform):
    k, j, i = np.indices(pair[1].array.shape)
    labels = np.where((abs(k - k.mean()) < 6) & (abs(j - j.mean()) < 15), np.where(i < i.mean(), 2, 9), 0)
    node = add_volume(
        scene, Volume(labels.astype("u1"), pair[1].ijk_to_ras), "L", "vtkMRMLLabelMapVolumeNode"
    )
    there = run(ResamplingJob(transform, volume=node))
    assert there.IsA("vtkMRMLLabelMapVolumeNode") and set(np.unique(arrayFromVolume(there))) == {0, 2, 9}
    back = volume_from_node(run(ResamplingJob(transform, volume=there, inverse=True)))
    np.testing.assert_allclose(back.ijk_to_ras, pair[1].ijk_to_ras, atol=1e-9)
    assert (back.array == labels)[labels > 0].mean() > 0.85


def test_a_new_box_lies_inside_its_volume(fixed, moving, pair):
    box = Inputs(fixed, moving, layer.add_box(fixed)).read("fixed_mask", None)
    np.testing.assert_allclose(box.centre, pair[0].centre, atol=1e-6)
    assert (np.ptp(box.corners, axis=0) < 0.6 * np.ptp(pair[0].corners, axis=0)).all()
