"""A mixture as an immutable value."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.categories import Categories
from gmmstudio.mixture.covariance import COVARIANCE_MODELS, Storage, describe, storage_of
from gmmstudio.mixture.family import LEAST_FREEDOM, MOST_FREEDOM, Family, PowerTransform
from gmmstudio.mixture.fit_settings import (
    MAX_COMPONENTS,
    MAX_FEATURES,
    TINY,
    CovarianceType,
    Distribution,
    code_of,
)
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.errors import InputError

_ANGLES = np.linspace(0, 2 * np.pi, 65)
CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class Mixture(msgspec.Struct, frozen=True, eq=False):
    """K Gaussian or Student-t components in d dimensions, and optionally uniform noise.

    `weights` (K,) and `noise_weight` add up to 1; `means` is (K, d). Wherever components are
    numbered, the noise comes last, as number K.

    With a `transform`, means and covariances are on its scale, and with `freedom` the covariances
    are the t's scale matrices: `in_data_units` has the moments of the data itself.

    With `categories`, a point's d measurements are followed by its answers, and d may be 0.
    """

    covariance_type: CovarianceType
    weights: Floats
    means: Floats
    covariances: Floats
    noise_weight: float = 0.0
    noise_widths: Floats | None = None
    """(d,): the sides of the box over which the noise is spread."""
    freedom: float | None = None
    """The degrees of freedom that Student-t components share. None for Gaussians."""
    transform: PowerTransform | None = None
    categories: Categories | None = None

    @staticmethod
    def around(
        centers: Floats, variances: Floats, covariance: CovarianceType, levels: tuple[int, ...] = ()
    ) -> "Mixture":
        """Equal components: the likeliest is the nearest, in units of these (d,) variances.

        With `levels`, the centers end in answers, to which their components lean.
        """
        k, d, storage = len(centers), len(variances), storage_of(covariance)
        covariances = np.full(storage.shape(k, d), storage.diagonal(variances))
        answers = Categories.from_counts(levels, centers[:, d:] + 1) if levels else None
        means = centers[:, :d]
        return Mixture(covariance, np.full(k, 1 / k), means, covariances, categories=answers)

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def d(self) -> int:
        return int(self.means.shape[1])

    @property
    def levels(self) -> tuple[int, ...]:
        """How many answers each categorical column has."""
        return self.categories.levels if self.categories else ()

    @property
    def width(self) -> int:
        """A point's length: its measurements, and an indicator for each answer."""
        return self.d + sum(self.levels)

    @property
    def has_noise(self) -> bool:
        return self.noise_weight > 0

    @property
    def family(self) -> Family:
        distribution: Distribution = "gaussian" if self.freedom is None else "t"
        return Family(self.has_noise, distribution, "none" if self.transform is None else "power")

    @property
    def is_gaussian(self) -> bool:
        """Whether the K clusters are Gaussians in the data's own units."""
        return self.freedom is None and self.transform is None

    @property
    def storage(self) -> Storage:
        return COVARIANCE_MODELS[self.covariance_type].storage

    @property
    def has_matrices(self) -> bool:
        return self.storage.has_matrices

    @property
    def all_weights(self) -> Floats:
        """Of the K clusters, and then of the family's extra components."""
        return np.append(self.weights, self.noise_weight) if self.has_noise else self.weights

    @property
    def component_count(self) -> int:
        return self.k + self.has_noise

    @property
    def parameter_count(self) -> int:
        """The p of BIC and AIC."""
        k, d = self.k, self.d
        spread = COVARIANCE_MODELS[self.covariance_type].parameter_count(k, d)
        powers = 0 if self.transform is None else int(self.transform.bends.sum())
        answers = self.categories.parameter_count if self.categories else 0
        return (k - 1) + k * d + spread + self.family.parameter_count + powers + answers

    @property
    def code(self) -> str:
        """mclust's for the covariance model, or LCA where there are only categories."""
        return code_of(self.covariance_type) if self.d else "LCA"

    def describe(self) -> str:
        """The covariance model, and any family but the Gaussian, in words."""
        if not self.d:
            parts = ["latent classes"]
        elif self.k == 1:  # nothing is equal or varies
            parts = [self.code]
        elif self.d == 1:
            parts = [f"{self.code} ({'own' if self.code[0] == 'V' else 'equal'} variance)"]
        else:
            parts = [describe(self.covariance_type)]
        if not self.is_gaussian:
            parts.append(self.family.title)
        if self.has_noise:
            parts.append("with a uniform component")
        return ", ".join(parts)

    def with_weights(self, all_weights: Floats) -> "Mixture":
        noise = float(all_weights[self.k :].sum())
        return replace(self, weights=all_weights[: self.k], noise_weight=noise)

    def without_noise(self) -> "Mixture":
        return replace(self, noise_weight=0.0, noise_widths=None).select(np.arange(self.k))

    def with_matrices(self, matrices: Floats) -> "Mixture":
        """With the covariances of its model that are closest to these (K, d, d) matrices."""
        free = self.storage.from_matrices(matrices, self.weights)
        return replace(self, covariances=free).constrained()

    def constrained(self, previous: "Mixture | None" = None) -> "Mixture":
        """With the likeliest covariances that its model allows, sought from those of `previous`."""
        if (step := COVARIANCE_MODELS[self.covariance_type].constrained) is None:
            return self
        before = previous.covariances if previous else None
        return replace(self, covariances=step(self.covariances, self.weights, before))

    def expected_points(self) -> Floats:
        """(K, width): the means in the data's own units, then each answer's probability."""
        means = self.in_data_units().means
        return np.hstack([means, self.categories.probabilities]) if self.categories else means

    def is_like(self, other: "Mixture") -> bool:
        """Whether they are one fit, even if they were saved and loaded apart."""
        return np.array_equal(self.weights, other.weights) and np.array_equal(
            self.means, other.means
        )

    def variances(self) -> Floats:
        """(K, d): the diagonals of the covariances."""
        own, variances = self.covariances, np.empty(self.means.shape)
        variances[:] = (
            own.diagonal(0, -2, -1) if self.has_matrices else own if own.ndim > 1 else own[:, None]
        )
        return variances

    def matrices(self) -> Floats:
        """(K, d, d): the covariances written out in full."""
        if self.has_matrices:
            return self.covariances * np.ones((self.k, 1, 1))
        return self.variances()[:, :, None] * np.eye(self.d)

    def as_type(self, covariance_type: CovarianceType) -> "Mixture":
        if covariance_type == self.covariance_type:
            return self
        storage = storage_of(covariance_type)
        if not storage.has_matrices:  # with no detour through matrices, which may be huge
            free = self.variances().mean(axis=1) if storage.is_round else self.variances()
            return replace(self, covariance_type=covariance_type, covariances=free).constrained()
        return replace(self, covariance_type=covariance_type).with_matrices(self.matrices())

    def split(self, component: int, halves: "Mixture") -> "Mixture":
        """With two components in the place of one, whose weight they share. The second is last."""
        order, pair = np.append(np.arange(self.k), component), [component, -1]
        weights, means, matrices = self.weights[order], self.means[order], self.matrices()[order]
        weights[pair] *= halves.weights
        means[pair], matrices[pair] = halves.means, halves.matrices()
        categories = self.categories and self.categories.select(order)
        if categories and halves.categories:
            categories.probabilities[pair] = halves.categories.probabilities
        return replace(self, weights=weights, means=means, categories=categories).with_matrices(
            matrices
        )

    def select(self, components: Integers) -> "Mixture":
        """These components in this order, with their weights scaled to the old total."""
        weights = self.weights[components] + TINY  # noise can leave them nothing
        return replace(
            self,
            weights=weights * ((1 - self.noise_weight) / sum(weights.tolist())),
            means=self.means[components],
            covariances=self.covariances
            if self.storage.is_shared
            else self.covariances[components],
            categories=self.categories and self.categories.select(components),
        )

    def project(self, axes: Floats) -> "Mixture":
        """Gaussians with the clusters' moments of `x @ axes.T`, for `axes` of shape (m, width)."""
        measured, answered = axes[:, : self.d], axes[:, self.d :]
        covariances = measured @ self.in_data_units().matrices() @ measured.T
        if self.categories:
            covariances += answered @ self.categories.covariances() @ answered.T
        means = self.expected_points() @ axes.T
        return Mixture("full", self.weights / self.weights.sum(), means, covariances)

    def marginal(self, features: Sequence[int]) -> "Mixture":
        """The clusters' exact distribution over some measurements, or else their `project`ion."""
        kept = list(features)
        if max(kept) >= self.d:
            return self.project(np.eye(self.width)[kept])
        scaled = replace(self, freedom=None, transform=None).project(np.eye(self.width)[kept])
        transform = self.transform and self.transform.select(kept)
        return replace(scaled, freedom=self.freedom, transform=transform)

    def outlines(self, share: float) -> Floats:
        """(K, 65, 2): for two features, a closed curve around this share of each cluster."""
        square = -2 * np.log(1 - share)
        if self.freedom is not None:
            square = self.freedom * np.expm1(square / self.freedom)
        circle = np.sqrt(square) * CIRCLE
        curves = self.means[:, None] + circle @ np.linalg.cholesky(self.matrices()).swapaxes(1, 2)
        return curves if self.transform is None else self.transform.inverse(curves)

    def in_data_units(self) -> "Mixture":
        """Gaussians with each cluster's means and variances in the data's own units.

        Correlations stay those of the transformed scale, which differ little.
        """
        if self.transform is None:
            if self.freedom is None:
                return self
            inflated = self.covariances * (self.freedom / (self.freedom - 2))
            return replace(self, covariances=inflated, freedom=None)
        scales = np.sqrt(self.variances())
        means, variances = self.transform.moments(self.means, scales, self.freedom)
        plain = replace(self, means=means, freedom=None, transform=None)
        if not self.has_matrices:
            return replace(plain, covariance_type="diag", covariances=variances)
        stretch = np.sqrt(variances) / scales
        matrices = self.matrices() * stretch[:, :, None] * stretch[:, None, :]
        return replace(plain, covariance_type="full", covariances=matrices)

    def sample(self, count: int, rng: "np.random.Generator") -> tuple[Floats, Integers]:
        """New points from the clusters, and the component that each came from."""
        components = rng.choice(self.k, size=count, p=self.weights / self.weights.sum())
        points = rng.standard_normal((count, self.d))
        if self.has_matrices:
            for component, factor in enumerate(np.linalg.cholesky(self.matrices())):
                rows = components == component
                points[rows] = points[rows] @ factor.T
        else:
            points *= np.sqrt(self.variances())[components]
        if self.freedom is not None:
            points *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        points += self.means[components]
        if self.transform is not None:
            points = self.transform.inverse(points)
        if self.categories:
            points = np.hstack([points, self.categories.sample(components, rng)])
        return points, components

    def validate(self) -> None:
        """Raise `InputError` unless the parameters describe a distribution."""
        if self.means.ndim != 2 or self.weights.shape != self.means.shape[:1]:
            raise InputError("The mixture needs one weight for each mean.")
        if not (1 <= self.k <= MAX_COMPONENTS and 1 <= self.width <= MAX_FEATURES):
            raise InputError(
                f"A mixture has 1 to {MAX_COMPONENTS} components and 1 to {MAX_FEATURES} features."
            )
        shape = self.storage.shape(self.k, self.d)
        if self.covariances.shape != shape:
            raise InputError(f"The mixture's covariances must have the shape {shape}.")
        widths = np.ones(self.d) if self.noise_widths is None else self.noise_widths
        if self.has_noise and (widths is not self.noise_widths or widths.shape != (self.d,)):
            raise InputError("The mixture's noise needs a width for each feature.")
        arrays = (self.weights, self.means, self.covariances, widths)
        if not all(a.dtype == np.float64 and np.isfinite(a).all() for a in arrays):
            raise InputError("The mixture's parameters must be finite 64-bit numbers.")
        total = self.weights.sum() + self.noise_weight
        if not (self.weights.min() >= 0 and self.noise_weight >= 0 and abs(total - 1) < 1e-6):
            raise InputError("The mixture's weights must be positive and add up to 1.")
        if (widths <= 0).any() or not self._is_positive_definite():
            raise InputError("The mixture's covariances must be symmetric and positive definite.")
        if self.freedom is not None and not LEAST_FREEDOM <= self.freedom <= MOST_FREEDOM:
            raise InputError(
                f"The degrees of freedom must be from {LEAST_FREEDOM:g} to {MOST_FREEDOM:g}."
            )
        if self.transform is not None:
            self.transform.validate(self.d)
        if self.categories is not None:
            self.categories.validate(self.k)

    def _is_positive_definite(self) -> bool:
        if (self.variances() <= 0).any():
            return False
        if not self.has_matrices:
            return True
        deviations = np.sqrt(np.diagonal(self.covariances, axis1=-2, axis2=-1))
        correlations = self.covariances / deviations[..., :, None] / deviations[..., None, :]
        try:
            np.linalg.cholesky(correlations)
        except np.linalg.LinAlgError:
            return False
        return np.allclose(correlations, np.swapaxes(correlations, -1, -2))
