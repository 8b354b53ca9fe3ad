"""The default search of a table, on tables whose groups are known."""

from itertools import product

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import gmmstudio
from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import MCLUST_MODELS
from gmmstudio.mixture.search.fit import fit_mixture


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
    "ratings": lambda rng: answers(rng.normal(rng.normal(3.3, 0.8, (400, 1)), 0.7, (400, 4))),
}


@pytest.mark.parametrize("kind", ONE_GROUP)
def test_one_group_is_called_one(cluster, kind):
    model, _ = cluster(ONE_GROUP[kind](np.random.default_rng(0)))
    assert len(model.classes) == 1


def test_one_group_of_ratings_near_the_top_is_one_peak(cluster):
    rng = np.random.default_rng(0)
    model, _ = cluster(
        answers(rng.normal(rng.normal(4, 0.9, (400, 1)), 0.7, (400, 4))), merge="peaks"
    )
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


def test_a_few_gaussian_rows_in_many_columns_have_no_outliers():
    model = gmmstudio.fit(np.random.default_rng(1).normal(size=(25, 7)))
    assert len(model.classes) == 1


def test_a_component_on_the_commoner_of_two_heaped_values_is_remarked_on():
    points = np.random.default_rng(0).normal(size=(300, 2))
    points[:60, 1], points[60:85, 1] = 4, -1
    notes = gmmstudio.fit(points, 2, "EVI").notes
    assert any("only the rows in which" in note and " is 4," in note for note in notes)


def test_two_crossing_gaussians_are_two_and_the_lowest_bic_wins(cluster):
    points = np.random.default_rng(0).normal(size=(400, 2))
    points *= np.array([[3, 0.4], [0.4, 3]])[np.arange(400) % 2]
    model, _ = cluster(points)
    assert (model.mixture.k, model.mixture.is_gaussian) == (2, True)
    cells = model.sweep.cells
    assert min((c for c in cells if c.eligible), key=lambda c: c.bic) is model.sweep.best()
    assert model.sweep.best().fit.log_likelihood == model.fit.log_likelihood
    gaussians = {(c.k, c.covariance) for c in cells if c.fit.mixture.is_gaussian}
    assert gaussians == set(product(range(1, 6), MCLUST_MODELS))


def test_no_fit_that_was_skipped_beats_the_winner():
    rng = np.random.default_rng(0)
    points = np.exp(rng.normal(np.arange(150)[:, None] % 2, 0.25, (150, 2)))
    best = gmmstudio.fit(points).sweep.best()
    for family, transform in product(("gaussian", "t"), ("none", "power")):
        whole = gmmstudio.sweep(points, range(1, 4), family=family, transform=transform).sweep
        assert whole.best().bic > best.bic - 0.1


def test_k_rises_until_bic_has_turned():
    centers = 8 * np.array(list(product(range(4), repeat=2))).repeat(25, axis=0)
    points = np.random.default_rng(0).normal(centers)
    model = gmmstudio.fit(points, covariance="EII")
    assert (model.mixture.k, model.sweep.curve("EII")[-1].k) == (16, 19)


def test_a_degenerate_fit_says_why_it_is_barred():
    sweep = gmmstudio.sweep(np.random.default_rng(0).normal(size=(20, 4)), [1, 3], ["full"]).sweep
    assert [bool(cell.barred_for) for cell in sweep.curve("full")] == [False, True]


def test_the_winners_history_is_a_whole_climb():
    points = np.random.default_rng(0).normal(6 * (np.arange(150)[:, None] % 3), 1, (150, 2))
    climb = gmmstudio.fit(points).fit.trace.log_likelihoods
    assert len(climb) > 4
    assert climb[-1] - climb[0] > 0.5
    assert np.diff(climb).min() > -1e-9


def test_clear_groups_count_though_they_differ_in_few_columns(cluster):
    points, groups = np.random.default_rng(0).normal(size=(160, 12)), np.arange(160) % 4
    points[:, :2] += 8 * np.column_stack(np.divmod(groups, 3))
    assert adjusted_rand_score(groups, cluster(points)[1]) == 1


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


def test_a_given_k_is_not_said_to_be_chosen():
    note = gmmstudio.fit(np.random.default_rng(0).normal(size=(100, 2)), 3).notes[0]
    assert "For K = 3" in note
    assert "chooses K" not in note
