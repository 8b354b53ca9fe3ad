"""Restarts are tried on a sample where the data is large, and the best goes on with all rows."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import msgspec
import numpy as np

from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, FitSettings
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.em import accelerated_em_steps, em_steps, kmeans_steps
from gmmstudio.mixture.optimizers.gradient import gradient_steps
from gmmstudio.mixture.optimizers.run import ROUGH_TOLERANCE, Run, Step, fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.results import Fit
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

# The rounds of short runs end after these iterations, and the best third goes on from each.
FIRST_ROUND, SECOND_ROUND = 5, 30
ROUNDS = ((ROUGH_TOLERANCE, FIRST_ROUND), (0.0, SECOND_ROUND))
# Latent classes start near a saddle, where steps gain little, and show their worth later.
LATENT_CLASS_ROUNDS = ((0.0, SECOND_ROUND), (0.0, 100))
# A sample's optimum is not the data's: once a step gains under this many nats on the whole sample,
# the run is fitting its noise.
SAMPLE_NOISE = 2.0
# From this many multiply-adds in a step, restarts gain more from threads than the GIL costs.
THREADED_WORK = 1_000_000
PUBLISH_SECONDS = 0.03
# Quasi-Newton steps and momentum are uneven, so the gain is taken over this many.
QUASI_NEWTON_WINDOW, GRADIENT_WINDOW = 2, 5


class Restart(Run):
    """A run that can move from a sample to all rows, and knows whether it has collapsed."""

    def __init__(self, problem: Problem, data: Dataset, start: Mixture) -> None:
        self.problem, self.singular = problem, False
        self._before: Mixture | None = None
        self._judged: tuple[Mixture, tuple[int, ...], bool] | None = None
        super().__init__(*self._steps_on(data, start))

    def move_to(self, data: Dataset) -> None:
        if data is not self.data:
            self.go_on_with(*self._steps_on(data, self.mixture))

    @property
    def collapsed_features(self) -> tuple[int, ...]:
        return self._verdict()[0] or (tuple(range(self.data.d)) if self.singular else ())

    @property
    def is_sound(self) -> bool:
        return self._verdict()[1] and not self.collapsed_features

    def _verdict(self) -> tuple[tuple[int, ...], bool]:
        if self._judged is None or self._judged[0] is not self.mixture:
            mixture, problem = self.mixture, self.problem
            is_adequate = not problem.profile.flaw(mixture)
            self._judged = mixture, problem.collapsed_features(mixture), is_adequate
        return self._judged[1:]

    def _steps_on(self, data: Dataset, start: Mixture) -> tuple[Iterator[Step], float, int]:
        """The optimizer's steps, the rows' weight, and over how many steps to judge the gain."""
        self.data, self.rescored = data, None
        self.sample_rows = 0 if data is self.problem.profile.data else len(data.points)
        problem, optimizer = self.problem, self.problem.settings.optimizer
        if optimizer != "em" and not (
            start.covariance_type in COVARIANCE_TYPES and start.is_gaussian and not start.levels
        ):
            raise InputError(
                f"Only EM can fit this model; {optimizer} fits plain Gaussians whose covariance "
                f"is one of {', '.join(COVARIANCE_TYPES)}."
            )
        window = 1
        match optimizer:
            case "em" if problem.settings.is_accelerated or not start.is_gaussian:
                steps, window = accelerated_em_steps(problem, data, start), QUASI_NEWTON_WINDOW
            case "em":
                steps = em_steps(problem, data, start)
            case "kmeans":
                steps = kmeans_steps(problem, data, start)
            case "variational":  # scipy is slow to import
                from gmmstudio.mixture.optimizers.variational import variational_steps

                steps = variational_steps(problem, data, start)
            case _:
                steps, window = gradient_steps(problem, data, start), GRADIENT_WINDOW
        return steps, data.size, window

    def _take_step(self) -> None:
        before = self.mixture if self._objectives else None
        try:
            super()._take_step()
        except SingularCovariance:
            if before is None:  # a singular start is the caller's to handle
                raise
            self.singular = self._ended = True
        else:
            self._before = before

    def _parameters_settled(self) -> bool:
        if not (tolerance := self.problem.settings.parameter_tolerance) or self._before is None:
            return False
        return _largest_shift(self._before, self.mixture, self.problem.within) < tolerance


def _largest_shift(old: Mixture, new: Mixture, within: Floats) -> float:
    scale = np.sqrt(within)
    spread = np.abs(new.variances() - old.variances()) / within
    if new.has_matrices:
        spread = np.abs(new.covariances - old.covariances) / np.outer(scale, scale)
    moves = np.abs(new.means - old.means) / scale
    answers = np.abs(new.expected_points() - old.expected_points())[:, new.d :]
    shifts = (np.abs(new.weights - old.weights), moves, spread, answers)
    return float(max(each.max(initial=0) for each in shifts))


class Restarts:
    """The runs of one fit, from their starts to the best. Far above `rival_bic`, they end soon.

    Starts that the engine made come with the time at which it `began` on them. Their components
    have no order of their own, and are sorted by weight.
    """

    def __init__(
        self,
        problem: Problem,
        data: Dataset,
        starts: Sequence[Mixture],
        task: Task,
        began: float | None = None,
        rival_bic: float = math.inf,
    ) -> None:
        self._problem, self._data, self._task = problem, data, task
        self._began = time.perf_counter() if began is None else began
        self._published = self._began - PUBLISH_SECONDS
        self._furthest, self._sorted = 0.0, began is not None
        self.limit = problem.settings.max_iterations
        self.rounds_need = 0
        """A lower limit may have cut the rounds short, and so have changed which runs go on."""
        self.entropy: float | None = None
        """The finished fit's, if its last step gave that."""
        penalty = starts[0].parameter_count * math.log(size := problem.profile.data.size)
        self._rival = (penalty - rival_bic) / 2 / size
        work = len(data.points) * (starts[0].parameter_count + 10 * starts[0].k) * 2
        self._map = parallel_map if work > THREADED_WORK else lambda f, items: list(map(f, items))
        self._runs = [run for run in self._map(self._begin, starts) if run is not None]
        if not self._runs:
            raise SingularCovariance
        self._leaders, self._reserve = list(self._runs), list[Restart]()

    def run_rounds(self, second: Dataset) -> None:
        """Drop the runs that are behind after a few iterations, and again after more on `second`.

        Runs on the first sample are judged on the next rows, where overfitting does not pay.
        """
        everything = self._problem.profile.data
        rounds = ROUNDS if everything.d else LATENT_CLASS_ROUNDS
        if len(self._runs) > 1 or self._data is not everything:
            self.rounds_need = 2 * rounds[-1][1]
        for (tolerance, limit), following in zip(rounds, (second, everything), strict=True):
            data, runs = self._leaders[0].data, self._leaders
            if data is not everything:
                tolerance = SAMPLE_NOISE / len(data.points)
                limit = min(limit, self._problem.settings.max_iterations // 2)
            if len(runs) > 1 or data is not everything:
                self._advance(runs, tolerance, limit)
            if len(runs) > 1:
                judged = following if data is self._data and not self._task.stopping else data
                scores = self._map(partial(_score_on, judged), runs)
                ranked = [runs[index] for index in np.argsort(np.negative(scores), kind="stable")]
                sound = (run for run in ranked if run.is_sound)
                self._leaders = list(islice(sound, -(-len(ranked) // 3))) or ranked[:1]
                self._reserve = [run for run in ranked if run not in self._leaders] + self._reserve
            for run in self._leaders:
                run.move_to(following)

    def finish(self) -> Fit:
        """Run the leaders to the end. While none is sound, the next in line gets its turn."""
        finished = [self._finish_best(self._leaders)]
        for run in self._reserve:
            if finished[-1].is_sound or self._task.stopping:
                break
            if run.is_sound:
                finished.append(self._finish_best([run]))
        best = max(finished, key=_rank)
        if best.singular:
            raise SingularCovariance
        for run in self._reserve:
            if run not in finished:
                run.stop_reason = "dropped"
        fit, self.entropy = self._fit(best), best.entropy
        if self._problem.settings.optimizer == "variational":
            return _pruned(fit, best.data, self._sorted)
        weights = fit.mixture.weights.tolist()
        if self._sorted and weights != sorted(weights, reverse=True):
            return _reordered(fit, np.argsort(-fit.mixture.weights, kind="stable"))
        return fit

    def _finish_best(self, runs: list[Restart]) -> Restart:
        for run in runs:
            run.move_to(self._problem.profile.data)
        if self._problem.profile.strict:  # a t can take for ever to shrink onto a few rows
            self._advance(runs, 0.0, SECOND_ROUND)
            self._advance([run for run in runs if run.is_sound], 0.0, self.limit)
        else:
            self._advance(runs, 0.0, self.limit)
        return max(runs, key=_rank)

    def _begin(self, start: Mixture) -> Restart | None:
        self._task.check()
        try:
            return Restart(self._problem, self._data, start)
        except SingularCovariance:
            return None

    def _advance(self, runs: list[Restart], tolerance: float, limit: int) -> None:
        settings = self._problem.settings
        tolerance, limit = max(tolerance, settings.least_gain), min(limit, self.limit)
        task, show = self._task, self._after_step
        self._map(lambda run: run.advance(limit, tolerance, task, show, self._rival), runs)

    def _after_step(self, run: Run) -> None:
        now = time.perf_counter()
        if now - self._published < PUBLISH_SECONDS:
            return
        self._published, steps = now, run.iterations
        # The number of iterations is not known ahead, so the bar closes in on the end.
        self._furthest = max(self._furthest, steps / (steps + SECOND_ROUND))
        self._task.report(self._furthest, f"Fitting, iteration {steps}")
        if self._task.on_partial is not None:
            fit = self._fit(max(self._leaders, key=lambda each: each.objective))
            traces = list(fit.traces)
            traces[fit.best] = msgspec.structs.replace(fit.trace, stop_reason="running")
            self._task.publish(msgspec.structs.replace(fit, traces=tuple(traces)))

    def _fit(self, best: Restart) -> Fit:
        fit = fit_from(self._runs, best, self._problem.profile.data.size, self._began)
        collapsed = () if best.stop_reason == "running" else best.collapsed_features
        return msgspec.structs.replace(fit, collapsed_features=collapsed)


class Resumable:
    """A fit that is given its iterations a few at a time, and ends as if it had them at once."""

    def __init__(self, begin: Callable[[FitSettings], Restarts], settings: FitSettings) -> None:
        self._begin, self._settings = begin, settings
        self._runs: Restarts | None = None

    def go_on(self, iterations: int) -> Fit:
        limit = iterations + (self._runs.limit if self._runs else 0)
        if self._runs is None or self._runs.limit < self._runs.rounds_need:
            self._runs = self._begin(msgspec.structs.replace(self._settings, max_iterations=limit))
        self._runs.limit = limit
        return self._runs.finish()


def _score_on(data: Dataset, run: Restart) -> float:
    if data is run.data:
        return run.objective
    run.rescored = data.score(run.mixture)[0] / data.size
    return run.rescored


def _rank(run: Restart) -> tuple[bool, bool, bool, float]:
    return run.stop_reason != "diverged", not run.collapsed_features, run.is_sound, run.objective


def _reordered(fit: Fit, order: Integers) -> Fit:
    """The components in this order, in the replay too."""
    return _with_replay(fit, tuple(mixture.select(order) for mixture in fit.trace.mixtures))


def _pruned(fit: Fit, data: Dataset, by_weight: bool) -> Fit:
    """Without the components that hold under half a row. The replay keeps them, at its end."""
    used = fit.mixture.weights >= min(0.5 / len(data.points), fit.mixture.weights.max())
    order = np.argsort(-fit.mixture.weights if by_weight else ~used, kind="stable")
    *before, last = _reordered(fit, order).trace.mixtures
    fit = _with_replay(fit, (*before, last.select(np.arange(np.count_nonzero(used)))))
    return msgspec.structs.replace(fit, log_likelihood=data.score(fit.mixture)[0])


def _with_replay(fit: Fit, mixtures: tuple[Mixture, ...]) -> Fit:
    traces = list(fit.traces)
    traces[fit.best] = msgspec.structs.replace(fit.trace, mixtures=mixtures)
    return msgspec.structs.replace(fit, mixture=mixtures[-1], traces=tuple(traces))
