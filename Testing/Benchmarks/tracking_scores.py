"""How far a trajectory is from the truth, over its placed frames."""

from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space, pivot_of, steps_between
from ImagePoseLib.rigid import transform_points


class Score(NamedTuple):
    """In mm. GPE and LPE are TUS-REC's global and local pixel errors, on a grid over the image region."""

    path: float  # true distance moved along the frames' normals, whatever its direction
    net: float
    gpe: float  # mean error of the pixels' places relative to the first frame; the paper's mTRE
    lpe: float  # and relative to the frame before
    travel: float  # mean error of the distance moved along the normals
    length: float  # error of the net distance
    end: float  # error of the last frame's centre
    predicted_end: float = np.nan
    mahalanobis: float = np.nan
    reliable: bool = False

    @property
    def drift(self):
        return self.end / self.path


def score_poses(poses, truth, outline):
    truth, pivot = np.linalg.inv(truth[0]) @ truth, pivot_of(outline)
    pixels = in_space(
        np.stack(np.meshgrid(*np.linspace(outline.min(0), outline.max(0), 9).T), -1).reshape(-1, 2)
    )

    def pixel_error(found, true):
        return np.linalg.norm(
            transform_points(found, pixels) - transform_points(true, pixels), axis=-1
        ).mean()

    found, true = (steps_between(chain[:-1], chain[1:], pivot)[:, 2] for chain in (poses, truth))
    return Score(
        path=np.abs(true).sum(),
        net=true.sum(),
        gpe=pixel_error(poses[1:], truth[1:]),
        lpe=pixel_error(np.linalg.solve(poses[:-1], poses[1:]), np.linalg.solve(truth[:-1], truth[1:])),
        travel=np.abs((found - true).cumsum()).mean(),
        length=(found - true).sum(),
        end=np.linalg.norm(transform_points(poses[-1], pivot) - transform_points(truth[-1], pivot)),
    )


def score(path, true_poses):
    placed, pivot = np.flatnonzero(path.placed), pivot_of(path.outline)
    first, last = placed[[0, -1]]
    true_end = transform_points(np.linalg.solve(true_poses[first], true_poses[last]), pivot)
    error = transform_points(path.poses[last], pivot) - true_end
    return score_poses(path.poses[placed], true_poses[placed], path.outline)._replace(
        predicted_end=path.frame_error[last],
        mahalanobis=np.sqrt(error @ np.linalg.solve(path.point_covariance(last, [pivot[:2]])[0], error)),
        reliable=path.verdict.reliable,
    )
