"""Calibration from stepped phantoms, tracked sweeps, and sweeps of known length."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.calibration.fit_sweep import FittedSweep, fit_sweep
from FreehandSpeckleTrackingLib.calibration.known_motion import KnownMotion
from FreehandSpeckleTrackingLib.calibration.model import Calibration
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.track_loss import require_enough_frames
from FreehandSpeckleTrackingLib.out_of_plane.processing_changes import judge_processing
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel, fit_model
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import speckle_binning
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress, stage


def calibrate(
    sweeps: Sweep | Sequence[Sweep],
    *,
    step: float | Sequence[float | None] | None = None,
    poses: ArrayLike | Sequence[ArrayLike | None] | None = None,
    length: float | Sequence[float | None] | None = None,
    extend: Calibration | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """Learn how fast a probe's picture changes with distance, at one setting of the scanner.

    Give one of `step`, `poses` and `length` for each sweep; a sweep with none uses its own `poses`. With a
    list of sweeps, each of the three is a list with one entry a sweep, and None where it does not apply.

    Parameters
    ----------
    sweeps : Sweep or list of Sweep
        More sweeps, over more kinds of tissue, give a smaller and better known error.
    step : float, optional
        The mm between the frames of a phantom scanned on a stage.
    poses : (n, 4, 4) array_like, optional
        From each frame's mm to a tracker's, NaN where invalid. The tracker's lag is measured and removed.
    length : float, optional
        The mm in a straight line from the first frame's centre to the last one's, as from a ruler.
    extend : Calibration, optional
        An earlier calibration to pool these sweeps with. It is not changed, and its sweeps are not needed.
    progress : callable, optional
        Called with the fraction done and a message.

    Returns
    -------
    Calibration
        Its `margin` is the error to expect of a length.

    Raises
    ------
    InputError
        If a sweep cannot be followed, does not match its motion, or has other settings than the rest.

    Examples
    --------
    >>> probe = calibrate([first, second], length=[42.0, 55.5])  # doctest: +SKIP
    >>> probe = calibrate(tracked_sweep, extend=probe)  # doctest: +SKIP
    """
    sweeps, motions = _one_for_each(sweeps, {"step": step, "poses": poses, "length": length})
    for sweep in sweeps:
        sweep.require_spacing()
        require_enough_frames(sweep)
    pooled, fitted = extend, []
    # The sweep that shows the most of the image gives its shape.
    widest = max(sweeps, key=lambda sweep: (sweep.region.fan is not None, sweep.region.mask.sum()))
    region = widest.region if extend is None else extend.region
    binning = speckle_binning(widest, region) if extend is None else extend.binning
    for number, (sweep, motion) in enumerate(zip(sweeps, motions, strict=True)):
        report = stage(progress, 0.7 * number / len(sweeps), 0.7 * (number + 1) / len(sweeps))
        try:
            pooled = pooled or Calibration(widest.probe, widest.frequency, region, binning, (), "")
            pooled.require_valid_for(sweep)
            if pooled.was_made_from(sweep):
                raise InputError("The calibration already holds this sweep. Add another one.")
            fitted.append(fit_sweep(sweep, KnownMotion.of(sweep, *motion), region, binning, report))
            record = fitted[-1].record
            if pooled.sweeps and (changes := judge_processing(pooled.processing, record.processing, 1.0)[1]):
                raise InputError(changes[0])
        except InputError as error:
            if len(sweeps) == 1:
                raise
            raise type(error)(f"Sweep {number + 1} of {len(sweeps)}: {error}") from error
        pooled = pooled.with_sweep(record)
    assert pooled is not None
    if isinstance(pooled.published, PublishedModel):
        return pooled
    longest = max(range(len(sweeps)), key=lambda number: fitted[number].record.travel)
    return pooled.with_published(
        _published(sweeps[longest], fitted[longest], region, stage(progress, 0.7, 1))
    )


def _one_for_each(
    sweeps: Sweep | Sequence[Sweep], given: dict[str, Any]
) -> tuple[list[Sweep], list[tuple[Any, ...]]]:
    """The sweeps as a list, and each one's (step, poses, length)."""
    if isinstance(sweeps, Sweep):
        return [sweeps], [tuple(given.values())]
    if not isinstance(sweeps, Sequence) or not sweeps or not all(isinstance(each, Sweep) for each in sweeps):
        raise InputError("To calibrate, give a Sweep or a list of them.")
    for name, values in given.items():
        if values is not None and (not hasattr(values, "__len__") or len(values) != len(sweeps)):
            raise InputError(f"{name} must be a list with one entry for each of the {len(sweeps)} sweeps.")
    columns = ([None] * len(sweeps) if values is None else values for values in given.values())
    return list(sweeps), list(zip(*columns, strict=True))


def _published(sweep: Sweep, fitted: FittedSweep, region: Region, progress: Progress) -> PublishedModel | str:
    try:
        return fit_model(
            sweep, region, fitted.poses, fitted.frames, fitted.in_plane, progress, fitted.first_lag
        )
    except InputError as error:
        return str(error)
