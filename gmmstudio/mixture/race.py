"""Several runs race, on a sample where the data is large, and the best goes on with all rows."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from gmmstudio.arrays import Integers
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.problem import Problem
from gmmstudio.mixture.records import Fit
from gmmstudio.mixture.runs import Run
from gmmstudio.parallel import parallel_map
from gmmstudio.task import Task

# The heats of the race: (tolerance, last iteration). The best third goes on from each.
HEATS = ((1e-3, 8), (1e-4, 30))
# A sample's optimum is not the data's: once a step gains under this many nats on the whole sample,
# the run is fitting its noise.
SAMPLE_NOISE = 2.0
# From this many multiply-adds in a step, restarts gain more from threads than the GIL costs.
THREADED_WORK = 1_000_000
PUBLISH_SECONDS = 0.03


class Race:
    """The runs of one fit, from their starts to the winner."""

    def __init__(
        self,
        problem: Problem,
        data: Dataset,
        starts: Sequence[Mixture],
        task: Task,
        began: float | None = None,
    ) -> None:
        self._problem, self._data, self._task = problem, data, task
        self._began = time.perf_counter() if began is None else began
        self._published = self._began - PUBLISH_SECONDS
        self._progress = 0.0
        work = len(data.points) * (starts[0].parameter_count + 10 * starts[0].k) * 2
        self._map = parallel_map if work > THREADED_WORK else lambda f, items: list(map(f, items))
        self._runs = [run for run in self._map(self._begin, starts) if run is not None]
        if not self._runs:
            raise SingularCovariance
        self._leaders, self._reserve = list(self._runs), list[Run]()

    def run_heats(self, second: Dataset) -> None:
        """Drop the runs that are behind after a few iterations, and again after more on `second`.

        Runs on the first sample are judged on the next rows, where overfitting does not pay.
        """
        everything = self._problem.survey.data
        for (tolerance, limit), following in zip(HEATS, (second, everything), strict=True):
            data, runs = self._leaders[0].data, self._leaders
            if data is not everything:
                tolerance = max(SAMPLE_NOISE / len(data.points), tolerance / 10)
                limit = min(limit, self._problem.settings.max_iterations // 2)
            if len(runs) > 1 or data is not everything:
                self._advance(runs, tolerance, limit)
            if len(runs) > 1:
                judged = following if data is self._data and not self._task.stopping else data
                scores = self._map(partial(_score_on, judged), runs)
                ranked = [runs[index] for index in np.argsort(np.negative(scores), kind="stable")]
                sound = (run for run in ranked if not run.collapsed_features)
                self._leaders = list(islice(sound, -(-len(ranked) // 3))) or ranked[:1]
                self._reserve = [run for run in ranked if run not in self._leaders] + self._reserve
            for run in self._leaders:
                run.move_to(following)
            self._progress += 0.2

    def finish(self) -> Fit:
        """Run the leaders to the end. While all have collapsed, the next in line gets its turn."""
        finished = [self._finish_best(self._leaders)]
        for run in self._reserve:
            if not finished[-1].collapsed_features or self._task.stopping:
                break
            if not run.collapsed_features:
                finished.append(self._finish_best([run]))
        best = max(finished, key=_rank)
        if best.singular:
            raise SingularCovariance
        for run in self._runs:
            if run in self._reserve and run not in finished:
                run.stop_reason = "dropped"
        fit = self._fit(best)
        return _pruned(fit, best.data) if self._problem.settings.optimizer == "variational" else fit

    def _finish_best(self, runs: list[Run]) -> Run:
        for run in runs:
            run.move_to(self._problem.survey.data)
        self._advance(runs, 0.0, self._problem.settings.max_iterations)
        return max(runs, key=_rank)

    def _begin(self, start: Mixture) -> Run | None:
        self._task.check()
        try:
            return Run(self._problem, self._data, start)
        except SingularCovariance:
            return None

    def _advance(self, runs: list[Run], tolerance: float, limit: int) -> None:
        settings = self._problem.settings
        tolerance, limit = max(tolerance, settings.tolerance), min(limit, settings.max_iterations)
        self._map(lambda run: run.advance(tolerance, limit, self._task, self._after_step), runs)

    def _after_step(self, run: Run) -> None:
        now = time.perf_counter()
        if now - self._published < PUBLISH_SECONDS:
            return
        self._published, steps = now, len(run.log_likelihoods) - 1
        # The number of iterations is not known ahead, so the bar closes in on the end.
        fraction = self._progress + (1 - self._progress) * steps / (steps + 60)
        self._task.report(fraction, f"Fitting, iteration {steps}")
        if self._task.on_partial is not None:
            fit = self._fit(max(self._leaders, key=lambda each: each.objective))
            traces = list(fit.traces)
            traces[fit.best] = msgspec.structs.replace(fit.trace, stop_reason="running")
            self._task.publish(msgspec.structs.replace(fit, traces=tuple(traces)))

    def _fit(self, best: Run) -> Fit:
        size = self._problem.survey.data.size
        return Fit(
            best.mixture,
            best.log_likelihoods[-1] * size,
            size,
            tuple(run.trace(replay=run is best) for run in self._runs),
            self._runs.index(best),
            time.perf_counter() - self._began,
            () if best.stop_reason == "running" else best.collapsed_features,
        )


def _score_on(data: Dataset, run: Run) -> float:
    return run.objective if data is run.data else data.score(run.mixture)[0]


def _rank(run: Run) -> tuple[bool, bool, float]:
    return run.stop_reason != "diverged", not run.collapsed_features, run.objective


def reordered(fit: Fit, order: Integers) -> Fit:
    """The components in this order, in the replay too."""
    replay = tuple(
        mixture.select(np.append(order, np.arange(len(order), mixture.k)))
        for mixture in fit.trace.mixtures
    )
    return _with_replay(fit, replay)


def _pruned(fit: Fit, data: Dataset) -> Fit:
    """Without the components that hold under half a row. The replay keeps them, at its end."""
    used = fit.mixture.weights >= min(0.5 / len(data.points), fit.mixture.weights.max())
    *before, last = reordered(fit, np.argsort(~used, kind="stable")).trace.mixtures
    fit = _with_replay(fit, (*before, last.select(np.arange(np.count_nonzero(used)))))
    return msgspec.structs.replace(fit, log_likelihood=data.score(fit.mixture)[0])


def _with_replay(fit: Fit, mixtures: tuple[Mixture, ...]) -> Fit:
    traces = list(fit.traces)
    traces[fit.best] = msgspec.structs.replace(fit.trace, mixtures=mixtures)
    return msgspec.structs.replace(fit, mixture=mixtures[-1], traces=tuple(traces))
