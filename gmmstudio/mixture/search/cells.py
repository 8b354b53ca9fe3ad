"""Score a fit as a cell of a sweep."""

import math

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import TINY, FitSettings
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.search.fit import run_from
from gmmstudio.support.task import Task

FOLDS = 5


def relative_entropy(mixture: Mixture, rows: Dataset) -> float | None:
    if mixture.component_count == 1:
        return None
    shares = scoring.responsibilities(mixture, rows.points)
    doubts = -(shares * np.log(shares + TINY)).sum(axis=1)
    mean = doubts.mean() if rows.weights is None else doubts @ rows.weights / rows.size
    return 1 - float(mean) / math.log(mixture.component_count)


def thinned(fit: Fit, numbers: int) -> Fit:
    """The winning run alone, with as much of its replay as fits in this many numbers."""
    trace, mixture = fit.trace, fit.mixture
    room = max(numbers // (mixture.k * mixture.width + mixture.covariances.size), 1)
    last = len(trace.mixtures) - 1
    room = min(room, last + 1)
    kept = sorted({last - last * index // max(room - 1, 1) for index in range(room)})
    trace = replace(
        trace,
        mixtures=tuple(trace.mixtures[index] for index in kept),
        mixture_iterations=tuple(trace.mixture_iterations[index] for index in kept),
    )
    return replace(fit, traces=(trace,), best=0)


def held_out_deviance(profile: DataProfile, fit: Fit, settings: FitSettings, task: Task) -> float:
    """-2 ln L per point by cross-validation. Each fold's fit starts from the whole fit."""
    data, start = profile.data, fit.mixture
    fold_of = np.random.default_rng(settings.seed).permutation(len(data.points)) % FOLDS
    total = 0.0
    for fold in range(min(FOLDS, len(data.points)) if len(data.points) > 1 else 0):
        rest = DataProfile(data.take(fold_of != fold), settings.seed, profile.floor)
        refit = run_from(start, rest, settings, task).finish()
        total += data.take(fold_of == fold).score(refit.mixture)[0]
    return -2 * total / data.size
