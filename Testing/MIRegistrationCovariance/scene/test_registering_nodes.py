import numpy as np
import pytest
import slicer
from slicer.util import arrayFromVolume, arrayFromVolumeModified

from ImagePoseLib import Cancelled, InputError, Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.transforms import matrix_to_parent, set_matrix_to_parent
from ImagePoseLib.scene.volumes import image_array, image_from_array, volume_from_node
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene import Checks, Inputs, RegistrationJob, ResamplingJob, StudyJob
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from MIRegistrationCovarianceLib.validation.settings import StudySettings
from Testing.scene_fixtures import add_points, add_transform, add_volume, add_warp, node_ids

INNER = rigid_matrix([15, -30, 8], [0.3, 0.1, -0.2])
OUTER = rigid_matrix([-20, 4, 200], [-0.1, 0.5, 0.2])
FAR = rigid_matrix([90, 10, -40], [0, 2.5, 0.5])


def run(job):
    return job.store(job.compute())


def misplacement(fixed, moving, pair):
    """RMS mm between where the moving node lies relative to the fixed one and where it should."""
    moved = [
        volume_from_node(node).ijk_to_ras @ np.linalg.inv(volume.ijk_to_ras)
        for node, volume in zip((fixed, moving), pair, strict=False)
    ]
    return rms_distance(np.linalg.solve(*moved), pair[2], pair[1].corners / 2)


def test_nested_parents_on_both_volumes_are_honoured_and_left_untouched(scene, fixed, moving, pair):
    inner = add_transform(scene, INNER, moving)
    outer = add_transform(scene, OUTER, inner)
    add_transform(scene, INNER, add_transform(scene, OUTER, fixed))
    transform = run(RegistrationJob(Inputs(fixed, moving)))
    assert outer.GetParentTransformNode() is None
    np.testing.assert_array_equal(arrayFromVolume(moving), pair[1].array)
    layer.apply_result(transform)
    assert (moving.GetParentTransformNode(), outer.GetParentTransformNode()) == (inner, transform)
    assert misplacement(fixed, moving, pair) < 0.2
    assert layer.current_registration(transform).verdict.reliable


def test_a_parent_shared_with_the_fixed_volume_stays_and_is_restored(scene, fixed, moving, pair):
    shared = add_transform(scene, OUTER, fixed, moving)
    transform = run(RegistrationJob(Inputs(fixed, moving)))
    before = node_ids(scene)
    layer.apply_result(transform)
    np.testing.assert_allclose(volume_from_node(fixed).ijk_to_ras, OUTER @ pair[0].ijk_to_ras, atol=1e-9)
    assert misplacement(fixed, moving, pair) < 0.2
    assert layer.is_applied(transform)
    assert layer.why_withdrawn(transform) is None
    layer.take_off(transform)
    assert moving.GetParentTransformNode() is shared
    assert not layer.is_applied(transform)
    assert node_ids(scene) == before


def test_registering_a_sibling_leaves_the_volume_that_was_registered_first(scene, fixed, moving, pair):
    sibling = add_volume(scene, Volume(pair[1].array, INNER @ pair[1].ijk_to_ras))
    add_transform(scene, OUTER, moving, sibling)
    transforms = []
    for node in (moving, sibling):
        transforms.append(run(RegistrationJob(Inputs(fixed, node))))
        layer.apply_result(transforms[-1])
    assert [layer.why_withdrawn(transform) for transform in transforms] == [None, None]
    assert max(misplacement(fixed, node, pair) for node in (moving, sibling)) < 0.2


def test_registering_again_while_applied_reuses_the_nodes_and_gives_the_same(scene, fixed, moving, transform):
    layer.apply_result(transform)
    before, matrix = node_ids(scene), matrix_to_parent(transform)
    assert run(RegistrationJob(Inputs(fixed, moving), output=transform)) is transform
    np.testing.assert_allclose(matrix_to_parent(transform), matrix, atol=1e-3)
    assert node_ids(scene) == before


