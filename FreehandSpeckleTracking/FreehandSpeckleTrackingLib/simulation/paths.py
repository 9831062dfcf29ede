"""Probe paths. Each is (n, 4, 4) from frame mm to tissue mm, and starts at the identity."""

import numpy as np

from FreehandSpeckleTrackingLib.simulation.probe import Probe
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix

_PAUSE_FRAMES = 12


def stage_path(n: int, step: float) -> Array:
    """Equal steps of `step` mm along the frames' normal."""
    return rigid_matrix(np.outer(np.arange(n), (0, 0, step)), np.zeros((n, 3)))


def freehand_path(
    n: int,
    step: float = 0.15,
    *,
    speed_variation: float = 0.5,
    tilt: float = 3.0,
    drift: float = 1.0,
    pauses: int = 0,
    reversal: float = 0.0,
    tremor: float = 0.0,
    period: float = 60.0,
    probe: Probe | None = None,
    seed: int = 0,
) -> Array:
    """A hand's sweep along +z.

    Parameters
    ----------
    n : int
        The number of frames.
    step : float
        The usual mm a frame.
    speed_variation : float
        The share by which the speed strays, at most.
    tilt : float
        Degrees of tilt and of yaw about the middle of the face, at most. Roll is a third of that.
    drift : float
        The mm of sideways drift, at most. Drift in depth is half of that.
    pauses : int
        How often all motion stops for 12 frames.
    reversal : float
        The share of the frames (try 0.15) in which the probe backs up, once.
    tremor : float
        The standard deviation of a shake in each frame, in mm.
    period : float
        The motions wander over this many frames, up to four times as many.
    probe : Probe, optional
        Gives the middle of the face.
    seed : int
        Fixes the path.

    Returns
    -------
    (n, 4, 4) array
        From frame mm to tissue mm, starting at the identity.

    Examples
    --------
    >>> freehand_path(100, 0.2, pauses=1).shape
    (100, 4, 4)
    """
    rng = np.random.default_rng(seed)
    frame = np.arange(n)
    moving = np.ones(n)
    for middle in (np.arange(pauses) + rng.uniform(0.3, 0.7, pauses)) * n / max(pauses, 1):
        moving *= 1 - _plateau(frame, middle, _PAUSE_FRAMES + 4, 4)
    clock = np.cumsum(moving) - moving[0]
    periods, phases = period * 4 ** rng.random((6, 4, 1)), rng.uniform(0, 2 * np.pi, (6, 4, 1))
    periods[2] /= 2  # speed changes sooner than grip
    waves = (periods * np.sin(2 * np.pi * clock / periods + phases)).sum(1)
    waves -= np.where(np.arange(6)[:, None] == 2, waves.mean(1, keepdims=True), waves[:, :1])
    waves /= np.maximum(np.abs(waves).max(1, keepdims=True), 1e-9)
    speed = step * moving * (1 + speed_variation * waves[2])
    turn = rng.uniform(0.35, 0.65) * n
    if reversal:
        speed *= 1 - 2 * _plateau(frame, turn, reversal * n, min(10, reversal * n))
    shift = np.stack([drift * waves[0], drift / 2 * waves[1], np.cumsum(speed) - speed[0]], axis=-1)
    shift[1:] += tremor * rng.standard_normal((n - 1, 3))
    poses = rigid_matrix(shift, np.radians(tilt) * waves[3:].T * (1, 1, 1 / 3))
    return _about_the_face(poses, probe)


def turning_path(
    n: int, travel: float, *, spin: float = 0.0, tilt: float = 0.0, probe: Probe | None = None
) -> Array:
    """`travel` mm along +z in all, while the probe turns steadily about the middle of its face.

    `spin` is the whole turn about the central beam and `tilt` that about the face's long axis, in degrees.
    """
    share = np.linspace(0, 1, n)
    turns = np.outer(share, np.radians([tilt, spin, 0]))
    return _about_the_face(rigid_matrix(np.outer(share, (0, 0, travel)), turns), probe)


def _about_the_face(poses: Array, probe: Probe | None) -> Array:
    pivot = np.array([*(probe or Probe()).face, 0])
    poses[:, :3, 3] += pivot - poses[:, :3, :3] @ pivot
    return poses


def _plateau(frame: Array, middle: float, width: float, ramp: float) -> Array:
    """1 around `middle` and 0 far from it; `width` is measured at half height."""
    return 0.5 + 0.5 * np.sin(np.pi * np.clip((width / 2 - np.abs(frame - middle)) / ramp, -0.5, 0.5))
