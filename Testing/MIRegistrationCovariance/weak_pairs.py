"""Simulated scans that share little with the volume that they are made from. Each lies in its place."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.samples import SAMPLE_PROBE
from FreehandSpeckleTrackingLib.simulation import Tissue, freehand_path, simulate
from ImagePoseLib import Volume
from ImagePoseLib.rigid import rigid_matrix, transform_points
from MIRegistrationCovarianceLib import resample


def offset(rng, centre, distance, degrees):
    """A shift of exactly `distance` mm and a turn of exactly `degrees` about `centre`, in any direction."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.standard_normal((2, 3)))
    motion = rigid_matrix(direction * distance, axis * np.radians(degrees))
    motion[:3, 3] += centre - motion[:3, :3] @ centre
    return motion


def angiogram(head, seed, *, trace=0.0, voxel=1.0):
    """The head, and winding vessels in it on a blank ground. They show in the head with `trace` contrast."""
    rng = np.random.default_rng(seed)
    radii = np.array([58, 70, 48])
    size = (2.2 * radii / voxel).astype(int)
    grid = np.diag([voxel, voxel, voxel, 1])
    grid[:3, 3] = head.centre - size * voxel / 2
    lines = np.zeros(size[::-1], np.float32)
    for _ in range(45):
        headings = ndimage.gaussian_filter1d(rng.standard_normal((500, 3)), 20, axis=0)
        path = rng.normal(0, 16, 3) + np.cumsum(0.3 * headings / np.linalg.norm(headings, axis=1)[:, None], 0)
        i, j, k = np.rint(path[np.square(path / radii).sum(axis=1) < 1] / voxel + size / 2).astype(int).T
        lines[k, j, i] = rng.uniform(0.3, 1) ** 2
    tubes = ndimage.gaussian_filter(lines, 1.0)
    vessels = Volume(np.where(tubes > 0.03 * tubes.max(), 400 * tubes / tubes.max(), 0), grid)
    shown = (resample(vessels, head, np.eye(4)).array / 100).clip(0, 1)
    return Volume(head.array + trace * np.percentile(head.array, 99) * shown, head.ijk_to_ras), vessels


def echogenicity(volume):
    """Decibels on the volume's grid: its edges are bright, and its tissues differ a little, out of order."""
    values = ndimage.gaussian_filter(volume.array.astype(np.float32), 0.5)
    values /= np.percentile(values, 99)
    edges = np.linalg.norm(np.gradient(values, *volume.spacing[::-1]), axis=0)
    tissues = np.interp(values, (0, 0.3, 0.6, 1), (-4, 2, -2, 0))
    return Volume(tissues + 12 * (edges / np.percentile(edges, 99)).clip(0, 1), volume.ijk_to_ras)


def ultrasound_fan(volume, seed, *, voxel=0.8, width=64):
    """A pyramid of speckle about the volume's centre, fading with depth, with blank where it did not scan."""
    rng = np.random.default_rng(seed)
    size = int(width / voxel)
    grid = np.diag([voxel, voxel, voxel, 1])
    grid[:3, 3] = volume.centre - width / 2 + (20, 15, 10)
    decibels = resample(echogenicity(volume), Volume(np.empty((size,) * 3, bool), grid), np.eye(4)).array
    depth, across, along = np.indices(decibels.shape) / size - np.reshape((0, 0.5, 0.5), (3, 1, 1, 1))
    echoes = 110 + 4 * (decibels - 10 * depth + 20 * np.log10(rng.rayleigh(size=decibels.shape)))
    is_scanned = (np.hypot(across, along) < 0.2 + 0.3 * depth) & (np.hypot(depth, across) < 0.97)
    return Volume(echoes.clip(1, 255).astype(np.uint8) * is_scanned, grid)


def sweep_through(volume, first_frame_to_ras, seed):
    """The simulator's freehand sweep over speckle, as bright as the volume's `echogenicity` on its way."""
    poses = freehand_path(170, 0.2, speed_variation=0.3, tilt=2.0, probe=SAMPLE_PROBE, seed=seed)
    sweep, echoes = simulate(SAMPLE_PROBE, Tissue(), poses, seed=seed), echogenicity(volume)
    rows, columns = np.indices(sweep.frames.shape[1:]).reshape(2, -1)
    pixels = np.column_stack([columns * sweep.spacing[0], rows * sweep.spacing[1], 0 * rows])
    to_voxels = np.linalg.inv(volume.ijk_to_ras) @ first_frame_to_ras @ np.linalg.inv(poses[0]) @ poses
    frames = sweep.frames.astype(np.float32)
    for frame, matrix in zip(frames, to_voxels, strict=True):
        decibels = ndimage.map_coordinates(echoes.array, transform_points(matrix, pixels).T[::-1], order=1)
        frame += (decibels * 255 / SAMPLE_PROBE.dynamic_range).reshape(frame.shape)
    return replace(sweep, frames=frames.clip(0, 255).astype(np.uint8), poses=np.linalg.inv(poses[0]) @ poses)
