import pytest

from FreehandSpeckleTrackingLib import calibrate
from FreehandSpeckleTrackingLib.simulation import Tissue, freehand_path, simulate, stage_path
from Testing.FreehandSpeckleTracking.scans import PROBE, scan


@pytest.fixture(scope="session")
def a_phantom():
    return simulate(PROBE, Tissue(), stage_path(90, 0.08), seed=11)


@pytest.fixture(scope="session")
def a_calibration(a_phantom):
    return calibrate(a_phantom, step=0.08)


@pytest.fixture(scope="session")
def a_sweep():
    return scan(freehand_path(110, 0.17, probe=PROBE, seed=4))
