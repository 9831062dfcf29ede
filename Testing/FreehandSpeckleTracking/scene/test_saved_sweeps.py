import json

import pytest

from FreehandSpeckleTrackingLib import scene as nodes
from FreehandSpeckleTrackingLib.scene.outlines import OUTLINES, draw_outlines
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.scene.small_scans import KEPT_SCENE, reconstruct


def test_a_result_keeps_its_covariance_through_renaming_and_reopening(
    scene, reopen, frames, calibration, path
):
    for node in (reconstruct(frames, calibration), frames, calibration):
        node.SetName("Same näme")
    (volume,) = nodes.result_volumes(again := reopen())
    result = nodes.SweepResult(volume)
    assert result.why_withdrawn() is None
    assert result.trajectory.point_covariance(-1, [5, 5]) == pytest.approx(path.point_covariance(-1, [5, 5]))
    assert nodes.latest_result(again.GetNodeByID(frames.GetID())) is volume
    again.RemoveNode(volume.GetNodeReference(OUTLINES))
    assert (
        draw_outlines(volume, result.trajectory, result.first_frame_to_world).GetPolyData().GetNumberOfLines()
    )


@pytest.mark.parametrize("role", ["trajectory", "origin"])
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"version": ', '"version": 9', 1), "newer ImagePose"),
        (lambda text: text.replace("1.0", "2.0"), "edited or damaged"),
        (lambda text: text[:-40], "truncated"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(frames, calibration, role, edit, message):
    volume = reconstruct(frames, calibration, stop=20)
    assert nodes.SweepResult(volume).why_withdrawn() is None
    stored = volume.GetNodeReference(role)
    stored.SetText(edit(stored.GetText()))
    with pytest.raises(InputError, match=message):
        nodes.SweepResult(volume)


@pytest.mark.parametrize(
    "kept", sorted(KEPT_SCENE.parent.glob("sweep-version-*.mrb")), ids=lambda path: path.stem
)
def test_a_scene_of_each_format_still_measures_and_reconstructs(workspace, kept):
    workspace.load(kept)
    expected = json.loads(kept.with_suffix(".json").read_text())
    (volume,) = nodes.result_volumes(workspace.scene)
    result, line = nodes.SweepResult(volume), workspace.scene.GetFirstNodeByClass("vtkMRMLMarkupsLineNode")
    assert result.why_withdrawn() is None
    assert result.trajectory.length.interval == pytest.approx(expected["sweep"])
    assert nodes.measure_line(result, line).interval == pytest.approx(expected["line"])
    inputs = map(volume.GetNodeReference, ("sweep", "calibration"))
    again = nodes.SweepResult(reconstruct(*inputs, **result.options)).trajectory
    assert again.length.value == pytest.approx(result.trajectory.length.value, rel=0.1)
