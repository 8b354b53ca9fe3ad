"""How to fit, as a plain value. It loads no numpy, so that `--help` is quick."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, structs

from gmmstudio.support.declarations import Shown
from gmmstudio.support.errors import InputError

MAX_COMPONENTS = 1024
MOST_AUTO_K = 50  # where a search for K ends, if the criterion has not turned
MAX_FEATURES = 1024
MAX_RESTARTS = 10_000  # each keeps its history
DEFAULT_TOLERANCE = 1e-5
TINY = 1e-300  # keeps what may be 0 fit for a division or a log
ROUNDOFF = 1e-9  # what arithmetic may have added to a number of about 1
NEGLIGIBLE = 1e-12  # a share that changes no result

MclustModel = Literal[
    "EII", "spherical", "EEI", "VEI", "EVI", "diag",
    "tied", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "full",
]  # fmt: skip
FactorModel = Literal["P1", "F1", "F2", "F4", "F8"]
CovarianceType = Literal[MclustModel, FactorModel]
"""The name of one of `covariance.COVARIANCE_MODELS`."""
COVARIANCE_TYPES: tuple[CovarianceType, ...] = ("full", "tied", "diag", "spherical")
"""scikit-learn's four, which have no constraint but their storage."""
MCLUST_MODELS: tuple[CovarianceType, ...] = get_args(MclustModel)
FACTOR_MODELS: tuple[CovarianceType, ...] = get_args(FactorModel)
MCLUST_CODES: dict[str, CovarianceType] = {
    "VVV": "full",
    "EEE": "tied",
    "VVI": "diag",
    "VII": "spherical",
}
"""mclust's names for scikit-learn's four."""
COVARIANCE_TITLES: dict[CovarianceType, str] = {
    "EII": "round, equal size",
    "spherical": "round, own size",
    "EEI": "equal widths, no tilt",
    "VEI": "equal shape, own size, no tilt",
    "EVI": "own shape, equal size, no tilt",
    "diag": "own widths, no tilt",
    "tied": "equal size, shape and tilt",
    "VEE": "equal shape and tilt, own size",
    "EVE": "equal size and tilt, own shape",
    "VVE": "equal tilt, own size and shape",
    "EEV": "equal size and shape, own tilt",
    "VEV": "equal shape, own size and tilt",
    "EVV": "equal size, own shape and tilt",
    "full": "own size, shape and tilt",
    "P1": "equal, round but for 1 factor",
    "F1": "equal, with 1 factor",
    "F2": "equal, with 2 factors",
    "F4": "equal, with 4 factors",
    "F8": "equal, with 8 factors",
}
Distribution = Literal["gaussian", "t"]
Transform = Literal["none", "power"]
GradientMethod = Literal["gradient", "momentum", "rmsprop", "adam"]
Optimizer = Literal["em", "variational", "kmeans", GradientMethod]
StartMethod = Literal["kmeans", "k-means++", "random"]

Count = Annotated[int, Meta(ge=1)]
NotNegative = Annotated[float, Meta(ge=0)]

_OPTIMIZERS = {
    "em": "EM",
    "variational": "Variational",
    "kmeans": "K-means",
    "gradient": "Gradient",
    "momentum": "Momentum",
    "rmsprop": "RMSprop",
    "adam": "Adam",
}
_STARTS = {"kmeans": "K-means", "k-means++": "Spread points", "random": "Random points"}
_TOLERANCES = {float(f"1e-{power}"): f"1e-{power}" for power in range(2, 11)} | {0.0: "Off"}
_RATES = {(r := step / 10**power): f"{r:g}" for power in range(4) for step in (1, 0.5, 0.2)}


def covariance_named(name: str) -> CovarianceType:
    """The model that has this name, or this code in mclust."""
    known = {str(each): each for each in COVARIANCE_TITLES} | MCLUST_CODES
    if name not in known:
        raise InputError(f"The covariance model must be one of {', '.join(known)}, not {name!r}.")
    return known[name]


def code_of(covariance: CovarianceType) -> str:
    """The name under which a model is shown: mclust's code, also for scikit-learn's four."""
    return next((code for code, name in MCLUST_CODES.items() if name == covariance), covariance)


class FitSettings(Struct, frozen=True, kw_only=True):
    """None leaves a choice to the kind of data, or else to the engine."""

    optimizer: Annotated[
        Optimizer,
        Shown(
            "Optimizer",
            "How to fit. EM suits nearly everything; variational switches off unneeded "
            "components; k-means gives each point to one cluster; the rest descend a gradient.",
            titles=_OPTIMIZERS,
        ),
    ] = "em"
    start: Annotated[StartMethod, Shown("Start", "Where components begin.", titles=_STARTS)] = (
        "kmeans"
    )
    restarts: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_RESTARTS)] | None,
        Shown("Restarts", "How many starts to try. The best is kept."),
    ] = None
    tolerance: Annotated[
        NotNegative | None,
        Shown(
            "Tolerance",
            "Stop when a step gains less log-likelihood than this, per point.",
            titles=_TOLERANCES,
        ),
    ] = None
    parameter_tolerance: Annotated[
        NotNegative,
        Shown(
            "Movement",
            "Stop when no parameter moves by more standard deviations than this.",
            titles=_TOLERANCES,
        ),
    ] = 0.0
    max_iterations: Annotated[Count, Shown("Iterations", "Stop after this many.", step=100)] = 1000
    seed: Annotated[int, Meta(ge=0), Shown("Seed", "The same seed gives the same result.")] = 0
    ridge: Annotated[
        NotNegative | None,
        Shown("Ridge", "Add this to every variance, not a millionth of the within-cluster one."),
    ] = None
    accelerate: Annotated[
        bool,
        Shown(
            "Accelerate EM",
            "Take longer steps where that is safe, and try restarts on a sample. Off: textbook EM.",
        ),
    ] = True
    noise: Annotated[
        bool,
        Shown("Set outliers aside", "Add a uniform component, so that strays drag no class."),
    ] = False
    learning_rate: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Shown(
            "Learning rate", "A gradient step's size. Lower it if a fit diverges.", titles=_RATES
        ),
    ] = None
    batch_size: Annotated[
        Count | None,
        Shown("Mini-batch", "How many points a gradient step looks at.", step=64, unset="All"),
    ] = None

    def with_defaults(self, *, tolerance: float, restarts: int | None = None) -> "FitSettings":
        """With a caller's own choices for what the user left open."""
        tolerance = tolerance if self.tolerance is None else self.tolerance
        return structs.replace(self, tolerance=tolerance, restarts=self.restarts or restarts)

    @property
    def least_gain(self) -> float:
        """The tolerance in force."""
        return DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance

    @property
    def is_accelerated(self) -> bool:
        return self.accelerate and self.least_gain > 0


DEFAULT_SETTINGS = FitSettings()
