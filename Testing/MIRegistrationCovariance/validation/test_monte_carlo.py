import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from ImagePoseLib import Cancelled, InputError, read_volume
from ImagePoseLib.versioned_json import dump_document, parse_document
from MIRegistrationCovarianceLib import Study, monte_carlo
from Testing.MIRegistrationCovariance.heads import small_pair

SHORT = {"levels": 2, "trials": 4, "dof": 6}


@cache
def short_study():
    return monte_carlo(*small_pair()[:2], **SHORT)


class CountingPool(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


def test_more_noise_gives_more_scatter_and_wider_predictions():
    study = short_study()
    assert study.noise_levels.tolist() == [7.5, 15]
    for kind in ("measured", "noise", "bound"):
        low, high = study.deviations(kind).mean(axis=1)
        assert high > low


def test_a_stopped_study_resumes_on_another_executor_with_the_same_numbers(tmp_path):
    def stop_half_way(fraction, _):
        if fraction > 0.5:
            raise Cancelled

    pair, checkpoint = small_pair()[:2], tmp_path / "so far.json"
    with pytest.raises(Cancelled):
        monte_carlo(*pair, checkpoint=checkpoint, progress=stop_half_way, **SHORT)
    with CountingPool(2) as pool:
        resumed = monte_carlo(*pair, checkpoint=checkpoint, executor=pool, **SHORT)
    assert pool.submitted == 4  # of 8
    assert resumed.to_json() == short_study().to_json()
    with pytest.raises(InputError, match="other volumes or settings"):
        monte_carlo(*pair[::-1], checkpoint=checkpoint, **SHORT)


def test_trials_resumed_from_the_first_release_do_not_add_their_offset_to_the_scatter(tmp_path):
    pair, checkpoint = small_pair()[:2], tmp_path / "so far.json"
    monte_carlo(*pair, checkpoint=checkpoint, **SHORT)
    saved = parse_document(checkpoint.read_text(), "study checkpoint", 2)
    # The first release's fingerprint, written out.
    settings = {"dof": 6, "levels": 2, "trials": 4, "largest_noise": 15.0, "search": True, "seed": 0}
    parts = [part.tobytes() for volume in pair for part in (volume.ijk_to_ras, volume.array)]
    first = hashlib.sha256(b"".join([repr((settings, None)).encode(), *parts, b"nonenone"]))
    saved.update(study=first.hexdigest(), version=1)
    for name in ("0:0", "0:1", "1:0", "1:1"):  # one trial each
        outcome = saved["done"][name]
        shifted = np.add(outcome["sum"], 5)
        outcome.update(sum=shifted.tolist(), squares=np.square(shifted).tolist())
        del outcome["method"]
    checkpoint.write_text(dump_document("study checkpoint", saved.pop("version"), saved))
    ratios = monte_carlo(*pair, checkpoint=checkpoint, **SHORT).measured / short_study().measured
    assert ratios.max() < np.sqrt(3 / 2) + 1e-3  # a degree of freedom fewer
    assert np.median(ratios) > 0.7


def test_the_table_is_a_paired_t_test():
    study = short_study()
    expected = stats.ttest_rel(study.measured[:, 3:].ravel(), study.predicted["noise"][:, 3:].ravel())
    assert study.t_tests("noise")["rotation"] == pytest.approx(expected.pvalue)
    assert list(study.t_tests("bound")) == ["translation", "rotation", "all"]


def test_the_fits_and_limits_of_agreement_are_those_of_the_numbers():
    measured = np.outer([2.0, 3.5], np.ones(6))
    study = replace(short_study(), measured=measured, predicted={"noise": measured - [[0.1], [0.3]]})
    np.testing.assert_allclose(study.linear_fits("measured")[:, 0], [0.2, 0.5])
    np.testing.assert_allclose(study.agreement("noise", "rotation").limits, [-0.0147, 0.4147], atol=1e-4)


def test_the_published_estimators_bound_holds_on_two_real_echoes(real_data):
    pair = (read_volume(real_data / f"registration/heads/b_echo{n}.nii.gz") for n in (1, 2))
    study = monte_carlo(*pair, method="published", levels=2, trials=12, largest_noise=4.5, search=False)
    assert list(study.predicted) == ["bound"]
    assert study.added_noise_dominates.tolist() == [False, True]
    assert 0.6 < np.median(study.ratios("bound")[1]) < 1.4  # 12 trials measure a deviation to 21%
    assert Study.from_json(study.to_json()).settings.method == "published"


def test_a_checkpoint_survives_a_reader_that_rounds_differently(tmp_path):
    (fixed, moving), checkpoint = small_pair()[:2], tmp_path / "so far.json"
    monte_carlo(fixed, moving, checkpoint=checkpoint, **SHORT)
    reread = replace(fixed, ijk_to_ras=fixed.ijk_to_ras * (1 + 1e-9))
    with CountingPool(1) as pool:
        monte_carlo(reread, moving, checkpoint=checkpoint, executor=pool, **SHORT)
    assert pool.submitted == 0


def test_a_checkpoint_of_one_method_is_refused_by_the_other(tmp_path):
    pair, checkpoint = small_pair()[:2], tmp_path / "so far.json"
    monte_carlo(*pair, checkpoint=checkpoint, **SHORT)
    with pytest.raises(InputError, match="other volumes or settings"):
        monte_carlo(*pair, checkpoint=checkpoint, method="published", **SHORT)


def test_the_conclusion_says_which_prediction_holds():
    ones = np.ones((2, 6))
    predicted = {"bound": ones / 4, "noise": ones * [[0.9], [1.1]]}
    study = replace(short_study(), measured=ones, predicted=predicted, own_noise=np.ones(2))
    assert '"bound" misses the measured scatter: it is 0.25 to 0.25 times' in study.conclusion
    assert '"noise" agrees with the measured scatter: it is 0.90 to 1.10 times' in study.conclusion
    assert "Nothing can be concluded" in replace(study, own_noise=10 * np.ones(2)).conclusion


def test_a_study_survives_json():
    assert Study.from_json(short_study().to_json()).to_json() == short_study().to_json()
