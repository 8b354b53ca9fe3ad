"""The default search of a table, on tables whose groups are known."""

import numpy as np
import pytest
from scipy.stats import kruskal
from sklearn.metrics import adjusted_rand_score

import gmmstudio
from gmmstudio.mixture import scoring
from gmmstudio.mixture.adequacy import separation, standard_ranks
from gmmstudio.mixture.fit_settings import MCLUST_MODELS
from gmmstudio.mixture.search import model_sweeper
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.mixture.search.models import sweep_models
from gmmstudio.mixture.search.sweep import Plan
from gmmstudio.support.task import Task


@pytest.fixture
def cluster(tmp_path):
    def fit(points, **options):
        path, header = tmp_path / "rows.csv", ",".join(f"x{j}" for j in range(points.shape[1]))
        np.savetxt(path, points, "%.6g", ",", header=header, comments="")
        gmmstudio.fit(path, **options).save(saved := tmp_path / "model.gmm")
        model = gmmstudio.load(saved)
        return model, model.label(path).labels

    return fit


def answers(latent):
    return np.clip(np.round(latent), 1, 5)


ONE_GROUP = {
    "few rows": lambda rng: rng.normal(size=(25, 3)),
    "skewed": lambda rng: rng.lognormal(size=(300, 2)),
    "heavy tails": lambda rng: rng.normal(size=(300, 2)) / np.sqrt(rng.chisquare(4, (300, 1)) / 4),
    "ratings near the top": lambda rng: answers(
        rng.normal(rng.normal(4, 0.9, (400, 1)), 0.7, (400, 4))
    ),
}


@pytest.mark.parametrize("kind", ONE_GROUP)
def test_one_group_is_called_one(cluster, kind):
    model, _ = cluster(ONE_GROUP[kind](np.random.default_rng(0)))
    assert len(model.classes) == 1


def test_groups_in_ratings_are_found_and_none_shrinks_onto_an_answer(cluster):
    groups, profiles = np.arange(300) % 3, np.array([[2, 2, 4, 4], [4, 2, 2, 4], [4, 4, 4, 2]])
    model, labels = cluster(answers(np.random.default_rng(0).normal(profiles[groups], 0.6)))
    assert model.mixture.k == 3
    assert adjusted_rand_score(groups, labels) > 0.85
    assert model.mixture.variances().min() > 0.3


@pytest.mark.parametrize("k", [None, 2])
def test_two_stray_rows_are_outliers_and_no_class(cluster, k):
    groups = np.arange(100) % 2
    points = np.random.default_rng(0).normal(8 * groups[:, None], 1, (100, 2))
    model, labels = cluster(np.vstack([points, [[70, -50], [71, -51]]]), k=k)
    assert [each.name for each in model.classes] == ["Class 1", "Class 2", "Outliers"]
    assert adjusted_rand_score([*groups, 2, 2], labels) == 1


def test_bent_groups_are_not_cut_up_to_mend_their_shape(cluster):
    rng, groups = np.random.default_rng(0), np.arange(400) % 2
    points = rng.normal(5 * groups[:, None], 1, (400, 6))
    points[:, 0] += 0.7 * (points[:, 1] - 5 * groups) ** 2
    assert cluster(points, criterion="bic")[0].mixture.k > 2
    assert adjusted_rand_score(groups, cluster(points)[1]) == 1


def test_clear_groups_count_though_they_differ_in_few_columns(cluster):
    points, groups = np.random.default_rng(0).normal(size=(160, 12)), np.arange(160) % 4
    points[:, :2] += 8 * np.column_stack(np.divmod(groups, 3))
    assert adjusted_rand_score(groups, cluster(points)[1]) == 1


def test_separation_is_that_of_kruskal_and_wallis():
    rng, groups = np.random.default_rng(0), np.arange(90) % 3
    column = rng.normal(groups).round()
    values, weights = np.unique(np.column_stack([column, groups]), axis=0, return_counts=True)
    memberships = np.eye(3)[values[:, 1].astype(int)] * weights[:, None]
    statistic = kruskal(*(column[groups == each] for each in range(3))).statistic
    found = separation(standard_ranks(values[:, :1], weights), memberships)
    assert found == pytest.approx(statistic / 89)


def test_a_stopped_search_does_not_claim_to_have_reached_the_limit(monkeypatch):
    monkeypatch.setattr(model_sweeper, "SEARCH_ITERATIONS", 1)
    points = np.random.default_rng(0).normal(size=(200, 3))
    task = Task(on_partial=lambda sweep: len(sweep.cells) > 1 and task.stop())
    sweep = sweep_models(points, Plan([2], MCLUST_MODELS, choosing=True), task=task)
    assert {cell.fit.stop_reason for cell in sweep.cells} == {"stopped"}


def test_a_table_with_more_columns_than_rows(cluster):
    rng, groups = np.random.default_rng(0), np.arange(45) % 3
    model, labels = cluster(rng.normal(rng.normal(size=(3, 300))[groups]))
    assert not model.mixture.has_matrices
    assert adjusted_rand_score(groups, labels) == 1


def test_a_named_covariance_stays_gaussian_unless_asked(cluster):
    points = ONE_GROUP["skewed"](np.random.default_rng(0))
    assert cluster(points, covariance="VEV", k=2)[0].mixture.is_gaussian
    asked = cluster(points, covariance="VEV", k=2, transform="power")[0].mixture
    assert (asked.family.distribution, asked.family.transform) == ("gaussian", "power")


def test_starts_find_groups_that_lie_side_by_side_along_a_common_size():
    rng, groups = np.random.default_rng(0), np.arange(200) % 4
    offsets = np.array([[1, 0, -1, 0], [-1, 0, 1, 0], [0, 1, 0, -1], [0, -1, 0, 1]])
    points = rng.normal(0, 10, (200, 1)) + rng.normal(offsets[groups], 0.25)
    mixture = fit_mixture(points, 4, "full", independent=True).mixture
    assert adjusted_rand_score(groups, scoring.labels(mixture, points)) > 0.95


def test_the_notes_do_not_call_a_k_both_higher_and_lower():
    points = np.random.default_rng(8).normal(size=(100, 2))
    points[:50, 0] += 3.3
    chosen, passed = gmmstudio.fit(points).notes[:2]
    assert "chooses K = 1" in chosen
    assert "K = 2" not in chosen
    assert "The lowest BIC is that of K = 2" in passed


def test_a_given_k_is_not_said_to_be_chosen():
    note = gmmstudio.fit(np.random.default_rng(0).normal(size=(100, 2)), 3).notes[0]
    assert "for K = 3" in note
    assert "chooses K" not in note
