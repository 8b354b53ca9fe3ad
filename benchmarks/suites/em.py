"""The time of one EM iteration, from the same start, in float64, on overlapping clusters."""

import math
import statistics
import time
import tracemalloc
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
from sklearn import mixture as sklearn_mixture
from sklearn.mixture._gaussian_mixture import _compute_precision_cholesky

from benchmarks.harness import Context, Row, best_time
from benchmarks.mixtures import overlapping_mixture
from gmmstudio import GaussianMixture
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, CovarianceType, FitSettings
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.em import em_steps
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.support.arrays import Array

Shape = tuple[int, int, int, CovarianceType]

HEADLINE: list[Shape] = [
    (1_000_000, 3, 8, "full"),
    (260_000, 12, 8, "full"),
    (130_000, 13, 32, "full"),
    (65_000, 39, 32, "full"),
    (130_000, 39, 64, "diag"),
    (100_000, 20, 16, "tied"),
]
SPEECH: Shape = (100_000, 39, 50, "diag")
GRID: list[Shape] = [
    (50_000 if d * k > 200 else 200_000, d, k, covariance)
    for covariance in COVARIANCE_TYPES
    for d in (1, 4, 16, 64)
    for k in (2, 16, 256)
]


def _arguments(start: Mixture) -> dict[str, object]:
    invert = np.linalg.inv if start.has_matrices else np.reciprocal
    return {
        "covariance_type": start.covariance_type,
        "weights_init": start.weights,
        "means_init": start.means,
        "precisions_init": invert(start.covariances),
        "tol": 0,
        "reg_covar": 1e-6,
    }


def _ours(points: Array, start: Mixture) -> tuple[float, float]:
    """The quickest iteration of a few, and the megabytes that a fit allocates."""
    time.sleep(0.3)  # the last peer's threads spin for a while after their work
    profile = DataProfile(Dataset(points), 0)
    problem = Problem.of(profile, FitSettings(ridge=1e-6), np.ones(start.d))
    steps = em_steps(problem, profile.data, start)
    next(steps)
    seconds = best_time(lambda: next(steps), repeats=10, budget=1.0)
    tracemalloc.start()
    GaussianMixture(start.k, max_iter=1, **_arguments(start)).fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def _scikit_learn(points: Array, start: Mixture) -> float:
    """Its own E-step and M-step, without the checks and the start that `fit` adds."""
    model = sklearn_mixture.GaussianMixture(start.k, **_arguments(start))
    roots = _compute_precision_cholesky(start.covariances, start.covariance_type)
    model.weights_, model.means_, model.precisions_cholesky_ = (
        array.astype(points.dtype) for array in (start.weights, start.means, roots)
    )
    return best_time(lambda: model._m_step(points, model._e_step(points)[1]), budget=1.0)


def _pomegranate(points: Array, start: Mixture) -> float:
    """In float32, its default. It has full and diagonal covariances."""
    if find_spec("pomegranate") is None or start.covariance_type not in ("full", "diag"):
        return math.inf
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    parts = [
        Normal(mean.astype("f"), spread.astype("f"), covariance_type=start.covariance_type)
        for mean, spread in zip(start.means, start.covariances, strict=True)
    ]
    model = GeneralMixtureModel(parts, check_data=False)
    tensor = torch.from_numpy(points.astype("f"))
    return best_time(lambda: (model.summarize(tensor), model.from_summaries()), budget=1.0)


def _product_rate() -> float:
    matrix = np.ones((2000, 2000))
    return 2 * 2000**3 / best_time(lambda: matrix @ matrix)


def _least_operations(shape: Shape) -> float:
    """A multiply and an add for each of a component's parameters, in each of the two steps."""
    size, d, k, covariance = shape
    terms = {"full": (d + 1) * (d + 2) / 2, "tied": d + 1, "diag": 2 * d + 1, "spherical": d + 2}
    return 4 * size * k * terms[covariance]


def _group(name: str, shapes: list[Shape], each: int, overall: int) -> Iterator[Row]:
    rate = _product_rate()
    ours, scikit_learn, fastest = [], [], []
    for shape in shapes:
        size, d, k, covariance = shape
        rng = np.random.default_rng([size, d, k])
        start = overlapping_mixture(k, d, covariance, rng)
        points = start.sample(size, rng)[0]
        seconds, megabytes = _ours(points, start)
        peer = _scikit_learn(points, start)
        ours.append(seconds)
        scikit_learn.append(peer)
        others = (_scikit_learn(points.astype("f"), start), _pomegranate(points, start))
        fastest.append(min(peer, *others))
        share = _least_operations(shape) / seconds / rate
        yield Row(
            f"N = {size:,}, d = {d}, K = {k}, {covariance} ({share:.0%} of the product rate)",
            seconds,
            peer,
            "scikit-learn",
            target=f"{each}x" + (", or 70%" if each == 10 else ""),
            met=peer / seconds >= each or (each == 10 and share >= 0.7),
            megabytes=megabytes,
        )
    mean = statistics.geometric_mean(ours)
    for title, times, target in (("scikit-learn", scikit_learn, overall), ("fastest", fastest, 10)):
        peer = statistics.geometric_mean(times)
        work = f"**Geometric mean, {name}**"
        yield Row(work, mean, peer, title, target=f"{target}x", met=peer / mean >= target)


def run(context: Context) -> Iterator[Row]:
    yield from _group("typical shapes", HEADLINE, each=4, overall=18)
    yield next(_group("speech", [SPEECH], each=12, overall=12))
    if not context.quick:
        yield from _group("the grid", GRID, each=10, overall=30)
