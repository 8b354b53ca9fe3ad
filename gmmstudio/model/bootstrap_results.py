"""What a bootstrap found, as values and as tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.model import AnyModel, Class
from gmmstudio.support.arrays import Floats
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.words import counted, listed

LEVEL = 0.05
ENOUGH_EXCEEDING = 20
"""A test ends once this many replicates reach its statistic (Besag and Clifford 1991)."""
STABLE = 0.75
"""The mean Jaccard index from which a class is usually called stable."""


@dataclass(frozen=True)
class RatioTest:
    """The likelihood-ratio test of K against K + 1, on data simulated from the fit with K."""

    k: int
    statistic: float
    """Twice the gain in log-likelihood."""
    replicates: int = 0
    exceeding: int = 0

    @property
    def is_settled(self) -> bool:
        return self.exceeding >= ENOUGH_EXCEEDING

    @property
    def p_value(self) -> float:
        if self.is_settled:
            return self.exceeding / self.replicates
        return (self.exceeding + 1) / (self.replicates + 1)

    def sentence(self) -> str:
        verdict = "fits better than" if self.p_value <= LEVEL else "is not shown to beat"
        return f"K = {self.k + 1} {verdict} K = {self.k} (p = {self.p_value:.2g})."


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Tests of K, and each class's intervals and stability."""

    mixture: Mixture
    classes: tuple[Class, ...]
    names: tuple[str, ...]
    tests: tuple[RatioTest, ...]
    estimates: Floats
    """(classes, 1 + width): the weight, then the means and answers. Outliers have no means."""
    resampled: Sequence[Floats]
    """The same for each replicate."""
    overlaps: Sequence[Floats]
    """For each replicate, each class's Jaccard index with its refitted self (Hennig 2007)."""

    @property
    def replicates(self) -> int:
        return len(self.resampled)

    @property
    def intervals(self) -> Floats:
        """(2, classes, 1 + width): the ends of the 95% percentile intervals."""
        return np.quantile(self.resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0, method="weibull")

    @property
    def stability(self) -> Floats:
        """(classes,): the mean Jaccard index, over the replicates that drew the class."""
        return np.asarray(np.ma.masked_invalid(self.overlaps).mean(axis=0).filled(0))

    def suits(self, model: AnyModel) -> bool:
        """Whether it is of this model, whatever the classes are now called."""
        members = [[c.members for c in classes] for classes in (self.classes, model.classes)]
        # By value, since the two are saved and loaded apart.
        return self.mixture.is_like(model.mixture) and members[0] == members[1]

    def renamed(self, model: AnyModel) -> "Bootstrap":
        return replace(self, classes=model.classes)

    def sentences(self) -> list[str]:
        shaky = [c.name for c, s in zip(self.classes, self.stability, strict=True) if s < STABLE]
        stable = f"Not stable: {listed(shaky)}." if shaky else "Every class is stable."
        count = f"From {counted(self.replicates, 'replicate')}."
        nearest = (test for test in self.tests if self.mixture.k - 1 <= test.k <= self.mixture.k)
        return [*(test.sentence() for test in nearest), stable, count]

    def test_table(self) -> Spreadsheet:
        rows = [
            (f"{t.k} against {t.k + 1}", f"{t.statistic:.2f}", f"{t.p_value:.3f}", t.replicates)
            for t in self.tests
        ]
        return Spreadsheet(("K", "likelihood ratio", "p", "replicates"), rows)

    def stability_table(self) -> Spreadsheet:
        pairs = zip(self.classes, self.stability.tolist(), strict=True)
        return Spreadsheet(("class", "stability"), [(c.name, f"{s:.3f}") for c, s in pairs])

    def interval_table(self) -> Spreadsheet:
        values, d = np.stack([self.estimates, *self.intervals], axis=-1), self.mixture.d
        for shares in (values[:, :1], values[:, 1 + d :]):  # one at its bound would read 4e-09
            shares.round(4, out=shares)
        titles = [f"{'mean' if j < d else 'probability'} {n}" for j, n in enumerate(self.names)]
        rows = [
            (each.name, title, *values[place, index].tolist())
            for index, title in enumerate(("weight", *titles))
            for place, each in enumerate(self.classes)
            if np.isfinite(values[place, index, 0])
        ]
        return Spreadsheet(("class", "parameter", "estimate", "2.5%", "97.5%"), rows)

    def table(self) -> Spreadsheet:
        """All three tables as one, for a file."""
        tests = [("", f"p, K = {t.k} against {t.k + 1}", t.p_value, None, None) for t in self.tests]
        pairs = zip(self.classes, self.stability.tolist(), strict=True)
        stable = [(each.name, "stability", value, None, None) for each, value in pairs]
        intervals = self.interval_table()
        return Spreadsheet(intervals.header, [*tests, *stable, *intervals.rows])
