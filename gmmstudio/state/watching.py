"""Watch EM: textbook EM on the open work, half a step at a time."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.half_steps import HalfSteps
from gmmstudio.state import lazy
from gmmstudio.state.controller import STEP, Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Floats, even_sample
from gmmstudio.support.task import Task

WATCHED_POINTS = 20_000  # a step on more would be slower, and look the same


def can_watch(state: State) -> object:
    return state.features and state.model and not (state.is_painted or state.outdated)


def begin(controller: Controller, attempt: int, then: Callable[[], None]) -> None:
    """With the K and the covariance model of the fit on show. Each `attempt` has its own start."""
    state = controller.state
    features, model = state.features, state.model
    if features is None or model is None:
        return

    def work(_: Task) -> HalfSteps:
        data = Dataset(features.points, features.weights, features.levels)
        data = data.take(even_sample(len(data.points), WATCHED_POINTS))
        k = max(2, min(model.mixture.k, len(model.classes)))
        settings = replace(state.settings.fit, seed=state.settings.fit.seed + attempt)
        covariance, floor = model.mixture.covariance_type, features.variance_floor
        steps = HalfSteps.begin(data, k, covariance, settings, floor, state.open_kind.point_name)
        return dataclasses.replace(steps, goal=data.score(model.mixture)[0] / data.size)

    def show(steps: HalfSteps) -> None:
        controller.update(watched=steps, iteration=None, replayed=None)
        then()

    controller.jobs.run(STEP, work, show)


def step(controller: Controller) -> None:
    if steps := controller.state.watched:
        controller.jobs.run(
            STEP, lambda _: steps.next(), lambda new: controller.update(watched=new)
        )


def move_mean(controller: Controller, component: int, mean: Floats, *, held: bool) -> None:
    """EM waits while the mean is `held`."""
    if steps := controller.state.watched:
        controller.jobs.cancel(STEP)
        controller.update(watched=steps.with_mean(component, mean), mean_is_held=held)


def keep(controller: Controller) -> None:
    """Run on to the end with all the points, and make that the model."""
    state = controller.state
    if steps := state.watched:
        controller.take_model(
            "Keep the watched fit", lambda task: lazy.modelling.finish(state, steps.mixture, task)
        )


def end(controller: Controller) -> None:
    controller.jobs.cancel(STEP)
    controller.update(watched=None)
