import contextlib
import gzip
import json
import re
import struct
import subprocess
import sys

import pytest
import SimpleITK as sitk

from ImagePoseLib import InputError, read_volume, write_volume
from ImagePoseLib.files.itk_images import to_image
from ImagePoseLib.files.points import read_points
from Testing.commands import environment
from Testing.ImagePose.files.examples import ROUNDS, a_volume, dicom_slices, mutations, save_series

READ_UNDER_A_CAP = """
import resource, sys
import ImagePoseLib.files.dicom.series, ImagePoseLib.files.volumes
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 300_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        ImagePoseLib.read_volume(path)
    except ImagePoseLib.InputError as error:
        print(error)
"""


def written_by_itk(path, compressed):
    sitk.WriteImage(to_image(a_volume()), str(path), compressed)
    return path.read_bytes()


def count_refusals(read, path, reach):
    """Any other exception fails the test."""
    read(path)
    accepted = 0
    for content in mutations(path.read_bytes(), reach):
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            read(path)
            accepted += 1
    return ROUNDS - accepted


@pytest.mark.parametrize("name", ["v.nrrd", "v.nii", "v.nii.gz", "v.mha"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_anywhere_is_refused_without_chatter(tmp_path, capfd, name, compressed):
    content = written_by_itk(tmp_path / name, compressed)
    for length in [*range(0, len(content) - 10, 37), len(content) - 10]:
        (tmp_path / name).write_bytes(content[:length])
        with pytest.raises(InputError, match=r"truncated|damaged|missing"):
            read_volume(tmp_path / name)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["v.nrrd", "v.nii.gz", "v.mha"])
def test_damage_inside_compressed_data_is_refused(tmp_path, name):
    content = written_by_itk(tmp_path / name, compressed=True)
    for place in range(len(content) - 600, len(content) - 20, 9):
        (tmp_path / name).write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with pytest.raises(InputError, match="damaged"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize("name", ["v.nhdr", "v.mhd"])
def test_a_missing_data_file_is_named(tmp_path, name):
    written_by_itk(tmp_path / name, compressed=False)
    (tmp_path / "v.raw").unlink()
    with pytest.raises(InputError, match=r"v\.raw is missing"):
        read_volume(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
@pytest.mark.parametrize(
    ("side", "cause"), [(30_000, "more than the limit|IM.* truncated"), (1200, "truncated")]
)
def test_a_header_that_claims_too_much_is_refused_before_allocating(tmp_path, side, cause):
    for compressed in (False, True):
        for suffix in ("nrrd", "mha"):
            path = tmp_path / f"{compressed}.{suffix}"
            path.write_bytes(
                written_by_itk(path, compressed).replace(b"12 10 6", b"%d %d %d" % ((side,) * 3))
            )
    write_volume(a_volume(), tmp_path / "v.nii")
    content = bytearray((tmp_path / "v.nii").read_bytes())
    struct.pack_into("<3h", content, 42, side, side, side)
    (tmp_path / "v.nii").write_bytes(content)
    (tmp_path / "v.nii.gz").write_bytes(gzip.compress(content))
    datasets = dicom_slices(a_volume())
    for dataset in datasets:
        dataset.Rows = dataset.Columns = 60_000 if side > 10_000 else 15_000
    save_series(datasets, tmp_path / "dicom")

    paths = list(tmp_path.iterdir())
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *paths]
    finished = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert finished.stderr == ""
    assert len(re.findall(cause, finished.stdout)) == len(paths), finished.stdout


@pytest.mark.parametrize("name", ["v.nrrd", "v.nii", "v.nii.gz", "v.mha"])
def test_a_mangled_header_gives_a_volume_or_an_input_error(tmp_path, name):
    written_by_itk(tmp_path / name, compressed=True)
    assert count_refusals(read_volume, tmp_path / name, 420) > 0


def test_a_mangled_dicom_slice_gives_a_volume_or_an_input_error(tmp_path):
    path = save_series(dicom_slices(a_volume(shape=(2, 4, 4))), tmp_path)[0]
    assert count_refusals(read_volume, path, 1000) > 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", 'Title\nlabel;r (mm);a;s\n"a";1,5;2;3\nb;4;5;1.006,5\n'),
        ("p.fcsv", "# CoordinateSystem = LPS\n1,1.5,2,3,0,0,0,1,1,1,0,a,,,2,0\n"),
        (
            "p.mrk.json",
            json.dumps({"markups": [{"coordinateUnits": "mm", "controlPoints": [{"position": [1, 2, 3]}]}]}),
        ),
    ],
)
def test_a_mangled_point_list_gives_points_or_an_input_error(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert count_refusals(read_points, tmp_path / name, 1000) > 0
