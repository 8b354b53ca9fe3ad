"""Student-t components and the power transform, against scipy."""

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from gmmstudio.mixture import scoring
from gmmstudio.mixture.family import Family, PowerTransform
from gmmstudio.mixture.fit_settings import COVARIANCE_TYPES, FitSettings
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.support.errors import InputError
from tests.mixture.textbook import random_mixture

EXACT = FitSettings(tolerance=1e-11)
T, POWER, BOTH = Family(False, "t"), Family(transform="power"), Family(False, "t", "power")


def skewed(rng, size=400, missing=0.0):
    points = np.exp(0.4 * rng.standard_t(6, (size, 3)) + rng.integers(0, 2, (size, 1)) * [2, 1, 0])
    points[:, 1:][rng.random((size, 2)) < missing] = np.nan
    return points


def scipys_log_density(mixture, points):
    transform = mixture.transform
    ratios = points / transform.centers
    bent = transform.centers * (1 + special.boxcox(ratios, transform.powers))
    jacobian = np.nansum((transform.powers - 1) * np.log(ratios), axis=1)
    joint = np.empty((len(points), mixture.k))
    for n, row in enumerate(bent):
        seen = ~np.isnan(row)
        for k, matrix in enumerate(mixture.matrices()):
            t = stats.multivariate_t(mixture.means[k, seen], matrix[seen][:, seen], mixture.freedom)
            joint[n, k] = np.log(mixture.weights[k]) + t.logpdf(row[seen])
    return special.logsumexp(joint, axis=1) + jacobian


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("covariance", COVARIANCE_TYPES)
def test_densities_are_scipys_with_the_jacobian(covariance, missing):
    rng = np.random.default_rng(0)
    points = skewed(rng, 200, missing)
    transform = PowerTransform.identity(points, None, np.zeros(3, bool))
    transform = replace(transform, powers=np.array([-0.5, 0.3, 1.7]))
    mixture = replace(random_mixture(rng, 2, 3, covariance), freedom=4.5, transform=transform)
    expected = scipys_log_density(mixture, points)
    assert_allclose(scoring.log_density(mixture, points), expected, rtol=1e-9)
    assert Dataset(points).expect(mixture).log_likelihood == pytest.approx(expected.sum())


def test_one_t_is_scipys_fit():
    values = stats.t(4, 10, 3).rvs(2000, random_state=0)
    mixture = fit_mixture(values[:, None], 1, "full", EXACT, family=T).mixture
    found = mixture.freedom, mixture.means.item(), np.sqrt(mixture.covariances.item())
    assert found == pytest.approx(stats.t.fit(values), rel=1e-3)
    assert mixture.parameter_count == 3


def test_one_power_is_box_and_coxs():
    values = stats.gamma(2).rvs(500, random_state=0)
    mixture = fit_mixture(values[:, None], 1, "full", EXACT, family=POWER).mixture
    assert mixture.transform.powers.item() == pytest.approx(stats.boxcox(values)[1], abs=1e-3)
    assert mixture.parameter_count == 3


@pytest.mark.parametrize("covariance", ["full", "tied", "diag"])
def test_with_missing_values_and_weights_no_parameter_can_raise_the_likelihood(covariance):
    rng = np.random.default_rng(1)
    points, weights = skewed(rng, missing=0.15), rng.integers(1, 4, 400)
    fit = fit_mixture(points, 2, covariance, EXACT, weights=weights, family=BOTH)
    best, data = fit.mixture, Dataset(points, weights)

    def loss(change):
        moved = replace(
            best,
            freedom=best.freedom * np.exp(change[0]),
            transform=replace(best.transform, powers=best.transform.powers + change[1:4]),
            means=best.means + change[4:10].reshape(2, 3),
            covariances=best.covariances * np.exp(change[10]),
        )
        return -data.score(moved)[0]

    assert optimize.minimize(loss, np.zeros(11)).fun > -fit.log_likelihood - 1e-3
    assert np.diff(fit.trace.log_likelihoods).min() > -1e-9
    repeated = fit_mixture(np.repeat(points, weights, 0), 2, covariance, EXACT, start=best)
    assert repeated.log_likelihood == pytest.approx(fit.log_likelihood)


def test_the_density_integrates_to_one_beyond_the_range_of_the_data_too():
    values = np.random.default_rng(0).lognormal(size=(30, 1)) - 0.5
    mixture = fit_mixture(values, 1, family=POWER).mixture
    grid = np.linspace(-20, 300, 400_001)
    density = np.exp(scoring.log_density(mixture, grid[:, None]))
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)
    assert_allclose(
        mixture.transform.inverse(mixture.transform.apply(grid[:, None]))[:, 0], grid, atol=1e-9
    )


def test_means_samples_and_imputed_values_are_in_the_datas_units():
    rng = np.random.default_rng(0)
    points = np.exp(rng.multivariate_normal([3, 0], [[0.3, 0.2], [0.2, 0.3]], 5000))
    mixture = fit_mixture(points, 1, family=BOTH).mixture
    plain, drawn = mixture.in_data_units(), mixture.sample(20_000, rng)[0]
    assert_allclose(plain.means[0], points.mean(axis=0), rtol=0.01)
    assert_allclose(plain.covariances[0], np.cov(points.T), rtol=0.1)
    quartiles = [0.25, 0.5, 0.75]
    assert_allclose(np.quantile(drawn, quartiles, 0), np.quantile(points, quartiles, 0), rtol=0.03)
    filled = scoring.impute(mixture, np.array([[np.exp(3.6), np.nan]]))
    assert_allclose(filled[0], np.exp([3.6, 0.4]), rtol=0.04)


def test_an_outline_holds_its_share_of_a_t():
    mixture = Mixture("tied", np.ones(1), np.zeros((1, 2)), np.eye(2), freedom=4.0)
    radius = np.linalg.norm(mixture.outlines(0.9)[0], axis=1)
    assert_allclose(radius**2 / 2, stats.f(2, 4).ppf(0.9))


@pytest.mark.parametrize(
    "damage", [{"powers": np.full(3, 1e6)}, {"centers": np.zeros(3)}, {"lows": np.zeros(2)}]
)
def test_a_damaged_family_is_refused(damage):
    mixture = fit_mixture(skewed(np.random.default_rng(0)), 1, family=BOTH).mixture
    mixture.validate()
    with pytest.raises(InputError, match="transform"):
        replace(mixture, transform=replace(mixture.transform, **damage)).validate()
    with pytest.raises(InputError, match="freedom"):
        replace(mixture, freedom=float("nan")).validate()
