"""Pairs with an exactly known motion, made from one scan of real or simulated anatomy."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ImagePoseLib import Volume, read_volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import resample

SCANS = Path(__file__).resolve().parents[3] / "shared" / "data" / "registration"
REAL_PAIRS = {
    "brain": ("t1.nii.gz", "epi.nii.gz"),
    "pork": ("ct.nrrd", "t2.nrrd"),
    "prostate": ("t2_first.nrrd", "t2_second.nrrd"),
    "skull-phantom": ("ct_5mm.nrrd", "ct_tilt_m18.nrrd"),
    "thigh": ("ct.nii.gz", "pet.nii.gz"),
    "cylinder": ("echo1.nii", "echo2.nii"),
}
ANATOMIES = (
    "brain/t1.nii.gz",
    "pork/t2.nrrd",
    "brain/t1.nii.gz",
    "thigh/t1.nii.gz",
    "prostate/t2_first.nrrd",
)


@cache
def scan(name):
    return read_volume(SCANS / name)


def real_pair(name):
    if name == "flipped brain":  # as supplied, the EPI is mirrored
        t1, epi = real_pair("brain")
        return t1, mirrored(epi)
    return tuple(scan(f"{name}/{file}") for file in REAL_PAIRS[name])


def binned(volume, factors):
    """Means of blocks of i x j x k voxels."""
    factors = np.array(factors)
    counts = volume.size // factors
    array = volume.array[tuple(slice(length) for length in (counts * factors)[::-1])]
    blocks = array.reshape(np.column_stack([counts, factors])[::-1].ravel())
    to_input = np.diag([*factors, 1.0])
    to_input[:3, 3] = (factors - 1) / 2
    return Volume(blocks.mean(axis=(1, 3, 5), dtype=np.float32), volume.ijk_to_ras @ to_input)


def cropped(volume, box):
    """`box` is slices of k, j and i."""
    starts = [part.indices(length)[0] for part, length in zip(box, volume.array.shape, strict=True)]
    return Volume(volume.array[box], volume.ijk_to_ras @ rigid_matrix(starts[::-1], (0, 0, 0)))


def moved(volume, motion):
    """The same voxels under a header that `motion` has moved."""
    return Volume(volume.array, motion @ volume.ijk_to_ras)


def mirrored(volume):
    """The same header over voxels whose rows run the other way."""
    return Volume(volume.array[:, :, ::-1], volume.ijk_to_ras)


def resampled(volume, motion):
    """The anatomy moved by `motion`, on an upright grid that holds all of it, with blank margins."""
    corners = transform_points(motion, volume.corners)
    step = np.cbrt(volume.spacing.prod())
    grid = np.diag([step, step, step, 1])
    grid[:3, 3] = corners.min(axis=0)
    size = np.ceil(np.ptp(corners, axis=0) / step).astype(int)
    return resample(volume, Volume(np.empty(size[::-1], bool), grid), motion)


def random_motion(rng, centre, distance, degrees=None):
    """A turn about `centre` (any, if `degrees` is None) and a shift of up to `distance` mm."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.standard_normal((2, 3)))
    turn = Rotation.from_quat(rng.standard_normal(4)).as_rotvec()
    if degrees is not None:
        turn = axis * np.radians(rng.uniform(0, degrees))
    motion = rigid_matrix(direction * rng.uniform(0, distance), turn)
    motion[:3, 3] += centre - motion[:3, :3] @ centre
    return motion


def errors(moving_to_fixed, truth, targets):
    """(m, 3) mm by which a transform misses targets of the fixed space."""
    return transform_points(moving_to_fixed @ np.linalg.inv(truth), targets) - targets


def rms_error(moving_to_fixed, truth, targets):
    return float(np.sqrt(np.square(errors(moving_to_fixed, truth, targets)).sum(axis=1).mean()))


@dataclass(frozen=True)
class TruePair:
    fixed: Volume
    moving: Volume
    moving_to_fixed: np.ndarray
    targets: np.ndarray  # in the anatomy that both show
    distortions: np.ndarray  # at the targets


def gaussian_process(shortest, longest):
    def field(rng, size, spacing):
        reach = rng.uniform(shortest, longest)
        return np.column_stack([_smooth_field(rng, size, spacing, reach) for _ in range(3)])

    return field


