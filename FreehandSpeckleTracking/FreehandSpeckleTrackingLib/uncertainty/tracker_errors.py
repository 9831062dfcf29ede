"""The errors of poses that come from a tracker alone."""

from functools import cached_property

import numpy as np

from FreehandSpeckleTrackingLib.uncertainty.propagation import PoseErrors
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import cross_matrix


class TrackerErrors(PoseErrors):
    """Each pose errs by the `readings`' deviations about its centre, independently of the others."""

    @cached_property
    def twist_covariance(self) -> Array:
        assert self.readings is not None and self.readings.position_error is not None
        root = np.tile(np.eye(6), (len(self.poses), 1, 1))
        root[:, :3, 3:] = cross_matrix(self.centres)
        root *= np.repeat([self.readings.position_error, self.readings.angle_error], 3)
        return root @ root.transpose(0, 2, 1)

    def covariance_of(self, weights: Array) -> Array:
        return np.tensordot(weights, self.twist_covariance @ weights, axes=([0, 1], [0, 1]))
