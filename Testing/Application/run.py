"""Runs the tests that need the application: python -m Testing.Application.run --slicer EXE

They are the unittest cases in this folder's slicer_test_*.py, which use only what Slicer ships.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
MODULES = ("FreehandSpeckleTracking", "MIRegistrationCovariance")
TIME_LIMIT = 1800  # seconds
SCREEN = "-screen 0 1680x1050x24"


def find_slicer():
    return os.environ.get("SLICER") or shutil.which("Slicer")


def unpack(archive, folder):
    """The archive's folder of scripted modules, for the newest Slicer that it serves."""
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    return max(Path(folder).glob("**/qt-scripted-modules"))


def run_in_slicer(slicer, script, arguments=(), *, archive=None, modules=MODULES, **options):
    """Run a script through `launch.py` in a Slicer with fresh settings, and return the finished process."""
    with tempfile.TemporaryDirectory(prefix="ImagePose tést ") as folder:
        paths = [unpack(archive, folder)] if archive else [CHECKOUT / module for module in modules]
        command = [slicer, "--no-splash", "--disable-settings", "--ignore-slicerrc"]
        if paths:
            command += ["--additional-module-paths", *map(str, paths)]
        command += ["--python-script", str(Path(__file__).with_name("launch.py"))]
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            command = ["xvfb-run", "--auto-servernum", f"--server-args={SCREEN}", *command]
        # The caller's Python must not leak in, or the archive would pass on the checkout's files.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
        environment["IMAGEPOSE_SCRIPT"] = "\n".join([str(Path(script).resolve()), *map(str, arguments)])
        environment["IMAGEPOSE_HOME"] = str(paths[0] if archive else CHECKOUT)
        return subprocess.run(
            command, env=environment, cwd=folder, timeout=TIME_LIMIT, check=False, **options
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--slicer", default=find_slicer(), help="the executable; default: $SLICER or the PATH"
    )
    parser.add_argument("--archive", type=Path, help="test this extension archive in place of the checkout")
    parser.add_argument(
        "-k", dest="patterns", action="append", default=[], help="only tests with this in their name"
    )
    parser.add_argument("--script", help="run this script in place of the tests")
    parser.add_argument("--bare", action="store_true", help="start Slicer without the extension")
    parser.add_argument("arguments", nargs="*", help="passed to the script")
    options = parser.parse_args()
    if not options.slicer:
        parser.error("Slicer was not found. Give --slicer, set SLICER or put Slicer on the PATH.")
    script = options.script or Path(__file__).with_name("suite.py")
    arguments = options.arguments if options.script else options.patterns
    where = {"archive": options.archive, "modules": () if options.bare else MODULES}
    return run_in_slicer(options.slicer, script, arguments, **where).returncode


if __name__ == "__main__":
    sys.exit(main())
