"""What `monte_carlo` returns: the numbers behind Bromiley and Thacker's two figures and table."""

from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np
from scipy.special import stdtr

from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from MIRegistrationCovarianceLib.transform.parameters import GROUPS, NAMES, UNITS
from MIRegistrationCovarianceLib.validation.settings import StudySettings

PREDICTED_KINDS = ("bound", "noise")
_FORMAT, _VERSION = "Monte-Carlo study", 1


@dataclass(frozen=True)
class Agreement:
    """One Bland-Altman plot (Fig. 2). Arrays are (levels, parameters of the group)."""

    means: Array  # of the measured and the predicted deviation
    differences: Array  # measured minus predicted
    bias: float
    limits: tuple[float, float]  # 95% limits of agreement


@dataclass(frozen=True, eq=False)
class Study:
    """Standard deviations of the parameters, (levels, dof), measured and predicted."""

    noise_levels: Array  # added noise, in % of each volume's intensity range
    own_noise: Array  # the fixed and the moving volume's own noise, in the same unit
    measured: Array
    predicted: dict[str, Array]  # "bound" and "noise"
    settings: StudySettings
    verdict: Verdict = field(default_factory=Verdict)  # of the registration without added noise

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return NAMES[: self.settings.dof]

    @property
    def parameter_units(self) -> tuple[str, ...]:
        return UNITS[: self.settings.dof]

    @property
    def groups(self) -> dict[str, slice]:
        """The columns of "translation", "rotation" and, with nine parameters, "scaling"."""
        return {name: columns for name, columns in GROUPS.items() if columns.stop <= self.settings.dof}

    @property
    def added_noise_dominates(self) -> Array:
        """(levels,) bools. Predictions count the scans' own noise, which the trials cannot vary."""
        return self.noise_levels >= 3 * self.own_noise.max()

    def deviations(self, kind: str) -> Array:
        """`kind` is "measured", "bound" or "noise"."""
        return self.measured if kind == "measured" else self.predicted[kind]

    def ratios(self, kind: str) -> Array:
        """Predicted over measured deviation."""
        return self.predicted[kind] / self.measured

    def linear_fits(self, kind: str) -> Array:
        """(2, dof): slopes, then intercepts, of deviation against noise level (Fig. 1)."""
        return np.polyfit(self.noise_levels, self.deviations(kind), 1)

    def agreement(self, kind: str, group: str) -> Agreement:
        measured, predicted = (
            values[:, self.groups[group]] for values in (self.measured, self.predicted[kind])
        )
        differences = measured - predicted
        bias, spread = float(differences.mean()), Z_95 * float(differences.std(ddof=1))
        return Agreement((measured + predicted) / 2, differences, bias, (bias - spread, bias + spread))

    def t_tests(self, kind: str) -> dict[str, float]:
        """Two-sided probabilities of paired t-tests, for each group and for "all" (Table 1)."""
        probabilities = {}
        for name, columns in {**self.groups, "all": slice(None)}.items():
            differences = (self.measured - self.predicted[kind])[:, columns]
            t = differences.mean() / differences.std(ddof=1) * np.sqrt(differences.size)
            probabilities[name] = float(2 * stdtr(differences.size - 1, -abs(t)))
        return probabilities

    def to_json(self) -> str:
        derived = {
            "parameter_names": self.parameter_names,
            "t_tests": {kind: self.t_tests(kind) for kind in PREDICTED_KINDS},
        }
        return dump_document(_FORMAT, _VERSION, {**derived, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        content = parse_document(text, _FORMAT, _VERSION)
        return cls(
            **{
                name: np.array(content[name], dtype=float)
                for name in ("noise_levels", "own_noise", "measured")
            },
            predicted={kind: np.array(content["predicted"][kind], dtype=float) for kind in PREDICTED_KINDS},
            settings=StudySettings(**content["settings"]),
            verdict=Verdict.from_dict(content["verdict"]),
        )
