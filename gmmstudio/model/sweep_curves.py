"""A sweep as curves, as a figure and as a table of fits."""

import math
from dataclasses import dataclass

import numpy as np

from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Criterion, Sweep, SweepCell
from gmmstudio.model.choose_k import CRITERION_TITLES
from gmmstudio.support.drawing import Drawing, Layer, Line, Markers, Scale, Symbol, Text, key
from gmmstudio.support.spreadsheet import Spreadsheet

CLOSE_UP_SPANS = 1.2  # a close-up is at most this many times as tall as the best curve
# For the best curves, colors that color-blind people can tell apart. The rest are gray.
COLORS = ("#2f86d6", "#dd7a00", "#009e73", "#c468a0")
GRAY = "faint"
LABEL_ROOM = 0.3  # of the scores' range, kept free beneath the lowest
FAMILIES: dict[tuple[str, str], tuple[str, Symbol]] = {
    ("gaussian", "none"): ("Gaussian", "o"),
    ("t", "none"): ("t", "s"),
    ("gaussian", "power"): ("Gaussian, power", "^"),
    ("t", "power"): ("t, power", "d"),
}
"""A short name and a symbol for each."""


@dataclass(frozen=True)
class Curve:
    covariance: CovarianceType
    cells: list[SweepCell]
    scores: list[float]
    color: str

    @property
    def sound_ks(self) -> list[int]:
        return [cell.k for cell in self.cells if cell.eligible]

    @property
    def sound_scores(self) -> list[float]:
        return [score for cell, score in zip(self.cells, self.scores, strict=True) if cell.eligible]


def family_look(cell: SweepCell) -> tuple[str, Symbol]:
    return FAMILIES[cell.family.distribution, cell.family.transform]


def cell_of(sweep: Sweep, mixture: Mixture | None) -> SweepCell | None:
    """By value, since a model and its cell of the sweep are saved and loaded apart."""
    if mixture is None:
        return None
    alike = sweep.curve(mixture.covariance_type)
    return next((c for c in alike if np.array_equal(c.fit.mixture.means, mixture.means)), None)


def curves_of(sweep: Sweep, criterion: Criterion, shown: SweepCell | None = None) -> list[Curve]:
    """The gray curves come first. That of the cell on show is never among them."""
    scored = {
        name: cells
        for name in sweep.covariances
        if (cells := [c for c in sweep.curve(name) if math.isfinite(c.score(criterion))])
    }

    def rank(name: CovarianceType) -> tuple[bool, float]:
        scores = (cell.score(criterion) for cell in scored[name] if cell.eligible)
        return shown is None or name != shown.covariance, min(scores, default=math.inf)

    leading = sorted(scored, key=rank)[: len(COLORS)]
    colors = dict(zip((name for name in scored if name in leading), COLORS, strict=False))
    return [
        Curve(name, cells, [cell.score(criterion) for cell in cells], colors.get(name, GRAY))
        for name, cells in sorted(scored.items(), key=lambda each: each[0] in colors)
    ]


def landmarks(sweep: Sweep, criterion: Criterion) -> dict[str, SweepCell]:
    """The lowest cell and, where points are correlated so that scores keep falling, the knee."""
    best = sweep.best(criterion)
    if best is None or not math.isfinite(best.score(criterion)):
        return {}
    correlated = best.effective_size < best.fit.size
    knee = sweep.knee() if correlated and criterion == "bic" else None
    return {"lowest": best} | ({"knee": knee} if knee is not None and knee.k < best.k else {})


def score_range(curves: list[Curve], *, close_up: bool) -> tuple[float, float]:
    """Of the sound fits, since a collapsed one may lie arbitrarily far below them.

    A close-up leaves out what is so far above the best curve that it would flatten it.
    """
    sound = [scores for curve in curves if (scores := curve.sound_scores)]
    groups = sound or [curve.scores for curve in curves]
    best, scores = min(groups, key=min), [score for group in groups for score in group]
    if len(curves) > len(COLORS):  # the best at each K; but K = 1 would crowd the many rivals
        points = [each for c in curves for each in zip(c.sound_ks, c.sound_scores, strict=True)]
        lowest = dict(sorted(points, reverse=True))
        if len(lowest) > 3:
            best = [score for k, score in lowest.items() if k > 1 or score == min(best)]
    if close_up and max(best) > min(best):
        ceiling = min(best) + CLOSE_UP_SPANS * (max(best) - min(best))
        scores = [score for score in scores if score <= ceiling]
    margin = 0.0 if max(scores) > min(scores) else 1.0
    return min(scores) - margin, max(scores) + margin


