"""Seeded fuzzing: a damaged file gives a sweep or an InputError, and a truncated one an InputError."""

import os
import re
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from pydicom import uid

from FreehandSpeckleTrackingLib import Sweep, read_sweep
from FreehandSpeckleTrackingLib.files.poses import read_poses, write_poses
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from ImagePoseLib import InputError
from Testing.FreehandSpeckleTracking.files import recordings
from Testing.FreehandSpeckleTracking.files.recordings import COLOUR, FRAMES, POSES, SPACING, TIMES

SWEEP = Sweep(FRAMES, SPACING, TIMES)
WRITERS = {
    "a.igs.mha": recordings.write_plus,
    "a.igs.nrrd": recordings.write_plus,
    "a.seq.nrrd": partial(write_sweep, Sweep(COLOUR, SPACING, TIMES)),
    "a.dcm": recordings.write_dicom,
    "jpeg.dcm": partial(recordings.write_dicom, syntax=uid.JPEGBaseline8Bit),
    "poses.csv": partial(write_poses, sweep=SWEEP, poses=POSES, errors=np.zeros(6)),
}
WORDS = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b"inf",
    b"1e308",
    b"9" * 30,
    b"none",
    b"list",
    b"\xff",
    b"()",
    b"1 1",
    b"\n",
]


def damaged_copies(data):
    rng = np.random.default_rng(0)
    words = list(re.finditer(rb"[\w.]+", data[:2500]))
    for _ in range(int(os.environ.get("IMAGEPOSE_FUZZ_ROUNDS", 60))):
        word = words[min(rng.integers(len(words), size=2))]
        yield data[: word.start()] + WORDS[rng.integers(len(WORDS))] + data[word.end() :]
        flipped = bytearray(data)
        flipped[rng.integers(min(len(data), 900))] = rng.integers(256)
        yield bytes(flipped)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    path, outcomes = tmp_path / name, set()
    WRITERS[name](path)
    for data in damaged_copies(path.read_bytes()):
        path.write_bytes(data)
        count = None
        with suppress(InputError):
            count = len(read_poses(path, SWEEP) if name == "poses.csv" else read_sweep(path))
        outcomes.add(count)
    assert {None, 6} <= outcomes


@pytest.mark.parametrize("name", list(WRITERS)[:-1])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    data = path.read_bytes()
    for length in np.geomspace(1, len(data) - 20, 25).astype(int) - 1:
        path.write_bytes(data[:length])
        with pytest.raises(InputError):
            read_sweep(path)
