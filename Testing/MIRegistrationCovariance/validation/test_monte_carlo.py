from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

from ImagePoseLib import Cancelled, InputError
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
    saved = parse_document(checkpoint.read_text(), "study checkpoint", 1)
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


def test_a_study_survives_json():
    assert Study.from_json(short_study().to_json()).to_json() == short_study().to_json()
