"""`monte_carlo`: Bromiley and Thacker's test of predicted against measured scatter."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import read_text, reading
from ImagePoseLib.runtime.progress import Progress, stage
from ImagePoseLib.runtime.threads import completed, thread_map
from ImagePoseLib.versioned_json import dump_document, parse_document
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.optimisation.pyramid import build_pyramid
from MIRegistrationCovarianceLib.registration import register
from MIRegistrationCovarianceLib.validation.published import on_turned_grid
from MIRegistrationCovarianceLib.validation.result import PREDICTED_KINDS, Study
from MIRegistrationCovarianceLib.validation.settings import StudySettings
from MIRegistrationCovarianceLib.validation.trials import Batch, Experiment

_FORMAT, _VERSION = "study checkpoint", 2  # version 1 hashes the volumes' geometry unrounded
_REVISION = 3  # raise it when a change moves the optimum or redefines a covariance; stored as "method"
_LARGEST_BATCH = 25

Outcomes = dict[str, dict[str, Any]]  # by the batch's name


def monte_carlo(
    fixed: Volume,
    moving: Volume,
    *,
    initial: ArrayLike | None = None,
    fixed_mask: Volume | None = None,
    moving_mask: Volume | None = None,
    method: str = StudySettings.method,
    dof: int = StudySettings.dof,
    levels: int = StudySettings.levels,
    trials: int = StudySettings.trials,
    largest_noise: float = StudySettings.largest_noise,
    search: bool = StudySettings.search,
    seed: int = StudySettings.seed,
    executor: Executor | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
) -> Study:
    """Register a pair again and again, with fresh Gaussian noise on both, at several levels.

    Parameters
    ----------
    fixed, moving, initial, fixed_mask, moving_mask, search, seed
        As for `register`. Only the first, noiseless registration searches.
    method : {"default", "published"}
        The estimator of `register`, or that of [1]: plain mutual information over every voxel of the overlap
        at one resolution. The published one predicts only "bound", and if the two grids keep step it first
        resamples the moving volume on a turned grid.
    dof : {9, 6}
        Translation and rotation, with or without a scale along each axis.
    levels : int
        How many evenly spaced levels of noise are added.
    trials : int
        Registrations at each level.
    largest_noise : float
        The last level's standard deviation, in % of each volume's intensity range.
    executor : concurrent.futures.Executor, optional
        Runs the batches of trials. The default is this machine's cores.
    checkpoint : path, optional
        A file that receives each finished batch. The same call resumes from it.
    progress : callable, optional
        Called with the share done and a message; it may raise `Cancelled`.

    Returns
    -------
    Study
        The measured and predicted standard deviations, in mm, degrees and scale factors.

    References
    ----------
    .. [1] P. A. Bromiley and N. A. Thacker, "Covariance Estimates for Mutual Information Registration".

    Examples
    --------
    >>> from MIRegistrationCovarianceLib import samples
    >>> study = monte_carlo(*samples.sample_pair()[:2], levels=2, trials=3)
    >>> study.ratios("bound").shape
    (2, 9)
    """
    chosen, report = StudySettings(dof, levels, trials, largest_noise, search, seed, method), stage(progress)
    reference = register(
        fixed,
        moving,
        initial=initial,
        fixed_mask=fixed_mask,
        moving_mask=moving_mask,
        progress=stage(progress, 0, 0.01),
        dof=chosen.dof,
        search=chosen.search,
        seed=chosen.seed,
    )
    if not reference.mutual_information:
        raise InputError(reference.verdict.reasons[0])
    pyramid = build_pyramid(fixed, moving, fixed_mask, moving_mask, chosen.seed)
    sides = (0, 1) if pyramid.fixed_is_sampled else (1, 0)
    first, second = (pyramid.images[side].intensities for side in sides)
    pose = pyramid.pose(reference.moving_to_fixed)
    noises = pyramid.noise(pose)
    if chosen.method == "published" and np.any(pyramid.locks(pose)):
        moving = on_turned_grid(moving)
    own_noise = [
        100 * noises[side] * (intensities.high - intensities.low) / intensities.usual_range
        for side, intensities in zip(sides, (first, second), strict=True)
    ]
    step = chosen.largest_noise / chosen.levels
    experiment = Experiment(
        (fixed, moving),
        (fixed_mask, moving_mask),
        (step / 100 * first.usual_range, step / 100 * second.usual_range),
        (first.padding, second.padding),
        reference.moving_to_fixed,
        reference.metric,
        chosen,
    )

    size = min(_LARGEST_BATCH, max(chosen.trials // 5, 1))
    parts = [range(start, min(start + size, chosen.trials)) for start in range(0, chosen.trials, size)]
    batches = [Batch(level, part) for part in parts for level in range(chosen.levels)]
    identity = _fingerprint(experiment, initial) if checkpoint else ""
    done = _read_checkpoint(Path(checkpoint), experiment, initial) if checkpoint else {}
    for batch, outcome in _run(experiment, [batch for batch in batches if batch.name not in done], executor):
        done[batch.name] = {**outcome, "method": _REVISION}
        if checkpoint:
            write_text_atomically(
                checkpoint, dump_document(_FORMAT, _VERSION, {"study": identity, "done": done})
            )
        report(0.01 + 0.99 * len(done) / len(batches), "Registering with added noise")

    by_level = [[done[Batch(level, part).name] for part in parts] for level in range(chosen.levels)]
    return Study(
        noise_levels=step * np.arange(1, chosen.levels + 1),
        own_noise=np.array(own_noise),
        measured=np.array(
            [_deviations(outcomes, np.array([len(part) for part in parts])) for outcomes in by_level]
        ),
        predicted={
            kind: np.array([_predicted(outcomes, kind) for outcomes in by_level])
            for kind in PREDICTED_KINDS
            if kind in by_level[0][0]
        },
        settings=chosen,
        verdict=reference.verdict,
    )


def _deviations(outcomes: list[dict[str, Any]], counts: Array) -> Array:
    """Of one level's trials. Those resumed from an earlier revision scatter about a mean of their own."""
    sums, squares = (np.array([outcome[key] for outcome in outcomes]) for key in ("sum", "squares"))
    methods = np.array([outcome.get("method", 1) for outcome in outcomes])
    groups = np.unique(methods)[:, None] == methods
    spread = squares.sum(axis=0) - (np.square(groups @ sums) / (groups @ counts)[:, None]).sum(axis=0)
    return np.sqrt(spread.clip(1e-30) / max(counts.sum() - len(groups), 1))


