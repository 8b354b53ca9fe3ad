"""Fit a range of K, covariance models and families. Each cell also starts from the others' fits.

At each K, a few leading models get fresh starts. Every distinct partition that a fit finds is then
offered to the other models, for which it is nearly always as good a start as any.

The first family is fitted for every K and model. Other families are left out only where they
cannot win: see `Sweeper._in_other_family` and `Sweeper._in_between`.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.adequacy import VALUES_PER_PARAMETER, could_support
from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.family import GAUSSIAN, Family
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TYPES,
    DEFAULT_SETTINGS,
    FACTOR_MODELS,
    CovarianceType,
    FitSettings,
)
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.profile import DataProfile, TooFewPoints
from gmmstudio.mixture.results import Criterion, Sweep, SweepCell
from gmmstudio.mixture.rounding import SAMPLE_ROWS
from gmmstudio.mixture.search.cells import held_out_deviance, relative_entropy, thinned
from gmmstudio.mixture.search.fit import run_starts
from gmmstudio.mixture.search.warm_starts import Partition, WarmStarts
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import UNWATCHED, Task

# The fresh starts of one K, over all models; fewer where rows times starts would pass the second.
FRESH_STARTS, START_ROWS = 20, 24_000
# Up to this K, every model of a small table gets fresh starts, and is fitted to the end.
THOROUGH_K, OWN_STARTS = 3, 3
# A sweep with an open end stops after this many K in a row that bring no better fit.
PATIENCE = 3
LOOK_AHEAD = 1.3  # the ratio of one K to the next, beyond that
# A fit whose BIC is this far above the best gets few starts, and stops early.
OUT_OF_REACH = 30.0
# In the search of a wide table, a model with a matrix gets this many iterations. It gets none if it
# starts further out of reach than this for each row, which EM hardly ever makes up.
COSTLY_ITERATIONS, GAIN_PER_ROW = 12, 0.5
# Fits whose BIC differ by less than this are the same.
SAME_BIC = 0.05
# A cell's replay holds at most this many numbers, since a sweep has hundreds of cells. One that is
# within reach of the best gets more, and so does the winner.
REPLAY_NUMBERS, CONTENDER_NUMBERS, WINNER_NUMBERS = 600, 6000, 200_000


class Plan(NamedTuple):
    """What a sweep fits."""

    ks: Sequence[int]
    covariances: Sequence[CovarianceType] = COVARIANCE_TYPES
    families: tuple[Family, ...] = (GAUSSIAN,)
    """The plainest first. The last has all the others as special cases."""
    criterion: Criterion = "bic"
    choosing: bool = False
    """Only the best cell matters, so models with too many parameters are not fitted."""
    open_above: int | None = None
    """Above this K, the sweep goes on only until the criterion has turned."""
    held_out: bool = False
    may_add_noise: bool = False
    """If there are gross outliers, the first family is also tried with a noise component."""


class Key(NamedTuple):
    k: int
    covariance: CovarianceType
    family: Family


class _Stopped(Exception):
    """The user has asked for what there is so far."""


def run_sweep(
    points: Array,
    plan: Plan,
    settings: FitSettings = DEFAULT_SETTINGS,
    *,
    weights: Array | None = None,
    levels: tuple[int, ...] = (),
    variance_floor: Floats | None = None,
    effective_size: float | None = None,
    previous: Sweep | None = None,
    task: Task = UNWATCHED,
) -> Sweep:
    """The cells of `previous`, and those of the plan that it lacks. It is published as it grows.

    Points without an `effective_size` are independent rows, whose fits may be degenerate. A K
    above the number of distinct points is left out. When stopped, it returns what it has.
    """
    data = Dataset(points, weights, levels)
    profile = DataProfile(data, settings.seed, variance_floor, strict=effective_size is None)
    size = min(effective_size or math.inf, data.size)
    with single_threaded():
        return Sweeper(profile, plan, settings, size, task).run(previous)


class Sweeper:
    def __init__(
        self, profile: DataProfile, plan: Plan, settings: FitSettings, size: float, task: Task
    ) -> None:
        """`size` is the n of the criteria."""
        self._profile, self._plan, self._settings = profile, plan, settings
        self._size, self._task, self._is_em = size, task, settings.optimizer == "em"
        self._is_exact = settings.tolerance is not None
        """Whether every fit that is listed runs to its end."""
        self._warm = WarmStarts(profile, settings)
        self._is_small = len(profile.data.points) <= SAMPLE_ROWS and not self._warm.is_wide
        families = [each._replace(noise=each.noise or settings.noise) for each in plan.families]
        if any(each.transform == "power" for each in families) and not profile.identity.bends.any():
            families = [each._replace(transform="none") for each in families]
        self._families, self._plain = list(dict.fromkeys(families)), families[0]
        self._cells: dict[Key, SweepCell] = {}
        self._ks: set[int] = set()
        self._best: SweepCell | None = None
        self._partitions: dict[tuple[int, Family], list[Partition]] = defaultdict(list)
        self._offered: dict[Key, int] = defaultdict(int)
        """How many of those partitions each cell has seen."""
        self._used: set[tuple[Key, SweepCell]] = set()
        """Each cell, with the other fits that it has started from."""

    def run(self, previous: Sweep | None) -> Sweep:
        for cell in previous.cells if previous else ():
            self._keep(Key(cell.k, cell.covariance, cell.family), cell)
        with suppress(_Stopped):
            self._search()
            self._finish_curve()
            self._climb_again()
            if self._plan.held_out or self._plan.criterion == "held_out":
                self._cross_validate()
        sweep = self._sweep()
        if self._warm.is_wide and self._plan.choosing:  # the losers' matrices would fill the file
            winner = sweep.ranked()[0].covariance
            kept = (
                c for c in sweep.cells if c.covariance == winner or not c.fit.mixture.has_matrices
            )
            return replace(sweep, cells=tuple(kept))
        return sweep

    def _sweep(self) -> Sweep:
        plan = self._plan
        return Sweep(tuple(self._cells.values()), plan.choosing, plan.criterion)

    # The course of the search

    def _search(self) -> None:
        """Raise K, then work on the contenders. If that moves the winner, do both again."""
        waiting, done = sorted(set(self._plan.ks)), list[int]()
        while True:
            while waiting and not self._has_turned(done):
                k = waiting.pop(0)
                left = sum(
                    waiting
                    if (top := self._plan.open_above) is None
                    else waiting[: max(top - k, PATIENCE)]
                )
                self._task.report(sum(done) / (sum(done) + k + left), f"Fitting K = {k}")
                try:
                    self._fit_k(k)
                except TooFewPoints:
                    if not self._cells:
                        raise
                    waiting = []
                else:
                    done.append(k)
            leader = self._best
            if self._is_em:
                self._refine(done)
            if self._best is leader:
                self._look_ahead(waiting)
            if self._best is leader:
                return

    def _has_turned(self, done: Sequence[int]) -> bool:
        best_k = self._best.k if self._best else 0
        is_open = (top := self._plan.open_above) is not None and max(done, default=0) >= top
        return is_open and sum(k > best_k for k in done) >= PATIENCE

    def _look_ahead(self, waiting: list[int]) -> None:
        """The criterion can rise for a while and then fall far, as for a grid of groups. So a few
        larger K are tried with one model, and one that wins is kept.
        """
        names, data = self._plan.covariances, self._profile.data
        name = "tied" if "tied" in names else names[0]
        while waiting and self._best and not self._warm.is_wide:
            waiting = [k for k in waiting if k >= LOOK_AHEAD * waiting[0]]
            if not waiting or not could_support(data.size, data.d, waiting[0], name):
                return
            key = Key(waiting[0], name, self._plain)
            with suppress(TooFewPoints):
                cell = self._fitted(key, [], 1)
                if cell and cell.eligible and self._score(cell) < self._score(self._best):
                    self._keep(key, self._completed(cell, CONTENDER_NUMBERS))
                    return

    def _fit_k(self, k: int) -> None:
        self._profile.sample(SAMPLE_ROWS, k)  # raises if the points cannot fill K components
        names, family = self._models(k), self._plain
        leads = self._leads(k, names)
        fresh = self._fresh_starts(k)
        for name in dict.fromkeys([*leads, *names]):
            key = Key(k, name, family)
            if name in leads:
                self._first_fit(
                    key, self._settings.restarts or (fresh and max(2, fresh // len(leads)))
                )
            else:
                self._first_fit(key, OWN_STARTS if self._is_thorough(key) and k > 1 else 0)
        self._exchange(k, family)
        if 2 < k <= THOROUGH_K + 1 and self._is_small and self._is_em:
            for name in leads:  # a good fit for K - 1 is often this one less a component
                if (cell := self._cells.get(Key(k, name, family))) and k - 1 in self._ks:
                    self._from_cells(Key(k - 1, name, family), [cell])
            self._exchange(k - 1, family)
        if len(self._families) > 1 and not self._warm.is_wide:
            self._in_other_family(k, self._families[-1])

    def _refine(self, ks: Sequence[int]) -> None:
        for k in ks:
            if len(self._families) > 1 and self._warm.is_wide:  # late, so that more can be skipped
                self._in_other_family(k, self._families[-1])
            for family in self._families[1:-1]:
                self._in_between(k, family)
        if self._plan.may_add_noise and self._has_gross_outliers():
            for k in ks:
                self._in_other_family(k, self._plain._replace(noise=True))
        contenders = sorted(
            filter(self._is_contender, self._cells), key=lambda key: self._cells[key].bic
        )
        for k, family in dict.fromkeys((key.k, key.family) for key in contenders):
            for each in {k - 1, k}.intersection(ks):
                self._from_neighbors(each, family)

    def _models(self, k: int) -> list[CovarianceType]:
        names, data = list(self._plan.covariances), self._profile.data
        if self._plan.choosing and self._profile.strict:
            able = [name for name in names if could_support(data.size, data.d, k, name)]
            return able or ([] if self._cells else names[:1])
        return names

    def _leads(self, k: int, names: Sequence[CovarianceType]) -> list[CovarianceType]:
        """The models that get fresh starts: those with no constraint but their shape."""
        leads = [name for name in COVARIANCE_TYPES if name in names] or list(names)
        if self._warm.is_wide:  # the cheapest first, and for correlated components only one
            leads = [name for name in reversed(leads) if name != "tied" or len(leads) == 1]
            if self._best and not self._best.fit.mixture.has_matrices:
                return leads
        if "tied" not in leads:  # then the largest factor model looks for correlated components
            leads += [name for name in names if name in FACTOR_MODELS][-1:]
        return leads

    def _fresh_starts(self, k: int) -> int:
        affordable = max(START_ROWS // len(self._profile.data.points), 2)
        if self._warm.is_wide:  # where starts are costly, and not made by splitting
            return 2
        if k - 1 not in self._ks:  # there is nothing to split
            return min(3 * FRESH_STARTS, affordable)
        is_grown = k > THOROUGH_K and len(self._plan.covariances) > 1
        return 0 if is_grown else min(FRESH_STARTS, affordable)

    def _is_thorough(self, key: Key) -> bool:
        """A factor model is not: its steps are slow, and `tied` finds its partitions for it."""
        is_plain = key.family == self._plain and key.covariance not in FACTOR_MODELS
        return self._is_small and is_plain and (key.k <= THOROUGH_K or key.k - 1 not in self._ks)

    def _is_costly(self, key: Key) -> bool:
        return self._warm.is_wide and storage_of(key.covariance).has_matrices

    def _leader(self, k: int, family: Family | None = None) -> SweepCell | None:
        """The best cell of this K and family, by default the first."""
        keys = (Key(k, name, family or self._plain) for name in self._plan.covariances)
        cells = (cell for key in keys if (cell := self._cells.get(key)) and cell.fit.mixture.k == k)
        return min(cells, key=lambda cell: (not cell.eligible, cell.bic), default=None)

    @property
    def _reach(self) -> float:
        """The BIC beyond which a fit is of no interest."""
        by_bic = self._best is not None and self._plan.criterion == "bic"
        return self._best.bic + OUT_OF_REACH if self._best and by_bic else math.inf

    def _is_contender(self, key: Key) -> bool:
        cell, best = self._cells[key], self._best
        return (
            best is not None
            and cell.eligible
            and self._score(cell) < self._score(best) + OUT_OF_REACH / 2
        )

    def _score(self, cell: SweepCell) -> float:
        return cell.bic if self._plan.criterion == "held_out" else cell.score(self._plan.criterion)

    # Other families

    def _in_other_family(self, k: int, family: Family) -> None:
        """Fit the models that would be within reach if the family gained as much for them as it
        has for any model at this K, or for themselves at a smaller one.
        """
        plain = {
            name: cell
            for name in self._plan.covariances
            if (cell := self._cells.get(Key(k, name, self._plain)))
        }
        ranked = sorted(plain, key=lambda name: (not plain[name].eligible, plain[name].bic))
        leads = [name for name in ranked if not self._is_costly(Key(k, name, family))][:1]
        if not self._warm.is_wide:
            leads += [name for name in self._leads(k, ranked) if self._is_small or name == "tied"]
        most = 0.0
        for name in dict.fromkeys([*leads, *ranked]):
            key = Key(k, name, family)
            hope = max(most, self._gain(key._replace(k=k - 1)))
            if name in leads or plain[name].bic - hope < self._reach:
                self._first_fit(key, 4 if name in leads[:1] and self._fresh_starts(k) else 0)
            most = max(most, self._gain(key))
        self._exchange(k, family)

    def _gain(self, key: Key) -> float:
        """What its family saves of the first one's -2 ln L, or 0 if that is not known."""
        own, plain = self._cells.get(key), self._cells.get(key._replace(family=self._plain))
        return plain.deviance - own.deviance if own and plain and own.eligible else 0.0

    def _in_between(self, k: int, family: Family) -> None:
        """A special case of the last family fits no better, and can save only its penalty."""
        for name in self._plan.covariances:
            key = Key(k, name, family)
            if general := self._cells.get(key._replace(family=self._families[-1])):
                start = self._warm.in_family(general.fit.mixture, family)
                saved = (general.parameters - start.parameter_count) * math.log(self._size)
                if general.bic - saved < self._reach - OUT_OF_REACH / 2:
                    self._from_cells(key, self._siblings(key))

    def _siblings(self, key: Key) -> list[SweepCell]:
        others = (
            self._cells.get(key._replace(family=f)) for f in self._families if f != key.family
        )
        return [cell for cell in others if cell]

    def _has_gross_outliers(self) -> bool:
        """Whether the winner, as Gaussians, gives a row far less density than noise would."""
        if self._best is None or self._plain.noise:
            return False
        plain = self._warm.in_family(self._best.fit.mixture, self._plain)
        noise_density = -np.log(self._profile.widths).sum() - math.log(self._size)
        least = np.nanmin(scoring.log_density(plain, self._profile.data.points))
        # Few rows fill their own box too well, so they must also pay BIC's price for its ends.
        is_few = self._size < VALUES_PER_PARAMETER * 2 * plain.d
        return bool(least < noise_density - (plain.d if is_few else 1) * math.log(self._size))

    # Starts from other cells

    def _first_fit(self, key: Key, fresh: int) -> None:
        if key in self._cells:
            return
        k, _, family = key
        starts: list[Mixture] = []
        if self._is_em and k > 1:
            thorough, offers = self._is_thorough(key), self._offers(key)
            before = self._cells.get(key._replace(k=k - 1))
            is_near = thorough or not offers or offers[0][0] < self._reach
            is_hopeless = offers and offers[0][0] > self._reach + GAIN_PER_ROW * self._size
            if is_hopeless and self._is_costly(key) and self._plan.choosing and not fresh:
                return
            starts = [start for _, start in offers[: 4 if thorough else 1 + is_near]]
            if before and before.fit.mixture.k == k - 1 and (is_near or before.bic < self._reach):
                is_lead = before is self._leader(k - 1, family)
                starts += self._warm.splits(
                    before.fit.mixture, (8 if self._is_small else 4) if is_lead else 2
                )
        for cell in self._siblings(key):
            self._used.add((key, cell))
            starts.append(self._warm.in_family(cell.fit.mixture, family))
        self._fit(key, starts, 0 if k == 1 and starts else fresh or int(not starts))
        if not self._profile.data.d and k > 1 and key in self._cells:
            self._fit(key, [self._warm.loosened(self._cells[key].fit.mixture)])

    def _offers(self, key: Key) -> list[tuple[float, Mixture]]:
        """A start from the partitions that the cell has not seen, after its BIC; the best first."""
        known = self._partitions[key.k, key.family]
        new, self._offered[key] = known[self._offered[key] :], len(known)
        if not self._is_thorough(key):  # the best, and the last, which is of the most similar model
            new = sorted(new[:-1], key=lambda each: each.bic)[:2] + new[-1:]
        if self._is_costly(key):
            new = sorted(new, key=lambda each: each.bic)[:1]
        offers = []
        for partition in new:
            if partition.mixture.covariance_type != key.covariance:
                with suppress(SingularCovariance):
                    start = self._warm.from_partition(partition, key.covariance)
                    offers.append((self._warm.bic(start), start))
        return sorted(offers, key=lambda offer: offer[0])

    def _exchange(self, k: int, family: Family) -> None:
        """Offer each model the partitions that were found after its own fit."""
        for name in self._plan.covariances:
            key = Key(k, name, family)
            if (cell := self._cells.get(key)) and (offers := self._offers(key)):
                is_near = self._is_thorough(key) or cell.bic < self._reach
                bar = self._warm.bic(cell.fit.mixture) + (OUT_OF_REACH if is_near else 0)
                if offers[0][0] < bar or (is_near and not cell.eligible):
                    self._fit(key, [start for _, start in offers[: 1 + is_near]])

    def _from_neighbors(self, k: int, family: Family) -> None:
        """Start the best model of this K from the best fits of K - 1, of K + 1 and of its kin."""
        if k > 1 and (own := self._leader(k, family)):
            key = Key(k, own.covariance, family)
            near = (self._leader(k - 1, family), self._leader(k + 1, family), *self._siblings(key))
            self._from_cells(key, [cell for cell in near if cell])
            self._exchange(k, family)

    def _from_cells(self, key: Key, cells: Sequence[SweepCell]) -> None:
        starts: list[Mixture] = []
        for cell in cells:
            if (key, cell) not in self._used:
                self._used.add((key, cell))
                mixture = self._warm.in_family(cell.fit.mixture, key.family)
                if cell.k < key.k:
                    made = self._warm.splits(mixture, cell.k)
                else:
                    made = self._warm.removals(mixture, 4) if cell.k > key.k else [mixture]
                starts += [start.as_type(key.covariance) for start in made]
        if starts:
            self._fit(key, starts)

    def _finish_curve(self) -> None:
        """A report prints the winning model at every K, so none may be absent or stopped early."""
        best = self._best
        if best is None or not self._profile.strict or not self._is_em:
            return
        if best.fit.stop_reason == "limit":
            self._fit(Key(best.k, best.covariance, best.family), [best.fit.mixture], exact=True)
        for k in sorted({key.k for key in self._cells}):
            key = Key(k, best.covariance, best.family)
            if best.covariance in self._models(k):
                self._first_fit(key, 0)
            if (cell := self._cells.get(key)) and cell.eligible and cell.bic > self._reach:
                self._fit(key, [cell.fit.mixture], exact=True)

    def _climb_again(self) -> None:
        """Warm starts begin near the top. So that the winner's history shows how EM finds it, it
        is replaced by a run from a rough start, if one reaches the same likelihood.
        """
        best = self._best
        if best is None or best.k == 1 or not self._is_em:
            return
        key = next(key for key, cell in self._cells.items() if cell is best)
        for start in self._warm.rough(best.fit.mixture):
            cell = self._fitted(key, [start], 0, self._is_exact)
            if cell and cell.eligible and abs(cell.bic - best.bic) < SAME_BIC:
                cell = replace(cell, fit=replace(cell.fit, is_rerun=True), held_out=best.held_out)
                self._cells[key] = self._best = self._completed(cell, WINNER_NUMBERS)
                return

    def _cross_validate(self) -> None:
        for key, cell in self._cells.items():
            if cell.held_out is None:
                self._task.report(1.0, f"Cross-validating K = {cell.k}")
                score = held_out_deviance(
                    self._profile, cell.fit, self._settings, self._task.quiet()
                )
                if self._task.stopping:
                    return
                self._cells[key] = replace(cell, held_out=score * self._size)
                self._task.publish(self._sweep())

    # One cell

    def _fit(
        self, key: Key, starts: Sequence[Mixture], fresh: int = 0, exact: bool = False
    ) -> None:
        """Keep the fit from these starts and so many fresh ones, if it beats the cell's last."""
        new, old = self._fitted(key, starts, fresh, exact or self._is_exact), self._cells.get(key)
        if new and (
            not old or (not new.eligible, new.bic) < (not old.eligible, old.bic - SAME_BIC)
        ):
            replay = CONTENDER_NUMBERS if new.bic < self._reach else REPLAY_NUMBERS
            self._keep(key, self._completed(new, replay))
            self._task.publish(self._sweep())

    def _fitted(
        self, key: Key, starts: Sequence[Mixture], fresh: int, exact: bool = False
    ) -> SweepCell | None:
        """Unless it is `exact`, a fit that is out of reach stops early."""
        (k, name, family), profile, task = key, self._profile, self._task.quiet()
        if task.stopping and self._cells:
            raise _Stopped
        exact |= not profile.strict or (self._is_thorough(key) and not self._plan.choosing)
        limit, rival = self._settings.max_iterations, math.inf if exact else self._reach
        if self._is_costly(key) and self._plan.choosing and not exact:
            limit = min(limit, COSTLY_ITERATIONS)
        settings = replace(self._settings, restarts=fresh, max_iterations=limit)
        try:
            runs = run_starts(profile, k, name, settings, task, starts, family, rival)
            fit = runs.finish()
        except SingularCovariance:
            if not self._cells:
                raise
            return None
        if fit.stop_reason == "stopped" and self._cells:  # a fit that was cut short would mislead
            raise _Stopped
        entropy = profile.data.score(fit.mixture)[1] if runs.entropy is None else runs.entropy
        return SweepCell(k, fit, self._size, entropy, flaw=profile.flaw(fit.mixture))

    def _completed(self, cell: SweepCell, replay: int) -> SweepCell:
        """As it is kept: with its relative entropy, and a replay of at most so many numbers."""
        entropy = relative_entropy(cell.fit.mixture, self._profile.rows)
        return replace(cell, fit=thinned(cell.fit, replay), relative_entropy=entropy)

    def _keep(self, key: Key, cell: SweepCell) -> None:
        old, self._cells[key] = self._cells.get(key), cell
        self._ks.add(key.k)
        if old is not None and old is self._best:  # by ICL, a likelier fit may score worse
            self._best = min((c for c in self._cells.values() if c.eligible), key=self._score)
        elif cell.eligible and (not self._best or self._score(cell) < self._score(self._best)):
            self._best = cell
        mixture, known = cell.fit.mixture, self._partitions[key.k, key.family]
        is_shared = self._is_em and len(self._plan.covariances) > 1
        if is_shared and mixture.k == key.k > 1 and not cell.fit.collapsed:
            known += filter(None, [self._warm.new_partition(mixture, cell.bic, known)])
