"""The geometry of a curved or phased probe's image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array


@dataclass(frozen=True)
class Fan:
    """Beams leave `apex` (x, y) at `angles` (radians from +y towards +x) and span `radii`. Frame mm."""

    apex: tuple[float, float]
    radii: tuple[float, float]
    angles: tuple[float, float]

    def to_polar(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        across, down = np.subtract(x, self.apex[0]), np.subtract(y, self.apex[1])
        return np.hypot(across, down), np.arctan2(across, down)

    def from_polar(self, radius: ArrayLike, angle: ArrayLike) -> Array:
        """(..., 2) frame mm."""
        return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=-1) + self.apex

    def contains(self, x: ArrayLike, y: ArrayLike) -> Array:
        radius, angle = self.to_polar(x, y)
        in_depth = (self.radii[0] <= radius) & (radius <= self.radii[1])
        return in_depth & (self.angles[0] <= angle) & (angle <= self.angles[1])
