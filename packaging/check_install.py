"""Run an installed GMM Studio on the samples, away from the checkout.

python packaging/check_install.py            builds the wheel, installs it and tries it
python packaging/check_install.py PROGRAM    tries the `gmmstudio` of any installation
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars
import pyreadstat

ROOT = Path(__file__).resolve().parent.parent
SECONDS = 400

JOBS = {
    "segment chelsea.png": "chelsea.mask.png",
    "units austen-0880.flac": "austen-0880.units.TextGrid",
    "cluster penguins.csv -k 3": "penguins.clusters.csv",
    "segment coffee.png --by color -k 2 --kinds 2 --export objects-table": "coffee.objects.csv",
    "units austen-0880.flac --align --export vowels": "vowels.csv",
    "cluster survey.sav --export report": "survey.report.html",
}

# Opens each kind's own sample in the window, and waits for its result to be shown.
WINDOW = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from gmmstudio.support.bundled import resource
from gmmstudio.ui.app import Session

assert not resource().is_relative_to(sys.argv[1]), "the checkout's resources are in use"
for file in Path(sys.argv[1], "resources").rglob("*.*"):
    assert resource(*file.relative_to(Path(sys.argv[1], "resources")).parts).is_file(), file
app = QApplication([])
window = Session(app).window
problems = []
sys.excepthook = lambda *error: problems.append(error)
window.controller.failed.connect(problems.append)
window.show()
assert not app.windowIcon().pixmap(32).isNull(), "the icon cannot be drawn"
for name in ["chelsea.png", "austen-0880.flac", "penguins.csv"]:
    window.opener.open([resource("samples", name)])
    while not problems and not (window.controller.jobs.idle and window.controller.state.shown):
        app.processEvents()
        app.thread().msleep(10)
    if problems or window.controller.state.shown.source.path.name != name:
        print(name, "was not shown:", *problems, file=sys.stderr)
        window.close()
        sys.exit(1)
window.close()
"""


def run(command: list[str | Path], folder: Path, environment: dict[str, str]) -> None:
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=SECONDS
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}Failed with status {done.returncode}: {command[:2]}")


def install_wheel(folder: Path) -> Path:
    """Build the wheel from the source archive; its dependencies come from this environment."""
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT]
    run(build, folder, dict(os.environ))
    (wheel,) = (folder / "dist").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index"]
    run([*pip, "--target", folder / "site", wheel], folder, dict(os.environ))
    return folder / "site"


def check(folder: Path) -> None:
    private = {f"XDG_{part}_HOME": str(folder / part) for part in ("CONFIG", "DATA", "STATE")}
    environment = {"QT_QPA_PLATFORM": "offscreen", **os.environ, **private}
    if len(sys.argv) > 1:
        program = Path(sys.argv[1]).resolve()
        python = program.with_name("python")
    else:
        site = install_wheel(folder)
        environment["PYTHONPATH"] = str(site)
        program, python = site / "bin" / "gmmstudio", Path(sys.executable)

    shutil.copytree(ROOT / "resources" / "samples", folder, dirs_exist_ok=True)
    answers = polars.read_csv(folder / "penguins.csv", columns=["species", "island", "sex"])
    pyreadstat.write_sav(answers, folder / "survey.sav")
    for job, result in JOBS.items():
        run([program, *job.split(), "-o", "out"], folder, environment)
        if not (folder / "out" / result).stat().st_size:
            sys.exit(f"{result} is empty")
        print(f"gmmstudio {job}: wrote {result}", flush=True)
    if python.exists():
        run([python, "-c", WINDOW, ROOT], folder, environment)
        print("The window showed a photo, a recording and a table.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
