"""What `register` and `assess` return."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array, as_numbers
from ImagePoseLib.errors import InputError
from ImagePoseLib.formatting import NOT_DETERMINED, length
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.statistics import RADIUS_95
from ImagePoseLib.verdict import Verdict
from ImagePoseLib.versioned_json import dump_document, parse_document
from MIRegistrationCovarianceLib.covariance.local_error import (
    BestFit,
    TrackingError,
    about_zero,
    ellipsoid_95,
    radius_95,
)
from MIRegistrationCovarianceLib.covariance.shift_field import ShiftField, shifts_at
from MIRegistrationCovarianceLib.diagnostics import thresholds
from MIRegistrationCovarianceLib.settings import COVARIANCE_KINDS, RegistrationSettings
from MIRegistrationCovarianceLib.transform import parameters as model
from MIRegistrationCovarianceLib.transform.words import motion_in_words

_FORMAT, _VERSION = "registration", 2
_KEEP: Any = object()
_RADIUS_999 = 4.03  # Mahalanobis radius that holds 99.9% of a 3D Gaussian
_VERSION_1_PICKING_ERROR = 1.0  # mm

Landmarks = tuple[Array, Array]
Grade = Literal["reliable", "imprecise", "unreliable"]


@dataclass(frozen=True, eq=False)
class Registration:
    """A transform, its error at every point, and its verdict. Points are RAS mm in the fixed volume's space.

    `error_95`, `expected_error`, `local_covariance` and `local_shift` tell how far the *anatomy* at a point
    is from its match. `deviations`, `target_covariance` and `rms_error` tell the error of the *transform*
    alone. An error that the images do not determine is infinite.
    """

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
    # The defaults from here on describe a result of format version 1.
    target_names: tuple[str, ...] = ()  # one for each chosen target, or none
    structures: dict[str, Array] = field(default_factory=dict)  # (m, 3) points in each, by name
    starting_landmarks: Landmarks | None = None  # the pairs that set the start, which check nothing
    given: Array | None = None  # the matrix that `assess` was given
    kept_start: bool = False  # the images could not improve on the start
    best_fit: BestFit | None = None
    is_only_misaligned: bool = False  # the findings object to nothing but the distance from `best_fit`
    shift_fields: tuple[ShiftField, ...] = ()  # measured inside the masks, then without them
    tracking_errors: tuple[TrackingError, ...] = ()
    metric: str = "global"  # the measure that was used, "global" or "local"
    voxel_size: float | None = None  # mm: the side of a cube as large as the coarser volume's voxel
    largest_error: float | None = None  # mm; an error bar beyond this says nothing, so is not determined

    @property
    def moving_to_fixed(self) -> Array:
        return model.to_matrix(self.parameters, self.centre) if self.given is None else self.given.copy()

    @property
    def assessed(self) -> bool:
        """Whether this judges a given alignment, which was not moved."""
        return self.given is not None

    @property
    def best_fit_reliable(self) -> bool:
        """Whether the images settle the pose, even if the assessed alignment is far from it."""
        return self.findings.reliable or self.is_only_misaligned

    @property
    def correction(self) -> Array | None:
        """The 4x4 motion of the fixed space for which `correction @ moving_to_fixed` fits best.

        It is None unless the alignment was assessed, kept from the start, or held to 3 or 4 parameters.
        """
        if self.best_fit is None:
            return None
        return model.to_matrix(self.best_fit.parameters, self.centre) @ np.linalg.inv(self.moving_to_fixed)

    @property
    def shift_in_words(self) -> str:
        """How the transform moves the moving volume, such as "2.1 mm to the patient's left"."""
        return self._in_words(self.parameters)

    @property
    def correction_in_words(self) -> str:
        """How `correction` moves the middle of the overlap; empty if there is no correction."""
        if (correction := self.correction) is None:
            return ""
        return self._in_words(model.from_matrix(correction, self.overlap_bounds.mean(axis=0), 6))

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return model.names(len(self.parameters))

    @property
    def parameter_units(self) -> tuple[str, ...]:
        return model.units(len(self.parameters))

    @property
    def targets(self) -> Array:
        """The caller's targets, or else points across the overlap."""
        return self.overlap_points if self.chosen_targets is None else self.chosen_targets

    def deviations(self, kind: str = "total") -> Array:
        """Each parameter's standard deviation, in `parameter_units`."""
        deviations = np.sqrt(np.diag(self._covariance_of(kind)))
        levers = np.linalg.norm(self._jacobians(self.parameters, self.overlap_points), axis=1).max(axis=0)
        return np.where(np.isfinite(self._determined(RADIUS_95 * deviations * levers)), deviations, np.inf)

    def target_covariance(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m, 3, 3) mm²: the covariance of the transform's error at (m, 3) points, about zero."""
        points = _as_points(points_ras)
        if kind != "total":
            return self._propagated(self.parameters, self._covariance_of(kind), points)
        return about_zero(*self._transform_error(points))

    def rms_error(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m,) mm: the transform's predicted RMS error at each of (m, 3) points."""
        return self._determined(_rms(self.target_covariance(points_ras, kind)))

    def local_shift(self, points_ras: ArrayLike) -> Array:
        """(m, 3) mm from each of (m, 3) points to where its match lies in the aligned moving volume.

        It is NaN where the images hold nothing to measure it by.
        """
        points = _as_points(points_ras)
        if not self.shift_fields:
            return np.full(points.shape, np.nan)
        measured = shifts_at(self.shift_fields, points)[2]
        return np.where(measured[:, None], self._error(points, "total")[0], np.nan)

    def local_covariance(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m, 3, 3) mm² for drawing 95% ellipsoids around (m, 3) points. It is always finite.

        Each ellipsoid's longest half-axis is `error_95`, and it points along the local shift.
        """
        return ellipsoid_95(*self._error(_as_points(points_ras), kind))

    def expected_error(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """(m,) mm: the RMS distance of the anatomy at each of (m, 3) points from its match."""
        error = self._error(_as_points(points_ras), kind)
        return np.where(np.isfinite(self._determined(radius_95(*error))), _rms(about_zero(*error)), np.inf)

    def error_95(self, points_ras: ArrayLike, kind: str = "total") -> Array:
        """How far the anatomy at each point may be from its match, with 95% confidence.

        Parameters
        ----------
        points_ras : (m, 3) array_like
            Points of the fixed volume, RAS mm.
        kind : {"total", "noise", "bound"}
            Only "total" is an accuracy, and the tolerance is held to it.

        Returns
        -------
        errors : (m,) ndarray
            Millimetres; infinite where the error is not determined.

        Examples
        --------
        >>> from MIRegistrationCovarianceLib import register, samples
        >>> result = register(*samples.sample_pair()[:2])
        >>> bool(result.error_95([[30, -28, 14]])[0] < 1)
        True
        """
        return self._determined(radius_95(*self._error(_as_points(points_ras), kind)))

    @property
    def structure_errors(self) -> dict[str, tuple[float, float]]:
        """The median and the largest `error_95` over each structure, in mm."""
        errors = {name: self.error_95(points) for name, points in self.structures.items()}
        return {name: (float(np.median(each)), float(each.max())) for name, each in errors.items()}

    @property
    def error_in_words(self) -> str:
        """One sentence on the largest error where the tolerance is held."""
        error, place = self._worst
        if not np.isfinite(error):
            return f"The error {place} is {NOT_DETERMINED}."
        return f"The error {place} may reach {length(error)} (95%)."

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

    @property
    def independent_landmarks(self) -> Array:
        """For each landmark pair, whether it is an independent check: it did not set the start."""
        if self.landmarks is None or self.starting_landmarks is None:
            return np.ones(len(self.landmark_errors), bool)
        pairs, used = np.hstack(self.landmarks), np.hstack(self.starting_landmarks)
        return ~np.isclose(pairs[:, None], used).all(axis=2).any(axis=1)

    def least_certain_motion(self, deviations: ArrayLike) -> Array:
        """(n, 4, 4) versions of `moving_to_fixed`, n numbers of standard deviations along the motion
        that moves the overlap most."""
        jacobians = self._jacobians(self.parameters, self.overlap_points).reshape(-1, len(self.parameters))
        variances, axes = np.linalg.eigh(self.covariance["total"])
        root = axes * np.sqrt(variances.clip(0))
        motion = root @ np.linalg.svd(jacobians @ root, full_matrices=False)[2][0]
        steps = as_numbers(deviations, (None,), "The deviations")
        return model.to_matrix(self.parameters + steps[:, None] * motion, self.centre)

    def judged(
        self,
        *,
        targets: ArrayLike | None = _KEEP,
        target_names: Sequence[str] | None = _KEEP,
        structures: Mapping[str, ArrayLike] | None = _KEEP,
        tolerance: float = _KEEP,
        landmarks: tuple[ArrayLike, ArrayLike] | None = _KEEP,
    ) -> Self:
        """The same registration with its verdict held to other demands; nothing is registered again.

        The arguments are those of `register`. What is left out is kept, but new targets drop the old names.
        """
        points = self.chosen_targets if targets is _KEEP else as_targets(targets)
        if target_names is _KEEP:
            target_names = self.target_names if targets is _KEEP else None
        return replace(
            self,
            chosen_targets=points,
            target_names=as_target_names(target_names, points),
            structures=self.structures if structures is _KEEP else as_structures(structures),
            settings=self.settings if tolerance is _KEEP else replace(self.settings, tolerance=tolerance),
            landmarks=self.landmarks if landmarks is _KEEP else as_landmarks(landmarks),
        )

    @cached_property
    def verdict(self) -> Verdict:
        """The findings, and whether the tolerance and the landmarks are met."""
        reasons, notes = list(self.findings.reasons), list(self.findings.notes)
        tolerance, (error, place) = self.settings.tolerance, self._worst
        if not np.isfinite(error):
            if not reasons:
                reasons.append(f"{self.error_in_words} Choose points in the anatomy that both volumes show.")
        elif tolerance and error > tolerance:
            reasons.append(
                f"The error {place} may reach {length(error)} (95%), "
                f"more than the tolerance of {tolerance:g} mm."
            )
        reasons += self._landmark_reasons()
        if not self.independent_landmarks.all():
            notes.append("Landmark pairs that set the start are not an independent check.")
        low, high = self.overlap_bounds
        if self.chosen_targets is not None and ((self.targets < low) | (self.targets > high)).any():
            notes.append("Some targets lie outside the overlap, where their errors could not be measured.")
        return Verdict(tuple(reasons), tuple(notes))

    @property
    def grade(self) -> Grade:
        """The verdict as a traffic light. "imprecise" (amber) is reliable, but with errors of several voxels.

        A tolerance that is met says that the errors are small enough, so the result is then not amber.
        """
        if not self.verdict.reliable:
            return "unreliable"
        if self.settings.tolerance or self.voxel_size is None:
            return "reliable"
        return "imprecise" if self._worst[0] > thresholds.IMPRECISE_VOXELS * self.voxel_size else "reliable"

    def to_json(self) -> str:
        derived = {
            "moving_to_fixed": self.moving_to_fixed,
            "parameter_names": self.parameter_names,
            "verdict": {"reliable": self.verdict.reliable, "grade": self.grade, **asdict(self.verdict)},
        }
        fields = {"shift_fields": [one.to_dict() for one in self.shift_fields]}
        return dump_document(_FORMAT, _VERSION, derived | asdict(replace(self, shift_fields=())) | fields)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """A result that `to_json` wrote, in this or an earlier release."""
        content = parse_document(text, _FORMAT, _VERSION)
        arrays = ("parameters", "centre", "overlap_bounds", "overlap_points")
        numbers = ("local_misfit", "mutual_information", "overlap")
        plain = {name: content[name] for name in numbers}
        plain |= {name: np.array(content[name], dtype=float) for name in arrays}
        if content["version"] > 1:
            plain |= {
                name: content[name]
                for name in ("kept_start", "is_only_misaligned", "metric", "voxel_size", "largest_error")
            }
            plain |= {
                "target_names": tuple(content["target_names"]),
                "structures": as_structures(content["structures"]),
                "starting_landmarks": as_landmarks(content["starting_landmarks"]),
                "given": content["given"] and np.array(content["given"], dtype=float),
                "best_fit": content["best_fit"] and BestFit.from_dict(content["best_fit"]),
                "shift_fields": tuple(map(ShiftField.from_dict, content["shift_fields"])),
                "tracking_errors": tuple(map(TrackingError.from_dict, content["tracking_errors"])),
            }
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

    @cached_property
    def _worst(self) -> tuple[float, str]:
        """The largest `error_95` at the targets and in the structures, or else in the overlap, and where."""
        places = [(largest, f'in "{name}"') for name, (_, largest) in self.structure_errors.items()]
        if self.chosen_targets is not None:
            errors = self.error_95(self.chosen_targets)
            worst = int(errors.argmax())
            name = self.target_names[worst] if self.target_names else ""
            places.append((float(errors[worst]), f'at "{name}"' if name else f"at target {worst + 1}"))
        return max(places or [(float(self.error_95(self.overlap_points).max()), "in the overlap")])

    def _landmark_reasons(self) -> list[str]:
        """Any pair can refute the result, even one that set the start."""
        measured, tolerance = self.landmark_errors, self.settings.tolerance
        explained = _RADIUS_999 * np.hypot(self.predicted_landmark_errors / RADIUS_95, self._picking_error)
        if tolerance and (measured > tolerance).any():
            worst, limit = measured.argmax(), f"the tolerance of {tolerance:g} mm"
        elif (measured > explained).any():
            worst, limit = (measured / explained).argmax(), "the error bars and the placing of points explain"
        else:
            return []
        return [
            f"Landmark pair {worst + 1} is {length(measured[worst])} apart, more than {limit}. "
            "Check the landmarks and the fusion."
        ]

    @property
    def _picking_error(self) -> float:
        """The deviation along each axis, in mm, of a pair of points placed by eye."""
        if self.voxel_size is None:
            return _VERSION_1_PICKING_ERROR
        diagonal = float(np.linalg.norm(np.ptp(self.overlap_bounds, axis=0)))
        return max(thresholds.PICKING_VOXELS * self.voxel_size, thresholds.PICKING_SHARE * diagonal)

    def _in_words(self, parameters: Array) -> str:
        return motion_in_words(parameters, thresholds.NEGLIGIBLE_VOXELS * (self.voxel_size or 0))

    def _determined(self, errors: Array) -> Array:
        return errors if self.largest_error is None else np.where(errors < self.largest_error, errors, np.inf)

    def _transform_error(self, points: Array) -> tuple[Array, Array]:
        """The mean and covariance of where the transform puts the points' matches, less the points."""
        if self.best_fit is None:
            return np.zeros_like(points), self._propagated(self.parameters, self.covariance["total"], points)
        best = self.best_fit
        to_reported = self.moving_to_fixed @ np.linalg.inv(model.to_matrix(best.parameters, self.centre))
        offsets = transform_points(to_reported, points) - points
        return offsets, self._propagated(best.parameters, best.covariance, points)

    def _error(self, points: Array, kind: str) -> tuple[Array, Array]:
        """The mean and covariance of where the anatomy's matches lie, less the points."""
        if kind != "total":
            return np.zeros_like(points), self.target_covariance(points, kind)
        if self.shift_fields:
            shifts, covariances, _ = shifts_at(self.shift_fields, points)
        else:
            shifts = np.zeros_like(points)
            covariances = np.tile(self.local_misfit**2 / 3 * np.eye(3), (len(points), 1, 1))
        offsets, of_transform = self._transform_error(points + shifts)
        means, covariances = shifts + offsets, covariances + of_transform
        for tracking in self.tracking_errors:
            covariances += tracking.at(points)
        return means, covariances

    def _covariance_of(self, kind: str) -> Array:
        if kind not in COVARIANCE_KINDS:
            raise InputError(f"kind must be one of {', '.join(COVARIANCE_KINDS)}, not {kind!r}.")
        return self.covariance[kind]

    def _propagated(self, parameters: Array, covariance: Array, points: Array) -> Array:
        jacobians = self._jacobians(parameters, points)
        return jacobians @ covariance @ jacobians.transpose(0, 2, 1)

    def _jacobians(self, parameters: Array, fixed_points: Array) -> Array:
        fixed_to_moving = np.linalg.inv(model.to_matrix(parameters, self.centre))
        derivatives = model.matrix_derivatives(parameters, self.centre)
        return model.point_jacobians(derivatives, transform_points(fixed_to_moving, fixed_points))


