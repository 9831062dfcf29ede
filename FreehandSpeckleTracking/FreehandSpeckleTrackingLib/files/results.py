"""The folders that the command writes, and reading them back."""

from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from pathlib import Path

from FreehandSpeckleTrackingLib.files.poses import write_poses
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.uncertainty.measurements import Reading
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_small_file, reading
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.files.volumes import write_volume
from ImagePoseLib.volume import Volume

VOLUME, POSES, RESULT, PICTURE = "volume.nrrd", "poses.csv", "result.json", "summary.png"
REPORT, MEASUREMENTS = "report.html", "measurements.csv"
CALIBRATION, INSPECTION = "calibration.json", "inspection.png"
RECONSTRUCTION_FILES = VOLUME, POSES, RESULT, PICTURE, REPORT
_JOINED_POSES = "poses-{}.csv"  # of the second and later sweeps

_MOST_RESULT_BYTES = 500_000_000


def reconstruction_files(folder: Path) -> list[str]:
    """What a new reconstruction replaces in this folder."""
    numbers = takewhile(lambda number: (folder / _JOINED_POSES.format(number)).exists(), count(2))
    return [*RECONSTRUCTION_FILES, *map(_JOINED_POSES.format, numbers)]


def write_reconstruction(
    result: Reconstruction, sweeps: Sequence[Sweep], volume: Volume | None, folder: Path
) -> None:
    if volume is not None:
        # The volume is often passed on alone, so it carries what a reader must know.
        verdict = "reliable" if result.verdict.reliable else "NOT RELIABLE"
        entries = {"ImagePose orientation": result.orientation, "ImagePose verdict": verdict}
        write_volume(volume, folder / VOLUME, entries=entries)
    write_text_atomically(folder / RESULT, result.to_json())
    for number, (part, sweep) in enumerate(zip(result.parts, sweeps, strict=False), 1):
        name = POSES if number == 1 else _JOINED_POSES.format(number)
        write_poses(folder / name, sweep, part.poses, part.trajectory.frame_error)


def write_readings(path: PathLike, readings: Iterable[Reading]) -> None:
    """A CSV table with a row for each measurement. One that has no value has empty cells."""
    rows = []
    for row in readings:
        found = row.measurement
        numbers = [None] * 3 if found is None else [float(f"{n:.4g}") for n in (found.value, *found.interval)]
        rows.append([row.name, *numbers, row.unit, row.remark])
    write_table(path, ("name", "value", "low_95", "high_95", "unit", "remark"), rows)


def read_reconstruction(path: PathLike) -> Reconstruction:
    """From result.json or the folder that holds it."""
    with reading(file_or_inside(path, RESULT)) as source:
        return Reconstruction.from_json(read_small_file(source, _MOST_RESULT_BYTES))


def file_or_inside(path: PathLike, name: str) -> Path:
    given = Path(path).expanduser()
    return given / name if given.is_dir() else given
