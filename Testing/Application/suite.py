"""Runs slicer_test_*.py inside Slicer. Arguments keep only the tests whose names hold one of them."""

import os
import sys
import unittest
from pathlib import Path

import ImagePoseLib
from Testing.Application.driving import python_errors

if __name__ == "__main__":
    home = Path(os.environ["IMAGEPOSE_HOME"]).resolve()
    assert Path(ImagePoseLib.__file__).resolve().parents[1] == home, f"not testing {home}"
    at_startup = python_errors()
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in sys.argv[1:]] or None
    names = [f"Testing.Application.{path.stem}" for path in Path(__file__).parent.glob("slicer_test_*.py")]
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(loader.loadTestsFromNames(sorted(names)))
    for error in at_startup:
        print("Python error at startup:", error)
    sys.exit(bool(at_startup) or not result.wasSuccessful() or result.testsRun == 0)
