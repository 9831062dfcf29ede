from pathlib import Path

import numpy as np
import pytest

from FreehandSpeckleTrackingLib.files.results import read_reconstruction
from ImagePoseLib import InputError

FIRST_VERSION = Path(__file__).with_name("reconstruction-version-1.json")


def test_a_result_of_the_first_version_still_opens_and_measures():
    result = read_reconstruction(FIRST_VERSION)
    assert result.frames.tolist() == list(range(10, 34))
    assert "moving towards superior" in result.orientation
    line = result.distance([(-12, -14, 0.5), (-12, -14, 2.5)])
    assert line.value == pytest.approx(2) and 0 < line.deviation < 0.5 and not line.touches_edge
    assert np.array_equal(result.poses[0, :3, :3], np.diag([-1, -1, 1]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('"anterior"', '"posterior"'), "edited"),
        (lambda text: text.replace('"version": 1', '"version": 99', 1), "newer ImagePose"),
    ],
)
def test_a_truncated_edited_or_newer_result_is_refused(tmp_path, change, cause):
    (tmp_path / "result.json").write_text(change(FIRST_VERSION.read_text()))
    with pytest.raises(InputError, match=cause):
        read_reconstruction(tmp_path)
