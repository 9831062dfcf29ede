import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from FreehandSpeckleTrackingLib import Sweep, compound
from FreehandSpeckleTrackingLib.compounding import thresholds
from FreehandSpeckleTrackingLib.compounding.preview import GrowingVolume
from ImagePoseLib import Cancelled, InputError
from ImagePoseLib.rigid import rigid_matrix, transform_points
from Testing.FreehandSpeckleTracking.screens import a_fan, fan_mask, in_box, speckle, write

CENTRE, RADIUS = np.array([10.0, 8.0, 7.0]), 4.0


def straight(depths):
    return rigid_matrix(np.outer(depths, (0, 0, 1)), np.zeros((len(depths), 3)))


def wandering(count, seed=0):
    phase = np.linspace(0, 1, count)[:, None]
    waves = np.sin(5 * phase + np.random.default_rng(seed).uniform(0, 6, 6))
    return rigid_matrix(waves[:, :3] + phase * (0, 0, 16), 0.08 * waves[:, 3:])


def scan_ball(poses, spacing=(0.2, 0.2), shape=(80, 100)):
    """A ball of 200 in tissue of 60, with a little noise."""
    rows, cols = np.indices(shape).reshape(2, -1)
    points = transform_points(poses, np.c_[cols * spacing[0], rows * spacing[1], 0 * rows])
    frames = 60 + 140 * np.clip(0.5 + (RADIUS - np.linalg.norm(points - CENTRE, axis=-1)) / 0.6, 0, 1)
    frames += np.random.default_rng(0).normal(0, 4, frames.shape)
    return Sweep(frames.reshape(-1, *shape).round().astype(np.uint8), spacing)


def assert_holds_the_ball(volume, world=None, tolerance=0.02):
    points = transform_points(volume.ijk_to_ras, np.argwhere(volume.array > 130)[:, ::-1])
    centre = CENTRE if world is None else transform_points(world, CENTRE)
    assert np.linalg.norm(points.mean(axis=0) - centre) < 0.05
    assert len(points) * volume.spacing.prod() == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=tolerance)


PATHS = {
    "dense": straight(np.arange(0, 14, 0.04)),
    "sparse": straight(np.arange(0, 14, 0.7)),
    "backwards": straight(np.arange(14, 0, -0.2)),
    "pause and reversal": straight(
        np.r_[np.arange(0, 8, 0.2), [8] * 30, np.arange(8, 5, -0.3), np.arange(5, 14, 0.2)]
    ),
    "freehand": wandering(70),
    "quarter turn": rigid_matrix(np.zeros((120, 3)), np.outer(np.linspace(0, np.pi / 2, 120), (1, 0, 0))),
}


@pytest.mark.parametrize("poses", PATHS.values(), ids=PATHS)
def test_a_ball_keeps_its_place_and_volume(poses):
    assert_holds_the_ball(compound(scan_ball(poses), poses))


@given(st.integers(0, 1000), st.floats(0.12, 0.5), st.floats(0.15, 0.25))
def test_geometry_holds_for_any_voxel_size_pixel_shape_and_world(seed, voxel_size, row_spacing):
    poses = wandering(50, seed)
    world = rigid_matrix(*np.random.default_rng(seed).normal(0, (100, 1), (3, 2)).T)
    volume = compound(scan_ball(poses, (0.2, row_spacing), (100, 100)), world @ poses, voxel_size=voxel_size)
    assert np.allclose(volume.spacing, voxel_size)
    assert_holds_the_ball(volume, world, 0.03)


@pytest.mark.parametrize("mode", ["mean", "maximum"])
@pytest.mark.parametrize("poses", PATHS.values(), ids=PATHS)
def test_the_scanned_space_has_no_holes(poses, mode):
    scanned = compound(scan_ball(poses), poses, mode=mode, voxel_size=0.3).array > 0
    assert not (ndimage.binary_closing(scanned, iterations=2) & ~ndimage.binary_dilation(scanned)).any()
    assert np.array_equal(ndimage.binary_fill_holes(scanned), scanned)


def test_frames_one_voxel_apart_come_back_unchanged():
    frames = speckle(12, (64, 80)).clip(1)
    volume = compound(Sweep(frames, 0.2), straight(np.arange(12) * 0.2))
    assert volume.array.dtype == np.uint8
    assert np.array_equal(volume.array, frames)
    assert np.allclose(volume.ijk_to_ras, np.diag([0.2, 0.2, 0.2, 1]))


@pytest.mark.parametrize(("mode", "expected"), [("mean", 100), ("maximum", 150)])
def test_frames_in_one_place_are_averaged_or_the_brightest_is_kept(mode, expected):
    frames = np.full((2, 32, 32), 50, np.uint8)
    frames[1] = 150
    assert (compound(Sweep(frames, 0.2), straight([0, 0]), mode=mode).array == expected).all()


