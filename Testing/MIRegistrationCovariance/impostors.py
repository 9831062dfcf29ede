"""Pairs that have a right answer, and impostors that have none, from all the real scans.

Each pair belongs to the subjects that set the verdict's thresholds, or to those that are held out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy import ndimage

from ImagePoseLib import Volume
from Testing.MIRegistrationCovariance.heads import mask_of, with_array
from Testing.MIRegistrationCovariance.truth import binned, cropped, moved, scan, true_pair

MOUSE = np.diag([0.08, 0.08, 0.08, 1])
HELD_OUT = ("heads/b", "heads/d", "thigh", "skull", "prostate-dicom", "sarcoma/01", "lower spine")
_SARCOMAS = ("003", "004", "008", "012", "015", "018")
_REAL = (
    ("heads/a_t1.nrrd", "heads/a_b0.nii.gz"),
    ("heads/b_echo1.nii.gz", "heads/b_echo2.nii.gz"),
    ("heads/c_axial.nii.gz", "heads/c_sagittal.nii.gz"),
    ("pork/ct.nrrd", "pork/t2.nrrd"),
    ("prostate/t2_first.nrrd", "prostate/t2_second.nrrd"),
    ("prostate-dicom/t2", "prostate-dicom/adc"),
    ("skull-phantom/ct_5mm.nrrd", "skull-phantom/ct_tilt_m18.nrrd"),
)
_SOURCES = (
    "brain/t1.nii.gz",
    "heads/a_t1.nrrd",
    "heads/d_t1.nrrd",
    "pork/t2.nrrd",
    "prostate/t2_first.nrrd",
    "thigh/t1.nii.gz",
    "sarcoma/004_t1.nii.gz",
    "sarcoma/012_t1.nii.gz",
    "sarcoma/018_t1.nii.gz",
)
_SPINE_COLUMN = np.s_[14:56, 45:77]  # j and i


@dataclass(frozen=True)
class Case:
    kind: str
    name: str
    make: Callable[[], dict]  # the arguments of `register`

    @property
    def is_impostor(self):
        return not self.kind.startswith("true")

    @property
    def held_out(self):
        return any(subject in self.name for subject in HELD_OUT)


def flipped(volume, axis):
    """The same header over voxels that run the other way along i, j or k."""
    return with_array(volume, np.flip(volume.array, 2 - axis))


def rescanned(volume, seed, noise=20.0):
    """A CT with fresh noise, on a grid that is shifted by a fraction of a voxel."""
    rng = np.random.default_rng(seed)
    shift = rng.uniform(-0.5, 0.5, 3)
    array = ndimage.shift(volume.array.astype(np.float32), -shift[::-1], order=1, mode="nearest")
    ijk_to_ras = volume.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] += ijk_to_ras[:3, :3] @ shift
    return Volume(array + noise * rng.standard_normal(array.shape, np.float32), ijk_to_ras)


def vertebrae(first, count=14):
    return cropped(scan("spine/ct.nii.gz"), (slice(first, first + count), *_SPINE_COLUMN))


def _pair(fixed, moving, **more):
    return {"fixed": fixed, "moving": moving, **more}


def _scans(fixed, moving):
    return _pair(scan(fixed), scan(moving))


def _second_scan(source, seed):
    volume = scan(source)
    pair = true_pair(binned(volume, (2, 2, 1)) if volume.spacing[0] < 0.6 else volume, seed)
    return _pair(pair.fixed, pair.moving)


def _mirror(make, axis):
    pair = make()
    return pair | {"moving": flipped(pair["moving"], axis)}


def _mouse(make):
    return {name: moved(volume, MOUSE) for name, volume in make().items()}


def _slab(make, share):
    pair = make()
    depth = len(pair["moving"].array)
    box = np.s_[int(depth * (1 - share) / 2) : int(depth * (1 + share) / 2), :, :]
    return pair | {"moving": cropped(pair["moving"], box)}


def _masked(make):
    """A box of two fifths of each side, off the middle."""
    pair = make()
    box = tuple(slice(int(0.36 * side), int(0.76 * side)) for side in pair["fixed"].array.shape)
    return pair | {"fixed_mask": mask_of(pair["fixed"], box)}


def _brain():
    return _pair(scan("brain/t1.nii.gz"), flipped(scan("brain/epi.nii.gz"), 0))


def _trunk(first, other, count):
    spine = scan("spine/ct.nii.gz")
    fixed, moving = (cropped(spine, np.s_[start : start + count, :, :]) for start in (first, other))
    return _pair(rescanned(fixed, 0), rescanned(moving, 1))


def _vertebrae(first, other, noisy):
    fixed, moving = vertebrae(first), vertebrae(other)
    return _pair(rescanned(fixed, 0), rescanned(moving, 1)) if noisy else _pair(fixed, moving)


def _one_vertebra(first, covered):
    """A mask on one vertebra, and a second scan of the trunk that covers it or ends short of it."""
    spine = scan("spine/ct.nii.gz")
    part = slice(max(first - 20, 0), first + 30) if covered else slice(max(first - 45, 0), first - 2)
    mask = mask_of(spine, (slice(first, first + 11), *_SPINE_COLUMN))
    return _pair(spine, rescanned(cropped(spine, (part, slice(None), slice(None))), 1), fixed_mask=mask)


def _next_slab(name, count):
    """Two slabs of one scan that touch, and share nothing."""
    return _pair(*(cropped(scan(name), np.s_[start : start + count, :, :]) for start in (10, 10 + count)))


def _true_pairs() -> Iterator[Case]:
    real = [Case("true, real", f"{one} / {other}", partial(_scans, one, other)) for one, other in _REAL]
    real.append(Case("true, real", "brain, EPI flipped back", _brain))
    yield from real
    for seed, source in enumerate(_SOURCES * 2):
        yield Case("true, simulated contrast", f"{source} {seed}", partial(_second_scan, source, seed))
    for case in real:
        if "heads" in case.name or "brain" in case.name:
            yield Case("true, slab or mask", f"slab of {case.name}", partial(_slab, case.make, 0.3))
            yield Case("true, slab or mask", f"mask in {case.name}", partial(_masked, case.make))
            yield Case("true, mouse size", case.name, partial(_mouse, case.make))
    for first in range(42, 98, 11):
        name = f"{'lower' if first < 70 else 'upper'} spine {first}"
        yield Case("true, vertebrae", name, partial(_vertebrae, first, first + 2, True))
        yield Case("true, vertebrae", f"masked {name}", partial(_one_vertebra, first, True))


def _soft_tissue_pairs() -> Iterator[Case]:
    """One patient, but lying differently or with little detail in common. Either verdict may be right."""
    for patient in (*(f"sarcoma/{number}_" for number in _SARCOMAS), "thigh/"):
        for other, kind in (("t1", "true but deformed, CT / MR"), ("pet", "true but faint, PET / CT")):
            yield Case(kind, patient, partial(_scans, f"{patient}ct.nii.gz", f"{patient}{other}.nii.gz"))


def _impostors(true_pairs) -> Iterator[Case]:
    for number, case in enumerate(true_pairs):
        if case.kind == "true, real":
            for axis in (0, 1 + number % 2):
                yield Case("mirrored", f"{case.name}, axis {axis}", partial(_mirror, case.make, axis))
        elif number % 2 or case.kind == "true, vertebrae":
            axis = 0 if case.kind == "true, vertebrae" else number % 3
            yield Case("mirrored", f"{case.kind[6:]}: {case.name}", partial(_mirror, case.make, axis))
    others = ("brain/t1.nii.gz", "brain/epi.nii.gz", "heads/c_axial.nii.gz", "heads/b_echo1.nii.gz")
    strangers = [(one, other) for one in ("heads/a_t1.nrrd", "heads/d_t1.nrrd") for other in others]
    strangers += [("heads/a_b0.nii.gz", other) for other in (*others, "heads/d_t1.nrrd")]
    strangers += [("heads/a_t1.nrrd", "heads/d_t1.nrrd"), ("skull-phantom/ct_5mm.nrrd", "heads/d_t1.nrrd")]
    for group in (_SARCOMAS[:3], _SARCOMAS[3:]):
        for one, other in combinations(group, 2):
            strangers += [
                (f"sarcoma/{one}_{first}.nii.gz", f"sarcoma/{other}_{second}.nii.gz")
                for first, second in (("ct", "ct"), ("ct", "t1"), ("t1", "t1"), ("ct", "pet"), ("pet", "pet"))
            ]
    strangers += [("thigh/ct.nii.gz", "sarcoma/004_ct.nii.gz"), ("thigh/t1.nii.gz", "sarcoma/004_t1.nii.gz")]
    for number, (one, other) in enumerate(strangers):
        make = partial(_scans, one, other)
        yield Case("strangers", f"{one} / {other}", make)
        if "heads" in one + other and number % 2:
            yield Case("strangers, mouse size", f"{one} / {other}", partial(_mouse, make))
        elif "heads" in one + other:
            yield Case("strangers, masked", f"{one} / {other}", partial(_masked, make))
    for limb in ("sarcoma/004_ct.nii.gz", "sarcoma/004_t1.nii.gz", "thigh/ct.nii.gz", "thigh/t1.nii.gz"):
        for count in (10, 20):
            yield Case("wrong part of a limb", f"{limb}, {count} slices", partial(_next_slab, limb, count))
    for first in range(28, 85, 7):
        name = f"{'lower' if first < 56 else 'upper'} spine {first}"
        yield Case("wrong vertebra", name, partial(_vertebrae, first + 14, first, first % 2))
        yield Case("wrong vertebra", f"whole trunk, {name}", partial(_trunk, first + 14, first, 14))
        yield Case("mask not covered", name, partial(_one_vertebra, first + 14, False))


def cases() -> list[Case]:
    true_pairs = list(_true_pairs())
    return [*true_pairs, *_soft_tissue_pairs(), *_impostors(true_pairs)]
