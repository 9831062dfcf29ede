"""speckle-track inspect"""

from argparse import Namespace

from FreehandSpeckleTrackingLib.cli.inputs import read_scan
from FreehandSpeckleTrackingLib.files import results
from FreehandSpeckleTrackingLib.report.inspection import inspect
from ImagePoseLib.cli.command import Exit
from ImagePoseLib.cli.options import input_paths
from ImagePoseLib.cli.terminal import progress_bar
from ImagePoseLib.files.atomic_output import output_file
from ImagePoseLib.report.drawing import save_png


def inspect_sweep(options: Namespace) -> int:
    with progress_bar(options.quiet) as progress:
        progress(0, "Reading")
        sweep, _poses = read_scan(options, options.sweep, options.frames)
        progress(0.5, "Comparing frames")
        found = inspect(sweep)
    last = "For sample frames and plots, give a folder as --output."
    if (path := options.output) is not None:
        path = path if path.suffix.lower() == ".png" else path / results.INSPECTION
        with output_file(path, overwrite=options.overwrite, inputs=input_paths(options)) as file:
            save_png(found.picture(), file)
        last = f"Written to {path}"
    print(*found.lines(), last, sep="\n")
    return Exit.DONE
