"""Mixtures for known classes, against discriminant analysis in scikit-learn."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, FitSettings
from gmmstudio.model.kind import Features
from gmmstudio.model.supervised import fit_classes
from gmmstudio.support.errors import InputError

# Classes of unequal size, so that priors matter.
POINTS, SPECIES = (part[30:130] for part in load_iris(return_X_y=True))


def taught(points=POINTS, known=SPECIES + 1, **more):
    names = tuple("abcd"[: points.shape[1]])
    return Features(recipe=None, points=points, names=names, known=np.asarray(known), **more)


@pytest.mark.parametrize(
    ("covariance", "peer"),
    [("tied", LinearDiscriminantAnalysis(solver="lsqr")), ("diag", GaussianNB())],
)
def test_one_component_a_class_is_discriminant_analysis(covariance, peer):
    fitted, _ = fit_classes(taught(), 1, covariance)
    ours = scoring.responsibilities(fitted.mixture, POINTS, fitted.owners)
    np.testing.assert_allclose(ours, peer.fit(POINTS, SPECIES).predict_proba(POINTS), atol=1e-3)


def test_the_likelihood_is_of_the_points_with_their_labels():
    expected = sum(
        multivariate_normal(own.mean(axis=0), np.cov(own.T, bias=True)).logpdf(own).sum()
        + len(own) * np.log(len(own) / len(POINTS))
        for own in (POINTS[number == SPECIES] for number in range(3))
    )
    assert fit_classes(taught())[1].log_likelihood == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
def test_a_class_in_two_places_surrounds_another(covariance):
    rng = np.random.default_rng(0)
    centers, known = np.repeat([-10, 0, 10], 60), np.repeat([7, 3, 7], 60)
    points = centers[:, None] + rng.standard_normal((180, 2))
    fitted, fit = fit_classes(taught(points, known), 2, covariance)
    fitted.mixture.validate()
    assert fitted.mixture.covariance_type == covariance
    found = scoring.labels(fitted.mixture, points, np.array([3, 7])[fitted.owners])
    np.testing.assert_array_equal(found, known)
    assert fit.stop_reason == "likelihood"
    first, second = fitted.classes([3, 7], {3: "Middle"})
    assert (first.name, first.members, second.number, second.members) == (
        "Middle",
        (0, 1),
        7,
        (2, 3),
    )


def test_unmarked_points_have_no_say():
    points = np.vstack([POINTS, np.full((40, 4), 99.0)])
    fitted, _ = fit_classes(taught(points, np.append(SPECIES + 1, [0] * 40)))
    np.testing.assert_allclose(fitted.mixture.means[1], POINTS[SPECIES == 1].mean(axis=0))
    np.testing.assert_allclose(fitted.priors, [0.2, 0.5, 0.3])


def test_priors_change_without_changing_the_classes():
    fitted, _ = fit_classes(taught(), 2)
    np.testing.assert_allclose(fitted.with_priors(1).priors, 1 / 3)
    skewed = fitted.with_priors(np.array([1, 1, 2]))
    np.testing.assert_allclose(skewed.priors, [0.25, 0.25, 0.5])
    np.testing.assert_allclose(skewed.part(1).weights, fitted.part(1).weights)


def test_a_weight_counts_as_repeated_rows():
    repeats, floor = np.arange(100) % 3 + 1, np.full(4, 1e-4)
    weighted = taught(weights=repeats.astype(float), variance_floor=floor)
    repeated = taught(POINTS.repeat(repeats, 0), SPECIES.repeat(repeats) + 1, variance_floor=floor)
    ours, theirs = (fit_classes(each, 1, "tied")[0].mixture for each in (weighted, repeated))
    np.testing.assert_allclose(ours.weights, theirs.weights)
    np.testing.assert_allclose(ours.covariances, theirs.covariances)


def test_missing_values_give_the_closed_form_of_a_monotone_pattern():
    points = POINTS[:, [0, 2]].copy()
    missing = points[:, 0] > 6.2
    points[missing, 1] = np.nan
    line = np.polyfit(*points[~missing].T, 1)
    fitted, _ = fit_classes(taught(points, [1] * 100), settings=FitSettings(tolerance=1e-10))
    expected = np.polyval(line, points[:, 0].mean())
    assert fitted.mixture.means[0, 1] == pytest.approx(expected, abs=1e-3)


def test_a_class_of_one_point_is_as_wide_as_the_floor():
    features = taught(known=[2] + [1] * 99, variance_floor=np.full(4, 0.5))
    lone = fit_classes(features, 3)[0].part(1)
    np.testing.assert_allclose(lone.means, POINTS[:1])
    np.testing.assert_allclose(lone.covariances, [0.5 * np.eye(4)], atol=1e-9)


def test_what_cannot_be_learned_is_named():
    with pytest.raises(InputError, match="No point has a known class"):
        fit_classes(taught(known=[0] * 100))
    points = POINTS.copy()
    points[SPECIES == 1, 2] = np.nan
    with pytest.raises(InputError, match="Class 2 has no value of c"):
        fit_classes(taught(points))
