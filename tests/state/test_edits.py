"""A command acts on the model that the user saw, or not at all."""

from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from gmmstudio.image.marks import Marks, Stroke
from gmmstudio.state import controller, image, saving
from gmmstudio.state.controller import EDIT, FIT
from gmmstudio.state.labelling import PREVIEW
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.document.gmmfile import load_document
from tests.ui.files import stripes


def sizes(bench):
    return sorted(round(200 * share) for share in bench.state.shares.values())


def number_of(bench, row):
    return int(bench.state.shown.assignment.labels[row])


@pytest.mark.parametrize("number", [1, 6])
def test_a_class_of_the_old_model_is_not_split_in_the_new_one(table, number):
    table.controller.set_setting("k", 6)
    table.settle()
    table.controller.set_setting("k", 2)
    table.finish(FIT)
    assert (len(table.state.classes), len(table.state.model.classes)) == (6, 2)
    table.controller.split(number)
    table.controller.merge([1, 2])
    table.controller.rename(1, "Wrong")
    table.settle()
    assert [each.name[-1] for each in table.state.classes] == ["1", "2"]


def test_the_new_model_can_be_edited_as_soon_as_it_is_on_show(table):
    table.controller.set_setting("k", 2)
    table.finish(FIT)
    table.finish(PREVIEW)
    table.controller.split(1)
    table.settle()
    assert len(table.state.classes) == 3


def test_a_split_just_after_a_change_of_k_does_not_replace_the_fit(table):
    table.controller.set_setting("k", 1)
    table.controller.split(1)
    table.settle()
    assert sizes(table) == [200]


def test_a_split_that_ends_after_a_change_of_k_is_dropped(table):
    table.controller.split(1)
    table.controller.set_setting("k", 1)
    table.finish(FIT)
    table.finish(EDIT)
    table.settle()
    assert sizes(table) == [200]


def test_a_refit_keeps_merges_splits_and_names_where_the_classes_carry_over(table):
    controller = table.controller
    controller.merge([number_of(table, 100), number_of(table, 199)])
    table.settle()
    controller.rename(number_of(table, 199), "Both")
    controller.split(number_of(table, 0))
    table.settle()
    for name, value in (("covariance", "diag"), ("seed", 5)):
        controller.set_setting(name, value)
        table.settle()
        assert table.state.model.mixture.covariance_type == "diag"
        assert (len(sizes(table)), sizes(table)[-1]) == (3, 100)
        assert table.state.model.class_numbered(number_of(table, 100)).name == "Both"
    assert not table.losses


def test_a_refit_that_loses_a_merge_says_so_and_undo_brings_it_back(table):
    table.controller.merge([number_of(table, 0), number_of(table, 199)])
    table.settle()
    table.controller.set_setting("k", 1)
    table.settle()
    assert "merges and splits are gone" in table.losses[0]
    table.controller.undo()
    table.settle()
    assert sizes(table) == [60, 140]


def reopen(bench, path):
    state, _ = saving.state_of(load_document(path), UNWATCHED)
    saving.begin_saved(bench.controller, state, path, changed=False)
    bench.settle()


def test_a_refit_makes_the_merges_and_splits_of_a_saved_model_again(table, tmp_path):
    for edit, rows in (("split", [0]), ("merge", [100, 199]), ("split", [0])):
        numbers = [number_of(table, row) for row in rows]
        getattr(table.controller, edit)(numbers if edit == "merge" else numbers[0])
        table.settle()
    before = sizes(table)
    for seed in (1, 2):  # the history must also suit the refitted model
        saving.save(table.controller, tmp_path / "w.gmm", print, leaving=False)
        table.settle()
        reopen(table, tmp_path / "w.gmm")
        table.controller.set_setting("seed", seed)
        table.settle()
        assert (len(before), sizes(table), table.losses) == (4, before, [])
        assert number_of(table, 100) == number_of(table, 199)


