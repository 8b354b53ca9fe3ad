"""What the window does for someone who paints, under a real mouse."""

import re

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QComboBox

from tests.image.methods.scenes import noisy
from tests.image.methods.test_corrections import PLACES, cells, found
from tests.ui.image.test_image_workspace import RIGHT, choose, drag, labels, photo  # noqa: F401


@pytest.fixture
def dish(studio, tmp_path):
    Image.fromarray(np.tile(cells()[0], (4, 4))).save(tmp_path / "cells.png")
    studio.open(tmp_path / "cells.png")
    studio.trigger("Brush")
    return studio


def changed_share(studio):
    return float(re.search(r"changed ([\d.]+)%", studio.window.statusBar().line.text())[1]) / 100


def test_a_first_stroke_corrects_the_automatic_objects_with_a_brush_that_fits_them(dish):
    width = dish.workspace.marking.size.value() / dish.workspace.canvas.zoom
    assert 3 < width < 12
    x, y = PLACES[12]
    drag(dish, (x - 2, y), (x + 2, y), button=RIGHT)
    assert found(labels(dish)) == [index != 12 for index in range(25)]
    assert "right-drag" not in dish.window.statusBar().line.text()


def test_the_status_says_what_a_stroke_changed_and_asks_for_background(photo):  # noqa: F811
    photo.trigger("Brush")
    drag(photo, (45, 45), (55, 45))
    assert changed_share(photo) == pytest.approx((labels(photo) == 2).mean(), abs=0.001)
    choose(photo, photo.workspace.choices.reach, "Everywhere")
    before = labels(photo)
    drag(photo, (115, 75), (125, 75))
    assert changed_share(photo) == pytest.approx((labels(photo) != before).mean(), abs=0.001)
    assert "right-drag" in photo.window.statusBar().line.text()
    drag(photo, (100, 20), (120, 20), button=RIGHT)
    assert "right-drag" not in photo.window.statusBar().line.text()


def test_a_first_stroke_on_a_faint_line_does_not_flood_the_picture(studio, tmp_path):
    picture = np.full((400, 400), 120)
    picture[:, np.arange(400) % 100 > 88] = 105
    picture = np.pad(picture, 40)  # a field of view on black, as of a retina
    Image.fromarray(noisy(picture, 6)).save(tmp_path / "lines.png")
    studio.open(tmp_path / "lines.png")
    studio.trigger("Brush")
    # The brush is sized on the screen: keep it within the line at any zoom.
    studio.workspace.marking.size.setValue(round(7 * studio.workspace.canvas.zoom))
    drag(studio, (234.5, 160), (234.5, 300))
    assert studio.state.options.reach == "everywhere"
    assert (labels(studio) == 2).mean() < 0.25
    assert (labels(studio)[60:420, 134] == 2).mean() > 0.9


def test_learned_features_are_offered_for_a_gray_picture_in_words_that_suit_it(dish):
    card = dish.workspace.learned
    assert card.box.isVisible()
    assert "photo" not in card.findChild(type(card.terms)).text()


def test_painted_classes_show_no_tab_and_no_setting_of_the_engine(photo):  # noqa: F811
    settings = photo.window.desk.settings
    settings.unfold.trigger()

    def on_show():
        boxes = [box for box in settings.fit_form.findChildren(QComboBox) if box.isVisible()]
        return bool(boxes), "Likelihood" in photo.strip.panels

    drag(photo, (50, 45))
    assert on_show() == (False, False)
    photo.trigger("Undo")
    assert on_show() == (True, True)


def test_the_selected_class_alone_is_exported_as_a_cut_out(photo, tmp_path):  # noqa: F811
    drag(photo, (50, 45))
    photo.trigger("New class")
    drag(photo, (120, 75))
    photo.controller.select([3])
    photo.answer(tmp_path / "square.png")
    photo.trigger("Export selection as cut-out")
    written = np.asarray(Image.open(tmp_path / "square.png"))
    assert written[[45, 75], [50, 120], 3].tolist() == [0, 255]
