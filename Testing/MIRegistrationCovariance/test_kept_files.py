"""Files of each format's first version must open in every later release. Never write them again."""

from pathlib import Path

import pytest

from ImagePoseLib import InputError
from MIRegistrationCovarianceLib import Registration, Study

KEPT = Path(__file__).parent / "kept"


def test_a_first_version_registration_opens():
    result = Registration.from_json((KEPT / "registration-v1.json").read_bytes())
    assert result.parameters == pytest.approx([9, -12, 6, 7, -5, 11], abs=0.1)
    assert result.error_95(result.targets) == pytest.approx([0.19075], abs=1e-5)
    assert result.landmark_errors[0] < 0.1
    assert result.verdict.reliable


def test_a_first_version_study_opens():
    study = Study.from_json((KEPT / "study-v1.json").read_bytes())
    assert study.ratios("noise")[1, 0] == pytest.approx(1.66520, abs=1e-5)


def test_an_edited_registration_is_refused():
    text = (KEPT / "registration-v1.json").read_text().replace('"tolerance": 2', '"tolerance": 9')
    with pytest.raises(InputError, match="edited"):
        Registration.from_json(text)
