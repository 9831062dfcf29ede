"""The shape of a decorrelation curve: a rational quadratic in x, the distance in correlation lengths."""

import numpy as np

from ImagePoseLib.arrays import Array


def falloff(squared: Array, tail: float) -> tuple[Array, Array]:
    """The curve at x², and minus its slope over x. It is e^-1/2 at 1, and Gaussian as `tail` nears 0."""
    rate = float(np.expm1(tail / 2))
    base = 1 + rate * squared
    value = base ** (-1 / tail)
    return value, 2 * rate / tail * value / base


def inverse_falloff(value: Array, tail: float) -> Array:
    """The x² at which the curve has this value."""
    return (value**-tail - 1) / np.expm1(tail / 2)
