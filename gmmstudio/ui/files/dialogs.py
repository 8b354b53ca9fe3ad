"""The questions that the window asks."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLabel, QMessageBox, QWidget

from gmmstudio.ui.files import preferences
from gmmstudio.workflow.kinds import DOCUMENT_SUFFIX, KINDS


def ask_open_paths(parent: QWidget, title: str, file_filter: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(parent, title, preferences.last_folder(), file_filter)
    if names:
        preferences.remember_folder(Path(names[0]).parent)
    return [Path(name) for name in names]


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, preferences.last_folder())
    if name:
        preferences.remember_folder(Path(name))
    return Path(name) if name else None


def ask_save_path(parent: QWidget, title: str, suggested: Path, file_filter: str) -> Path | None:
    """The dialog adds the ending before it asks about replacing a file."""
    folder = preferences.destination(title, suggested.parent)
    start = folder / suggested.name if folder and folder.is_dir() else suggested
    dialog = QFileDialog(parent, title, str(preferences.writable(start)), file_filter)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggested.suffix.lstrip("."))
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    if chosen:
        preferences.remember_destination(title, suggested.parent, chosen.parent)
    return chosen


def ask_choice(parent: QWidget, question: str, detail: str, *answers: str) -> str:
    """The first answer is the default; the last is what Escape gives."""
    box = QMessageBox(parent, text=f"{question}\n\n{detail}", textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("GMM Studio")
    buttons = [box.addButton(text, QMessageBox.ButtonRole.ActionRole) for text in answers]
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(buttons[-1])
    box.exec()
    box.deleteLater()
    return (box.clickedButton() or buttons[-1]).text()


def ask_item(parent: QWidget, question: str, titles: Mapping[str, str]) -> str | None:
    """The key of the title that is chosen."""
    dialog = QInputDialog(parent)
    dialog.setWindowTitle("GMM Studio")
    dialog.setOption(QInputDialog.InputDialogOption.UseListViewForComboBoxItems)
    dialog.setComboBoxItems(list(titles.values()))
    dialog.setTextValue(dialog.comboBoxItems()[0])
    dialog.setLabelText(question)
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
    chosen = dialog.textValue() if dialog.exec() else None
    dialog.deleteLater()
    return next((key for key, title in titles.items() if title == chosen), None)


def file_filter() -> str:
    groups = {entry.title: entry.suffixes.split() for entry in KINDS.values()}
    groups["Saved work"] = [DOCUMENT_SUFFIX]
    groups = {"All supported files": [s for each in groups.values() for s in each]} | groups
    lines = (f"{title} ({' '.join('*' + s for s in each)})" for title, each in groups.items())
    return ";;".join([*lines, "All files (*)"])
