"""What holds for the whole window, whichever kind of data is open."""

from collections import Counter

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QSlider,
    QTabBar,
    QTextBrowser,
    QToolButton,
    QWidget,
)

from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import commands_in
from tests.ui.files import blobs, stripes, tones

MAKERS = {"a.png": stripes, "a.wav": tones, "a.csv": blobs}


def visible_controls(studio):
    studio.window.desk.settings.unfold.trigger()
    for title in studio.strip.panels:
        studio.strip.reveal(title)
        studio.settle()
        for widget in studio.window.findChildren(QWidget):
            is_control = isinstance(
                widget, QAbstractButton | QAbstractSpinBox | QComboBox | QSlider
            )
            is_qts_own = widget.objectName().startswith("qt_") or isinstance(
                widget.parent(), QTabBar
            )
            if is_control and widget.isVisible() and not is_qts_own:
                yield widget


@pytest.mark.usefixtures("short_sweeps")
@pytest.mark.parametrize("name", MAKERS)
def test_the_window_is_usable_by_keyboard_and_screen_reader_at_1280_by_720(studio, tmp_path, name):
    studio.open(MAKERS[name](tmp_path / name))
    commands = set(commands_in(studio.window.menuBar()))
    keys = Counter(key.toString() for command in commands for key in command.shortcuts())
    assert [key for key, count in keys.items() if count > 1] == []
    faults = set()
    for widget in visible_controls(studio):
        label = widget.accessibleName()
        if not (label and widget.toolTip()):
            faults.add(f"{type(widget).__name__} {label!r} lacks a name or a tooltip")
        command = widget.defaultAction() if isinstance(widget, QToolButton) else None
        stands_for_others = label == "Export"
        if command and command not in commands and not stands_for_others and not command.menu():
            faults.add(f"{label!r} is in no menu")
    assert not faults
    assert (studio.window.width(), studio.window.height()) == (1280, 720)
    assert studio.workspace.width() > 760
    assert studio.workspace.height() > 400


def test_the_theme_reaches_the_plots(clustered):
    plot = clustered.strip.likelihood.plot
    clustered.trigger("Dark")
    clustered.wait_until(clustered.window.updatesEnabled)
    assert plot.grab().toImage().pixelColor(1, 1).name() == theme.DARK.base
    clustered.trigger("Light")
    clustered.wait_until(clustered.window.updatesEnabled)
    assert plot.grab().toImage().pixelColor(1, 1).name() == theme.LIGHT.base


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("What the plots mean", "Lower is better"),
        ("Keyboard shortcuts", "Ctrl+S"),
        ("About", "MIT"),
    ],
)
def test_help_pages_open(studio, page, words):
    studio.trigger(page)
    assert words in studio.window.findChild(QTextBrowser).toPlainText()


def test_the_toolbar_keeps_clear_of_the_windows_edges(studio):
    bar = studio.window.findChild(QWidget, "main")
    buttons = [each.geometry() for each in bar.findChildren(QToolButton) if each.isVisible()]
    assert min(each.left() for each in buttons) >= 4
    assert max(each.right() for each in buttons) < bar.width() - 4


def test_the_status_line_does_not_describe_a_fit_that_was_undone(clustered):
    clustered.controller.set_setting("k", 2)
    clustered.settle()
    clustered.trigger("Undo")
    assert clustered.window.status.line.text() == "Undone: Change “K”"


def test_a_message_moves_nothing(clustered, tmp_path):
    desk = clustered.window.desk

    def places():
        parts = (desk.settings, desk.strip, desk.classes, clustered.workspace)
        return [(each.mapToGlobal(QPoint()), each.size()) for each in parts]

    before = places()
    clustered.open(tmp_path / "absent.csv")
    bar = clustered.window.errors
    assert bar.isAncestorOf(
        clustered.window.childAt(bar.mapTo(clustered.window, bar.rect().center()))
    )
    assert bar.text.height() >= bar.text.heightForWidth(bar.text.width())
    assert places() == before
