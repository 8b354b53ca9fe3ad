"""The fitting and the choice of K that all kinds share."""

import numpy as np
import pytest

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.model.classes import class_numbers, default_classes
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Features
from gmmstudio.model.model import Model
from gmmstudio.model.settings import Settings
from gmmstudio.model.split import split_class
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED


def features_of(points, **more):
    return Features(recipe=None, points=points, names=("length", "flag")[: points.shape[1]], **more)


def model_for(recipe, mixture):
    return Model(recipe, mixture, None, default_classes(mixture.k, mixture.family))


def fit(features, default_k="auto", **settings):
    return fit_features(
        features, Settings(options=None, **settings), UNWATCHED, model_for, default_k=default_k
    )


def three_clusters():
    return np.random.default_rng(0).normal(size=(600, 2)) + np.repeat([0, 8, 30], 200)[:, None]


def test_a_default_k_drops_to_the_distinct_points_but_a_chosen_one_is_refused():
    features = features_of(np.repeat([[0.0], [9]], 30, axis=0), variance_floor=np.array([0.1]))
    choice = fit(features, default_k=5)
    assert choice.fit.mixture.k == 2
    assert "K is 2" in choice.notes[0]
    with pytest.raises(InputError, match="only 2 distinct"):
        fit(features, k=5)


@pytest.mark.parametrize("seed", range(3))
def test_every_class_owns_a_point_even_where_components_nest(seed):
    points = np.random.default_rng(seed).standard_t(4, (3000, 1))
    mixture = fit(features_of(points), k=7).fit.mixture
    assert len(set(scoring.labels(mixture, points))) == 7


def test_the_edge_of_the_range_is_pointed_out():
    assert "edge" in fit(features_of(three_clusters(), sweep_ks=(1, 2))).notes[-1]
    inside = fit(features_of(three_clusters(), sweep_ks=(1, 2, 3, 4)))
    assert inside.fit.mixture.k == 3
    assert not any("edge" in note for note in inside.notes)


def test_the_column_that_collapses_every_fit_is_named():
    points = three_clusters()
    points[:, 1] = points[:, 0] > 4
    with pytest.raises(InputError, match=r"Every fit collapsed.*flag"):
        fit(features_of(points, sweep_ks=(2, 3)))


@pytest.mark.parametrize("noise", [False, True])
def test_splitting_a_class_parts_its_two_clusters(noise):
    points = (
        np.vstack([three_clusters(), [[-40, 60], [60, -40]] * 3]) if noise else three_clusters()
    )
    features = features_of(points)
    model = fit(features, k=2, fit=FitSettings(noise=noise)).model
    model = split_class(model, 1, features, UNWATCHED)
    labels = scoring.labels(model.mixture, points, class_numbers(model.classes, 3 + noise))
    assert {tuple(set(part)) for part in labels[:400].reshape(2, -1)} == {(1,), (3 + noise,)}
    assert set(labels[600:]) <= {3}
