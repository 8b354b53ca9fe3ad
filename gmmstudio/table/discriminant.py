"""Discriminant analysis: Gaussians for known groups, as flexible as cross-validation allows."""

from typing import NamedTuple

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.covariance import TIED
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.search.model_sweeper import is_affordable
from gmmstudio.model.supervised import POINTS_PER_COMPONENT, ClassEM, ClassMixture
from gmmstudio.support.arrays import Floats, Integers, even_sample
from gmmstudio.support.task import Task

FOLDS = 5
EM_STEPS = 8
MOST_COMPONENTS = 3
RIDGES = (0.05, 0.002, 0.5)
"""Shares of each column's variance within the groups. The first serves where none can be tested."""
HEAD_START = 2.0
"""The Brier loss of one row that is surely wrong. Another rule must beat the first by as much."""
WIDE = 60  # columns, past which the groups share one covariance
UNKNOWN_ROWS, TESTED_ROWS = 5_000, 10_000  # more would change nothing but the time


class Rule(NamedTuple):
    """One way to fit the groups."""

    covariance: CovarianceType
    pooling: float
    """How far each covariance is drawn to the common one (Friedman 1989)."""
    ridge: float = RIDGES[0]
    components: int = 1
    uses_unknown: bool = False
    """Whether the rows without a group take part, by EM."""


def discriminate(
    points: Floats, groups: Integers, covariance: CovarianceType | None, seed: int, task: Task
) -> tuple[ClassMixture, int, int]:
    """The classes, how many known rows were held out in turn, and how many of those were wrong.

    `groups` counts from 0 and leaves no number out. It is -1 where a row's group is unknown.
    """
    known, unknown = np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0)
    others = points[unknown[even_sample(len(unknown), UNKNOWN_ROWS)]]
    rules = _rules(points.shape[1], np.bincount(groups[known]), len(others), covariance)

    # Each group is dealt evenly to the folds. A group's only row cannot be held out.
    rows = np.random.default_rng(seed).permutation(known)[:TESTED_ROWS]
    rows = rows[np.argsort(groups[rows], kind="stable")]
    is_tested = np.bincount(groups[rows])[groups[rows]] > 1
    folds = np.where(is_tested, np.arange(len(rows)) % FOLDS, -1)
    losses, mistakes = np.zeros((2, FOLDS, len(rules)))
    for fold in np.unique(folds[is_tested]):
        kept, held = rows[folds != fold], rows[folds == fold]
        present, codes = np.unique(groups[kept], return_inverse=True)
        trainer = _Trainer(points[kept], codes, others, seed)
        truth = groups[held, None] == present
        for index, rule in enumerate(rules):
            task.report((fold + index / len(rules)) / (FOLDS + 1), "Cross-validating")
            mixture, owners = trainer.fit(rule)
            shares = scoring.responsibilities(mixture, points[held], owners)
            losses[fold, index] = ((shares - truth) ** 2).sum()
            mistakes[fold, index] = (present[shares.argmax(axis=1)] != groups[held]).sum()

    # The best of many rules flatters itself, so each fold tests the rule that the others choose.
    totals = losses.sum(axis=0)
    totals[0] -= HEAD_START
    wrong = mistakes[np.arange(FOLDS), (totals - losses).argmin(axis=1)].sum()
    fitted = _Trainer(points[known], groups[known], others, seed).fit(rules[totals.argmin()])
    return fitted, int(is_tested.sum()), int(wrong)


def _rules(d: int, sizes: Integers, unknown: int, named: CovarianceType | None) -> list[Rule]:
    """For each shape: EM over the unknown rows, each ridge, and several components a group."""
    shapes = [Rule(named or "tied", 0.0)]
    if named is None and d <= WIDE:
        shapes += [Rule("full", 0.7), Rule("full", 0.1)]
    elif named is None:
        shapes = [Rule("EEI", 0.0), *shapes * is_affordable("tied", d)]
    rules = [shape._replace(ridge=ridge) for shape in shapes for ridge in RIDGES]
    if d <= WIDE and 2 * unknown >= sizes.sum():
        rules[:0] = (shape._replace(uses_unknown=True) for shape in shapes)
    if d <= WIDE and sizes.max() > 2 * POINTS_PER_COMPONENT:
        rules += (shape._replace(components=MOST_COMPONENTS) for shape in shapes)
    return rules


class _Trainer:
    def __init__(self, points: Floats, groups: Integers, others: Floats, seed: int) -> None:
        everything = np.ma.masked_invalid(np.concatenate([points, others]))
        center, total = everything.mean(axis=0).filled(0), everything.var(axis=0).filled(0)
        parts = [points[groups == group] for group in range(groups.max() + 1)]
        for part in filter(len, (*parts, others := others.copy())):  # each needs every column
            part[0] = np.where(np.isnan(part).all(axis=0), center, part[0])
        squares = sum(np.nansum((part - np.nanmean(part, axis=0)) ** 2, axis=0) for part in parts)
        prior = np.where(total > 0, total, 1.0)  # one row's worth, for groups of one row
        self._within = (squares + prior) / (len(points) - len(parts) + 1)
        self._groups, self._seed = [Dataset(part) for part in parts], seed
        self._unknown = Dataset(others) if len(others) else None

    def fit(self, rule: Rule) -> ClassMixture:
        em = ClassEM(rule.covariance, rule.ridge * self._within)
        current = _pooled(em.start(self._groups, rule.components, self._seed), rule.pooling)
        is_incomplete = any(group.has_missing for group in self._groups)
        for _ in range(EM_STEPS * (rule.uses_unknown or rule.components > 1 or is_incomplete)):
            moments = em.expect(current, self._groups)[1]
            if rule.uses_unknown and self._unknown:
                form = moments[0].covariance_type
                found = self._unknown.expect(current.mixture.as_type(form)).moments
                shares = zip(found.counts, found.means, found.covariances, strict=True)
                moments = [
                    known.joined(Moments(form, *(value[None] for value in share)))
                    for known, share in zip(moments, shares, strict=True)
                ]
            current = _pooled(em.maximize(moments), rule.pooling)
        return current


def _pooled(current: ClassMixture, pooling: float) -> ClassMixture:
    if not pooling:
        return current
    mixture, matrices = current.mixture, current.mixture.covariances
    blend = matrices + pooling * (TIED.from_matrices(matrices, mixture.weights) - matrices)
    return current._replace(mixture=mixture.with_matrices(blend))