def waves(rng, size, spacing):
    """Along each axis, the sum of three plane waves that are 80-250 mm long."""
    points = np.indices(size[::-1]).reshape(3, -1)[::-1].T * spacing
    numbers = rng.standard_normal((3, 9))
    numbers *= 2 * np.pi / rng.uniform(80, 250, 9) / np.linalg.norm(numbers, axis=0)
    return np.sin(points @ numbers + rng.uniform(0, 2 * np.pi, 9)).reshape(-1, 3, 3).sum(axis=2)


def splines(rng, size, spacing):
    """Cubic splines through 4-6 random knots along each axis of the field of view."""
    knots = rng.standard_normal((3, *[rng.integers(4, 7)] * 3))
    return np.column_stack(
        [ndimage.zoom(part, size[::-1] / len(part), mode="nearest").ravel() for part in knots]
    )


FIELDS = {
    "usual": gaussian_process(20, 60),
    "very smooth": gaussian_process(60, 100),
    "waves": waves,
    "splines": splines,
}


def true_pair(source, seed, *, distortion=(0.2, 0.8), kind="usual", shading=0.2, noise=(0.01, 0.05)):
    """The source, and a second scan of it: other contrast and grid, thick slices, cut short and distorted."""
    rng = np.random.default_rng(seed)
    anatomy = np.clip(source.array / np.quantile(source.array[::2, ::3, ::3], 0.995), 0, 1.2).astype(
        np.float32
    )
    tones = [0, 0, *rng.permutation(np.linspace(0.2, 1, 4)), rng.uniform(0.2, 1)]
    contrast = np.interp(np.arange(1201), (0, 30, 200, 450, 700, 950, 1200), tones).astype(np.float32)
    spacing = np.array([*[rng.uniform(1, 2)] * 2, rng.uniform(2.5, 5)])
    extent = source.size * source.spacing * (1, 1, rng.uniform(0.55, 0.9))
    size = (extent / spacing).astype(int)
    # The second grid, in the source's space.
    grid = source.ijk_to_ras @ np.diag([*spacing / source.spacing, 1])
    grid[:3, 3] += source.centre - transform_points(grid, (size - 1) / 2)
    grid = random_motion(rng, source.centre, 12, 12) @ grid

    points = transform_points(grid, np.indices(size[::-1]).reshape(3, -1)[::-1].T)
    to_source = np.linalg.inv(source.ijk_to_ras)
    indices = transform_points(to_source, points)
    covered = (np.abs(indices - (source.size - 1) / 2) <= source.size / 2).all(axis=1)
    tissue = np.flatnonzero(covered & (_read(anatomy, indices, 0) > 0.15))
    field = FIELDS[kind](rng, size, spacing)
    field *= rng.uniform(*distortion) / np.sqrt(np.square(field[tissue]).sum(axis=1).mean())
    indices += field @ to_source[:3, :3].T
    remapped, through = contrast[(anatomy * 1000).astype(int)], (to_source @ grid)[:3, 2]
    second = np.mean(
        [_read(remapped, indices + depth * through, 1) for depth in (-3 / 8, -1 / 8, 1 / 8, 3 / 8)], 0
    )

    def scanned(signal, volume_size, volume_spacing):
        gain = np.exp(shading / 2 * _smooth_field(rng, volume_size, volume_spacing, 80))
        real, imaginary = np.float32(rng.uniform(*noise)) * rng.standard_normal((2, signal.size), np.float32)
        return 1000 * np.hypot(signal.ravel() * gain + real, imaginary).reshape(volume_size[::-1])

    truth, chosen = random_motion(rng, source.centre, 12, 10), rng.choice(tissue, 100)
    fixed = Volume(scanned(anatomy, source.size, source.spacing), source.ijk_to_ras)
    moving = Volume(scanned(second, size, spacing), np.linalg.solve(truth, grid))
    return TruePair(fixed, moving, truth, points[chosen], field[chosen])


def _read(array, indices, order):
    return ndimage.map_coordinates(array, indices.T[::-1], order=order, mode="nearest")


def _smooth_field(rng, size, spacing, reach):
    """A flat array of a unit Gaussian process whose correlation is exp(-r² / 2 reach²)."""
    field = rng.standard_normal((16, 16, 16)).astype(np.float32)
    for length, step in zip(size[::-1], spacing[::-1], strict=True):
        knots = np.linspace(-1.5 * reach, length * step + 1.5 * reach, 16)
        weights = np.exp(-(((np.arange(length) * step - knots[:, None]) / reach) ** 2))
        field = np.tensordot(field, (weights / np.linalg.norm(weights, axis=0)).astype(np.float32), (0, 0))
    return field.ravel()
