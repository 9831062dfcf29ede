"""`read_sweep` chooses the reader for a recording; `write_sweep` saves one for Slicer."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from numpy.typing import ArrayLike

from FreehandSpeckleTrackingLib.files import nrrd, pictures, stacks, tus_rec, video
from FreehandSpeckleTrackingLib.files.read_options import Request
from FreehandSpeckleTrackingLib.geometry.region import Box
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file
from ImagePoseLib.files.paths import PathLike, is_dicom, reading
from ImagePoseLib.files.volumes import IMAGE_SUFFIXES, is_image_file
from ImagePoseLib.runtime.limits import MAX_FRAMES, require_within

# For file dialogs; DICOM may have any name.
SUFFIXES = (*IMAGE_SUFFIXES, ".dcm", *pictures.SUFFIXES, *video.SUFFIXES, *tus_rec.SUFFIXES)


def read_sweep(
    path: PathLike,
    *,
    spacing: float | tuple[float, float] | None = None,
    start: int = 0,
    stop: int | None = None,
    box: Box | None = None,
    transform: str | None = None,
    image_to_probe: ArrayLike | None = None,
    upside_down: bool = False,
) -> Sweep:
    """Read an ultrasound recording.

    Parameters
    ----------
    path : str or path
        A Slicer or PLUS sequence, DICOM, a NRRD, MetaImage or NIfTI stack, a TUS-REC scan, a folder of
        pictures, or video.
    spacing : float or (float, float), optional
        Millimetres between pixels, one number or (x, y). It replaces the file's. If neither gives one,
        the sweep's is None and it cannot be tracked: a pixel is never taken as 1 mm.
    start, stop : int, optional
        The frames to read, counted from 0; `stop` is left out. Invalid frames and missing pictures count.
    box : (int, int, int, int), optional
        The left, top, right and bottom pixels that hold the image.
    transform : str, optional
        Which of a PLUS file's transforms gives the poses, such as "ProbeToTracker".
    image_to_probe : (4, 4) array, optional
        From pixel indices to the probe marker's mm, for tracked files that lack it.
    upside_down : bool
        The file shows the probe at the bottom. Its rows are reversed before `box` applies.

    Returns
    -------
    Sweep
        With the times in seconds and the poses in mm, if the file has them.

    Raises
    ------
    InputError
        If the file cannot be used.

    Examples
    --------
    >>> sweep = read_sweep("clip.mp4", spacing=0.08, start=20, stop=220)
    """
    request = Request.checked(spacing, start, stop, box, transform, image_to_probe)
    with reading(path, folder_too=True) as source:
        sweep = _read_folder(source, request) if source.is_dir() else _read_file(source, request)
        sweep = _rows_reversed(sweep) if upside_down else sweep
        return sweep if box is None else replace(sweep, box=box)


def write_sweep(sweep: Sweep, path: PathLike, *, overwrite: bool = True) -> None:
    """Write a sweep as a Slicer sequence, whole or not at all.

    `read_sweep` gives back its frames, pixel size, times, poses, box and probe. The frames are then
    numbered from 0.

    Parameters
    ----------
    sweep : Sweep
    path : str or path
        Its name ends in .seq.nrrd.
    overwrite : bool
        Whether a file of that name is replaced.

    Examples
    --------
    >>> write_sweep(read_sweep("cine.dcm", stop=100), "cine.seq.nrrd")
    """
    if not Path(path).name.lower().endswith(".seq.nrrd"):
        raise InputError(f"{path}: A sweep's name must end in .seq.nrrd.")
    with output_file(path, overwrite=overwrite) as staged:
        nrrd.write_sequence(sweep, staged)


def lacks_video_reader(path: PathLike) -> bool:
    """Whether the file is video and PyAV ("av" on PyPI) has yet to be installed."""
    return Path(path).suffix.lower() in video.SUFFIXES and find_spec("av") is None


def _rows_reversed(sweep: Sweep) -> Sweep:
    if sweep.poses is not None:
        raise InputError("A tracked file states its own orientation, so it cannot be turned upside down.")
    rows, box = sweep.frames.shape[1], sweep.box
    return replace(
        sweep, frames=sweep.frames[:, ::-1], box=box and (box[0], rows - box[3], box[2], rows - box[1])
    )


def _read_file(path: Path, request: Request) -> Sweep:
    name = path.name.lower()
    if is_image_file(path):
        return stacks.read_stack(path, request)
    if name.endswith(video.SUFFIXES):
        return video.read_video(path, request)
    if name.endswith(tus_rec.SUFFIXES):
        return tus_rec.read_tus_rec(path, request)
    if name.endswith(pictures.SUFFIXES):
        return pictures.read_pictures([path], request)
    return _read_dicom(
        [path],
        request,
        "This is not a known kind of recording. Use NRRD, MetaImage, NIfTI, DICOM, HDF5, video or pictures.",
    )


def _read_folder(folder: Path, request: Request) -> Sweep:
    files = [path for path in folder.glob("[!.]*") if path.is_file()]
    require_within("files", [len(files)], 2 * MAX_FRAMES, "Keep one sweep in the folder.")
    found = [path for path in files if path.suffix.lower() in pictures.SUFFIXES]
    if len(found) > 1 or len(found) == len(files) == 1:  # a lone picture beside other files is a preview
        return pictures.read_pictures(found, request)
    return _read_dicom(
        pictures.natural_order(files), request, "The folder holds no series of pictures or DICOM files."
    )


def _read_dicom(paths: list[Path], request: Request, otherwise: str) -> Sweep:
    if not (found := list(filter(is_dicom, paths))):
        raise InputError(otherwise)
    from FreehandSpeckleTrackingLib.files.dicom import read_dicom

    return read_dicom(found, request)
