"""A simulated medium. Its coordinates are those that the poses map to: x across, y down, z along."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Layer:
    """A bright sheet, such as fat or fascia, that persists from frame to frame."""

    depth: float  # y at x = z = 0
    thickness: float = 0.4  # standard deviation of its profile
    echo: float = 4.0  # amplitude of its speckle, over that around it
    specular: float = 0.0  # amplitude of its mirror echo at normal incidence, which has no speckle
    slope: tuple[float, float] = (0.0, 0.0)  # dy/dx and dy/dz
    waviness: float = 0.3  # mm

    def height_at(self, x: Array, z: Array) -> Array:
        waves = np.sin(0.21 * x + 0.09 * z + self.depth) + np.sin(0.16 * z - 0.08 * x + 3 * self.depth)
        return self.depth + self.slope[0] * x + self.slope[1] * z + self.waviness * waves


@dataclass(frozen=True)
class Inclusion:
    """An ellipsoid, or a tube if one radius is infinite."""

    centre: Triple
    radii: Triple
    rotation: Triple = (0.0, 0.0, 0.0)  # rotation vector in degrees
    echo: float = 0.05  # amplitude inside, over that around it
    wall: float = 1.0  # the same for its wall
    attenuation: float = 0.0  # dB per mm beyond the tissue's: a shadow, or enhancement if negative

    @property
    def volume(self) -> float:
        """Millilitres; infinite for a tube."""
        return 4 / 3 * math.pi * math.prod(self.radii) / 1000

    @property
    def to_unit_ball(self) -> Array:
        """The 3x3 matrix that takes offsets from the centre to where the surface has radius 1."""
        turn = Rotation.from_rotvec(self.rotation, degrees=True).as_matrix()
        return turn.T / np.array(self.radii)[:, None]

    def contains(self, points: ArrayLike) -> Array:
        return np.linalg.norm((np.asarray(points) - self.centre) @ self.to_unit_ball.T, axis=-1) <= 1

    def crossing(self, starts: Array, directions: Array) -> tuple[Array, Array]:
        """How far along each ray it begins, and the length of the ray inside it."""
        matrix = self.to_unit_ball.T
        start, direction = (starts - self.centre) @ matrix, directions @ matrix
        pace = np.maximum((direction**2).sum(-1), 1e-12)
        nearest = -(start * direction).sum(-1) / pace
        half = np.sqrt(np.maximum(nearest**2 - ((start**2).sum(-1) - 1) / pace, 0))
        entry = np.maximum(nearest - half, 0)
        return entry, np.maximum(nearest + half - entry, 0)


def cyst(centre: Triple, radii: Triple) -> Inclusion:
    """A dark ellipsoid with a brighter tail below it. Lengths are in mm."""
    return Inclusion(centre, radii, attenuation=-0.3)


def vessel(centre: Triple, radius: float, rotation: Triple = (0.0, 0.0, 0.0)) -> Inclusion:
    """A dark tube along z, until rotated, with a bright wall outside `radius`."""
    return Inclusion(centre, (radius, radius, math.inf), rotation, echo=0.08, wall=3.0)


def bone(centre: Triple, radius: float, rotation: Triple = (0.0, 0.0, 0.0)) -> Inclusion:
    """A tube along z, until rotated, with a bright surface and a full shadow."""
    return Inclusion(centre, (radius, radius, math.inf), rotation, echo=1.0, wall=8.0, attenuation=20.0)


@dataclass(frozen=True)
class Tissue:
    """The default is a speckle phantom: uniform, with fully developed speckle."""

    echo: float = 1.0  # RMS amplitude over the phantom's
    sparse_share: float = 0.0  # share of the echo's power that comes from a few strong scatterers
    sparse_density: float = 0.5  # of those, per cubic mm
    texture: float = 0.0  # dB; standard deviation of a smooth random change in brightness
    texture_size: Triple = (2.0, 0.6, 4.0)  # its correlation lengths in mm; fibres are long in z
    layers: tuple[Layer, ...] = ()
    inclusions: tuple[Inclusion, ...] = ()
    gel_gap: float = 0.0  # mm with no echo under the middle of the probe, and twice that at its ends
