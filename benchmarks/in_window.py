"""Open files in the real window, change some settings, and export the results.

python -m benchmarks.in_window SOURCE OUT EXPORTS_AS_JSON OPTIONS_AS_JSON
"""

import json
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from gmmstudio.ui.files.batch_dialog import BatchDialog
from gmmstudio.ui.shell.threads import Collector
from tests.ui.driver import Studio, studio_in


def main(source: Path, out: Path, exports: list[str], options: dict) -> None:
    Collector(QApplication([]))
    with studio_in(out / "home") as studio:
        studio.window.opener.open([source])
        studio.wait_until(lambda: studio.state.inputs)
        regions = options.pop("within", None)
        for name, value in options.items():  # without waiting for the first fit
            studio.controller.set_setting(name, tuple(value) if isinstance(value, list) else value)
        if regions:
            studio.wait_until(studio.command("Import regions").isEnabled)
            studio.answer(Path(regions))
            studio.trigger("Import regions")
        studio.settle()
        (export_folder if source.is_dir() else export_file)(studio, out / "window", exports)
        assert not studio.errors, studio.errors


def export_file(studio: Studio, out: Path, exports: list[str]) -> None:
    stem = studio.state.source.path.stem
    out.mkdir()
    for export in (each for each in studio.state.open_kind.exports if each.name in exports):
        studio.answer(out / f"{stem}{export.suffix(studio.state.shown)}")
        studio.trigger(export.title)


def export_folder(studio: Studio, out: Path, exports: list[str]) -> None:
    studio.trigger("All open files")
    dialog = studio.window.findChild(BatchDialog)
    dialog.out.edit.setText(str(out))
    for name, box in dialog.exports.items():
        box.setChecked(name in exports)
    dialog.start.click()
    studio.settle()
    assert (out / "summary.csv").read_text().count(",done,") == len(studio.state.inputs)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(json.loads, sys.argv[3:]))
