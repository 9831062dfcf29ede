"""Run the two commands from the checkout, as a user's shell would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"speckle-track": "FreehandSpeckleTrackingLib", "mi-register": "MIRegistrationCovarianceLib"}
# For distributed.LocalCluster: a test cluster listens on this machine alone.
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
}


def environment():
    homes = (ROOT, ROOT / "FreehandSpeckleTracking", ROOT / "MIRegistrationCovariance")
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, homes))}


def command_line(command, *arguments):
    start = f"import sys; from {PACKAGES[command]}.cli import main; sys.exit(main())"
    return [sys.executable, "-c", start, *map(str, arguments)]


def run(command, *arguments, **options):
    """A CompletedProcess with text output. `options` go to subprocess.run."""
    options = {"env": environment(), "timeout": 600, **options}
    return subprocess.run(command_line(command, *arguments), capture_output=True, text=True, **options)


def assert_refused(finished, cause):
    """Bad input gets exit code 2 and one line that names the cause."""
    assert finished.returncode == 2, finished.stdout + finished.stderr
    assert len(finished.stderr.splitlines()) == 1, finished.stderr
    assert cause in finished.stderr
