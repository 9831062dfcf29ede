"""The paper's statistics: a balanced mixed ANOVA and Bonferroni comparisons."""

from itertools import combinations

import numpy as np
from scipy import stats


def mixed_anova(values):
    """{effect: (F, df, error df, p)} for `values[group, subject, condition]`.

    The p of the effects within subjects has the Greenhouse-Geisser correction.
    """
    groups, subjects, conditions = values.shape
    by_subject = values.mean(axis=2, keepdims=True)
    by_group = by_subject.mean(axis=1, keepdims=True)
    within = values - by_subject
    by_cell = within.mean(axis=1, keepdims=True)
    by_condition = by_cell.mean(axis=0, keepdims=True)
    residuals = (within - by_cell).reshape(-1, conditions)
    scatter = residuals.T @ residuals
    sphericity = np.trace(scatter) ** 2 / (conditions - 1) / np.sum(scatter**2)
    free = groups * (subjects - 1)

    def test(effect, df, error, error_df, correction=1.0):
        ratio = np.mean(effect**2) / df / (np.mean(error**2) / error_df)
        return ratio, df, error_df, stats.f.sf(ratio, df * correction, error_df * correction)

    inside = (residuals, free * (conditions - 1), sphericity)
    return {
        "between": test(by_group - values.mean(), groups - 1, by_subject - by_group, free),
        "within": test(by_condition, conditions - 1, *inside),
        "interaction": test(by_cell - by_condition, (groups - 1) * (conditions - 1), *inside),
    }


def bonferroni(samples, *, paired):
    """{(first, second): (mean difference, adjusted p)} for all pairs of the named samples."""
    pairs = list(combinations(samples, 2))
    test = stats.ttest_rel if paired else stats.ttest_ind
    return {
        (a, b): (
            np.mean(samples[a]) - np.mean(samples[b]),
            min(1, len(pairs) * test(samples[a], samples[b]).pvalue),
        )
        for a, b in pairs
    }
