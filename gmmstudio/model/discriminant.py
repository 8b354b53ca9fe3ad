"""Classes from known labels, by regularized discriminant analysis (Friedman 1989).

Strokes, phone labels and a table's column of classes all come here. Each kind chooses its own
`Design`s, and its own folds to compare them by.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.covariance import shrunk
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.optimizers.run import Step
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.supervised import ClassEM, ClassMixture
from gmmstudio.support.arrays import Array, Floats, Integers

EM_STEPS = 8


class Design(NamedTuple):
    """How flexible the classes are."""

    covariance: CovarianceType = "tied"
    ridge: Floats | float = 0.0
    """Added to the variances: one number, or one for each feature."""
    pooling: Floats | float = 0.0
    """How far, from 0 to 1, a class's covariance is drawn to the mean of all. Or one a class."""
    components: int = 1
    """The most Gaussians of a class. Several cannot be `semi_supervised`."""
    semi_supervised: bool = False
    """Whether the unlabelled points take part in EM, and so move the means."""


class LabelledPoints:
    """The (n, d) points of each class, ready for many designs. NaN is a missing value.

    The classes' priors are their shares of the points, unless they are `balanced`.
    """

    def __init__(
        self,
        classes: Sequence[Array],
        unlabelled: Array | None = None,
        *,
        levels: tuple[int, ...] = (),
        balanced: bool = False,
        seed: int = 0,
    ) -> None:
        parts = [*classes] if unlabelled is None or not len(unlabelled) else [*classes, unlabelled]
        self._parts, self._seed = _with_every_feature(parts), seed
        usual_size = np.mean([len(own) for own in classes])
        self._classes = [
            Dataset(own, np.full(len(own), usual_size / len(own)) if balanced else None, levels)
            for own in self._parts[: len(classes)]
        ]
        self._unlabelled = (
            Dataset(self._parts[-1], None, levels) if len(parts) > len(classes) else None
        )

    def within_variances(self) -> Floats:
        """(d,): the pooled variances within the classes, which are a natural unit for a ridge.

        One point's worth of the total variance keeps them above 0 where each class is one point.
        """
        classes = [data.measurements for data in self._classes]
        total = np.nanvar(np.concatenate(self._parts)[:, : classes[0].shape[1]], axis=0)
        squares = sum(np.nansum((own - np.nanmean(own, axis=0)) ** 2, axis=0) for own in classes)
        freedom = sum(len(own) - 1 for own in classes)
        return np.asarray((squares + np.where(total > 0, total, 1.0)) / (freedom + 1))

    def fit(self, design: Design) -> ClassMixture:
        classes, unlabelled = self._classes, self._unlabelled
        em = ClassEM(design.covariance, design.ridge * np.ones(classes[0].d))
        fitted = _pooled(em.start(classes, design.components, self._seed), design.pooling)
        is_incomplete = any(data.has_missing for data in classes)
        if design.semi_supervised or design.components > 1 or is_incomplete:
            for _ in range(EM_STEPS):
                moments = em.expect(fitted, classes)[1]
                if design.semi_supervised and unlabelled:
                    moments = _with_unlabelled(moments, fitted.mixture, unlabelled)
                fitted = _pooled(em.maximize(moments), design.pooling)
        return fitted


class HeldOutErrors(NamedTuple):
    """Sums over the held-out points, each of shape (folds, candidates, classes)."""

    brier: Floats
    wrong: Floats
    tested: Floats


def cross_validate(
    fit_candidates: Callable[[list[Array]], Iterable[ClassMixture]],
    classes: Sequence[Array],
    folds: Sequence[Integers],
) -> HeldOutErrors:
    """Hold out each fold in turn, and test what `fit_candidates` makes of the other points.

    `folds` numbers the points of each class, with -1 for one that is never held out. No fold may
    hold a whole class. A candidate may use the leading features alone.
    """

    def errors(candidate: ClassMixture, points: Array, truth: Integers) -> list[Array]:
        mixture, owners = candidate
        shares = scoring.responsibilities(mixture, points[:, : mixture.width], owners)
        brier = ((shares - np.eye(len(classes))[truth]) ** 2).sum(axis=1)
        wrong = shares.argmax(axis=1) != truth
        return [np.bincount(truth, each, len(classes)) for each in (brier, wrong, None)]

    table = []
    for fold in np.setdiff1d(np.concatenate(folds), [-1]):
        kept = [own[numbers != fold] for own, numbers in zip(classes, folds, strict=True)]
        held = [own[numbers == fold] for own, numbers in zip(classes, folds, strict=True)]
        points, truth = np.concatenate(held), np.arange(len(held)).repeat([*map(len, held)])
        table.append([errors(candidate, points, truth) for candidate in fit_candidates(kept)])
    return HeldOutErrors(*np.moveaxis(np.array(table, np.float64), 2, 0))


def prior_steps(fitted: ClassMixture, points: Array) -> Iterator[tuple[Step, ClassMixture]]:
    """EM for the classes' shares of unlabelled points. Each class keeps at least one point."""
    joint = scoring.log_joint(fitted.mixture, points)
    peaks = joint.max(axis=1)
    members = fitted.owners[:, None] == np.arange(len(fitted.priors))
    densities = np.exp(joint - peaks[:, None]) @ members / fitted.priors
    while True:
        totals = densities @ fitted.priors
        yield Step(fitted.mixture, float((np.log(totals) + peaks).sum())), fitted
        fitted = fitted.with_priors(fitted.priors * ((1 / totals) @ densities) + 1)


def _with_every_feature(parts: list[Array]) -> list[Array]:
    """A part that has no value of some feature gets the overall mean, in its first point."""
    absent = [np.isnan(own).all(axis=0) for own in parts]
    if not np.any(absent):
        return parts
    center = np.ma.masked_invalid(np.concatenate(parts)).mean(axis=0).filled(0)
    return [
        np.vstack([np.where(is_absent, center, own[0]), own[1:]])
        for own, is_absent in zip(parts, absent, strict=True)
    ]


def _with_unlabelled(known: list[Moments], mixture: Mixture, unlabelled: Dataset) -> list[Moments]:
    """Each class's moments, with its share of the unlabelled points."""
    found = unlabelled.expect(mixture.as_type(known[0].covariance_type)).moments
    return [own.joined(found.select([index])) for index, own in enumerate(known)]


def _pooled(fitted: ClassMixture, pooling: Floats | float) -> ClassMixture:
    mixture, own = fitted.mixture, fitted.mixture.covariances
    if mixture.storage.is_shared or not np.any(pooling):
        return fitted
    common = np.average(own, axis=0, weights=mixture.weights)
    shares = np.broadcast_to(pooling, len(fitted.priors))[fitted.owners]
    blend = shrunk(own, common, shares)
    return fitted._replace(mixture=replace(mixture, covariances=blend).constrained())
