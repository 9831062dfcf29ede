"""What `monte_carlo` returns: the numbers behind Bromiley and Thacker's two figures and table."""

from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from MIRegistrationCovarianceLib.transform.parameters import GROUPS, NAMES, UNITS
from MIRegistrationCovarianceLib.validation.settings import StudySettings

PREDICTED_KINDS = ("bound", "noise")
_FORMAT, _VERSION = "Monte-Carlo study", 2  # version 1 has no `method` among its settings
_DOMINANT = 3  # times the scans' own noise; what that adds to a prediction is then 5%
_ENOUGH_TRIALS = 30  # these measure a deviation to 13%
_AGREEMENT = (0.7, 1.4)  # predicted over measured: within a factor of two in variance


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
    predicted: dict[str, Array]  # "bound" and, but for the published method, "noise"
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
        return self.noise_levels >= _DOMINANT * self.own_noise.max()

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
        from scipy.stats import ttest_rel  # slow to import, and only studies need it

        return {
            name: float(ttest_rel(self.measured[:, part], self.predicted[kind][:, part], axis=None).pvalue)
            for name, part in {**self.groups, "all": slice(None)}.items()
        }

    @property
    def conclusion(self) -> str:
        """Whether each prediction matches the measured scatter, in a few sentences."""
        dominant = np.flatnonzero(self.added_noise_dominates)
        if not len(dominant):
            return (
                "Nothing can be concluded, since the scans' own noise dominates at every level. "
                f"Raise the largest noise to {_DOMINANT * self.own_noise.max() + 0.5:.0f}% or more."
            )
        sentences = []
        for kind in self.predicted:
            ratios = np.median(self.ratios(kind)[dominant], axis=1)
            holds = (_AGREEMENT[0] <= ratios) & (ratios <= _AGREEMENT[1])
            finding = "agrees with" if holds.all() else "agrees in part with" if holds.any() else "misses"
            sentences.append(
                f'"{kind}" {finding} the measured scatter: it is {ratios.min():.2f} to {ratios.max():.2f} '
                f"times as large, and within {_AGREEMENT[0]} to {_AGREEMENT[1]} at {holds.sum()} of the "
                f"{len(holds)} levels where the added noise dominates."
            )
        if self.settings.trials < _ENOUGH_TRIALS:
            sentences.append(f"With only {self.settings.trials} trials a level, these ratios are rough.")
        return " ".join((*sentences, "This tests repeatability, not accuracy."))

    def to_json(self) -> str:
        derived = {
            "parameter_names": self.parameter_names,
            "t_tests": {kind: self.t_tests(kind) for kind in self.predicted},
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
            predicted={kind: np.array(values, dtype=float) for kind, values in content["predicted"].items()},
            settings=StudySettings(**content["settings"]),
            verdict=Verdict.from_dict(content["verdict"]),
        )
