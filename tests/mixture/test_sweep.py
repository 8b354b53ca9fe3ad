"""Sweeps, against mclust's results on iris and against the criteria's definitions."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from gmmstudio.mixture import scoring
from gmmstudio.mixture.agreement import adjusted_rand_index, contingency
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.support.task import Task


@pytest.fixture(scope="module")
def iris():
    return load_iris().data


@pytest.fixture(scope="module")
def sweep(iris):
    return run_sweep(iris, Plan(range(1, 7)))


def test_iris_gives_mclusts_choice(sweep):
    best = sweep.best()
    assert (best.covariance, best.k, best.parameters) == ("full", 2, 29)
    assert best.bic == pytest.approx(574.018, abs=0.01)
    assert not sweep.at_edge(best)


def test_icl_on_iris_is_mclusts(sweep):
    assert sweep.curve("full")[2].icl == pytest.approx(584.05, abs=0.05)


def test_each_cells_entropy_is_that_of_its_responsibilities(iris, sweep):
    for cell in sweep.cells:
        largest = scoring.responsibilities(cell.fit.mixture, iris).max(axis=1)
        assert cell.entropy == pytest.approx(-np.log(largest).sum(), abs=1e-6)


def test_the_effective_size_scales_the_criteria(iris):
    (cell,) = run_sweep(iris, Plan([2], ["diag"]), effective_size=50).cells
    log_likelihood = scoring.log_density(cell.fit.mixture, iris).sum()
    assert cell.bic == pytest.approx(17 * np.log(50) - 2 * log_likelihood / 3)
    assert cell.aic == pytest.approx(34 - 2 * log_likelihood / 3)


def test_a_collapsed_fit_never_wins():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 2, 300)
    points = np.column_stack([rng.normal(size=300) + 8 * group, group])
    sweep = run_sweep(points, Plan([1, 2], ["diag"]))
    assert sweep.cells[1].bic < sweep.cells[0].bic
    assert sweep.cells[1].fit.collapsed_features == (1,)
    assert sweep.best().k == 1


def test_copied_columns_do_not_change_the_best_k():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)) + np.outer(rng.integers(0, 3, 600), [8, 3])
    assert run_sweep(points[:, [0, 1, 0]], Plan(range(1, 7), ["full"])).best().k == 3


def test_a_stopped_sweep_keeps_its_cells_and_can_be_extended(iris):
    task = Task(on_partial=lambda sweep: len(sweep.cells) == 2 and task.stop())
    stopped = run_sweep(iris, Plan(range(1, 5), ["tied"]), task=task)
    assert [cell.k for cell in stopped.cells] == [1, 2]
    assert stopped.at_edge(stopped.best())
    extended = run_sweep(iris, Plan(range(1, 5), ["tied"]), previous=stopped)
    assert extended.cells[:2] == stopped.cells
    assert [cell.k for cell in extended.cells] == [1, 2, 3, 4]


def test_held_out_likelihood_is_worse_than_the_fits_own_and_finds_k():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 2)) + np.outer(rng.integers(0, 2, 300), [8, 3])
    sweep = run_sweep(points, Plan([1, 2, 8], ["full"], held_out=True))
    assert all(cell.held_out > -2 * cell.fit.log_likelihood for cell in sweep.cells)
    assert sweep.best("held_out").k == 2


def test_a_sweep_ends_where_the_distinct_points_do():
    points = np.repeat([[0.0], [5], [9]], 20, axis=0)
    sweep = run_sweep(points, Plan(range(1, 7), ["full"]), variance_floor=np.array([0.1]))
    assert [cell.k for cell in sweep.cells] == [1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_the_adjusted_rand_index_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(0, 4, 200)
    second = np.where(rng.random(200) < 0.6, first, rng.integers(0, 6, 200)).astype(str)
    assert adjusted_rand_index(contingency(first, second)) == pytest.approx(
        adjusted_rand_score(first, second)
    )
