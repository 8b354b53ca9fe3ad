import itertools

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.hidden_markov import emissions, forward_backward, viterbi
from gmmstudio.mixture.optimizers.baum_welch import Sequences, fit_sequences
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import log_density, responsibilities
from gmmstudio.support.task import UNWATCHED, Task


def sticky(k, switch, seed=0):
    """The same model as our mixture and as hmmlearn's."""
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(k, 3, 3)) / 3
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(3) / 2
    mixture = Mixture("full", rng.dirichlet(np.full(k, 5)), rng.normal(size=(k, 3)), covariances)
    peer = GaussianHMM(k, "full", random_state=seed)
    peer.startprob_, peer.means_, peer.covars_ = mixture.weights, mixture.means, covariances
    peer.transmat_ = (1 - switch) * np.eye(k) + switch * mixture.weights
    return mixture, peer


@pytest.mark.parametrize(("k", "switch"), [(1, 0.5), (2, 0.9), (7, 0.1), (50, 0.01)])
def test_both_algorithms_match_hmmlearn_on_several_sequences(k, switch):
    mixture, peer = sticky(k, switch)
    points, lengths = peer.sample(500)[0], [200, 1, 299]
    switches = np.full(500, switch)
    switches[[200, 201]] = 1
    found = forward_backward(*emissions(mixture, points), switches)
    likelihood, expected = peer.score_samples(points, lengths)
    assert found.log_likelihoods.sum() == pytest.approx(likelihood, rel=1e-11)
    np.testing.assert_allclose(found.responsibilities, expected, atol=1e-9)
    path = viterbi(*emissions(mixture, points), switches)
    np.testing.assert_array_equal(path, peer.decode(points, lengths)[1])


@pytest.mark.parametrize("seed", range(5))
def test_changing_switches_match_a_sum_over_every_path(seed):
    rng = np.random.default_rng(seed)
    table, weights, switches = rng.normal(size=(6, 3)), rng.dirichlet([2] * 3), rng.random(6)
    paths = np.array(list(itertools.product(range(3), repeat=6)))
    moves = (1 - switches[1:]) * (np.diff(paths) == 0) + switches[1:] * weights[paths[:, 1:]]
    odds = weights[paths[:, 0]] * moves.prod(axis=1) * np.exp(table[range(6), paths].sum(axis=1))
    expected = np.tensordot(odds, np.eye(3)[paths], 1) / odds.sum()
    np.testing.assert_allclose(forward_backward(table, weights, switches)[0], expected)
    np.testing.assert_array_equal(viterbi(table, weights, switches), paths[odds.argmax()])


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_switching_at_every_step_is_the_plain_mixture(covariance):
    mixture, peer = sticky(4, 1.0)
    mixture = mixture.as_type(covariance)
    points = peer.sample(50)[0]
    found = forward_backward(*emissions(mixture, points), np.ones(50))
    np.testing.assert_allclose(found.responsibilities, responsibilities(mixture, points), atol=1e-9)
    np.testing.assert_allclose(found.log_likelihoods, log_density(mixture, points))


def test_evidence_against_a_forbidden_switch_does_not_underflow():
    table = np.tile([[0.0, -1e6], [-1e6, 0.0]], (2000, 1))
    found = forward_backward(table, np.array([1.0, 0.0]), np.zeros(4000))
    np.testing.assert_allclose(found.responsibilities.sum(axis=1), 1)


@pytest.fixture
def noisy_steps():
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(3, size=60), 40)
    points = np.array([[0, 0], [1.5, 0], [0, 1.5]])[states] + rng.normal(size=(len(states), 2))
    return Sequences(points, np.full(len(states), 0.03), np.ones(len(states)), 1e-6), states


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_baum_welch_recovers_states_that_overlap_point_by_point(noisy_steps, covariance):
    data, states = noisy_steps
    x, y = data.points.T
    start = np.where(np.maximum(x, y) < 0.5, 0, np.where(x > y, 1, 2))
    fit = fit_sequences(
        data, [lambda: start], 3, covariance, FitSettings(tolerance=1e-4), UNWATCHED
    )
    assert (start == states).mean() < 0.75
    assert (data.expect(fit.mixture)[1] == states).mean() > 0.95
    assert fit.converged
    assert fit.mixture.covariance_type == covariance


def test_a_state_that_starts_empty_gets_points(noisy_steps):
    data, states = noisy_steps
    fit = fit_sequences(data, [lambda: np.minimum(states, 1)], 3, "tied", FitSettings(), UNWATCHED)
    assert set(data.expect(fit.mixture)[1]) == {0, 1, 2}


def test_stopping_keeps_the_fit_so_far(noisy_steps):
    data, states = noisy_steps
    task = Task(on_partial=lambda fit: task.stop())
    fit = fit_sequences(data, [lambda: states] * 3, 3, "full", FitSettings(), task)
    assert (fit.stop_reason, fit.trace.iterations, len(fit.traces)) == ("stopped", 1, 1)
