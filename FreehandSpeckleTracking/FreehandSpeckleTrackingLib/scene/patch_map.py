"""Where in the anatomy the tracking used the speckle, and where it rejected it."""

import numpy as np
from scipy import ndimage

from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space
from FreehandSpeckleTrackingLib.tracking.trajectory import Trajectory
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.nodes import Node, owned_node
from ImagePoseLib.scene.volumes import update_volume_node
from ImagePoseLib.volume import Volume

PATCH_MAP = "patchMap"
USED, REJECTED = 1, 2
_COLOURS = {USED: ("Used", 0.2, 0.6, 1.0), REJECTED: ("Rejected", 1.0, 0.45, 0.0)}
_VOXELS_ACROSS = 64
_MOST_FRAMES = 500


def patch_labels(trajectory: Trajectory, to_world: Array) -> Volume:
    """A coarse volume of `USED` and `REJECTED`, and 0 where there was no patch."""
    low, high = trajectory.outline.min(axis=0), trajectory.outline.max(axis=0)
    size = float((high - low).max()) / _VOXELS_ACROSS
    xy = np.mgrid[low[0] : high[0] : size, low[1] : high[1] : size].reshape(2, -1).T
    offsets = (np.abs(xy[:, None] - trajectory.patch_centres) / (trajectory.patch_size / 2)).max(axis=2)
    covered = offsets.min(axis=1) <= 1
    points, patches = in_space(xy[covered]), offsets[covered].argmin(axis=1)

    placed = np.flatnonzero(trajectory.placed)
    frames = placed[:: len(placed) // _MOST_FRAMES + 1]
    positions = transform_points(trajectory.poses[frames], points).reshape(-1, 3)
    origin = positions.min(axis=0)
    kji = np.rint((positions - origin) / size).astype(int)[:, ::-1]
    shape = tuple(kji.max(axis=0) + 1)
    voxels = np.ravel_multi_index(tuple(kji.T), shape)
    votes = np.where(trajectory.patch_use[frames][:, patches] >= 0.5, 1.0, -1.0).ravel()
    seen, balance = (np.bincount(voxels, w, np.prod(shape)).reshape(shape) for w in (None, votes))
    # Frames may lie further apart than the voxels, which would leave stripes.
    seen = ndimage.grey_closing(seen > 0, size=3)
    balance = np.where(balance == 0, ndimage.uniform_filter(balance, 3), balance)
    ijk_to_frame = np.diag([size, size, size, 1.0])
    ijk_to_frame[:3, 3] = origin
    return Volume((seen * np.where(balance > 0, USED, REJECTED)).astype(np.uint8), to_world @ ijk_to_frame)


def draw_patch_map(volume: Node, labels: Volume) -> Node:
    node = owned_node(volume, PATCH_MAP, "vtkMRMLLabelMapVolumeNode", "Patches used")
    update_volume_node(node, labels)
    colours = owned_node(volume, "patchColours", "vtkMRMLColorTableNode", "Patch colours", hidden=True)
    colours.SetTypeToUser()
    colours.SetNumberOfColors(len(_COLOURS) + 1)
    colours.SetColor(0, "None", 0.0, 0.0, 0.0, 0.0)
    for label, colour in _COLOURS.items():
        colours.SetColor(label, *colour, 1.0)
    node.GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())
    return node
