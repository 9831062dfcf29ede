import contextlib
import signal
from pathlib import Path

import pytest

from ImagePoseLib import InputError, write_volume
from ImagePoseLib.files.atomic_output import output_file, output_folder, write_text_atomically
from Testing.ImagePose.files.examples import a_volume


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in folder.rglob("*")
    }


@contextlib.contextmanager
def room_for(size):
    """Writes past `size` bytes fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_folder_appears_only_when_it_is_complete(tmp_path):
    with output_folder(tmp_path / "new" / "result") as staged:
        (staged / "a").write_text("1")
        assert not (tmp_path / "new").exists()
    assert contents(tmp_path) == {"new": False, "new/result": False, "new/result/a": "1"}


@pytest.mark.parametrize("name", ["", "new/result"])
def test_an_interrupt_leaves_what_was_there(tmp_path, name):
    (tmp_path / "a").write_text("old")
    with (
        pytest.raises(KeyboardInterrupt),
        output_folder(tmp_path / name, overwrite=True, products=["a"]) as staged,
    ):
        (staged / "a").write_text("new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}


def test_nothing_is_replaced_unasked(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="not empty"), output_folder(tmp_path):
        pytest.fail("The work must not start.")
    with pytest.raises(InputError, match="exists already"):
        write_text_atomically(tmp_path / "a", "new", overwrite=False)
    assert contents(tmp_path) == {"a": "old"}


def test_overwriting_removes_the_earlier_result_and_keeps_other_files(tmp_path):
    for name in ("a", "b", "notes"):
        (tmp_path / name).write_text("old")
    with output_folder(tmp_path, overwrite=True, products=["a", "b"]) as staged:
        (staged / "a").write_text("new")
    assert contents(tmp_path) == {"a": "new", "notes": "old"}


def refuse_to_move(monkeypatch, name, methods):
    """As Windows does while a spreadsheet has the file open."""
    for method in methods:

        def move(path, target, allowed=getattr(Path, method)):  # noqa: B008
            if path.name == name and path.read_text() == "old":
                raise PermissionError(13, "Permission denied")
            return allowed(path, target)

        monkeypatch.setattr(Path, method, move)


@pytest.mark.parametrize("locked", ["a", "b.csv", "c"])
def test_a_file_that_is_opened_during_the_work_costs_none_of_the_earlier_result(
    tmp_path, monkeypatch, locked
):
    for name in ("a", "b.csv", "c"):
        (tmp_path / name).write_text("old")
    refuse_to_move(monkeypatch, locked, ["replace"])
    with (
        pytest.raises(InputError, match="close it"),
        output_folder(tmp_path, overwrite=True, products=["a", "b.csv", "c"]) as staged,
    ):
        for name in ("a", "b.csv", "d"):
            (staged / name).write_text("new")
    assert contents(tmp_path) == {"a": "old", "b.csv": "old", "c": "old"}


def test_a_file_that_is_open_is_named_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "b.csv").write_text("old")
    refuse_to_move(monkeypatch, "b.csv", ["rename", "replace"])
    with (
        pytest.raises(InputError, match=r"b\.csv cannot be replaced. Close"),
        output_folder(tmp_path, overwrite=True, products=["b.csv"]),
    ):
        pytest.fail("The work must not start.")


def test_an_input_is_never_replaced(tmp_path):
    scan = tmp_path / "a"
    scan.write_text("scan")
    for output in (
        output_folder(tmp_path, overwrite=True, products=["a"], inputs=[scan]),
        output_file(scan, inputs=[tmp_path / "." / "a"]),
    ):
        with pytest.raises(InputError, match="is an input"), output:
            pytest.fail("The work must not start.")
    assert contents(tmp_path) == {"a": "scan"}


@pytest.mark.parametrize("suffix", ["nrrd", "nii", "nii.gz", "mha"])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("missing", [1, 5, 3000, 20_000])
def test_a_disk_that_fills_at_any_point_is_noticed(tmp_path, suffix, dtype, missing):
    volume, path = a_volume(dtype=dtype, shape=(20, 30, 40)), tmp_path / f"v.{suffix}"
    write_volume(volume, path)
    size = path.stat().st_size
    path.write_text("old")
    with pytest.raises(InputError, match="cannot be written"), room_for(size - missing):
        write_volume(volume, path)
    assert contents(tmp_path) == {path.name: "old"}