@pytest.mark.parametrize(
    "use", ["start", "start and parent", "start and output", "all three", "parent and output"]
)
def test_a_rough_alignment_counts_once_however_it_is_given(scene, fixed, pair, use):
    moving = add_volume(scene, Volume(pair[1].array, FAR @ pair[1].ijk_to_ras))
    rough = add_transform(scene, pair[2] @ rigid_matrix([2, 1, 0], [0, 0, 0.02]) @ np.linalg.inv(FAR))
    given = {role: role in use or use == "all three" for role in ("start", "parent", "output")}
    if given["parent"]:
        moving.SetAndObserveTransformNodeID(rough.GetID())
    nodes = {"initial": rough if given["start"] else None, "output": rough if given["output"] else None}
    layer.apply_result(
        run(RegistrationJob(Inputs(fixed, moving), RegistrationSettings(search=False), **nodes))
    )
    found = volume_from_node(moving).ijk_to_ras @ np.linalg.inv(pair[1].ijk_to_ras)
    assert rms_distance(found, pair[2], pair[1].corners / 2) < 0.2


def test_grey_stored_as_rgb_is_read_and_true_colour_is_refused(scene, fixed, moving, pair):
    rgb = np.repeat(pair[1].array[..., None], 3, axis=-1)
    moving.SetAndObserveImageData(image_from_array(rgb))
    np.testing.assert_array_equal(Inputs(fixed, moving).read("moving", None).array, pair[1].array)
    moving.SetAndObserveImageData(image_from_array(rgb * np.int16([1, 2, 1])))
    with pytest.raises(InputError, match=r"Moving.*3 values a voxel"):
        RegistrationJob(Inputs(fixed, moving))


def test_unusable_nodes_are_refused_by_name_and_change_nothing(scene, fixed, moving):
    above_fixed, points = add_transform(scene, INNER, fixed, name="Above"), add_points(scene, [[0, 0, 0]])
    nested = add_transform(scene, INNER, name="Nested")
    add_transform(scene, INNER, nested)
    warp = add_warp(scene)
    before = node_ids(scene)
    for inputs, options, message in [
        (Inputs(None, moving), {}, "fixed volume must be"),
        (Inputs(fixed, points), {}, "moving volume must be"),
        (Inputs(fixed, fixed), {}, "are the same"),
        (Inputs(fixed, moving), {"output": above_fixed}, '"Above" would move "Fixed"'),
        (Inputs(fixed, moving), {"output": nested}, "out of its parent"),
        (Inputs(fixed, moving), {"output": moving}, "must be a transform"),
        (Inputs(fixed, moving), {"initial": warp}, "not linear"),
        (Inputs(fixed, moving), {"initial": np.eye(4)}, "must be a transform"),
        (Inputs(fixed, moving), {"checks": Checks(moving)}, "point lists"),
        (Inputs(fixed, moving), {"checks": Checks(None, points, points)}, "same list"),
        (Inputs(fixed, moving), {"checks": Checks(None, points, None)}, "come in pairs"),
        (Inputs(fixed, moving, fixed_mask=points), {}, "A mask must be"),
    ]:
        with pytest.raises(InputError, match=message):
            run(RegistrationJob(inputs, **options))
    moving.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(InputError, match=r"not linear\. Harden"):
        RegistrationJob(Inputs(fixed, moving))
    assert node_ids(scene) == before


def test_a_cancel_or_an_edit_during_the_work_leaves_the_scene_as_it_was(scene, fixed, moving, registration):
    def cancel(_fraction, _message):
        raise Cancelled

    before, job = node_ids(scene), RegistrationJob(Inputs(fixed, moving))
    with pytest.raises(Cancelled):
        job.compute(cancel)
    arrayFromVolume(moving)[3, 4, 5] += 1
    with pytest.raises(InputError, match="during the registration"):
        job.store(registration)
    assert node_ids(scene) == before


def edit_voxel(scene, transform):
    node = transform.GetNodeReference("fixed")
    arrayFromVolume(node)[20, 30, 40] += 1
    arrayFromVolumeModified(node)


EDITS = {
    "fixed volume was edited": edit_voxel,
    "moving volume was moved": lambda _, transform: transform.GetNodeReference("moving").SetSpacing(1, 1, 3),
    "fixed volume was moved": lambda scene, t: add_transform(scene, INNER, t.GetNodeReference("fixed")),
    "fixed volume was changed": lambda scene, transform: add_warp(scene, transform.GetNodeReference("fixed")),
    "moving volume was deleted": lambda scene, transform: scene.RemoveNode(
        transform.GetNodeReference("moving")
    ),
    "The transform was changed": lambda _, transform: transform.Inverse(),
    "transform was changed after": lambda scene, transform: add_transform(scene, INNER, transform),
}


