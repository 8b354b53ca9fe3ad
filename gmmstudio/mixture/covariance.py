"""The covariance models, and the four shapes in which they are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from gmmstudio.mixture import constraints
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TITLES,
    FACTOR_MODELS,
    MCLUST_CODES,
    CovarianceType,
    code_of,
    covariance_named,
)
from gmmstudio.support.arrays import Floats

# np.diag takes longer than a small fit's whole pass.
_identity: Callable[[int], Floats] = lru_cache(4)(np.eye)


@dataclass(frozen=True, eq=False)
class Storage:
    """An array's shape, as in scikit-learn. It is all that the kernel knows of a model."""

    plain: CovarianceType
    """The model that has this shape and no other constraint."""
    has_matrices: bool = False
    is_shared: bool = False
    """One covariance serves all components."""
    is_round: bool = False
    """One variance serves all features."""

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        one = (d, d) if self.has_matrices else () if self.is_round else (d,)
        return one if self.is_shared else (k, *one)

    def diagonal(self, variances: Floats) -> Floats:
        """(d,) variances as one covariance."""
        if self.has_matrices:
            return _identity(len(variances)) * variances
        return np.asarray(sum(variances.tolist()) / len(variances)) if self.is_round else variances

    def from_matrices(self, matrices: Floats, weights: Floats) -> Floats:
        """The covariances that are closest to these (K, d, d) matrices."""
        if self.is_shared:
            return np.asarray(np.einsum("k,kij->ij", weights / sum(weights.tolist()), matrices))
        if self.has_matrices:
            return matrices
        variances = np.diagonal(matrices, axis1=1, axis2=2)
        return np.asarray(variances.mean(axis=1)) if self.is_round else variances.copy()


FULL = Storage("full", has_matrices=True)
TIED = Storage("tied", has_matrices=True, is_shared=True)
DIAGONAL = Storage("diag")
SPHERICAL = Storage("spherical", is_round=True)


@dataclass(frozen=True, eq=False)
class CovarianceModel:
    storage: Storage
    shared_parameters: Callable[[int], int]
    """Those of all components together, in d dimensions."""
    own_parameters: Callable[[int], int]
    """Those of each component."""
    constrained: Callable[[Floats, Floats, Floats | None], Floats] | None = None
    """The M-step: the likeliest covariances that the model allows, from the free ones, the weights
    and, where it has to iterate, the covariances of the step before."""

    def parameter_count(self, k: int, d: int) -> int:
        return self.shared_parameters(d) + k * self.own_parameters(d)


def _eigen_model(code: str, storage: Storage) -> CovarianceModel:
    """The letters stand for size, shape and tilt: Equal, Varying, or the Identity."""

    @cache
    def count(letter: str, d: int) -> int:
        parts = zip(code, (1, d - 1, d * (d - 1) // 2), strict=True)
        return sum(size for each, size in parts if each == letter)

    step = None if storage.plain == MCLUST_CODES.get(code) else partial(constraints.likeliest, code)
    return CovarianceModel(storage, partial(count, "E"), partial(count, "V"), step)


def _factor_model(factors: int) -> CovarianceModel:
    """One covariance for all: that of a few factors, plus a variance for each feature."""

    def count(d: int) -> int:
        used = min(factors, d - 1)
        return min(d + d * used - used * (used - 1) // 2, d * (d + 1) // 2)

    return CovarianceModel(TIED, count, lambda d: 0, partial(constraints.factored, factors))


_STORAGES = {
    SPHERICAL: "EII VII",
    DIAGONAL: "EEI VEI EVI VVI",
    TIED: "EEE",
    FULL: "VEE EVE VVE EEV VEV EVV VVV",
}
COVARIANCE_MODELS: dict[CovarianceType, CovarianceModel] = {
    covariance_named(code): _eigen_model(code, storage)
    for storage, codes in _STORAGES.items()
    for code in codes.split()
} | {name: _factor_model(int(name[1:])) for name in FACTOR_MODELS[1:]}
COVARIANCE_MODELS["P1"] = CovarianceModel(
    TIED, lambda d: d + 1 if d > 1 else 1, lambda d: 0, constraints.round_but_for_one_axis
)


def storage_of(covariance: CovarianceType) -> Storage:
    return COVARIANCE_MODELS[covariance].storage


def shrunk(covariances: Floats, pooled: Floats, shares: Floats) -> Floats:
    """Each component's covariance, drawn toward the pooled one by its share (K,) of the way."""
    return covariances + shares.reshape(-1, *[1] * pooled.ndim) * (pooled - covariances)


def describe(covariance: CovarianceType) -> str:
    """The code, with its meaning in plain words."""
    return f"{code_of(covariance)} ({COVARIANCE_TITLES[covariance]})"
