"""A further stroke mends what it touches and what looks like that, and leaves the rest alone."""

import cv2
import numpy as np
import pytest

from gmmstudio.image.familiarity import familiarity_of
from gmmstudio.image.features import patch_embeddings
from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Stroke
from gmmstudio.support.task import UNWATCHED
from tests.image.methods.scenes import as_input, click, fit, iou, labels, noisy

PLACES = [(24 + 48 * x, 24 + 48 * y) for y, x in np.ndindex(5, 5)]
STROKES = (
    *(click(2, *place, 4) for place in PLACES[:4]),
    *(Stroke(1, 2, ((48 * x, 30), (48 * x, 90))) for x in range(1, 5)),
)


def cells(peaks=(120,), seed=0, debris=()):
    """Blurred discs on a dark ground, and their mask. The `debris` are striped."""
    heights, rng = np.zeros((240, 240), np.float32), np.random.default_rng(seed)
    stripes = np.resize([0.4, 0.4, 0.4, 1.6, 1.6, 1.6], 27)
    for index, (place, peak) in enumerate(zip(PLACES, np.resize(peaks, 25), strict=True)):
        cv2.circle(heights, place, int(rng.integers(9, 13)), peak * rng.uniform(0.85, 1.15), -1)
        if index in debris:
            heights[:, place[0] - 13 : place[0] + 14][place[1] - 13 : place[1] + 14] *= stripes
    return noisy(10 + cv2.GaussianBlur(heights, (0, 0), 1), 2, seed), heights > 0


def found(mask):
    return [bool((mask[y - 3 : y + 4, x - 3 : x + 4] == 2).mean() > 0.5) for x, y in PLACES]


@pytest.mark.parametrize("radius", [2, 7])
@pytest.mark.parametrize("on_first", [True, False])
def test_painting_out_one_cell_removes_all_of_it_and_no_other(radius, on_first):
    pictures, dab = [cells(seed=seed)[0] for seed in range(3)], click(1, *PLACES[12], radius)
    before = fit(as_input(pictures[0], *STROKES), reach="everywhere")
    inputs = [as_input(pictures[0], *STROKES, dab)]
    if not on_first:
        inputs = [as_input(pictures[1], dab), as_input(pictures[0], *STROKES)]
    after = fit(*inputs, reach="everywhere")
    mask = labels(after, inputs[0])
    assert found(mask) == [index != 12 for index in range(25)]
    assert not (mask[100:140, 100:140] == 2).any()
    old, new = (labels(model, as_input(pictures[2])) == 2 for model in (before, after))
    assert iou(old, new) > 0.95


def test_a_stroke_on_debris_removes_such_debris_from_other_pictures():
    picture, other = cells(debris=[12, 18])[0], as_input(cells(seed=1, debris=[3, 7, 20])[0])
    assert all(found(labels(fit(as_input(picture, *STROKES), reach="everywhere"), other)))
    model = fit(as_input(picture, *STROKES, click(1, *PLACES[12], 6)), reach="everywhere")
    assert found(labels(model, other)) == [index not in (3, 7, 20) for index in range(25)]


def test_a_correction_on_another_picture_changes_no_pictures_lighting():
    first, dim = as_input(cells()[0], *STROKES), as_input(cells(seed=1)[0] // 2, click(1, 96, 96))
    other = as_input(cells(seed=2)[0] // 3).source

    def tones_after(*inputs):
        recipe = fit(*inputs, reach="everywhere").recipe
        return extractor_of(recipe).images(Picture(other, 0, recipe.scale), recipe)[
            KIND.feature_names(recipe)[1]
        ]

    np.testing.assert_allclose(tones_after(first), tones_after(dim, first), atol=0.02)


def test_objects_brighter_than_any_painted_one_are_objects():
    model = fit(as_input(cells([40])[0], *STROKES), reach="everywhere")
    picture, truth = cells([40, 40, 100, 40, 200], seed=1)
    mask = labels(model, as_input(picture))
    assert all(found(mask))
    assert iou(mask == 2, truth) > 0.8


def test_a_class_may_lie_between_two_shades_of_another():
    bands = np.kron([[0, 1, 2]], np.ones((90, 90), int))
    marks = [click(number, 45 + 90 * band, 45) for band, number in enumerate([1, 2, 1])]
    item = as_input(noisy(40 + 70 * bands), *marks)
    assert iou(labels(fit(item, reach="everywhere"), item) == 2, bands == 1) > 0.97


def test_a_first_stroke_that_strays_onto_the_ground_does_not_flood_the_picture():
    item = as_input(cells()[0], Stroke(2, 14, (PLACES[6], PLACES[7])))
    mask = labels(fit(item, reach="everywhere"), item)
    assert all(found(mask))
    assert (mask == 2).mean() < 0.5


def test_the_first_stroke_of_background_does_not_replace_the_assumed_one():
    picture, truth = cells([120] * 24 + [230])
    item = as_input(picture, *STROKES[:2], click(1, *PLACES[24]))
    assert (labels(fit(item, reach="everywhere"), item)[~truth] == 1).mean() > 0.97


@pytest.mark.parametrize("number", [1, 2])
def test_a_first_stroke_corrects_the_threshold(number):
    item = as_input(cells([120, 70])[0], click(number, *PLACES[12]))
    mask = labels(fit(item, reach="everywhere", from_threshold=True), item)
    assert found(mask) == [index != 12 or number == 2 for index in range(25)]


def test_learned_features_stand_beside_the_classic_ones(tiny_weights, monkeypatch):
    monkeypatch.setattr(patch_embeddings, "PATCHES", 36)
    item, (picture, truth) = as_input(cells()[0], *STROKES), cells(seed=1)
    classic, learned = (fit(item, reach="everywhere", features=f) for f in ("classic", "learned"))
    names = KIND.feature_names(learned.recipe)
    assert names[:-64] == KIND.feature_names(classic.recipe)
    (assignment,) = KIND.assign(learned, [as_input(picture)], UNWATCHED)
    assert iou(assignment.labels == 2, truth) > 0.85
    assert familiarity_of(assignment) > 0.8


def test_familiarity_is_high_for_a_sparse_field_and_falls_with_the_masks_quality():
    model, (picture, truth) = fit(as_input(cells()[0], *STROKES), reach="everywhere"), cells(seed=1)
    pictures = [cells([120] + [0] * 24, seed=1)[0], picture, noisy(picture, 25), noisy(picture, 90)]
    found = [KIND.assign(model, [as_input(each)], UNWATCHED)[0] for each in pictures]
    sparse, *figures = map(familiarity_of, found)
    overlaps = [iou(each.labels == 2, truth) for each in found[1:]]
    assert min(sparse, figures[0]) > 0.8
    assert np.argsort(figures).tolist() == np.argsort(overlaps).tolist()
