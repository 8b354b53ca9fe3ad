"""Run several optimizers from one start."""

from dataclasses import replace

import msgspec

from gmmstudio.mixture.fit_settings import DEFAULT_SETTINGS, CovarianceType, FitSettings, Optimizer
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.results import Fit, Trace
from gmmstudio.mixture.search.fit import plan_starts
from gmmstudio.mixture.search.restarts import Restarts
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import UNWATCHED, Task

COMPARED: tuple[Optimizer, ...] = ("em", "gradient", "momentum", "rmsprop", "adam")
# Enough to see how each behaves; the slowest would go on for thousands.
MAX_ITERATIONS = 300


def compare_optimizers(
    points: Array,
    k: int,
    covariance: CovarianceType = "full",
    settings: FitSettings = DEFAULT_SETTINGS,
    *,
    weights: Array | None = None,
    variance_floor: Floats | None = None,
    task: Task = UNWATCHED,
) -> dict[Optimizer, Trace]:
    """Textbook EM and the gradient methods, from the same random points.

    Publishes the same dictionary as it grows.
    """
    settings = msgspec.structs.replace(
        settings,
        start="random",
        restarts=1,
        accelerate=False,
        max_iterations=min(settings.max_iterations, MAX_ITERATIONS),
    )
    profile = DataProfile(Dataset(points, weights), settings.seed, variance_floor)
    problem, _, starts = plan_starts(profile, k, covariance, settings, task.quiet())
    traces: dict[Optimizer, Trace] = {}
    for index, optimizer in enumerate(COMPARED):
        if task.stopping and traces:
            break

        def show(fit: object, optimizer: Optimizer = optimizer) -> None:
            if isinstance(fit, Fit):
                traces[optimizer] = fit.trace
                task.publish(dict(traces))

        part = task.part(index / len(COMPARED), (index + 1) / len(COMPARED))
        own = replace(problem, settings=msgspec.structs.replace(settings, optimizer=optimizer))
        show(Restarts(own, profile.data, starts, replace(part, on_partial=show)).finish())
    return traces
