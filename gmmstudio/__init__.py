"""GMM Studio: fast Gaussian mixtures for images, speech and tables."""

from importlib import import_module
from typing import TYPE_CHECKING

from gmmstudio.support.errors import GmmStudioError, InputError

__version__ = "0.4.0"
__all__ = [
    "GaussianMixture",
    "GmmStudioError",
    "InputError",
    "Result",
    "SavedModel",
    "compare",
    "fit",
    "load",
    "sweep",
]

if TYPE_CHECKING:
    from gmmstudio.mixture.estimator import GaussianMixture
    from gmmstudio.workflow.api import compare, fit, load, sweep
    from gmmstudio.workflow.saved_model import Result, SavedModel
else:
    # Imported on first use, so that `gmmstudio --help` loads neither numba nor scikit-learn.
    _HOMES = {
        "GaussianMixture": "gmmstudio.mixture.estimator",
        **dict.fromkeys(("compare", "fit", "load", "sweep"), "gmmstudio.workflow.api"),
        **dict.fromkeys(("Result", "SavedModel"), "gmmstudio.workflow.saved_model"),
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