def test_the_maximum_keeps_a_single_bright_pixel():
    frames = speckle(40, (64, 80), gain=80)
    frames[17, 31, 41] = 255
    assert compound(Sweep(frames, 0.2), wandering(40), mode="maximum", voxel_size=0.6).array.max() == 255


def test_a_short_gap_is_interpolated_and_a_jump_is_left_empty():
    frames = np.repeat(np.array([100, 100, 100, 200, 200, 200, 200], np.uint8), 32 * 32).reshape(7, 32, 32)
    column = compound(Sweep(frames, 0.2), straight([0, 0.5, 1, 3, 3.5, 15, 15.5]), voxel_size=0.5).array[
        :, 5, 5
    ]
    assert column[:8].tolist() == [100, 100, 100, 125, 150, 175, 200, 200]
    assert not column[8:30].any() and (column[30:] == 200).all()


def test_frames_without_a_pose_are_left_out():
    poses = wandering(70)
    sweep = scan_ball(poses)
    sweep.frames[[0, 30, 31]] = 255
    poses[[0, 30, 31]] = np.nan
    assert_holds_the_ball(compound(sweep, poses))


@pytest.mark.parametrize("mode", ["mean", "maximum"])
def test_captions_borders_and_doppler_stay_out(mode):
    grey = in_box(speckle(gain=90), (60, 20, 262, 230), border=200)
    write(grey, (5, 3), "Patient 0001"), write(grey, (100, 100), "LIVER")
    frames = np.repeat(grey[..., None], 3, axis=3)
    frames[8:16, 150:180, 100:140] = 255, 230, 0
    volume = compound(Sweep(frames, 0.2), straight(np.arange(24) * 0.1), mode=mode)
    assert 100 < volume.array.max() < 170
    assert np.allclose(volume.corners.min(axis=0)[:2], (12, 4), atol=0.3)


def test_a_ruler_mark_leaves_no_dark_tunnel():
    frames = speckle()
    frames[:, 100:102, 200:206] = 255
    array = compound(Sweep(frames, 0.1), straight(np.arange(24) * 0.2)).array
    assert array.mean(axis=0).min() > 50 and array.mean(axis=0).max() < 180


def test_a_fan_is_as_bright_at_its_edge_and_empty_outside():
    inside = fan_mask(a_fan((160, -80), (100, 300), 25))
    frames = np.where(inside, speckle(), 20).astype(np.uint8)
    volume = compound(Sweep(frames, 0.2), straight(np.arange(24) * 0.4), voxel_size=0.4)
    level = volume.array.mean(axis=0)
    assert level[level > 0].min() > 115
    assert (level > 0).sum() * 0.16 == pytest.approx(inside.sum() * 0.04, rel=0.02)


@pytest.mark.parametrize("mode", ["mean", "maximum"])
def test_deep_and_negative_values_keep_their_scale(mode):
    frames, poses = speckle(8, (64, 80)).clip(1), straight(np.arange(8) * 0.2)
    for stored in (frames.astype(">u2") * 250, frames / 4 - 70, frames.astype(np.int16) - 300):
        assert np.allclose(compound(Sweep(stored, 0.2), poses, mode=mode).array, stored, atol=1e-3)


@given(st.integers(0, 1000))
def test_fine_pixels_are_kept_along_the_frames_axes_in_any_world(seed):
    frames = speckle(30, (200, 120), gain=80).clip(1, 150)
    frames[:, 100::4] += 100  # lines that only the frames' own pixels resolve
    world = rigid_matrix(*np.random.default_rng(seed).normal(0, (100, 1), (3, 2)).T)
    poses = world @ rigid_matrix(np.outer(np.arange(30), (0.03, 0, 0.25)), np.zeros((30, 3)))
    volume = compound(Sweep(frames, (0.04, 0.05), box=(0, 0, 120, 200)), poses)
    assert np.allclose(volume.ijk_to_ras[:3, :3], world[:3, :3] * (0.04, 0.05, 0.25))
    profile = volume.array[:, 100:, 30:110].mean(axis=(0, 2))
    assert profile[::4].mean() - profile[1::4].mean() == pytest.approx(100, abs=3)


def test_a_volume_that_would_be_too_large_gets_coarser_pixels(monkeypatch):
    monkeypatch.setattr(thresholds, "USUAL_VOXELS", 200_000)
    volume = compound(scan_ball(PATHS["dense"]), PATHS["dense"])
    assert volume.array.size <= 200_000 and np.allclose(volume.spacing[:2], 0.4)
    assert_holds_the_ball(volume, tolerance=0.03)


@pytest.mark.parametrize("mode", ["mean", "maximum"])
@pytest.mark.parametrize("turn", [0, 30, 90, 180])
def test_two_sweeps_that_each_see_part_of_a_ball_make_one_volume(turn, mode):
    about_the_ball = rigid_matrix(np.zeros(3), np.radians([0, turn, 0]))
    about_the_ball[:3, 3] = CENTRE - about_the_ball[:3, :3] @ CENTRE
    first = straight(np.arange(0, 8, 0.2))
    second = about_the_ball @ straight(np.arange(0, 14, 0.3))
    sweeps = [scan_ball(first), scan_ball(second, (0.25, 0.25), (64, 80))]
    volume = compound(sweeps, [first, second], mode=mode)
    assert_holds_the_ball(volume, tolerance=0.02 if mode == "mean" else 0.08)


