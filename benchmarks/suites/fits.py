"""Whole fits with default settings, prediction, and the variants of EM."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import mixture as peer

from benchmarks.harness import Context, Row, best_time
from benchmarks.mixtures import overlapping_points
from gmmstudio import GaussianMixture

# Likelihoods per point that differ by less than this count as equal.
EQUAL = 1e-4


def _whole_fit(size: int, d: int, k: int, target: int) -> Iterator[Row]:
    """Beside scikit-learn's defaults, then beside the loosest tolerance at which it equals us."""
    points = overlapping_points(size, d, k)
    repeats = 20 if size < 1000 else 2
    model = GaussianMixture(k).fit(points)
    ours = best_time(lambda: model.fit(points), repeats=repeats)
    for tolerance in (1e-3, 1e-4, 1e-5, 1e-6):
        other = peer.GaussianMixture(k, tol=tolerance, max_iter=1000, random_state=0)
        seconds = best_time(lambda other=other: other.fit(points), repeats=repeats, budget=1.0)
        gain = model.score(points) - other.score(points)
        last = gain < EQUAL or tolerance == 1e-6 or seconds > 15
        if tolerance == 1e-3 or last:
            yield Row(
                f"Fit, N = {size:,}, d = {d}, K = {k} (our log-likelihood {gain:+.4f} a point)",
                ours,
                seconds,
                "scikit-learn, " + ("defaults" if tolerance == 1e-3 else f"tol={tolerance:g}"),
                target=f"{target}x",
                met=seconds / ours >= target and gain > -EQUAL,
            )
        if last:
            return


def _prediction(size: int) -> Iterator[Row]:
    points = overlapping_points(size, 3, 8)
    ours = GaussianMixture(8).fit(points[:5000])
    theirs = peer.GaussianMixture(8, random_state=0).fit(points[:5000])
    for method in ("predict", "score_samples"):
        seconds, other = (
            best_time(partial(getattr(model, method), points), budget=2.0)
            for model in (ours, theirs)
        )
        work = f"`{method}`, N = {size:,}, d = 3, K = 8"
        yield Row(work, seconds, other, "scikit-learn", target="15x", met=other / seconds >= 15)


def _variational(size: int) -> Row:
    points = overlapping_points(size, 6, 4)
    same = {"n_components": 10, "n_init": 1, "max_iter": 30, "tol": 0, "random_state": 0}
    ours = best_time(lambda: GaussianMixture(optimizer="variational", **same).fit(points))
    other = best_time(lambda: peer.BayesianGaussianMixture(**same).fit(points), budget=1.0)
    work = f"Variational, 30 iterations, N = {size:,}, d = 6, K = 10"
    return Row(work, ours, other, "scikit-learn", target="10x", met=other / ours >= 10)


def _missing(size: int, d: int, covariance: str) -> Row:
    points = overlapping_points(size, d, 5)
    gappy = np.where(np.random.default_rng(0).random(points.shape) < 0.1, np.nan, points)
    model = GaussianMixture(5, covariance_type=covariance).fit(gappy)  # compiles, if need be
    ours, whole = best_time(lambda: model.fit(gappy)), best_time(lambda: model.fit(points))
    work = f"Fit with 10% of cells missing, N = {size:,}, d = {d}, K = 5, {covariance}"
    return Row(
        work, ours, whole, "complete data", target="at most 3x slower", met=ours <= 3 * whole
    )


def run(context: Context) -> Iterator[Row]:
    size = 100_000
    yield from _whole_fit(300, 2, 3, target=3)
    yield from _whole_fit(300, 4, 5, target=3)
    yield from _whole_fit(size, 3, 8, target=20)
    yield from _whole_fit(120_000, 8, 6, target=20)
    if not context.quick:
        yield from _whole_fit(size // 2, 20, 5, target=20)
        yield from _whole_fit(size, 12, 8, target=20)
        yield from _whole_fit(10 * size, 3, 5, target=20)
    yield from _prediction(1_000_000 if context.quick else 10_000_000)
    yield _variational(size)
    for d, covariance in ((6, "full"), (20, "full"), (6, "diag"), (6, "tied")):
        yield _missing(size, d, covariance)
