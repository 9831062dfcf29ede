import subprocess
from pathlib import Path

import pytest

from Testing.Application.run import find_slicer, run_in_slicer


@pytest.mark.skipif(
    not find_slicer(), reason="the panels were NOT tested: set SLICER or put Slicer on the PATH"
)
def test_the_panels_work_in_the_application():
    suite = Path(__file__).with_name("suite.py")
    finished = run_in_slicer(
        find_slicer(), suite, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert finished.returncode == 0, finished.stdout
