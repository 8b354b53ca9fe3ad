"""Random actions, without waiting for one to finish before the next.

GMMSTUDIO_STRESS_SEEDS chooses the seeds: one, such as 19, or a range, such as 0-199.
"""

import os
import random
import time

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QSlider

from gmmstudio.state.labelling import model_for_input
from gmmstudio.state.opening import OPEN
from gmmstudio.support.task import UNWATCHED
from gmmstudio.ui.image.object_tools import TOOLS
from gmmstudio.ui.widgets.controls import commands_in
from tests.image.plates import CENTERS, plate
from tests.speech.synthesis import save_transcribed
from tests.ui.files import blobs, stripes, survey, tones

FIRST, _, LAST = os.environ.get("GMMSTUDIO_STRESS_SEEDS", "0-1").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
STEPS, MOST_STEPS = 120, 1000
FAVORITES = ("Fit", "Stop", "Sweep K", "Undo", "Redo", "Next K", "Next file", "Cancel")
# These wait for an answer, end the test, or only restyle it slowly.
AVOIDED = ("Quit", "Class color", "Light", "Dark", "System", "Cat", "Coffee", "Cell", "Speech")
GESTURES = {  # for each tool, a trail about a cell's center
    "delete": [(0, 0)],
    "cut": [(0, -15), (0, 15)],
    "join": [(0, 0), (30, 0)],
    "add": [(10, 10), (20, 10), (20, 20), (10, 20)],
    "kind": [(0, 0)],
    "region": [(-75, -45), (75, 45)],
}


