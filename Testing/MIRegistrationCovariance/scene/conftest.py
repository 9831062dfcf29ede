import pytest

from MIRegistrationCovarianceLib import register
from MIRegistrationCovarianceLib.samples import sample_pair
from MIRegistrationCovarianceLib.scene import Inputs, RegistrationJob
from Testing.scene_fixtures import add_volume, reopen, scene, workspace  # noqa: F401


@pytest.fixture(scope="package")
def pair():
    return sample_pair()


@pytest.fixture(scope="package")
def registration(pair):
    return register(*pair[:2])


@pytest.fixture
def fixed(scene, pair):  # noqa: F811
    return add_volume(scene, pair[0], "Fixed")


@pytest.fixture
def moving(scene, pair):  # noqa: F811
    return add_volume(scene, pair[1], "Moving")


@pytest.fixture
def transform(fixed, moving, registration):
    return RegistrationJob(Inputs(fixed, moving)).store(registration)
