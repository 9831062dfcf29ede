"""What a calibration knows of the octave bands."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.bands.features import RATIOS
from ImagePoseLib.arrays import Array


@dataclass(frozen=True, eq=False)
class BandModel:
    """A log-linear regression: a step is pace · length · exp(coefficients · (features - means)) mm.

    length: a band length in mm, in the calibration's usual tissue.
    means, spreads: of the features in the calibration.
    fastest: band lengths a step up to which nothing is extrapolated.
    growth: as in `BandFeatures`; 0 if unknown.
    run_error, own_error: the error that the tissue gives a run, and the calibration's own. Their six parts
        are as in `thresholds`.
    own_sweep: whether it measures the very sweep that it was learnt from.
    """

    length: float
    coefficients: Array
    means: Array
    spreads: Array
    fastest: float
    growth: float
    run_error: Array
    own_error: Array
    own_sweep: bool = False

    @property
    def error(self) -> float:
        """The relative standard deviation of a run's length."""
        return float(np.hypot(self.run_error[2], self.own_error[2]))

    def lengths(self, pace: Array, features: Array) -> Array:
        """In mm. Band ratios beyond the calibration's range are not extrapolated to."""
        apart = features - self.means
        apart[:, RATIOS] = np.clip(apart[:, RATIOS], -self._reach, self._reach)
        return pace * self.length * np.exp(apart @ self.coefficients)

    def strangeness(self, features: Array) -> Array:
        """By how much each step's band ratios lie outside the calibration's range."""
        beyond = np.abs(features - self.means)[:, RATIOS] - self._reach
        return np.linalg.norm(np.maximum(beyond, 0), axis=1)

    def blending_error(self, growth: float) -> float:
        """The relative error of a sweep whose neighbouring frames are more or less alike than expected."""
        least, most = self.growth + np.array(thresholds.GROWTH_RANGE)
        return thresholds.GROWTH_ERROR * max(growth - most, least - growth, 0) if self.growth else 0.0

    @property
    def _reach(self) -> Array:
        return thresholds.FEATURE_RANGE * self.spreads[RATIOS]