def _predicted(outcomes: list[dict[str, Any]], kind: str) -> Array:
    """One level's median deviations, by the newest revision that ran any of its batches."""
    newest = max(outcome.get("method", 1) for outcome in outcomes)
    variances = [outcome[kind] for outcome in outcomes if outcome.get("method", 1) == newest]
    return np.sqrt(np.median(variances, axis=0))


def _run(
    experiment: Experiment, batches: list[Batch], executor: Executor | None
) -> Iterator[tuple[Batch, dict[str, Array]]]:
    if executor is None:
        yield from zip(batches, thread_map(experiment.run, batches), strict=True)
        return
    futures = {executor.submit(experiment.run, batch): batch for batch in batches}
    try:
        for future in completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


def _fingerprint(experiment: Experiment, initial: ArrayLike | None, version: int = _VERSION) -> str:
    start = None if initial is None else np.asarray(initial, float).tolist()
    settings = asdict(experiment.settings)
    if settings["method"] == "default":
        del settings["method"]  # the first checkpoints have no such setting
    digest = hashlib.sha256(repr((settings, start)).encode())
    for volume in (*experiment.volumes, *experiment.masks):
        if volume is None:
            digest.update(b"none")
            continue
        # Readers of one file may differ in the last digits.
        digest.update((volume.ijk_to_ras if version == 1 else volume.ijk_to_ras.round(4) + 0.0).tobytes())
        for plane in volume.array:
            digest.update(plane.tobytes())
    return digest.hexdigest()


def _read_checkpoint(path: Path, experiment: Experiment, initial: ArrayLike | None) -> Outcomes:
    if not path.exists():
        return {}
    with reading(path):
        content = parse_document(read_text(path), _FORMAT, _VERSION)
        if content["study"] != _fingerprint(experiment, initial, content["version"]):
            earlier = ", or of a release that read them a little differently" * (content["version"] == 1)
            raise InputError(
                f"The checkpoint is of other volumes or settings{earlier}. Delete it, or name another."
            )
    return content["done"]
