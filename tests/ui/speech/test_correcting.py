import numpy as np
import pytest
from PySide6.QtCore import Qt

from gmmstudio.speech.labels.textgrid import parse_textgrid, textgrid_text
from gmmstudio.speech.labels.tiers import Annotation, Tier
from gmmstudio.ui.files.batch_dialog import BatchDialog
from tests.speech.synthesis import PHONES, save, save_labelled, utterance
from tests.ui.speech.gestures import LEFT, color_at, drag, point

SHIFT = Qt.KeyboardModifier.ShiftModifier


def on_show(studio):
    units = studio.workspace.timeline.content.units
    intervals = units.track.intervals
    return [intervals.entry(index, units.classes) for index in range(len(intervals.units))]


def name_at(studio, time):
    return next(text for _, end, text in on_show(studio) if time < end)


def middles(name, seed=0):
    return [(start + end) / 2 for start, end, text in utterance(seed)[1] if text == name]


def exported(studio, path):
    studio.settle()
    studio.answer(path)
    studio.trigger("Intervals for Praat")
    return parse_textgrid(path.read_text("utf-8"))[0].entries


def relabel(studio, qtbot, time, name):
    timeline, box = studio.workspace.timeline, studio.workspace.editor.name_box
    qtbot.mouseClick(timeline.viewport(), LEFT, pos=point(studio, time, "classes"))
    qtbot.keyClick(timeline, Qt.Key.Key_L)
    assert box.hasFocus()
    qtbot.keyClicks(box, name)
    qtbot.keyClick(box, Qt.Key.Key_Return)


def test_a_dragged_boundary_shows_at_once_and_is_undone_saved_and_exported(speech, qtbot, tmp_path):
    before = on_show(speech)
    edge = before[5].end
    drag(speech, qtbot, "classes", edge, edge + 0.02, edge + 0.044)
    moved = on_show(speech)[5].end  # no job has run yet
    assert moved == pytest.approx(edge + 0.044, abs=0.005)
    assert speech.workspace.timeline.selection is None
    assert moved in [pytest.approx(each.end) for each in exported(speech, tmp_path / "a.TextGrid")]
    speech.trigger("Undo")
    assert on_show(speech) == before
    speech.trigger("Redo")
    speech.answer(path := tmp_path / "work.gmm")
    speech.trigger("Save")
    speech.trigger("Close")
    speech.open(path)
    assert on_show(speech)[5].end == moved


def test_keys_add_move_and_remove_a_boundary(speech, qtbot):
    timeline, before = speech.workspace.timeline, on_show(speech)
    start, end, _ = before[3]
    qtbot.mouseClick(timeline.viewport(), LEFT, pos=point(speech, (start + end) / 2, "picture"))
    time = timeline.cursor_time + 0.01
    qtbot.keyClick(timeline, Qt.Key.Key_Right)
    qtbot.keyClick(timeline, Qt.Key.Key_B)
    assert [each.end for each in on_show(speech)[3:5]] == pytest.approx([time, end])
    for _ in range(2):
        qtbot.keyClick(timeline, Qt.Key.Key_Left, SHIFT)
    assert on_show(speech)[3].end == pytest.approx(time - 0.01)
    speech.trigger("Undo")
    assert on_show(speech)[3].end == pytest.approx(time)
    qtbot.keyClick(timeline, Qt.Key.Key_B, SHIFT)
    assert on_show(speech)[3] == before[3]
    qtbot.keyClick(timeline, Qt.Key.Key_L, SHIFT)
    assert not speech.state.input.marks.corrections


def test_a_double_click_relabels_and_a_right_click_adds_a_boundary(speech, qtbot):
    viewport, editor = speech.workspace.timeline.viewport(), speech.workspace.editor
    time, before = middles("a")[0], on_show(speech)
    qtbot.mouseDClick(viewport, LEFT, pos=point(speech, time, "classes"))
    qtbot.mouseRelease(viewport, LEFT, pos=point(speech, time, "classes"))
    assert editor.name_box.selectedText() == name_at(speech, time)
    qtbot.keyClicks(editor.name_box, "x")
    qtbot.keyClick(editor.name_box, Qt.Key.Key_Escape)
    assert editor.name_box.isHidden()
    assert on_show(speech) == before
    qtbot.mouseClick(viewport, Qt.MouseButton.RightButton, pos=point(speech, time, "picture"))
    add = editor.menu.actionGeometry(speech.command("Add boundary")).center()
    qtbot.mouseClick(editor.menu, LEFT, pos=add)
    assert time in [pytest.approx(each.end, abs=0.005) for each in on_show(speech)]
    assert color_at(speech, time + 0.02, "classes", -21).max() < 60  # the underline


