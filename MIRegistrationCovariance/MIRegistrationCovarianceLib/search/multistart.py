"""Starts from every orientation and position, thinned in rounds to a few distinct poses."""

import numpy as np
from scipy.spatial.transform import Rotation

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import nearest_orthonormal, transform_points
from ImagePoseLib.runtime.progress import Progress
from MIRegistrationCovarianceLib.image.linalg import times
from MIRegistrationCovarianceLib.image.prepared import PreparedImage
from MIRegistrationCovarianceLib.image.sampling import Sampler
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid
from MIRegistrationCovarianceLib.search import thresholds
from MIRegistrationCovarianceLib.search.coarse_ascent import CoarseAscent, Lookup
from MIRegistrationCovarianceLib.search.thresholds import Round
from MIRegistrationCovarianceLib.transform.parameters import nearest_allowed_rotation

_QUARTER_TURNS = Rotation.create_group("O").as_matrix()
_MOST_COMPARED = 3_000


class Search:
    """Poses are `sampled_to_interpolated` matrices. Each search returns its best ones and their scores."""

    def __init__(
        self, pyramid: Pyramid, start: Array, dof: int, flat_share: float, *, sharp: bool = False
    ) -> None:
        """`flat_share` is how densely points fall where there is no edge; see `Sampler.draw`.

        `sharp` compares the images at the middle level, not the coarse one.
        """
        self._pyramid, self._rng, self._start = pyramid, np.random.default_rng(pyramid.seed), start[:3, :3]
        self._dof = dof
        self._points = self._rng.permutation(
            pyramid.sampler.draw(thresholds.POINTS, flat_share).points, axis=1
        )
        self._interpolated_points = (
            Sampler(pyramid.images[1], pyramid.coarse[1], pyramid.seed)
            .draw(thresholds.POINTS, thresholds.EDGES)
            .points
        )
        if not self._interpolated_points.size:  # its mask is thinner than the coarse cells
            self._interpolated_points = (
                pyramid.coarse[1].to_ras[:3] @ np.append(pyramid.coarse[1].size / 2, 1)
            )[:, None]
        sampled, table = (
            pyramid.middle
            if sharp
            else (pyramid.coarse[0], pyramid.middle[1].smoothed(pyramid.coarse_blur**2, thin=False))
        )
        lookup = Lookup(pyramid.images[1], table, self._interpolated_points)
        self._climbers = {
            count: CoarseAscent(sampled, self._points[:, :count].copy(), lookup, dof)
            for count, *_ in thresholds.ROUNDS
        }
        # Scans are planned along the patient's axes, so their grids hint at the turn even if a header lies.
        sampled_axes, interpolated_axes = map(_planned_axes, pyramid.images)
        self._likely = np.concatenate(
            [self._start @ _QUARTER_TURNS, interpolated_axes @ _QUARTER_TURNS @ sampled_axes.T]
        )

    def centred(self, progress: Progress) -> tuple[Array, Array]:
        """From every orientation, with the two images' centres together."""
        turns = np.concatenate([self._likely, self._start @ _even_rotations(thresholds.EVEN_TURNS)])
        poses = self._placed(turns, self._interpolated_points.mean(axis=1))
        # What stands out differs between modalities, so the fields of view are centred too.
        sampled, interpolated = (
            transform_points(grid.to_ras, (grid.size - 1) / 2) for grid in self._pyramid.coarse
        )
        in_view = self._placed(
            self._likely, interpolated + self._likely @ (self._points.mean(axis=1) - sampled)
        )
        return self._thin(np.concatenate([poses, in_view]), progress)

    def around(self, pose: Array) -> tuple[Array, Array]:
        """From slides and quarter turns of a good pose: look-alikes in repeating or symmetric anatomy."""
        axes, turn = _proper_axes(self._pyramid.coarse[0].to_ras), pose[:3, :3]
        slides = (
            np.kron(np.outer((-1, 1), thresholds.SLIDES).reshape(-1, 1), (turn @ axes).T)
            * self._pyramid.coarse_blur
        )
        turns = np.concatenate([turn @ axes @ _QUARTER_TURNS @ axes.T, np.tile(turn, (len(slides), 1, 1))])
        offsets = np.concatenate([np.zeros((len(_QUARTER_TURNS), 3)), slides])
        poses = self._placed(turns, transform_points(pose, self._points.mean(axis=1)) + offsets)
        poses, scores = self._climb(poses, thresholds.LOOK_ALIKE_ROUND)
        kept = self._best_distinct(poses, scores, len(poses))
        return poses[kept], scores[kept]

    def mirrored(self, pose: Array) -> Array:
        """The best mirror image of a good pose."""
        first, second = thresholds.MIRROR_ROUNDS
        of_sampled, of_interpolated = (
            _reflections(grid.to_ras, points)
            for grid, points in zip(
                self._pyramid.coarse, (self._points, self._interpolated_points), strict=True
            )
        )
        poses, scores = self._climb(np.concatenate([pose @ of_sampled, of_interpolated @ pose]), first)
        return self._climb(poses[None, scores.argmax()], second)[0][0]

    def wide(self, count: int, progress: Progress) -> tuple[Array, Array]:
        """From `count` random starts and more likely ones, off centre: for slabs and partial overlap."""
        middle, axes = self._interpolated_points.mean(axis=1), _proper_axes(self._pyramid.coarse[1].to_ras)
        any_turn = Rotation.from_quat(self._rng.standard_normal(4)).as_matrix() @ _even_rotations(count)
        likely = np.concatenate([self._likely, np.tile(self._start, (8, 1, 1))])
        turns = np.concatenate([any_turn, np.tile(likely, (count // (2 * len(likely)), 1, 1))])
        # Each start lays a random point of one image on a point between the other's centre and its edge.
        arms = self._rng.choice(self._points.T, len(turns)) - self._points.mean(axis=1)
        arms = (turns @ arms[:, :, None])[:, :, 0] * self._rng.random((len(turns), 1))
        offsets = (self._rng.choice(self._interpolated_points.T, len(turns)) - middle - arms) @ axes
        # Scans that overlap in part are mostly still centred along one or two of their axes.
        offsets *= self._rng.random(offsets.shape) < thresholds.OFF_CENTRE
        slides = np.kron([[-2], [-1], [1], [2]], np.diag((axes.T @ self._interpolated_points).std(axis=1)))
        turns = np.concatenate([turns, np.repeat(self._likely, len(slides), axis=0)])
        offsets = np.concatenate([offsets, np.tile(slides, (len(self._likely), 1))])
        return self._thin(self._placed(turns, middle + offsets @ axes.T), progress)

    def _placed(self, rotations: Array, centres: Array) -> Array:
        rotations = nearest_allowed_rotation(rotations, self._dof)
        poses = np.tile(np.eye(4), (len(rotations), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = rotations, centres - rotations @ self._points.mean(axis=1)
        return poses if self._dof >= 6 else np.unique(poses, axis=0)

    def _climb(self, poses: Array, plan: Round) -> tuple[Array, Array]:
        return self._climbers[plan.points].climb(poses, plan.stride * self._pyramid.coarse_blur, plan.steps)

    def _thin(self, poses: Array, progress: Progress) -> tuple[Array, Array]:
        for number, plan in enumerate(thresholds.ROUNDS):
            progress(number / len(thresholds.ROUNDS), "Searching all poses")
            poses, scores = self._climb(poses, plan)
            kept = self._best_distinct(poses, scores, int(np.ceil(plan.kept * len(poses))))
            poses, scores = poses[kept], scores[kept]
        return poses, scores

    def _best_distinct(self, poses: Array, scores: Array, count: int) -> Array:
        """Indices of the best poses that have no better one nearby."""
        apart = thresholds.DISTINCT * self._pyramid.coarse_blur
        order = np.argsort(-scores)[: min(2 * count, _MOST_COMPARED)]
        homogeneous = np.vstack([self._points, np.ones(self._points.shape[1])])
        root = np.linalg.cholesky(
            homogeneous @ homogeneous.T / homogeneous.shape[1] + (1e-4 * apart) ** 2 * np.diag([1, 1, 1, 0])
        )
        places = (poses[order, :3] @ root).reshape(len(order), -1)
        places = (places - places[0]).astype(np.float32)
        halves = np.square(places).sum(axis=1) / 2
        nearness = times(places, places.T)
        nearness -= halves
        first_near = (nearness > (halves - np.float32(apart**2 / 2))[:, None]).argmax(axis=1)
        return order[first_near == np.arange(len(order))][:count]


def _proper_axes(to_ras: Array) -> Array:
    return nearest_orthonormal(to_ras[:3, :3] / np.linalg.norm(to_ras[:3, :3], axis=0)) * np.sign(
        np.linalg.det(to_ras)
    )


def _planned_axes(image: PreparedImage) -> Array:
    """The axes of the image's grid or, if it was resampled obliquely, of the blank margins that this left."""
    normals = image.cuts[:, :3]
    across = normals[np.abs(normals[:1] @ normals.T).ravel() < 0.2]
    if not len(across):
        return _proper_axes(image.grid.to_ras)
    return _proper_axes(np.column_stack([normals[0], across[0], np.cross(normals[0], across[0])]))


def _reflections(to_ras: Array, points: Array) -> Array:
    """(6, 4, 4): through the points' centre, across their grid's axes and their own."""
    centre = points.mean(axis=1, dtype=float)
    arms = points - centre[:, None]
    normals = np.hstack([_proper_axes(to_ras), np.linalg.eigh(arms @ arms.T)[1]]).T
    planes = np.column_stack([normals, -normals @ centre])
    return np.eye(4) - 2 * (planes * (1, 1, 1, 0))[:, :, None] * planes[:, None]


def _even_rotations(count: int) -> Array:
    """A super-Fibonacci spiral of quaternions."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204
    parts = inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)
    return Rotation.from_quat(np.column_stack(parts)).as_matrix()
