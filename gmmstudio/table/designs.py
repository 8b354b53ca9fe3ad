"""The discriminant designs that suit a table's known classes, and the choice among them."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.search.cells import FOLDS
from gmmstudio.mixture.search.models import is_affordable
from gmmstudio.model.discriminant import Design, LabelledPoints, cross_validate
from gmmstudio.model.supervised import POINTS_PER_COMPONENT, ClassMixture
from gmmstudio.support.arrays import Array, Floats, Integers, even_sample
from gmmstudio.support.task import Task

MOST_COMPONENTS = 3
RIDGES = (0.05, 0.002, 0.5)
"""Shares of each column's variance within the groups. The first serves where none can be tested."""
HEAD_START = 2.0
"""The Brier loss of one row that is surely wrong. Another design must beat the first by as much."""
WIDE = 60  # columns, past which the groups share one covariance
UNKNOWN_ROWS, TESTED_ROWS = 5_000, 10_000  # more would change nothing but the time


def discriminate(
    points: Floats,
    levels: tuple[int, ...],
    groups: Integers,
    covariance: CovarianceType | None,
    seed: int,
    task: Task,
) -> tuple[ClassMixture, int, int]:
    """The classes, how many known rows were held out in turn, and how many of those were wrong.

    `groups` counts from 0 and leaves no number out. It is -1 where a row's group is unknown.
    """
    known, unknown = np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0)
    others = points[unknown[even_sample(len(unknown), UNKNOWN_ROWS)]]
    designs = _designs(
        points.shape[1] - sum(levels), np.bincount(groups[known]), len(others), covariance
    )
    fits = count()

    def fit(classes: list[Array], chosen: list[Design] = designs) -> Iterator[ClassMixture]:
        labelled = LabelledPoints(classes, others, levels=levels, seed=seed)
        within = labelled.within_variances()
        for design in chosen:
            task.report(next(fits) / (FOLDS * len(designs) + 1), "Cross-validating")
            yield labelled.fit(design._replace(ridge=design.ridge * within))

    # Each group is dealt evenly to the folds. A group's only row cannot be held out.
    rows = np.random.default_rng(seed).permutation(known)[:TESTED_ROWS]
    rows = rows[np.argsort(groups[rows], kind="stable")]
    is_tested = np.bincount(groups[rows])[groups[rows]] > 1
    folds = np.where(is_tested, np.arange(len(rows)) % FOLDS, -1)
    best, wrong = 0, 0
    if is_tested.any():
        cuts = np.flatnonzero(np.diff(groups[rows])) + 1
        errors = cross_validate(fit, np.split(points[rows], cuts), np.split(folds, cuts))
        losses, mistakes = errors.brier.sum(axis=2), errors.wrong.sum(axis=2)
        totals = losses.sum(axis=0)
        totals[0] -= HEAD_START
        # The winner's own error is too low, so each fold tests the design that the others choose.
        wrong = mistakes[np.arange(len(losses)), (totals - losses).argmin(axis=1)].sum()
        best = totals.argmin()
    classes = [points[groups == group] for group in range(groups.max() + 1)]
    return next(fit(classes, [designs[best]])), int(is_tested.sum()), int(wrong)


def _designs(d: int, sizes: Integers, unknown: int, named: CovarianceType | None) -> list[Design]:
    """For each shape: EM over the unknown rows, each ridge, and several components a group."""
    if not d:  # categories alone: naive Bayes
        return [Design("diag"), Design("diag", semi_supervised=True)]
    shapes = [Design(named or "tied", RIDGES[0])]
    if named is None and d <= WIDE:
        shapes += [Design("full", RIDGES[0], pooling) for pooling in (0.7, 0.1)]
    elif named is None:
        shapes = [Design("EEI", RIDGES[0]), *(shapes if is_affordable("tied", d) else ())]
    designs = [shape._replace(ridge=ridge) for shape in shapes for ridge in RIDGES]
    if d <= WIDE and 2 * unknown >= sizes.sum():
        designs[:0] = (shape._replace(semi_supervised=True) for shape in shapes)
    if d <= WIDE and sizes.max() > 2 * POINTS_PER_COMPONENT:
        designs += (shape._replace(components=MOST_COMPONENTS) for shape in shapes)
    return designs
