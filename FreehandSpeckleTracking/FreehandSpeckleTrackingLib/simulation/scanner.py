"""From echoes to recorded frames: compression, scan conversion, averaging and the screen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, sparse

from FreehandSpeckleTrackingLib.simulation.beams import Beamformer
from FreehandSpeckleTrackingLib.simulation.probe import Probe
from FreehandSpeckleTrackingLib.simulation.tissue import Tissue
from FreehandSpeckleTrackingLib.simulation.tissue_motion import TissueMotion
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.runtime.limits import MAX_SWEEP_PIXELS, require_within
from ImagePoseLib.runtime.progress import Progress, stage

_GLYPH = (7, 5)
_CAPTION_GREY = 230
_RULER_STEP = 5.0  # mm


def simulate(
    probe: Probe,
    tissue: Tissue,
    poses: ArrayLike,
    *,
    motions: Sequence[TissueMotion] = (),
    seed: int = 0,
    progress: Progress | None = None,
) -> Sweep:
    """Scan a medium along a path.

    Parameters
    ----------
    probe : Probe
        The probe and the scanner's settings.
    tissue : Tissue
        The medium at rest.
    poses : (n, 4, 4) array
        Rigid matrices from frame mm to tissue mm.
    motions : sequence of Compression, Sliding or Pulsation
        How the tissue itself moves. They move the scatterers, but not mirror echoes or shadows.
    seed : int
        Fixes the scatterers, whatever the path.
    progress : callable, optional
        Takes (fraction done, message).

    Returns
    -------
    Sweep
        8-bit frames and their true poses. A repeated frame has the pose of the frame that it repeats.

    Examples
    --------
    >>> from FreehandSpeckleTrackingLib.simulation import Compression, Probe, Tissue, stage_path
    >>> pressed = Compression(np.linspace(0, 0.1, 5))
    >>> simulate(Probe(), Tissue(), stage_path(5, 0.1), motions=[pressed]).frames.shape
    (5, 256, 256)
    """
    poses = as_numbers(poses, (None, 4, 4), "The poses")
    for motion in motions:
        as_numbers(motion.amounts, (len(poses),), "A tissue motion's amounts")
    require_within("pixels", (len(poses), *probe.frame_shape), MAX_SWEEP_PIXELS)
    beam_rng, screen_rng = np.random.default_rng(seed).spawn(2)
    beams = Beamformer(probe, tissue, beam_rng)
    to_pixels = _scan_converter(probe, beams.depths, beams.places)
    frames = np.empty((len(poses), *probe.frame_shape), np.uint8)
    repeated = screen_rng.random(len(poses)) < probe.repeated_frames
    shown = envelope = None
    for index, pose in enumerate(poses):
        stage(progress)(index / len(poses), "Simulating frames")
        if index and repeated[index]:
            frames[index], poses[index] = frames[index - 1], poses[index - 1]
            continue
        intensity = beams.intensity(pose, [motion.at(index) for motion in motions])
        if probe.envelope_averaging:
            fresh = np.sqrt(intensity)
            envelope = fresh if envelope is None else fresh + probe.envelope_averaging * (envelope - fresh)
            intensity = envelope * envelope
        image = _compress(probe, beams, intensity)
        shown = image if shown is None else image + probe.frame_averaging * (shown - image)
        pixels = to_pixels @ shown.ravel()
        if probe.video_noise:
            pixels += probe.video_noise * screen_rng.standard_normal(len(pixels), np.float32) * (pixels > 0)
        frames[index] = np.rint(np.clip(pixels, 0, 255)).reshape(probe.frame_shape)
    if probe.caption:
        _draw_captions(probe, frames, screen_rng)
    return Sweep(frames, probe.spacing, np.arange(len(poses)) / probe.frame_rate, poses)


def _compress(probe: Probe, beams: Beamformer, intensity: Array) -> Array:
    decibels = 10 * np.log10(intensity + 1e-12) - probe.headroom
    image = 255 * np.clip(1 + decibels / probe.dynamic_range, 0, 1) ** probe.gamma
    if not probe.smoothing:
        return image
    steps = np.array([beams.depths[1], beams.places[1] - beams.places[0]])
    return ndimage.gaussian_filter(image, probe.smoothing / steps)


def _scan_converter(probe: Probe, depths: Array, places: Array) -> sparse.csr_array:
    """The bilinear map from beam samples to pixels; those outside the image get nothing."""
    rows, columns = np.indices(probe.frame_shape).reshape(2, -1)
    depth, place = probe.to_beam(columns * probe.spacing[0], rows * probe.spacing[1])
    last = np.array([[len(depths) - 1], [len(places) - 1]])
    position = np.round(np.stack([depth / probe.depth, place / probe.face_length + 0.5]) * last, 6)
    pixels = np.flatnonzero(((position >= 0) & (position <= last)).all(0))
    corner = np.minimum(position[:, pixels].astype(int), last - 1)
    nodes = corner + np.indices((2, 2)).reshape(2, 4).T[:, :, None]
    weights = np.float32((1 - np.abs(nodes - position[:, pixels])).prod(1))
    entries = (np.tile(pixels, 4), (nodes[:, 0] * len(places) + nodes[:, 1]).ravel())
    matrix = sparse.csr_array((weights.ravel(), entries), shape=(len(rows), len(depths) * len(places)))
    matrix.eliminate_zeros()
    return matrix


def _draw_captions(probe: Probe, frames: Array, rng: np.random.Generator) -> None:
    """A title at the top left, a clock at the bottom left and a ruler down the right edge."""
    glyphs = np.pad(rng.random((10, *_GLYPH)) < 0.55, ((0, 0), (0, 0), (0, 2)))

    def write(images: Array, top: int, digits: str) -> None:
        text = np.hstack([glyphs[int(digit)] for digit in digits])[:, : frames.shape[2] - 2]
        images[..., top : top + _GLYPH[0], 2 : 2 + text.shape[1]][..., text] = _CAPTION_GREY

    write(frames, 2, "31415926")
    for index, frame in enumerate(frames):
        write(frame, frames.shape[1] - _GLYPH[0] - 2, f"{int(index / probe.frame_rate):04d}")
    ticks = (probe.face[1] + np.arange(0, probe.depth, _RULER_STEP)) / probe.spacing[1]
    frames[:, np.rint(ticks).astype(int), -7:-2] = _CAPTION_GREY
