"""speckle-track calibrate and check"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from FreehandSpeckleTrackingLib.calibration.fit import calibrate
from FreehandSpeckleTrackingLib.cli.inputs import for_each_sweep, listed, read_calibration, read_scan
from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.report.calibration import calibration_picture
from FreehandSpeckleTrackingLib.tracking.calibration_check import check_calibration
from FreehandSpeckleTrackingLib.tracking.reconstruction import NEEDS_POSITIONS
from ImagePoseLib.cli.command import Exit
from ImagePoseLib.cli.options import input_paths
from ImagePoseLib.cli.terminal import progress_bar
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_file, output_folder
from ImagePoseLib.report.drawing import save_png
from ImagePoseLib.runtime.progress import stage


def calibrate_probe(options: Namespace) -> int:
    count = max(len(options.sweep), len(listed(options.frames)))
    paths = for_each_sweep(options.sweep, count, "a sweep", shared=True)
    stretches = for_each_sweep(options.frames, count, "--frames", shared=True)
    pose_files = for_each_sweep(options.poses, count, "--poses", shared=len(set(paths)) == 1)
    steps = for_each_sweep(options.step, count, "--step", shared=True)
    lengths = for_each_sweep(options.length, count, "--length")
    with _output(options) as (file, picture), progress_bar(options.quiet) as progress:
        progress(0, "Reading")
        earlier = options.extend and read_calibration(options.extend)
        scans = [read_scan(options, *scan) for scan in zip(paths, stretches, pose_files, strict=True)]
        sweeps, poses = [sweep for sweep, _poses in scans], [poses for _sweep, poses in scans]
        if any(known is not None and known.shape[1] == 3 for known in poses):
            raise InputError(NEEDS_POSITIONS)
        report = stage(progress, 0.1, 0.9)
        probe = calibrate(sweeps, step=steps, poses=poses, length=lengths, extend=earlier, progress=report)
        probe.save(file)
        if picture is not None:
            save_png(calibration_picture(probe, sweeps), picture)
    print(probe.describe(), f"Written to {options.output}", sep="\n")
    return Exit.DONE


def check_probe(options: Namespace) -> int:
    with progress_bar(options.quiet) as progress:
        progress(0, "Reading")
        probe = read_calibration(options.calibration)
        sweep, _poses = read_scan(options, options.sweep, options.frames)
        check = check_calibration(probe, sweep, length=options.length, progress=stage(progress, 0.1, 1))
    print("Check: passed." if check.verdict.reliable else "Check: NOT PASSED.", check.describe(), sep="\n")
    return Exit.DONE if check.verdict.reliable else Exit.UNRELIABLE


@contextmanager
def _output(options: Namespace) -> Iterator[tuple[Path, Path | None]]:
    """Where to write the calibration, and its picture if there is a folder."""
    overwrite, inputs = options.overwrite, input_paths(options)
    if options.extend is not None:
        inputs.append(results.file_or_inside(options.extend, results.CALIBRATION))
    if options.output.suffix.lower() == ".json":
        with output_file(options.output, overwrite=overwrite, inputs=inputs) as file:
            yield file, None
        return
    products = results.CALIBRATION, results.PICTURE
    with output_folder(options.output, overwrite=overwrite, products=products, inputs=inputs) as folder:
        yield folder / results.CALIBRATION, folder / results.PICTURE
