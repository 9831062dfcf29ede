"""The sample pair as two DICOM series and a structure set."""

import functools

import numpy as np

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib.samples import sample_pair
from Testing.ImagePose.files.examples import save_series
from Testing.ImagePose.files.radiotherapy import a_series, ball, save_structures

TUMOUR = np.array([31.0, -28.0, 14.0])
IDENTIFIERS = (b"Secret", b"ID-4711")


@functools.cache
def coarse_pair():
    """The sample pair at half its resolution, in whole numbers, and the true transform."""
    *volumes, truth = sample_pair()
    fixed, moving = (
        Volume(each.array[::step, ::2, ::2].round().astype("i2"), each.ijk_to_ras @ np.diag([2, 2, step, 1]))
        for each, step in zip(volumes, (2, 1), strict=True)
    )
    return fixed, moving, truth


def save_case(folder, **of_moving):
    """Writes the folders fixed, moving and structures, and returns the structure set's path."""
    for number, (name, options) in enumerate((("fixed", {}), ("moving", of_moving)), 1):
        datasets = a_series(coarse_pair()[number - 1], number, **options)
        for dataset in datasets:
            dataset.Modality = "MR"
        save_series(datasets, folder / name)
    drawn = {"GTV <1>": ball(TUMOUR, 10), "Brain": ball((0, 0, 10), 60), "Isocentre": [[TUMOUR]]}
    return save_structures(drawn, folder / "structures")
