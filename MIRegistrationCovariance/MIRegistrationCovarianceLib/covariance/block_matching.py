"""Where each small block of one image finds its detail in the other.

The similarity is R², the share of the block's detail that a linear regression on the other image's channels
explains. It has no sign, so it serves any pair of contrasts. Vectors are in voxels along i, j and k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.covariance.fine_detail import Detail, gaussian_operators
from MIRegistrationCovarianceLib.image.interpolation import nearest

BLOCK, REACH = 4, 3  # voxels along a block's edge, and by which it is shifted at most
_CUBE = np.indices((2 * REACH + 1,) * 3).reshape(3, -1).T - REACH
_BALL = _CUBE[np.square(_CUBE).sum(axis=1) <= REACH**2]
SHIFTS = _BALL[np.argsort(np.square(_BALL).sum(axis=1), kind="stable")]  # none first
_SQUARED_DISTANCES = np.square(SHIFTS[:, None] - SHIFTS).sum(axis=2)
_BATCH = 512  # blocks whose surroundings fit the cache
_MARGIN = REACH + 1  # voxels of padding, with one for gradients
TINY = 1e-20  # keeps a division by nothing finite


@dataclass(frozen=True, eq=False)
class BlockShifts:
    """Each used block's own measurement of where its match lies in the interpolated image."""

    shifts: Array  # (n, 3)
    information: Array  # (n, 3, 3): the inverse of the covariance, up to a factor
    scores: Array  # (n,) at those shifts


