"""Small simulated scans, and how wrong a trajectory is."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import chain_steps, pivot_of
from FreehandSpeckleTrackingLib.simulation import Layer, Probe, Tissue, simulate
from ImagePoseLib.rigid import transform_points
from Testing.Benchmarks.tracking_scores import score

PROBE = Probe(shape=(160, 176), noise=0.05)
TISSUE = Tissue(sparse_share=0.4, texture=3, layers=(Layer(5, specular=4), Layer(14, slope=(0.04, 0.02))))


def scan(path, seed=5, **scanner):
    return simulate(replace(PROBE, **scanner), TISSUE, path, seed=seed)


def blended_scan(seed):
    """A sliding sweep on a scanner that smooths its speckle and shows the mean of three frames."""
    steps = (
        np.tile((0.3, 0, 0.25, 0, 0, 0), (79, 1))
        * np.c_[np.sign(np.sin(np.arange(79) / 7)), np.ones((79, 5))]
    )
    tissue = replace(TISSUE, texture=6, texture_size=(1.0, 0.5, 2.0))
    sweep = simulate(replace(PROBE, smoothing=0.1), tissue, chain_steps(steps, np.zeros(3)), seed=seed)
    return with_frames(sweep, np.s_[:], ndimage.uniform_filter1d(sweep.frames, 3, axis=0))


def with_frames(sweep, which, frames):
    changed = sweep.frames.copy()
    changed[which] = frames
    return replace(sweep, frames=changed)


def selected(sweep, frames, *, timed=False):
    return replace(
        sweep,
        frames=sweep.frames[frames],
        poses=sweep.poses[frames],
        times=sweep.times[frames] if timed else None,
    )


def assert_close_and_honest(path, sweep, drift=0.06):
    result = score(path, sweep.poses)
    assert result.drift < drift
    assert result.mahalanobis < 3.5
    assert path.verdict.reliable, path.verdict.reasons


def true_length(sweep):
    first, last = transform_points(sweep.poses[[0, -1]], pivot_of(sweep.region.outline)[None])[:, 0]
    return np.linalg.norm(last - first)


def advance(path):
    return np.diff(path.profile()["displacement"][0])
