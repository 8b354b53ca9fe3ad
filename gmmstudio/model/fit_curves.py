"""The runs of a fit as curves that can be compared.

Starts are tried on a sample of the rows, and speech begins with one covariance for all units, so a
run's log-likelihood steps up or down where a stage ends. The entries on both sides of that step are
of the same classes, scored in two ways. Shifting the earlier stage by their difference puts a whole
run on the scale of its last stage, as an index is linked to a new base year.
"""

import math
from typing import Literal, NamedTuple

from gmmstudio.mixture.results import Fit, Stage, Trace
from gmmstudio.support.arrays import Floats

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
        FitCurve(trace, values, "ruled out" if values[-1] > top + 1e-9 else "behind")
        for trace, values in linked.items()
        if trace is not fit.trace
    ]
    return [*others, FitCurve(fit.trace, linked[fit.trace], "kept")]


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
