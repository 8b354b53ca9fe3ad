"""How far a fit to independent points can be trusted, found by fitting again and again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gmmstudio.mixture import scoring
from gmmstudio.mixture.categories import question_totals
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.results import Fit, Sweep
from gmmstudio.mixture.rounding import rounding_of
from gmmstudio.mixture.search.fit import run_from, run_starts
from gmmstudio.mixture.search.warm_starts import WarmStarts
from gmmstudio.model.bootstrap_results import Bootstrap, RatioTest
from gmmstudio.model.choose_k import RowFeatures
from gmmstudio.model.classes import class_indices
from gmmstudio.model.kind import AnyKind, Features
from gmmstudio.model.model import AnyModel
from gmmstudio.model.settings import MAX_REPLICATES, MIN_REPLICATES
from gmmstudio.model.standard_errors import class_estimates
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell
from gmmstudio.support.task import Task

STARTS = 3  # fresh ones, and as many that split a component of the smaller fit
MOST_TESTS = 10  # of the K nearest to the model's
TOLERANCE = 1e-4  # per point. Observed and simulated rows get the same, so a test stays fair


def bootstrap(
    kind: AnyKind,
    features: Features[Any],
    model: AnyModel,
    replicates: int,
    seed: int,
    task: Task,
    sweep: Sweep | None = None,
) -> Bootstrap:
    """Tests the model's K against its neighbors, and each sound K of a `sweep` against K - 1.

    Publishes the result as it grows. If stopped, it returns the replicates that it has.
    """
    if not isinstance(features, RowFeatures):
        raise InputError("A bootstrap needs independent points, such as a table's rows.")
    if kind.is_painted(model):
        raise InputError("Taught classes have a cross-validated error in place of a bootstrap.")
    if not MIN_REPLICATES <= replicates <= MAX_REPLICATES:
        raise InputError(f"A bootstrap takes {MIN_REPLICATES} to {MAX_REPLICATES:,} replicates.")
    mixture, places, points = model.mixture, class_indices(model), features.points
    refitter = Refitter(mixture, features.variance_floor, seed, task.quiet())
    labels = scoring.labels(mixture, points)
    task.report(0, "Fitting the neighboring K")
    clustered = points[labels < mixture.k]  # outliers have no distribution to simulate
    cells = sweep.curve(mixture.covariance_type, mixture.family) if sweep else []
    swept = {cell.k - 1 for cell in cells if cell.eligible}
    ks = sorted(swept | {mixture.k - 1, mixture.k}, key=lambda k: abs(k + 0.5 - mixture.k))
    ks = sorted(k for k in ks[:MOST_TESTS] if 1 <= k < len(np.unique(clustered, axis=0)))
    if features.weights is not None:
        tell("K is not tested, since simulated rows would have no sampling weights.")
        ks = []
    known = {cell.k: cell.fit.mixture for cell in cells} | {mixture.k: mixture}
    nulls = [Null.of(refitter, clustered, k, known.get(k)) for k in ks]
    tests = tuple(null.test for null in nulls)
    estimates = class_estimates(mixture, places)
    found = Bootstrap(mixture, model.classes, features.names, tests, estimates, (), ())
    rng = np.random.default_rng(seed)
    for done in range(replicates):
        task.report(done / replicates, f"Replicate {done + 1} of {replicates}")
        drawn = rng.integers(len(points), size=len(points))
        weights = None if features.weights is None else features.weights[drawn]
        estimates, overlaps = _resample(refitter, points[drawn], weights, labels[drawn], places)
        tests = tuple(null.extend(t, rng) for null, t in zip(nulls, found.tests, strict=True))
        if task.stopping:  # this replicate's fits were cut short
            break
        resampled, overlapping = (*found.resampled, estimates), (*found.overlaps, overlaps)
        found = replace(found, tests=tests, resampled=resampled, overlaps=overlapping)
        task.publish(found)
    if not found.replicates:
        raise InputError("The bootstrap was stopped before its first replicate.")
    return found


@dataclass(frozen=True)
class Refitter:
    """Fits the model's covariance model and family to other rows."""

    model: Mixture
    variance_floor: Floats | None
    seed: int
    task: Task

    def profile(self, points: Floats, weights: Floats | None = None) -> DataProfile:
        """Fits to it are degenerate by the rule of a sweep."""
        data = Dataset(points, weights, self.model.levels)
        return DataProfile(data, self.seed, self.variance_floor, strict=True)

    def from_start(self, rows: DataProfile, start: Mixture) -> Fit:
        return run_from(start, rows, self._settings, self.task).finish()

    def anew(
        self, rows: DataProfile, k: int, starts: Sequence[Mixture] = (), noise: bool = False
    ) -> Fit:
        """The best of some fresh starts, and these."""
        covariance, family = self.model.covariance_type, self.model.family._replace(noise=noise)
        return run_starts(rows, k, covariance, self._settings, self.task, starts, family).finish()

    def ratio(self, rows: DataProfile, null: Fit) -> float:
        """Twice what one more component gains, or 0 if that fit is degenerate."""
        splits = WarmStarts(rows, self._settings).splits(null.mixture, STARTS)
        larger = self.anew(rows, null.mixture.k + 1, splits)
        gain = 0.0 if _is_degenerate(larger, rows) else larger.log_likelihood - null.log_likelihood
        return max(2 * gain, 0.0)

    @property
    def _settings(self) -> FitSettings:
        return FitSettings(restarts=STARTS, tolerance=TOLERANCE, seed=self.seed)