def test_relabelling_teaches_the_other_file_in_the_same_undo_step(speech, qtbot):
    classes, told = speech.state.classes, []
    speech.controller.informed.connect(told.append)
    for time in middles("s")[:2]:
        relabel(speech, qtbot, time, "blu")  # letters that are also keys
        assert name_at(speech, time) == "blu"
    speech.settle()
    assert "is now “blu” in all files" in " ".join(told)
    speech.trigger("Next file")
    assert {name_at(speech, time) for time in middles("s", 1)} == {"blu"}
    speech.trigger("Undo")
    speech.trigger("Undo")
    assert speech.state.classes == classes


def test_corrections_follow_a_rename_and_a_merge_and_outlast_a_stretch(speech, qtbot):
    time = middles("s")[0]
    relabel(speech, qtbot, time, "s")
    speech.settle()
    number = {each.name: each.number for each in speech.state.classes}
    speech.controller.rename(number["s"], "z")
    speech.settle()
    assert name_at(speech, time) == "z"
    speech.controller.rename(number[name_at(speech, middles("a")[0])], "z")
    speech.settle()
    assert len(speech.state.classes) == len(number) - 1
    speech.trigger("Select what is in view")
    speech.trigger("Fit on selection")
    assert [each.name for each in speech.state.input.marks.corrections] == ["z"]


def test_a_new_fit_keeps_the_corrections_and_one_class_for_each_name(speech, qtbot):
    for phone in "sa":
        relabel(speech, qtbot, middles(phone)[0], phone)
    speech.settle()
    speech.controller.set_setting("k", 9)
    speech.settle()
    names = [each.name for each in speech.state.classes]
    assert len(names) == len(set(names))
    assert [name_at(speech, middles(phone)[0]) for phone in "sa"] == ["s", "a"]


def test_exporting_all_files_writes_each_ones_corrections(speech, qtbot, tmp_path):
    drag(speech, qtbot, "waveform", 1.003, 1.1, 1.203)
    span = speech.workspace.timeline.selection
    speech.trigger("Relabel interval")
    qtbot.keyClicks(speech.workspace.editor.name_box, "cough\r")
    speech.settle()
    speech.trigger("All open files")
    dialog = speech.window.findChild(BatchDialog)
    dialog.out.edit.setText(str(tmp_path / "out"))
    qtbot.mouseClick(dialog.start, LEFT)
    speech.settle()
    units = parse_textgrid(next(tmp_path.rglob("0.units.TextGrid")).read_text("utf-8"))[0]
    assert pytest.approx(span) in [each[:2] for each in units.entries if each.text == "cough"]


def test_the_key_steps_from_the_least_certain_interval_on(studio, heard, qtbot, tmp_path):
    studio.open(save_labelled(tmp_path / "a.wav"), save_labelled(tmp_path / "b.wav", 1))
    studio.controller.set_setting("k", 14)  # more units than phones, so that some are in doubt
    studio.settle()
    timeline = studio.workspace.timeline

    def visit(*modifiers):
        qtbot.keyClick(timeline, Qt.Key.Key_U, *modifiers)
        studio.settle()
        studio.workspace.player.stop()
        intervals = timeline.content.units.track.intervals
        return intervals.confidence[intervals.index_at(timeline.cursor_time)]

    own = sorted(timeline.content.units.track.intervals.confidence)
    assert [visit(), visit()] == own[:2]
    studio.trigger("Next file")
    rest = sorted([*own[2:], *timeline.content.units.track.intervals.confidence])
    assert [visit(SHIFT) for _ in range(4)] == rest[:4]


