"""What `register` returns."""

from collections.abc import Sized
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import RADIUS_95
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.transform import parameters as model

_FORMAT, _VERSION = "registration", 1
_KEEP: Any = object()
_PICKING_ERROR = 1.0  # mm along each axis, for a pair of points placed by eye
_RADIUS_999 = 4.03  # Mahalanobis radius that holds 99.9% of a 3D Gaussian

Landmarks = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform, its uncertainty and its verdict. Points are RAS mm in the fixed volume's space."""

    parameters: Array
    centre: Array  # of the fixed volume; rotation and scaling are about it
    covariance: dict[str, Array]  # "total", "noise" and "bound", in the parameters' order and units
    local_misfit: float  # RMS mm by which the anatomy departs from any one transform
    mutual_information: float  # nats
    overlap: float  # share of the smaller volume's structure that the other covers
    overlap_bounds: Array  # (2, 3): lowest and highest corner of the box around the overlap
    overlap_points: Array  # spread over the anatomy that both volumes show
    findings: Verdict  # what the images alone say, whatever the targets, tolerance and landmarks
    settings: RegistrationSettings
    chosen_targets: Array | None = None
    landmarks: Landmarks | None = None  # fixed points, and moving points in the moving volume's space

    @property
    def moving_to_fixed(self) -> Array:
        return model.to_matrix(self.parameters, self.centre)

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return model.names(len(self.parameters))

    @property
    def parameter_units(self) -> tuple[str, ...]:
        return model.units(len(self.parameters))

    @property
    def targets(self) -> Array:
        """Where the tolerance is held: the caller's targets, or else points across the overlap."""
        return self.overlap_points if self.chosen_targets is None else self.chosen_targets

    def deviations(self, kind: str = "total") -> Array:
        """Each parameter's standard deviation."""
        return np.sqrt(np.diag(self._covariance_of(kind)))

    def target_covariance(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m, 3, 3) mm²: the covariance of the transform's error at (m, 3) points."""
        jacobians = self._jacobians(as_numbers(points_ras, (None, 3), "The points"))
        return jacobians @ self._covariance_of(kind) @ jacobians.transpose(0, 2, 1)

    def rms_error(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m,) mm: the transform's predicted RMS error at each point."""
        return np.sqrt(np.trace(self.target_covariance(points_ras, kind), axis1=1, axis2=2))

    def error_95(self, points_ras: ArrayLike) -> Array:
        """(m,) mm: the longest half-axis of the 95% ellipsoid, widened by the local misfit.

        This is how far the anatomy at a point may be from its match, and what the tolerance limits.
        """
        largest = np.linalg.eigvalsh(self.target_covariance(points_ras))[:, -1]
        return RADIUS_95 * np.sqrt(largest + self.local_misfit**2 / 3)

    @property
    def landmark_errors(self) -> Array:
        """Measured mm between each fixed landmark and its registered partner; empty if there are none."""
        if self.landmarks is None:
            return np.empty(0)
        fixed, moving = self.landmarks
        return np.linalg.norm(transform_points(self.moving_to_fixed, moving) - fixed, axis=1)

    @property
    def predicted_landmark_errors(self) -> Array:
        """`error_95` at the fixed landmarks. It leaves out the error of placing them."""
        return np.empty(0) if self.landmarks is None else self.error_95(self.landmarks[0])

    def least_certain_motion(self, deviations: ArrayLike) -> Array:
        """(n, 4, 4) versions of `moving_to_fixed`, n numbers of standard deviations along the motion
        that moves the overlap most."""
        jacobians = self._jacobians(self.overlap_points).reshape(-1, len(self.parameters))
        variances, axes = np.linalg.eigh(self.covariance["total"])
        root = axes * np.sqrt(variances.clip(0))
        motion = root @ np.linalg.svd(jacobians @ root, full_matrices=False)[2][0]
        steps = as_numbers(deviations, (None,), "The deviations")
        return model.to_matrix(self.parameters + steps[:, None] * motion, self.centre)

    def judged(
        self,
        *,
        targets: ArrayLike | None = _KEEP,
        tolerance: float = _KEEP,
        landmarks: tuple[ArrayLike, ArrayLike] | None = _KEEP,
    ) -> Self:
        """The same registration with its verdict held to other demands. What is left out is kept."""
        return replace(
            self,
            chosen_targets=self.chosen_targets if targets is _KEEP else as_targets(targets),
            settings=self.settings if tolerance is _KEEP else replace(self.settings, tolerance=tolerance),
            landmarks=self.landmarks if landmarks is _KEEP else as_landmarks(landmarks),
        )

    @cached_property
    def verdict(self) -> Verdict:
        reasons, notes = list(self.findings.reasons), list(self.findings.notes)
        tolerance, errors = self.settings.tolerance, self.error_95(self.targets)
        if tolerance and errors.max() > tolerance:
            place = "in the overlap" if self.chosen_targets is None else f"at target {errors.argmax() + 1}"
            reasons.append(
                f"The error {place} may reach {errors.max():.2f} mm (95%), "
                f"more than the tolerance of {tolerance:g} mm."
            )
        measured = self.landmark_errors
        explained = _RADIUS_999 * np.hypot(self.predicted_landmark_errors / RADIUS_95, _PICKING_ERROR)
        if tolerance and (measured > tolerance).any():
            reasons.append(
                f"Landmark pair {measured.argmax() + 1} is {measured.max():.2f} mm apart, more than the "
                f"tolerance of {tolerance:g} mm. Check the landmarks and the fusion."
            )
        elif (measured > explained).any():
            worst = (measured / explained).argmax()
            reasons.append(
                f"Landmark pair {worst + 1} is {measured[worst]:.2f} mm apart, more than the error bars and "
                "the placing of points explain. Check the landmarks and the fusion."
            )
        low, high = self.overlap_bounds
        if self.chosen_targets is not None and ((self.targets < low) | (self.targets > high)).any():
            notes.append("Some targets lie outside the overlap. Their errors assume that nothing bends.")
        return Verdict(tuple(reasons), tuple(notes))

    def to_json(self) -> str:
        derived = {
            "moving_to_fixed": self.moving_to_fixed,
            "parameter_names": self.parameter_names,
            "verdict": {"reliable": self.verdict.reliable, **asdict(self.verdict)},
        }
        return dump_document(_FORMAT, _VERSION, {**derived, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        content = parse_document(text, _FORMAT, _VERSION)
        arrays = ("parameters", "centre", "overlap_bounds", "overlap_points")
        numbers = ("local_misfit", "mutual_information", "overlap")
        plain = {name: content[name] for name in numbers}
        plain |= {name: np.array(content[name], dtype=float) for name in arrays}
        return cls(
            **plain,
            covariance={
                kind: np.array(content["covariance"][kind], dtype=float) for kind in COVARIANCE_KINDS
            },
            findings=Verdict.from_dict(content["findings"]),
            settings=RegistrationSettings(**content["settings"]),
            chosen_targets=as_targets(content["chosen_targets"]),
            landmarks=as_landmarks(content["landmarks"]),
        )

    def _covariance_of(self, kind: str) -> Array:
        if kind not in COVARIANCE_KINDS:
            raise InputError(f"kind must be one of {', '.join(COVARIANCE_KINDS)}, not {kind!r}.")
        return self.covariance[kind]

    def _jacobians(self, fixed_points: Array) -> Array:
        moving_points = transform_points(np.linalg.inv(self.moving_to_fixed), fixed_points)
        return model.point_jacobians(model.matrix_derivatives(self.parameters, self.centre), moving_points)


def as_targets(targets: ArrayLike | None) -> Array | None:
    """A checked (m, 3) copy, or None for no targets."""
    if targets is None or (isinstance(targets, Sized) and len(targets) == 0):
        return None
    return as_numbers(targets, (None, 3), "The targets")


def as_landmarks(landmarks: tuple[ArrayLike, ArrayLike] | None) -> Landmarks | None:
    """Checked copies of the fixed and the moving points."""
    if landmarks is None:
        return None
    if len(landmarks) != 2:
        raise InputError("landmarks must be two lists of points: the fixed ones, then the moving ones.")
    fixed = as_numbers(landmarks[0], (None, 3), "The fixed landmarks")
    moving = as_numbers(landmarks[1], (None, 3), "The moving landmarks")
    if len(fixed) != len(moving):
        raise InputError(f"Landmarks come in pairs, but {len(fixed)} are fixed and {len(moving)} moving.")
    return (fixed, moving) if len(fixed) else None
