"""Starts from every orientation and position, thinned in rounds to a few distinct poses."""

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array
from ImagePoseLib.progress import Progress
from MIRegistrationCovarianceLib.pair import Pair
from MIRegistrationCovarianceLib.sampling import Sampler
from MIRegistrationCovarianceLib.swarm import Lookup, Swarm

# Points, stride in coarse blurs, steps, and the share of the poses that go on.
_ROUNDS = ((300, 2.0, 6, 0.25), (600, 1.2, 7, 0.2), (1500, 0.6, 7, 1.0))


class Search:
    """Poses here are rigid `anchor_to_other` matrices."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._rng = pair, np.random.default_rng(pair.seed)
        self._points = self._rng.permutation(pair.sampler.draw(2_000, 0.1).points, axis=1)
        self._other_points = Sampler(pair.scans[1], pair.coarse[1], pair.seed).draw(2_000, 0.1).points
        table = pair.middle[1].smoothed(pair.coarse_blur**2, thin=False)
        lookup = Lookup(pair.scans[1], table, self._other_points)
        self._swarms = [
            Swarm(pair.coarse[0], self._points[:, :count].copy(), lookup) for count, *_ in _ROUNDS
        ]

    def centred(self, start: Array, progress: Progress) -> tuple[Array, Array]:
        """From every orientation, with the two scans' centres together."""
        turns = np.concatenate([Rotation.create_group("O").as_matrix(), _even_rotations(360)])
        poses = self._placed(start[:3, :3] @ turns, self._other_points.mean(axis=1))
        return self._thin(poses, progress)

    def wide(self, start: Array, progress: Progress) -> tuple[Array, Array]:
        """From every orientation, with the anchor's centre anywhere in the other: slabs and small masks."""
        turns = np.concatenate([np.tile(np.eye(3), (300, 1, 1)), _even_rotations(6_000)])
        middle = self._other_points.mean(axis=1)
        places = self._other_points.T[self._rng.integers(self._other_points.shape[1], size=len(turns))]
        places = middle + (places - middle) * self._rng.random((len(turns), 1))
        return self._thin(self._placed(start[:3, :3] @ turns, places), progress)

    def _placed(self, rotations: Array, centres: Array) -> Array:
        poses = np.tile(np.eye(4), (len(rotations), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = rotations, centres - rotations @ self._points.mean(axis=1)
        return poses

    def _thin(self, poses: Array, progress: Progress) -> tuple[Array, Array]:
        blur = self._pair.coarse_blur
        for number, (swarm, (_, stride, steps, share)) in enumerate(zip(self._swarms, _ROUNDS, strict=True)):
            progress(number / len(_ROUNDS), "Searching all poses")
            poses, merits = swarm.climb(poses, stride * blur, steps)
            kept = self._best_distinct(poses, merits, int(np.ceil(share * len(poses))), 1.5 * blur)
            poses, merits = poses[kept], merits[kept]
        return poses, merits

    def _best_distinct(self, poses: Array, merits: Array, count: int, apart: float) -> Array:
        """Indices of the best poses that have no better one within `apart` mm RMS."""
        order = np.argsort(-merits)[: 2 * count]
        homogeneous = np.vstack([self._points, np.ones(self._points.shape[1])])
        root = np.linalg.cholesky(homogeneous @ homogeneous.T / homogeneous.shape[1] + 1e-6 * np.eye(4))
        places = (poses[order, :3] @ root).reshape(len(order), -1)
        places = (places - places[0]).astype(np.float32)
        squares = np.square(places).sum(axis=1)
        close = squares + squares[:, None] - 2 * places @ places.T < apart**2
        return order[~np.tril(close, -1).any(axis=1)][:count]


def _even_rotations(count: int) -> Array:
    """Alexa's super-Fibonacci spiral (CVPR 2022)."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204
    parts = inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)
    return Rotation.from_quat(np.column_stack(parts)).as_matrix()
