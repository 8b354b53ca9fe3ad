"""What a sweep says: the fit with the lowest score wins, and doubts are only remarks."""

import math
from collections.abc import Iterator, Sequence

from gmmstudio.mixture.results import Criterion, Sweep, SweepCell
from gmmstudio.mixture.search.sweep import SAME_BIC

CRITERION_TITLES: dict[Criterion, str] = {
    "bic": "BIC",
    "aic": "AIC",
    "icl": "ICL",
    "held_out": "Held-out",
}
# Below this difference in BIC, Kass and Raftery (1995) do not call the evidence very strong.
CLOSE = 10.0


def verdict(sweep: Sweep, shown: SweepCell | None = None) -> list[str]:
    """A sentence that names the winner, then remarks. It says so if another fit is `shown`.

    It is empty while no fit has the sweep's score.
    """
    ranked, criterion = sweep.ranked(), sweep.criterion
    if not ranked or not math.isfinite(score := (best := ranked[0]).score(criterion)):
        return []
    title, model = CRITERION_TITLES[criterion], best.fit.mixture.describe()
    is_given = all(cell.k == best.k for cell in ranked)
    figures = f"{score:.2f}"
    if best.effective_size < best.fit.size:
        figures += f" (effective n = {best.effective_size:,.0f})"
    if not is_given:
        sentences = [f"{title} chooses K = {best.k}, {model}, at {figures}."]
    elif best.fit.mixture.d:
        sentences = [f"For K = {best.k}, {title} chooses {model}, at {figures}."]
    else:  # nothing was left to choose
        sentences = [f"K = {best.k}, {model}: {title} is {figures}."]
    if shown is not None and shown is not best:
        gap = _gap(shown, best, criterion)
        sentences.append(f"On show is your pick: K = {shown.k}, {shown.title} ({gap}).")
    return [*sentences, *_remarks(sweep, ranked)]


def _remarks(sweep: Sweep, ranked: Sequence[SweepCell]) -> Iterator[str]:
    (best, *others), criterion = ranked, sweep.criterion
    gaps = {cell: cell.score(criterion) - best.score(criterion) for cell in others}
    close = [cell for cell in others if cell.eligible and gaps[cell] < CLOSE]
    other_k = next((cell for cell in close if cell.k != best.k), None)
    other_model = next((c for c in close if c.k == best.k and gaps[c] > SAME_BIC), None)
    rivals = [f"K = {other_k.k} ({_gap(other_k, best, criterion)})"] if other_k else []
    rivals += [f"{other_model.title} ({_gap(other_model, best, criterion)})"] if other_model else []
    if rivals:
        yield f"Close behind: {' and '.join(rivals)}."
    if not best.eligible:
        yield f"Every fit is degenerate, so trust this one little: {best.barred_for}."
    elif barred := next((c for c in others if c.k != best.k and gaps[c] < 0), None):
        yield f"K = {barred.k}, {barred.title} scores lower, but is barred: {barred.barred_for}."
    if sweep.at_edge(best):
        yield f"K = {best.k} is at the edge of the range tried; a wider one may do better."


def _gap(cell: SweepCell, best: SweepCell, criterion: Criterion) -> str:
    if not cell.eligible:
        return f"barred: {cell.barred_for}"
    gap = cell.score(criterion) - best.score(criterion)
    return f"{max(gap, 0):,.1f} higher" if math.isfinite(gap) else "not scored"
