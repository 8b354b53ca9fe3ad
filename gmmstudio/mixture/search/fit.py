"""A whole fit: choose the starts, and run the best to its end."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.covariance import FULL, storage_of
from gmmstudio.mixture.family import GAUSSIAN, Family
from gmmstudio.mixture.fit_settings import (
    DEFAULT_SETTINGS,
    MAX_COMPONENTS,
    TINY,
    CovarianceType,
    FitSettings,
    covariance_named,
)
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.rounding import SAMPLE_ROWS
from gmmstudio.mixture.search.restarts import Restarts
from gmmstudio.mixture.search.starts import (
    KMEANS_STEPS,
    Seeder,
    answer_clusters,
    pooled,
    sphered_clusters,
    steadied,
)
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED, Task

DEFAULT_RESTARTS = 5
# The sample has at least this many rows for each component, and for each of its features.
ROWS_PER_COMPONENT, ROWS_PER_FEATURE = 128, 12
# The second round runs on one row in this many, if that is more than the first had.
SECOND_ROUND_SHARE = 12
# How each restart in turn uses k-means. Merged starts are the best, and raw ones the most varied.
START_STYLES = ("merged", "settled", "merged", "raw", "merged")
NOISE_START_WEIGHT = 0.05
START_FREEDOM = 10.0
# Clusters are elongated if their longest axis has this many times the median axis's variance, in
# units of each feature's own. Then there are this many sphered starts.
ELONGATED, SPHERED_STARTS = 10.0, 8


def fit_mixture(
    points: Array,
    k: int,
    covariance: CovarianceType = "full",
    settings: FitSettings = DEFAULT_SETTINGS,
    *,
    weights: Array | None = None,
    levels: tuple[int, ...] = (),
    variance_floor: Floats | None = None,
    start: Mixture | None = None,
    family: Family = GAUSSIAN,
    independent: bool = False,
    task: Task = UNWATCHED,
) -> Fit:
    """Fit K components to points (N, d), in which NaN is a missing value.

    With `start`, there is one run, from there, on all rows, and the components keep their order
    and their family. `variance_floor` (d,) is the least variance; where every feature has one, no
    component counts as collapsed. For `independent`, see `DataProfile`.
    """
    data = Dataset(points, weights, levels)
    profile = DataProfile(data, settings.seed, variance_floor, independent=independent)
    if start is None:
        return run_starts(profile, k, covariance, settings, task, family=family).finish()
    check_start(start, k, data.d, covariance)
    return run_from(start, profile, settings, task, family).finish()


def check_start(start: Mixture, k: int, d: int, covariance: CovarianceType) -> None:
    start.validate()
    if (start.k, start.d, start.covariance_type) != (k, d, covariance):
        raise InputError(f"The start must have {k} {covariance} components of the data's features.")


def run_from(
    start: Mixture,
    profile: DataProfile,
    settings: FitSettings,
    task: Task,
    family: Family = GAUSSIAN,
) -> Restarts:
    problem = Problem.starting_at(start, profile, settings)
    return Restarts(problem, profile.data, [in_family(start, family, problem)], task)


def run_starts(
    profile: DataProfile,
    k: int,
    covariance: CovarianceType,
    settings: FitSettings,
    task: Task,
    more_starts: Sequence[Mixture] = (),
    family: Family = GAUSSIAN,
    rival_bic: float = math.inf,
) -> Restarts:
    """The runs of a fit, ready to finish. With `more_starts`, the settings' restarts may be 0."""
    began, starts = time.perf_counter(), list[Mixture]()
    if settings.restarts == 0:
        problem = Problem.starting_at(more_starts[0], profile, settings)
        sample = _sample_for(profile, k, covariance)
    else:
        problem, sample, starts = plan_starts(profile, k, covariance, settings, task)
    starts = [*(in_family(start, family, problem) for start in starts), *more_starts]
    # Only EM's short runs say much about their end, and only its steps mean the same on a sample.
    in_rounds = settings.is_accelerated and settings.optimizer in ("em", "kmeans")
    restarts = Restarts(
        problem, sample if in_rounds else profile.data, starts, task, began, rival_bic
    )
    if in_rounds:
        larger = len(profile.data.points) // SECOND_ROUND_SHARE
        restarts.run_rounds(profile.sample(larger, k) if larger > len(sample.points) else sample)
    return restarts


def plan_starts(
    profile: DataProfile, k: int, covariance: CovarianceType, settings: FitSettings, task: Task
) -> tuple[Problem, Dataset, list[Mixture]]:
    """The problem, the sample that the starts were made on, and the starts."""
    if not 1 <= k <= MAX_COMPONENTS:
        raise InputError(f"K must be from 1 to {MAX_COMPONENTS}, not {k}.")
    covariance = covariance_named(covariance)
    task.report(0.0, "Choosing starts")
    sample = _sample_for(profile, k, covariance)
    count = 1 if k == 1 else settings.restarts or DEFAULT_RESTARTS
    clusterings = []
    for moments in _chosen_clusterings(profile, sample, k, covariance, settings, count):
        clusterings.append(moments)
        task.check()
        if task.stopping:
            break
    problem = Problem.of(profile, settings, pooled(clusterings[0]))
    starts = [start_from(moments, covariance, problem) for moments in clusterings]
    return problem, sample, [in_family(start, GAUSSIAN, problem) for start in starts]


