"""Grids, dictionaries and their sums over rows, on every device, against plain calculations on one column."""

import numpy as np
import pytest
from scipy import stats

from expx.data import as_table
from expx.runtime.devices import array_library, to_host
from expx.runtime.workers import Workers
from expx.statistics.dictionary.basis import build_dictionary
from expx.statistics.dictionary.log_density import fit_log_densities
from expx.statistics.fixed import normal_scores
from expx.statistics.learning.sums import PredictorValues, Sample, correlate, overlaps
from expx.statistics.moments import screen_pairs

ONE = Workers(1)


def assorted(rows, seed):
    """Every kind of column, some with missing cells, and row weights of which some are zero."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(4, rows))
    X = np.column_stack(
        [
            normal[0],
            normal[0] ** 2 + normal[1],
            normal[2].clip(-1, 0.8),
            normal[3].round(1) * 1e150,
            rng.standard_cauchy(rows),
            rng.poisson(6, rows),
            rng.integers(0, 2, rows),
            rng.integers(0, 5, rows),
        ]
    )
    X[:, 1::2] = np.where(rng.random(X[:, 1::2].shape) < 0.15, np.nan, X[:, 1::2])
    table = as_table(X, kinds={7: "categorical"})
    return table.values, table.schema.kinds, rng.integers(0, 3, rows).astype(float)


def functions(dictionary, s, x):
    """The (n, d) dictionary of column s, by interpolating in its values and not through `position`."""
    return np.nan_to_num(dictionary.statistic(s, to_host(dictionary.tables)[s].T)(x))


@pytest.mark.parametrize("seed", range(2))
def test_the_dictionary_is_orthonormal_on_the_observed_rows(seed, device):
    X, kinds, weights = assorted(900, seed)
    dictionary = build_dictionary(X, weights, kinds, ONE, array_library(device))
    assert dictionary.states[2][dictionary.knots[2] :].tolist() == [-1.0, 0.8]
    for s, x in enumerate(X.T):
        seen = ~np.isnan(x) & (weights > 0)
        values, share = functions(dictionary, s, x[seen]), weights[seen] / weights[seen].sum()
        np.testing.assert_allclose(share @ values, 0, atol=1e-4)
        np.testing.assert_allclose((values.T * share) @ values, np.diag(dictionary.prior[s] > 0), atol=1e-3)
        states, position = dictionary.states[s], to_host(dictionary.position)[s]
        np.testing.assert_array_equal(position < 0, np.isnan(x))
        np.testing.assert_allclose(
            np.interp(position[seen], np.arange(len(states)), states), x[seen], 1e-3, 1e-4 * np.ptp(states)
        )
        ranks = [share[x[seen] < state].sum() + share[x[seen] == state].sum() / 2 for state in states]
        score = stats.norm.ppf(ranks) * (kinds[s] != "categorical")
        np.testing.assert_allclose(to_host(dictionary.score)[s, : len(states)], score, atol=1e-7)


def test_a_columns_dictionary_does_not_depend_on_its_block():
    X, kinds, weights = assorted(500, 0)
    together = build_dictionary(X, weights, kinds, ONE)
    for s, kind in enumerate(kinds):
        alone = build_dictionary(X[:, [s]], weights, [kind], ONE)
        np.testing.assert_array_equal(alone.states[0], together.states[s])
        np.testing.assert_allclose(alone.prior[0], together.prior[s], atol=1e-6)


@pytest.mark.parametrize("rows", [300, 9000])
def test_the_sums_over_rows_are_the_plain_products(rows, device):
    (X, kinds, weights), xp, breadth = assorted(rows, 1), array_library(device), 3
    X, weights = X[:, :4], weights + 1
    dictionary = build_dictionary(X, weights, kinds[:4], ONE, xp)
    root, scale = (xp.asarray(np.sqrt(weights) * factor, dtype=np.float32) for factor in (1, 0.1))
    sample = Sample(dictionary.position, root, scale, dictionary.tables)
    predictors = PredictorValues.blank(sample, breadth)
    predictors.fill(sample, slice(0, 4), dictionary.tables[..., :breadth].transpose(0, 2, 1))
    plain = [functions(dictionary, s, x) * np.sqrt(weights)[:, None] for s, x in enumerate(X.T)]
    candidates = np.array([[0, 3], [1, 3]])
    scores, norms = correlate(sample, predictors, range(1, 3), candidates)
    grams = overlaps(
        sample, predictors, range(1, 3), (breadth * candidates[..., None] + np.arange(breadth)).reshape(2, -1)
    )
    for b, s in enumerate((1, 2)):
        theirs = 0.1 * np.hstack([plain[t][:, :breadth] for t in candidates[b]]) * ~np.isnan(X[:, [s]])
        np.testing.assert_allclose(norms[b], np.linalg.norm(theirs, axis=0), rtol=1e-4)
        np.testing.assert_allclose(scores[b], theirs.T @ plain[s] / norms[b][:, None], atol=2e-3)
        np.testing.assert_allclose(grams[b], theirs.T @ theirs, atol=2e-3)


def test_screening_finds_a_partner_through_any_leading_pair_of_features(device):
    features, xp = np.random.default_rng(0).normal(size=(60, 6, 800)), array_library(device)
    for s in range(0, 32, 2):
        features[s + 1, s // 2 % 4] = 0.3 * features[s, s // 8] + 0.95 * features[s + 1, s // 2 % 4]
    scaled = xp.asarray(features / 800**0.25, dtype=np.float32)
    assert screen_pairs(scaled, xp.ones(60), 100, 1, ONE)[:32, 0].tolist() == [s ^ 1 for s in range(32)]


def test_screening_reads_all_rows_if_a_few_leave_columns_without_a_partner(device):
    features, xp = np.random.default_rng(0).normal(size=(40, 6, 2000)), array_library(device)
    features[1::2, 5] = 0.3 * features[::2, 4] + 0.95 * features[1::2, 5]
    scaled = xp.asarray(features / 2000**0.25, dtype=np.float32)
    assert screen_pairs(scaled, xp.ones(40), 50, 1, ONE)[:, 0].tolist() == [s ^ 1 for s in range(40)]


def test_columns_that_share_a_many_humped_density_estimate_it_better_together():
    truth = np.sin(4 * np.pi * np.linspace(-1, 1, 128))
    shares = np.exp(truth) / np.exp(truth).sum()
    counts = np.random.default_rng(0).multinomial(200, shares, 30).astype(float)
    together = fit_log_densities(counts, 12, ONE)
    alone = np.vstack([fit_log_densities(own[None], 12, ONE) for own in counts])
    assert np.var(together - truth, axis=1).mean() < 0.6 * np.var(alone - truth, axis=1).mean()


def test_normal_scores_match_scipys_ranks_of_the_repeated_rows():
    X, _, weights = assorted(200, 3)
    X, weights = X[weights > 0], weights[weights > 0]
    ranks = stats.rankdata(X.repeat(weights.astype(int), axis=0), axis=0, nan_policy="omit")
    expected = stats.norm.ppf(ranks / (1 + (~np.isnan(ranks)).sum(0)))
    np.testing.assert_allclose(normal_scores(X.T, weights).T.repeat(weights.astype(int), axis=0), expected, atol=1e-9)
