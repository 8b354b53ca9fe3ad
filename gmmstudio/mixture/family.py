"""What a mixture is made of, besides its K means and covariances."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from gmmstudio.mixture.fit_settings import NEGLIGIBLE, ROUNDOFF, TINY, Distribution, Transform
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError

# At 2 degrees of freedom a t has no variance; at the most, it is all but a Gaussian.
LEAST_FREEDOM, MOST_FREEDOM = 2.5, 200.0
LARGEST_POWER = 3.0
# A power times a log stays within this, or the transformed values would lose their digits.
LARGEST_EXPONENT = 20.0
# A column that is not positive is measured from below its least value, by this share of the
# distance from there to its mean.
HEADROOM = 0.1
LEAST_POWER = 1e-5  # it stands for 0, where the transform is the logarithm


class Family(NamedTuple):
    """The components' distribution, a transform of the features, and a uniform one for noise."""

    noise: bool = False
    distribution: Distribution = "gaussian"
    transform: Transform = "none"

    @property
    def title(self) -> str:
        name = "Student-t" if self.distribution == "t" else "Gaussian"
        return f"{name} on power-transformed columns" if self.transform == "power" else name

    @property
    def traits(self) -> list[str]:
        """A word for each way in which it departs from plain Gaussians."""
        has = {
            "t": self.distribution == "t",
            "power": self.transform == "power",
            "outliers": self.noise,
        }
        return [word for word, holds in has.items() if holds]

    @property
    def extra_components(self) -> tuple[str, ...]:
        """The names of the components that follow the K clusters."""
        return ("Noise",) if self.noise else ()

    @property
    def parameter_count(self) -> int:
        """Noise adds its weight and its volume, and a t its freedom. Powers are counted apart."""
        return 2 * self.noise + (self.distribution == "t")


GAUSSIAN = Family()


class PowerTransform(msgspec.Struct, frozen=True, eq=False):
    """Box and Cox's transform of each feature, scaled so that a power of 1 changes nothing.

    y = zero + center (1 + (r^power - 1) / power), where r = (x - zero) / center. Outside the
    range from low to high it goes on as a straight line, so that every number has an image and
    the density integrates to 1. A feature whose range is one value is left alone. All are (d,).
    """

    zeros: Floats
    centers: Floats
    lows: Floats
    highs: Floats
    powers: Floats

    @staticmethod
    def identity(points: Floats, weights: Floats | None, fixed: Array) -> "PowerTransform":
        """For the range of these points. The `fixed` (d,) features will never be transformed."""
        lows, highs = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        weights = np.ones(len(points)) if weights is None else weights

        def mean(values: Floats) -> Floats:
            return np.asarray(weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values)))

        zeros = np.where(lows > 0, 0.0, lows - HEADROOM * mean(points - lows))
        fixed = fixed | (lows == highs) | (zeros >= lows)
        with np.errstate(divide="ignore", invalid="ignore"):
            centers = np.exp(mean(np.log(points - zeros)))
        zeros, centers = np.where(fixed, 0.0, zeros), np.where(fixed, 1.0, centers)
        lows, highs = np.where(fixed, 1.0, lows), np.where(fixed, 1.0, highs)
        return PowerTransform(zeros, centers, lows, highs, np.ones(len(lows)))

    @property
    def bends(self) -> Array:
        """(d,): whether each feature has a power to fit."""
        return self.lows < self.highs

    def limits(self) -> tuple[Floats, Floats]:
        """The least and the largest power of each feature."""
        below, above = np.abs(np.log(self._ratio_range())) + TINY
        largest = np.minimum(LARGEST_POWER, LARGEST_EXPONENT / np.maximum(below, above))
        return np.where(self.bends, -largest, 1.0), np.where(
            self.bends, np.maximum(largest, 1), 1.0
        )

    def table(self) -> Floats:
        """(5, d): as the pass reads it."""
        return np.array(msgspec.structs.astuple(self))

    def select(self, features: Sequence[int]) -> "PowerTransform":
        return PowerTransform(*self.table()[:, features])

    def apply(self, points: Floats) -> Floats:
        return self.zeros + self.centers * self._bent((points - self.zeros) / self.centers)

    def inverse(self, transformed: Floats) -> Floats:
        bent, powers = (transformed - self.zeros) / self.centers, self._nonzero_powers()
        ends = self._ratio_range()
        inside = np.clip(bent, *self._bent(ends))
        ratios = np.clip(np.maximum(1 + powers * (inside - 1), TINY) ** (1 / powers), *ends)
        return self.zeros + self.centers * (ratios + (bent - inside) * ratios ** (1 - powers))

    def slopes(self, points: Floats) -> Floats:
        """The transform's derivative at each value."""
        ratios = np.clip((points - self.zeros) / self.centers, *self._ratio_range())
        return np.asarray(ratios ** (self.powers - 1))

    def moments(
        self, centers: Floats, scales: Floats, freedom: float | None
    ) -> tuple[Floats, Floats]:
        """The means and variances (K, d) in the data's units of transformed components."""
        grid = np.linspace(-1, 1, 201) * (3.0 if freedom is None else 12.0)
        nodes = np.sinh(grid)
        if freedom is None:
            masses = np.cosh(grid) * np.exp(-(nodes**2) / 2)
        else:
            masses = np.cosh(grid) * (1 + nodes**2 / freedom) ** (-(freedom + 1) / 2)
        masses /= masses.sum()
        values = self.inverse(centers[:, None] + scales[:, None] * nodes[:, None])
        # Beyond the data, a steep inverse would let the far tails decide.
        values = np.where(self.bends, np.clip(values, self.lows, self.highs), values)
        means = masses @ values
        values -= means[:, None]
        return means, masses @ values**2 + NEGLIGIBLE * scales**2

    def validate(self, d: int) -> None:
        arrays = msgspec.structs.astuple(self)
        if not all(array.shape == (d,) and np.isfinite(array).all() for array in arrays):
            raise InputError("The mixture's transform needs finite numbers for each feature.")
        if not ((self.zeros < self.lows) & (self.lows <= self.highs) & (self.centers > 0)).all():
            raise InputError("The mixture's transform has a range that is out of order.")
        least, largest = self.limits()
        if not ((least - ROUNDOFF <= self.powers) & (self.powers <= largest + ROUNDOFF)).all():
            raise InputError("The mixture's transform has a power that is too large.")

    def _ratio_range(self) -> Floats:
        return np.asarray((np.array([self.lows, self.highs]) - self.zeros) / self.centers)

    def _nonzero_powers(self) -> Floats:
        return np.where(np.abs(self.powers) > LEAST_POWER, self.powers, LEAST_POWER)

    def _bent(self, ratios: Floats) -> Floats:
        inside, powers = np.clip(ratios, *self._ratio_range()), self._nonzero_powers()
        beyond = (ratios - inside) * inside ** (powers - 1)
        return np.asarray(1 + np.expm1(powers * np.log(inside)) / powers + beyond)
