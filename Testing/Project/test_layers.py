"""Imports point one way: numerics, then files, then commands or scene, then panels."""

import ast
import subprocess
import sys
from pathlib import PurePosixPath

import pytest

from Resources.Packaging.archive import shipped_files
from Testing import commands

PACKAGES = {"ImagePoseLib", *commands.PACKAGES.values()}
NUMERICS = {"numerics", "numpy", "scipy", "SimpleITK"}
FILES = NUMERICS | {"files", "pydicom", "PIL", "av", "nibabel", "h5py"}
REPORT = FILES | {"report"}
SCENE = REPORT | {"scene", "slicer", "vtk"}
MAY_IMPORT = {
    "numerics": NUMERICS,
    "files": FILES,
    "report": REPORT,
    "cli": REPORT | {"cli", "tqdm", "distributed"},
    "scene": SCENE,
    "gui": SCENE | {"gui", "qt", "ctk", "SampleData"},
}
# Calibrations and checkpoints save themselves, through these two, which need only the standard library.
PLAIN_FILES = {"ImagePoseLib.files.atomic_output", "ImagePoseLib.files.paths"}
ONLY_IN_THE_APPLICATION = {"app", "mrmlScene", "modules", "i18n"}
# From the bottom up: each part of a library imports only from those on earlier lines, or from itself.
STAGES = {
    "FreehandSpeckleTrackingLib": """
        errors settings
        geometry
        region_detection
        sweep
        preprocessing simulation compounding
        trackers
        in_plane
        uncertainty
        out_of_plane
        calibration
        tracking
        samples files
        report
        cli scene
        gui""",
    "MIRegistrationCovarianceLib": """
        settings transform
        image
        metric
        optimisation
        search
        covariance
        diagnostics
        result
        registration resampling samples
        validation
        files
        report
        cli scene
        gui""",
}
SOURCES = {
    ".".join(PurePosixPath(name).with_suffix("").parts): path
    for name, path in shipped_files().items()
    if path.suffix == ".py"
}


def layer(module):
    """Of one of our modules; for any other, the name of its library."""
    package, part, *_ = [*module.split("."), ""]
    if package not in PACKAGES:
        return "gui" if package in SOURCES else package
    if ".".join(module.split(".")[:3]) in PLAIN_FILES:
        return "numerics"
    return part if part in MAY_IMPORT else "numerics"


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def violations(module, source):
    tree, home = ast.parse(source), module.split(".")[0]
    others = PACKAGES - {"ImagePoseLib", home, f"{home}Lib"}
    allowed = MAY_IMPORT[layer(module)] | sys.stdlib_module_names
    found = [name for name in imports(tree) if layer(name) not in allowed or name.split(".")[0] in others]
    if layer(module) == "scene":
        used = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        found += sorted(used & {f"slicer.{name}" for name in ONLY_IN_THE_APPLICATION})
    return found


def test_every_module_imports_only_from_its_own_layer_or_below():
    found = {module: violations(module, path.read_bytes()) for module, path in SOURCES.items()}
    assert {module: names for module, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("ImagePoseLib.rigid", "import vtk"),
        ("ImagePoseLib.rigid", "def late():\n  from ImagePoseLib import scene"),
        ("ImagePoseLib.gui.panel", "import matplotlib.figure"),
        ("ImagePoseLib.scene.nodes", "import slicer\nslicer.mrmlScene.Clear()"),
        ("ImagePoseLib.volume", "from MIRegistrationCovarianceLib import register"),
        ("FreehandSpeckleTracking", "from MIRegistrationCovarianceLib.gui import widget"),
    ],
)
def test_an_import_the_wrong_way_is_caught(module, source):
    assert len(violations(module, source)) == 1


def stage_violations(module, source):
    package, part, *_ = module.split(".")
    rank = {name: row for row, line in enumerate(STAGES[package].splitlines()) for name in line.split()}
    used = {name.split(".")[1] for name in imports(ast.parse(source)) if name.startswith(f"{package}.")}
    # A name that is no stage is one of the package's exports, which only the interfaces may use.
    return sorted(name for name in used - {part} if rank.get(name, rank["files"]) >= rank[part])


@pytest.mark.parametrize("package", STAGES)
def test_each_stage_imports_only_from_earlier_ones(package):
    modules = [name for name in SOURCES if name.startswith(f"{package}.") and name != f"{package}.__init__"]
    found = {module: stage_violations(module, SOURCES[module].read_bytes()) for module in modules}
    assert found
    assert {module: names for module, names in found.items() if names} == {}


def test_an_import_from_a_later_stage_is_caught():
    source = "from FreehandSpeckleTrackingLib.calibration.model import Curve"
    assert stage_violations("FreehandSpeckleTrackingLib.out_of_plane.estimate", source) == ["calibration"]


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_a_library_has_at_most_ten_loose_files(package):
    loose = [name for name in SOURCES if name.rpartition(".")[0] == package]
    assert 0 < len(loose) <= 10


@pytest.mark.parametrize("package", commands.PACKAGES.values())
def test_help_loads_no_numerics(package):
    check = (
        f"import atexit, sys; from {package}.cli import main;"
        "atexit.register(lambda: print({'numpy', 'SimpleITK'} & set(sys.modules), file=sys.stderr));"
        "main(['batch', '--help'])"
    )
    finished = subprocess.run(
        [sys.executable, "-c", check], env=commands.environment(), capture_output=True, text=True
    )
    assert (finished.returncode, finished.stderr.strip()) == (0, "set()")
