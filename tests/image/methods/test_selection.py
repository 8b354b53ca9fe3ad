"""Clicks that behave, on the sample photos, and the way of learned features through a model."""

import numpy as np
import pytest
from PIL import Image

import gmmstudio
from gmmstudio.encoders.sam import Role
from gmmstudio.image.features import patch_embeddings
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Box, Stroke
from gmmstudio.image.methods.selection import prompting
from gmmstudio.image.spatial.drawing import painting_of, rasterize
from gmmstudio.support import bundled
from gmmstudio.support.errors import InputError
from tests.image.methods import scenes
from tests.image.methods.scenes import as_input, click, discs, fit, iou, labels, noisy, segment

CUP, SAUCER, TABLE = (0.48, 0.3), (0.25, 0.65), (0.85, 0.5)


def coffee(size):
    with Image.open(bundled.resource("samples", "coffee.png")) as image:
        return np.array(image.convert("RGB").resize(size))


def clicks_on(photo, *places):
    height, width = photo.shape[:2]
    return [Stroke(number, 3.3, ((x * width, y * height),)) for number, (x, y) in places]


@pytest.mark.parametrize("reach", ["near", "everywhere"])
def test_exported_strokes_give_the_same_mask_on_a_large_photo(reach):
    photo = coffee((1500, 1000))
    shape = photo.shape[:2]
    marks = [
        *clicks_on(photo, (2, CUP), (1, TABLE), (2, SAUCER)),
        Stroke(1, 9.2, ((100.3, 90.7), (140.1, 700.2))),
        Stroke(0, 20, ((120, 400),)),
    ]
    exported = painting_of(rasterize(marks, shape, shape, (0, 0), shape))
    drawn, loaded = (segment(photo, *each, reach=reach) for each in (marks, [exported]))
    np.testing.assert_array_equal(drawn, loaded)


@pytest.mark.parametrize("strokes", ["painted/discs.strokes.png", "painted"])
def test_python_cuts_out_what_a_strokes_file_marks(tmp_path, strokes):
    picture, truth = discs()
    painted, photo = np.zeros_like(truth), tmp_path / "discs.png"
    painted[38:43, 38:43] = 2
    (tmp_path / "painted").mkdir()
    Image.fromarray(picture).save(photo)
    Image.fromarray(painted).save(tmp_path / "painted/discs.strokes.png")
    model = gmmstudio.fit(photo, strokes=tmp_path / strokes)
    model.label(photo).export(tmp_path / "cut.png", "cutout")
    with Image.open(tmp_path / "cut.png") as cut:
        assert iou(np.array(cut)[..., 3] > 127, truth == 2) > 0.98
    with pytest.raises(InputError, match="Strokes set the classes"):
        gmmstudio.fit(photo, k=3, strokes=tmp_path / strokes)


def test_the_order_of_clicks_plays_no_part():
    photo = coffee((300, 200))
    marks = clicks_on(photo, (2, CUP), (1, TABLE), (2, SAUCER), (1, (0.6, 0.7)))
    np.testing.assert_array_equal(segment(photo, *marks), segment(photo, *marks[::-1]))


@pytest.mark.parametrize("place", [TABLE, SAUCER, (0.6, 0.7), (0.1, 0.1)])
@pytest.mark.parametrize("number", [1, 2])
def test_a_correction_takes_next_to_nothing_from_its_own_class(number, place):
    photo = coffee((300, 200))
    first, correction = clicks_on(photo, (2, CUP), (number, place))
    before, after = segment(photo, first), segment(photo, first, correction)
    assert ((before == number) & (after != number)).mean() < 0.003


def test_a_click_selects_a_part_of_an_object_that_fills_the_frame():
    with Image.open(bundled.resource("samples", "chelsea.png")) as image:
        cat = np.array(image.convert("RGB"))
    mask = segment(cat, click(2, 225, 150)) == 2
    assert mask.mean() > 0.05
    assert not mask[:, 410:].any()


def test_a_background_click_takes_back_its_side_of_a_flat_ground():
    mask = segment(noisy(np.full((80, 120, 3), 90), 1), click(2, 20, 40), click(1, 100, 40))
    assert (mask[:, 80:] == 1).all()


