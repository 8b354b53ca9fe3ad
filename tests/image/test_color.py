import io

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from gmmstudio.image.kind import KIND
from gmmstudio.image.options import ImageOptions
from gmmstudio.mixture.agreement import adjusted_rand_index, contingency
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED

COLORS = np.array([(255, 255, 255), (255, 0, 0), (0, 0, 255), (0, 0, 0), (90, 160, 70)])
BY_COLOR = ImageOptions(by="color")


def stripes(levels, side=60, noise=8.0, dtype=np.uint8):
    truth = np.tile(np.arange(side) * len(levels) // side, (side, 1))
    clean = np.asarray(levels)[truth]
    noisy = clean + np.random.default_rng(0).normal(0, noise, clean.shape)
    return noisy.round().clip(0, np.iinfo(dtype).max).astype(dtype), truth


def fit(array, k=None, options=BY_COLOR):
    features = KIND.extract([Input(KIND.from_array(array, options))], options, UNWATCHED)
    return KIND.fit(features, Settings(options=options, k=k), UNWATCHED)


def labels(model, array):
    return KIND.assign(model, [Input(KIND.from_array(array, BY_COLOR))], UNWATCHED)[0].labels


def agreement(found, truth):
    return adjusted_rand_index(contingency(found.ravel(), truth.ravel()).counts)


@pytest.mark.parametrize(
    ("count", "side", "noise"), [(1, 60, 10), (2, 40, 5), (4, 60, 20), (4, 700, 10), (5, 90, 0)]
)
def test_auto_counts_the_colors_of_a_noisy_flat_picture(count, side, noise):
    array, truth = stripes(COLORS[:count], side, noise)
    fitted = fit(array, "auto")
    assert len(fitted.model.classes) == count
    assert count == 1 or agreement(labels(fitted.model, array), truth) > 0.99
    assert "Components of one color are joined" in fitted.notes[1]


def test_auto_keeps_thin_lines_in_colors_of_their_own():
    truth = np.zeros((200, 200), int)
    truth[::50], truth[:, 20::50] = 1, 4
    noisy = COLORS[truth] + np.random.default_rng(0).normal(0, 10, (200, 200, 3))
    array = noisy.clip(0, 255).astype(np.uint8)
    assert agreement(labels(fit(array, "auto").model, array), truth) > 0.99


def test_auto_does_not_count_the_halos_of_a_jpeg():
    y, x = np.mgrid[:200, :200]
    truth = np.full((200, 200), 4)
    for color, center in enumerate([(50, 50), (50, 150), (150, 50), (150, 150)]):
        truth[np.hypot(y - center[0], x - center[1]) < 30] = color
    Image.fromarray(COLORS[truth].astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=75)
    assert len(fit(np.array(Image.open(file)), "auto").model.classes) == 5


def test_each_of_k_classes_owns_a_pixel_even_in_one_hump():
    array = (np.random.default_rng(0).standard_t(3, (80, 80)) * 8 + 128).clip(0, 255)
    array = array.astype(np.uint8)
    assert np.unique(labels(fit(array, 6).model, array)).tolist() == [1, 2, 3, 4, 5, 6]


def test_the_rarest_color_of_a_drawing_gets_its_class():
    array, _ = stripes(COLORS[:2], side=900, noise=0)
    array[700, 13] = COLORS[2]
    found = labels(fit(array, 3).model, array)
    assert np.count_nonzero(found == found[700, 13]) == 1


def test_a_default_k_drops_and_a_given_one_is_refused():
    array, _ = stripes([0, 255], noise=0)
    assert len(fit(array).model.classes) == 2
    with pytest.raises(InputError, match="distinct"):
        fit(array, 3)


def test_differences_below_eight_bits_count():
    array, truth = stripes([30_000, 30_040], noise=3, dtype=np.uint16)
    assert agreement(labels(fit(array, 2).model, array), truth) == 1


def test_a_blank_frame_is_all_background():
    array, _ = stripes([200, 200, 3000], noise=20, dtype=np.uint16)
    model = fit(array, 2).model
    blank, _ = stripes([200], noise=20, dtype=np.uint16)
    assert np.unique(labels(model, blank)).tolist() == [labels(model, array)[0, 0]]


@pytest.mark.parametrize(
    ("ground", "objects", "blank"),
    [
        (40, 150, 0),
        (215, 100, 255),
        ((40, 30), (150, 120), (0, 0)),
        ((225, 225, 225), (140, 70, 130), (255, 255, 255)),
    ],
)
def test_a_frame_beyond_the_background_is_not_taken_for_varied_objects(ground, objects, blank):
    array, truth = stripes([ground, ground, objects], noise=2)
    array[truth == 2] = stripes([ground, ground, objects], noise=25)[0][truth == 2]
    model = fit(array, 2).model
    found = labels(model, stripes([blank], noise=0)[0])
    assert np.unique(found).tolist() == [labels(model, array)[0, 0]]


def test_gray_stored_as_rgb_suits_a_gray_model_and_color_does_not():
    gray, _ = stripes([40, 200])
    model = fit(gray, 2).model
    np.testing.assert_array_equal(labels(model, np.dstack([gray] * 3)), labels(model, gray))
    with pytest.raises(InputError, match="is color, and the model is for gray"):
        labels(model, stripes(COLORS)[0])
    with pytest.raises(InputError, match="is 16-bit, and the model is for 8-bit"):
        labels(model, gray.astype(np.uint16))


def test_a_color_model_suits_every_depth():
    array, _ = stripes(COLORS)
    model = fit(array, 5).model
    for deeper in (array.astype(np.uint16) * 257, array / 255):
        np.testing.assert_array_equal(labels(model, deeper), labels(model, array))


def test_twelve_bit_color_is_not_taken_for_a_dark_picture():
    array, _ = stripes(COLORS)
    with pytest.raises(InputError, match="cannot be compared"):
        labels(fit(array, 5).model, array.astype(np.uint16) * 16)


def test_missing_pixels_have_no_class_and_do_not_train():
    array, truth = stripes([10, 100, 250])
    array = np.where(truth == 2, np.nan, array)
    found = labels(fit(array, 2).model, array)
    assert ((found == 0) == (truth == 2)).all()
    assert agreement(found, truth) == 1


def test_a_sample_of_densities_is_bounded_and_fair():
    model = fit(stripes([40, 200])[0], 2).model
    large = np.tile(stripes([40, 200], side=1000)[0], (20, 1))
    (found,) = KIND.assign(model, [Input(KIND.from_array(large, BY_COLOR))], UNWATCHED)
    sample = found.sample_densities(UNWATCHED)
    assert len(sample) < large.size / 2
    assert (found.log_density <= np.quantile(sample, 0.05)).mean() == pytest.approx(0.05, abs=0.005)


def test_a_class_of_an_unknown_component_is_refused():
    model = fit(stripes([40, 200])[0], 2).model
    KIND.validate(model)
    with pytest.raises(InputError, match="components that it does not have"):
        KIND.validate(replace(model, classes=(replace(model.classes[0], members=(7,)),)))


def test_smoothing_removes_speckle():
    array, truth = stripes([100, 140], side=120, noise=13)
    smooth = ImageOptions(by="color", smoothing=1.0)
    assert agreement(labels(fit(array, 2).model, array), truth) < 0.85
    assert agreement(labels(fit(array, 2, smooth).model, array), truth) > 0.95
