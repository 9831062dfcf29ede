"""The smallest command that has a batch, so that the batch runner is tested without numerics."""

import os
import sys
import time
from functools import partial
from pathlib import Path

from ImagePoseLib import Verdict
from ImagePoseLib.cli.batch import add_batch
from ImagePoseLib.cli.command import Command
from ImagePoseLib.cli.options import add_output
from ImagePoseLib.cli.terminal import Outcome, run_job
from ImagePoseLib.files.atomic_output import output_folder
from ImagePoseLib.files.paths import read_text, reading


def square(options, progress):
    with output_folder(options.output, overwrite=options.overwrite, products=["process"]) as folder:
        with reading(options.number) as source:
            text = read_text(source)
        (folder / "process").write_text(str(os.getpid()))
        if text == "crash":
            os._exit(1)
        if text == "wait":
            time.sleep(60)
        value = float(text) ** 2 * options.scale * (-1 if options.negate else 1)
    return Outcome(
        Verdict(("=Too large.",) * (value > 100), ("Odd.",) * (value == 9)), figures={"square": value}
    )


def main():
    command = Command("squares", "Square the number in a file.")
    run = command.add("run", "One file.", partial(run_job, square))
    run.add_argument("number", type=Path)
    add_output(run)
    run.add_argument("--scale", type=float, default=1.0)
    run.add_argument_group("sign").add_mutually_exclusive_group().add_argument(
        "--negate", action="store_true"
    )
    add_batch(command, run, square, "A table of files.", products=["process"])
    sys.exit(command.run())