@dataclass(frozen=True, eq=False)
class Null:
    """A fit with K, from which data like the observed is simulated (McLachlan 1987)."""

    refitter: Refitter
    mixture: Mixture
    test: RatioTest
    missing: Array
    answers: dict[int, Floats]
    """The values that each column of ratings takes."""

    @staticmethod
    def of(refitter: Refitter, points: Floats, k: int, known: Mixture | None) -> "Null":
        """`known` is a fit with this K. A worse null than that would inflate the ratio."""
        rows, model = refitter.profile(points), refitter.model
        fits = [refitter.anew(rows, k)]
        if known is not None:
            fits.append(refitter.from_start(rows, known.without_noise()))
        best, missing = _best(fits, rows), np.isnan(points)
        if model.levels:
            missing[:, model.d :] = question_totals(model.levels, points[:, model.d :]) == 0
        ratings = np.flatnonzero(rounding_of(points[:, : model.d]).ratings).tolist()
        answers = {j: np.unique(points[~missing[:, j], j]) for j in ratings}
        test = RatioTest(k, refitter.ratio(rows, best))
        return Null(refitter, best.mixture, test, missing, answers)

    def extend(self, test: RatioTest, rng: np.random.Generator) -> RatioTest:
        """The test with one more replicate, unless it is settled."""
        if test.is_settled:
            return test
        points = self.mixture.sample(len(self.missing), rng)[0]
        for column, answers in self.answers.items():
            borders = (answers[1:] + answers[:-1]) / 2
            points[:, column] = answers[np.searchsorted(borders, points[:, column])]
        points[self.missing] = np.nan
        np.nan_to_num(points[:, self.mixture.d :], copy=False)
        try:
            rows = self.refitter.profile(points)
            fit = self.refitter.from_start(rows, self.mixture)
            exceeds = self.refitter.ratio(rows, fit) >= test.statistic
        except InputError:  # too few distinct rows, which is no evidence for a further class
            exceeds = True
        return replace(test, replicates=test.replicates + 1, exceeding=test.exceeding + exceeds)


def _is_degenerate(fit: Fit, rows: DataProfile) -> bool:
    return fit.collapsed or bool(rows.flaw(fit.mixture))


def _best(fits: list[Fit], rows: DataProfile) -> Fit:
    return min(fits, key=lambda fit: (_is_degenerate(fit, rows), -fit.log_likelihood))


def _resample(
    refitter: Refitter, points: Floats, weights: Floats | None, labels: Array, places: Array
) -> tuple[Floats, Floats]:
    """The estimates of a refit from the model, and the overlaps with the best of more starts."""
    model = refitter.model
    absent = np.isnan(points).all(axis=0)  # a column with few values may have none drawn
    points[0, absent] = (model.weights @ model.expected_points())[absent]
    rows = refitter.profile(points, weights)
    fits = [refitter.from_start(rows, model)]
    with suppress(InputError):  # fewer distinct rows were drawn than there are components
        fits.append(refitter.anew(rows, model.k, noise=model.has_noise))
    new, count = scoring.labels(_best(fits, rows).mixture, points), len(places)
    shared = np.bincount(new * count + labels, minlength=count**2).reshape(count, count)
    matched = linear_sum_assignment(shared, maximize=True)[1]
    before, after = (places[each, None] == np.unique(places) for each in (labels, matched[new]))
    either = np.where(before.any(axis=0), (before | after).sum(axis=0), np.nan)
    return class_estimates(fits[0].mixture, places), (before & after).sum(axis=0) / either
