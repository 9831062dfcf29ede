"""Pairs that share little."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.image.padding import unscanned
from MIRegistrationCovarianceLib.search.alignment import align
from MIRegistrationCovarianceLib.settings import RegistrationSettings
from Testing.Benchmarks.registration_weak_pairs import at_landmarks, from_headers
from Testing.MIRegistrationCovariance.heads import error_of, full_pair, said, small_pair
from Testing.MIRegistrationCovariance.truth import moved, rms_error, scan
from Testing.MIRegistrationCovariance.weak_pairs import angiogram, offset, ultrasound_fan


@cache
def fan():
    return ultrasound_fan(full_pair()[0], 0)


def from_afar(fixed, moving, distance):
    return register(fixed, moving, initial=offset(np.random.default_rng(0), fixed.centre, distance, 5))


def test_a_pair_that_shares_much_keeps_the_joint_histogram():
    assert align(*small_pair()[:2], RegistrationSettings()).pyramid.metric == "global"


def test_the_local_measure_can_be_asked_for():
    fixed, moving, truth = small_pair()
    alignment = align(fixed, moving, RegistrationSettings(metric="local"))
    assert alignment.pyramid.metric == "local"
    assert error_of(alignment.fit.pose, truth) < 0.3


@pytest.mark.parametrize(("scale", "modality"), [(1, ""), (1, "US"), (0.08, "")])
def test_ultrasound_is_aligned_with_or_without_its_modality_and_at_any_size(scale, modality):
    echoes, head = (moved(volume, np.diag([scale] * 3 + [1])) for volume in (fan(), full_pair()[0]))
    result = from_afar(replace(echoes, modality=modality), head, 5 * scale)
    assert from_headers(result.moving_to_fixed, result) < 0.8 * scale
    assert not result.kept_start


def test_the_blank_around_a_fan_is_unscanned_but_that_around_vessels_is_not():
    assert unscanned(fan().array)[fan().array == 0].mean() > 0.99
    assert unscanned(fan().array)[fan().array > 0].mean() < 0.2
    assert unscanned(angiogram(small_pair()[0], 0)[1].array) is None


@pytest.mark.parametrize("metric", ["auto", "global"])
@pytest.mark.parametrize("seed", [0, 3])
def test_vessels_that_the_other_scan_does_not_show_leave_the_start_alone(seed, metric):
    head, vessels = angiogram(small_pair()[0], seed, voxel=2.0)
    start = offset(np.random.default_rng(0), head.centre, 2, 1)
    result = register(head, vessels, initial=start, metric=metric, search=metric == "auto")
    np.testing.assert_allclose(result.moving_to_fixed, start, atol=1e-9)
    assert result.kept_start
    assert "start was kept" in said(result)


def test_vessels_that_both_scans_show_are_aligned():
    result = from_afar(*angiogram(full_pair()[0], 0, trace=0.4, voxel=1.5), 5)
    assert from_headers(result.moving_to_fixed, result) < 1


@pytest.mark.parametrize("shape", [(2, 30, 30), (8, 8, 8), (40, 4, 4)])
def test_tiny_unrelated_volumes_are_unreliable_under_the_local_measure(shape):
    first, second = (Volume(noise, np.eye(4)) for noise in np.random.default_rng(0).random((2, *shape)))
    result = register(first, second, metric="local", search=False)
    assert np.isfinite(result.parameters).all()
    assert "no shared information" in said(result)


@pytest.mark.usefixtures("real_data")
class TestRealScans:
    @pytest.mark.parametrize("subject", ["004", "008"])
    def test_pet_returns_to_its_ct(self, subject):
        result = from_afar(scan(f"sarcoma/{subject}_ct.nii.gz"), scan(f"sarcoma/{subject}_pet.nii.gz"), 10)
        assert from_headers(result.moving_to_fixed, result) < 3

    def test_the_adc_map_returns_to_its_t2_from_25_mm(self):
        result = from_afar(scan("prostate-dicom/t2"), scan("prostate-dicom/adc"), 25)
        assert from_headers(result.moving_to_fixed, result) < 3

    def test_ultrasound_meets_the_landmarks_of_the_mr(self):
        result = from_afar(scan("brain-ultrasound/ultrasound.nii.gz"), scan("brain-ultrasound/mr.nii.gz"), 5)
        assert at_landmarks(result.moving_to_fixed) < 2.5

    def test_a_small_fan_is_not_carried_to_a_look_alike_in_a_large_ct(self):
        trunk = scan("spine/ct.nii.gz")
        echoes = ultrasound_fan(trunk, 1)
        result = register(echoes, trunk, initial=offset(np.random.default_rng(1), echoes.centre, 5, 5))
        assert from_headers(result.moving_to_fixed, result) < trunk.spacing[0]

    def test_a_ct_against_itself_stays_put(self):
        ct = scan("sarcoma/004_ct.nii.gz")
        assert rms_error(register(ct, ct).moving_to_fixed, np.eye(4), ct.corners) < 0.01
