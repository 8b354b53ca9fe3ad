"""Components that are not groups."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import gmmstudio
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.peaks import peaks_of

PLAIN = {"family": "gaussian", "transform": "none"}


@pytest.mark.parametrize(("distance", "count"), [(2, 1), (3.6, 1), (4, 2), (9, 2)])
def test_two_equal_gaussians_part_where_the_valley_is_deep(distance, count):
    # Midway, the density is about 2 exp(-distance^2 / 8) of a peak's: a third at a distance of 3.8.
    pair = Mixture.around(np.array([[0.0, 0], [distance, 0]]), np.ones(2), "full")
    assert len(peaks_of(pair)) == count


def test_two_nested_arcs_are_two_classes_only_if_asked():
    points, arcs = make_moons(500, noise=0.08, random_state=0)
    plain = gmmstudio.fit(points, covariance="full")
    assert len(plain.classes) == plain.mixture.k > 2
    assert f"{plain.mixture.k} components, which form 2 peaks" in " ".join(plain.notes)
    joined = gmmstudio.fit(points, covariance="full", merge="peaks")
    assert [each.number for each in joined.classes] == [1, 2]
    assert adjusted_rand_score(arcs, joined.label(points).labels) > 0.97


def test_a_uniform_square_is_one_peak():
    points = np.random.default_rng(0).random((800, 2))
    assert len(gmmstudio.fit(points, merge="peaks", **PLAIN).classes) == 1


def test_a_class_that_is_only_the_zeros_is_said_to_be():
    points = np.random.default_rng(0).normal(8, 2, (200, 2))
    points[:30, 0] = 0
    assert "only the rows in which" in " ".join(gmmstudio.fit(points, **PLAIN).notes)
