"""An input volume made ready: cropped, cleaned, scaled to 0..1 and, if it is huge, binned."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.runtime.threads import thread_map
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image import thresholds
from MIRegistrationCovarianceLib.image.grid import Grid, apply_operators
from MIRegistrationCovarianceLib.image.intensity_range import IntensityRange, find_intensity_range, is_ct
from MIRegistrationCovarianceLib.image.interpolation import map_points, nearest, within
from MIRegistrationCovarianceLib.image.linalg import times
from MIRegistrationCovarianceLib.image.padding import content_box, oblique_cuts, unscanned
from MIRegistrationCovarianceLib.settings import CT_WINDOWS

FEWEST_VOXELS = 500  # any pose fits fewer by chance
_MOST_VOXELS = 14_000_000
_SLAB_VOXELS = 250_000  # cleaned at once, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class PreparedImage:
    grid: Grid
    intensities: IntensityRange
    mask: Volume | None
    cuts: Array  # (m, 4) planes beyond which the volume is blank
    voxel_volume: float  # of the input, mm³
    is_ct: bool
    region_volume: float  # of the cropped field of view, or of the mask if that is smaller

    @property
    def has_gaps(self) -> bool:
        """Whether some of the field of view is not to be used."""
        return self.mask is not None or self.grid.coverage is not None or len(self.cuts) > 0

    def without_unscanned(self) -> "PreparedImage":
        """With the blank around a fan or a sweep left out. A CT's blank is air, and stays."""
        if self.is_ct or self.grid.coverage is not None or (flags := unscanned(self.grid.values)) is None:
            return self
        return replace(
            self, grid=replace(self.grid, coverage=(~flags).astype(np.float32)), cuts=self.cuts[:0]
        )

    def allows(self, points: Array, grid: Grid, margin: Array | float, least_coverage: float) -> Array:
        """Which RAS points lie in the mask, on real data and `margin` voxels inside `grid`."""
        indices = map_points(grid.from_ras, points)
        allowed = within(indices, grid.size, margin)
        if grid.coverage is not None:
            allowed &= nearest(grid.coverage, indices) >= least_coverage
        if len(self.cuts):
            reach = ndtri(least_coverage) * np.sqrt(grid.resolution_along(self.cuts[:, :3].T))
            allowed &= (times(self.cuts[:, :3], points) < -(self.cuts[:, 3] + reach)[:, None]).all(axis=0)
        if self.mask is not None:
            indices = map_points(np.linalg.inv(self.mask.ijk_to_ras), points)
            allowed &= within(indices, self.mask.size, -0.5) & _is_set(nearest(self.mask.array, indices))
        return allowed


def prepare(volume: Volume, mask: Volume | None, name: str, ct_window: str = "full") -> PreparedImage:
    """`name` is "fixed" or "moving". `ct_window` acts only if the volume is a CT."""
    for given, what in ((volume, "volume"), (volume if mask is None else mask, "mask")):
        if not isinstance(given, Volume):
            raise InputError(f"The {name} {what} must be a Volume, not {type(given).__name__}.")
    if volume.size.min() < 2:
        raise InputError(f"The {name} volume is a single slice. Registration in 3D needs several.")
    in_hounsfield = is_ct(volume)
    volume, region_volume = _cropped(volume, content_box(volume)), np.inf
    if mask is not None:
        box, region_volume = _mask_extent(volume, mask, name)
        volume = _cropped(volume, box)
    intensities = find_intensity_range(volume.array)
    if intensities is None:
        place = " around its mask" if mask else ""
        raise InputError(f"The {name} volume is constant or blank{place}, so there is nothing to align.")
    if volume.size.min() < 2:
        raise InputError(f"The {name} volume has data in a single slice. Registration in 3D needs several.")
    if volume.array.size < FEWEST_VOXELS:
        raise InputError(f"The {name} volume has too few voxels to align: {volume.array.size}.")
    voxel_volume = abs(np.linalg.det(volume.ijk_to_ras))
    region_volume = min(region_volume, voxel_volume * volume.array.size)
    cuts = oblique_cuts(volume)
    if in_hounsfield and ct_window in CT_WINDOWS:
        volume, intensities = _windowed(volume, intensities, ct_window, name)
    grid = _cleaned_grid(volume, intensities)
    image = PreparedImage(grid, intensities, mask, cuts, voxel_volume, in_hounsfield, region_volume)
    return image.without_unscanned() if volume.modality == "US" else image


def _windowed(
    volume: Volume, intensities: IntensityRange, ct_window: str, name: str
) -> tuple[Volume, IntensityRange]:
    low, high = CT_WINDOWS[ct_window]
    if intensities.high <= low or intensities.low >= high:
        raise InputError(f"The {name} CT shows nothing in the {ct_window} window. Use the full range.")
    array = volume.array.astype(np.float32)
    if ct_window == "soft-tissue":
        array[array > high] = np.nan  # bone is left out, as its clipped outline would still lead the match
    array.clip(low, high, out=array, where=array > intensities.padding)
    return replace(volume, array=array), IntensityRange(low, high, intensities.padding, high - low)


def _is_set(mask_values: Array) -> Array:
    return (mask_values > 0) | (mask_values < 0)  # NaN is neither


def _cropped(volume: Volume, box: tuple[slice, ...]) -> Volume:
    ijk_to_ras = volume.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] = transform_points(ijk_to_ras, [part.start for part in box[::-1]])
    return replace(volume, array=volume.array[box], ijk_to_ras=ijk_to_ras)


