"""Time and memory of reading and compounding sweeps: python -m Testing.Benchmarks.sweep_timing

Times are wall-clock, in single-thread float32 rfft2 calls of one 640 x 480 frame, measured in the same run.
"""

import tempfile
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import scipy.fft
from pydicom import uid

from FreehandSpeckleTrackingLib import Sweep, compound, read_sweep
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from FreehandSpeckleTrackingLib.simulation import freehand_path
from Testing.FreehandSpeckleTracking.files import recordings
from Testing.FreehandSpeckleTracking.screens import a_fan, fan_mask, speckle

SHAPE, PIXEL = (480, 640), 0.1
SPECKLE = speckle(30, SHAPE)
FAN = fan_mask(a_fan((320, -150), (180, 620), 30, PIXEL), SHAPE, (PIXEL, PIXEL))


def seconds(work, repeats=3):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def frames_of(kind, count):
    frames = np.tile(SPECKLE * FAN if kind == "fan" else SPECKLE, (count // len(SPECKLE), 1, 1))
    return np.repeat(frames[..., None], 3, axis=3) if kind == "RGB" else frames


def compounding_row(kind, count, step, mode, unit):
    frames, poses = frames_of(kind, count), freehand_path(count, step)

    def work():
        return compound(Sweep(frames, PIXEL), poses, mode=mode)  # a new sweep finds its region again

    cost = seconds(work, 3 if count < 1000 else 1) / count / unit
    tracemalloc.start()
    size = work().array.nbytes
    extra = tracemalloc.get_traced_memory()[1] - size
    tracemalloc.stop()
    return f"| {kind} | {count} | {step} | {mode} | {cost:.2f} | {size / 1e6:.0f} | {extra / 1e6:.0f} |"


def reading_rows(folder, unit):
    grey, colour = frames_of("linear", 120), frames_of("RGB", 120)
    write_sweep(Sweep(grey, PIXEL), folder / "a.seq.nrrd")
    files = {
        "Slicer sequence, gzip": folder / "a.seq.nrrd",
        "PLUS, compressed": recordings.write_plus(folder / "a.igs.mha", grey),
        "DICOM, grey, raw": recordings.write_dicom(folder / "a.dcm", grey),
        "DICOM, colour JPEG": recordings.write_dicom(
            folder / "b.dcm", colour, "YBR_FULL_422", uid.JPEGBaseline8Bit
        ),
        "PNG folder": recordings.write_pictures(folder / "pictures", grey),
        "MPEG-4 video": recordings.write_video(folder / "a.mp4", grey, "mpeg4", "yuv420p"),
    }
    return [
        f"| {name} | {seconds(partial(read_sweep, path), 2) / len(grey) / unit:.1f} |"
        for name, path in files.items()
    ]


def main():
    unit = seconds(partial(scipy.fft.rfft2, SPECKLE[0].astype(np.float32), workers=1), 200)
    print(f"One rfft2 takes {unit * 1000:.2f} ms.\n")
    print("| Frames | Count | Step (mm) | Mode | rfft2 a frame | Volume (MB) | Other memory (MB) |")
    print("|---" * 7 + "|")
    for case in (
        ("linear", 30, 0.15, "mean"),
        ("linear", 300, 0.05, "mean"),
        ("linear", 300, 0.15, "mean"),
        ("linear", 300, 0.4, "mean"),
        ("linear", 3000, 0.15, "mean"),
        ("linear", 300, 0.15, "maximum"),
        ("fan", 300, 0.15, "mean"),
        ("RGB", 300, 0.15, "mean"),
    ):
        print(compounding_row(*case, unit), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        print("\n| File | rfft2 a frame to read |\n|---|---|", *reading_rows(Path(folder), unit), sep="\n")


if __name__ == "__main__":
    main()
