"""Relate classes to other variables, allowing for the rows that get the wrong label.

The mixture is fitted without those variables, each row is labelled with its likeliest class, and
the labels' known error rates then correct the analysis (Bolck, Croon and Hagenaars 2004; Vermunt
2010). `posteriors` are (N, classes), and `weights` (N,).
"""

import numpy as np

from gmmstudio.mixture.fit_settings import NEGLIGIBLE, TINY
from gmmstudio.support.arrays import Floats, Integers


def label_rates(posteriors: Floats, labels: Integers, weights: Floats) -> Floats:
    """(classes, labels): how often a row of each class gets each label."""
    joint = (posteriors.T * weights) @ np.eye(posteriors.shape[1])[labels]
    return np.asarray(joint / (joint.sum(axis=1, keepdims=True) + TINY))


def bch_means(rates: Floats, labels: Integers, weights: Floats, values: Floats) -> Floats:
    """(classes, m): each class's means of (N, m) values, in which NaN is missing."""
    corrected = np.linalg.pinv(rates)[labels].T * weights
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(corrected @ np.nan_to_num(values) / (corrected @ ~np.isnan(values)))


def class_logits(
    rates: Floats,
    labels: Integers,
    weights: Floats,
    covariates: Floats,
    start: Floats | None = None,
) -> Floats:
    """(classes - 1, 1 + m): each further class's log odds against the first, as an intercept and
    slopes. It is the multinomial logistic regression of the true class, by maximum likelihood.

    The (N, m) covariates should be standardized. A row that lacks one is left out.
    """
    from scipy.optimize import minimize  # slow to import, and every table's exports import this

    complete = ~np.isnan(covariates).any(axis=1)
    design = np.column_stack([np.ones(complete.sum()), covariates[complete]]).T.copy()
    chances, weights = rates[:, labels[complete]], weights[complete] / weights[complete].sum()
    shape = (len(rates) - 1, len(design))

    def loss(flat: Floats) -> tuple[float, Floats]:
        logits = np.vstack([np.zeros(len(weights)), flat.reshape(shape) @ design])
        priors = np.exp(logits - logits.max(axis=0))
        priors /= priors.sum(axis=0)
        joint = priors * chances
        likelihoods = joint.sum(axis=0) + TINY
        residuals = (priors - joint / likelihoods) * weights
        return -float(weights @ np.log(likelihoods)), (residuals[1:] @ design.T).ravel()

    first = np.zeros(shape) if start is None else start
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options={"ftol": NEGLIGIBLE})
    return np.asarray(found.x.reshape(shape))