class Monkey:
    def __init__(self, studio, folder, seed):
        self.studio, self.folder, self.rng = studio, folder, random.Random(seed)
        self.files = [
            *(stripes(folder / f"{i}.png", i, height=40 + 8 * i) for i in range(4)),
            plate(folder / "plate.tif"),
            *(blobs(folder / f"{i}.csv", i) for i in range(2)),
            *(tones(folder / f"{i}.wav", i, count=10 + i) for i in range(2)),
        ]
        self.files.append(survey(folder / "survey.csv"))
        save_transcribed(folder / "spoken.wav")

    def steps(self, least, *wanted):
        """Count steps: at least so many, and on until each of these changes has been made."""
        controller, missing = self.studio.controller, set(wanted)
        controller.watch(
            lambda _: missing.difference_update(step.text for step in controller.undo_steps),
            "revision",
        )
        for step in range(1, MOST_STEPS):
            if step > least and not missing:
                return
            yield step
        pytest.fail(f"Never made: {missing}")

    def act(self):
        moves = {self.open: 1, self.favorite: 5, self.any_command: 5, self.set_k: 1}
        moves |= {self.edit: 3, self.paint: 4, self.fiddle: 2, self.work_on_objects: 4}
        moves |= {self.use_column: 2}
        move = self.rng.choices(list(moves), list(moves.values()))[0]
        (move if self.studio.workspace else self.open)()
        if self.rng.random() < 0.4:  # or most fits would never finish, and nothing else be reached
            self.studio.wait_until(lambda: not self.studio.state.fitting)
        deadline = time.monotonic() + self.rng.choice((0, 0, 0.005, 0.02))
        QApplication.processEvents()
        self.studio.wait_until(lambda: time.monotonic() > deadline)

    def open(self):
        opener = self.studio.window.opener
        self.rng.choice((opener.open, opener.add))([self.rng.choice(self.files)])
        if self.studio.workspace is None:
            self.studio.wait_until(lambda: not self.studio.controller.jobs.job(OPEN))

    def favorite(self):
        self.studio.command(self.rng.choice(FAVORITES)).trigger()

    def any_command(self):
        commands = [c for c in commands_in(self.studio.window.menuBar()) if c.isEnabled()]
        command = self.rng.choice([c for c in commands if not c.text().startswith(AVOIDED)])
        if command.text().startswith("Save as"):
            self.studio.answer(self.folder / "work.gmm")
            self.files.append(self.folder / "work.gmm")
        command.trigger()

    def set_k(self):
        self.studio.controller.set_setting("k", self.rng.randint(1, 6))

    def edit(self):
        numbers = [each.number for each in self.studio.state.classes]
        self.studio.controller.select(
            self.rng.sample(numbers, min(len(numbers), self.rng.randint(1, 2)))
        )
        edits = ("Merge classes", "Split class", "Solo class", "Rename class")
        self.studio.command(self.rng.choice(edits)).trigger()

    def paint(self):
        view = self.studio.workspace
        start = view.rect().center() + QPoint(
            self.rng.randint(-150, 150), self.rng.randint(-99, 99)
        )
        target = view.childAt(start) or view
        start = target.mapFrom(view, start)
        end = start + QPoint(self.rng.choice((0, 40)), 0)
        QTest.mousePress(target, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseMove(target, end)
        QTest.mouseRelease(target, Qt.MouseButton.LeftButton, pos=end)

    def work_on_objects(self):
        if not self.studio.state.is_open("image"):
            return
        workspace, shown = self.studio.workspace, self.studio.state.shown
        self.studio.strip.reveal(self.rng.choice(("Measurements", "Kinds")))
        tool = self.rng.choice(list(TOOLS))  # a file that opens meanwhile puts it away again
        self.studio.command(TOOLS[tool][0]).trigger()
        if shown and self.rng.random() < 0.7:
            self.studio.controller.stop()
            self.studio.settle()
        if self.studio.workspace is not workspace:  # nobody can click on a hidden picture
            return
        x, y = self.rng.choice(CENTERS)
        workspace.object_tools.kind.setCurrentIndex(self.rng.randrange(2))
        suited = GESTURES[tool]
        trail = suited if self.rng.random() < 0.7 else self.rng.choice(list(GESTURES.values()))
        places = [workspace.canvas.to_screen(QPointF(x + a, y + b)).toPoint() for a, b in trail]
        QTest.mousePress(workspace.canvas, Qt.MouseButton.LeftButton, pos=places[0])
        for place in places[1:]:
            QTest.mouseMove(workspace.canvas, place)
        QTest.mouseRelease(workspace.canvas, Qt.MouseButton.LeftButton, pos=places[-1])

    def use_column(self):
        if not self.studio.state.is_open("table") or not self.studio.workspace.columns.count():
            return
        columns = self.studio.workspace.columns
        columns.setCurrentRow(self.rng.randrange(columns.count()))
        if self.rng.random() < 0.4:
            QTest.keyClick(columns, Qt.Key.Key_Space)
            QApplication.sendEvent(columns, QEvent(QEvent.Type.Leave))
        else:
            columns.use_as.setCurrentIndex(self.rng.randrange(columns.use_as.count()))

    def correct(self):
        self.studio.strip.reveal(self.rng.choice(("Words", "Vowels")))
        self.studio.workspace.timeline.move_cursor(self.rng.uniform(0, 4))
        self.rng.choice(self.studio.workspace.editor.commands[1:]).trigger()

    def fiddle(self):
        widgets = [*map(self.studio.window.findChildren, (QComboBox, QSlider))]
        widget = self.rng.choice([w for each in widgets for w in each if w.isVisible()])
        QTest.keyClick(widget, self.rng.choice((Qt.Key.Key_Up, Qt.Key.Key_Down)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("short_sweeps", "tiny_weights")
def test_random_actions_never_crash_hang_or_show_another_files_result(studio, tmp_path, seed):
    def check(state):
        assert state.shown is None or state.shown.source is state.source

    studio.controller.watch(check, "shown", "source")
    monkey = Monkey(studio, tmp_path, seed)
    for step in range(1, STEPS + 1):
        monkey.act()
        if seed % 2:  # no watcher may count on its place among the others
            random.Random(step).shuffle(studio.controller.watchers)
        if step % 30 == 0:
            studio.controller.stop()
            studio.settle()
            assert_shows_its_model(studio.state)
    studio.controller.refit()
    studio.window.close()  # in the middle of that fit
    studio.wait_until(studio.window.isHidden)
    assert studio.controller.jobs.idle


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_of_objects_show_what_a_fresh_labelling_gives(studio, tmp_path, seed):
    monkey = Monkey(studio, tmp_path, seed)
    studio.open(tmp_path / "plate.tif")
    others = [studio.command(text).trigger for text in ("Undo", "Redo", "Fit")]
    edits = ("Delete object", "Cut object", "Join objects", "Add object", "Draw a region")
    for step in monkey.steps(STEPS // 3, *edits, "Sort into kinds", "Teach a kind"):
        monkey.rng.choice([monkey.work_on_objects] * 9 + others)()
        if step % 10 == 0:
            studio.settle()
            state, seen = studio.state, studio.workspace.counting.census
            assert_shows_its_model(state)
            fresh = state.kind.assign(state.model, [state.input], UNWATCHED)[0].census(0, UNWATCHED)
            assert np.array_equal(seen.objects.ids, fresh.objects.ids)
            assert np.array_equal(seen.kinds(UNWATCHED), fresh.kinds(UNWATCHED))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("short_sweeps", "tiny_weights")
def test_random_actions_on_an_alignment_show_what_a_fresh_one_gives(studio, tmp_path, seed):
    monkey = Monkey(studio, tmp_path, seed)
    monkey.files = [tmp_path / "spoken.wav"]
    studio.open(*monkey.files)
    studio.controller.set_setting("align", True)
    moves = [monkey.correct] * 4 + [monkey.favorite, monkey.any_command, monkey.edit, monkey.fiddle]
    for step in monkey.steps(STEPS // 3, "Add boundary", "Remove boundary", "Nudge boundary"):
        if not studio.state.is_open("speech"):
            studio.open(*monkey.files[:1])
        monkey.rng.choice(moves)()
        QApplication.processEvents()
        if step % 5 == 0:
            studio.controller.stop()
            studio.settle()
            assert_shows_its_model(studio.state)
            if studio.state.is_open("speech") and not studio.state.options.teach:
                studio.controller.set_setting("align", True)
            studio.settle()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("short_sweeps")
def test_random_roles_of_columns_give_the_model_that_the_list_shows(studio, tmp_path, seed):
    monkey, fitted_categories = Monkey(studio, tmp_path, seed), set()
    studio.open(tmp_path / "survey.csv")
    studio.controller.set_setting("k", 2)
    others = [studio.command(text).trigger for text in ("Undo", "Redo", "Use default columns")]
    for step in monkey.steps(STEPS // 3, "Change “Use as”", "Change “Columns”"):
        monkey.rng.choice([monkey.use_column] * 5 + [monkey.edit, *others])()
        QApplication.processEvents()
        if step % 4 == 0:
            studio.settle()
            state = studio.state
            assert_shows_its_model(state)
            if not state.outdated:
                recipe = state.model.recipe
                fitted_categories |= (categories := {*recipe.all_names} - {*recipe.names})
                assert state.options.categories is None or {*state.options.categories} == categories
                assert not {*recipe.all_names} & {*state.options.outcomes, state.options.weights}
    assert fitted_categories


def assert_shows_its_model(state):
    assert not state.fitting
    if state.shown and not state.is_preview and len(state.inputs) == 1:
        model = model_for_input(state, state.model)
        expected = state.kind.assign(model, [state.input], UNWATCHED)[0].labels
        assert np.array_equal(state.shown.assignment.labels, expected)
