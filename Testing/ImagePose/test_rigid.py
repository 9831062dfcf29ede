import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from ImagePoseLib.rigid import interpolate_poses, poses_at, rigid_matrix, rotation_vector


@given(st.integers(0, 1000), st.sampled_from([0, 1e-9, 1e-3, 1, 3, np.pi - 1e-7]))
def test_rotations_agree_with_scipy_at_every_angle(seed, angle):
    axes = np.random.default_rng(seed).normal(size=(2, 5, 3))
    vectors = angle * axes / np.linalg.norm(axes, axis=-1, keepdims=True)
    matrices = rigid_matrix(0, vectors)
    expected = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(2, 5, 3, 3)
    assert np.allclose(matrices[..., :3, :3], expected, rtol=0, atol=1e-14)
    assert np.allclose(rotation_vector(matrices), vectors, rtol=0, atol=1e-12)
    assert np.allclose(rotation_vector(matrices[0, 0]), vectors[0, 0], rtol=0, atol=1e-12)


def test_poses_are_interpolated_only_between_near_readings():
    turns = np.random.default_rng(0).normal(size=(4, 3)) / 2
    poses, times = rigid_matrix(np.outer([0, 10, 20, 90], [1, 0, 0]), turns), [0, 1, 2, 9]
    found = poses_at([-0.1, 0.25, 2, 5, 9, 9.1], poses, times, longest_gap=1.5)
    assert np.isnan(found[:, 0, 0]).tolist() == [True, False, False, True, False, True]
    assert np.allclose(found[1, :3, :3], Slerp(times, Rotation.from_rotvec(turns))(0.25).as_matrix())
    assert np.allclose(found[[1, 2, 4], 0, 3], [2.5, 20, 90])


def test_missing_poses_are_filled_from_their_neighbours():
    poses = rigid_matrix(np.outer(range(5), [0, 0, 1]), np.outer(range(5), [0.1, 0, 0]))
    holed = poses.copy()
    holed[[0, 2]] = np.nan
    assert np.allclose(interpolate_poses(holed), poses[[1, 1, 2, 3, 4]])
