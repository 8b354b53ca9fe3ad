"""What a fit learns of the data before it starts: its scale, and a sample to try starts on."""

import math
import operator
from functools import cached_property

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.adequacy import flaw
from gmmstudio.mixture.family import PowerTransform
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.rounding import SAMPLE_ROWS, Rounding, rounding_of
from gmmstudio.support.arrays import Floats, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.words import counted

# A feature's spread comes from the spans between this many quantiles, each counted as at most
# this many times the median span.
QUANTILES, WIDEST_SPAN = 24, 20


class TooFewPoints(InputError):
    """The data cannot fill K components."""

    def __init__(self, distinct: int, k: int, noun: str = "point") -> None:
        super().__init__(
            f"The data has only {counted(distinct, f'distinct {noun}')}, "
            f"too few for {k} classes. Choose a K of {distinct} or less."
        )
        self.distinct, self.k, self.noun = distinct, k, noun

    def __reduce__(self) -> tuple[type["TooFewPoints"], tuple[int, int, str]]:
        return TooFewPoints, (self.distinct, self.k, self.noun)


class DataProfile:
    """Made once for a dataset, and shared by all the fits to it.

    `floor` (d,) is the least variance of a component, in any direction; 0 is no bound.
    `independent` points are rows, as of a table, and not neighboring pixels or frames: their fits
    also start from sphered data. `strict` ones are too, and a degenerate fit loses to any other.
    """

    def __init__(
        self,
        data: Dataset,
        seed: int,
        floor: Floats | None = None,
        *,
        independent: bool = False,
        strict: bool = False,
    ) -> None:
        self.data, self._seed, self.floor = data, seed, floor
        self.independent, self.strict = independent or strict, strict
        self._samples: dict[int, Dataset] = {}
        self.rows = data
        """An even sample, from which scales are taken."""
        if (size := len(data.points)) > SAMPLE_ROWS:
            self.rows = data.take(even_sample(size, SAMPLE_ROWS, seed))

    @cached_property
    def _spread_or_zero(self) -> Floats:
        spread = np.array([_typical_spread(column) for column in self.rows.measurements.T])
        for feature in np.flatnonzero(spread == 0) if self.rows is not self.data else ():
            spread[feature] = _typical_spread(self.data.points[:, feature])
        return spread

    @cached_property
    def spread(self) -> Floats:
        """(d,): a scale that no outlier or far cluster inflates; 1 if constant."""
        return np.where(self.varies, self._spread_or_zero, 1.0)

    @cached_property
    def varies(self) -> np.typing.NDArray[np.bool_]:
        return self._spread_or_zero > 0

    @cached_property
    def widths(self) -> Floats:
        """(d,): the sides of the box that holds the data."""
        points = self.data.measurements
        widths = np.nanmax(points, 0) - np.nanmin(points, 0)
        if self.strict:  # five answers take up five steps, and not four
            widths = widths + self.rounding.steps * self.rounding.ratings
        return np.asarray(np.maximum(widths, self.spread))

    @cached_property
    def rounding(self) -> Rounding:
        return rounding_of(self.data.measurements)

    @cached_property
    def identity(self) -> PowerTransform:
        """Where the powers start. A column with a heap has none, which would only crowd it."""
        heaped = np.isin(np.arange(self.data.d), list(self.rounding.heaps))
        return PowerTransform.identity(self.data.measurements, self.data.weights, heaped)

    def flaw(self, mixture: Mixture) -> str:
        """Why this fit is degenerate, or ""."""
        return flaw(self.data.size, self.rounding, mixture) if self.strict else ""

    def sample(self, size: int, k: int) -> Dataset:
        """About `size` weighted rows that stand for all, at least `k` of them distinct."""
        sample = self.data
        if len(sample.points) > 2 * size:
            if size not in self._samples:
                self._samples[size] = self._draw(size)
            sample = self._samples[size]
        first_values = {value for value in sample.points[: 8 * k, 0].tolist() if value == value}
        if len(first_values) > k or len(_distinct_rows(sample)[0]) >= k:  # the first test is quick
            return sample
        rows, weights = self._distinct
        if len(rows) < k:
            raise TooFewPoints(len(rows), k)
        return self.data.take(rows, weights)

    @cached_property
    def _distinct(self) -> tuple[np.typing.NDArray[np.intp], Floats]:
        return _distinct_rows(self.data)

    @cached_property
    def _importance(self) -> Floats:
        """Half by weight and half by distance, so that outliers and rare clusters are drawn."""
        center = Mixture.around(self.data.origin[None], self.spread**2, "diag")
        distance = scoring.log_density(center, self.data.measurements)
        np.subtract(distance.max(), distance, out=distance)
        distance += np.average(distance, weights=self.data.weights) or 1.0
        return distance

    def _draw(self, size: int) -> Dataset:
        weights = self.data.weights
        running = np.cumsum(self._importance if weights is None else self._importance * weights)
        strata = np.arange(size) + np.random.default_rng(self._seed).random(size)
        drawn = np.searchsorted(running[:-1], strata * (running[-1] / size))
        rows, repeats = np.unique(drawn, return_counts=True)
        shares = repeats / self._importance[rows]
        return self.data.take(rows, shares * (self.data.size / shares.sum()))


def _distinct_rows(data: Dataset) -> tuple[np.typing.NDArray[np.intp], Floats]:
    """The first row of each distinct point, and the point's total weight."""
    filled = data.filled() + 0.0  # -0.0 becomes 0.0
    keys = filled.view(f"V{filled[0].nbytes}").ravel()
    _, rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows, np.bincount(inverse, data.weights).astype(np.float64)


def _typical_spread(column: Floats) -> float:
    """The deviation of a Gaussian with about the entropy of the column's distinct values.

    The empty stretches between clusters hardly count, so a feature that separates clusters is not
    shrunk for it, as it is by its standard deviation.
    """
    values = np.sort(column)
    higher = values[1:][values[1:] > values[:-1]]  # the distinct values but the least, and no NaN
    if not (count := min(QUANTILES, len(higher))):
        return 0.0
    marks = higher[np.arange(1, count + 1) * len(higher) // count - 1].tolist()
    spans = sorted(map(operator.sub, marks, [float(values[0]), *marks]))
    widest = WIDEST_SPAN * spans[(count - 1) // 2]
    mean_log = sum([math.log(min(span, widest)) for span in spans]) / count
    return count * math.exp(mean_log) / math.sqrt(2 * math.pi * math.e)
