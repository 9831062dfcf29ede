"""Fits a box or a fan to the pixels that hold echoes. Shadows dent their outline, so outer edges count."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.region import Box, Fan
from FreehandSpeckleTrackingLib.region_detection import thresholds
from ImagePoseLib.arrays import Array

_SIDE_ANGLES = np.radians(np.arange(3, 100, 0.5))  # from the vertical
_FEWEST_POINTS = 10  # on a line
_ROUNDING = 6.0  # degrees that the ends of a face may lose
_BEAMS = 32  # along which a fan's radii are measured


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


def fit_box(support: Array, stray: float = thresholds.STRAY) -> Box:
    _, lefts, rights = edge_profiles(support)
    _, tops, bottoms = edge_profiles(support.T)
    left, top = (int(np.percentile(edge, stray, method="lower")) for edge in (lefts, tops))
    right, bottom = (int(np.percentile(edge, 100 - stray, method="higher")) for edge in (rights, bottoms))
    return left, top, right + 1, bottom + 1


def fit_fan(support: Array, spacing: tuple[float, float]) -> Fan | None:
    """The fan that bounds the support, or None if that has neither diverging sides nor a curved face."""
    by_sides, both_long = _fan_from_sides(support, spacing)
    return by_sides if both_long else _fan_from_face(support, spacing) or by_sides


def _fan_from_sides(support: Array, spacing: tuple[float, float]) -> tuple[Fan | None, bool]:
    """The fan between two straight sides, and whether both are long enough to place its apex well."""
    rows, lefts, rights = edge_profiles(support)
    cols, tops, _ = edge_profiles(support.T)
    points = np.unique(np.c_[np.r_[lefts, rights, cols], np.r_[rows, rows, tops]], axis=0)
    # An edge cut by the frame or by the scanner's window says nothing about the beams.
    cut = (points[:, 0] <= lefts.min() + 1) | (points[:, 0] >= rights.max() - 1) | (points[:, 1] <= rows[0])
    xy, pixel = points[~cut] * spacing, max(spacing)
    if len(xy) < 2 * _FEWEST_POINTS:
        return None, False
    right, left = _outer_side(xy, pixel), _outer_side(xy * (-1, 1), pixel)
    shorter, longer = sorted((left.length, right.length))
    least = thresholds.SHORTEST_SIDE * np.sqrt(len(rows))
    lean, angle = np.degrees([abs(left.angle - right.angle), right.angle])
    if longer < least or shorter < least / 2 or lean > thresholds.MOST_LEAN:
        return None, False
    width = rights.max() - lefts.min()
    # These "sides" may be the skin curving away from a flat probe, or that probe's own face.
    is_boxy = np.mean(rights - lefts > 0.9 * width) > 0.6
    is_skin = angle > thresholds.SKIN_ANGLE and is_boxy and shorter < width / 3
    is_flat = angle > thresholds.FLAT_ANGLE and (is_boxy or len(rows) * spacing[1] > 0.7 * width * spacing[0])
    if is_skin or is_flat or min(left.angle, right.angle) < _SIDE_ANGLES[0]:
        return None, False
    normals = [(-np.cos(left.angle), -np.sin(left.angle)), (np.cos(right.angle), -np.sin(right.angle))]
    # The sides of a half circle are one line; the weak third equation then puts the apex in its middle.
    weak = 1e-3
    targets = left.offset, right.offset, weak * (lefts.min() + rights.max()) / 2 * spacing[0]
    apex = np.linalg.lstsq(np.array([*normals, (weak, 0)]), np.array(targets))[0]
    return _fan_around(support, spacing, apex, (-left.angle, right.angle)), bool(shorter >= least)


def _fan_from_face(support: Array, spacing: tuple[float, float]) -> Fan | None:
    """The fan of a convex probe whose sides are dark, from the arc of echoes just under its face."""
    cols, tops, _ = edge_profiles(support.T)
    upper = np.flatnonzero(tops <= tops.min() + len(support) // 10)
    middle = (upper[0] + upper[-1]) // 2
    first, last = middle - tops[middle::-1].argmin(), middle + tops[middle:].argmin()
    if last - first < 2 * _FEWEST_POINTS or np.ptp(cols) < thresholds.LEAST_SPREAD * (last - first):
        return None
    xy = np.c_[cols, tops][first : last + 1] * spacing
    on_arc, width = np.ones(len(xy), bool), thresholds.EDGE_WIDTH * max(spacing)
    for tolerance in np.array([8, 4, 2, 1, 1]) * width:
        *apex, constant = np.linalg.lstsq(
            np.c_[2 * xy, np.ones(len(xy))][on_arc], (xy**2).sum(axis=1)[on_arc]
        )[0]
        radius = np.sqrt(max(constant + np.dot(apex, apex), 0))
        on_arc = np.abs(np.linalg.norm(xy - apex, axis=1) - radius) <= tolerance
        if on_arc.mean() < thresholds.ON_ARC_SHARE / 2:
            return None
    ends = np.arctan2(*(xy[on_arc][[0, -1]] - apex).T)
    is_face = (
        np.degrees(min(-ends[0], ends[1])) > thresholds.LEAST_ARC and np.abs(ends).max() < _SIDE_ANGLES[-1]
    )
    if (
        on_arc.mean() < thresholds.ON_ARC_SHARE
        or not is_face
        or np.degrees(abs(ends.sum())) > thresholds.MOST_LEAN
    ):
        return None
    # The arc's ends are rounded off, so the angle is read just under them. Such probes are symmetric.
    angles = np.abs(ends).max() + np.radians(np.arange(0, _ROUNDING, 0.1))
    under = Fan((apex[0], apex[1]), (0, 0), (0, 0)).from_polar(
        radius + 4 * width, np.array([-angles, angles])
    )
    x, y = np.moveaxis(
        np.clip(np.rint(under / spacing).astype(int), 0, np.array(support.shape[::-1]) - 1), -1, 0
    )
    half = angles[support[y, x].cumprod(axis=1).sum(axis=1).max().clip(1) - 1]
    fan = _fan_around(support, spacing, np.array(apex), (-half, half))
    # A dent in the top of a rectangle can be round too, but then echoes lie beside its fan.
    beside = np.abs(fan.to_polar(cols * spacing[0], tops * spacing[1])[1]) > half + np.radians(_ROUNDING)
    return fan if beside.mean() < thresholds.STRAY / 100 else None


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
        near = xy[np.abs(xy @ (np.cos(angle), -np.sin(angle)) - offset) <= thresholds.EDGE_WIDTH * pixel]
        if len(near) < _FEWEST_POINTS:
            return _Side(angle, offset, 0)
        along = np.linalg.eigh(np.cov(near.T))[1][:, 1]
        angle = np.arctan2(*(along * np.sign(along @ (np.sin(angle), np.cos(angle)))))
        offset = near.mean(axis=0) @ (np.cos(angle), -np.sin(angle))
    return _Side(angle, offset, len(near) / max(abs(np.cos(angle)), np.sin(angle)))


def _fan_around(
    support: Array, spacing: tuple[float, float], apex: Array, angles: tuple[float, float]
) -> Fan:
    """The fan with this apex and these sides whose radii bound the support."""
    rows, cols = np.nonzero(support[:, ::2])
    x, y = (2 * spacing[0] * cols).astype(np.float32), (spacing[1] * rows).astype(np.float32)
    fan = Fan((float(apex[0]), float(apex[1])), (0, np.inf), (float(angles[0]), float(angles[1])))
    radius, angle = fan.to_polar(x, y)
    beam = np.clip((angle - fan.angles[0]) / np.ptp(angles) * _BEAMS, 0, _BEAMS - 1).astype(int)
    nearest, farthest = np.full(_BEAMS, np.inf, radius.dtype), np.zeros(_BEAMS, radius.dtype)
    np.minimum.at(nearest, beam, radius)
    np.maximum.at(farthest, beam, radius)
    seen = farthest > 0
    radii = (
        float(np.percentile(nearest[seen], thresholds.STRAY)),
        float(np.percentile(farthest[seen], 100 - thresholds.STRAY)),
    )
    return Fan(fan.apex, radii, fan.angles)
