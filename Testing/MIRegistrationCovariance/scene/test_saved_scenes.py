from pathlib import Path

import numpy as np
import pytest

from ImagePoseLib import InputError, Volume
from ImagePoseLib.scene.volumes import volume_from_node
from MIRegistrationCovarianceLib import scene as layer
from MIRegistrationCovarianceLib.scene import Inputs, RegistrationJob
from Testing.scene_fixtures import add_points, add_transform, add_volume


def test_a_result_on_a_left_handed_sheared_volume_survives_renaming_and_reopening(
    scene, fixed, pair, registration, reopen
):
    flip_and_shear = np.array([[-1, 0, 0, 104], [0, 1, 0.01, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    moving = add_volume(scene, Volume(pair[1].array[..., ::-1], pair[1].ijk_to_ras @ flip_and_shear))
    transform = RegistrationJob(Inputs(fixed, moving)).store(registration)
    result = layer.judge(transform, layer.Checks(add_points(scene, [[1, 2, 3]])), tolerance=0.001)
    layer.apply_result(transform)
    layer.draw_errors(transform, result)
    for node in (fixed, moving, transform):
        node.SetName("Same näme")
    again = reopen().GetFirstNodeByClass("vtkMRMLLinearTransformNode")
    restored = layer.current_registration(again)
    assert restored.to_json() == result.to_json()
    assert not restored.verdict.reliable
    assert layer.is_applied(again)
    assert layer.latest_result(again.GetNodeReference("moving")) is again
    np.testing.assert_allclose(
        volume_from_node(again.GetNodeReference("moving")).centre, volume_from_node(moving).centre
    )
    count = again.GetScene().GetNumberOfNodes()
    layer.draw_errors(again, restored)
    assert again.GetScene().GetNumberOfNodes() == count


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": ', '"version": 99', "newer ImagePose"), ('"overlap": ', '"overlap": 1', "edited|JSON")],
)
def test_a_newer_or_edited_result_is_refused(transform, old, new, message):
    text = transform.GetNodeReference("registration")
    text.SetText(text.GetText().replace(old, new))
    with pytest.raises(InputError, match=message):
        layer.current_registration(transform)


def test_a_plain_transform_has_no_result(scene):
    with pytest.raises(InputError, match="holds no registration"):
        layer.current_registration(add_transform(scene, np.eye(4)))


def test_a_scene_of_the_first_format_version_still_opens(workspace):
    """The application saved it from a coarse copy of the sample. Never make it again."""
    workspace.load(Path(__file__).with_name("registration-v1.mrb"))
    transform = layer.latest_result(workspace.scene.GetFirstNodeByName("Moving"))
    result = layer.current_registration(transform)
    np.testing.assert_allclose(result.parameters, [9, -12, 6, 7, -5, 11], atol=1)
    assert result.verdict.reliable
    assert (result.settings.tolerance, len(result.targets), len(result.landmark_errors)) == (5, 1, 1)
    assert layer.is_applied(transform)
    assert layer.inputs_of(transform).fixed_mask.GetName() == "Box"
    assert layer.stored_study(transform).measured.shape == (2, 6)
    assert layer.draw_errors(transform, result) >= 1
