"""A probe's calibration, and the image geometry that it is valid for."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.calibration.band_fit import fit_bands
from FreehandSpeckleTrackingLib.calibration.decorrelation_curves import Curve
from FreehandSpeckleTrackingLib.calibration.speckle_fit import pool_speckle
from FreehandSpeckleTrackingLib.calibration.sweep_record import SweepRecord
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.out_of_plane.scales import Scales, speckle_error
from FreehandSpeckleTrackingLib.preprocessing.processing import Processing
from FreehandSpeckleTrackingLib.sweep import Sweep, fingerprint
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_small_file, reading
from ImagePoseLib.statistics import Z_95
from ImagePoseLib.versioned_json import dump_document, parse_document

HOW_TO_CALIBRATE = (
    "Calibrate with these scanner settings, from a phantom scanned in equal steps, one tracked sweep, "
    "or a sweep whose length you measured with a ruler."
)
_KIND, _VERSION = "calibration", 2
_MOST_BYTES = 50_000_000
_ROUTES = {"step": "a stepped phantom", "poses": "a tracked sweep", "length": "a sweep of measured length"}


@dataclass(frozen=True, eq=False)
class Calibration:
    """How fast one probe's picture changes with distance, at one setting of the scanner.

    binning: of the region's beam space, at which the speckle is just resolved.
    sweeps: what each calibration sweep showed. The models are pooled from these.
    published: the model of the five published methods, or why the sweeps could not support one.
    """

    probe: str | None
    frequency: float | None
    region: Region
    binning: tuple[int, int]
    sweeps: tuple[SweepRecord, ...]
    published: PublishedModel | str

    @property
    def route(self) -> str:
        """How the motion was known: "step", "poses", "length", or "mixed"."""
        routes = {record.route for record in self.sweeps}
        return routes.pop() if len(routes) == 1 else "mixed"

    @cached_property
    def scales(self) -> Scales:
        """The speckle is left out if the bands measure better, since following it takes most of the time."""
        models = [record.speckle for record in self.sweeps if record.speckle is not None]
        stretches = [stretch for record in self.sweeps for stretch in record.stretches]
        speckle, bands = pool_speckle(models) if models else None, fit_bands(stretches) if stretches else None
        if speckle and bands and speckle_error(speckle, 0.0) > bands.error:
            speckle = None
        return Scales(speckle, bands)

    @cached_property
    def processing(self) -> Processing:
        """The mean over the sweeps that know each figure."""
        known = [record for record in self.sweeps if record.processing.grain] or self.sweeps
        values = np.array([astuple(record.processing) for record in known])
        depths = [record.processing.null_depth for record in known]
        return replace(Processing(*values.mean(axis=0).tolist()), null_depth=_known_mean(depths))

    @property
    def from_version_1(self) -> bool:
        """Whether it holds only a sweep of format version 1, which kept no figures of the pictures."""
        return [record.travel for record in self.sweeps] == [0]

    @property
    def speed(self) -> float:
        """The usual mm a frame of the calibration sweeps; 0 if unknown."""
        return _known_mean([record.speed for record in self.sweeps])

    @property
    def brightness(self) -> float:
        """The usual grey level of their echoes; 0 if unknown."""
        return _known_mean([record.brightness for record in self.sweeps])

    @property
    def scale_error(self) -> float:
        """The relative standard deviation that the calibration itself gives every length along a sweep."""
        model = self.scales.speckle or self.scales.bands
        assert model is not None
        return float(model.own_error[2])

    @property
    def margin(self) -> float:
        """The share of its length to within which a sweep of like tissue is measured, 95 times in 100."""
        if self.scales.speckle is not None:
            return Z_95 * speckle_error(self.scales.speckle, self.processing.processed)
        assert self.scales.bands is not None
        return Z_95 * self.scales.bands.error

    def was_made_from(self, sweep: Sweep) -> bool:
        return fingerprint(sweep) in {record.fingerprint for record in self.sweeps}

    def with_sweep(self, record: SweepRecord) -> "Calibration":
        return replace(self, sweeps=(*self.sweeps, record))

    def with_published(self, published: PublishedModel | str) -> "Calibration":
        return replace(self, published=published)

    def curves(self) -> list[Curve]:
        """The decorrelation curves of the longest sweep."""
        return list(max(self.sweeps, key=lambda record: record.travel).curves)

    def describe(self) -> str:
        (rows, cols), (x, y) = self.region.frame_shape, self.region.spacing
        source = _ROUTES[self.route] if len(self.sweeps) == 1 else f"{len(self.sweeps)} sweeps"
        sentences = [
            f"From {source}. Lengths along a sweep are good to about {self.margin:.0%} (95 times in 100).",
            f"For a {'linear' if self.region.fan is None else 'fan'} image in {cols} x {rows} frames of "
            f"{x:.4g} x {y:.4g} mm pixels.",
            f"It follows the {'speckle' if self.scales.speckle else 'anatomy'}, "
            f"with a correlation length of {self.scales.width:.2g} mm.",
        ]
        if self.from_version_1:
            sentences.append("It is from an earlier release, so a sweep's own error bars may be wider.")
        return " ".join(dict.fromkeys([*sentences, *(record.note for record in self.sweeps if record.note)]))

    def require_valid_for(self, sweep: Sweep) -> None:
        """Raise `InputError` if the sweep is from another probe or setting, as far as that shows."""
        region = sweep.region
        if self.from_version_1 and self.region.fan is None and region.fan is not None:
            region = replace(region, fan=None, cropped=True)  # version 1 took a dim fan for a rectangle
        self._require_match(sweep, region)

    def require_frames_like(self, sweep: Sweep) -> None:
        """The same, for frames that are too few to show their image's shape."""
        rows, cols = sweep.frames.shape[1:3]
        spacing = sweep.require_spacing()
        if (rows, cols) != self.region.frame_shape or spacing != self.region.spacing:
            self._require_match(sweep, replace(self.region, frame_shape=(rows, cols), spacing=spacing))

    def _require_match(self, sweep: Sweep, region: Region) -> None:
        problem = self.region.mismatch(region)
        if self.probe and sweep.probe and self.probe != sweep.probe:
            problem = f"it was recorded with probe {sweep.probe}, not {self.probe}"
        if self.frequency and sweep.frequency and not np.isclose(self.frequency, sweep.frequency, rtol=0.02):
            problem = f"it was recorded at {sweep.frequency:g} MHz, not {self.frequency:g}"
        if problem:
            raise InputError(f"The calibration does not fit this sweep: {problem}. {HOW_TO_CALIBRATE}")

    def to_json(self) -> str:
        published = self.published if isinstance(self.published, str) else self.published.to_dict()
        records = [record.to_dict() for record in self.sweeps]
        content: dict[str, Any] = {
            "probe": self.probe,
            "frequency": self.frequency,
            "region": self.region.to_dict(),
        }
        content |= {"binning": self.binning, "sweeps": records, "published": published}
        return dump_document(_KIND, _VERSION, content)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Calibration":
        content = parse_document(text, _KIND, _VERSION)
        region, published = Region.from_dict(content["region"]), content["published"]
        if content["version"] == 1:
            binning, records = (
                content["joint"]["grid"]["binning"],
                [SweepRecord.from_version_1(content, region)],
            )
        else:
            binning, records = (
                content["binning"],
                [SweepRecord.from_dict(each, region) for each in content["sweeps"]],
            )
        if not isinstance(published, str):
            published = PublishedModel.from_dict(published, region)
        return cls(content["probe"], content["frequency"], region, tuple(binning), tuple(records), published)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        write_text_atomically(path, self.to_json(), overwrite=overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Calibration":
        with reading(path) as source:
            return cls.from_json(read_small_file(source, _MOST_BYTES))


def _known_mean(values: list[float]) -> float:
    return sum(values) / max(len(values) - values.count(0), 1)
