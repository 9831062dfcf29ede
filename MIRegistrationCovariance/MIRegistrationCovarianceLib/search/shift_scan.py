"""How well the edges line up at every shift of a pose, against what chance gives on this pair.

Each image becomes a field of edge orientations, which ignores contrast and its sign. The two fields are
correlated at all shifts at once by FFT. Nearly all shifts are wrong, so their scatter is the null
distribution, and the height of a peak over that scatter is its significance.
"""

import numpy as np
from scipy import fft, ndimage

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib.image.grid import apply_operators
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.linalg import TINY, times
from MIRegistrationCovarianceLib.image.sampling import moving_average
from MIRegistrationCovarianceLib.metric.mutual_information import read
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.transform.pose import Pose

_MEDIAN_PER_DEVIATION = 0.6745  # of the size of a Gaussian variable


class ShiftScan:
    """The sampled image's field is held on a lattice, along whose axes the shifts run."""

    def __init__(self, pyramid: Pyramid) -> None:
        self._pyramid = pyramid
        self._grids = [channels[0] for channels in pyramid.local_levels["fine"].channels]
        grid = self._grids[0]
        width = np.cbrt(((grid.size - 1) * grid.spacing).prod())
        steps = (
            max(width / thresholds.LATTICE_POINTS, thresholds.FINEST_LATTICE * pyramid.voxel_size)
            / grid.spacing
        )
        self._lattice = grid.to_ras @ np.diag([*steps, 1])
        self._shape = ((grid.size - 1) / steps + 1).astype(int)[::-1]
        self._reach = thresholds.LARGEST_SHIFT
        self._padded = [fft.next_fast_len(int(length) + 2 * self._reach, real=True) for length in self._shape]
        self._spectra = self._transform(self._orientations(0, self._lattice, self._shape)).conj()
        self._amplitudes = _amplitudes(self._spectra)

    def peaks(self, pose: Pose, scores: Array) -> list[Pose]:
        """The best shift of a pose by its `significances`, then any rivals, as repeating anatomy has."""
        least = max(thresholds.RIVAL_PEAK * scores.max(), thresholds.CHANCE_SIGNIFICANCE)
        is_peak = (scores == ndimage.maximum_filter(scores, thresholds.PEAK_WIDTH)) & (scores >= least)
        places = np.argwhere(is_peak)[np.argsort(-scores[is_peak])[: thresholds.STRUCTURAL_RIVALS]]
        shifts = (places[:, ::-1] - self._reach) @ self._lattice[:3, :3].T
        return [
            pose.placed(pose.sampled_to_interpolated @ rigid_matrix(shift, (0, 0, 0))) for shift in shifts
        ]

    def significances(self, pose: Pose) -> Array:
        """How well the edges line up at a cube of shifts about a pose, in deviations of chance."""
        corner = rigid_matrix((-self._reach,) * 3, (0, 0, 0))
        lattice = pose.sampled_to_interpolated @ self._lattice @ corner
        spectra = self._transform(self._orientations(1, lattice, self._shape + 2 * self._reach))
        products = self._spectra * spectra
        # Whitening. A flat back or the grain of a limb puts its power in a few frequencies, matches at whole
        # planes of shifts, and would otherwise make up most of the null's scatter.
        powers = self._amplitudes * _amplitudes(spectra)
        whitened = products[:-1].sum(axis=0) / (1 + powers / (thresholds.WHITENING * powers.mean() + TINY))
        shifts = (slice(None), *[slice(2 * self._reach + 1)] * 3)
        sums, variances = fft.irfftn(np.array([whitened, products[-1]]), self._padded)[shifts]
        most = variances.max()
        if most < 1:  # no shift brings edges of both images together
            return np.zeros_like(sums)
        scores = sums / np.sqrt(variances.clip(0) + thresholds.VARIANCE_FLOOR * most)
        chance = np.median(np.abs(scores[variances > thresholds.NULL_OVERLAP * most])) / _MEDIAN_PER_DEVIATION
        return scores / (chance + TINY)

    def _transform(self, orientations: Array) -> Array:
        """The spectra of a field's five components, and of its squared size."""
        squares = np.square(orientations).sum(axis=0, keepdims=True)
        return fft.rfftn(np.concatenate([orientations, squares]), self._padded)

    def _orientations(self, side: int, lattice: Array, shape: Array) -> Array:
        """(5, k, j, i): the traceless part of n nᵀ, for the edges' unit normals n."""
        image, grid = self._pyramid.images[side], self._grids[side]
        points = map_points(lattice, np.indices(shape.tolist(), np.float32).reshape(3, -1)[::-1])
        allowed = image.allows(points, grid, 0.25, 0.97)
        places = np.flatnonzero(allowed)
        to_voxels = (grid.from_ras @ lattice)[:3, :3]
        normals = times(to_voxels.T, read(grid, np.eye(4), points.take(places, axis=1))[1])
        squares = np.square(normals).sum(axis=0)
        field = np.zeros((5, allowed.size), np.float32)
        if squares.any():
            x, y, z = normals / np.sqrt(
                squares + thresholds.FAINT_EDGE * np.median(squares[squares > 0]) + TINY
            )
            field[:, places] = (
                2 * x * y,
                2 * x * z,
                2 * y * z,
                x * x - y * y,
                (x * x + y * y - 2 * z * z) / 3**0.5,
            )
        field = field.reshape(5, *shape)
        # It is spread a little, as an echo lies beside the edge that makes it.
        spreading = tuple(moving_average(length, 1) for length in shape[::-1])
        for component in field:
            component += apply_operators(component, spreading) * allowed.reshape(shape)
        return field


def _amplitudes(spectra: Array) -> Array:
    """Of a field's five components together, at each frequency."""
    return np.sqrt((np.square(spectra[:-1].real) + np.square(spectra[:-1].imag)).sum(axis=0))
