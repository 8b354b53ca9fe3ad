"""Which models and families to try on independent rows, by the number of their columns."""

from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    FACTOR_MODELS,
    MCLUST_MODELS,
    CovarianceType,
    Distribution,
    Transform,
)

# A matrix for each component takes too long beyond the first number of features, and one for all
# beyond the second.
MOST_FEATURES_OWN, MOST_FEATURES_SHARED = 40, 256
# A factor model is tried where there are this many features for each factor.
FEATURES_PER_FACTOR = 4


def is_affordable(covariance: CovarianceType, d: int) -> bool:
    storage = storage_of(covariance)
    most = MOST_FEATURES_SHARED if storage.is_shared else MOST_FEATURES_OWN
    return d <= most or not storage.has_matrices


def models_for(d: int, *, factors: bool) -> tuple[CovarianceType, ...]:
    """mclust's models that are affordable for d features, with the factor models where
    the others are not, or if asked wherever they pay.
    """
    if d == 1:
        return ("tied", "full")
    names = list(MCLUST_MODELS)
    if d > 2 and (factors or d > MOST_FEATURES_OWN):
        names += [n for n in FACTOR_MODELS if n == "P1" or int(n[1:]) * FEATURES_PER_FACTOR <= d]
    return tuple(name for name in names if is_affordable(name, d))


def families_for(
    distribution: Distribution | None, transform: Transform | None, noise: bool = False
) -> tuple[Family, ...]:
    """All that are allowed, where None allows any; the plainest first."""
    distributions: list[Distribution] = [distribution] if distribution else ["gaussian", "t"]
    transforms: list[Transform] = [transform] if transform else ["none", "power"]
    return tuple(Family(noise, each, other) for other in transforms for each in distributions)