def _sample_for(profile: DataProfile, k: int, covariance: CovarianceType) -> Dataset:
    per_feature = ROWS_PER_FEATURE * profile.data.d if storage_of(covariance) is FULL else 0
    wanted = max(SAMPLE_ROWS, k * max(ROWS_PER_COMPONENT, per_feature))
    return profile.sample(1 << (wanted - 1).bit_length(), k)


def start_around(
    data: Dataset, k: int, covariance: CovarianceType, settings: FitSettings, means: Floats | None
) -> Mixture:
    """One start without noise: from the points nearest these means, if any are given."""
    profile = DataProfile(data, settings.seed)
    if means is None:
        moments = next(_clusterings(profile, profile.data, k, covariance, settings))
    else:
        moments = Seeder(profile.data, profile.spread).clusters(means, covariance)
    return start_from(moments, covariance, Problem.of(profile, settings, pooled(moments)))


def start_from(moments: Moments, covariance: CovarianceType, problem: Problem) -> Mixture:
    data = problem.profile.data
    return problem.maximize(steadied(moments, covariance, data.size / len(data.points)))


def _chosen_clusterings(
    profile: DataProfile,
    sample: Dataset,
    k: int,
    covariance: CovarianceType,
    settings: FitSettings,
    count: int,
) -> Iterator[Moments]:
    """`count` of them, with sphered ones where those may help. A default count grows by these."""
    usual = _clusterings(profile, sample, k, covariance, settings)
    yield (first := next(usual))
    is_tilted = storage_of(covariance).has_matrices and min(sample.d, count) > 1
    may_sphere = profile.independent and (settings.start, settings.optimizer) == ("kmeans", "em")
    if not (is_tilted and may_sphere and (profile.strict or _is_elongated(pooled(first)))):
        yield from islice(usual, count - 1)
        return
    sphered_count = count // 2 if settings.restarts else SPHERED_STARTS
    yield from islice(usual, count - 1 - (sphered_count if settings.restarts else 0))
    rng = np.random.default_rng([settings.seed, k, 1])
    yield from islice(sphered_clusters(sample, profile.spread, k, covariance, rng), sphered_count)


def _is_elongated(covariance: Floats) -> bool:
    deviations = np.sqrt(covariance.diagonal()) + TINY
    values = np.linalg.eigvalsh(covariance / deviations / deviations[:, None])
    return bool(values[-1] > ELONGATED * values[(len(values) - 1) // 2])


def _clusterings(
    profile: DataProfile, sample: Dataset, k: int, covariance: CovarianceType, settings: FitSettings
) -> Iterator[Moments]:
    rng = np.random.default_rng([settings.seed, k])
    if sample.levels:
        yield from answer_clusters(sample, profile.spread, k, covariance, rng)
    seeders = [Seeder(sample, profile.spread)]
    if storage_of(covariance).is_round or settings.optimizer == "kmeans":  # in the data's units
        widest = profile.spread[profile.varies].max(initial=0) or 1.0
        seeders.insert(0, Seeder(sample, np.full(sample.d, widest)))
    for seeder, style in zip(cycle(seeders), cycle(START_STYLES)):
        if settings.start == "random":
            yield seeder.clusters(seeder.at_random(k, rng), covariance)
        elif settings.start == "k-means++" or k == 1 or style == "raw":
            yield seeder.clusters(seeder.spread_out(k, rng, greedy=style != "raw"), covariance)
        elif style == "merged" and settings.optimizer != "kmeans":
            yield seeder.merged_clusters(k, covariance, rng)
        else:
            centers = seeder.settle(seeder.spread_out(k, rng), KMEANS_STEPS)
            yield seeder.clusters(centers, covariance)


def in_family(start: Mixture, family: Family, problem: Problem) -> Mixture:
    """The start, with what it lacks of the family and of the settings' noise."""
    if family.distribution == "t" and start.freedom is None:
        start = replace(start, freedom=START_FREEDOM)
    if family.transform == "power" and not start.transform and problem.profile.identity.bends.any():
        start = replace(start, transform=problem.profile.identity)
    if start.has_noise or not (family.noise or problem.settings.noise):
        return start
    weights, widths = start.weights * (1 - NOISE_START_WEIGHT), problem.profile.widths
    return replace(start, weights=weights, noise_weight=NOISE_START_WEIGHT, noise_widths=widths)
