"""The folders that the command writes, and reading them back."""

from collections.abc import Iterable
from pathlib import Path

from FreehandSpeckleTrackingLib.files.poses import write_poses
from FreehandSpeckleTrackingLib.sweep import Sweep
from FreehandSpeckleTrackingLib.tracking.reconstruction import Reconstruction
from FreehandSpeckleTrackingLib.uncertainty.measurements import Reading
from ImagePoseLib.files import itk_images
from ImagePoseLib.files.atomic_output import write_text_atomically
from ImagePoseLib.files.paths import PathLike, read_small_file, reading
from ImagePoseLib.files.tables import write_table
from ImagePoseLib.volume import Volume

VOLUME, POSES, RESULT, PICTURE = "volume.nrrd", "poses.csv", "result.json", "summary.png"
CALIBRATION = "calibration.json"

_MOST_RESULT_BYTES = 500_000_000


def write_reconstruction(result: Reconstruction, sweep: Sweep, volume: Volume | None, folder: Path) -> None:
    write_text_atomically(folder / RESULT, result.to_json())
    write_poses(folder / POSES, sweep, result.poses, result.trajectory.frame_error)
    if volume is not None:
        image = itk_images.to_image(volume)
        # The volume is often passed on alone, so it carries what a reader must know.
        image.SetMetaData("ImagePose orientation", result.orientation)
        image.SetMetaData(
            "ImagePose verdict", "reliable" if result.trajectory.verdict.reliable else "NOT RELIABLE"
        )
        itk_images.write_image(image, folder / VOLUME)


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
