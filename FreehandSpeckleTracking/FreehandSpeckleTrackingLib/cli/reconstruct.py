"""speckle-track reconstruct, which is also the job of each row of batch"""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from FreehandSpeckleTrackingLib.cli.inputs import for_each_sweep, listed, read_calibration, read_scan
from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.geometry.patient_orientation import Placement
from FreehandSpeckleTrackingLib.report.reconstruction import reconstruction_report
from FreehandSpeckleTrackingLib.settings import CompoundSettings, TrackSettings
from FreehandSpeckleTrackingLib.tracking.reconstruction import reconstruct
from ImagePoseLib.cli.options import input_paths, settings_from
from ImagePoseLib.cli.terminal import Outcome
from ImagePoseLib.errors import InputError
from ImagePoseLib.files.atomic_output import output_folder, write_text_atomically
from ImagePoseLib.report.drawing import save_png
from ImagePoseLib.runtime.progress import Progress, stage

_NO_CALIBRATION = (
    "There is no volume without a calibration or a tracker's positions. Make a calibration with "
    "'speckle-track calibrate' and give it as --calibration, or give this sweep's length, measured with a "
    "ruler, as --length."
)
_NO_DIRECTION = (
    "Say which way the probe travelled: --direction +1 is into the displayed image, and -1 is out of it. "
    "Only a tracker's positions can stand in for it."
)


def reconstruct_sweeps(options: Namespace, progress: Progress | None) -> Outcome:
    given = Namespace(**vars(options) | {"direction": options.direction or TrackSettings.direction})
    tracking, compounding = settings_from(given, TrackSettings), settings_from(options, CompoundSettings)
    paths, placement, report = listed(options.sweep), _placement(options), stage(progress)
    pose_files = for_each_sweep(options.tracker, len(paths), "--tracker")
    _require_consistent(options, len(paths))
    products = results.reconstruction_files(options.output)
    with output_folder(
        options.output, overwrite=options.overwrite, products=products, inputs=input_paths(options)
    ) as folder:
        report(0, "Reading")
        probe = options.calibration and read_calibration(options.calibration)
        scans = [
            read_scan(options, path, options.frames, file)
            for path, file in zip(paths, pose_files, strict=True)
        ]
        sweeps, trackers = [sweep for sweep, _poses in scans], [poses for _sweep, poses in scans]
        if options.orientations_only:
            trackers = [None if poses is None else poses[:, :3, :3] for poses in trackers]
        _require_enough_known(options, all(poses is not None and poses.shape[1] == 4 for poses in trackers))
        result, volume = reconstruct(
            sweeps,
            probe,
            trackers,
            placement=placement,
            length=options.length,
            progress=stage(progress, 0.1, 0.85),
            **tracking | compounding | {"direction": options.direction},
        )
        report(0.85, "Writing")
        with ThreadPoolExecutor(1) as pool:  # compressing the volume leaves Python free to draw
            writing = pool.submit(results.write_reconstruction, result, sweeps, volume, folder)
            page = reconstruction_report(result, sweeps[0], volume)
            writing_picture = pool.submit(save_png, page.summary(), folder / results.PICTURE)
            write_text_atomically(folder / results.REPORT, page.html())
            writing.result()
            writing_picture.result()
    return Outcome(result.verdict, result.lines(), result.key_figures())


def _require_consistent(options: Namespace, sweeps: int) -> None:
    """Refuse what needs no reading to be known as wrong."""
    tracked = options.tracked or options.tracker is not None
    if options.tracked and options.tracker is not None:
        raise InputError("Give --tracker or --tracked, not both.")
    if options.orientations_only and not tracked:
        raise InputError("--orientations-only needs --tracker.")
    if options.calibration is not None and options.length is not None:
        raise InputError("Give --calibration or --length, not both.")
    if options.length is not None and sweeps > 1:
        raise InputError("--length describes one sweep. For several, give --calibration or leave it out.")
    _require_enough_known(options, tracked and not options.orientations_only)


def _require_enough_known(options: Namespace, located: bool) -> None:
    if not located and options.direction is None:
        raise InputError(_NO_DIRECTION)
    if not located and options.calibration is None and options.length is None:
        raise InputError(_NO_CALIBRATION)


def _placement(options: Namespace) -> Placement | None:
    if (options.probe_on is None) != (options.image_left is None):
        raise InputError("Give both --probe-on and --image-left, or neither.")
    return options.probe_on and Placement(options.probe_on, options.image_left)
