"""Snelson and Ghahramani's sparse pseudo-input Gaussian process, from features to the stretch r_e."""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from ImagePoseLib.arrays import Array

REGRESSOR_FILE = "stretch_regressor.json"


def squared_exponential(first: Array, second: Array) -> Array:
    """The unit kernel between (m, d) and (n, d) points that are already divided by the length scales."""
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.exp(-0.5 * np.clip(squares, 0, 100))


@dataclass(frozen=True, eq=False)
class Regressor:
    """The process's posterior mean. Inputs and output are logarithms of ratios to the phantom's values."""

    pseudo_inputs: Array
    length_scales: Array
    weights: Array

    def predict(self, inputs: Array) -> Array:
        scaled = inputs.reshape(-1, inputs.shape[-1]) / self.length_scales
        kernel = squared_exponential(scaled, self.pseudo_inputs / self.length_scales)
        return (kernel @ self.weights).reshape(inputs.shape[:-1])


@cache
def shipped_regressor() -> Regressor:
    text = (resources.files("FreehandSpeckleTrackingLib") / "data" / REGRESSOR_FILE).read_text()
    return Regressor(**{name: np.array(values) for name, values in json.loads(text).items()})
