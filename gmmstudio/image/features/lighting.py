"""Exposure, stain and uneven light: a gain and an offset that match a picture to a painted one.

They are fitted by likelihood, under a mixture of the painted pictures' tones (mean colors and log
noise of small blocks) whose weights are free. Histogram matching would mistake a picture with more
objects for a brighter one, and would find objects in a blank frame.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import to_colors
from gmmstudio.image.numerics import EXTREME, TINY
from gmmstudio.image.spatial.smoothing import softmax
from gmmstudio.mixture.adequacy import ROUNDING_VARIANCE
from gmmstudio.mixture.fit_settings import ROUNDOFF
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.supervised import ClassEM, run_with_state
from gmmstudio.support.arrays import Array

BLOCKS, BLOCK_SIDE = 1000, 5
"""A picture is judged by so many squares of pixels, whatever its size."""
TONES = 8
"""Fixed, so that a new class leaves the lighting as it is."""
TONE_FLOOR = 0.003
"""A share of a color's variance over the pictures."""
NOISE_FLOOR = 0.1
"""A variance, in natural logs."""
STEPS = 12
DEGREES_OF_FREEDOM = 8.0
"""The tones have heavy tails, so that dirt and glare do not set the exposure."""
OWN_SHARES = 0.5
"""How far a picture's own shares of the tones replace those of the painted pictures."""
FEATURELESS = (0.25, 0.3)
"""The most variance between blocks for that within them, and the most spread of the log noise."""
BLANK_NOISE = 2.0
"""A featureless picture that is so many times smoother than a tone is not of that tone."""
MAX_GAIN = 40.0
MIN_LOCAL_GAIN = 0.2
"""A share of the picture's mean gain."""
# The priors, in nats a block. Where two readings of a picture fit alike, the lesser change wins.
GAIN_COST = 0.2
SHIFT_COST = 0.1
UNEVEN_GAIN_COST, UNEVEN_OFFSET_COST = 2.0, 0.1
_POWERS = ((0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0))
"""The powers of y and x: the gain and the offset are quadratic surfaces."""
_TERMS = len(_POWERS)


class Lighting(NamedTuple):
    """Colors become `gain * (color - level) + offset`. Both are (colors, terms) polynomials."""

    level: Array
    gains: Array
    offsets: Array
    detail_gain: float
    """What brings the picture's fine detail to the strength of the painted pictures'."""

    @property
    def gain(self) -> float:
        return float(self.gains[0, 0])

    def corrected(self, colors: Array, y: Array, x: Array) -> Array:
        """(colors, ...) planes, at places from -1 to 1 that broadcast to a plane's shape."""
        result = np.empty(colors.shape, np.float32)
        for plane, out, level, gains, offsets in zip(colors, result, *self[:3], strict=True):
            np.subtract(plane, np.float32(level), out=out)
            least = np.float32(MIN_LOCAL_GAIN * gains[0])
            out *= _surface(gains, y, x).clip(least, np.float32(np.inf))
            out += _surface(offsets, y, x)
        return result

    def standardized(self, tones: Mixture) -> "Lighting":
        """Going on to colors whose mean is 0, and whose spread is 1, in the painted pictures."""
        center, spread = (each[:-1, None] for each in _center_and_spread(tones))
        offsets = self.offsets - center * np.eye(1, _TERMS)
        return self._replace(gains=self.gains / spread, offsets=offsets / spread)


def unchanged(colors: int) -> Lighting:
    flat = np.tile(np.eye(1, _TERMS), (colors, 1))
    return Lighting(np.zeros(colors), flat, 0 * flat, 1.0)


class Blocks(NamedTuple):
    tones: Array
    """(colors + 1, n): each block's mean colors, and the log of its pixels' deviation."""
    y: Array
    x: Array

    @property
    def terms(self) -> Array:
        return np.array([_power(self.y, i) * _power(self.x, j) for i, j in _POWERS], np.float64)

    @property
    def trend(self) -> Array:
        """(colors + 1, terms): the surface that is nearest to each tone."""
        terms = self.terms
        return np.linalg.solve(terms @ terms.T + 1e-3 * np.eye(_TERMS), terms @ self.tones.T).T

    @property
    def is_featureless(self) -> bool:
        """Whether it is one noise throughout, which says nothing of the exposure."""
        if not len(self.y):
            return True
        *colors, noise = (self.tones - self.trend @ self.terms).var(axis=1)
        within = np.exp(2 * self.tones[-1]).mean()
        return bool(max(colors) < FEATURELESS[0] * within and noise < FEATURELESS[1] ** 2)


def centered(places: Array, size: int) -> Array:
    """Pixel coordinates, from -1 to 1 across the picture."""
    return np.asarray((2 * places + 1) / size - 1, np.float32)


