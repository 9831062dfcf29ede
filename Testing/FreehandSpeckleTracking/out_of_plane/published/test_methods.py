"""Calibration and the five methods on simulated scans."""

from dataclasses import replace

import numpy as np
import pytest

from FreehandSpeckleTrackingLib.errors import Untrackable
from FreehandSpeckleTrackingLib.geometry.pose_chain import IN_PLANE, OUT_OF_PLANE, pivot_of, steps_between
from FreehandSpeckleTrackingLib.out_of_plane.published.distances import pair_distances
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import measure
from FreehandSpeckleTrackingLib.out_of_plane.published.method import estimate
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel, fit_model
from FreehandSpeckleTrackingLib.settings import PUBLISHED_METHODS
from FreehandSpeckleTrackingLib.simulation import (
    Layer,
    Probe,
    Tissue,
    bone,
    freehand_path,
    simulate,
    stage_path,
)
from ImagePoseLib import Cancelled, InputError
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.versioned_json import dump_document, parse_document

PROBE = Probe(shape=(160, 160), noise=0.03)
TEXTURED = Tissue(texture=4, sparse_share=0.3)


def true_steps(sweep):
    return steps_between(sweep.poses[:-1], sweep.poses[1:], pivot_of(sweep.region.outline))


def model_of(sweep, poses=None):
    poses = sweep.poses if poses is None else poses
    return fit_model(sweep, sweep.region, poses, np.arange(len(sweep)), true_steps(sweep)[:, IN_PLANE])


def estimate_of(sweep, model, method="hyp-k2", progress=None):
    return estimate(sweep, model, np.arange(len(sweep)), true_steps(sweep)[:, IN_PLANE], method, progress)


def travel(result):
    return result.out_of_plane[:, 0].sum()


@pytest.fixture(scope="module")
def phantom():
    return simulate(PROBE, Tissue(), stage_path(120, 0.08), seed=1)


@pytest.fixture(scope="module")
def model(phantom):
    return model_of(phantom)


@pytest.fixture(scope="module")
def textured():
    return simulate(PROBE, TEXTURED, stage_path(50, 0.15), seed=2)


def test_calibration_recovers_the_compression_and_the_beams_widths_at_each_depth(model):
    depths = model.grid.centres_mm[model.patches, 1]
    assert model.compression == pytest.approx(255 / 60 * 10 / np.log(10), rel=0.05)
    for found, truth in [
        (model.lengths, PROBE.elevational_width_at(depths)),
        (model.features[:, 0] * 0.125, PROBE.axial_width),
        (model.features[:, 1] * 0.125, PROBE.lateral_width_at(depths)),
    ]:
        np.testing.assert_allclose((found / truth).reshape(7, 5).mean(axis=1), 0.95, atol=0.1)


def test_a_saved_model_gives_the_same_steps(model, phantom, textured):
    content = parse_document(dump_document("test", 1, model.to_dict()), "test", 1)
    loaded = PublishedModel.from_dict(content, phantom.region)
    np.testing.assert_allclose(estimate_of(textured, loaded)[0], estimate_of(textured, model)[0], atol=1e-9)


def test_a_tracked_sweep_of_tissue_with_missing_poses_calibrates_too(textured):
    sweep = simulate(PROBE, TEXTURED, freehand_path(140, 0.15, tilt=1, reversal=0.15, probe=PROBE), seed=3)
    poses = np.where((np.arange(140) % 11 == 0)[:, None, None], np.nan, sweep.poses)
    assert travel(estimate_of(textured, model_of(sweep, poses))) == pytest.approx(49 * 0.15, rel=0.1)


@pytest.mark.parametrize("frames, step", [(2, 0.1), (8, 0.1), (40, 0.0), (40, 0.002), (40, 2.0)])
def test_a_calibration_scan_that_is_short_still_or_fast_is_refused(frames, step):
    with pytest.raises(InputError, match="calibration scan"):
        model_of(simulate(PROBE, Tissue(), stage_path(frames, step)))


def test_a_blank_calibration_scan_is_refused(phantom):
    blank = replace(phantom, frames=np.full_like(phantom.frames, 9))
    with pytest.raises(InputError):
        fit_model(blank, phantom.region, phantom.poses, np.arange(120), np.zeros((119, 3)))


