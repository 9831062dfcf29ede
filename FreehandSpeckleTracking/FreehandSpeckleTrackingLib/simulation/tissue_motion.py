"""Tissue that moves by itself or under the probe's pressure. Places and directions are in frame mm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.simulation.probe import Probe
from ImagePoseLib.arrays import Array


@dataclass(frozen=True, eq=False)
class TissueMotion(ABC):
    """A fixed pattern of displacement, times one of `amounts` in each frame."""

    amounts: ArrayLike

    @abstractmethod
    def pattern(self, probe: Probe, points: Array) -> Array:
        """The (3, m) displacement of (3, m) points, per unit of amount."""

    def at(self, frame: int) -> "Move":
        return Move(self, float(np.asarray(self.amounts)[frame]))


class Move(NamedTuple):
    """A motion in one frame."""

    motion: TissueMotion
    amount: float

    def displacement(self, probe: Probe, points: Array) -> Array:
        return self.amount * self.motion.pattern(probe, points)

    def reach(self, probe: Probe) -> Array:
        """About the most mm along x, y and z by which tissue enters the beam, with some to spare."""
        x, y = np.meshgrid(*(np.linspace(0, 1.3 * size, 40) for size in probe.size))
        return np.abs(self.displacement(probe, np.array([x.ravel(), y.ravel(), 0 * x.ravel()]))).max(axis=1)


@dataclass(frozen=True, eq=False)
class Compression(TissueMotion):
    """`amounts` are strains: 0.1 brings the tissue a tenth nearer to the probe's face.

    bulge: the sideways stretch, over the strain; 0.5 keeps the volume.
    fading: mm of depth over which the strain falls to 1/e, as it does under a narrow probe.
    """

    bulge: float = 0.0
    fading: float = np.inf

    def pattern(self, probe: Probe, points: Array) -> Array:
        across, depth = points[0] - probe.face[0], np.maximum(points[1] - probe.face[1], 0)
        strain = np.exp(-depth / self.fading)
        rise = depth if np.isinf(self.fading) else self.fading * (1 - strain)
        return np.array([self.bulge * strain * across, -rise, 0 * depth])


@dataclass(frozen=True, eq=False)
class Sliding(TissueMotion):
    """Tissue below `depth` mm slides by `amounts` mm along `direction`, as organs do with breathing.

    shear: the thickness in mm over which the motion sets in.
    """

    depth: float = 8.0
    direction: tuple[float, float, float] = (0.0, 0.0, 1.0)
    shear: float = 0.5

    def pattern(self, probe: Probe, points: Array) -> Array:
        depth, _ = probe.to_beam(points[0], points[1])
        return np.outer(self.direction, np.clip((depth - self.depth) / self.shear + 0.5, 0, 1))


@dataclass(frozen=True, eq=False)
class Pulsation(TissueMotion):
    """An artery along z, at `centre` (x, y), widens by `amounts` mm and pushes the tissue aside."""

    centre: tuple[float, float] = (16.0, 16.0)
    radius: float = 3.0

    def pattern(self, probe: Probe, points: Array) -> Array:
        x, y = points[0] - self.centre[0], points[1] - self.centre[1]
        return np.array([x, y, 0 * x]) * (self.radius / np.maximum(x * x + y * y, self.radius**2))
