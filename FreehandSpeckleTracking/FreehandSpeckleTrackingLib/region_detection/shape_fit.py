"""Fits a box or a fan to the pixels that hold echoes. Shadows dent their outline, so outer edges count."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.region import Box, Fan
from ImagePoseLib.arrays import Array

_SIDE_ANGLES = np.radians(np.arange(3, 100, 0.5))  # from the vertical
_EDGE_WIDTH = 1.5  # pixels either side of a line
_MOST_LEAN = np.radians(12)  # between the two sides' angles
_STRAY = 10  # percent of an edge that captions touching it may push outward


@dataclass(frozen=True)
class _Side:
    """The line x cos(angle) - y sin(angle) = offset in mm, seen along `length` pixels."""

    angle: float
    offset: float
    length: float


def edge_profiles(support: Array) -> tuple[Array, Array, Array]:
    """The rows that hold any pixel, and the first and last such column of each."""
    rows = np.flatnonzero(support.any(axis=1))
    return rows, support.argmax(axis=1)[rows], support.shape[1] - 1 - support[:, ::-1].argmax(axis=1)[rows]


def fit_box(support: Array, stray: float = _STRAY) -> Box:
    _, lefts, rights = edge_profiles(support)
    _, tops, bottoms = edge_profiles(support.T)
    left, top = (int(np.percentile(edge, stray, method="lower")) for edge in (lefts, tops))
    right, bottom = (int(np.percentile(edge, 100 - stray, method="higher")) for edge in (rights, bottoms))
    return left, top, right + 1, bottom + 1


def fit_fan(support: Array, spacing: tuple[float, float]) -> Fan | None:
    """The fan whose straight, diverging sides bound the support, or None if it has no such sides."""
    rows, lefts, rights = edge_profiles(support)
    cols, tops, _ = edge_profiles(support.T)
    points = np.unique(np.c_[np.r_[lefts, rights, cols], np.r_[rows, rows, tops]], axis=0)
    # An edge cut by the frame or by the scanner's window says nothing about the beams.
    cut = (points[:, 0] <= lefts.min() + 1) | (points[:, 0] >= rights.max() - 1) | (points[:, 1] <= rows[0])
    xy, pixel = points[~cut] * spacing, max(spacing)
    if len(xy) < 20:
        return None
    right, left = _outer_side(xy, pixel), _outer_side(xy * (-1, 1), pixel)
    shortest = 5 * np.sqrt(len(rows))  # half as long again as a round outline stays near its tangent
    if max(left.length, right.length) < shortest or min(left.length, right.length) < shortest / 2:
        return None
    if abs(left.angle - right.angle) > _MOST_LEAN or min(left.angle, right.angle) < _SIDE_ANGLES[0]:
        return None
    width = rights.max() - lefts.min()
    if right.angle > np.radians(55) and np.mean(rights - lefts > 0.9 * width) > 0.6:
        # Nearly a rectangle: these "sides" may be a flat probe's face, or the skin curving away from it.
        flat_top = right.angle > np.radians(83)
        if flat_top or min(left.length, right.length) < width / 3:
            return None
    return _fan_between(left, right, support, spacing)


def _outer_side(xy: Array, pixel: float) -> _Side:
    """The right-hand line with the most points on it and the fewest beyond it (a Hough transform)."""
    offsets = (xy / pixel) @ np.array([np.cos(_SIDE_ANGLES), -np.sin(_SIDE_ANGLES)])
    outermost, depth = offsets.max(axis=0), 64
    bins = np.minimum(outermost - offsets, depth).astype(int) + np.arange(len(_SIDE_ANGLES)) * (depth + 1)
    votes = np.bincount(bins.ravel(), minlength=len(_SIDE_ANGLES) * (depth + 1)).reshape(-1, depth + 1)
    beyond = np.pad(votes[:, :depth].cumsum(axis=1), ((0, 0), (3, 0)))
    score = (beyond[:, 3:] - beyond[:, :-3]) - 0.5 * beyond[:, :-3]
    best, inward = np.unravel_index(score.argmax(), score.shape)
    angle, offset = _SIDE_ANGLES[best], (outermost[best] - inward + 0.5) * pixel
    for _ in range(3):
        near = xy[np.abs(xy @ (np.cos(angle), -np.sin(angle)) - offset) <= _EDGE_WIDTH * pixel]
        if len(near) < 10:
            return _Side(angle, offset, 0)
        along = np.linalg.eigh(np.cov(near.T))[1][:, 1]
        angle = np.arctan2(*(along * np.sign(along @ (np.sin(angle), np.cos(angle)))))
        offset = near.mean(axis=0) @ (np.cos(angle), -np.sin(angle))
    return _Side(angle, offset, len(near) / max(abs(np.cos(angle)), np.sin(angle)))


def _fan_between(left: _Side, right: _Side, support: Array, spacing: tuple[float, float]) -> Fan:
    rows, cols = np.nonzero(support[:, ::2])
    x, y = (2 * spacing[0] * cols).astype(np.float32), (spacing[1] * rows).astype(np.float32)
    normals = np.array(
        [(-np.cos(left.angle), -np.sin(left.angle)), (np.cos(right.angle), -np.sin(right.angle))]
    )
    # The sides of a half circle are one line; the weak third equation then puts the apex in its middle.
    weak = 1e-3
    targets = left.offset, right.offset, weak * (x.min() + x.max()) / 2
    apex = np.linalg.lstsq(np.r_[normals, [(weak, 0)]], np.array(targets))[0]
    angles = (-float(left.angle), float(right.angle))
    fan = Fan((float(apex[0]), float(apex[1])), (0, np.inf), angles)
    radius, angle = fan.to_polar(x, y)
    beam = np.clip((angle - angles[0]) / np.ptp(angles) * 32, 0, 31).astype(int)
    nearest, farthest = np.full(32, np.inf, radius.dtype), np.zeros(32, radius.dtype)
    np.minimum.at(nearest, beam, radius)
    np.maximum.at(farthest, beam, radius)
    seen = farthest > 0
    radii = float(np.percentile(nearest[seen], _STRAY)), float(np.percentile(farthest[seen], 100 - _STRAY))
    return Fan(fan.apex, radii, angles)
