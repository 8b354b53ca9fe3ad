"""The runs of a fit as curves that can be compared.

Starts are tried on a sample of the rows, and speech begins with one covariance for all units, so a
run's log-likelihood steps up or down where a stage ends. The entries on both sides of that step are
of the same classes, scored in two ways. Shifting the earlier stage by their difference puts a whole
run on the scale of its last stage, as an index is linked to a new base year.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gmmstudio.mixture.fit_settings import ROUNDOFF, FitSettings, Optimizer
from gmmstudio.mixture.results import Fit, Stage, Trace
from gmmstudio.model.classes import class_color
from gmmstudio.support.arrays import Floats
from gmmstudio.support.declarations import settings_of
from gmmstudio.support.drawing import Drawing, Layer, Line, Markers, Rule, Scale, Text, padded

TITLE = "Log-likelihood"
OPTIMIZER_TITLES = settings_of(FitSettings)["optimizer"].shown.titles
NAMES = {
    "kept": "The best start",
    "behind": "Other starts",
    "ruled out": "A start that was ruled out",
}
LOOKS = {"kept": ("accent", 2), "behind": ("faint", 1), "ruled out": ("warning", 1)}
DRAWN_STARTS = 30  # more would only hide each other
LEAST_SPAN = 0.01  # per point: a smaller gain is drawn as the flat line that it is
UNCOUNTED_SAMPLE = 1
"""The `sample_rows` of a stage whose sample has no recorded size."""


class FitCurve(NamedTuple):
    trace: Trace
    values: Floats
    standing: Literal["kept", "behind", "ruled out"]
    """A run that ends above the kept one has been ruled out, as by a collapse."""


def fit_curves(fit: Fit) -> list[FitCurve]:
    """The kept run comes last."""
    shifts: dict[tuple[float, bool], float] = {}
    # The runs that got furthest set the scale for those that were dropped on the way.
    order = sorted(fit.traces, key=lambda t: (_rank(_stages(t)[-1]), t is fit.trace), reverse=True)
    linked = {trace: _linked(trace, shifts) for trace in order}
    top = math.inf if fit.stop_reason == "running" else linked[fit.trace][-1]
    others = [
        FitCurve(trace, values, "ruled out" if values[-1] > top + ROUNDOFF else "behind")
        for trace, values in linked.items()
        if trace is not fit.trace
    ]
    return [*others, FitCurve(fit.trace, linked[fit.trace], "kept")]


def fit_drawing(fit: Fit, noun: str, iteration: int | None = None) -> Drawing:
    """Every start's climb, with a dot at the kept one's `iteration`."""
    curves = fit_curves(fit)[-DRAWN_STARTS:]
    lines = [
        Line(
            np.arange(len(ys)),
            ys,
            *LOOKS[standing],
            dashed=standing == "ruled out",
            name=NAMES[standing],
        )
        for _, ys, standing in curves
    ]
    sound = [
        ys
        for trace, ys, standing in curves
        if standing != "ruled out" and trace.stop_reason != "diverged"
    ]
    rules = [Rule(first, title) for first, title in stage_titles(fit.trace, noun).items()]
    layers: list[Layer] = [*rules, *lines, *_dots(lines[-1:], iteration)]
    return Drawing(TITLE, Scale("Iteration", whole=True), _vertical(sound), layers)


def comparison_drawing(
    traces: Mapping[Optimizer, Trace], chosen: int, by_time: bool, iteration: int | None
) -> Drawing:
    """Each optimizer's climb. The one at place `chosen` is bolder."""
    lines = [
        Line(
            trace.seconds * 1000 if by_time else np.arange(trace.iterations + 1),
            trace.log_likelihoods,
            class_color(place),
            3 if place == chosen else 1,
            name=OPTIMIZER_TITLES[optimizer],
        )
        for place, (optimizer, trace) in enumerate(traces.items())
    ]
    sound = [each.log_likelihoods for each in traces.values() if each.stop_reason != "diverged"]
    across = Scale("Milliseconds" if by_time else "Iteration", whole=not by_time)
    return Drawing(TITLE, across, _vertical(sound), [*lines, *_dots(lines, iteration)])


def climb_drawing(climb: Sequence[float], goal: float) -> Drawing:
    """A watched run so far, under the level of the finished model."""
    xs, width = np.arange(1, len(climb) + 1), max(len(climb) + 1, 10)
    layers: list[Layer] = [
        Line([0, width], [goal, goal], "muted", 1, dashed=True, name="The model"),
        Text((1 + width) / 2, goal, "the finished model", rise=-10),
        Line(xs, climb, "accent", 2, name="This run"),
        Markers(xs, climb, "accent", 5),
    ]
    up = _vertical([np.array([*climb, goal])])
    return Drawing(TITLE, Scale("E step", (0.5, width), whole=True), up, layers)


def _vertical(sound: Sequence[Floats]) -> Scale:
    """Only the sound runs set the range: one that diverged or collapsed would flatten them."""
    if not sound:
        return Scale(TITLE)
    values = np.concatenate(sound)
    return Scale(TITLE, padded(np.append(values, values.max() - LEAST_SPAN)))


def _dots(lines: Sequence[Line], iteration: int | None) -> Iterator[Markers]:
    for line in lines if iteration is not None else ():
        x, y = (np.take(values, [iteration or 0], mode="clip") for values in (line.xs, line.ys))
        if np.isfinite(y).all():
            yield Markers(x, y, line.color)


def stage_titles(trace: Trace, noun: str) -> dict[int, str]:
    """By each stage's first iteration; none for a run that is all of a piece."""
    stages = _stages(trace)

    def title(stage: Stage) -> str:
        if rows := stage.sample_rows:
            return "Sample" if rows == UNCOUNTED_SAMPLE else f"Sample of {rows:,}"
        if stages[0].sample_rows:
            return f"All {noun}s"
        return "One shared covariance" if stage.covariance == "tied" else "A covariance each"

    is_staged = len(stages) > 1 or stages[0].sample_rows
    return {stage.first: title(stage) for stage in stages if is_staged}


def _stages(trace: Trace) -> list[Stage]:
    first, *later = trace.stages
    return [first, *(stage for stage in later if 0 < stage.first <= trace.iterations)]


def _rank(stage: Stage) -> tuple[float, bool]:
    """Later stages rank higher."""
    return stage.sample_rows or math.inf, stage.covariance != "tied"


def _linked(trace: Trace, shifts: dict[tuple[float, bool], float]) -> Floats:
    """`shifts` holds each stage's shift in the runs so far, and gets those of this one."""
    values, stages = trace.log_likelihoods.copy(), _stages(trace)
    later = [rank for rank in shifts if rank > _rank(stages[-1])]
    if later and trace.rescored is not None:
        values += trace.rescored + shifts[min(later)] - values[-1]
    else:
        values += shifts.get(_rank(stages[-1]), 0.0)
    for stage in reversed(stages):
        shifts.setdefault(_rank(stage), values[stage.first] - trace.log_likelihoods[stage.first])
        if stage.first:
            values[: stage.first] += values[stage.first] - values[stage.first - 1]
    return values
