"""Every loss, on every back end, against plain references and independent solvers."""

import cvxpy as cp
import numpy as np
import pytest
import reference
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression

import expx
import graphs
from expx.published.basis import cosine_basis
from expx.runtime.devices import array_library
from expx.runtime.workers import Workers
from expx.solver import path as path_module
from expx.solver.partition import interpolate, tabulate
from expx.solver.path import NodeProblems
from expx.solver.problem import Block, Penalty
from expx.solver.squares import LeastSquares
from expx.statistics.fixed import discrete_family

DOMAIN, SIZE, COLUMNS = (-1.0, 1.0), 5, 5


@pytest.fixture(scope="module")
def X():
    return expx.simulate(graphs.chain(COLUMNS), 150, statistic="bumps", random_state=0)


def published(X, base="uniform", weights=None, device="cpu"):
    weights = np.ones(len(X)) if weights is None else weights
    problem = cosine_basis(X, weights, SIZE, base, DOMAIN).problem(X, weights, Workers(1), array_library(device))
    return NodeProblems(problem, Penalty(np.ones(COLUMNS, int)), Workers(1), device)


@pytest.mark.parametrize("seed", range(5))
def test_tabulated_partition_matches_direct_quadrature(seed):
    rng = np.random.default_rng(seed)
    statistic, log_measure, eta = rng.normal(size=60), rng.normal(size=60), rng.normal(0, 1 + 3 * seed, 200)
    value, mean, _ = interpolate(tabulate(statistic, log_measure, eta.min(), eta.max()), eta)
    exponent = np.outer(eta, statistic) + log_measure
    exact = logsumexp(exponent, axis=1)
    np.testing.assert_allclose(value, exact, atol=1e-4)
    np.testing.assert_allclose(mean, np.exp(exponent - exact[:, None]) @ statistic, atol=2e-3)


def test_gradients_match_finite_differences(X):
    theta = np.random.default_rng(1).normal(0, 0.2, (COLUMNS, SIZE))
    expected = reference.finite_gradient(lambda at: reference.published_loss(X, 2, at, DOMAIN), theta)
    problem = published(X).problem
    own_first = np.roll(np.arange(theta.size), -2 * SIZE)[None]
    batched = problem.on_device(np).restrict(np.array([2]), np.array([[2]]), own_first)
    loss, gradient = batched(theta.ravel()[own_first][None].astype(np.float32))
    assert loss[0] == pytest.approx(reference.published_loss(X, 2, theta, DOMAIN), abs=1e-6)
    np.testing.assert_allclose(gradient[0], expected.ravel()[own_first], atol=1e-5)

    state = theta.reshape(1, -1), np.zeros((1, theta.size), np.float32), np.ones((1, COLUMNS), bool), *np.zeros((2, 1))
    block = Block(range(2, 3), np.arange(2), *state)
    problem.improve(block, np.array([True]), np.zeros((1, COLUMNS)), np.ones(1), 0)
    others = np.arange(COLUMNS) != 2
    np.testing.assert_allclose(block.gradient.reshape(theta.shape)[others], expected[others], atol=1e-5)
    assert block.residual[0] == pytest.approx(np.linalg.norm(expected, axis=1).max(), abs=1e-5)


@pytest.mark.parametrize("base", reference.BASES)
def test_published_solutions_are_optimal_by_the_plain_reference(X, base, device):
    weights = np.random.default_rng(2).uniform(0.5, 2, len(X))
    solution = published(X, base, weights, device).solve([0.3, 0.15, 0.08])[-1]
    assert solution.norms.nnz > COLUMNS
    for node, theta in enumerate(solution.coef.toarray().reshape(COLUMNS, COLUMNS, SIZE)):

        def loss(at, node=node):
            return reference.published_loss(X, node, at, DOMAIN, base, weights)

        residual = reference.optimality(reference.finite_gradient(loss, theta), theta, np.full(COLUMNS, 0.08))
        assert residual < 2e-4
        assert solution.objective[node] == pytest.approx(
            loss(theta) + 0.08 * np.linalg.norm(theta, axis=1).sum(), abs=1e-5
        )


