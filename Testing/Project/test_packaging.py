import json
import re
import shutil
import subprocess
import sys
import zipfile
from configparser import ConfigParser

import pytest
from PIL import Image

from ImagePoseLib import __version__
from Resources.Packaging.archive import MODULES, description, shipped_files, write_archive
from Testing import commands
from Testing.commands import ROOT

LIBRARY_FILES = {name for name in shipped_files() if re.match(r"\w+Lib/", name)}


def names_in(archive, folder=""):
    with zipfile.ZipFile(archive) as opened:
        return {name.removeprefix(folder) for name in opened.namelist() if name.startswith(folder)}


def test_everything_in_the_modules_folders_ships():
    folders = [ROOT / name for name in ("ImagePoseLib", *MODULES)]
    files = {path for folder in folders for path in folder.rglob("[!.]*") if path.is_file()}
    wanted = {path for path in files if path.name != "CMakeLists.txt" and "__pycache__" not in path.parts}
    assert set(shipped_files().values()) == wanted


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_lists_every_file_that_ships(tmp_path):
    """Runs each CMakeLists.txt's own list and install commands, with Slicer's macro printing what it gets."""
    listed = []
    for folder in (ROOT, *(ROOT / module for module in MODULES)):
        text = (folder / "CMakeLists.txt").read_text()
        calls = re.findall(r"^(?:set\(MODULE_NAME|imagepose_|slicerMacroBuild)[^)]*\)", text, re.M)
        preamble = (
            f'include("{ROOT.as_posix()}/Resources/Packaging/ShippedFiles.cmake")',
            "function(slicerMacroBuildScriptedModule)",
            '  cmake_parse_arguments(GIVEN WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${ARGN})',
            '  message("${GIVEN_SCRIPTS};${GIVEN_RESOURCES}")',
            "endfunction()",
        )
        (tmp_path / "list.cmake").write_text("\n".join([*preamble, *calls]))
        command = ["cmake", "-P", tmp_path / "list.cmake"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
        listed += filter(None, printed.strip().split(";"))
        assert folder == ROOT or f"add_subdirectory({folder.name})" in (ROOT / "CMakeLists.txt").read_text()
    assert sorted(listed) == sorted(shipped_files())


@pytest.mark.parametrize("version", ["5.10", "5.12"])
@pytest.mark.parametrize(
    ("revision", "inside"),
    [(None, ""), (34045, "-macos-34045/Slicer.app/Contents/Extensions-34045/ImagePose")],
)
def test_the_archive_has_the_layout_that_the_extension_manager_expects(tmp_path, version, revision, inside):
    archive, top = write_archive(tmp_path, revision), f"ImagePose-{__version__}{inside}"
    assert names_in(archive, f"{top}/lib/Slicer-{version}/qt-scripted-modules/") == set(shipped_files())
    assert "ImagePose.s4ext" in names_in(archive, f"{top}/share/Slicer-{version}/")
    assert len(names_in(archive, f"{top}/")) == len(names_in(archive))


def test_the_description_points_at_pictures_in_the_repository():
    fields = dict(line.split(" ", 1) for line in description().splitlines())
    address = json.loads((ROOT / "ImagePose.json").read_text())["scm_url"].removesuffix(".git")
    assert (fields["homepage"], fields["depends"]) == (address, "NA")
    urls = [fields["iconurl"], *fields["screenshoturls"].split()]
    icon, *screenshots = (ROOT / url.removeprefix(f"{address}/raw/main/") for url in urls)
    assert all(path.is_file() for path in screenshots)
    with Image.open(icon) as picture:
        assert picture.size == (128, 128)


def test_the_wheel_holds_the_libraries_and_its_commands_start_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for folder in ("ImagePoseLib", *MODULES):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, capture_output=True, check=True)
    wheel = next(tmp_path.glob("*.whl"))
    assert {name for name in names_in(wheel) if ".dist-info/" not in name} == LIBRARY_FILES

    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    entry_points = ConfigParser()
    entry_points.read(next(tmp_path.glob("site/*.dist-info/entry_points.txt")))
    assert dict(entry_points["console_scripts"]) == {
        command: f"{package}.cli:main" for command, package in commands.PACKAGES.items()
    }
    for command in commands.PACKAGES:
        line = commands.command_line(command, "--version")
        line[1:1] = ["-E", "-S"]  # nothing but the unpacked wheel and the standard library
        printed = subprocess.run(
            line, cwd=tmp_path / "site", capture_output=True, text=True, check=True
        ).stdout
        assert printed == f"{command} {__version__}\n"
