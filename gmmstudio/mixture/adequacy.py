"""Whether a fit to independent rows is degenerate, so that its likelihood means nothing.

A fit is degenerate if it, or one of its components, has fewer than three data values for each
parameter, or if a component has shrunk onto repeated values, down to the rounding of the data.
`guards.py` finds such a collapse in any kind of points, where it goes on to a variance of 0.
"""

import math

import numpy as np

from gmmstudio.mixture.covariance import COVARIANCE_MODELS
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import COLLAPSED
from gmmstudio.mixture.rounding import RATING_VARIANCE, Rounding

VALUES_PER_PARAMETER = 3
# Rounding alone gives a value this variance, in squared steps.
ROUNDING_VARIANCE = 1 / 12
SLACK = 0.001  # for the ridge, and for rounding errors
TOO_FEW_ROWS = "too few rows for its parameters"
TOO_FEW_ANSWERS = "more parameters than the patterns of answers can determine"
SMALL_COMPONENT = "a component has too few rows for its parameters"
NARROW_COMPONENT = "a component is narrower than the data's rounding"


def least_rows(covariance: CovarianceType, d: int) -> float:
    """What one component needs, less half a row, since its rows are a sum of probabilities."""
    # Common axes can turn to suit one component's own shape, as if they were its own.
    model = COVARIANCE_MODELS["full" if covariance in ("EVE", "VVE") else covariance]
    own = d + model.own_parameters(d)
    return VALUES_PER_PARAMETER * own / max(d, 1) - 0.5


def could_support(rows: float, d: int, k: int, covariance: CovarianceType) -> bool:
    """Whether the rows are enough if the components share them evenly."""
    shared = COVARIANCE_MODELS[covariance].shared_parameters(d)
    return rows >= k * least_rows(covariance, d) + VALUES_PER_PARAMETER * shared / max(d, 1)


def flaw(rows: float, rounding: Rounding, mixture: Mixture) -> str:
    """Why the fit is degenerate, or ""."""
    covariance, transform = mixture.covariance_type, mixture.transform
    for_powers = 0 if transform is None else VALUES_PER_PARAMETER
    if not could_support(rows - for_powers, mixture.d, mixture.k, covariance):
        return TOO_FEW_ROWS
    if not mixture.d and mixture.parameter_count >= math.prod(mixture.levels):
        return TOO_FEW_ANSWERS
    if mixture.k == 1 and mixture.is_gaussian:
        return ""
    if mixture.k > 1 and rows * mixture.weights.min() < least_rows(covariance, mixture.d):
        return SMALL_COMPONENT
    if not rounding.steps.any():
        return ""
    least = np.where(rounding.ratings, RATING_VARIANCE, ROUNDING_VARIANCE) * rounding.steps**2
    if transform is not None:
        least = least * transform.slopes(transform.inverse(mixture.means)) ** 2
    widths = mixture.variances() / np.maximum(least, 1e-100)
    if widths.min() < 1 - SLACK:
        return NARROW_COMPONENT
    # A rating's variance is held up by a floor. If that holds all components, none stands out.
    is_held = widths[:, rounding.ratings] < 1 + SLACK
    return COLLAPSED if (is_held.any(axis=0) & ~is_held.all(axis=0)).any() else ""
