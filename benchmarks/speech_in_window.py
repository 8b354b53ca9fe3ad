"""Open recordings in the real window, tick some settings, and export all the files.

python -m benchmarks.speech_in_window DIR OUT EXPORT [SETTING...]
"""

import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from gmmstudio.ui.files.batch_dialog import BatchDialog
from gmmstudio.ui.shell.threads import Collector
from tests.ui.driver import studio_in


def main(folder: Path, out: Path, export: str, ticked: list[str]) -> None:
    Collector(QApplication([]))
    with studio_in(out / "home") as studio:
        studio.window.opener.open([folder])
        studio.wait_until(lambda: studio.state.inputs)
        for name in ticked:  # without waiting for the plain units
            studio.controller.set_setting(name, True)
        studio.settle()
        studio.trigger("All open files")
        dialog = studio.window.findChild(BatchDialog)
        dialog.out.edit.setText(str(out / "window"))
        for name, box in dialog.exports.items():
            box.setChecked(name == export)
        dialog.start.click()
        studio.settle()
        assert not studio.errors, studio.errors
    assert (out / "window" / "summary.csv").read_text().count(",done,") == len(studio.state.inputs)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:])