class BlockMatch:
    """The blocks in which both images show detail, and their scores. Arrays hold the blocks last."""

    def __init__(self, detail: Detail) -> None:
        # The image with two channels supplies the blocks, and they are sought in the other.
        self.valid = detail.valid
        self._sign = 1 if len(detail.sampled) > len(detail.interpolated) else -1
        channels, searched = (detail.sampled, detail.interpolated)[:: self._sign]
        spare = -np.array(detail.valid.shape) % BLOCK
        self.first_centre = ((BLOCK - 1) / 2 - spare // 2)[::-1]  # of the first block, in the grid's voxels
        self._padding = np.column_stack([spare // 2, spare - spare // 2]) + _MARGIN
        self._channels = [np.pad(channel, self._padding) for channel in channels]
        self._searched = np.pad(searched[0], self._padding)
        counts = _block_sums(np.pad(detail.valid.astype(np.float32), self._padding))
        self.used = counts >= thresholds.LEAST_FILLED * BLOCK**3  # [k, j, i] of the lattice of blocks
        energies = [
            _block_sums(np.square(one)) / (counts + TINY) for one in (self._channels[0], self._searched)
        ]
        # The share of each block that both images cover, and that is not air.
        self.tissue = (
            _block_sums(np.pad(detail.valid & ~detail.dark, self._padding).view(np.uint8)) / BLOCK**3
        )
        energy = np.zeros(self.used.shape)
        if self.used.any():
            energy = np.minimum(*(one / (one[self.used].mean() + TINY) for one in energies))
            self.used &= energy > np.where(
                self.tissue == 0, thresholds.LEAST_DARK_ENERGY, thresholds.LEAST_ENERGY
            )
        self.energies = energy[self.used]  # of the fainter image's detail, relative to its mean
        self._counts = counts[self.used]
        self._strides = np.array(self._searched.strides[::-1]) // self._searched.itemsize
        self._corners = (np.argwhere(self.used)[:, ::-1] * BLOCK + _MARGIN) @ self._strides  # flat indices

    def __len__(self) -> int:
        return len(self._counts)

    @cached_property
    def unshifted(self) -> Array:
        """(n,) scores at the pose itself."""
        blocks = self._patches(self._searched, 0, self._corners)
        weights = np.einsum("cijkn,ijkn->cn", self._bases[:, 1:-1, 1:-1, 1:-1], blocks)
        return _score(np.square(weights).sum(axis=0), np.einsum("ijkn,ijkn->n", blocks, blocks))

    @cached_property
    def scores(self) -> Array:
        """(shifts, n): -log(1 - R²), levelling off near a perfect match, at each of `SHIFTS`."""
        scores, (i, j, k) = np.empty((len(SHIFTS), len(self)), np.float32), (SHIFTS + REACH).T
        for start in range(0, len(self), _BATCH):
            some = slice(start, start + _BATCH)
            patches = self._patches(self._searched, REACH, self._corners[some])
            bases = np.ascontiguousarray(self._bases[:, 1:-1, 1:-1, 1:-1, some])
            shifted = (
                patches[z : z + BLOCK, y : y + BLOCK, x : x + BLOCK] for x, y, z in zip(i, j, k, strict=True)
            )
            weights = np.array([np.einsum("cijkn,ijkn->cn", bases, blocks) for blocks in shifted])
            scores[:, some] = _score(
                np.square(weights).sum(axis=1), _box_sums(np.square(patches), 1)[k, j, i]
            )
        return scores

    @cached_property
    def neighbours_scores(self) -> Array:
        """(shifts, n): the weighted mean of the scores of the blocks around each, without its own."""
        return self.around(self.scores.T).T / np.maximum(self.around(np.ones(len(self), np.float32)), 1)

    def on_lattice(self, values: Array) -> Array:
        """The blocks' (n, ...) values in their places [k, j, i, ...], with zeros between."""
        lattice = np.zeros((*self.used.shape, *values.shape[1:]), values.dtype)
        lattice[self.used] = values
        return lattice

    def around(self, values: Array) -> Array:
        """For each block, the weighted sum of its neighbours' (n, ...) values."""
        return pooled(self.on_lattice(values), thresholds.NEIGHBOUR_BLOCKS)[self.used] - values

    @property
    def centres(self) -> Array:
        """(n, 3) in the grid's voxels."""
        return np.argwhere(self.used)[:, ::-1] * BLOCK + self.first_centre

    def labels(self, indices: Array) -> Array:
        """The block at each of (3, m) voxel positions; the number of blocks where there is none."""
        numbers = np.full(self.used.shape, len(self))
        numbers[self.used] = np.arange(len(self))
        return nearest(numbers, (indices - self.first_centre[:, None].astype(np.float32)) / BLOCK)

    @cached_property
    def agreement(self) -> float:
        """Of the blocks that are most surely located alone, the share that their neighbours confirm."""
        if not len(self):
            return 0.0
        best, expected = self.scores.argmax(axis=0), self.neighbours_scores.argmax(axis=0)
        distant = np.where(_SQUARED_DISTANCES[:, best] >= 4, self.scores, 0).max(axis=0)
        # A best shift at the rim of the search is no peak, as the score may go on rising.
        leads = (self.scores.max(axis=0) - distant) * (_SQUARED_DISTANCES[0, best] < (REACH - 0.5) ** 2 - 1)
        count = min(int(np.ceil(thresholds.SUREST_SHARE * len(self))), thresholds.MOST_SUREST)
        surest = np.argsort(-leads)[:count]
        return float(np.mean(_SQUARED_DISTANCES[best, expected][surest] <= 1))

    @property
    def expected_score(self) -> float:
        """The mean score at the shifts that the neighbours point to, which no block can pick by chance."""
        return float(self.scores[self.neighbours_scores.argmax(axis=0), np.arange(len(self))].mean())

    def measure(self) -> BlockShifts:
        """The best whole shift, which the neighbours help to choose, and one Gauss-Newton step from it."""
        advice = self.neighbours_scores - self.neighbours_scores.max(axis=0)
        advice = np.maximum(thresholds.ADVICE_WEIGHT * advice, -thresholds.MOST_ADVICE)
        chosen = (self.scores + advice - thresholds.SHIFT_COST * _SQUARED_DISTANCES[0, :, None]).argmax(
            axis=0
        )
        found = self._patches(self._searched, 1, self._corners + SHIFTS[chosen] @ self._strides)
        weights = np.einsum("cijkn,ijkn->cn", self._bases[:, 1:-1, 1:-1, 1:-1], _inside(found))
        fitted = np.einsum("cijkn,cn->ijkn", self._bases, weights)
        residuals = _inside(found) - _inside(fitted)
        ours, theirs = _gradients(fitted), _gradients(found)
        # The images' noises are independent, so they cancel in the product of their gradients.
        hessians = np.einsum("aijkn,bijkn->nab", ours, theirs).astype(float)
        along_edge = np.einsum("aijkn,ijkn->na", ours, _inside(fitted))
        energy = np.square(weights).sum(axis=0) + TINY
        hessians -= along_edge[:, :, None] * along_edge[:, None] / energy[:, None, None]  # the gain's share
        curvatures, axes = np.linalg.eigh((hessians + hessians.transpose(0, 2, 1)) / 2)
        slopes = np.einsum("na,nab->nb", np.einsum("aijkn,ijkn->na", ours, residuals), axes)
        curvatures = curvatures.clip(0)
        steps = np.clip(
            -thresholds.STEP_GAIN * slopes / (curvatures + thresholds.STEP_DAMPING * energy[:, None]), -1, 1
        )
        # The step explains some of the residual, and what is left is the noise.
        left = np.einsum("ijkn,ijkn->n", residuals, residuals)
        noise = np.maximum(left + (steps * slopes).sum(axis=1), left / 4) + 1e-4 * energy
        scores = self.scores[chosen, np.arange(len(self))]
        above_chance = np.clip(scores / thresholds.CHANCE_SCORE - 1, 0, 1)
        information = (
            curvatures * (above_chance * self._counts / noise / thresholds.RESIDUAL_CORRELATION)[:, None]
        )
        information = (axes * information[:, None]) @ axes.transpose(0, 2, 1)
        gains = (scores - self.scores[0]) * self._counts / thresholds.RESIDUAL_CORRELATION / 2
        return BlockShifts(
            self._sign * (SHIFTS[chosen] + np.einsum("nab,nb->na", axes, steps)),
            no_surer_than(gains, information, SHIFTS[chosen]),
            scores,
        )

    @cached_property
    def _bases(self) -> Array:
        """(channels, k, j, i, n): the blocks with a rim of one voxel, made orthonormal inside the rim."""
        bases: list[Array] = []
        for channel in self._channels:
            basis = self._patches(channel, 1, self._corners)
            # A channel that adds next to nothing would otherwise be scaled up to noise.
            floor = thresholds.LEAST_NEW_ENERGY * _dot(basis, basis) + TINY
            for earlier in bases:
                basis -= earlier * _dot(earlier, basis)
            bases.append(basis / np.sqrt(_dot(basis, basis) + floor))
        return np.array(bases)

    def _patches(self, padded: Array, rim: int, corners: Array) -> Array:
        """(k, j, i, n): the blocks that begin at these flat indices, with so many voxels around them."""
        k, j, i = np.ogrid[(slice(-rim, BLOCK + rim),) * 3]
        offsets = i * self._strides[0] + j * self._strides[1] + k * self._strides[2]
        return padded.take(offsets[..., None] + corners, mode="wrap")


def limited(information: Array, error: float) -> Array:
    """(n, 3, 3) information after a further error of this deviation along each axis."""
    return np.linalg.solve(np.eye(3) + error**2 * information, information)


def no_surer_than(gains: Array, information: Array, shifts: Array) -> Array:
    """Information at far peaks, lowered until it favours them over no shift by no more than `gains` nats.

    A false peak may be sharp, though it is barely higher than the true one.
    """
    implied = np.einsum("na,nab,nb->n", shifts, information, shifts) / 2
    allowed = thresholds.GAIN_ALLOWANCE * gains.clip(0) + 1
    return information * (allowed / np.maximum(implied, allowed))[:, None, None]


def pooled(lattice: Array, deviation: float) -> Array:
    """Sums over the first three axes under Gaussian weights, which are one at the centre."""
    along_i, along_j, along_k = gaussian_operators(lattice.shape[:3], deviation)
    depth, rows, columns = lattice.shape[:3]
    sums = along_i @ lattice.reshape(depth * rows, columns, -1)
    sums = along_j @ sums.reshape(depth, rows, -1)
    return (along_k @ sums.reshape(depth, -1)).reshape(lattice.shape)


def _score(explained: Array, energy: Array) -> Array:
    return -np.log(1 - thresholds.MOST_EXPLAINED * np.minimum(explained / (energy + TINY), 1))


def _box_sums(values: Array, stride: int) -> Array:
    """Sums over a block's voxels along the first three axes, at every `stride` voxels."""
    for axis in range(3):
        stop = values.shape[axis] - BLOCK + 1
        parts = [values[(slice(None),) * axis + (slice(at, at + stop, stride),)] for at in range(BLOCK)]
        values = sum(parts[1:], parts[0])
    return values


def _block_sums(padded: Array) -> Array:
    return _box_sums(padded[(slice(_MARGIN, -_MARGIN),) * 3], BLOCK)


def _inside(patches: Array) -> Array:
    return patches[1:-1, 1:-1, 1:-1]


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ijkn,ijkn->n", _inside(first), _inside(second))


def _gradients(patches: Array) -> Array:
    """Central differences along i, j and k, inside the rim."""
    inner, ahead, behind = slice(1, -1), slice(2, None), slice(None, -2)
    gradients = np.empty((3, *_inside(patches).shape), np.float32)
    np.subtract(patches[inner, inner, ahead], patches[inner, inner, behind], out=gradients[0])
    np.subtract(patches[inner, ahead, inner], patches[inner, behind, inner], out=gradients[1])
    np.subtract(patches[ahead, inner, inner], patches[behind, inner, inner], out=gradients[2])
    gradients /= 2
    return gradients