def _as_points(points_ras: ArrayLike) -> Array:
    return as_numbers(points_ras, (None, 3), "The points")


def _rms(covariances: Array) -> Array:
    return np.sqrt(np.trace(covariances, axis1=1, axis2=2))


def as_targets(targets: ArrayLike | None) -> Array | None:
    """A checked (m, 3) copy, or None for no targets."""
    if targets is None or (isinstance(targets, Sized) and len(targets) == 0):
        return None
    return as_numbers(targets, (None, 3), "The targets")


def as_target_names(names: Sequence[str] | None, targets: Array | None) -> tuple[str, ...]:
    """One name for each target, or none."""
    if names is None or not len(names):
        return ()
    count = 0 if targets is None else len(targets)
    if isinstance(names, str) or len(names) != count:
        raise InputError(f"target_names must be a list of {count} names, one for each target.")
    return tuple(map(str, names))


def as_structures(structures: Mapping[str, ArrayLike] | None) -> dict[str, Array]:
    """Checked copies of each structure's (m, 3) points."""
    if structures is None:
        return {}
    if not isinstance(structures, Mapping):
        raise InputError("structures must map each structure's name to its points.")
    checked = {}
    for name, points in structures.items():
        if isinstance(points, Sized) and not len(points):
            raise InputError(f'The structure "{name}" has no points.')
        checked[str(name)] = as_numbers(points, (None, 3), f'The points of "{name}"')
    return checked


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
