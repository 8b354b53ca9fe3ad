"""Which models and families to try on independent rows, by their number and their columns."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    DEFAULT_SETTINGS,
    FACTOR_MODELS,
    MCLUST_MODELS,
    CovarianceType,
    Distribution,
    FitSettings,
    Transform,
)
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.profile import DataProfile, TooFewPoints
from gmmstudio.mixture.results import Sweep, SweepCell
from gmmstudio.mixture.search.model_sweeper import MOST_FEATURES_OWN, ModelSweeper, is_affordable
from gmmstudio.mixture.search.sweep import OUT_OF_REACH, Plan
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import UNWATCHED, Task

# A factor model is tried where there are this many features for each factor.
FEATURES_PER_FACTOR = 4
# A large table's models are tried on at least this many rows, or on one row in this many.
SCOUTING_ROWS, SCOUTING_SHARE = 2048, 32
# Those of this many best cells go on to all rows.
SCOUTED_CELLS = 3


def models_for(d: int, *, factors: bool) -> tuple[CovarianceType, ...]:
    """mclust's models that are affordable for d features, with the factor models where
    the others are not, or if asked wherever they pay.
    """
    if d == 1:
        return ("tied", "full")
    most = d // FEATURES_PER_FACTOR if factors or d > MOST_FEATURES_OWN else 0
    names = *MCLUST_MODELS, *(name for name in FACTOR_MODELS if int(name[1:]) <= most)
    return tuple(name for name in names if is_affordable(name, d))


def families_for(
    distribution: Distribution | None, transform: Transform | None, noise: bool = False
) -> tuple[Family, ...]:
    """All that are allowed, where None allows any; the richest first."""
    distributions: list[Distribution] = [distribution] if distribution else ["t", "gaussian"]
    transforms: list[Transform] = [transform] if transform else ["power", "none"]
    return tuple(Family(noise, each, other) for other in transforms for each in distributions)


def sweep_models(
    points: Array,
    plan: Plan,
    settings: FitSettings = DEFAULT_SETTINGS,
    *,
    weights: Array | None = None,
    variance_floor: Floats | None = None,
    previous: Sweep | None = None,
    task: Task = UNWATCHED,
) -> Sweep:
    """Like `run_sweep`. To choose among many rows, a sample first narrows down the models."""
    data, plan = Dataset(points, weights), plan._replace(one_model=len(plan.covariances) == 1)
    if data.d > MOST_FEATURES_OWN and len(plan.families) > 1 and previous is None:
        # With so many columns, tails and powers are costly, and one class shows if they pay.
        trial = Plan([1], ["diag"], plan.families, choosing=True, may_add_noise=False)
        profile = DataProfile(data, settings.seed, independent=True, strict=True)
        one = ModelSweeper(profile, trial, settings, variance_floor, task.quiet()).run()
        plan = plan._replace(families=_families_within(plan, one.cells))
    if plan.choosing and previous is None and len(data.points) > 2 * SCOUTING_ROWS:
        rows = max(SCOUTING_ROWS, len(data.points) // SCOUTING_SHARE)
        sample = DataProfile(data, settings.seed).sample(rows, 1)
        assert sample.weights is not None
        with suppress(TooFewPoints):
            scouted = sweep_models(
                sample.points,
                plan._replace(held_out=False),
                settings,
                weights=sample.weights * (len(sample.points) / sample.size),
                variance_floor=variance_floor,
                task=task.part(0, 0.4),
            )
            plan, task = _narrowed(plan, scouted), task.part(0.4, 1)
            if task.stopping:  # there is time for one fit alone
                plan = plan._replace(ks=[scouted.ranked(plan.criterion)[0].k])
    profile = DataProfile(data, settings.seed, independent=True, strict=True)
    sweep = ModelSweeper(profile, plan, settings, variance_floor, task).run(previous)
    if not plan.choosing or data.d <= MOST_FEATURES_OWN:
        return sweep
    winner = sweep.ranked(plan.criterion)[0].covariance  # the losers' matrices would fill the file
    kept = (c for c in sweep.cells if c.covariance == winner or not c.fit.mixture.has_matrices)
    return replace(sweep, cells=tuple(kept))


def _narrowed(plan: Plan, scouted: Sweep) -> Plan:
    """The best models, and the likeliest and the freest, since more rows pay for parameters."""
    best, *others = scouted.ranked(plan.criterion)
    reach = best.score(plan.criterion) + OUT_OF_REACH
    close = [cell for cell in others[: SCOUTED_CELLS - 1] if cell.score(plan.criterion) < reach]
    alike = [cell for cell in scouted.ranked("aic") if cell.k == best.k]
    kept = [best, *close, alike[0]]
    freest = max(alike, key=lambda cell: cell.parameters)
    covariances = list(dict.fromkeys(cell.covariance for cell in (*kept, freest)))
    return plan._replace(covariances=covariances, families=_families_within(plan, kept))


def _families_within(plan: Plan, ranked: Sequence[SweepCell]) -> tuple[Family, ...]:
    """The plan's families, less those with tails or powers that none of these cells needed."""
    families = families_for(
        None if any(cell.family.distribution == "t" for cell in ranked) else "gaussian",
        None if any(cell.family.transform == "power" for cell in ranked) else "none",
        plan.families[0].noise,
    )
    return tuple(family for family in plan.families if family in families) or plan.families
