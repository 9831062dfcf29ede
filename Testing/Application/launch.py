"""Slicer runs this. It runs the script that `run.py` names once startup is over, and exits with its code."""

import os
import sys
import traceback
from pathlib import Path

import qt
import slicer


def launch():
    sys.argv = os.environ["IMAGEPOSE_SCRIPT"].split("\n")
    sys.path.append(str(Path(LAUNCHER).resolve().parents[2]))  # last, so that an archive's modules win
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    code = 0
    try:
        # Not runpy, which swaps __main__: Slicer deletes `sys` and `os` there when it loads a module.
        script = sys.argv[0]
        exec(compile(Path(script).read_bytes(), script, "exec"), {"__name__": "__main__", "__file__": script})
    except SystemExit as stop:
        code = int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
        code = 1
    slicer.mrmlScene.Clear(0)  # or Slicer would ask whether to save
    slicer.util.exit(code)


LAUNCHER = __file__
qt.QTimer.singleShot(0, launch)
