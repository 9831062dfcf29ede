import bz2
import contextlib
import gzip
import locale
import struct
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ImagePoseLib import InputError, Volume, read_volume, write_volume
from ImagePoseLib.files import itk_images
from ImagePoseLib.volume import PositionError, require_comparable_sizes
from Testing.commands import environment
from Testing.ImagePose.files.examples import LEFT_HANDED, OBLIQUE, TILTED, a_volume, assert_same

FORMATS = ["nrrd", "nii", "nii.gz", "mha"]


def as_itk_reads(path):
    image = sitk.ReadImage(str(path))
    return Volume(sitk.GetArrayFromImage(image), itk_images.ijk_to_ras(image))


def patched_nifti(path, *changes):
    write_volume(a_volume(), path)
    content = bytearray(path.read_bytes())
    for layout, offset, *values in changes:
        struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("matrix", [OBLIQUE, LEFT_HANDED, TILTED], ids=["oblique", "left-handed", "sheared"])
def test_any_axes_survive_a_path_with_spaces_and_accents(tmp_path, suffix, matrix):
    path = tmp_path / "Données du patient" / f"tête 100%.{suffix}"
    write_volume(a_volume(matrix), path)
    assert_same(read_volume(path), a_volume(matrix))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "u4", "i8", "f2", ">f4", "f8"])
def test_itk_reads_what_is_written_in_every_number_type(tmp_path, suffix, dtype):
    volume = a_volume(LEFT_HANDED, dtype)
    write_volume(volume, tmp_path / f"v.{suffix}")
    assert_same(as_itk_reads(tmp_path / f"v.{suffix}"), volume)


