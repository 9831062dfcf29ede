"""The part of a frame that holds echoes, and its image in beam space, where each column is a beam."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ImagePoseLib.arrays import Array


@dataclass(frozen=True)
class Fan:
    """Beams leave `apex` (x, y) at `angles` (radians from +y towards +x) and span `radii`. Frame mm."""

    apex: tuple[float, float]
    radii: tuple[float, float]
    angles: tuple[float, float]

    def to_polar(self, x: Array, y: Array) -> tuple[Array, Array]:
        across, down = x - self.apex[0], y - self.apex[1]
        return np.hypot(across, down), np.arctan2(across, down)

    def from_polar(self, radius: Array | float, angle: Array | float) -> Array:
        """(..., 2) frame mm."""
        return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=-1) + self.apex

    def contains(self, x: Array, y: Array) -> Array:
        radius, angle = self.to_polar(x, y)
        in_depth = (self.radii[0] <= radius) & (radius <= self.radii[1])
        return in_depth & (self.angles[0] <= angle) & (angle <= self.angles[1])


Box = tuple[int, int, int, int]

_ARC_POINTS = 33

# How far two sweeps of one geometry may differ. Set by trial on parts of the real recordings.
_PIXEL_SIZE_TOLERANCE = 0.01
_APEX_TOLERANCE = 0.05  # of the fan's outer radius
_ANGLE_TOLERANCE = np.radians(3)
_SIDE_TOLERANCE = 3, 0.03  # pixels, or this share of the width if that is more
_LEAST_OVERLAP = 0.5  # of the smaller region
_SPARSE, _WITHIN = 0.8, 0.95  # an unlit fan's echoes fill less of their box, and this share lies in the fan


@dataclass(frozen=True, eq=False)
class Region:
    """`box` is (left, top, right, bottom) pixels, ends exclusive; `fan` is None for a linear probe.

    `echoes` marks the frame pixels that are free of captions and borders; None means the whole box or fan.
    `cropped` says that the user limited the box, so its edges need not be the image's.
    `support` marks the frame pixels in which echoes were seen; it is not stored.
    """

    frame_shape: tuple[int, int]
    spacing: tuple[float, float]
    box: Box
    fan: Fan | None = None
    echoes: Array | None = None
    cropped: bool = False
    support: Array | None = None

    @property
    def crop(self) -> tuple[slice, slice]:
        """Indexes the box in a frame."""
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    @cached_property
    def mask(self) -> Array:
        """The frame pixels that hold echoes."""
        return self._whole if self.echoes is None else self._whole & self.echoes

    @property
    def drawn_on(self) -> Array:
        """The frame pixels whose echoes are hidden by annotations."""
        return self._whole & ~self.mask

    @cached_property
    def _whole(self) -> Array:
        mask = np.zeros(self.frame_shape, bool)
        rows, cols = np.ogrid[self.crop]
        mask[self.crop] = self.fan is None or self.fan.contains(
            cols * self.spacing[0], rows * self.spacing[1]
        )
        return mask

    @cached_property
    def outline(self) -> Array:
        """(m, 2) frame mm around the region, not closed."""
        left, top, right, bottom = self.box
        corners = np.array([(left, top), (right - 1, top), (right - 1, bottom - 1), (left, bottom - 1)])
        corners = corners * self.spacing
        if self.fan is None:
            return corners
        angles = np.linspace(*self.fan.angles, _ARC_POINTS)
        radii = np.linspace(*self.fan.radii, _ARC_POINTS)
        sides = [
            self.fan.from_polar(radii[0], angles),
            self.fan.from_polar(radii[1:-1], angles[-1]),
            self.fan.from_polar(radii[-1], angles[::-1]),
            self.fan.from_polar(radii[-2:0:-1], angles[0]),
        ]
        return np.clip(np.concatenate(sides), corners[0], corners[2])

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Of the beam-space image. A fan is sampled as finely as the frame at half its depth."""
        left, top, right, bottom = self.box
        if self.fan is None:
            return bottom - top, right - left
        spans = np.ptp(self.fan.radii), np.ptp(self.fan.angles)
        return int(spans[0] / self._polar_steps[0]) + 1, int(spans[1] / self._polar_steps[1]) + 1

    @cached_property
    def valid(self) -> Array:
        """The beam-space pixels that hold echoes."""
        return self.covered_by(self)

    def rectify(self, grey: Array) -> Array:
        """A frame as a new float32 image in beam space."""
        if self.fan is None:
            return grey[self.crop].astype(np.float32)
        return (self._resampler @ grey.astype(np.float32).ravel()).reshape(self.shape)

    def to_mm(self, rows: ArrayLike, cols: ArrayLike) -> Array:
        """(..., 2) frame mm of fractional beam-space indices."""
        rows, cols = np.broadcast_arrays(np.asarray(rows, float), np.asarray(cols, float))
        if self.fan is None:
            return np.stack([cols + self.box[0], rows + self.box[1]], axis=-1) * self.spacing
        radial, angular = self._polar_steps
        return self.fan.from_polar(self.fan.radii[0] + rows * radial, self.fan.angles[0] + cols * angular)

    def from_mm(self, xy: ArrayLike) -> tuple[Array, Array]:
        """Fractional beam-space (rows, cols) of (..., 2) frame mm."""
        x, y = np.moveaxis(np.asarray(xy, float), -1, 0)
        if self.fan is None:
            return y / self.spacing[1] - self.box[1], x / self.spacing[0] - self.box[0]
        (radius, angle), (radial, angular) = self.fan.to_polar(x, y), self._polar_steps
        return (radius - self.fan.radii[0]) / radial, (angle - self.fan.angles[0]) / angular

    def covered_by(self, other: "Region") -> Array:
        """The pixels of this beam space that hold echoes in another sweep of the same geometry."""
        return self.rectify(other.mask) > 0.999

    def mismatch(self, other: "Region") -> str | None:
        """Why a sweep with region `other` has another geometry than this calibrated one, or None."""
        if other.frame_shape != self.frame_shape:
            sizes = (f"{cols} x {rows}" for rows, cols in (other.frame_shape, self.frame_shape))
            return "its frames are {} pixels, not {}".format(*sizes)
        if not np.allclose(other.spacing, self.spacing, rtol=_PIXEL_SIZE_TOLERANCE):
            sizes = (f"{x:.4g} x {y:.4g}" for x, y in (other.spacing, self.spacing))
            return "its pixels are {} mm, not {}, so the depth or zoom differs".format(*sizes)
        if (self.fan is None) != (other.fan is None):
            if self._may_be_unlit(other) or other._may_be_unlit(self):
                return None
            shapes = ("rectangle", "fan") if other.fan is None else ("fan", "rectangle")
            return "its image is a {}, not a {}".format(*shapes)
        if self.fan is not None and other.fan is not None:
            if math.dist(self.fan.apex, other.fan.apex) > _APEX_TOLERANCE * self.fan.radii[1]:
                return "its fan has another apex, so the probe or the zoom differs"
            if np.abs(np.subtract(self.fan.angles, other.fan.angles)).min() > _ANGLE_TOLERANCE:
                return "its fan has another angle"
        elif not (self.cropped or other.cropped):
            # Poor contact can hide one side, but hardly both.
            moves = np.abs(np.subtract(self.box, other.box)[::2])
            if moves.min() > max(_SIDE_TOLERANCE[0], _SIDE_TOLERANCE[1] * self.shape[1]):
                return "its image has another width or place on the screen, so the probe or the depth differs"
        if (self.mask & other.mask).sum() < _LEAST_OVERLAP * min(self.mask.sum(), other.mask.sum()):
            return "its image lies in another part of the frame"
        return None

    def _may_be_unlit(self, fan: "Region") -> bool:
        """Whether this is a box only because its few echoes, which all lie in `fan`, show no outline."""
        if self.fan is not None or self.support is None:
            return False
        is_sparse = self.support[self.crop].mean() < _SPARSE
        return bool(is_sparse and fan._whole[self.support].mean() > _WITHIN)

    def to_dict(self) -> dict[str, Any]:
        fan = None if self.fan is None else asdict(self.fan)
        return {
            "frame_shape": self.frame_shape,
            "spacing": self.spacing,
            "box": self.box,
            "fan": fan,
            "cropped": self.cropped,
        }

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Region":
        fan = content["fan"] and Fan(**{name: tuple(pair) for name, pair in content["fan"].items()})
        rows, cols = map(int, content["frame_shape"])
        left, top, right, bottom = map(int, content["box"])
        return cls(
            (rows, cols),
            tuple(content["spacing"]),
            (left, top, right, bottom),
            fan,
            cropped=content["cropped"],
        )

    @property
    def _polar_steps(self) -> tuple[float, float]:
        assert self.fan is not None
        return self.spacing[1], 2 * self.spacing[0] / sum(self.fan.radii)

    @cached_property
    def _resampler(self) -> sparse.csr_array:
        """Bilinear weights from frame pixels to beam-space pixels; none for those outside the frame."""
        height, width = self.frame_shape
        x, y = (self.to_mm(*np.indices(self.shape)) / self.spacing).reshape(-1, 2).T
        inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        left, top = np.clip(x.astype(np.int32), 0, width - 2), np.clip(y.astype(np.int32), 0, height - 2)
        x, y = x - left, y - top
        weights = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], axis=1) * inside[:, None]
        pixels = (top * width + left)[:, None] + np.array([0, 1, width, width + 1], np.int32)
        starts = np.arange(0, pixels.size + 1, 4, dtype=np.int32)
        entries = weights.astype(np.float32).ravel(), pixels.ravel(), starts
        return sparse.csr_array(entries, shape=(len(x), height * width))
