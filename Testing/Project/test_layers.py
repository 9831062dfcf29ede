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
FILES = NUMERICS | {"files", "pydicom", "PIL", "av"}
SCENE = FILES | {"scene", "slicer", "vtk"}
MAY_IMPORT = {
    "numerics": NUMERICS,
    "files": FILES,
    "cli": FILES | {"cli", "matplotlib", "tqdm", "distributed"},
    "scene": SCENE,
    "gui": SCENE | {"gui", "qt", "ctk", "SampleData"},
}
COMMAND_MODULES = {"cli", "jobs", "figures", "study_figures", "summaries"}
# Calibrations and checkpoints save themselves, through these two, which need only the standard library.
PLAIN_FILES = {"ImagePoseLib.files.output", "ImagePoseLib.files.paths"}
ONLY_IN_THE_APPLICATION = {"app", "mrmlScene", "modules", "i18n"}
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
    return "cli" if part in COMMAND_MODULES else part if part in MAY_IMPORT else "numerics"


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
        ("FreehandSpeckleTracking", "from MIRegistrationCovarianceLib.gui import panel"),
    ],
)
def test_an_import_the_wrong_way_is_caught(module, source):
    assert len(violations(module, source)) == 1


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
