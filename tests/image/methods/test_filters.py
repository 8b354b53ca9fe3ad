import cv2
import numpy as np
import pytest

from gmmstudio.image.features import gabor
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.scale import learn_scale
from gmmstudio.image.spatial.smoothing import EdgeSmoother, filled, resize
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.support.task import UNWATCHED
from tests.image.methods.scenes import as_input, discs, noisy


def picture_of(values):
    source = as_input(values).source
    return Picture(source, 0, learn_scale([(source, 0)], UNWATCHED))


def test_smoothing_on_flat_ground_spreads_by_its_sigma():
    impulse = np.zeros((1, 201, 201), np.float32)
    impulse[0, 100, 100] = 1
    spread = EdgeSmoother(np.zeros((201, 201, 1), np.float32), 8, 10)(impulse)[0]
    assert spread.sum() == pytest.approx(1, abs=1e-3)
    for profile in (spread.sum(axis=0), spread.sum(axis=1)):
        assert np.sqrt(profile @ np.arange(-100, 101) ** 2) == pytest.approx(8, rel=0.02)


def test_smoothing_removes_noise_and_stops_at_an_edge():
    step = np.tile(np.repeat(np.float32([0, 100]), 30), (40, 1))
    values = step + np.random.default_rng(0).normal(0, 20, step.shape).astype(np.float32)
    assert np.abs(EdgeSmoother(step[..., None], 20, 5)(values[None])[0] - step).mean() < 3


def test_invalid_pixels_take_the_nearest_valid_value():
    valid = np.array([[True, False, False, False, False, True]])
    assert filled(np.array([[1, 0, 0, 0, 0, 2]]), valid).tolist() == [[1, 1, 1, 2, 2, 2]]


@pytest.mark.parametrize("angle", gabor.ANGLES)
@pytest.mark.parametrize("wavelength", gabor.WAVELENGTHS[1::2])
def test_a_wave_excites_its_own_filter_most(wavelength, angle):
    y, x = np.indices((96, 96))
    along = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    wave = noisy(128 + 60 * np.sin(2 * np.pi * along / wavelength), 1)
    strongest = gabor.energies(picture_of(wave), 1, UNWATCHED)[12, 12].argmax()
    expected = (gabor.WAVELENGTHS.index(wavelength), gabor.ANGLES.index(angle))
    assert divmod(strongest, len(gabor.ANGLES)) == expected


def test_texture_in_bands_has_no_seams(monkeypatch):
    picture = picture_of(noisy(np.full((603, 50), 128), 30))
    whole = gabor.energies(picture, 1, UNWATCHED)
    monkeypatch.setattr(gabor, "BAND_PIXELS", 1)
    np.testing.assert_allclose(gabor.energies(picture, 1, UNWATCHED), whole, atol=1e-3)


@pytest.fixture(scope="module")
def upsampled():
    values, truth = discs(zoom=4)
    planes = np.stack([resize(np.float32(truth == n), (40, 60)) for n in (1, 2, 3, 4)])
    picture = picture_of(values)
    return Upsampler.of_planes(planes, picture), picture, planes, truth - 1


def test_upsampling_finds_the_full_size_edge(upsampled):
    upsampler, picture, planes, truth = upsampled
    bilinear = cv2.resize(planes.transpose(1, 2, 0), truth.shape[::-1]).argmax(axis=2)
    errors = (upsampler.labels(picture.patch(slice(None))) != truth).sum()
    assert errors < (bilinear != truth).sum() / 5


def test_upsampled_labels_are_the_likeliest_class_in_any_patch(upsampled):
    upsampler, picture, _, _ = upsampled
    rows, columns = slice(101, 233), slice(57, 300)
    patch = picture.patch(rows, columns)
    shares = upsampler.probabilities(patch)
    whole = upsampler.labels(picture.patch(slice(None)))
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(shares.argmax(axis=1), whole[rows, columns].ravel())
