"""One fitting problem, with the guards that keep its solutions sound: the ridge and collapse."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture.fit_settings import ROUNDOFF, FitSettings
from gmmstudio.mixture.moments import Moments
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.support.arrays import Floats

# The ridge's share of each feature's within-cluster variance.
RIDGE = 1e-6
# A within-cluster variance below this share of the overall one is only rounding.
NO_VARIANCE = 1e-24
# A within-cluster variance above this many times the overall one comes from an outlier.
INFLATED = 100.0
# Features are copies of each other when a combination keeps less than this of their variance.
COPIED = 1e-9
# The ridge "sets" a variance that is less than this many times the ridge.
COLLAPSED = 2.0
# The data "varies" in a direction where over FEW_ROWS of it lies this many ridge deviations out.
VARIES = 30.0
# "A few gross outliers": at most this share or this many rows, and this many deviations
# beyond the usual distance from every sound component.
FEW_SHARE, FEW_ROWS, GROSS = 0.05, 3, 8.0


@dataclass(frozen=True)
class Problem:
    profile: DataProfile
    settings: FitSettings
    within: Floats
    """(d,): each feature's within-cluster variance at the start."""
    ridge: Floats
    """(d,): added to the variances at every M-step."""

    @staticmethod
    def of(profile: DataProfile, settings: FitSettings, pooled: Floats) -> "Problem":
        """`pooled` is the first start's within-cluster covariance: (d, d), (d,) or a number."""
        # Where the ridge sets a variance it enters the likelihood, so rival models need the same.
        within = _within_variances(profile.spread**2 if profile.strict else pooled, profile)
        ridge = RIDGE * within if settings.ridge is None else np.ones(len(within)) * settings.ridge
        return Problem(profile, settings, within, ridge)

    @staticmethod
    def starting_at(start: Mixture, profile: DataProfile, settings: FitSettings) -> "Problem":
        return Problem.of(profile, settings, start.weights @ start.variances())

    def maximize(self, moments: Moments, previous: Mixture | None = None) -> Mixture:
        """The M-step, which a constrained model takes from the `previous` mixture."""
        widths = self.profile.widths if moments.noise_count else None
        return self.allowed(moments.unconstrained(self.ridge, widths), previous)

    def allowed(self, free: Mixture, previous: Mixture | None = None) -> Mixture:
        """With covariances that suit both the model and the floor; the floor has the last word."""
        bounded = self.bounded(free)
        constrained = bounded.constrained(previous)
        if (
            self.profile.floor is None
            or constrained is bounded
            or not np.isfinite(constrained.covariances).all()
        ):
            return constrained
        return self.bounded(constrained)

    def bounded(self, mixture: Mixture) -> Mixture:
        """The likeliest covariances that the floor allows, so that EM still climbs."""
        if (floor := self.profile.floor) is None:
            return mixture
        if not mixture.has_matrices:
            least = floor.max() if mixture.storage.is_round else floor
            return replace(mixture, covariances=np.maximum(mixture.covariances, least))
        floor = np.where(floor > 0, floor, RIDGE * self.within / COLLAPSED)
        unit = np.sqrt(floor * floor[:, None])
        variances, axes = np.linalg.eigh(mixture.covariances / unit)
        lift = axes * np.sqrt(np.maximum(1 - variances, 0))[..., None, :]
        return replace(
            mixture, covariances=mixture.covariances + lift @ lift.swapaxes(-1, -2) * unit
        )

    def collapsed_features(self, mixture: Mixture) -> tuple[int, ...]:
        """The features along which a component has shrunk to a spike."""
        if not mixture.d or (self.profile.floor is not None and self.profile.floor.all()):
            return ()
        # A ridge chosen far above the default prevents spikes, and one of 0 measures nothing.
        default = RIDGE * self.within
        unit = np.minimum(np.maximum(self.ridge, default), 1000 * default)
        if mixture.storage.is_round:
            unit = np.full(mixture.d, unit.mean())
        scale = np.sqrt(unit)
        if mixture.has_matrices:
            scaled = mixture.covariances / scale / scale[:, None]
            if np.linalg.eigvalsh(scaled).min() >= COLLAPSED:
                return ()
            variances, axes = np.linalg.eigh(mixture.matrices() / scale / scale[:, None])
        else:
            variances = mixture.variances() / unit
            if variances.min() >= COLLAPSED:
                return ()
            axes = np.broadcast_to(np.eye(mixture.d), (mixture.k, mixture.d, mixture.d))

        spikes: dict[int, set[int]] = {}
        for k, axis in zip(*np.nonzero(variances < COLLAPSED), strict=True):
            if self._varies_along(axes[k, :, axis], scale, mixture):
                spikes.setdefault(int(k), set()).add(int(np.argmax(np.abs(axes[k, :, axis]))))
        sound = [k for k in range(mixture.k) if k not in spikes]
        guilty = [found for k, found in spikes.items() if not self._is_outlying(mixture, k, sound)]
        return tuple(sorted(set().union(*guilty)))

    def _varies_along(self, axis: Floats, scale: Floats, mixture: Mixture) -> bool:
        used = np.abs(axis) > ROUNDOFF
        rows = self.profile.rows
        points = rows.measurements
        if mixture.transform is not None:
            points = mixture.transform.apply(points)
        along = (points[:, used] - rows.origin[used]) @ (axis / scale)[used]
        along = np.sort(along[~np.isnan(along)])
        if not len(along):
            return False
        apart = np.count_nonzero(np.abs(along - along[len(along) // 2]) > VARIES)
        return bool(apart > min(FEW_ROWS, FEW_SHARE * len(along)))

    def _is_outlying(self, mixture: Mixture, k: int, sound: list[int]) -> bool:
        few = max(FEW_SHARE, (FEW_ROWS + 0.5) / len(self.profile.data.points))
        if not sound or mixture.weights[k] > few:
            return False
        others = mixture.select(np.array(sound))
        offsets = mixture.means[k] - others.means
        pulls = np.linalg.solve(others.matrices(), offsets[:, :, None])[:, :, 0]
        return bool((offsets * pulls).sum(axis=1).min() > (GROSS + np.sqrt(mixture.d)) ** 2)


def _within_variances(pooled: Floats, profile: DataProfile) -> Floats:
    """A feature with no variance of its own within clusters takes the overall one.

    That also keeps the ridge of copied columns, which enters the likelihood, equal for every K.
    """
    overall = profile.spread**2
    within = pooled.diagonal() if pooled.ndim == 2 else pooled
    own = within > NO_VARIANCE * overall
    if pooled.ndim == 2 and len(pooled) > 1:
        deviations = np.sqrt(np.where(own, within, np.inf))
        values, vectors = np.linalg.eigh(pooled / deviations / deviations[:, None])
        if values[0] < COPIED:
            own &= (vectors[:, values < COPIED] ** 2).sum(axis=1) < COPIED
    variances = np.where(own, np.minimum(within, INFLATED * overall), overall)
    if profile.varies.all():
        return variances
    # A constant has no scale, and must not outweigh the others in a spherical ridge.
    constant = min(1.0, overall[profile.varies].min(initial=1.0))
    return np.where(profile.varies, variances, constant)
