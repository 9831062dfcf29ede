"""Reversing a scanner's log compression, after Prager et al. (2003): grey = D ln(intensity) + offset."""

import numpy as np
from scipy.special import gamma

from ImagePoseLib.arrays import Array

_ORDERS = np.array([0.25, 0.5, 1.5, 2.0, 2.5, 3.0])
_DEVIATION_OF_LOG_SPECKLE = np.pi / np.sqrt(6)
_WIDEST_EXPONENT = 20.0  # keeps cubes of intensity within float32


def estimate_compression(patches: Array) -> float:
    """The D at which (m, pixels) grey patches have the moments of fully developed speckle.

    Its intensity is exponential, so E[I^n] / E[I]^n = Γ(n + 1). The median over the patches ignores
    those that hold something else.
    """
    from scipy.optimize import minimize_scalar  # slow to load

    centred = patches - patches.mean(axis=1, keepdims=True)
    guess = float(np.median(centred.std(axis=1))) / _DEVIATION_OF_LOG_SPECKLE

    def misfit(compression: float) -> float:
        intensity = decompress(centred, compression)
        intensity /= intensity.mean(axis=1, keepdims=True)
        moments = np.array([np.median((intensity ** float(order)).mean(axis=1)) for order in _ORDERS])
        return float(np.sum((np.log(moments / gamma(_ORDERS + 1)) / _ORDERS**2) ** 2))

    return float(minimize_scalar(misfit, bounds=(guess / 3, guess * 3), options={"xatol": guess / 1000}).x)


def decompress(grey: Array, compression: float) -> Array:
    """The squared envelope, up to a factor on which no correlation or feature depends."""
    exponent = (grey - grey.mean(dtype=np.float32)) * np.float32(1 / compression)
    return np.exp(np.clip(exponent, -_WIDEST_EXPONENT, _WIDEST_EXPONENT))