def test_convex_step_matches_cvxpy(X):
    X = X[:60]
    solution = published(X).solve([0.1])[0]
    theta = solution.coef.toarray()[0].reshape(COLUMNS, SIZE)
    basis, (nodes, log_weights) = reference.cosines(X, SIZE, DOMAIN), reference.trapezoid(DOMAIN, "uniform")
    beta = cp.Variable((COLUMNS - 1, SIZE))
    eta = 1 + sum(basis[:, t + 1] @ beta[t] for t in range(COLUMNS - 1))
    exponent = cp.outer(eta, reference.cosines(nodes, SIZE, DOMAIN) @ theta[0]) + np.tile(log_weights, (len(X), 1))
    loss = (cp.sum(cp.log_sum_exp(exponent, axis=1)) - (basis[:, 0] @ theta[0]) @ eta) / len(X)
    best = cp.Problem(cp.Minimize(loss + 0.1 * cp.sum(cp.norm(beta, axis=1)))).solve(
        cp.SCS, eps=1e-7, canon_backend="SCIPY"
    )
    assert solution.objective[0] == pytest.approx(best + 0.1 * np.linalg.norm(theta[0]), abs=1e-5)
    np.testing.assert_allclose(theta[1:], beta.value, atol=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_block_least_squares_is_optimal_with_edge_factors(seed, device):
    rng = np.random.default_rng(seed)
    sizes = np.array([1, 3, 0, 2, 1, 2])
    starts = np.r_[0, sizes.cumsum()]
    values = rng.normal(size=(80, 9)) @ (np.eye(9) + rng.normal(0, 0.2, (9, 9)))
    gram = (values.T @ values / 80).astype(np.float32)
    penalty = Penalty(sizes, np.sqrt(1 + np.outer(range(4), range(4))), np.array([[0, 4]]), np.array([[1, 3]]))
    solution = NodeProblems(LeastSquares(gram, starts), penalty, Workers(1), device).solve([0.3, 0.1])[-1]
    coef, norms = solution.coef.toarray(), solution.norms.toarray()
    gradient = (coef @ values.T - values.T) @ values / 80
    assert norms[0, 4] > 0 and norms[4, 0] > 0 and norms[1, 3] == norms[3, 1] == 0 and not norms.diagonal().any()
    for s in np.flatnonzero(sizes):
        others = [t for t in np.flatnonzero(sizes) if t != s and {s, t} != {1, 3}]
        blocks = [np.s_[starts[s] : starts[s + 1], starts[t] : starts[t + 1]] for t in others]
        limits = [0.0 if {s, t} == {0, 4} else 0.1 * np.sqrt(1 + sizes[s] * sizes[t]) for t in others]
        assert reference.optimality([gradient[b] for b in blocks], [coef[b] for b in blocks], limits) < 2e-4


def test_gaussian_path_matches_scikit_learns_lasso(device):
    X = expx.simulate(graphs.grid(4, 5), 100, statistic="gaussian", random_state=0)
    path, Z = expx.Gaussian(device=device).path(X, [0.05, 0.2]), (X - X.mean(0)) / X.std(0)
    for alpha, norms in zip(path.alphas, path.group_norms, strict=True):
        for s in range(20):
            expected = Lasso(alpha, tol=1e-10).fit(np.delete(Z, s, 1), Z[:, s]).coef_
            np.testing.assert_allclose(np.delete(norms[s], s), np.abs(expected), atol=1e-3)


def test_ising_loss_matches_penalised_logistic_regression(device):
    X = expx.simulate(graphs.chain(6), 300, statistic="ising", node_weight=0.3, random_state=0)
    weights = np.ones(300)
    problem = discrete_family(X, weights, np.ones(6, bool), "ising")(weights)
    coef = NodeProblems(problem, Penalty(np.ones(6, int)), Workers(1), device).solve([0.05])[0].coef.toarray()
    Z, gap = (X - X.mean(0)) / X.std(0), 2 / X[:, 0].std()
    peer = LogisticRegression(l1_ratio=1, alpha=300 * 0.05 / gap, solver="saga", tol=1e-9, max_iter=10_000)
    np.testing.assert_allclose(gap * coef[0, 1:], peer.fit(Z[:, 1:], X[:, 0]).coef_[0], atol=2e-3)


def test_largest_alpha_is_where_the_first_group_enters(X):
    problems = published(X)
    above, below = problems.solve(problems.largest_alpha() * np.array([1.001, 0.99]))
    assert above.norms.nnz == 0 and below.norms.nnz > 0


def test_failure_to_converge_warns_and_is_recorded(X, monkeypatch):
    monkeypatch.setattr(path_module, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        path = expx.nodewise_path(X, [0.05], domain=DOMAIN)
    assert not path.converged.all() and path.residual.max() > 1e-3
