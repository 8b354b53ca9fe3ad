"""Sweep any kind's features over K, take a cell, and say why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TYPES,
    MCLUST_MODELS,
    CovarianceType,
    Distribution,
    Transform,
)
from gmmstudio.mixture.results import STRONG_EVIDENCE, Criterion, Fit, Sweep, SweepCell
from gmmstudio.mixture.search.model_sweeper import is_affordable
from gmmstudio.mixture.search.models import families_for, models_for, sweep_models
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.model.kind import Features
from gmmstudio.model.model import RecipeT
from gmmstudio.model.settings import AnySettings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

CRITERION_TITLES: dict[Criterion, str] = {
    "bic": "BIC",
    "aic": "AIC",
    "icl": "ICL",
    "held_out": "Held-out",
}
# Scores that differ by less than these are of the same fit, and of a close rival.
SAME_FIT, CLOSE = 0.01, 20.0
UNSUPPORTED = (
    "the rows do not support it: a class is too small for its parameters, lies within another, "
    "or comes from repeated values alone"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class RowFeatures(Features[RecipeT]):
    """Independent points, for which every model and family is open. None leaves a choice open."""

    distribution: Distribution | None = None
    transform: Transform | None = None
    criterion: Criterion | None = None

    def family(self, noise: bool) -> Family:
        """Gaussian and untransformed, unless asked."""
        return Family(noise, self.distribution or "gaussian", self.transform or "none")


class Choice(NamedTuple):
    sweep: Sweep
    cell: SweepCell
    notes: tuple[str, ...]
    """The first names the rule and its result."""


def choose_k(
    features: Features[Any],
    settings: AnySettings,
    task: Task,
    *,
    ks: Sequence[int] | None = None,
    covariances: Sequence[CovarianceType] | None = None,
    held_out: bool = False,
    previous: Sweep | None = None,
    criterion: Criterion | None = None,
    search: bool = False,
) -> Choice:
    """Publishes the sweep as it grows. None leaves the range to the settings and the kind.

    A `search` of rows also tries the families, and leaves out what cannot win.
    """
    named = settings.covariance and (settings.covariance,)
    if isinstance(features, RowFeatures):
        if covariances and set(covariances) >= set(MCLUST_MODELS):  # "all" is all that can be had
            able = covariances if settings.fit.optimizer == "em" else COVARIANCE_TYPES
            covariances = [name for name in able if is_affordable(name, len(features.names))]
        plan = _plan(features, settings, search or bool(previous and previous.searched))
        plan = plan._replace(
            ks=ks or plan.ks,
            covariances=covariances or named or plan.covariances,
            open_ended=plan.choosing and not ks,
            criterion=criterion or features.criterion,
            held_out=held_out,
        )
        sweep = sweep_models(
            features.points,
            plan,
            settings.fit,
            weights=features.weights,
            variance_floor=features.variance_floor,
            previous=previous
            if previous and set(previous.families) <= set(plan.families)
            else None,
            task=task,
        )
        return choose(features, sweep, criterion)
    sweep = run_sweep(
        features.points,
        ks or features.sweep_ks,
        covariances or named or features.sweep_covariances,
        settings.fit,
        weights=features.weights,
        variance_floor=features.variance_floor,
        effective_size=features.effective_size,
        held_out=held_out,
        previous=previous,
        task=task,
    )
    return choose(features, sweep, criterion)


def _plan(features: RowFeatures[Any], settings: AnySettings, search: bool) -> Plan:
    covariances, families = features.sweep_covariances, (features.family(settings.fit.noise),)
    if settings.fit.optimizer != "em":
        plain = [name for name in COVARIANCE_TYPES if name in covariances]
        return Plan(features.sweep_ks, plain, families, search)
    if not search or settings.covariance:
        return Plan(features.sweep_ks, covariances, families, search)
    families_open = families_for(features.distribution, features.transform, settings.fit.noise)
    return Plan(
        features.sweep_ks, models_for(len(features.names), factors=True), families_open, True
    )


def choose(features: Features[Any], sweep: Sweep, criterion: Criterion | None = None) -> Choice:
    """The lowest cell by a criterion. Raises `InputError` if every fit collapsed.

    With none: BIC for independent points, with a margin for each class after a search; for
    correlated ones ICL, or the knee if ICL still falls.
    """
    correlated = features.effective_size is not None
    if isinstance(features, RowFeatures):
        criterion = criterion or features.criterion
    used = criterion or ("icl" if correlated else "bic")
    ranking = criterion if sweep.searched else used
    ranked = sweep.ranked(ranking)
    if (best := ranked[0]).fit.collapsed:
        raise InputError(f"Every fit collapsed. {collapse_note(features, sweep.cells[0].fit)}")
    title, knee = CRITERION_TITLES[used], sweep.knee() if correlated else None
    rule = f"{title} chooses"
    if criterion is None and knee is not None and sweep.at_edge(best):
        best, rule = knee, "ICL has no minimum in this range, so the knee of BIC chooses"
    if correlated:
        notes = [f"{rule} K = {best.k} (effective n = {best.effective_size:,.0f})."]
    elif sweep.searched:
        notes = _search_notes(ranked, criterion)
    else:
        model = best.covariance if best.fit.mixture.is_gaussian else best.fit.mixture.describe()
        notes = [f"{rule} K = {best.k}, {model} ({title} {best.score(used):.2f})."]
    if not best.supported:
        notes.append("No fit has rows enough for each of its classes, so trust this one little.")
    lower = (c for c in ranked if c.k != best.k and c.score(used) < best.score(used))
    passed = min(lower, key=lambda cell: (cell.fit.collapsed, cell.score(used)), default=None)
    if passed and not (passed.supported or passed.fit.collapsed):
        notes.append(f"K = {passed.k} scores lower, but {UNSUPPORTED}.")
    if sweep.at_edge(best):
        notes.append(f"K = {best.k} is at the edge of the range tried; a wider one may do better.")
    if knee is not None and knee.k < best.k:
        notes.append(f"The knee of BIC is at K = {knee.k}.")
    larger = [c for c in sweep.cells if c.k > 1 and not c.fit.mixture.storage.is_round]
    if larger and all(cell.fit.collapsed for cell in larger):
        notes.append(f"Every fit above K = 1 collapsed. {collapse_note(features, larger[0].fit)}")
    return Choice(sweep, best, tuple(notes))


def _search_notes(ranked: Sequence[SweepCell], criterion: Criterion | None) -> list[str]:
    """The winner, with the next best K and the next best model for its K, if they came close."""
    used = criterion or "bic"
    best, *others = [cell for cell in ranked if cell.eligible] or ranked[:1]
    gaps = {cell: cell.score(used) - best.score(used) for cell in others}
    close = [cell for cell in others if SAME_FIT < gaps[cell] < CLOSE]
    lowest = min(others, key=gaps.__getitem__, default=best)
    is_lowest = gaps.get(lowest, 0) > -SAME_FIT
    # A K with a lower score is the real rival, and has a sentence of its own.
    other_k = next((c for c in close if c.k != best.k and (is_lowest or lowest.k == best.k)), None)
    other_model = next((cell for cell in close if cell.k == best.k), None)

    def named(cell: SweepCell) -> str:
        name = cell.covariance if cell.k == best.k else f"K = {cell.k}"
        return f"{name} ({abs(gaps[cell]):,.1f} {'higher' if gaps[cell] > 0 else 'lower'})"

    rivals = " and ".join(map(named, filter(None, (other_k, other_model))))
    title = CRITERION_TITLES[used]
    chosen = f"{best.fit.mixture.describe()} ({title} {best.score(used):.2f})"
    is_given = all(cell.k == best.k for cell in ranked)
    chosen = f"{chosen} for K = {best.k}" if is_given else f"K = {best.k}, {chosen}"
    if is_lowest:
        return [f"{title} chooses {chosen}; {rivals or 'no other'} came close."]
    rule, reason = "BIC and separation choose", "its classes are less well separated"
    if 1 in (best.k, lowest.k):
        rule, reason = "BIC chooses", f"several classes must gain {STRONG_EVIDENCE:g} over one"
    elif lowest.k > best.k:
        reason = "its further classes add too little separation"
    return [
        f"{rule} {chosen}" + f"; {rivals} came close" * bool(rivals) + ".",
        f"The lowest BIC is that of {named(lowest)}, but {reason}.",
    ]


def collapse_note(features: Features[Any], fit: Fit) -> str:
    names = ", ".join(features.names[feature] for feature in fit.collapsed_features)
    return (
        f"A component shrank onto repeated values of {names}, which makes its likelihood "
        "meaningless. Leave that out, or choose a smaller K or a tied covariance."
    )
