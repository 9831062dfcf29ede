from dataclasses import replace

import pytest

import FreehandSpeckleTrackingLib as library
from FreehandSpeckleTrackingLib import scene as nodes
from Testing.FreehandSpeckleTracking.scene.small_scans import small_calibration, small_sweep
from Testing.scene_fixtures import reopen, scene, workspace  # noqa: F401


@pytest.fixture(scope="package")
def true_sweep():
    return small_sweep()


@pytest.fixture(scope="package")
def sweep(true_sweep):
    return replace(true_sweep, poses=None)


@pytest.fixture(scope="package")
def probe():
    return library.Calibration.from_json(small_calibration().to_json())


@pytest.fixture(scope="package")
def path(sweep, probe):
    return library.track(sweep, probe, direction=1)


@pytest.fixture
def frames(scene, sweep):  # noqa: F811
    return nodes.completed(nodes.adding_sweep(scene, sweep, "Jane Doe"))


@pytest.fixture
def calibration(scene, probe):  # noqa: F811
    return nodes.add_calibration(scene, probe.to_json(), "Probe")