@pytest.mark.parametrize("reason", EDITS)
def test_an_edit_withdraws_the_result(scene, transform, reason):
    layer.apply_result(transform)
    EDITS[reason](scene, transform)
    with pytest.raises(InputError, match=reason):
        layer.current_registration(transform)


def test_a_nudge_of_a_hundredth_of_a_millimetre_withdraws_the_result_until_it_is_undone(transform, reopen):
    matrix = matrix_to_parent(transform)
    set_matrix_to_parent(transform, rigid_matrix([0.01, 0, 0], [0, 0, 0]) @ matrix)
    assert layer.why_withdrawn(reopen().GetFirstNodeByName("Moving to fixed"))
    set_matrix_to_parent(transform, matrix)
    assert layer.why_withdrawn(transform) is None


def test_hardening_keeps_the_result_and_is_never_applied_twice(scene, fixed, moving, transform, pair):
    points = pair[1].corners[:3] / 3
    landmarks = (add_points(scene, transform_points(pair[2], points)), add_points(scene, points))
    layer.judge(transform, Checks(None, *landmarks))
    layer.apply_result(transform)
    resampled = image_array(ResamplingJob(transform).compute())
    moving.HardenTransform()
    layer.apply_result(transform)
    assert layer.is_hardened(transform)
    assert layer.why_withdrawn(transform) is None
    assert misplacement(fixed, moving, pair) < 0.2
    assert layer.judge(transform, Checks(None, *landmarks)).landmark_errors.max() < 0.3
    np.testing.assert_allclose(image_array(ResamplingJob(transform).compute()), resampled, atol=0.1)


def test_landmarks_follow_the_moving_volume_and_a_wrong_one_spoils_the_verdict(scene, transform, pair):
    points = pair[1].corners[:3] / 3
    landmarks = (add_points(scene, transform_points(pair[2], points)), add_points(scene, points))
    checks = Checks(add_points(scene, [[31, -28, 14]]), *landmarks)
    errors = layer.judge(transform, checks, tolerance=2).landmark_errors
    layer.apply_result(transform)
    seen = [slicer.util.arrayFromMarkupsControlPoints(node, world=True) for node in landmarks]
    np.testing.assert_allclose(np.linalg.norm(seen[0] - seen[1], axis=1), errors, atol=1e-6)
    assert layer.judge(transform, checks, tolerance=2).verdict.reliable
    landmarks[1].SetNthControlPointPosition(1, *(points[1] + 3))
    layer.judge(transform, checks, tolerance=2)
    assert "Landmark pair 2" in layer.current_registration(transform).verdict.reasons[0]


def test_the_resampled_volume_lies_on_the_fixed_grid_and_never_overwrites_an_input(
    scene, fixed, moving, transform
):
    node = run(ResamplingJob(transform))
    np.testing.assert_allclose(volume_from_node(node).ijk_to_ras, volume_from_node(fixed).ijk_to_ras)
    air = arrayFromVolume(fixed) < 45
    assert np.quantile(arrayFromVolume(node)[air], 0.99) < 100
    assert run(ResamplingJob(transform)) is node
    for taken in (fixed, moving):
        with pytest.raises(InputError, match="would overwrite the input"):
            ResamplingJob(transform, taken)


def test_a_study_is_kept_with_its_result_drawn_and_dropped_by_a_new_one(
    fixed, moving, transform, registration, reopen
):
    study = run(StudyJob(transform, StudySettings(levels=2, trials=3)))
    again = reopen().GetFirstNodeByName("Moving to fixed")
    *charts, table = layer.draw_study(again, layer.stored_study(again), "rotation")
    plotted = slicer.util.arrayFromTableColumn(charts[1].GetPlotSeriesNode().GetTableNode(), "y")
    np.testing.assert_allclose(plotted, study.measured[:, 4])
    assert (len(charts), table.GetNumberOfRows()) == (5, 6)
    RegistrationJob(Inputs(fixed, moving), output=transform).store(registration)
    assert layer.stored_study(transform) is None
