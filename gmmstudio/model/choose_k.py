"""Sweep any kind's features over K, and take the best fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TYPES,
    MCLUST_MODELS,
    MOST_AUTO_K,
    CovarianceType,
    Distribution,
    Transform,
)
from gmmstudio.mixture.results import Criterion, Fit, Sweep, SweepCell
from gmmstudio.mixture.search.models import families_for, is_affordable, models_for
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.model.kind import Features
from gmmstudio.model.model import RecipeT
from gmmstudio.model.settings import AnySettings
from gmmstudio.model.verdict import verdict
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

ANSWERS_TOLERANCE, ANSWERS_ROWS = 1e-7, 5_000
"""Latent classes have a flat likelihood, which papers print to two decimals. For more rows than
these, that precision would take minutes and change no choice."""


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
    """The `verdict`, with any remarks on the data."""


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
    """Publishes the sweep as it grows. Raises `InputError` if every fit collapsed.

    With no `ks`, K rises until the criterion has turned, and at least through the kind's usual
    range unless this is a `search`. A search of rows also tries the families.
    """
    search = search or bool(previous and previous.searched)
    usual, is_first_search = (
        features.sweep_ks,
        search and not previous and isinstance(features, RowFeatures),
    )
    plan = Plan(
        ks or (range(1, MOST_AUTO_K + 1) if usual == Features.sweep_ks else usual),
        covariances
        or (settings.covariance and (settings.covariance,))
        or features.sweep_covariances,
        criterion=criterion or (previous.criterion if previous else "bic"),
        choosing=search,
        open_above=None if ks else 0 if is_first_search else max(usual),
        held_out=held_out,
    )
    if isinstance(features, RowFeatures):
        plan = _for_rows(
            plan, features, settings, is_named=bool(covariances or settings.covariance)
        )
        plan = plan._replace(criterion=criterion or features.criterion or plan.criterion)
    is_precise = not features.d and len(features.points) <= ANSWERS_ROWS
    sweep = run_sweep(
        features.points,
        plan,
        settings.fit.with_defaults(tolerance=ANSWERS_TOLERANCE) if is_precise else settings.fit,
        weights=features.weights,
        levels=features.levels,
        variance_floor=features.variance_floor,
        effective_size=features.effective_size,
        previous=previous,
        task=task,
    )
    if (best := sweep.ranked()[0]).fit.collapsed:
        raise InputError(f"Every fit collapsed. {collapse_note(features, sweep.cells[0].fit)}")
    notes = verdict(sweep)
    larger = [c for c in sweep.cells if c.k > 1 and not c.fit.mixture.storage.is_round]
    if larger and all(cell.fit.collapsed for cell in larger):
        notes.append(f"Every fit above K = 1 collapsed. {collapse_note(features, larger[0].fit)}")
    return Choice(sweep, best, tuple(notes))


def _for_rows(
    plan: Plan, features: RowFeatures[Any], settings: AnySettings, *, is_named: bool
) -> Plan:
    """With the models and families that the optimizer and the number of columns allow."""
    if not (d := features.d):  # answers alone have one model
        return plan._replace(covariances=("diag",))
    by_em, names = settings.fit.optimizer == "em", plan.covariances
    families: tuple[Family, ...] = (features.family(settings.fit.noise),)
    if by_em and plan.choosing and not settings.covariance:
        families = families_for(features.distribution, features.transform, settings.fit.noise)
        names = names if is_named else models_for(d, factors=True)
    if not is_named or set(names) >= set(MCLUST_MODELS):  # "all" is all that can be had
        names = [n for n in names if is_affordable(n, d) and (by_em or n in COVARIANCE_TYPES)]
    return plan._replace(
        covariances=names, families=families, may_add_noise=by_em and plan.choosing
    )


def collapse_note(features: Features[Any], fit: Fit) -> str:
    names = ", ".join(features.names[feature] for feature in fit.collapsed_features)
    return (
        f"A component shrank onto repeated values of {names}, which makes its likelihood "
        "meaningless. Leave that out, or choose a smaller K or a tied covariance."
    )
