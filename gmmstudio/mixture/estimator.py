"""The engine behind scikit-learn's interface."""

import math
import warnings
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from gmmstudio.mixture import scoring
from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    DEFAULT_SETTINGS,
    DEFAULT_TOLERANCE,
    MOST_AUTO_K,
    Count,
    CovarianceType,
    Distribution,
    FitSettings,
    NotNegative,
    Optimizer,
    StartMethod,
    Transform,
    covariance_named,
)
from gmmstudio.mixture.moments import Dataset, checked_weights
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.results import Fit
from gmmstudio.mixture.rounding import rating_floor
from gmmstudio.mixture.search.fit import check_start, run_from, run_starts, start_around
from gmmstudio.mixture.search.models import families_for, models_for
from gmmstudio.mixture.search.restarts import Restarts, Resumable
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.declarations import converted
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED

_STARTS: dict[str, StartMethod] = {
    "kmeans": "kmeans",
    "k-means++": "k-means++",
    "random": "random",
    "random_from_data": "random",
}


class _Arguments(msgspec.Struct):
    """What the estimator's plain arguments may be."""

    n_components: Count | Literal["auto"]
    covariance_type: str
    tol: NotNegative
    reg_covar: NotNegative | None
    max_iter: Annotated[int, msgspec.Meta(ge=0)]
    n_init: Count | None
    init_params: Literal[StartMethod, "random_from_data"]
    warm_start: bool
    verbose_interval: Count
    param_tol: NotNegative
    optimizer: Optimizer
    learning_rate: Annotated[float, msgspec.Meta(gt=0)] | None
    batch_size: Count | None
    noise: bool
    family: Literal[Distribution, "auto"]
    power_transform: bool | Literal["auto"]
    criterion: Literal["bic", "icl", "aic"] | None
    max_components: Count


class GaussianMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian mixture with the arguments, methods and attributes of scikit-learn's.

    NaN in X is a missing value, and `fit` takes `sample_weight`. These arguments differ or are new:

    n_components : int or "auto", default=1
        "auto" raises it until the criterion has turned, up to `max_components`.
    covariance_type : str, default="full"
        Also any of mclust's 14 codes, such as "VEV", or "auto".
    family : {"gaussian", "t", "auto"}, default="gaussian"
    power_transform : bool or "auto", default=False
        Fit a Box-Cox power for each feature, inside the likelihood.
    criterion : {"bic", "icl", "aic"} or None, default=None
        What chooses for "auto". None is BIC.
    tol : float, default=1e-5
        Stop when the log-likelihood per point changes by less. With 0, every step is plain EM.
    reg_covar : float or None, default=None
        Added to each variance. None is a millionth of each feature's within-cluster variance,
        and also keeps components from shrinking onto the answers of a rating.
    max_iter : int, default=1000
    n_init : int or None, default=None
        None is five starts, tried on a sample; a given start is run once, on all rows.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        Both random forms start from random points.
    random_state : int, RandomState, None or "fixed", default="fixed"
        "fixed" fits as 0 does, and draws new samples on each call.
    param_tol : float, default=0
        Also stop when no parameter moves by more, in within-cluster standard deviations.
    optimizer : {"em", "variational", "kmeans", "gradient", "momentum", "rmsprop", "adam"}
    learning_rate, batch_size : for the gradient methods; None is the method's default, all rows.
    noise : bool, default=False
        Add a uniform component for outliers. Its label is the number of Gaussians.

    New attributes are `stop_reason_`, `collapsed_`, `noise_weight_` and `fit_`, the engine's
    record. `lower_bound_` is the log-likelihood per point of the final parameters.
    `n_components_`, `covariance_type_`, `degrees_of_freedom_` and `powers_` say what was fitted,
    and `sweep_` what else "auto" tried. Means and covariances are in the data's own units.

    >>> points = np.array([[0.0], [0.2], [np.nan], [0.4], [9.0], [9.4]])
    >>> GaussianMixture(2).fit(points).means_.round(1).tolist()
    [[0.2], [9.2]]
    """

    def __init__(
        self,
        n_components: int | Literal["auto"] = 1,
        *,
        covariance_type: str = "full",
        tol: float = DEFAULT_TOLERANCE,
        reg_covar: float | None = None,
        max_iter: int = DEFAULT_SETTINGS.max_iterations,
        n_init: int | None = None,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | Literal["fixed"] | None = "fixed",
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        param_tol: float = 0.0,
        optimizer: Optimizer = "em",
        learning_rate: float | None = None,
        batch_size: int | None = None,
        noise: bool = False,
        family: Literal[Distribution, "auto"] = "gaussian",
        power_transform: bool | Literal["auto"] = False,
        criterion: Literal["bic", "icl", "aic"] | None = None,
        max_components: int = MOST_AUTO_K,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.param_tol = param_tol
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.noise = noise
        self.family = family
        self.power_transform = power_transform
        self.criterion = criterion
        self.max_components = max_components

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_paused"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        self._check_arguments()
        resuming = self.warm_start and hasattr(self, "fit_")
        points = self._points(X, reset=not resuming, ensure_min_samples=2)
        weights, settings = _weights(sample_weight, len(points)), self._settings()
        state, paused = self.__dict__.pop("_paused", (None, None))
        if resuming and paused and state == self._state(points, weights):
            earlier = self.fit_.trace.iterations
            self._keep(paused.go_on(self.max_iter), earlier)
        else:
            data = Dataset(points, weights)
            floor = rating_floor(data.points) if self.reg_covar is None else None
            choices = self.n_components, self.covariance_type, self.family, self.power_transform
            if "auto" in choices and not resuming:
                self._keep(self._search(data, settings, floor))
                return self
            paused = Resumable(
                self._runs(data, floor, self._mixture() if resuming else None), settings
            )
            self._keep(paused.go_on(self.max_iter))
        if self.warm_start:
            self._paused = self._state(points, weights), paused
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> Array:
        return scoring.labels(self._mixture(), self._points(X)).astype(np.intp)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return scoring.responsibilities(self._mixture(), self._points(X))

    def score_samples(self, X: ArrayLike) -> Floats:
        return scoring.log_density(self._mixture(), self._points(X))

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood."""
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return float(np.average(self.score_samples(X), weights=weights))

    def bic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """A row of weight 2 counts as two rows."""
        log_likelihood, size = self._totals(X, sample_weight)
        return self._mixture().parameter_count * math.log(size) - 2 * log_likelihood

    def aic(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return 2 * self._mixture().parameter_count - 2 * self._totals(X, sample_weight)[0]

    def impute(self, X: ArrayLike) -> Floats:
        """X with each NaN replaced by its mean given the rest of its row."""
        return scoring.impute(self._mixture(), self._points(X))

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> tuple[Floats, Array]:
        """New points, and the component of each. A seed, here or the estimator's, repeats them."""
        mixture = self._mixture()
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        if random_state is None and self.random_state != "fixed":
            random_state = self._seed()
        return mixture.sample(n_samples, np.random.default_rng(random_state))

    def _totals(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """The log-likelihood, and the number of rows that hold a value."""
        mixture, points = self._mixture(), self._points(X)
        weights = _weights(sample_weight, len(points))
        weights = np.ones(len(points)) if weights is None else checked_weights(weights, len(points))
        size = weights @ ~np.isnan(points).all(axis=1)
        return float(weights @ scoring.log_density(mixture, points)), float(size)

    def _families(self) -> tuple[Family, ...]:
        transforms: dict[object, Transform] = {True: "power", False: "none"}
        distribution = None if self.family == "auto" else self.family
        return families_for(distribution, transforms.get(self.power_transform), self.noise)

    def _search(self, data: Dataset, settings: FitSettings, floor: Floats | None) -> Fit:
        if any(v is not None for v in (self.weights_init, self.means_init, self.precisions_init)):
            raise InputError("A given start needs a model that is given too, not 'auto'.")
        k, name = self.n_components, self.covariance_type
        plan = Plan(
            range(1, self.max_components + 1) if k == "auto" else [k],
            models_for(data.d, factors=True) if name == "auto" else [covariance_named(name)],
            self._families(),
            choosing=True,
            open_above=0,
            criterion=self.criterion or "bic",
        )
        self.sweep_ = run_sweep(
            data.points, plan, settings, weights=data.weights, variance_floor=floor
        )
        return self.sweep_.ranked()[0].fit

    def _runs(
        self, data: Dataset, floor: Floats | None, last: Mixture | None
    ) -> Callable[[FitSettings], Restarts]:
        """From the `last` mixture, which also settles whatever is "auto"; else from the start."""
        k, name, family = self.n_components, self.covariance_type, self._families()[0]
        if k == "auto" or (last and self.optimizer == "variational"):
            k = len(self.weights_)
        covariance = self.covariance_type_ if name == "auto" else covariance_named(name)

        def begin(settings: FitSettings) -> Restarts:
            profile = DataProfile(data, settings.seed, floor, independent=True)
            if start := last or self._given_start(data, int(k), covariance, settings):
                check_start(start, int(k), data.d, covariance)
                return run_from(start, profile, settings, UNWATCHED, family)
            return run_starts(profile, int(k), covariance, settings, UNWATCHED, family=family)

        return begin

    def _state(self, points: Array, weights: Array | None) -> object:
        """All that must be unchanged for a paused run to go on."""
        arrays = points, weights, self.weights_, self.means_, self.covariances_
        sums = [crc32(np.ascontiguousarray(each).data) for each in arrays if each is not None]
        return sums, repr(self.get_params() | {"max_iter": None})

    def _points(self, X: ArrayLike, reset: bool = False, **checks: int) -> Array:
        # The engine refuses infinity, as part of a pass that it makes anyway.
        dtypes = [np.float64, np.float32]
        points: Array = validate_data(
            self, X, dtype=dtypes, reset=reset, ensure_all_finite=False, **checks
        )
        return points

    def _check_arguments(self) -> None:
        for argument in msgspec.structs.fields(_Arguments):
            converted(argument.name, vars(self)[argument.name], argument.type)

    def _seed(self) -> int:
        if self.random_state == "fixed":
            return DEFAULT_SETTINGS.seed
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))

    def _settings(self) -> FitSettings:
        return FitSettings(
            optimizer=self.optimizer,
            start=_STARTS[self.init_params],
            restarts=self.n_init,
            tolerance=self.tol,
            parameter_tolerance=self.param_tol,
            max_iterations=self.max_iter,
            seed=self._seed(),
            ridge=None if self.reg_covar is None else float(self.reg_covar),
            noise=self.noise,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
        )

    def _given_start(
        self, data: Dataset, k: int, covariance: CovarianceType, settings: FitSettings
    ) -> Mixture | None:
        """What was not given comes from the points nearest each mean."""
        d, storage = data.d, storage_of(covariance)
        shapes = {
            "weights": (self.weights_init, (k,)),
            "means": (self.means_init, (k, d)),
            "precisions": (self.precisions_init, storage.shape(k, d)),
        }
        given: dict[str, Floats] = {}
        for name, (value, shape) in shapes.items():
            if value is not None:
                given[name] = np.array(value, np.float64)
                if given[name].shape != shape or not np.isfinite(given[name]).all():
                    raise InputError(f"{name}_init must hold finite numbers in the shape {shape}.")
        if not given:
            return None
        if "precisions" in given:
            precisions = given.pop("precisions")
            with np.errstate(divide="ignore"):
                given["covariances"] = np.asarray(
                    np.linalg.inv(precisions) if storage.has_matrices else 1 / precisions
                )
        if len(given) == len(shapes):
            return Mixture(covariance, given["weights"], given["means"], given["covariances"])
        start = start_around(data, k, covariance, settings, given.get("means"))
        return msgspec.structs.replace(start, **given)

    def _keep(self, fit: Fit, earlier_iterations: int = 0) -> None:
        mixture, trace, transform = fit.mixture.in_data_units(), fit.trace, fit.mixture.transform
        self.fit_, self.n_components_ = fit, mixture.k
        self.covariance_type_ = fit.mixture.covariance_type
        self.degrees_of_freedom_, self.powers_ = fit.mixture.freedom, transform and transform.powers
        self.weights_, self.means_ = mixture.weights, mixture.means
        self.covariances_, self.noise_weight_ = mixture.covariances, mixture.noise_weight
        if mixture.has_matrices:
            roots = np.triu(np.linalg.inv(np.linalg.cholesky(mixture.covariances)).swapaxes(-1, -2))
            self.precisions_cholesky_, self.precisions_ = roots, roots @ roots.swapaxes(-1, -2)
        else:
            self.precisions_ = 1 / mixture.covariances
            self.precisions_cholesky_ = np.sqrt(self.precisions_)
        self.converged_, self.stop_reason_ = fit.converged, fit.stop_reason
        self.collapsed_ = fit.collapsed
        # Another start may have taken the lead since the earlier call.
        self.n_iter_ = min(max(trace.iterations - earlier_iterations, 0), self.max_iter)
        self.lower_bound_ = fit.log_likelihood / fit.size
        first = max(1 + earlier_iterations, trace.sampled_iterations)
        self.lower_bounds_ = trace.log_likelihoods[first:].tolist()
        if self.verbose > 1:
            for iteration in range(0, trace.iterations + 1, self.verbose_interval):
                print(f"Iteration {iteration}: {trace.log_likelihoods[iteration]:.6f}")
        if self.verbose:
            print(fit.summary())
        if fit.stop_reason == "diverged" or (not fit.converged and self.tol and self.max_iter):
            warnings.warn(f"{fit.summary()}: not converged.", ConvergenceWarning, stacklevel=3)

    def _mixture(self) -> Mixture:
        """From the public attributes, which users of scikit-learn sometimes set."""
        check_is_fitted(self, "means_")
        fitted = self.fit_.mixture if hasattr(self, "fit_") else None
        if fitted and not fitted.is_gaussian:
            return fitted
        covariance = fitted.covariance_type if fitted else covariance_named(self.covariance_type)
        noise = fitted.noise_widths if fitted else None
        weights, means, covariances = (
            np.asarray(values, np.float64)
            for values in (self.weights_, self.means_, self.covariances_)
        )
        noise_weight = getattr(self, "noise_weight_", 0.0)
        return Mixture(covariance, weights, means, covariances, noise_weight, noise)


def _weights(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights: Array = check_array(given, ensure_2d=False, input_name="sample_weight")
    return weights