def off_the_scale(curves: list[Curve], *, close_up: bool) -> list[CovarianceType]:
    top = score_range(curves, close_up=close_up)[1] if curves else 0
    return [curve.covariance for curve in curves if min(curve.scores) > top]


def sweep_drawing(
    sweep: Sweep, criterion: Criterion, shown: SweepCell | None, *, close_up: bool = True
) -> Drawing | None:
    """None while no fit has this score. A marker's item is its cell."""
    curves, title = curves_of(sweep, criterion, shown), CRITERION_TITLES[criterion]
    if not curves:
        return None
    layers: list[Layer] = []
    for curve in curves:
        is_gray = curve.color == GRAY
        name, width, size = ("others", 0.7, 4) if is_gray else (curve.covariance, 1.5, 8)
        layers.append(Line(curve.sound_ks, curve.sound_scores, curve.color, width, name=name))
        for cell, score in zip(curve.cells, curve.scores, strict=True):
            look = curve.color, size, family_look(cell)[1]
            layers.append(Markers([cell.k], [score], *look, hollow=not cell.eligible, items=[cell]))
    if len(families := sorted(set(map(family_look, sweep.cells)))) > 1:
        layers += [key(name, "muted", symbol) for name, symbol in families]
    if shown is not None:
        layers.append(
            Markers([shown.k], [shown.score(criterion)], size=19, hollow=True, name="this model")
        )
    for word, cell in landmarks(sweep, criterion).items():
        layers.append(
            Text(cell.k, cell.score(criterion), word, rise=-18 if word == "lowest" else 18)
        )
    low, high = score_range(curves, close_up=close_up)
    ks = [cell.k for cell in sweep.cells]
    return Drawing(
        f"{title} by the number of components",
        Scale("K", (min(ks) - 0.5, max(ks) + 0.5), whole=True),
        Scale(title, (low - LABEL_ROOM * (high - low), high + 0.06 * (high - low))),
        layers,
        (7.5, 4.0),
    )


def ranked(sweep: Sweep, criterion: Criterion) -> list[SweepCell]:
    return sorted(sweep.cells, key=lambda cell: (not cell.eligible, cell.score(criterion)))


def fits_table(cells: list[SweepCell]) -> Spreadsheet:
    def row(cell: SweepCell) -> dict[str, object]:
        mixture, size = cell.fit.mixture, cell.effective_size
        # Sclove's (1987) BIC counts (n + 2) / 24 points.
        adjusted = cell.bic + cell.parameters * math.log((size + 2) / (24 * size))
        scores = {"BIC": cell.bic, "AIC": cell.aic, "ICL": cell.icl, "Adj. BIC": adjusted}
        fault = "collapsed" if cell.fit.collapsed else "" if cell.supported else "not supported"
        return {
            "K": cell.k,
            "Model": cell.covariance,
            "Family": family_look(cell)[0] + (", outliers" if mixture.has_noise else ""),
            **{name: round(float(score), 1) for name, score in scores.items()},
            "Entropy": cell.relative_entropy and round(cell.relative_entropy, 3),
            "Smallest": round(mixture.weights.min() * cell.fit.size),
            **({"Held-out": cell.held_out and round(cell.held_out, 1)} if has_held_out else {}),
            "Parameters": cell.parameters,
            "Covariances": COVARIANCE_TITLES[cell.covariance],
            "Remark": fault,
        }

    has_held_out = any(cell.held_out is not None for cell in cells)
    rows = [row(cell) for cell in cells]
    return Spreadsheet(list(rows[0]) if rows else [], [list(each.values()) for each in rows])
