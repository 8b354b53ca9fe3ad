"""A sweep as curves, as a figure and as a table of fits."""

import math
from dataclasses import dataclass

from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Sweep, SweepCell
from gmmstudio.model.verdict import CRITERION_TITLES
from gmmstudio.support.drawing import Drawing, Layer, Line, Markers, Scale, Text
from gmmstudio.support.spreadsheet import Spreadsheet

CLOSE_UP_SPANS = 1.2  # a close-up is at most this many times as tall as the best curve
# For the best curves, colors that color-blind people can tell apart. The rest are gray.
COLORS = ("#2f86d6", "#dd7a00", "#009e73", "#c468a0")
GRAY = "faint"
LABEL_ROOM = 0.3  # of the scores' range, kept free beneath the lowest


@dataclass(frozen=True)
class Curve:
    """The fits of one covariance model and family, by rising K."""

    title: str
    scores: dict[SweepCell, float]
    color: str

    @property
    def sound(self) -> dict[int, float]:
        """The score at each K whose fit may win."""
        return {cell.k: score for cell, score in self.scores.items() if cell.eligible}


def cell_of(sweep: Sweep, mixture: Mixture | None) -> SweepCell | None:
    """By value, since a model and its cell of the sweep are saved and loaded apart."""
    if mixture is None:
        return None
    model = mixture.covariance_type, mixture.family
    alike = (cell for cell in sweep.cells if (cell.covariance, cell.family) == model)
    return next((cell for cell in alike if cell.fit.mixture.is_like(mixture)), None)


def curves_of(sweep: Sweep, shown: SweepCell | None = None) -> list[Curve]:
    """The gray curves come first. The winner's and that of the cell on show are never gray."""
    scored: dict[str, dict[SweepCell, float]] = {}
    for cell in sorted(sweep.cells, key=lambda cell: cell.k):
        if math.isfinite(score := cell.score(sweep.criterion)):
            scored.setdefault(cell.title, {})[cell] = score
    best_first = [cell.title for cell in (*filter(None, [shown]), *sweep.ranked())]
    leading = list(dict.fromkeys(filter(scored.__contains__, best_first)))[: len(COLORS)]
    colors = dict(zip(filter(leading.__contains__, scored), COLORS, strict=False))
    curves = (Curve(title, scores, colors.get(title, GRAY)) for title, scores in scored.items())
    return sorted(curves, key=lambda curve: curve.color != GRAY)


def score_range(curves: list[Curve], *, close_up: bool) -> tuple[float, float]:
    """Of the sound fits, since a collapsed one may lie arbitrarily far below them.

    A close-up leaves out what is so far above the best fit of each K that it would flatten those.
    """
    points = [each for curve in curves for each in curve.sound.items()]
    points = points or [(cell.k, s) for curve in curves for cell, s in curve.scores.items()]
    lowest, scores = dict(sorted(points, reverse=True)), [score for _, score in points]
    low, high = min(scores), max(scores)
    if len(lowest) > 3 and lowest.get(1) != low:  # one component is often far above the rest
        lowest.pop(1, None)
    if close_up and len(lowest) > 1:
        high = min(high, low + CLOSE_UP_SPANS * (max(lowest.values()) - low))
    return (low, high) if high > low else (low - 1, high + 1)


def sweep_drawing(
    sweep: Sweep, shown: SweepCell | None, *, close_up: bool = True
) -> Drawing | None:
    """None while no fit has the sweep's score. A marker's item is its cell."""
    if not (curves := curves_of(sweep, shown)):
        return None
    criterion, best = sweep.criterion, sweep.ranked()[0]
    layers: list[Layer] = []
    for curve in curves:
        name, width, size = ("others", 1, 4) if curve.color == GRAY else (curve.title, 2, 8)
        layers.append(Line([*curve.sound], [*curve.sound.values()], curve.color, width, name=name))
        for is_barred in (True, False):
            if cells := [cell for cell in curve.scores if cell.eligible != is_barred]:
                ks, scores = [cell.k for cell in cells], [curve.scores[cell] for cell in cells]
                layers.append(Markers(ks, scores, curve.color, size, hollow=is_barred, items=cells))
    layers.append(Text(best.k, best.score(criterion), "lowest", rise=-18))
    low, high = score_range(curves, close_up=close_up)
    if shown is not None and math.isfinite(score := shown.score(criterion)):
        layers.append(Markers([shown.k], [score], size=19, hollow=True, name="on show"))
        high = max(high, score)
    ks, title = [cell.k for cell in sweep.cells], CRITERION_TITLES[criterion]
    return Drawing(
        f"{title} by the number of components",
        Scale("K", (min(ks) - 0.5, max(ks) + 0.5), whole=True),
        Scale(title, (low - LABEL_ROOM * (high - low), high + 0.06 * (high - low))),
        layers,
    )


def fits_table(cells: list[SweepCell]) -> Spreadsheet:
    def row(cell: SweepCell) -> dict[str, object]:
        scores = {"BIC": cell.bic, "AIC": cell.aic, "ICL": cell.icl, "Adj. BIC": cell.adjusted_bic}
        return {
            "K": cell.k,
            "Model": cell.fit.mixture.code,
            "Family": ", ".join(cell.family.traits) or ("Gaussian" if cell.fit.mixture.d else ""),
            **{name: round(float(score), 1) for name, score in scores.items()},
            "Entropy": cell.relative_entropy and round(cell.relative_entropy, 3),
            "Smallest": round(cell.smallest),
            **({"Held-out": cell.held_out and round(cell.held_out, 1)} if has_held_out else {}),
            "Parameters": cell.parameters,
            "Covariances": COVARIANCE_TITLES[cell.covariance] if cell.fit.mixture.d else "",
            "Barred for": cell.barred_for,
        }

    has_held_out = any(cell.held_out is not None for cell in cells)
    rows = [row(cell) for cell in cells]
    header = [title for first in rows[:1] for title in first if any(r[title] != "" for r in rows)]
    return Spreadsheet(header, [[each[title] for title in header] for each in rows])
