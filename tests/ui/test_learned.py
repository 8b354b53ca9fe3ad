"""Learned features in the window: offered once, and fetched only on request."""

from threading import Event

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

import gmmstudio
from gmmstudio.encoders import dinov2, weights
from gmmstudio.image.features import patch_embeddings
from gmmstudio.image.recipe import LearnedRecipe
from gmmstudio.ui.shell.window import MainWindow
from tests.speech.synthesis import save_labelled
from tests.ui.driver import driven
from tests.workflow.files import write_image


@pytest.fixture
def photo(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(patch_embeddings, "PATCHES", 96)
    return write_image(tmp_path / "flag.png")


@pytest.fixture
def offer(photo, studio):
    studio.open(photo)
    return studio.workspace.learned


def press(studio, button, wait=True):
    assert button.isVisible()
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
    if wait:
        studio.settle()


def choose(studio, title):
    studio.workspace.learned.box.setCurrentText(title)
    studio.settle()


def is_learned(studio):
    return isinstance(studio.state.shown.model.recipe, LearnedRecipe)


def test_it_is_offered_once_and_not_on_the_first_screen(hub, offer, studio):
    assert not offer.isVisible()
    studio.controller.set_setting("seed", 1)
    studio.settle()
    assert "MB, Apache-2.0 licence" in offer.terms.text()
    press(studio, offer.decline)
    studio.controller.set_setting("seed", 2)
    studio.settle()
    assert not offer.isVisible()
    assert not hub.requests


def test_it_downloads_on_request_and_new_work_starts_classic(hub, photo, offer, studio):
    choose(studio, "Learned")
    assert (offer.box.currentText(), hub.requests) == ("Classic", [])
    press(studio, offer.accept)
    assert is_learned(studio)
    assert (offer.box.currentText(), offer.isVisible()) == ("Learned", False)
    studio.open(write_image(photo.with_name("other.png")))
    studio.controller.set_setting("seed", 1)
    studio.settle()
    assert not is_learned(studio)
    assert not offer.isVisible()


def test_the_card_moves_no_control(photo, studio):
    studio.open(*(write_image(photo.with_name(f"{n}.png")) for n in range(30)))
    desk = studio.window.desk
    controls = (desk.inputs, desk.settings)
    before = [each.mapToGlobal(QPoint()) for each in controls], studio.workspace.options.size()
    choose(studio, "Learned")
    assert studio.workspace.learned.isVisible()
    assert [each.mapToGlobal(QPoint()) for each in controls] == before[0]
    assert studio.workspace.options.height() == before[1].height()


def test_a_download_can_be_cancelled(hub, offer, studio):
    reached, released, model = Event(), Event(), studio.state.model
    hub.before_sending = lambda: (reached.set(), released.wait(60))
    choose(studio, "Learned")
    press(studio, offer.accept, wait=False)
    studio.wait_until(reached.is_set)
    assert offer.bar.isVisible()
    press(studio, offer.cancel, wait=False)
    released.set()
    studio.settle()
    assert (studio.state.model, studio.errors, weights.DINOV2.path()) == (model, [], None)
    assert offer.accept.isVisible()


def test_a_damaged_download_leaves_the_work_as_it_is(hub, offer, studio):
    hub.files[weights.DINOV2] = hub.files[weights.DINOV2][::-1]
    before = studio.state
    choose(studio, "Learned")
    press(studio, offer.accept)
    assert "arrived damaged" in studio.errors[-1]
    assert (studio.state.model, studio.state.settings) == (before.model, before.settings)


def test_a_folder_is_checked_and_remembered(hub, photo, offer, studio, tmp_path, monkeypatch):
    choose(studio, "Learned")
    studio.answer(tmp_path, tmp_path)
    press(studio, offer.folder)
    assert "does not hold the weights" in studio.errors[-1]
    (tmp_path / "model.safetensors").write_bytes(hub.files[weights.DINOV2])
    (tmp_path / weights.SAM.name).mkdir()
    (tmp_path / weights.SAM.name / "model.safetensors").write_bytes(hub.files[weights.SAM])
    press(studio, offer.folder)
    assert is_learned(studio)
    monkeypatch.setenv("GMMSTUDIO_WEIGHTS", "")
    with driven(MainWindow()) as later:
        later.open(photo)
        choose(later, "Learned")
        assert is_learned(later)
    assert not hub.requests


def test_a_saved_model_waits_for_its_weights(hub, photo, request, tmp_path):
    gmmstudio.fit(photo, 2, features="learned").save(tmp_path / "flag.gmm")
    weights.DINOV2.cached().unlink()
    dinov2.pretrained.cache_clear()
    hub.requests.clear()
    studio = request.getfixturevalue("studio")
    studio.open(tmp_path / "flag.gmm")
    assert "press Download" in studio.errors[-1]
    saved = studio.state.model
    studio.controller.refit()
    studio.settle()
    studio.trigger("Undo")
    assert not hub.requests
    press(studio, studio.workspace.learned.accept)
    assert studio.state.shown.model.mixture is saved.mixture
    assert studio.state.features is not None
    assert not studio.state.dirty


def test_learned_splitting_asks_for_its_own_network_alone(hub, offer, studio):
    studio.controller.set_setting("by", "color")
    studio.controller.set_setting("split_touching", True)
    studio.settle()
    box = studio.workspace.measurements.split_by
    box.setCurrentText("Learned")
    assert (box.currentText(), hub.requests) == ("Brightness", [])
    assert "SAM" in offer.terms.text()
    press(studio, offer.accept)
    assert (box.currentText(), studio.state.options.features) == ("Learned", "classic")
    assert (weights.SAM.path(), weights.DINOV2.path()) == (weights.SAM.cached(), None)


def test_speech_takes_its_own_network(hub, studio, tmp_path):
    studio.open(save_labelled(tmp_path / "take.wav"))
    choose(studio, "Learned")
    assert "Whisper" in studio.workspace.learned.terms.text()
    press(studio, studio.workspace.learned.accept)
    assert studio.state.features.names[-1].startswith("learned")
    assert (studio.errors, weights.DINOV2.path()) == ([], None)


def test_the_offer_has_room_for_all_its_words(offer, studio):
    studio.controller.set_setting("seed", 1)
    studio.settle()
    labels = offer.findChildren(QLabel)
    assert offer.isVisible()
    assert all(each.height() >= each.heightForWidth(each.width()) for each in labels)
