"""The pages of the Help menu."""

from collections.abc import Sequence
from functools import partial
from html import escape

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QTextBrowser, QWidget

from gmmstudio import __version__
from gmmstudio.support.bundled import resource
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import action, button, commands_in

GESTURES = (
    ("Drag, scroll", "Move and zoom a plot"),
    ("Arrow keys in Choose K", "Step through K, and the covariance types"),
    ("Double-click a class", "Rename it"),
    ("Click its swatch, or its eye", "Recolor it, or hide it"),
    ("Ctrl-click classes", "Select several, to merge them"),
    ("Drop files on Inputs", "Add them to the open ones"),
)


def actions(window: QMainWindow) -> list[QAction]:
    return [
        action(window, text, tip, partial(show, window), keys=keys)
        for text, tip, show, keys in (
            ("What the plots mean", "A one-page guide", _show_guide, "F1"),
            ("Keyboard shortcuts", "List every shortcut", _show_shortcuts, "Ctrl+/"),
            ("About GMM Studio", "The version, and credits", _show_about, ""),
        )
    ]


def _show_guide(window: QMainWindow) -> None:
    _show(window, "What the plots mean").setMarkdown(_read("help", "plots.md"))


def _show_about(window: QMainWindow) -> None:
    about = _read("help", "about.md").replace("VERSION", __version__)
    credits = _read("samples", "CREDITS.md").replace("# ", "### ", 1)
    _show(window, "About GMM Studio").setMarkdown(f"{about}\n{credits}")


def _show_shortcuts(window: QMainWindow) -> None:
    """Read from the menus, so that it is never out of date."""
    rows = []
    for heading in window.menuBar().actions():
        commands = dict.fromkeys(commands_in(QMenu.menuInAction(heading)))
        keys = {c: c.shortcut().toString(QKeySequence.SequenceFormat.NativeText) for c in commands}
        if pairs := [(key, command.iconText()) for command, key in keys.items() if key]:
            rows.append(_section(heading.iconText(), pairs))
    rows.append(_section("In plots and lists", GESTURES))
    _show(window, "Keyboard shortcuts").setHtml(f"<table cellpadding=2>{''.join(rows)}</table>")


def _section(title: str, pairs: Sequence[tuple[str, str]]) -> str:
    rows = (
        f"<tr><td width=220>{escape(how)}</td><td>{escape(what)}</td></tr>" for how, what in pairs
    )
    return f"<tr><td colspan=2><h3>{escape(title)}</h3></td></tr>{''.join(rows)}<tr><td></td></tr>"


def _read(*parts: str) -> str:
    return resource(*parts).read_text(encoding="utf-8")


def _show(parent: QWidget, title: str) -> QTextBrowser:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    page = QTextBrowser(openExternalLinks=True)
    page.setAccessibleName(title)
    page.document().setDocumentMargin(16)
    close = button("Close", "Close this page", dialog.accept)
    dialog.setLayout(column(page, row(None, close), margin=10))
    dialog.resize(700, 600)
    dialog.show()
    return page
