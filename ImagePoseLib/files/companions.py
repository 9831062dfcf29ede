"""Every file that is read when the user names one path."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from ImagePoseLib.errors import InputError
from ImagePoseLib.files.paths import is_dicom
from ImagePoseLib.files.text_headers import METAIMAGE_SUFFIXES, NRRD_SUFFIXES, read_text_header
from ImagePoseLib.runtime.limits import MAX_FOLDER_FILES

PAIR_SUFFIXES = (".hdr", ".img", ".hdr.gz", ".img.gz")

_TUS_REC_CALIBRATION = "calib_matrix.csv"
_TUS_REC_DEPTH = 3  # the challenge's scans lie at frames/SUBJECT/SCAN.h5 below their calibration


def files_of(path: Path) -> list[Path]:
    """A file with its series or its header's data, or a folder's files and the DICOM in its subfolders.

    They need not exist.
    """
    with suppress(OSError, InputError):  # the reader will say what is wrong
        if path.is_dir():
            return [*_visible(path, "*"), *filter(is_dicom, _visible(path, "*/**/*"))]
        if not path.is_file():
            return [path]
        if is_dicom(path):
            return [path, *filter(is_dicom, _visible(path.parent, "*"))]
        if path.suffix.lower() in NRRD_SUFFIXES + METAIMAGE_SUFFIXES:
            return [path, read_text_header(path).data_file or path]
        if path.suffix.lower() == ".h5":
            return [path, *filter(None, tus_rec_files(path))]
        return list(nifti_files(path))
    return [path]


def nifti_files(path: Path) -> tuple[Path, Path]:
    """The files of the header and of the voxels, from either one's name."""
    suffix = next((suffix for suffix in PAIR_SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        return path, path
    stem = path.name[: -len(suffix)]

    def beside(kind: str) -> Path:
        found = [path.with_name(stem + end) for end in (kind, kind.upper(), f"{kind}.gz")]
        return path if suffix.startswith(kind) else next(filter(Path.is_file, found), found[0])

    return beside(".hdr"), beside(".img")


def tus_rec_files(path: Path) -> tuple[Path | None, Path | None]:
    """A TUS-REC scan's probe calibration, and its transforms if the data set keeps them apart."""
    folders = path.absolute().parents[:_TUS_REC_DEPTH]
    calibration = next(filter(Path.is_file, (folder / _TUS_REC_CALIBRATION for folder in folders)), None)
    transforms = folders[-1] / "transfs" / folders[0].name / path.name
    is_apart = len(folders) == _TUS_REC_DEPTH and folders[1].name == "frames" and transforms.is_file()
    return calibration, transforms if is_apart else None


def _visible(folder: Path, pattern: str) -> list[Path]:
    paths = islice(folder.glob(pattern), MAX_FOLDER_FILES)
    return sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
