"""Time and memory of both jobs, by library and command: python -m Testing.Benchmarks.command_timing

Each figure comes from a fresh process, and times are wall-clock. `library` is the calls alone, on arrays in
memory. `command` adds starting Python, reading compressed files, and writing the volume and the picture.
Name sizes (small, usual, tenfold) to run only those. Linux and macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from Testing import commands

HEAD, CT = (176, 256, 256), (400, 512, 512)
PAIRS = {"small": ((64, 64, 64),) * 2, "usual": (HEAD, HEAD), "tenfold": (CT, HEAD)}
FRAMES = {"small": 30, "usual": 300, "tenfold": 3000}
PASS = 334  # frames; the longest sweep goes over the same tissue nine times
RUN = "run {0}-fixed.nrrd {0}-moving.nrrd -o {0}-registration"
RECONSTRUCT = "reconstruct {0}.seq.nrrd -c probe.json --direction 1 -o {0}-reconstruction"


# The next three run in child processes, which would inherit the peak memory of a parent that loaded numpy.
def write_inputs(*sizes):
    import numpy as np

    from FreehandSpeckleTrackingLib import Sweep, calibrate
    from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
    from FreehandSpeckleTrackingLib.simulation import Probe, Tissue, freehand_path, simulate, stage_path
    from ImagePoseLib import Volume, write_volume
    from MIRegistrationCovarianceLib.samples import sample_pair

    rng, pair = np.random.default_rng(0), sample_pair(seed=5)[:2]
    probe = Probe(shape=(480, 640), noise=0.04)
    calibrate(simulate(probe, Tissue(), stage_path(60, 0.1), seed=1), step=0.1).save("probe.json")
    path = freehand_path(min(PASS, max(map(FRAMES.get, sizes))), 0.15, probe=probe, seed=3)
    sweep = simulate(probe, Tissue(), path, seed=3)
    for size in sizes:
        there_and_back = PASS - 1 - np.abs(np.arange(FRAMES[size]) % (2 * PASS - 2) - (PASS - 1))
        write_sweep(Sweep(sweep.frames[there_and_back], sweep.spacing), Path(f"{size}.seq.nrrd"))
        for name, volume, shape in zip(("fixed", "moving"), pair, PAIRS[size], strict=True):
            scale = np.array(volume.array.shape) / shape
            nearest = [
                ((np.arange(n) + 0.5) * step).astype(int) for n, step in zip(shape, scale, strict=True)
            ]
            array = (volume.array * (1000 / volume.array.max())).astype("i2")[np.ix_(*nearest)]
            array += rng.integers(-15, 16, shape, "i2")  # or the file would compress as no scan does
            to_source = np.diag([*scale[::-1], 1])
            to_source[:3, 3] = (scale[::-1] - 1) / 2
            write_volume(Volume(array, volume.ijk_to_ras @ to_source), f"{size}-{name}.nrrd")


def time_registration(size):
    from ImagePoseLib import read_volume
    from MIRegistrationCovarianceLib import register, resample

    fixed, moving = read_volume(f"{size}-fixed.nrrd"), read_volume(f"{size}-moving.nrrd")
    start = time.perf_counter()
    result = register(fixed, moving)
    registered = time.perf_counter()
    resample(moving, fixed, result.moving_to_fixed)
    print(registered - start, time.perf_counter() - registered, fixed.array.nbytes + moving.array.nbytes)


def time_reconstruction(size):
    from FreehandSpeckleTrackingLib import Calibration, compound, read_sweep, track

    sweep, probe = read_sweep(f"{size}.seq.nrrd"), Calibration.load("probe.json")
    start = time.perf_counter()
    path = track(sweep, probe, direction=1)
    tracked = time.perf_counter()
    compound(sweep, path.poses)
    print(tracked - start, time.perf_counter() - tracked, sweep.frames.nbytes)


def in_child(function, *arguments):
    module = f"Testing.Benchmarks.{Path(__file__).stem}"
    return [sys.executable, "-c", f"import {module} as module; module.{function.__name__}(*{arguments!r})"]


def measure(line, folder):
    """Seconds, peak MB and what was printed."""
    start = time.perf_counter()
    with subprocess.Popen(line, cwd=folder, env=commands.environment(), stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise SystemExit(f"Failed: {line}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), printed


def row(name, library, command, folder):
    _, library_peak, printed = measure(library, folder)
    poses, volume, input_bytes = map(float, printed.split())
    seconds, peak, _ = measure(command, folder)
    return (
        f"| {name} | {input_bytes / 1e6:.0f} | {poses:.2f} | {volume:.2f} | {seconds:.2f} | "
        f"{seconds / (poses + volume):.1f} | {library_peak:.0f} | {peak:.0f} |"
    )


def main(sizes):
    with tempfile.TemporaryDirectory() as folder:
        measure(in_child(write_inputs, *sizes), folder)
        print(
            "| Job | Input (MB) | Library: poses (s) | Library: volume (s) | Command (s) | Command / library "
            "| Library peak (MB) | Command peak (MB) |\n" + "|---" * 8 + "|"
        )
        for size in sizes:
            command = commands.command_line("mi-register", *RUN.format(size).split())
            name = "Register " + " x ".join(map(str, PAIRS[size][0][::-1]))
            print(row(name, in_child(time_registration, size), command, folder), flush=True)
        for size in sizes:
            command = commands.command_line("speckle-track", *RECONSTRUCT.format(size).split())
            name = f"Reconstruct {FRAMES[size]} frames"
            print(row(name, in_child(time_reconstruction, size), command, folder), flush=True)
        print("\n| Command | Best of five (s) |\n|---|---|")
        for name in commands.PACKAGES:
            best = min(measure(commands.command_line(name, "--help"), folder)[0] for _ in range(5))
            print(f"| `{name} --help` | {best:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(FRAMES))
