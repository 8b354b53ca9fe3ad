"""A sweep as curves, as a figure and as a table of fits."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmstudio.mixture.covariance import describe
from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Criterion, Sweep, SweepCell
from gmmstudio.model.choose_k import CRITERION_TITLES
from gmmstudio.support.charts import Chart, add_legend
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet

CLOSE_UP_SPANS = 1.2  # a close-up is at most this many times as tall as the best curve
# For the best curves, colors that color-blind people can tell apart. The rest are gray.
COLORS = ("#2f86d6", "#dd7a00", "#009e73", "#c468a0")
GRAY = "#9aa1ad"
FAMILIES = {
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


def family_look(cell: SweepCell) -> tuple[str, str]:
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


def sweep_chart(
    sweep: Sweep, criterion: Criterion, shown: SweepCell | None, *, close_up: bool = True
) -> Chart:
    curves, title = curves_of(sweep, criterion, shown), CRITERION_TITLES[criterion]
    if not curves:
        raise InputError(f"The sweep has no {title} scores yet. Press Sweep.")

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel="Number of components, K")
        axes.set_ylabel(f"{title} (lower is better)")
        lines, symbols = {}, {}
        unseen = off_the_scale(curves, close_up=close_up)
        for curve in curves:
            is_gray = curve.color == GRAY
            name = describe(curve.covariance) + ", off scale" * (curve.covariance in unseen)
            (lines["other models" if is_gray else name],) = axes.plot(
                curve.sound_ks, curve.sound_scores, color=curve.color, lw=0.6 if is_gray else 1.5
            )
            for cell, score in zip(curve.cells, curve.scores, strict=True):
                family, symbol = family_look(cell)
                fill = curve.color if cell.eligible else "none"
                size = 2.5 if is_gray else 5
                axes.plot(cell.k, score, symbol, color=curve.color, mfc=fill, ms=size, mew=0.6)
                key = (symbol, "k") if cell.eligible else ("o", "none")
                symbols[family if cell.eligible else "cannot be chosen"] = key
        entries = [(line, name) for name, line in reversed(lines.items())]
        for name, (symbol, fill) in sorted(symbols.items()) if len(symbols) > 1 else ():
            entries.append((axes.plot([], [], f"k{symbol}", mfc=fill, ms=5)[0], name))
        if shown is not None:
            ring = axes.plot(shown.k, shown.score(criterion), "ko", mfc="none", ms=12)
            entries.append((ring[0], "this model"))
        for word, cell in landmarks(sweep, criterion).items():
            place = (cell.k, cell.score(criterion))
            axes.annotate(word, place, (0, -16), textcoords="offset points", ha="center")
        low, high = score_range(curves, close_up=close_up)
        axes.set_ylim(low - 0.12 * (high - low), high + 0.04 * (high - low))
        axes.locator_params("x", integer=True, min_n_ticks=1)
        add_legend(figure, entries)

    return Chart(f"{title} by the number of components", draw, (7.5, 4.0))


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
