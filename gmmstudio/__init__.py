"""GMM Studio: fast Gaussian mixtures for images, speech and tables."""

from importlib import import_module

__version__ = "0.1.0"

# Imported on first use, so that `gmmstudio --help` loads neither numba nor scikit-learn.
_PUBLIC = {"GaussianMixture": "gmmstudio.mixture.estimator"}


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