@pytest.mark.parametrize("suffix", [*FORMATS, "nhdr", "mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_what_itk_writes_is_read(tmp_path, suffix, compressed):
    sitk.WriteImage(itk_images.to_image(a_volume(LEFT_HANDED)), str(tmp_path / f"v.{suffix}"), compressed)
    assert_same(read_volume(tmp_path / f"v.{suffix}"), a_volume(LEFT_HANDED))


@pytest.mark.parametrize("suffix", FORMATS)
def test_nan_and_infinity_are_kept(tmp_path, suffix):
    volume = a_volume(dtype="f4")
    volume.array[0, 0, :2] = np.nan, np.inf
    write_volume(volume, tmp_path / f"v.{suffix}")
    assert_same(read_volume(tmp_path / f"v.{suffix}"), volume)


@pytest.mark.parametrize("qform", [0, 1, 2])
@pytest.mark.parametrize("sform", [0, 1, 2, 4])
def test_where_qform_and_sform_differ_the_choice_is_itks(tmp_path, qform, sform):
    quaternion_and_offset = ("<6f", 256, 0.1, 0.5, -0.3, 7, 8, 9)
    path = patched_nifti(tmp_path / "v.nii", ("<2h", 252, qform, sform), quaternion_and_offset)
    assert_same(read_volume(path), as_itk_reads(path))


@pytest.mark.parametrize("codes", [(0, 1), (0, 2), (1, 1), (1, 2)])
def test_where_the_sforms_scale_is_not_pixdim_the_size_is_itks(tmp_path, codes):
    path = patched_nifti(tmp_path / "v.nii", ("<2h", 252, *codes), ("<3f", 80, 0.6, 0.8, 2))
    assert_same(read_volume(path), as_itk_reads(path))


def test_a_negative_pixdim_mirrors_as_in_itk_unless_that_contradicts_the_orientation(tmp_path):
    path = patched_nifti(tmp_path / "v.nii", ("<2h", 252, 0, 0), ("<f", 80, -0.5))
    assert_same(read_volume(path), as_itk_reads(path))
    with pytest.raises(InputError, match="negative voxel size"):
        read_volume(patched_nifti(tmp_path / "v.nii", ("<f", 80, -0.5)))


def test_a_sheared_sform_wins_over_the_qform_that_approximates_it(tmp_path):
    path = patched_nifti(tmp_path / "v.nii", ("<2h", 252, 1, 1), ("<12f", 280, *TILTED[:3].flat))
    assert_same(read_volume(path), a_volume(TILTED))


def test_nifti_scaling_and_metres_are_applied(tmp_path):
    pixdim = ("<3f", 80, *a_volume().spacing / 1000)
    in_metres = ("<12f", 280, *OBLIQUE[:3].ravel() / 1000)
    path = patched_nifti(tmp_path / "v.nii", ("<2f", 112, 0.5, -10), ("B", 123, 1), in_metres, pixdim)
    assert_same(read_volume(path), Volume(a_volume().array * 0.5 - 10, OBLIQUE))


def test_big_endian_nifti_2_is_read(tmp_path):
    header = bytearray(544)
    struct.pack_into(">i8shh8q", header, 0, 540, b"n+2\0\r\n\x1a\n", 4, 16, 3, 12, 10, 6, 1, 1, 1, 1)
    struct.pack_into(">q", header, 168, 544)
    struct.pack_into(">i", header, 348, 1)
    struct.pack_into(">12d", header, 400, *OBLIQUE[:3].flat)
    (tmp_path / "v.nii").write_bytes(header + a_volume(dtype=">i2").array.tobytes())
    assert_same(read_volume(tmp_path / "v.nii"), a_volume())


def test_nifti_compressed_in_several_parts_is_read(tmp_path):
    content = patched_nifti(tmp_path / "v.nii").read_bytes()
    (tmp_path / "v.nii.gz").write_bytes(gzip.compress(content[:900]) + gzip.compress(content[900:]))
    assert_same(read_volume(tmp_path / "v.nii.gz"), a_volume())


@pytest.mark.parametrize(
    ("suffix", "little", "big"),
    [("nrrd", b"endian: little", b"endian: big"), ("mha", b"MSB = False", b"MSB = True")],
)
def test_big_endian_data_give_the_same_values(tmp_path, suffix, little, big):
    volume, path = a_volume(), tmp_path / f"v.{suffix}"
    sitk.WriteImage(itk_images.to_image(volume), str(path))
    header = path.read_bytes()[: -volume.array.nbytes].replace(little, big)
    path.write_bytes(header + volume.array.astype(">i2").tobytes())
    assert_same(read_volume(path), volume)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("channels", [3, 4])
def test_grey_stored_as_colour_is_read_and_true_colour_is_refused(tmp_path, suffix, channels):
    grey, path = a_volume(dtype="u1").array, tmp_path / f"v.{suffix}"
    colour = np.stack([grey, grey, grey, np.full_like(grey, 255)][:channels], axis=-1)
    sitk.WriteImage(sitk.GetImageFromArray(colour, isVector=True), str(path))
    np.testing.assert_array_equal(read_volume(path).array, grey)
    colour[2, 3, 4, 1] += 1
    sitk.WriteImage(sitk.GetImageFromArray(colour, isVector=True), str(path))
    with pytest.raises(InputError, match=f"{channels} values a voxel"):
        read_volume(path)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_fourth_axis_is_dropped_only_if_it_has_one_entry(tmp_path, suffix):
    image, path = itk_images.to_image(a_volume()), tmp_path / f"v.{suffix}"
    sitk.WriteImage(sitk.JoinSeries([image]), str(path))
    assert_same(read_volume(path), a_volume())
    sitk.WriteImage(sitk.JoinSeries([image, image + 1]), str(path))
    assert_same(read_volume(path, index=1), Volume(a_volume().array + 1, OBLIQUE))
    for index in (None, 2, -1, 0.5):
        with pytest.raises(InputError, match=r"4D image of 2 volumes.*index: 0 to 1"):
            read_volume(path, index=index)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("count", [2, 7])
def test_an_index_chooses_among_volumes_that_are_stored_voxel_by_voxel(tmp_path, suffix, count):
    image, path = itk_images.to_image(a_volume()), tmp_path / f"v.{suffix}"
    sitk.WriteImage(sitk.Compose([image + step for step in range(count)]), str(path))
    assert_same(read_volume(path, index=1), Volume(a_volume().array + 1, OBLIQUE))
    with pytest.raises(InputError, match=f"index: 0 to {count - 1}"):
        read_volume(path)


@pytest.mark.parametrize("suffix", ["hdr", "img", "img.gz", "mgz", "mgh"])
def test_pairs_and_freesurfer_files_are_placed_as_nibabel_places_them(tmp_path, suffix):
    kind = nibabel.MGHImage if "mg" in suffix[:2] else nibabel.Nifti1Pair
    both = np.stack([a_volume().array.T + step for step in (0, 1)], axis=-1)
    kind(both, LEFT_HANDED).to_filename(path := tmp_path / f"v.{suffix}")
    assert_same(read_volume(path, index=1), Volume(a_volume().array + 1, LEFT_HANDED))
    data = path.with_suffix(".img") if suffix == "hdr" else path
    data.write_bytes(data.read_bytes()[:700])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path, index=1)


def test_analyze_which_has_no_orientation_lies_as_in_slicer(tmp_path):
    nibabel.AnalyzeImage(a_volume().array.T, OBLIQUE).to_filename(tmp_path / "v.hdr")
    assert_same(read_volume(tmp_path / "v.hdr"), as_itk_reads(tmp_path / "v.hdr"))


DIRECTIONS = "space directions: (0,2,0) (1,0,0) (0,0.5,3)\nspace origin: (4,5,6)"


@pytest.mark.parametrize(
    "geometry",
    [
        *(f"space: {space}\n{DIRECTIONS}" for space in ("RAS", "left-anterior-superior", "scanner-xyz")),
        f"space dimension: 3\n{DIRECTIONS}",
        "spacings: 1 -2 3",
        "spacings: 1 2 3\naxis mins: 4 5 6",
        "spacings: 1 2 3\naxis mins: 4 5 6\ncenterings: node node node",
    ],
)
def test_nrrd_geometry_is_itks(tmp_path, geometry):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 3 4\nencoding: raw\n{geometry}\n\n"
    (tmp_path / "v.nrrd").write_bytes(header.encode() + bytes(range(24)))
    assert_same(read_volume(tmp_path / "v.nrrd"), as_itk_reads(tmp_path / "v.nrrd"))


@pytest.mark.parametrize(
    ("fields", "encode"),
    [
        ("encoding: bzip2", bz2.compress),
        ("encoding: hex", lambda data: data.hex("\n", 20).encode()),
        ("encoding: ASCII", lambda data: " ".join(map(str, np.frombuffer(data, "<i2"))).encode()),
        ("encoding: raw\nbyte skip: -1", lambda data: b"other header" + data),
        ("encoding: gz\nline skip: 1\nbyte skip: 2", lambda data: b"a line\n" + gzip.compress(b"ab" + data)),
    ],
    ids=["bzip2", "hex", "text", "at the end", "skips"],
)
def test_every_nrrd_encoding_gives_the_same_values_unless_it_is_cut(tmp_path, fields, encode):
    header = (
        f"NRRD0004\ntype: short\ndimension: 3\nsizes: 12 10 6\nendian: little\nspacings: 1 1 1\n{fields}\n\n"
    )
    content, path = header.encode() + encode(a_volume().array.astype("<i2").tobytes()), tmp_path / "v.nrrd"
    path.write_bytes(content)
    np.testing.assert_array_equal(read_volume(path).array, a_volume().array)
    path.write_bytes(content[:-300])
    with pytest.raises(InputError, match="truncated"):
        read_volume(path)


@pytest.mark.parametrize("suffix", ["nrrd", "nii.gz"])
def test_data_that_were_compressed_in_parallel_are_one_stream_to_itk(tmp_path, suffix):
    volume = a_volume(shape=(7, 500, 500))
    write_volume(volume, tmp_path / f"v.{suffix}", description="NOT RELIABLE")
    assert_same(as_itk_reads(tmp_path / f"v.{suffix}"), volume)
    assert_same(read_volume(tmp_path / f"v.{suffix}"), volume)
    image = sitk.ReadImage(str(tmp_path / f"v.{suffix}"))
    assert "NOT RELIABLE" in map(image.GetMetaData, image.GetMetaDataKeys())


def test_nrrd_keeps_the_position_error_and_no_format_keeps_the_patient(tmp_path):
    error = PositionError([[1, 2, 3]], [np.diag([0.1, 0.2, 0.3])])
    for suffix in FORMATS:
        write_volume(Volume(a_volume().array, OBLIQUE, "CT", "Smith", error), tmp_path / f"v.{suffix}")
        assert b"Smith" not in (tmp_path / f"v.{suffix}").read_bytes()
    np.testing.assert_array_equal(
        read_volume(tmp_path / "v.nrrd").position_error.covariances, error.covariances
    )


def test_ordinary_formats_load_no_heavy_library(tmp_path):
    program = (
        "import sys, numpy; from ImagePoseLib import *\n"
        "for name in sys.argv[1:]:\n"
        "    write_volume(Volume(numpy.ones((2, 2, 2), 'i2'), numpy.eye(4)), name), read_volume(name)\n"
        "print({'SimpleITK', 'scipy', 'pydicom', 'nibabel'} & set(sys.modules))"
    )
    line = [sys.executable, "-c", program, *(tmp_path / f"v.{suffix}" for suffix in FORMATS)]
    assert subprocess.run(line, env=environment(), capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("factor", "refused"), [(0.001, True), (1000, True), (0.05, False)])
def test_a_volume_in_metres_or_microns_is_told_from_a_small_one(factor, refused):
    other = a_volume(np.diag([factor, factor, factor, 1]) @ OBLIQUE)
    with pytest.raises(InputError, match="units look wrong") if refused else contextlib.nullcontext():
        require_comparable_sizes(a_volume(), other)


def test_on_windows_itk_gets_a_utf8_locale_for_a_path_that_needs_one(monkeypatch):
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(locale, "setlocale", lambda *arguments: calls.append(arguments))
        names = [itk_images.itk_name(path) for path in (Path("plain.tfm"), Path("肺.tfm"))]
    assert (names, calls) == (["plain.tfm", "肺.tfm"], [(locale.LC_CTYPE, ".UTF-8")])


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_2d_image_is_a_volume_of_one_slice(tmp_path, suffix):
    sitk.WriteImage(sitk.GetImageFromArray(a_volume().array[0]), str(tmp_path / f"v.{suffix}"))
    np.testing.assert_array_equal(read_volume(tmp_path / f"v.{suffix}").array, a_volume().array[:1])


@pytest.mark.parametrize(
    ("fields", "cause"), [("", "no voxel size"), ('spacings: 1 1 1\nunits: "cm" "cm" "cm"\n', "in 'cm'")]
)
def test_a_voxel_size_that_is_not_known_in_mm_is_not_guessed(tmp_path, fields, cause):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n{fields}\n"
    (tmp_path / "v.nrrd").write_bytes(header.encode() + bytes(8))
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "v.nrrd")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_name_in_an_old_encoding_is_read_or_refused_before_it_aborts_itk(tmp_path):
    path = tmp_path / "t\udceate.nrrd"
    write_volume(a_volume(), path)
    assert_same(read_volume(path), a_volume())
    with pytest.raises(InputError, match="Rename"):
        itk_images.itk_name(path)


def test_wrong_names_are_refused_by_name(tmp_path):
    (tmp_path / "notes.txt").write_text("no image")
    for path, cause in [("gone.nrrd", "no such file"), ("notes.txt", "known format"), ("", "no DICOM")]:
        with pytest.raises(InputError, match=f"{path}: .*{cause}"):
            read_volume(tmp_path / path)
    with pytest.raises(InputError, match="must end in"):
        write_volume(a_volume(), tmp_path / "v.png")


@pytest.mark.parametrize("name", ["brain/epi.nii.gz", "cylinder/echo1.nii", "thigh/pet.nii.gz"])
def test_real_nifti_scans_are_placed_as_itk_places_them(real_data, name):
    path = real_data / "registration" / name
    assert_same(read_volume(path), as_itk_reads(path))
