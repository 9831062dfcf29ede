"""Frames resampled to a pixel size in millimetres, and split into octave bands of even contrast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.pose_chain import pivot_of, slide_basis
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.preprocessing import thresholds
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import blur, echo_weights
from ImagePoseLib.arrays import Array

BANDS = 3
_SIDE_MULTIPLE = 2**BANDS  # pixels, so that the coarsest band still has even sides
_CLEAR = 0.9  # share of the pixels under a filter that must hold echoes
_NEAR_FIELD = 0.15  # share of the depth in which a probe shows its own ringing, even in air


@dataclass(frozen=True, eq=False)
class BandGrid:
    """A region's beam space at a pixel size that depends on its size in mm, and not on the export's."""

    region: Region

    @cached_property
    def shape(self) -> tuple[int, int]:
        sides = self._sides_mm / np.sqrt(self._sides_mm.prod()) * thresholds.BAND_SIDE
        rows, cols = np.maximum(np.rint(sides / _SIDE_MULTIPLE), 3).astype(int) * _SIDE_MULTIPLE
        return int(rows), int(cols)

    @property
    def pixel_size(self) -> float:
        """In mm, at the middle of the image. Band k holds detail about 4 · 2^k pixels wide."""
        return float(np.sqrt((self._sides_mm / self.shape).prod()))

    @cached_property
    def to_motion(self) -> Array:
        """(3, 3): a step's (tx, ty, roll) from the content's shift down and across, and its shear.

        Shifts are in pixels. Shear is the change of the downward shift from one column to the next.
        """
        rows, cols = self.shape
        places = np.array([(rows / 2, cols / 4), (rows / 2, 3 * cols / 4)])
        per_pixel = np.stack(
            [self._mm(places + half) - self._mm(places - half) for half in np.eye(2) / 2], -1
        )
        left, right = -np.linalg.solve(
            per_pixel, slide_basis(self._mm(places), pivot_of(self.region.outline))
        )
        return np.linalg.inv(np.vstack([(left + right) / 2, (right[0] - left[0]) / (cols / 2)]))

    def resample(self, image: Array) -> Array:
        """The mean of a beam-space image over each of this grid's pixels."""
        down, across = self._means
        return (across @ (down @ image).T).T

    def pixels_at(self, points_xy: Array) -> tuple[Array, Array]:
        """The row and column that hold each of these (q, 2) frame mm."""
        places = (np.stack(self.region.from_mm(points_xy), axis=1) + 0.5) / self.region.shape * self.shape
        rows, cols = np.clip(places.astype(int), 0, np.array(self.shape) - 1).T
        return rows, cols

    def _mm(self, places: Array) -> Array:
        return self.region.to_mm(*(places / self.shape * self.region.shape - 0.5).T)

    @cached_property
    def _sides_mm(self) -> Array:
        middle = np.array(self.region.shape) / 2
        steps = self.region.to_mm(*(middle + np.eye(2)).T) - self.region.to_mm(*middle)
        return np.linalg.norm(steps, axis=1) * self.region.shape

    @cached_property
    def _means(self) -> list[sparse.csr_array]:
        matrices = []
        for old, new in zip(self.region.shape, self.shape, strict=True):
            edges, pixels = np.linspace(0, old, new + 1)[:, None], np.arange(old)
            overlap = np.maximum(np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels), 0)
            matrices.append(sparse.csr_array((overlap * new / old).astype(np.float32)))
        return matrices


@dataclass(frozen=True, eq=False)
class Bands:
    """images: each band's (n, rows, cols), of unit energy; each is half the size of the one before.
    echo: (n, rows, cols), 1 where there is tissue and 0 where there is none.
    filled, brightness: (n,), the share of the picture beyond the near field with echoes, and their level.
    """

    images: list[Array]
    echo: Array
    filled: Array
    brightness: Array


def band_masks(valid: Array) -> list[Array]:
    """Each band's weights, from the (n, rows, cols) share of each pixel that is free of graphics."""
    masks = []
    for _ in range(BANDS):
        valid = blur(valid, 2)
        masks.append(np.clip((valid - _CLEAR) / (1 - _CLEAR), 0, 1))
        valid = valid[:, ::2, ::2]
    return masks


def split_octaves(images: Array, masks: list[Array]) -> Bands:
    """Differences of Gaussians, each divided by its local RMS so that a few bright edges do not dominate."""
    tissue = np.quantile(
        images[:, ::4, ::4].reshape(len(images), -1), thresholds.BAND_TISSUE_QUANTILE, axis=1
    )
    sharp, bands, echoes = blur(images), [], []
    for mask in masks:
        smooth = blur(sharp, 3)
        detail = sharp - smooth
        energy = blur(detail * detail, 2)
        energy += thresholds.BAND_ENERGY_FLOOR * energy.mean(axis=(1, 2), keepdims=True) + TINY
        echoes.append(echo_weights(smooth, tissue) * mask)
        detail *= np.sqrt(echoes[-1] / energy)
        flat = detail.reshape(len(detail), -1)
        bands.append(detail / np.sqrt(np.vecdot(flat, flat) + TINY)[:, None, None])
        sharp = smooth[:, ::2, ::2]
    deep = np.s_[:, round(_NEAR_FIELD * images.shape[1]) :: 2, ::2]
    filled = echoes[0][deep].mean(axis=(1, 2))
    return Bands(
        bands, echoes[0], filled, (echoes[0][deep] * images[deep]).mean(axis=(1, 2)) / (filled + TINY)
    )