def _mask_extent(volume: Volume, mask: Volume, name: str) -> tuple[tuple[slice, ...], float]:
    """The box of `volume` around a mask on any grid, and the mask's mm³."""
    used, count = [np.zeros(length, bool) for length in mask.array.shape], 0
    for k, plane in enumerate(map(_is_set, mask.array)):
        used[0][k] = plane.any()
        used[1] |= plane.any(axis=1)
        used[2] |= plane.any(axis=0)
        count += int(np.count_nonzero(plane))
    if not count:
        raise InputError(f"The {name} mask is empty. Paint the region to align, or use no mask.")
    tight = _cropped(mask, tuple(slice(axis.argmax(), len(axis) - axis[::-1].argmax()) for axis in used))
    corners = transform_points(np.linalg.inv(volume.ijk_to_ras), tight.corners)
    if (corners.max(axis=0) < -0.5).any() or (corners.min(axis=0) > volume.size - 0.5).any():
        raise InputError(f"The {name} mask lies outside the {name} volume's data.")
    margin = (
        thresholds.MASK_MARGIN * np.cbrt(tight.array.size * mask.spacing.prod()) + mask.spacing.max() / 2
    ) / volume.spacing + 1
    margin = margin.clip(thresholds.LEAST_MASK_MARGIN)
    low = np.floor(corners.min(axis=0) - margin).clip(0, volume.size).astype(int)
    high = np.ceil(corners.max(axis=0) + margin + 1).clip(0, volume.size).astype(int)
    return tuple(map(slice, low[::-1], high[::-1])), count * abs(np.linalg.det(mask.ijk_to_ras))


def _cleaned_grid(volume: Volume, intensities: IntensityRange) -> Grid:
    factors = np.ones(3, int)
    while np.prod(volume.size // factors) > _MOST_VOXELS:
        factors[np.where(volume.size // (factors + 1) > 1, volume.spacing * factors, np.inf).argmin()] += 1
    size = volume.size // factors
    operators = tuple(map(_box_operator, volume.size, factors))
    values, coverage = np.empty(size[::-1], np.float32), None
    depth = max(_SLAB_VOXELS // (volume.array[0].size * factors[2]), 1)

    def fill(part: slice) -> Array | None:
        """Writes these slices' values, and returns their coverage."""
        slab = volume.array[part.start * factors[2] : part.stop * factors[2]]
        if factors.max() == 1:
            return _clean(slab, intensities, values[part])
        needed = (*operators[:2], _box_operator(len(slab), factors[2]))
        binning = tuple(
            matrix if factor > 1 else None for matrix, factor in zip(needed, factors, strict=True)
        )
        real = _clean(slab, intensities, cleaned := np.empty(slab.shape, np.float32))
        values[part] = apply_operators(cleaned, binning)
        return None if real is None else apply_operators(real.astype(np.float32), binning)

    parts = [slice(start, min(start + depth, size[2])) for start in range(0, size[2], depth)]
    for part, covered in zip(parts, (thread_map if factors.max() > 1 else map)(fill, parts), strict=True):
        if covered is not None:
            coverage = np.ones_like(values) if coverage is None else coverage
            coverage[part] = covered
    to_input = np.diag([*factors, 1.0])
    to_input[:3, 3] = (factors - 1) / 2
    blur = (volume.spacing * factors) ** 2 / 12
    return Grid(values, volume.ijk_to_ras @ to_input, coverage, blur)


def _box_operator(length: int, factor: int) -> Array:
    return (np.arange(length) // factor == np.arange(length // factor)[:, None]) / np.float32(factor)


def _clean(slab: Array, intensities: IntensityRange, values: Array) -> Array | None:
    """Writes the slab, scaled to 0..1, to `values`. Returns which voxels are data, or None if all are."""
    exact = np.float32 if slab.dtype.itemsize <= 2 or slab.dtype == np.float32 else np.float64
    with np.errstate(over="ignore"):
        shifted = np.subtract(slab, intensities.low, dtype=exact, out=values if exact is np.float32 else None)
        np.multiply(shifted, exact(1 / (intensities.high - intensities.low)), out=values)
    real = ~(slab <= intensities.padding) if np.isfinite(intensities.padding) else None
    lowest, highest = values.min(), values.max()
    if not -0.5 < lowest <= highest < 1.5:
        # Lone NaN, infinite and hot voxels take their neighbours' mean. Patches of NaN are left out.
        sound = (values > -0.5) & (values < 1.5)
        if (~sound if real is None else ~sound & real).any():
            finite = np.isfinite(slab)
            lone = _fill_lone_voxels(values, sound)
            real = (finite | lone) if real is None else (finite & real) | lone
            values[np.isnan(values)] = 0
    if not 0 <= lowest <= highest <= 1:
        values.clip(0, 1, out=values)
    return None if real is None or real.all() else real


def _fill_lone_voxels(values: Array, sound: Array) -> Array:
    """Fills the voxels most of whose neighbours in the slice are sound, and says which they are."""
    padded = np.pad(sound, ((0, 0), (1, 1), (1, 1)), mode="edge").view(np.uint8)
    across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    lone = ~sound & (across[:, :, :-2] + across[:, :, 1:-1] + across[:, :, 2:] > 4)
    k, j, i = np.unravel_index(np.flatnonzero(lone), lone.shape)
    down, along = np.indices((3, 3)).reshape(2, -1, 1) - 1
    around = k, (j + down).clip(0, lone.shape[1] - 1), (i + along).clip(0, lone.shape[2] - 1)
    values[k, j, i] = values[around].mean(axis=0, where=sound[around])
    return lone
