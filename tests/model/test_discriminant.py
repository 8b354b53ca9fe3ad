"""Regularized discriminant analysis, against scikit-learn and formulas written out."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gmmstudio.model.discriminant import Design, LabelledPoints, cross_validate

POINTS, SPECIES = (part[30:130] for part in load_iris(return_X_y=True))
CLASSES = [POINTS[number == SPECIES] for number in range(3)]
SCATTERS = np.array([np.cov(own.T, bias=True) for own in CLASSES])


def test_held_out_errors_are_those_of_scikit_learn():
    folds = np.arange(100) % 4
    peer, split = LinearDiscriminantAnalysis(solver="lsqr"), PredefinedSplit(folds)
    shares = cross_val_predict(peer, POINTS[:, :2], SPECIES, cv=split, method="predict_proba")

    def fit(kept):
        return [LabelledPoints([own[:, :2] for own in kept]).fit(Design(ridge=1e-9))]

    errors = cross_validate(fit, CLASSES, [folds[number == SPECIES] for number in range(3)])
    assert errors.wrong.sum() == (shares.argmax(axis=1) != SPECIES).sum() > 0
    assert errors.tested.sum(axis=0).tolist() == [[20, 50, 30]]
    np.testing.assert_allclose(errors.brier.sum(), ((shares - np.eye(3)[SPECIES]) ** 2).sum(), 1e-5)


def test_each_class_is_pooled_as_far_as_it_is_asked():
    fitted = LabelledPoints(CLASSES).fit(Design("full", 0.1, np.array([0, 0.5, 1])))
    common = np.average(SCATTERS, axis=0, weights=[20, 50, 30])
    expected = np.array([SCATTERS[0], (SCATTERS[1] + common) / 2, common]) + 0.1 * np.eye(4)
    np.testing.assert_allclose(fitted.mixture.covariances, expected)


def test_balanced_classes_count_alike_whatever_their_sizes():
    fitted = LabelledPoints(CLASSES, balanced=True).fit(Design(ridge=0.1))
    np.testing.assert_allclose(fitted.mixture.covariances, SCATTERS.mean(axis=0) + 0.1 * np.eye(4))
    np.testing.assert_allclose(fitted.priors, 1 / 3)
