"""Decompression, features, the likelihood and the regressor, on data whose answer is known."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.optimize import approx_fprime

from FreehandSpeckleTrackingLib.out_of_plane.published.decompression import decompress, estimate_compression
from FreehandSpeckleTrackingLib.out_of_plane.published.features import gaussian_length, patch_features
from FreehandSpeckleTrackingLib.out_of_plane.published.likelihood import fit_likelihood, maximum_entropy
from FreehandSpeckleTrackingLib.out_of_plane.published.regression import shipped_regressor
from Testing.Training.pseudo_inputs import fit_regressor, negative_log_likelihood
from Testing.Training.train_stretch_regressor import examples


def speckle(shape, widths):
    parts = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    return np.square(ndimage.gaussian_filter(parts, widths, mode="wrap", axes=(-2, -1))).sum(axis=0)


@pytest.mark.parametrize("compression", [8.0, 25.0, 4000.0])
def test_log_compression_is_recovered_even_when_some_patches_are_not_speckle(compression):
    intensity = speckle((60, 40, 40), (1, 1)).reshape(60, -1)
    grey = compression * np.log(intensity) + 100
    grey[:6, :400] += 3 * compression
    assert estimate_compression(grey) == pytest.approx(compression, rel=0.04)
    ratio = decompress(grey[-1], compression) / intensity[-1]
    assert ratio.std() < 1e-3 * ratio.mean()


def test_the_features_of_speckle_are_its_widths_and_the_moments_of_an_exponential():
    features = np.median(patch_features(speckle((30, 100, 140), (1.5, 3.0))), axis=0)
    np.testing.assert_allclose(features, (1.5, 3.0, 1, 2), rtol=0.06)


def test_a_flat_patch_has_no_features():
    assert np.isnan(patch_features(np.ones((20, 20), np.float32))).all()


def test_a_correlation_length_ignores_gaps_and_the_curves_noisy_tail():
    distances = np.arange(0.1, 3, 0.1)
    curve = np.exp(-0.5 * (distances / 0.6) ** 2)
    curve[2], curve[12:] = np.nan, 0.5
    assert gaussian_length(distances, curve) == pytest.approx(0.6)


def test_the_maximum_entropy_density_is_gaussian_for_gaussian_samples_and_has_a_skewed_samples_moments():
    rng = np.random.default_rng(0)
    np.testing.assert_allclose(maximum_entropy(rng.standard_normal(200_000)), (0, -0.5, 0, 0), atol=0.01)
    skewed = (rng.beta(2, 6, 50_000) - 0.25) / 0.144
    x = np.linspace(-5, 5, 2001)
    density = np.exp(np.polynomial.polynomial.polyval(x, [0, *maximum_entropy(skewed)]))
    for order in range(1, 5):
        assert np.average(x**order, weights=density) == pytest.approx(np.mean(skewed**order), abs=0.01)


def noisy_correlations(distances, rng):
    return 1 - (1 - np.array([0.99, 0.93]) * np.exp(-0.5 * distances**2)) * rng.lognormal(
        0, 0.2, distances.shape
    )


@pytest.fixture(scope="module")
def likelihood():
    rng = np.random.default_rng(0)
    distances = rng.uniform(0, 1.8, (1500, 2))
    return fit_likelihood(distances, noisy_correlations(distances, rng))


@pytest.mark.parametrize("truth", [0.45, 0.6, 0.8])
def test_a_distances_mean_and_deviation_match_its_scatter(likelihood, truth):
    mean, deviation = likelihood.estimate(
        noisy_correlations(np.full((4000, 2), truth), np.random.default_rng(1))
    )
    np.testing.assert_allclose(np.median(mean, axis=0), truth, rtol=0.04)
    np.testing.assert_allclose(np.median(deviation, axis=0), mean.std(axis=0), rtol=0.15)


def test_each_patch_learns_its_own_noise_which_blurs_short_distances(likelihood):
    # The prior draws each a little towards the other.
    np.testing.assert_allclose(likelihood.mean_correlation(np.zeros(2)), (0.99, 0.93), atol=0.015)
    quiet, noisy = likelihood.estimate(likelihood.mean_correlation(np.full(2, 0.15)))[1]
    assert noisy > 1.5 * quiet


def test_distance_never_falls_as_correlation_does_and_unknown_stays_unknown(likelihood):
    mean, deviation = likelihood.estimate(np.outer(np.linspace(1, -1, 300), (1, 1)))
    assert (mean[0] == 0).all() and (np.diff(mean, axis=0) > -1e-3).all() and (deviation > 0).all()
    assert np.isnan(likelihood.estimate(np.full(2, np.nan))).all()


def test_the_marginal_likelihoods_gradient_is_right():
    rng = np.random.default_rng(0)
    data, parameters = (rng.normal(size=(40, 2)), rng.normal(size=40)), rng.normal(0, 0.7, 4 + 5 * 2)
    numeric = approx_fprime(parameters, lambda p: negative_log_likelihood(p, *data)[0], 1e-6)
    np.testing.assert_allclose(negative_log_likelihood(parameters, *data)[1], numeric, atol=1e-4)


def test_a_few_pseudo_inputs_learn_a_smooth_function_and_ignore_a_useless_input():
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-2, 2, (600, 2))
    regressor = fit_regressor(inputs, np.sin(2 * inputs[:, 0]) + rng.normal(0, 0.2, 600), 8, rng)
    assert np.std(regressor.predict(inputs) - np.sin(2 * inputs[:, 0])) < 0.05
    assert regressor.length_scales[1] > 5 * regressor.length_scales[0]


def test_the_shipped_regressor_predicts_the_stretch_of_media_that_it_never_saw():
    table = examples(np.random.default_rng(5))
    before, after = table[:, 4], table[:, 4] - shipped_regressor().predict(table[:, :4])
    assert np.mean(after**2) < 0.6 * np.mean(before**2)
    assert abs(after.mean()) < 0.04
