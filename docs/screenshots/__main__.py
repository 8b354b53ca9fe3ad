"""Take the manual's screenshots in the real window: `python -m docs.screenshots`.

Each module in scenes/ has `scenes(studio)`, which arranges the window and yields a name for it,
or a name and a dialog.
"""

import argparse
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from PySide6.QtWidgets import QApplication

from gmmstudio.ui.shell.threads import Collector
from gmmstudio.ui.shell.window import FIRST_SIZE
from tests.ui.driver import studio_in

HERE = Path(__file__).parent
MODULES = [module.name for module in pkgutil.iter_modules([str(HERE / "scenes")])]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m docs.screenshots", description=__doc__)
    parser.add_argument("modules", nargs="*", help=f"any of: {', '.join(MODULES)}")
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    parser.add_argument("--out", type=Path, default=HERE.parent / "images")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    Collector(QApplication([]))
    for module in arguments.modules or MODULES:
        scheme = "dark" if arguments.dark else "light"
        with tempfile.TemporaryDirectory() as home, studio_in(Path(home), scheme) as studio:
            studio.window.resize(FIRST_SIZE)
            for scene in import_module(f"docs.screenshots.scenes.{module}").scenes(studio):
                name, widget = (scene, studio.window) if isinstance(scene, str) else scene
                studio.settle()
                widget.grab().save(str(path := arguments.out / f"{name}.png"))
                print(path)


if __name__ == "__main__":
    main()
