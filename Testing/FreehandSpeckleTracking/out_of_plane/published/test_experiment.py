"""The statistics of the paper's experiment."""

import numpy as np
import pytest
from scipy import stats

from Testing.Benchmarks.anova import bonferroni, mixed_anova


def test_with_two_conditions_the_mixed_anova_reduces_to_one_way_tests_of_sums_and_differences():
    values = np.random.default_rng(0).normal(size=(3, 9, 2)) + np.array([[0, 1], [0.5, 0.6], [1, 1]])[:, None]
    effects, differences = mixed_anova(values), values[..., 1] - values[..., 0]
    assert effects["between"][::3] == pytest.approx(tuple(stats.f_oneway(*values.sum(axis=2))))
    assert effects["interaction"][::3] == pytest.approx(tuple(stats.f_oneway(*differences)))
    assert effects["within"][0] == pytest.approx(
        27 * differences.mean() ** 2 / differences.var(axis=1, ddof=1).mean()
    )


def test_the_anova_keeps_its_false_alarm_rate_when_one_method_scatters_far_more():
    rng = np.random.default_rng(0)
    p = [mixed_anova(rng.normal(size=(3, 17, 5)) * (10, 1, 1, 1, 1))["within"][3] for _ in range(1000)]
    assert np.mean(np.less(p, 0.05)) == pytest.approx(0.05, abs=0.02)


def test_bonferroni_multiplies_each_p_by_the_number_of_pairs():
    a, b, c = np.random.default_rng(0).normal([[0], [1], [0]], 1, (3, 20))
    difference, p = bonferroni({"a": a, "b": b, "c": c}, paired=True)["a", "b"]
    assert (difference, p) == pytest.approx((np.mean(a - b), 3 * stats.ttest_rel(a, b).pvalue))
