"""Which cell of a sweep to take, and what to tell the user about it."""

from typing import Any

from gmmstudio.errors import InputError
from gmmstudio.mixture.records import Fit, Scored, Sweep
from gmmstudio.model.kind import Features


def choose(features: Features[Any], sweep: Sweep) -> tuple[Scored, tuple[str, ...]]:
    """BIC for independent points. For correlated ones ICL, or the knee if ICL is still falling."""
    best = sweep.best("bic")
    if best is None:
        raise InputError(f"Every fit collapsed. {collapse_note(features, sweep.cells[0].fit)}")
    if features.effective_size is None:
        notes = [f"BIC chooses K = {best.k}, {best.covariance} (BIC {best.bic:.2f})."]
    else:
        best = sweep.best("icl") or best
        rule, knee = "ICL chooses", sweep.knee("bic")
        if knee is not None and sweep.at_edge(best):
            best, rule = knee, "ICL has no minimum in this range, so the knee of BIC chooses"
        notes = [f"{rule} K = {best.k} (effective n = {best.effective_size:,.0f})."]
    if sweep.at_edge(best):
        notes.append(f"K = {best.k} is at the edge of the range tried; a wider one may do better.")
    larger = [cell for cell in sweep.cells if cell.k > 1 and cell.covariance != "spherical"]
    if larger and all(cell.fit.collapsed for cell in larger):
        notes.append(f"Every fit above K = 1 collapsed. {collapse_note(features, larger[0].fit)}")
    return best, tuple(notes)


def collapse_note(features: Features[Any], fit: Fit) -> str:
    names = ", ".join(features.names[feature] for feature in fit.collapsed_features)
    return (
        f"A component shrank onto repeated values of {names}, which makes its likelihood "
        "meaningless. Leave that out, or choose a smaller K or a tied covariance."
    )