def test_adapting_to_the_medium_removes_most_of_the_phantom_models_bias(model, textured):
    measured = measure(
        textured, np.arange(50), model.grid, model.compression, np.zeros((49, 3)), (1, 2, 3), down_to=0
    )
    nominal, adapted = (
        np.nanmedian(pair_distances(model, measured, adapt=a).mean[2]) / 0.45 for a in (False, True)
    )
    assert nominal < 0.92
    assert adapted == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_each_method_measures_a_stage_scan_of_tissue(model, textured, method):
    result = estimate_of(textured, model, method)
    assert travel(result) == pytest.approx(49 * 0.15, rel=0.1)
    assert not result.reasons


def test_selection_rejects_the_long_pairs_that_bright_layers_shorten(model):
    layers = tuple(Layer(depth, echo=6, specular=8, waviness=0.05) for depth in (1.5, 7, 12.5, 18))
    sweep = simulate(PROBE, Tissue(layers=layers), stage_path(70, 0.2), seed=4)
    selected, unselected = (estimate_of(sweep, model, method) for method in ("hyp-k1", "nms"))
    assert abs(travel(selected) - 13.8) < abs(travel(unselected) - 13.8) / 2
    on_layer, clear = selected.patch_use.mean(axis=0).reshape(7, 5).mean(axis=1)[[2, 3]]
    assert on_layer < clear - 0.2
    assert "does not match" in unselected.reasons[0]


def test_tilt_and_yaw_are_recovered_with_their_signs(model):
    turn = np.outer(np.linspace(0, 1, 80), np.radians([8, -6, 0]))
    sweep = simulate(PROBE, Tissue(), stage_path(80, 0.12) @ rigid_matrix(np.zeros((80, 3)), turn), seed=5)
    found, truth = (
        estimate_of(sweep, model).out_of_plane.sum(axis=0),
        true_steps(sweep)[:, OUT_OF_PLANE].sum(axis=0),
    )
    np.testing.assert_allclose(np.degrees(found[1:]), np.degrees(truth[1:]), atol=2)


def test_a_drifting_hand_that_backs_up_is_followed_and_shadow_is_left_out(model):
    path = freehand_path(110, 0.15, tilt=1, reversal=0.2, probe=PROBE, seed=3)
    sweep = simulate(PROBE, replace(TEXTURED, inclusions=(bone((10, 15, 0), 4),)), path, seed=6)
    result = estimate_of(sweep, model)
    assert (
        np.abs(np.cumsum(result.out_of_plane[:, 0] - true_steps(sweep)[:, 2])).mean() < 0.6
    )  # it backs up 2.4 mm
    assert result.patch_use[:, 32].max() == 0
    assert result.patch_use[:, 7].mean() > 0.7


def test_tissue_so_dim_that_noise_lengthens_every_step_is_called_unreliable(model):
    result = estimate_of(simulate(PROBE, Tissue(echo=0.12), stage_path(60, 0.06), seed=7), model, "nn")
    assert travel(result) > 1.5 * 59 * 0.06
    assert result.reasons


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_run_backwards_at_either_end_is_doubted(model, order):
    travelled = np.cumsum(np.repeat([0.15, -0.15], [45, 15]))[::order]
    path = rigid_matrix(np.outer(travelled, (0, 0, 1)), np.zeros((60, 3)))
    result = estimate_of(simulate(PROBE, Tissue(), path, seed=8), model)
    assert travel(result) == pytest.approx(29 * 0.15, rel=0.1)
    assert "backwards" in result.reasons[0]


def test_steps_beyond_the_correlation_length_are_called_unreliable_and_far_beyond_it_refused(model):
    assert "too far" in estimate_of(simulate(PROBE, Tissue(), stage_path(30, 0.65)), model).reasons[0]
    with pytest.raises(Untrackable, match="more slowly"):
        estimate_of(simulate(PROBE, Tissue(), stage_path(30, 3.0)), model)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_two_frames_are_enough_for_a_step(model, textured, method):
    assert travel(estimate_of(textured.part(0, 2), model, method)) == pytest.approx(0.15, abs=0.04)


def test_the_scale_of_the_grey_levels_is_free_but_must_be_the_calibrations(model, phantom, textured):
    deep_phantom, deep = (
        replace(sweep, frames=sweep.frames * np.uint16(257)) for sweep in (phantom, textured)
    )
    expected = travel(estimate_of(textured, model))
    assert travel(estimate_of(deep, model_of(deep_phantom))) == pytest.approx(expected, rel=0.005)
    with pytest.raises(InputError, match="bit depth"):
        estimate_of(deep, model)


def test_progress_rises_and_can_cancel(model, textured):
    fractions = []
    estimate_of(textured, model, progress=lambda fraction, _: fractions.append(fraction))
    assert len(fractions) > 2 and fractions == sorted(fractions)

    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        estimate_of(textured, model, progress=cancel)
