"""A probe's calibration, and the image geometry that it is valid for."""

from dataclasses import asdict, dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.sweep import Sweep, fingerprint
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_small_file, reading
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.versioned_json import dump_document, parse_document

HOW_TO_CALIBRATE = (
    "Calibrate with these scanner settings, from a phantom scanned in equal steps, one tracked sweep, "
    "or a sweep whose length you measured with a ruler."
)
_KIND, _VERSION = "calibration", 1
_MOST_BYTES = 50_000_000
_ROUTES = {"step": "a stepped phantom", "poses": "a tracked sweep", "length": "a sweep of measured length"}


@dataclass(frozen=True, eq=False)
class Curve:
    """Correlation against mm at one depth: as fitted, and as measured."""

    label: str
    distance_mm: Array
    correlation: Array
    measured_distance_mm: Array
    measured_correlation: Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """How fast one probe's picture changes with distance, at one setting of the scanner.

    route: "step", "poses" or "length". fingerprint: recognises the sweep that it was made from.
    published: the model of the five published methods, or why the sweep could not support one.
    """

    route: str
    probe: str | None
    frequency: float | None
    fingerprint: int
    joint: JointModel
    published: PublishedModel | str
    depth_curves: tuple[Curve, ...]

    @property
    def region(self) -> Region:
        return self.joint.grid.region

    @property
    def scale_error(self) -> float:
        """The relative standard deviation that the calibration itself gives every length along a sweep."""
        return float(self.joint.own_error[2])

    @property
    def margin(self) -> float:
        """The share of its length within which a sweep is measured, 95 times in 100."""
        return float(Z_95 * np.hypot(self.scale_error, self.joint.regime.shared_error[2]))

    def was_made_from(self, sweep: Sweep) -> bool:
        return fingerprint(sweep) == self.fingerprint

    def curves(self) -> list[Curve]:
        return list(self.depth_curves)

    def describe(self) -> str:
        (rows, cols), (x, y), widths = self.region.frame_shape, self.region.spacing, self.joint.widths
        return (
            f"From {_ROUTES[self.route]}, good to {self.scale_error:.1%}. "
            f"For a {'linear' if self.region.fan is None else 'fan'} image in {cols} x {rows} frames of "
            f"{x:.4g} x {y:.4g} mm pixels. Correlation length {widths.min():.2f} to {widths.max():.2f} mm."
        )

    def require_valid_for(self, sweep: Sweep) -> None:
        sweep.require_spacing()
        problem = self.region.mismatch(sweep.region)
        if self.probe and sweep.probe and self.probe != sweep.probe:
            problem = f"it was recorded with probe {sweep.probe}, not {self.probe}"
        if self.frequency and sweep.frequency and not np.isclose(self.frequency, sweep.frequency, rtol=0.02):
            problem = f"it was recorded at {sweep.frequency:g} MHz, not {self.frequency:g}"
        if problem:
            raise InputError(f"The calibration does not fit this sweep: {problem}. {HOW_TO_CALIBRATE}")

    def to_json(self) -> str:
        published = self.published if isinstance(self.published, str) else self.published.to_dict()
        models = {"region": self.region.to_dict(), "joint": self.joint.to_dict(), "published": published}
        curves = {"depth_curves": [asdict(curve) for curve in self.depth_curves]}
        return dump_document(_KIND, _VERSION, vars(self) | models | curves)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Calibration":
        content = parse_document(text, _KIND, _VERSION)
        region, published = Region.from_dict(content["region"]), content["published"]
        return cls(
            **{name: content[name] for name in ("route", "probe", "frequency", "fingerprint")},
            joint=JointModel.from_dict(content["joint"], region),
            published=published
            if isinstance(published, str)
            else PublishedModel.from_dict(published, region),
            depth_curves=tuple(
                Curve(curve.pop("label"), **{name: np.array(values, float) for name, values in curve.items()})
                for curve in content["depth_curves"]
            ),
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        write_text_atomically(path, self.to_json(), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Calibration":
        with reading(path) as source:
            return cls.from_json(read_small_file(source, _MOST_BYTES))
