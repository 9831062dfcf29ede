"""An endless cloud of point scatterers, made brick by brick as the beam reaches it."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.simulation.probe import Probe
from FreehandSpeckleTrackingLib.simulation.tissue import Tissue
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points

# One scatterer in each cell of 1.4 beam widths, with gamma-distributed power, has the contrast of
# fully developed speckle; scatterers placed freely would need five times as many.
_CELL_IN_WIDTHS = 1.4
_POWER_SHAPE = 2.5
_BRICK_CELLS = (8, 16, 1)
_PATTERNS = 1024
_BEAM_EDGE = 7.0  # |z / width| ** exponent beyond which 0.02% of a Gaussian beam's energy lies
_KEY_RANGE = 1 << 20
_TEXTURE_CELLS, _TEXTURE_CELLS_PER_LENGTH = 64, 3.0
_WALL_THICKNESS = 0.5  # mm


class Scatterers:
    """A brick's content depends only on the seed and its place, so a probe that returns sees it again."""

    def __init__(self, probe: Probe, tissue: Tissue, rng: np.random.Generator) -> None:
        self._probe, self._tissue = probe, tissue
        cell = _CELL_IN_WIDTHS * np.array([probe.lateral_width, probe.axial_width, probe.elevational_width])
        self._brick = cell * _BRICK_CELLS
        cells = np.indices(_BRICK_CELLS).reshape(3, 1, -1)
        shape = (_PATTERNS, cells.shape[-1])
        self._places = ((cells + rng.random((3, *shape))) * cell[:, None, None]).astype(np.float32)
        power = (1 - tissue.sparse_share) * rng.gamma(_POWER_SHAPE, 1 / _POWER_SHAPE, shape)
        chance = min(tissue.sparse_density * cell.prod(), 1.0)
        power += tissue.sparse_share / chance * rng.exponential(size=shape) * (rng.random(shape) < chance)
        # Mean power is one per cubic mm, whatever the cell.
        self._amplitudes = (tissue.echo * np.sqrt(power * cell.prod())).astype(np.float32)
        self._phases = rng.uniform(0, 2 * np.pi, shape).astype(np.float32)
        self._texture = _random_texture(tissue.texture, rng) if tissue.texture else None
        self._held_keys = np.empty(0, np.int64)
        self._held = np.empty((5, 0, shape[1]), np.float32)

    def near(self, pose: Array, margin: float, off_plane: float = 0.0) -> Array:
        """Rows x, y, z, amplitude and phase of what lies in the beam.

        That includes `margin` mm beside the image, and `off_plane` mm before and behind the beam.
        """
        bricks = self._bricks_in_beam(pose, margin, off_plane)
        keys = (bricks + _KEY_RANGE // 2) @ np.array([1, _KEY_RANGE, _KEY_RANGE**2])
        kept = np.isin(self._held_keys, keys, assume_unique=True)
        new = ~np.isin(keys, self._held_keys, assume_unique=True)
        self._held_keys = np.concatenate([self._held_keys[kept], keys[new]])
        self._held = np.concatenate(
            [self._held.compress(kept, 1), self._make(bricks[new], keys[new])], axis=1
        )
        return self._held.reshape(5, -1)

    def _bricks_in_beam(self, pose: Array, margin: float, off_plane: float) -> Array:
        probe = self._probe
        reach = _BEAM_EDGE ** (1 / probe.elevational_exponent)
        thickest = reach * probe.elevational_width_at(np.array([0, probe.depth])).max() + off_plane
        first = np.array([*(probe.border * np.array(probe.spacing) - margin), -thickest])
        extent = np.array([*(np.array(probe.size) + 2 * margin), 2 * thickest])
        corners = (
            transform_points(pose, first + extent * np.indices((2, 2, 2)).reshape(3, -1).T) // self._brick
        )
        low, high = corners.min(0).astype(int), corners.max(0).astype(int)
        bricks = np.indices(high - low + 1).reshape(3, -1).T + low
        x, y, z = (((bricks + 0.5) * self._brick - pose[:3, 3]) @ pose[:3, :3]).T
        half = self._brick / 2 @ np.abs(pose[:3, :3])
        depth, place = probe.to_beam(x, y)
        inside = np.clip(depth, 0, probe.depth)
        slack = margin + np.hypot(half[0], half[1])
        beside = (np.abs(place) - probe.face_length / 2) * probe.line_spread_at(inside)
        in_slab = np.abs(z) < reach * probe.elevational_width_at(inside) + half[2] + off_plane
        return bricks[in_slab & (np.abs(depth - inside) < slack) & (beside < slack)]

    def _make(self, bricks: Array, keys: Array) -> Array:
        mixed = _scramble(keys)
        place, amplitude, phase = ((mixed >> shift) % _PATTERNS for shift in (8, 24, 40))
        points = self._places[:, place] + (bricks * self._brick).T[:, :, None].astype(np.float32)
        amplitudes = self._amplitudes[amplitude] * self._brightness(points.reshape(3, -1)).reshape(
            points[0].shape
        )
        return np.stack([*points, amplitudes, self._phases[phase]])

    def _brightness(self, points: Array) -> Array:
        x, y, z = points
        gain = np.ones_like(x)
        for layer in self._tissue.layers:
            offset = (y - layer.height_at(x, z)) / float(layer.thickness)
            gain += (layer.echo - 1) * np.exp(-0.5 * np.minimum(offset * offset, 50))
        if self._texture is not None:
            # The shear keeps the table from repeating along any axis that a probe follows.
            u, v, w = (
                points
                * (_TEXTURE_CELLS_PER_LENGTH / np.array(self._tissue.texture_size, np.float32))[:, None]
            )
            cells = np.floor([u + 0.13 * w, v + 0.07 * w + 0.11 * u, w]).astype(np.int32) & (
                _TEXTURE_CELLS - 1
            )
            gain *= self._texture[tuple(cells)]
        for inclusion in self._tissue.inclusions:
            ball = inclusion.to_unit_ball.astype(np.float32) @ (
                points - np.array([inclusion.centre], np.float32).T
            )
            outside = (np.sqrt((ball * ball).sum(0)) - 1) * min(inclusion.radii)
            gain[outside <= _WALL_THICKNESS] *= inclusion.wall
            gain[outside <= 0] = inclusion.echo
        return gain


def _scramble(keys: Array) -> Array:
    """The SplitMix64 finaliser."""
    mixed = keys.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(1)).astype(np.int64)


def _random_texture(decibels: float, rng: np.random.Generator) -> Array:
    white = rng.standard_normal((_TEXTURE_CELLS,) * 3, np.float32)
    smooth = ndimage.gaussian_filter(white, _TEXTURE_CELLS_PER_LENGTH / 2**0.5, mode="wrap")
    return 10 ** (smooth * np.float32(decibels / 20 / smooth.std()))
