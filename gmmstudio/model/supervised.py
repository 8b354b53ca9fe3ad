"""A mixture for each class, from points whose class is known: painted, taught or listed."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.fit_settings import DEFAULT_SETTINGS, CovarianceType, FitSettings
from gmmstudio.mixture.guards import RIDGE
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.optimizers.run import Run, Step, fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.starts import Seeder
from gmmstudio.model.classes import class_color, default_name
from gmmstudio.model.kind import Features
from gmmstudio.model.model import NO_CLASS, Class
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED, Task

State = TypeVar("State")

KMEANS_STEPS = 2
POINTS_PER_COMPONENT = 25  # a class earns one more component for each this many points
LEAST_COUNT = 0.5  # in points: a component that holds less is dropped


class ClassMixture(NamedTuple):
    """One mixture for all classes. `owners` (K,) is the index of each component's class."""

    mixture: Mixture
    owners: Integers

    @staticmethod
    def joining(parts: Sequence[Mixture]) -> "ClassMixture":
        """Equally likely classes, with full covariances, from a mixture for each."""
        weights = np.concatenate([part.weights for part in parts]) / len(parts)
        means = np.concatenate([part.means for part in parts])
        matrices = np.concatenate([part.matrices() for part in parts])
        owners = np.repeat(np.arange(len(parts)), [part.k for part in parts])
        return ClassMixture(Mixture("full", weights, means, matrices), owners)

    @property
    def priors(self) -> Array:
        return np.bincount(self.owners, self.mixture.weights)

    def with_priors(self, priors: Array | float) -> "ClassMixture":
        """With the classes as likely as these proportions say. One number makes them equal."""
        weights = self.mixture.weights * (priors / self.priors)[self.owners]
        return self._replace(mixture=self.mixture.with_weights(weights / weights.sum()))

    def part(self, index: int) -> Mixture:
        """The distribution of one class."""
        return self.mixture.select(np.flatnonzero(self.owners == index))

    def classes(self, numbers: Sequence[int], names: Mapping[int, str]) -> tuple[Class, ...]:
        members = (np.flatnonzero(self.owners == index).tolist() for index in range(len(numbers)))
        return tuple(
            Class(number, names.get(number, default_name(number)), class_color(number - 1), (*own,))
            for number, own in zip(numbers, members, strict=True)
        )


class ClassEM(NamedTuple):
    """EM in which a point is shared among the components of its own class alone.

    The M-step sees all classes, so a tied covariance is one for all. It adds `ridge` (d,).
    """

    covariance: CovarianceType
    ridge: Floats

    def start(self, classes: Sequence[Dataset], most: int, seed: int = 0) -> ClassMixture:
        """By k-means, with up to `most` components a class. A class of one point will do."""

        def clusters(data: Dataset) -> Moments:
            seeder = Seeder(data, np.sqrt(self.ridge))
            k = min(most, 1 + len(data.points) // POINTS_PER_COMPONENT)
            centers = seeder.spread_out(k, np.random.default_rng(seed))
            return seeder.clusters(seeder.settle(centers, KMEANS_STEPS), self._free_form)

        return self.maximize([clusters(data) for data in classes])

    def expect(
        self, current: ClassMixture, classes: Sequence[Dataset]
    ) -> tuple[Step, list[Moments]]:
        """The step holds the log-likelihood of the points together with their labels."""
        parts = (current.part(index).as_type(self._free_form) for index in range(len(classes)))
        totals, _, moments = zip(*map(Dataset.expect, classes, parts), strict=True)
        of_labels = np.log(current.priors) @ [data.size for data in classes]
        return Step(current.mixture, float(sum(totals) + of_labels)), list(moments)

    def maximize(self, classes: Sequence[Moments]) -> ClassMixture:
        kept = [each.select(occupied(each.counts)) for each in classes]
        parts = ((each.counts, each.means, each.covariances, each.answer_counts) for each in kept)
        counts, means, covariances, answers = map(np.concatenate, zip(*parts, strict=True))
        moments = Moments(self._free_form, counts, means, covariances)
        # One point's worth of all answers, so that no single answer rules out a class.
        moments = moments._replace(levels=classes[0].levels, answer_counts=answers).smoothed(1)
        owners = np.repeat(np.arange(len(classes)), [len(each.counts) for each in kept])
        return ClassMixture(moments.to_mixture(self.ridge).as_type(self.covariance), owners)

    def steps(
        self, current: ClassMixture, classes: Sequence[Dataset]
    ) -> Iterator[tuple[Step, ClassMixture]]:
        while True:
            step, moments = self.expect(current, classes)
            yield step, current
            current = self.maximize(moments)

    @property
    def _free_form(self) -> CovarianceType:
        return "full" if storage_of(self.covariance).has_matrices else "diag"


def fit_classes(
    features: Features[Any],
    components: int = 1,
    covariance: CovarianceType = "full",
    settings: FitSettings = DEFAULT_SETTINGS,
    task: Task = UNWATCHED,
) -> tuple[ClassMixture, Fit]:
    """Up to `components` for each number in `features.known`, in rising order of the numbers.

    The priors are the classes' shares of the weight. The features' floor is added to the variances.
    """
    began, points, weights = time.perf_counter(), features.points, features.weights
    if (known := features.known) is None or not known.any():
        raise InputError(f"No {features.point_noun} has a known class. Mark some first.")
    classes = []
    for number in np.unique(known[known != NO_CLASS]):
        own = points[rows := known == number]
        if (absent := np.isnan(own).all(axis=0)).any():
            name = features.names[absent.argmax()]
            raise InputError(f"Class {number} has no value of {name}. Leave that feature out.")
        classes.append(Dataset(own, None if weights is None else weights[rows]))
    if (ridge := features.variance_floor) is None:
        variances = np.nanvar(points, axis=0)
        ridge = RIDGE * np.where(variances > 0, variances, 1)
    em, size = ClassEM(covariance, ridge), sum(data.size for data in classes)
    steps = em.steps(em.start(classes, components, settings.seed), classes)
    run, fitted = run_with_state(steps, size, settings.max_iterations, settings.least_gain, task)
    return fitted, fit_from([run], run, size, began)


def run_with_state(
    steps: Iterator[tuple[Step, State]],
    size: float,
    limit: int,
    tolerance: float = 0.0,
    task: Task = UNWATCHED,
) -> tuple[Run, State]:
    """Run steps that each come with more than a mixture, and return the last one's state."""
    latest: list[State] = []

    def bare() -> Iterator[Step]:
        for step, state in steps:
            latest[:] = [state]
            yield step

    return Run(bare(), size).advance(limit, tolerance, task), latest[0]


def occupied(counts: Array) -> Array:
    """Which components hold enough points to keep. The largest always does."""
    return np.asarray(counts >= min(LEAST_COUNT, counts.max()))
