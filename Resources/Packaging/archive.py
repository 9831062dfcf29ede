"""Write the archive that Slicer's Extension Manager installs from a file, and print its path.

The layout is the one that qSlicerExtensionsManagerModel::extractExtensionArchive expects. Only the standard
library is imported: InstallImagePose.py runs this inside Slicer, where ImagePoseLib may be an older version.
"""

import argparse
import json
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODULES = ("FreehandSpeckleTracking", "MIRegistrationCovariance")
SLICER_VERSIONS = ("5.10", "5.12")
(VERSION,) = re.findall(
    r'^__version__ = "(.+)"', (ROOT / "ImagePoseLib/__init__.py").read_text("utf-8"), re.M
)


def shipped_files() -> dict[str, Path]:
    """The checkout's files by their place in qt-scripted-modules, where all three folders merge."""
    places = [(ROOT, "ImagePoseLib/**/*")]
    for module in MODULES:
        places += [(ROOT / module, pattern) for pattern in ("*.py", f"{module}Lib/**/*", "Resources/**/*")]
    files: dict[str, Path] = {}
    for home, pattern in places:
        for path in sorted(filter(Path.is_file, home.glob(pattern))):
            name = path.relative_to(home).as_posix()
            if not re.search(r"(^|/)(__pycache__/|\.)", name) and files.setdefault(name, path) != path:
                raise RuntimeError(
                    f"Both modules have a file {name}; installed, one would replace the other."
                )
    return files


def description() -> str:
    """ImagePose.s4ext, from CMakeLists.txt and ImagePose.json."""
    entry = json.loads((ROOT / "ImagePose.json").read_text("utf-8"))
    cmake = (
        (ROOT / "CMakeLists.txt")
        .read_text("utf-8")
        .replace("${address}", entry["scm_url"].removesuffix(".git"))
    )
    fields = {
        "scm": "git",
        "scmurl": entry["scm_url"],
        "scmrevision": VERSION,
        "category": entry["category"],
        **{key.lower(): value for key, value in re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', cmake)},
        "enabled": 1,
    }
    return "".join(f"{key} {value}\n" for key, value in fields.items())


def write_archive(
    folder: Path, macos_revision: int | str | None = None, slicer_versions: Sequence[str] = SLICER_VERSIONS
) -> Path:
    """On macOS, Slicer looks for the files under its own revision number, so an archive fits one release."""
    name = top = f"ImagePose-{VERSION}"
    if macos_revision is not None:
        name = f"{name}-macos-{macos_revision}"
        top = f"{name}/Slicer.app/Contents/Extensions-{macos_revision}/ImagePose"
    path = folder / f"{name}.zip"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for version in slicer_versions:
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
