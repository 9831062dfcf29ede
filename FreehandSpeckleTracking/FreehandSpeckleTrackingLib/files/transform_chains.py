"""Chains named transforms, such as ImageToProbe and ProbeToTracker, into the poses of the images."""

import re

import numpy as np

from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.geometry.pixel_transforms import split_pixel_transforms
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError

Transforms = dict[tuple[str, str], Array]  # (from, to) -> (n, 4, 4), NaN where invalid

TRANSFORM_NAME = r"(\S+?)To([A-Z0-9]\S*?)"

# Best first: a reference moves with the patient.
_FIXED_SPACES = ("Reference", "Tracker", "Ras", "RAS", "World")
_NOT_PROBES = ("Reference", "Stylus", "Needle")  # PLUS's usual names for its other tools


def image_poses(
    transforms: Transforms, request: Request, numbers: list[int]
) -> tuple[tuple[float, float] | None, Array | None]:
    """The pixel size and the rigid poses, each None if the transforms do not give it."""
    transforms = {ends: _invertible(matrices) for ends, matrices in transforms.items()}
    transforms = {ends: matrices for ends, matrices in transforms.items() if np.isfinite(matrices).any()}
    if request.image_to_probe is not None:
        # The user's calibration replaces the file's, which any transform of Image has built in.
        probe = _probe_tool(transforms, request.transform)
        transforms = {ends: matrices for ends, matrices in transforms.items() if "Image" not in ends}
        transforms["Image", probe] = np.tile(request.image_to_probe, (len(numbers), 1, 1))
    from_image = _reachable(transforms, "Image")
    if request.transform is not None:
        return split_pixel_transforms(_named(transforms, from_image, request.transform), numbers)
    # A space that nothing places in another, and in which the image moves, is the tracker's under any name.
    roots = [space for space in from_image if all(space != source for source, _ in transforms)]
    roots = [space for space in roots if space != "Image" and _moves(from_image[space])]
    for space in (*_FIXED_SPACES, *(roots if len(roots) == 1 else ())):
        if space in from_image:
            return split_pixel_transforms(from_image[space], numbers)
    mounted = [target for source, target in transforms if source == "Image"]
    return (split_pixel_transforms(from_image[mounted[0]], numbers)[0] if mounted else None), None


def _probe_tool(transforms: Transforms, name: str | None) -> str:
    """The tracked tool that is mounted on the probe."""
    tools = sorted({source for source, _ in transforms} - {"Image"})
    named = re.fullmatch(TRANSFORM_NAME, name.strip()) if name else None
    if named and named[1] in tools:
        return named[1]
    candidates = [tool for tool in tools if not tool.startswith(_NOT_PROBES)]
    if "Probe" in tools or not candidates:
        return "Probe"
    if len(candidates) > 1:
        example = next(f"{source}To{target}" for source, target in transforms if source == candidates[0])
        raise InputError(
            f"The file tracks several tools: {', '.join(candidates)}. Name the probe's transform, "
            f"such as {example}."
        )
    return candidates[0]


def _moves(matrices: Array) -> bool:
    valid = matrices[np.isfinite(matrices[:, 0, 0])]
    return bool((valid != valid[:1]).any())


def _named(transforms: Transforms, from_image: dict[str, Array], name: str) -> Array:
    match = re.fullmatch(f"{TRANSFORM_NAME}(Transform)?", name.strip())
    onward = _reachable(transforms, match[1]) if match else {}
    if match is None or match[2] not in onward:
        names = ", ".join(sorted(f"{source}To{target}" for source, target in transforms)) or "none"
        raise InputError(f"The file gives no valid transform {name!r}. It has: {names}.")
    if match[1] not in from_image:
        raise InputError(f"Nothing in the file links Image to {match[1]}. Give the ImageToProbe matrix.")
    return onward[match[2]] @ from_image[match[1]]


def _reachable(transforms: Transforms, start: str) -> dict[str, Array]:
    """The transforms from `start` to every space linked to it, each by the shortest chain."""
    found = {start: np.eye(4)}
    queue = [start]
    for space in queue:
        for (source, target), matrices in transforms.items():
            other = target if source == space else source
            if space in (source, target) and other not in found:
                found[other] = (matrices if source == space else _inverse(matrices)) @ found[space]
                queue.append(other)
    return found


def _invertible(matrices: Array) -> Array:
    """NaN for unusable matrices, such as the zeros that some trackers write when they lose a marker."""
    usable = (np.abs(matrices) < 1e9).all(axis=(1, 2)) & (matrices[:, 3] == (0, 0, 0, 1)).all(axis=1)
    return np.where((usable & matrices[:, :3, :3].any(axis=(1, 2)))[:, None, None], matrices, np.nan)


def _inverse(matrices: Array) -> Array:
    inverses = np.full(matrices.shape, np.nan)
    regular = np.abs(np.linalg.det(np.nan_to_num(matrices))) > 1e-12
    inverses[regular] = np.linalg.inv(matrices[regular])
    return inverses
