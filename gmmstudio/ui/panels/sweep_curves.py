"""A sweep as curves and marked points: what the live plot and the exported figure both draw."""

import math
from dataclasses import dataclass

from gmmstudio.mixture.parameters import COVARIANCE_TYPES, CovarianceType
from gmmstudio.mixture.records import Criterion, Fit, Scored, Sweep

CRITERION_TITLES: dict[Criterion, str] = {
    "bic": "BIC",
    "aic": "AIC",
    "icl": "ICL",
    "held_out": "Held-out",
}
# Colors that color-blind people can tell apart, and symbols for print in gray.
STYLES: dict[CovarianceType, tuple[str, str]] = {
    "full": ("#2f86d6", "o"),
    "tied": ("#dd7a00", "s"),
    "diag": ("#009e73", "t1"),
    "spherical": ("#c468a0", "d"),
}


@dataclass(frozen=True)
class Curve:
    covariance: CovarianceType
    cells: list[Scored]
    scores: list[float]
    color: str
    symbol: str
    """As pyqtgraph names it."""


def curves_of(sweep: Sweep, criterion: Criterion) -> list[Curve]:
    curves = []
    for covariance in COVARIANCE_TYPES:
        if cells := [c for c in sweep.curve(covariance) if math.isfinite(c.score(criterion))]:
            scores = [cell.score(criterion) for cell in cells]
            curves.append(Curve(covariance, cells, scores, *STYLES[covariance]))
    return curves


def landmarks(sweep: Sweep, criterion: Criterion) -> dict[str, Scored]:
    """The lowest cell and, where points are correlated so that scores keep falling, the knee."""
    best = sweep.best(criterion)
    if best is None or not math.isfinite(best.score(criterion)):
        return {}
    correlated = best.effective_size < best.fit.size
    complete = all(math.isfinite(c.score(criterion)) for c in sweep.curve(best.covariance))
    knee = sweep.knee(criterion) if correlated and complete else None
    return {"lowest": best} | ({"knee": knee} if knee is not None and knee is not best else {})


def score_range(curves: list[Curve]) -> tuple[float, float]:
    """Of the sound fits: a collapsed one may lie arbitrarily far below them."""
    pairs = [pair for curve in curves for pair in zip(curve.cells, curve.scores, strict=True)]
    scores = [score for cell, score in pairs if not cell.fit.collapsed] or [s for _, s in pairs]
    margin = 0.0 if max(scores) > min(scores) else 1.0
    return min(scores) - margin, max(scores) + margin


def verdict(sweep: Sweep, criterion: Criterion) -> list[str]:
    """What the curves say, in sentences."""
    marks, title = landmarks(sweep, criterion), CRITERION_TITLES[criterion]
    sentences = []
    if best := marks.get("lowest"):
        score = best.score(criterion)
        sentences.append(f"Lowest {title}: K = {best.k}, {best.covariance} ({score:,.2f}).")
        if sweep.at_edge(best):
            sentences.append("That is at the edge of the range: try a wider one.")
        if knee := marks.get("knee"):
            sentences.append(f"The curve bends at K = {knee.k}.")
    elif criterion == "held_out":
        sentences.append("Press Sweep to score each model on points that it was not fitted to.")
    if any(cell.fit.collapsed for cell in sweep.cells):
        sentences.append("Hollow points collapsed onto repeated values, and cannot win.")
    return sentences


def is_same_fit(one: Fit, other: Fit) -> bool:
    """By value, since a fit and its cell of the sweep are saved and loaded apart."""
    facts = [(f.mixture.k, f.mixture.covariance_type, f.log_likelihood) for f in (one, other)]
    return facts[0] == facts[1]
