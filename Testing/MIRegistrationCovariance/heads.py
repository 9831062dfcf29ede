"""A small simulated pair, and its registration, made once for all tests."""

from functools import cache

import numpy as np

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.samples import sample_pair
from Testing.MIRegistrationCovariance.truth import binned, rms_error

TARGETS = np.array([[x, y, z] for x in (-35, 35) for y in (-45, 45) for z in (-30, 30)], float)


@cache
def full_pair():
    return sample_pair()


@cache
def small_pair():
    fixed, moving, truth = full_pair()
    return binned(fixed, (2, 2, 2)), binned(moving, (2, 2, 1)), truth


@cache
def small_result():
    return register(*small_pair()[:2])


def error_of(result, truth=None):
    return rms_error(result.moving_to_fixed, small_pair()[2] if truth is None else truth, TARGETS)


def with_array(volume, array):
    return Volume(array, volume.ijk_to_ras)


def mask_of(volume, box):
    mask = np.zeros(volume.array.shape, np.uint8)
    mask[box] = 1
    return with_array(volume, mask)


def said(result):
    return " ".join(result.verdict.reasons)