def test_where_two_sweeps_overlap_they_are_averaged():
    dim, bright = (Sweep(np.full((10, 32, 32), level, np.uint8), 0.2) for level in (50, 150))
    poses = straight(np.arange(15) * 0.2)
    column = compound([dim, bright], [poses[:10], poses[5:]]).array[:, 9, 9]
    assert column.tolist() == [50] * 5 + [100] * 5 + [150] * 5


def test_each_sweep_needs_its_own_poses():
    sweep = Sweep(speckle(6, (64, 80)), 0.2)
    with pytest.raises(InputError, match="Each sweep needs its own poses"):
        compound([sweep, sweep], straight(range(6)))


@pytest.mark.parametrize("stored", [np.uint8, np.int16, np.float32])
def test_black_echoes_differ_from_what_was_not_scanned(stored):
    frames = speckle(8, (64, 80)).astype(stored)
    frames[:, 20:40, 20:40] = 0
    volume = compound(Sweep(frames, 0.2), straight([0, 0.2, 0.4, 0.6, 10, 10.2, 10.4, 10.6]))
    assert volume.modality == "US"
    assert (volume.array[:4] > 0).all() and not volume.array[5:49].any()
    assert volume.array[:4, 20:40, 20:40].max() <= 1


@pytest.mark.parametrize("way", [1, -1])
def test_the_preview_grows_around_the_ball(way):
    poses = rigid_matrix(np.outer(np.linspace(0, 1, 50), (1.5, -1, 14))[::way], np.zeros((50, 3)))
    sweep = scan_ball(poses)
    growing = GrowingVolume(sweep.region)
    for frame, pose in zip(sweep.frames, poses, strict=True):
        growing.add(frame, pose)
    volume = growing.volume()
    points = transform_points(volume.ijk_to_ras, np.argwhere(volume.array > 130)[:, ::-1])
    assert np.linalg.norm(points.mean(axis=0) - CENTRE) < 0.2
    assert len(points) * volume.spacing.prod() == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.03)


def test_the_preview_of_a_long_sweep_stays_small_and_leaves_gaps_empty():
    sweep = Sweep(speckle(4).clip(1), 0.2)
    growing = GrowingVolume(sweep.region)
    for pose in straight([*range(100), np.nan, *range(200, 400)]):
        growing.add(sweep.frames[0], pose)
    volume = growing.volume()
    depths = volume.ijk_to_ras[2, 3] + volume.spacing[2] * np.flatnonzero(volume.array.any(axis=(1, 2)))
    assert volume.array.size <= 2_000_000
    assert np.allclose([depths[0], np.diff(depths).max(), depths[-1]], [0, 101, 399], atol=2.5)


def test_threads_and_blocks_do_not_change_the_volume(monkeypatch):
    poses = wandering(70)
    arrays = []
    for threads in ("1", "5"):
        monkeypatch.setenv("IMAGEPOSE_THREADS", threads)
        arrays.append(compound(scan_ball(poses), poses).array)
    assert np.array_equal(*arrays)


def test_memory_is_the_volume_and_a_fixed_amount():
    poses = straight(np.arange(0, 14, 0.7))
    sweep = scan_ball(poses)
    tracemalloc.start()
    volume = compound(sweep, poses, voxel_size=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert volume.array.size > 30e6
    assert peak < volume.array.nbytes + 150e6


@pytest.mark.parametrize(
    ("poses", "settings", "cause"),
    [
        (straight(range(6)), {"voxel_size": 0.001}, "output voxels are more than the limit"),
        (straight(range(6)), {"voxel_size": 1e-320}, "output voxels are more than the limit"),
        (straight(np.arange(6) * 1e12), {}, "output voxels are more than the limit"),
        (straight(range(5)), {}, "5 poses for 6 frames"),
        (np.full((6, 4, 4), np.nan), {}, "No frame has a pose"),
        (straight(range(6)), {"mode": "median"}, "mode must be"),
    ],
)
def test_impossible_requests_are_refused(poses, settings, cause):
    with pytest.raises(InputError, match=cause):
        compound(Sweep(speckle(6, (64, 80)), 0.2), poses, **settings)


def test_progress_ends_at_one_and_can_cancel():
    sweep, poses, seen = Sweep(speckle(6, (64, 80)), 0.2), straight(range(6)), []
    compound(sweep, poses, progress=lambda fraction, _: seen.append(fraction))
    assert seen == sorted(seen) and seen[-1] == 1

    def cancel(fraction, _):
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        compound(sweep, poses, progress=cancel)
