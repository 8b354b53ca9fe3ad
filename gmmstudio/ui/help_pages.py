"""The pages of the Help menu."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QTextBrowser, QWidget

from gmmstudio import __version__
from gmmstudio.bundled import resource
from gmmstudio.ui.controls import button, column, commands_in, described, row


def show_guide(window: QMainWindow) -> None:
    _show(window, "What the plots mean", _read("help", "plots.md"))


def show_about(window: QMainWindow) -> None:
    about = _read("help", "about.md").replace("VERSION", __version__)
    credits = _read("samples", "CREDITS.md").replace("# ", "### ", 1)
    _show(window, "About GMM Studio", f"{about}\n{credits}")


def show_shortcuts(window: QMainWindow) -> None:
    """Read from the menus, so that it is never out of date."""
    lines = []
    for heading in window.menuBar().actions():
        commands = dict.fromkeys(commands_in(QMenu.menuInAction(heading)))
        keys = {c: c.shortcut().toString(QKeySequence.SequenceFormat.NativeText) for c in commands}
        if rows := [f"| `{key}` | {c.text().rstrip('…')} |" for c, key in keys.items() if key]:
            lines += ["", f"### {heading.iconText()}", "", "| Keys | Action |", "|---|---|", *rows]
    _show(window, "Keyboard shortcuts", "\n".join([*lines, "", _read("help", "mouse.md")]))


def _read(*parts: str) -> str:
    return resource(*parts).read_text(encoding="utf-8")


def _show(parent: QWidget, title: str, markdown: str) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    page = described(QTextBrowser(openExternalLinks=True), title, "")
    page.setToolTip("")
    page.document().setDocumentMargin(16)
    page.setMarkdown(markdown)
    close = button("Close", "Close this page", dialog.accept)
    dialog.setLayout(column(page, row(None, close), margin=10))
    dialog.resize(700, 600)
    dialog.show()
