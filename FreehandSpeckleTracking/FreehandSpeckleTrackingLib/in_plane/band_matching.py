"""The shift between two whole frames, and how alike they then are in each octave band."""

import numpy as np
from scipy import fft

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane import thresholds
from ImagePoseLib.arrays import Array

BAND_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
BAND_STRIDES = np.maximum(BAND_LAGS // 3, 1)  # far pairs overlap, so only some are compared
_AROUND = np.array([-0.5, 0, 0.5])  # pixels


def band_spectra(images: list[Array]) -> list[Array]:
    """Each band's spectrum, and lastly that of the finest band times its columns, which measures shear."""
    finest = images[0]
    weights = np.einsum("nij,nij->nj", finest, finest)
    columns = np.arange(finest.shape[2], dtype=np.float32)
    arms = columns - (weights @ columns)[:, None]
    arms /= (weights * arms * arms).sum(axis=1, keepdims=True) + 1
    return [fft.rfft2(image) for image in (*images, finest * arms[:, None])]


def match_bands(first: list[Array], second: list[Array]) -> tuple[Array, Array]:
    """From the spectra of m pairs: (m, bands) correlations, and the (m, 3) shift down, across and shear.

    The correlation at any shift is a sum over the cross spectrum, so no image is resampled.
    """
    *cross, sheared = (a.conj() * b for a, b in zip(first, (*second[:-1], second[0]), strict=True))
    shape = np.array([cross[0].shape[1], 2 * (cross[0].shape[2] - 1)])
    half = cross[1].shape[1] // 2
    low = np.concatenate(
        [cross[0][:, :half, : cross[1].shape[2]], cross[0][:, -half:, : cross[1].shape[2]]], 1
    )
    shifts = 2 * search_peak(low / 4 + cross[1] / 2)[1]
    near = _correlation_at(cross[0], shifts / shape, _AROUND[:, None] / shape)
    shifts += _vertex(near[:, :, 1].T, near[:, 1].T, limit=2) / 2
    overlap = (1 - np.abs(shifts) / shape).prod(axis=1, keepdims=True)
    peaks = np.hstack([_correlation_at(band, shifts / shape, np.zeros((1, 2)))[:, 0] for band in cross])
    above, _, below = _correlation_at(sheared, shifts / shape, _AROUND[:, None] / shape)[:, :, 1].T
    bend = 4 * (2 * near[:, 1, 1] - near[:, 0, 1] - near[:, 2, 1])
    return peaks / overlap, np.column_stack([shifts, (below - above) / np.maximum(bend, 0.1)])


def search_peak(cross: Array) -> tuple[Array, Array]:
    """The highest correlation that each of m cross spectra gives, and its (m, 2) shift in pixels."""
    surfaces = fft.irfft2(cross)
    down, across = (
        np.arange(-int(side * share) - 1, int(side * share) + 2)
        for side, share in zip(surfaces.shape[1:], thresholds.SEARCH_RANGE, strict=True)
    )
    surfaces = surfaces[:, down][:, :, across]
    # Of two like peaks, the nearer is the likelier.
    nearness = 1 - thresholds.FAR_PEAK_PENALTY * np.hypot(down[:, None] / down[-1], across / across[-1])
    inner = (surfaces * nearness.astype(np.float32))[:, 1:-1, 1:-1]
    rows, cols = np.array(np.unravel_index(inner.reshape(len(inner), -1).argmax(axis=1), inner.shape[1:])) + 1
    pair, beside = np.arange(len(inner)), np.arange(-1, 2)[:, None]
    fraction = _vertex(surfaces[pair, rows + beside, cols], surfaces[pair, rows, cols + beside], limit=0.5)
    peaks = surfaces[pair, rows, cols]
    return peaks, (np.column_stack([down[rows], across[cols]]) + fraction) * (peaks > 0)[:, None]


def band_distances(correlation: Array) -> Array:
    """(..., bands) distances, each in units of that at which its band is most telling."""
    decay = -np.log(np.clip(correlation, *thresholds.CORRELATION_LIMITS))
    return (decay / thresholds.BAND_DECAY) ** thresholds.DECAY_EXPONENT


def _vertex(down: Array, across: Array, limit: float) -> Array:
    """(m, 2): the tops of parabolas through (3, m) values along each axis, in steps from the middle one."""
    before, middle, after = np.stack([down, across], axis=-1)
    return np.clip((after - before) / np.maximum(4 * middle - 2 * (before + after), TINY), -limit, limit)


def _correlation_at(cross: Array, shifts: Array, offsets: Array) -> Array:
    """(m, k, k) correlations around (m, 2) shifts, at (k, 2) offsets; both as shares of the sides."""
    rows, cols = cross.shape[1:]
    places = (2 * np.pi * (shifts[:, None] + offsets)).astype(np.float32)
    down = _turns(places[..., :1] * fft.fftfreq(rows, 1 / rows).astype(np.float32))
    across = _turns(places[..., 1:] * np.arange(cols, dtype=np.float32))
    across[..., 1:-1] *= 2  # a real transform holds only one of each pair of mirrored frequencies
    return (down @ cross @ across.mT).real / (rows * 2 * (cols - 1))


def _turns(angles: Array) -> Array:
    """e^(i · angles), several times faster than the complex exponential."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).view(np.complex64)[..., 0]