@pytest.mark.parametrize("radius", [3, 6, 12])
def test_a_click_selects_an_object_about_as_small_as_a_superpixel(radius):
    spot = np.hypot(*(np.indices((400, 400)) - 203)) <= radius
    picture = noisy(np.where(spot[..., None], scenes.RED, scenes.GREEN))
    assert iou(segment(picture, click(2, 203, 203, radius=2)) == 2, spot) > 0.9


def test_learned_features_run_through_the_encoder(tiny_weights, monkeypatch):
    monkeypatch.setattr(patch_embeddings, "PATCHES", 96)
    monkeypatch.setattr(prompting, "SIDE", 128)
    monkeypatch.setattr(prompting, "CELLS", 32)
    item = as_input(discs()[0], Box(2, 10, 10, 70, 70), click(2, 40, 40))
    model = fit(item, features="learned")
    mask = labels(model, item)
    assert KIND.feature_names(KIND.for_other_files(model)[0].recipe)[-1] == "learned 64"
    assert [mask[40, 40], mask[85, 90]] == [2, 1]


@pytest.fixture
def mock_encoder(flat_sam, monkeypatch):
    """It takes red and yellow for one kind of thing, which no mixture of colors would."""
    colors = np.array([scenes.GREEN, scenes.BLUE, scenes.RED, scenes.YELLOW])

    def patches_of(picture, task, tiles=1):
        seen = picture.at((30, 45)).stored.values[..., None, :]
        return np.eye(128, dtype=np.float32)[
            abs(seen - colors).sum(axis=3).argmin(axis=2).clip(0, 2)
        ]

    monkeypatch.setattr(patch_embeddings, "patches_of", patches_of)


@pytest.mark.parametrize("reach", ["near", "everywhere"])
@pytest.mark.parametrize("features", ["classic", "learned"])
def test_a_first_click_on_the_background_selects_nothing(mock_encoder, features, reach):
    picture = discs()[0]
    item = as_input(picture, click(1, 90, 85))
    model = fit(item, features=features, reach=reach)
    assert (labels(model, item) == 1).all()
    assert (labels(KIND.for_other_files(model)[0], as_input(picture)) == 1).all()


def test_learned_clicks_prompt_each_object_apart_in_any_order(mock_encoder, flat_sam):
    picture, truth = discs()
    places = [np.argwhere(truth == number).mean(axis=0)[::-1] for number in (2, 4)]
    clicks = [click(2, *map(float, place)) for place in places]
    masks = [segment(picture, *each, features="learned") for each in (clicks, clicks[::-1])]
    np.testing.assert_array_equal(*masks)
    assert iou(masks[0] == 2, np.isin(truth, [2, 4])) > 0.97


def test_a_learned_box_is_a_prompt_and_the_photo_is_encoded_once(mock_encoder, flat_sam):
    picture, truth = discs()
    item = as_input(picture, Box(2, 10, 10, 70, 70))
    for _ in range(2):
        assert iou(labels(fit(item, features="learned"), item) == 2, truth == 2) > 0.97
    assert (len(flat_sam.encoded), flat_sam.prompts) == (1, [[Role.TOP_LEFT, Role.BOTTOM_RIGHT]])


def test_a_learned_model_finds_its_kind_of_object_in_other_pictures(mock_encoder):
    picture, truth = discs()
    item = as_input(picture, click(2, 40, 40))
    model = fit(item, features="learned")
    assert iou(labels(model, item) == 2, truth == 2) > 0.97
    carried, note = KIND.for_other_files(model)
    KIND.validate(carried)
    ground, thing, other = scenes.BLUE, scenes.YELLOW, scenes.GREEN
    elsewhere = noisy(np.array([ground, ground, thing, other, thing])[truth])
    assert "everywhere" in note
    assert iou(labels(carried, as_input(elsewhere)) == 2, np.isin(truth, [2, 4])) > 0.97
    assert (labels(carried, as_input(noisy(np.full((120, 180, 3), ground)))) == 1).all()