def test_a_refit_says_so_where_a_saved_model_does_not_tell_its_edits(table, tmp_path):
    table.controller.merge([number_of(table, 100), number_of(table, 199)])
    table.settle()
    table.controller.split(number_of(table, 0))  # which leaves as many classes as were fitted
    table.settle()
    table.controller.update(regroupings=())
    saving.save(table.controller, tmp_path / "w.gmm", print, leaving=False)
    table.settle()
    reopen(table, tmp_path / "w.gmm")
    table.controller.set_setting("seed", 1)
    table.settle()
    assert "merges" in table.losses[0]


@pytest.fixture
def painting(bench, tmp_path):
    """A stroke has just been made, and its fit has yet to end."""
    bench.open(stripes(tmp_path / "a.png"))
    image.set_marks(bench.controller, "Paint", Marks((Stroke(2, 3.0, ((36, 10), (36, 30)), 0),)))
    return bench


@pytest.mark.parametrize("leaving", [True, False])
def test_saving_waits_for_the_model_of_the_last_stroke(painting, tmp_path, leaving):
    path, done = tmp_path / "w.gmm", []
    saving.save(painting.controller, path, partial(done.append, True), leaving=leaving)
    painting.settle()
    assert done == [True]
    assert painting.state.kind.is_painted(load_document(path).model)
    assert not painting.state.dirty


def test_strokes_that_are_saved_without_their_model_are_fitted_on_opening(painting, tmp_path):
    saving.save(painting.controller, tmp_path / "w.gmm", print, leaving=True)
    painting.jobs.cancel(FIT)
    painting.settle()
    assert not painting.state.is_painted
    reopen(painting, tmp_path / "w.gmm")
    assert painting.state.is_painted
    assert painting.state.shown.assignment.labels[20, 36] == 2


def test_an_edit_during_the_last_save_is_saved_too(table, tmp_path):
    saving.save(table.controller, tmp_path / "w.gmm", print, leaving=True)
    table.controller.rename(1, "Late")
    table.settle()
    assert load_document(tmp_path / "w.gmm").model.classes[0].name == "Late"


@pytest.mark.parametrize(("cost", "pause"), [(0.001, 0.12), (0.04, 0.4), (5, 0.6)])
def test_costly_pictures_of_a_running_fit_come_less_often(table, monkeypatch, cost, pause):
    clock, fit = SimpleNamespace(now=0.0), table.state.fit
    monkeypatch.setattr(controller, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(controller, "SHORTEST_PAUSE", 0.12)
    table.controller.begin(table.state)
    table.controller.refit()

    def is_drawn_at(now):
        clock.now, running = now, replace(fit, mixture=replace(fit.mixture))
        table.jobs.job(FIT).task.publish(running)
        table.jobs.deliver_partials()
        return table.state.live is running

    assert (is_drawn_at(0.1), is_drawn_at(1)) == (False, True)
    clock.now += cost
    table.finish(PREVIEW)
    assert (is_drawn_at(1 + 0.9 * pause), is_drawn_at(1 + 1.1 * pause)) == (False, True)


def test_classes_of_one_color_keep_their_selection_through_refits_and_undo(table):
    controller = table.controller
    for number in (1, 2, 3):
        controller.recolor(number, "#ff0000")
    controller.select([number_of(table, 0)])
    controller.hide([number_of(table, 100)])
    refit = partial(controller.set_setting, "covariance", "diag")
    for step in (refit, partial(controller.split, 3), controller.undo, controller.undo):
        step()
        table.settle()
        assert table.state.selected == (number_of(table, 0),)
        assert table.state.hidden == {number_of(table, 100)}


def test_the_selection_follows_a_region_as_the_slider_renumbers_it(bench, tmp_path):
    bench.open(stripes(tmp_path / "a.png"), by="regions", k=3)
    before = bench.state.shown.assignment.labels
    for number in (1, 2, 3):
        image.set_region_count(bench.controller, 3)
        bench.controller.select([number])
        image.set_region_count(bench.controller, 2)
        bench.settle()
        after = bench.state.shown.assignment.labels
        assert set(bench.state.selected) <= set(after[before == number].tolist())
