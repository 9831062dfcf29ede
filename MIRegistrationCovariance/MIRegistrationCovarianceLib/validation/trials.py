"""One batch of a Monte-Carlo study: the unit of work that goes to a core or a cluster."""

from dataclasses import dataclass, replace

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.covariance.estimate import estimate_uncertainty, parameter_covariances
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.optimisation.local_fit import fit_fine
from MIRegistrationCovarianceLib.optimisation.pyramid import Pyramid, build_pyramid
from MIRegistrationCovarianceLib.transform.parameters import from_matrix, nearest_equivalent
from MIRegistrationCovarianceLib.validation.published import fit_published, published_bound
from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS
from MIRegistrationCovarianceLib.validation.settings import StudySettings


@dataclass(frozen=True)
class Batch:
    level: int  # from 0
    trials: range

    @property
    def name(self) -> str:
        return f"{self.level}:{self.trials.start}"


@dataclass(frozen=True, eq=False)
class Experiment:
    volumes: tuple[Volume, Volume]  # fixed, moving
    masks: tuple[Volume | None, Volume | None]
    noise_steps: tuple[float, float]  # what each level adds to the noise's deviation, in grey values
    paddings: tuple[float, float]  # values at or below these are not data, and get no noise
    reference: Array  # `moving_to_fixed` without added noise
    metric: str  # the measure that `register` chose
    settings: StudySettings

    def run(self, batch: Batch) -> dict[str, Array]:
        """Sums of the parameters' changes and of their squares, and the first trial's predicted variances."""
        dof, centre = self.settings.dof, self.volumes[0].centre
        reference = from_matrix(self.reference, centre, dof)
        changes = []
        predicted: dict[str, Array] = {}
        for trial in batch.trials:
            pyramid, fit = self._register(batch.level, trial)
            found = from_matrix(fit.pose.moving_to_fixed, centre, dof)
            changes.append(nearest_equivalent(found, reference) - reference)
            if not predicted:
                predicted = self._predicted_variances(pyramid, fit)
        return {"sum": np.sum(changes, axis=0), "squares": np.square(changes).sum(axis=0), **predicted}

    def _predicted_variances(self, pyramid: Pyramid, fit: Fit) -> dict[str, Array]:
        if self.settings.method == "published":
            of_steps = {"bound": published_bound(fit)}
        else:
            covariances = estimate_uncertainty(pyramid, fit).covariances
            of_steps = {kind: covariances[kind] for kind in PREDICTED_KINDS}
        of_parameters = parameter_covariances(of_steps, fit, self.volumes[0].centre)
        return {kind: np.diag(covariance) for kind, covariance in of_parameters.items()}

    def _register(self, level: int, trial: int) -> tuple[Pyramid, Fit]:
        """With fresh noise, from the noiseless result."""
        rng = np.random.default_rng([self.settings.seed, level, trial])
        fixed, moving = (
            _with_noise(volume, (level + 1) * step, padding, rng)
            for volume, step, padding in zip(self.volumes, self.noise_steps, self.paddings, strict=True)
        )
        pyramid = build_pyramid(fixed, moving, *self.masks, self.settings.seed)
        estimator = fit_published
        if self.settings.method == "default":
            pyramid, estimator = pyramid.for_metric(self.metric), fit_fine
        fit = estimator(pyramid, pyramid.pose(self.reference), self.settings.dof)
        if fit is None:
            raise InputError(f"At noise level {level + 1} the volumes came apart. Lower the largest noise.")
        return pyramid, fit


def _with_noise(volume: Volume, deviation: float, padding: float, rng: np.random.Generator) -> Volume:
    noisy = rng.standard_normal(volume.array.shape, np.float32)
    noisy *= np.float32(deviation)
    if np.isfinite(padding):
        noisy[volume.array <= padding] = 0
    noisy += volume.array
    return replace(volume, array=noisy)
