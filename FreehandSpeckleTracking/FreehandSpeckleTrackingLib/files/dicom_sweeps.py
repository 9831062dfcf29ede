"""Ultrasound DICOM: one multi-frame file, or a folder with a file for each frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from FreehandSpeckleTrackingLib.files.collecting import collect_frames
from FreehandSpeckleTrackingLib.files.dicom_pixels import decode_frames, frame_count
from FreehandSpeckleTrackingLib.files.dicom_regions import stated_region
from FreehandSpeckleTrackingLib.files.request import Request
from FreehandSpeckleTrackingLib.pixel_poses import depth_change
from FreehandSpeckleTrackingLib.sweep import Sweep, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.dicom import parsing_dicom, read_dataset

_NOT_ULTRASOUND = ("CT", "MR", "PT", "NM", "XA", "CR", "DX", "MG")


def read_dicom(paths: list[Path], request: Request) -> Sweep:
    """`paths` are in the order of their names, which counts if the files have no instance numbers."""
    with parsing_dicom():
        images = [(path, read_dataset(path)) for path in paths]
        if len(images) > 1:
            images = _one_series([image for image in images if "Rows" in image[1]])
        if not images or "PixelData" not in images[0][1]:
            raise InputError("The DICOM data hold no image, or are truncated.")
        count = sum(frame_count(dataset) for _, dataset in images)
        wanted = request.numbers(count)
        if len(images) > 1:
            images = images[wanted.start : wanted.stop]
        first = images[0][1]
        if first.get("Modality") in _NOT_ULTRASOUND:
            raise InputError(f"This is {first.Modality}, not ultrasound.")
        require_sweep_within_limits((len(wanted), first.Rows, first.Columns, first.SamplesPerPixel))
        region = stated_region(first, request.box)
        for number, (_, dataset) in zip(wanted[1:], images[1:], strict=False):
            if stated_region(dataset, request.box).spacing != region.spacing:
                raise depth_change(number)
        times = _times(first)
        return Sweep(
            collect_frames(_frames(images, wanted), wanted.start),
            request.spacing or region.spacing,
            None if times is None else times[wanted.start : wanted.stop],
            probe=_probe(first),
            frequency=region.frequency,
            box=region.box,
            first_frame=wanted.start,
            later_frames=count - wanted.stop,
            spacing_doubt=region.doubt,
        )


def _one_series(images: list[tuple[Path, Dataset]]) -> list[tuple[Path, Dataset]]:
    datasets = [dataset for _, dataset in images]
    if len(images) > 1 and any(frame_count(dataset) > 1 for dataset in datasets):
        raise InputError(f"The folder holds {len(images)} recordings. Choose one file.")
    if len({dataset.get("SeriesInstanceUID") for dataset in datasets}) > 1:
        raise InputError("The folder holds several DICOM series. Keep one sweep in it.")
    numbers = {dataset.get("InstanceNumber") for dataset in datasets}
    if None in numbers or len(numbers) == 1:
        return images
    if len(numbers) < len(images):
        raise InputError("Two DICOM files have the same instance number. Remove the copies.")
    return sorted(images, key=lambda image: image[1].InstanceNumber)


def _frames(images: list[tuple[Path, Dataset]], wanted: range) -> Iterator[Array]:
    for path, dataset in images:
        yield from decode_frames(path, dataset, wanted if frame_count(dataset) > 1 else range(1))
        del dataset.PixelData


def _times(dataset: Dataset) -> Array | None:
    count = frame_count(dataset)
    steps = np.array(dataset.get("FrameTimeVector") or [], float).ravel()
    if len(steps) != count:
        steps = np.full(count, float(dataset.get("FrameTime") or 0))
    usable = count > 1 and np.isfinite(steps).all() and steps.min() >= 0 and steps[1:].any()
    return np.r_[0, steps[1:].cumsum()] / 1000 if usable else None


def _probe(dataset: Dataset) -> str | None:
    """The first value names the model; later ones may be serial numbers."""
    stated = dataset.get("TransducerData") or ""
    return str(stated[0] if isinstance(stated, MultiValue) else stated).strip() or None