def blocks_of(picture: Picture, color_axes: Array) -> Blocks:
    def make() -> Blocks:
        height, width = picture.shape
        rows, columns = np.divmod(picture.sample_positions(BLOCKS), width)
        down, across = np.indices((BLOCK_SIDE, BLOCK_SIDE)).reshape(2, -1, 1) - BLOCK_SIDE // 2
        positions = picture.positions(rows + down, columns + across)
        if (alpha := picture.source.page(picture.page).alpha) is not None:
            positions = np.where(alpha.ravel()[positions] > 0, positions, rows * width + columns)
        colors = to_colors(picture.features_at(positions.ravel()), color_axes)
        colors = colors.reshape(*positions.shape, color_axes.shape[1])
        variances = colors.var(axis=0)[:, : 1 if picture.scale.lab else None].mean(axis=1)
        noise = np.log(variances + ROUNDING_VARIANCE * picture.scale.step**2) / 2
        tones = np.vstack([colors.mean(axis=0).T, noise], dtype=np.float64)
        return Blocks(tones, centered(rows, height), centered(columns, width))

    return picture.memo(("blocks", color_axes.tobytes()), make)


def _center_and_spread(tones: Mixture) -> tuple[Array, Array]:
    center = tones.weights @ tones.means
    return center, np.sqrt(tones.weights @ (tones.variances() + (tones.means - center) ** 2))


def lighting_of(picture: Picture, color_axes: Array, tones: Mixture) -> Lighting:
    blocks = blocks_of(picture, color_axes)
    return picture.memo(("lighting", tones), lambda: fit_lighting(blocks, tones))


def fit_lighting(blocks: Blocks, tones: Mixture) -> Lighting:
    """The best of EM from several starts. A featureless picture is only leveled."""
    if not len(blocks.y):
        return unchanged(tones.d - 1)
    if blocks.is_featureless:
        level, trend = blocks.tones[:-1].mean(axis=1), blocks.trend[:-1]
        offsets = np.column_stack([trend[:, 0], -trend[:, 1:]])
        return unchanged(len(level))._replace(level=level, offsets=offsets)
    center, spread = _center_and_spread(tones)
    means, variances = (tones.means - center) / spread, tones.variances() / spread**2
    level, terms = blocks.tones.mean(axis=1), blocks.terms
    values, unmoved = (blocks.tones - level[:, None]) / spread[:, None], (level - center) / spread
    design = np.concatenate([values[:, None] * terms, np.tile(terms, (tones.d, 1, 1))], axis=1)
    # From here on, arrays lead with the start, and tones are in units of their spread.
    factors = _starts(values, unmoved, means, blocks.trend / spread[:, None], terms)
    weights = np.tile(tones.weights, (len(factors), 1))
    for _ in range(STEPS):
        lit = (factors[:, :, None] @ design)[:, :, 0]
        shares, robust, likelihood = _expect(lit, weights, means, variances)
        weights = OWN_SHARES * shares.mean(axis=2) + (1 - OWN_SHARES) * tones.weights
        precision, pull = (1 / variances).T @ robust, (means / variances).T @ robust
        shift_cost = SHIFT_COST * np.log1p((factors[..., _TERMS] - unmoved) ** 2)
        factors, prior = _newton_step(factors, design, pull - precision * lit, precision)
    best = factors[(likelihood + (prior - shift_cost).sum(axis=1)).argmax()]
    offsets = best[:, _TERMS:] * spread[:, None]
    offsets[:, 0] += center
    detail_gain = float(np.exp(offsets[-1, 0] - level[-1]))
    return Lighting(level[:-1], best[:-1, :_TERMS], offsets[:-1], detail_gain)


def looks_blank(blocks: Blocks, tones: Mixture) -> bool:
    """Whether it is featureless, and neither as bright nor as grainy as any of the tones."""
    if not (len(blocks.y) and blocks.is_featureless):
        return False
    level, spread = np.median(blocks.tones, axis=1), _center_and_spread(tones)[1]
    apart = (np.abs(tones.means - level) / spread)[:, :-1].max(axis=1)
    return not ((apart < 1) & (tones.means[:, -1] - level[-1] < np.log(BLANK_NOISE))).any()


