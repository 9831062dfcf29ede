from dataclasses import replace

import numpy as np
import pytest

from ImagePoseLib import Volume, read_volume
from ImagePoseLib.formatting import length
from ImagePoseLib.rigid import rigid_matrix
from MIRegistrationCovarianceLib import assess
from MIRegistrationCovarianceLib.report import registration_report
from MIRegistrationCovarianceLib.report.appearance import appearance
from MIRegistrationCovarianceLib.report.fusion import Fusion
from Testing.ImagePose.report.test_page import Page
from Testing.MIRegistrationCovariance.heads import TARGETS, small_pair, small_result


def test_each_target_has_its_error_against_the_tolerance_and_a_picture_but_no_one_is_named():
    fixed, moving = (replace(volume, patient_id="DOE-123") for volume in small_pair()[:2])
    names = [f"<b>{n}</b>" for n in range(len(TARGETS))]
    result = small_result().judged(targets=TARGETS, target_names=names, tolerance=0.001)
    html = registration_report(result, fixed, moving).html()
    page = Page(html)
    for name, error in zip(names, result.error_95(TARGETS), strict=True):
        row = page.texts.index(name)
        assert page.texts[row + 3 : row + 5] == [length(error), "NO"]
    assert "NOT RELIABLE" in page.texts
    assert len(page.sources) == 3 + len(TARGETS)
    assert "DOE-123" not in html
    assert "DOE-123" in registration_report(result, fixed, moving, identifiers={"ID": "DOE-123"}).html()


def test_an_assessment_shows_the_correction_and_survives_errors_that_are_not_determined():
    fixed, moving, truth = small_pair()
    nudged = assess(fixed, moving, rigid_matrix((4, 0, 0), (0, 0, 0)) @ truth)
    assert nudged.correction_in_words.rstrip(".") in " ".join(
        Page(registration_report(nudged, fixed, moving).html()).texts
    )
    apart = assess(fixed, moving, rigid_matrix((900, 0, 0), (0, 0, 0)), targets=TARGETS)
    report = registration_report(apart, fixed, moving)
    assert "not determined" in Page(report.html()).texts
    assert report.summary().width > 1000


def test_a_volume_fused_with_itself_is_grey_and_has_the_patients_right_on_the_left():
    array = np.zeros((20, 20, 20), np.float32)
    array[..., 12:] = np.random.default_rng(0).uniform(1, 2, (20, 20, 8))
    volume = Volume(array, np.eye(4))
    fusion = Fusion.of(volume, volume, "full")
    views = fusion.views(volume.centre, 18, 36)
    axial = fusion.blend(views, fusion.moved(views, np.eye(4)))[0]
    assert np.ptp(axial, axis=2).max() == 0
    assert axial[:, :10].mean() > 0.3 > axial[:, 20:].max()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("thigh/ct.nii.gz", "CT"),
        ("thigh/pet.nii.gz", "PET"),
        ("thigh/t1.nii.gz", "MR"),
        ("brain/epi.nii.gz", "MR"),
    ],
)
def test_real_scans_with_no_stated_modality_get_a_suitable_window(real_data, name, kind):
    look = appearance(read_volume(real_data / "registration" / name))
    assert ((look.low, look.high) == (-160, 240), look.hot) == (kind == "CT", kind == "PET")
