"""Write the archive that Slicer's Extension Manager installs from a file, and print its path.

It needs no Slicer build and only the standard library. The layout is the one that
qSlicerExtensionsManagerModel::extractExtensionArchive expects.
"""

import argparse
import json
import re
import zipfile
from pathlib import Path

from ImagePoseLib import __version__
from ImagePoseLib.files.atomic_output import output_file

ROOT = Path(__file__).resolve().parents[2]
MODULES = ("FreehandSpeckleTracking", "MIRegistrationCovariance")
SLICER_VERSIONS = ("5.10", "5.12")


def shipped_files() -> dict[str, Path]:
    """The checkout's files by their place in qt-scripted-modules, where all three folders merge."""
    places = [(ROOT, "ImagePoseLib/**/*")]
    for module in MODULES:
        places += [(ROOT / module, pattern) for pattern in ("*.py", f"{module}Lib/**/*", "Resources/**/*")]
    files: dict[str, Path] = {}
    for home, pattern in places:
        for path in sorted(filter(Path.is_file, home.glob(pattern))):
            name = path.relative_to(home).as_posix()
            if not re.search(r"/(__pycache__/|\.)", name) and files.setdefault(name, path) != path:
                raise SystemExit(f"Both modules have a file {name}; installed, one would replace the other.")
    return files


def description() -> str:
    """ImagePose.s4ext, from CMakeLists.txt and ImagePose.json."""
    entry = json.loads((ROOT / "ImagePose.json").read_text())
    cmake = (ROOT / "CMakeLists.txt").read_text().replace("${address}", entry["scm_url"].removesuffix(".git"))
    fields = {
        "scm": "git",
        "scmurl": entry["scm_url"],
        "scmrevision": __version__,
        "category": entry["category"],
        **{key.lower(): value for key, value in re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', cmake)},
        "enabled": 1,
    }
    return "".join(f"{key} {value}\n" for key, value in fields.items())


def write_archive(folder: Path, macos_revision: int | None = None) -> Path:
    name = top = f"ImagePose-{__version__}"
    if macos_revision is not None:
        name = f"{name}-macos-{macos_revision}"
        top = f"{name}/Slicer.app/Contents/Extensions-{macos_revision}/ImagePose"
    path = folder / f"{name}.zip"
    with output_file(path) as staged, zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as archive:
        for version in SLICER_VERSIONS:
            entries = {
                f"share/Slicer-{version}/ImagePose.s4ext": description().encode(),
                f"share/Slicer-{version}/LICENSE.txt": (ROOT / "LICENSE.txt").read_bytes(),
            }
            for place, source in shipped_files().items():
                entries[f"lib/Slicer-{version}/qt-scripted-modules/{place}"] = source.read_bytes()
            for place, content in entries.items():
                entry = zipfile.ZipInfo(f"{top}/{place}")  # undated, so equal sources give equal archives
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--macos-revision", type=int, help="slicer.app.revision of the Slicer on the Mac")
    print(write_archive(ROOT / "dist", parser.parse_args().macos_revision))