def _starts(values: Array, unmoved: Array, means: Array, trend: Array, terms: Array) -> Array:
    """(starts, tones, gain's and offset's terms), for the picture as it is and leveled.

    They match the nearest tone, the mean and the spread, and the darkest and brightest tones.
    """
    starts = []
    slopes = np.zeros((2, len(values), _TERMS))
    slopes[1, :-1, 1:] = -trend[:-1, 1:]
    for slope in slopes:
        flat = values + slope @ terms
        low, middle, high = np.quantile(flat, [EXTREME, 0.5, 1 - EXTREME], axis=1)
        nearest = means[((means - middle - unmoved) ** 2).sum(axis=1).argmin()]
        darkest, brightest = means.min(axis=0), means.max(axis=0)
        for ours, wanted, place, target in (
            (1, 1, middle, nearest),
            (flat.std(axis=1), 1, 0, 0),
            (high - low, brightest - darkest, (low + high) / 2, (darkest + brightest) / 2),
        ):
            start = np.zeros((len(values), 2 * _TERMS))
            start[:, 0] = np.clip(wanted / np.maximum(ours, TINY), 1 / MAX_GAIN, MAX_GAIN)
            start[-1, 0] = 1
            start[:, _TERMS:] = slope * start[:, :1]
            start[:, _TERMS] = target - start[:, 0] * place
            starts.append(start)
    return np.array(starts)


def _newton_step(
    factors: Array, design: Array, pull: Array, precision: Array
) -> tuple[Array, Array]:
    """The next factors, and the log of the present ones' prior and Jacobian for each tone.

    Without the Jacobian, which is the gain, every picture would shrink onto one tone.
    """
    terms, count, gain = design[0, _TERMS:], design.shape[2], factors[..., 0]
    local = np.maximum(factors[..., :_TERMS] @ terms, MIN_LOCAL_GAIN * gain[..., None])
    costs = np.zeros_like(factors)
    costs[..., 1:_TERMS] = UNEVEN_GAIN_COST / gain[..., None] ** 2
    costs[..., _TERMS + 1 :] = UNEVEN_OFFSET_COST
    slope = (design @ pull[..., None])[..., 0] / count - costs * factors
    slope[..., :_TERMS] += (1 / local) @ terms.T / count
    slope[..., 0] -= GAIN_COST * np.tanh(5 * np.log(gain)) / gain
    curvature = (design * precision[:, :, None]) @ design.swapaxes(1, 2) / count
    curvature[..., :_TERMS, :_TERMS] += (terms / local[:, :, None] ** 2) @ terms.T / count
    curvature += (costs + ROUNDOFF)[..., None] * np.eye(2 * _TERMS)
    # The log of the noise has one offset, and nothing else.
    curvature[:, -1] += np.diag((np.arange(2 * _TERMS) != _TERMS) / ROUNDOFF)
    after = factors + np.linalg.solve(curvature, slope[..., None])[..., 0]
    after[..., 0] = after[..., 0].clip(gain / 2).clip(1 / MAX_GAIN, MAX_GAIN)
    cost = (costs * factors**2).sum(axis=2) / 2 + GAIN_COST * abs(np.log(gain))
    return after, np.log(local).mean(axis=2) - cost


def _expect(lit: Array, weights: Array, means: Array, variances: Array) -> tuple[Array, ...]:
    """Responsibilities (starts, K, n), those times Student-t weights, and the log-likelihoods."""
    distances = (1 / variances) @ lit**2 - 2 * (means / variances) @ lit
    distances += (means**2 / variances).sum(axis=1)[:, None] + DEGREES_OF_FREEDOM
    power = DEGREES_OF_FREEDOM + means.shape[1]
    heights = np.log(weights) - np.log(variances).sum(axis=1) / 2
    scores = heights[..., None] - power / 2 * np.log(distances)
    shares = softmax(scores.swapaxes(0, 1)).swapaxes(0, 1)
    likelihood = (scores.max(axis=1) - np.log(shares.max(axis=1))).mean(axis=1)
    return shares, shares * power / distances, likelihood


def learn_tones(pictures: Sequence[Blocks]) -> Mixture:
    sample = np.hstack([blocks.tones for blocks in pictures])
    ridge = np.append(TONE_FLOOR * (sample[:-1].var(axis=1) + 1), NOISE_FLOOR)
    em, data = ClassEM("diag", ridge), [Dataset(np.ascontiguousarray(sample.T))]
    return run_with_state(em.steps(em.start(data, TONES), data), sample.shape[1], STEPS)[1].mixture


def _power(places: Array, power: int) -> Array:
    """Legendre's polynomials, whose mean over the picture is 0 but for the first."""
    return np.asarray(places**power - np.float32(power == 2) / 3)


def _surface(factors: Array, y: Array, x: Array) -> Array:
    flat, across, down, twist, bow_x, bow_y = factors.astype(np.float32)
    by_y = flat + down * y + bow_y * _power(y, 2), across + twist * y, np.full_like(y, bow_x)
    by_x = np.ones_like(x), x, _power(x, 2)
    if y.ndim == 2 and y.shape[1] == 1:  # a column and a row make a plane in one pass
        return np.asarray(np.hstack(by_y) @ np.vstack(by_x))
    return np.asarray(sum(map(np.multiply, by_y, by_x)))
