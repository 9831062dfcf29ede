"""The geometry of a curved or phased probe's image."""

from dataclasses import dataclass

import numpy as np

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