def test_the_labels_of_a_chosen_tier_are_taught(studio, heard, qtbot, tmp_path):
    samples, phones = utterance(0)
    manners = [(a, b, {"s": "fricative", "sil": "sil"}.get(t, "vowel")) for a, b, t in phones]
    tiers = [
        Tier(name, 0, phones[-1][1], tuple(map(Annotation._make, entries)))
        for name, entries in (("phones", phones), ("manner", manners))
    ]
    (tmp_path / "a.TextGrid").write_text(textgrid_text(tiers, phones[-1][1]))
    studio.open(save(tmp_path / "a.wav", samples), save(tmp_path / "b.wav", utterance(1)[0]))
    controls = {c.property("accessibleName"): c for c in studio.workspace.options.children()}
    studio.strip.reveal("Phones")
    model = studio.state.model
    controls["Tier"].setCurrentText("manner")
    studio.settle()
    assert "“manner” of 1 file" in studio.workspace.panels["Phones"].scored.text()
    assert studio.state.model.mixture is model.mixture
    controls["Learn the reference labels"].click()
    studio.settle()
    assert {each.name for each in studio.state.classes} == {"fricative", "sil", "vowel"}
    assert controls["Classes (K)"].isHidden()
    controls["Tier"].setCurrentText("phones")
    studio.settle()
    studio.trigger("Next file")
    right = [name_at(studio, time) == name for name in PHONES for time in middles(name, 1)]
    assert np.mean(right) > 0.9


def test_taught_classes_keep_their_names_colors_and_merges_at_every_refit(speech, tmp_path):
    controller, losses = speech.controller, []
    controller.lost.connect(losses.append)
    controller.set_setting("teach", True)
    speech.settle()
    number = {each.name: each.number for each in speech.state.classes}
    for edit, *arguments in (
        (controller.rename, number["s"], "ʃ"),
        (controller.recolor, number["s"], "#123456"),
        (controller.merge, [number["e"], number["i"]]),
        (controller.rename, number["u"], "a"),
    ):
        edit(*arguments)
        speech.settle()
    looks = [(each.number, each.name, each.color) for each in speech.state.classes]
    speech.answer(path := tmp_path / "work.gmm")
    speech.trigger("Save")
    speech.trigger("Close")
    labels = tmp_path / "speech" / "1.txt"  # a new label, which sorts before all the others
    labels.write_text(labels.read_text().replace("\tsil\n", "\t#\n", 1))
    speech.open(path)
    for _ in range(2):
        speech.trigger("Fit")
        now = [(each.number, each.name, each.color) for each in speech.state.classes]
        assert [each for each in now if each[1] != "#"] == looks
        assert (len(now), losses) == (len(looks) + 1, [])
        assert [name_at(speech, middles(phone)[1]) for phone in "aueis"] == [*"aaeeʃ"]


def test_units_that_were_given_one_name_are_one_class_after_a_refit(speech):
    number = {each.name: each.number for each in speech.state.classes}
    for unit in [name_at(speech, middles(phone)[1]) for phone in "au"]:
        speech.controller.rename(number[unit], "back")
        speech.settle()
    speech.trigger("Fit")
    assert [name_at(speech, middles(phone)[1]) for phone in "au"] == ["back", "back"]


def test_without_labels_nothing_offers_to_teach_until_a_correction_which_moves_no_row(
    studio, heard, qtbot, tmp_path
):
    studio.open(save(tmp_path / "a.wav", utterance(0)[0]))
    controls = {c.property("accessibleName"): c for c in studio.workspace.options.children()}
    teach, place = controls["Learn the reference labels"], controls["Classes (K)"].pos()
    assert controls["Tier"].isHidden()
    assert "Phones" not in studio.strip.panels
    assert not teach.isEnabled()
    relabel(studio, qtbot, middles("s")[0], "s")
    studio.settle()
    assert teach.isEnabled()
    assert controls["Classes (K)"].pos() == place


def test_teaching_and_aligning_take_each_others_place_and_their_boxes_stay_put(speech):
    controls = {c.property("accessibleName"): c for c in speech.workspace.options.children()}
    boxes = controls["Learn the reference labels"], controls["Align the transcripts"]
    places = [box.pos() for box in boxes]
    for box in (*boxes, boxes[0]):
        box.click()
        speech.settle()
        assert [each.isChecked() for each in boxes] == [each is box for each in boxes]
        assert [each.pos() for each in boxes] == places
