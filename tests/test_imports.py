"""Imports point one way, and each job loads only the libraries that it needs."""

import ast
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import gmmstudio
from gmmstudio.support.bundled import resource
from gmmstudio.workflow.kinds import KINDS
from tests.workflow.files import write_image, write_table

PACKAGE = Path(gmmstudio.__file__).parent
LEVELS = {"support": 0, "mixture": 1, "model": 2, "encoders": 3, **dict.fromkeys(KINDS, 4)}
LEVELS |= {"workflow": 5, "state": 6, "ui": 7, "cli": 8}
QT = ("PySide6", "shiboken6", "pyqtgraph")
# The package's two front doors, which may reach anything.
ENTRIES = ("__init__.py", "__main__.py")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def breaks_the_rule(place, name):
    """`place` is a file's path in the package, as parts; `name` is what it imports."""
    top, layer, inner, *_ = [*name.split("."), "", ""]
    if top in QT:
        return place[0] != "ui"
    if top != "gmmstudio" or layer not in LEVELS or place[0] in ENTRIES:
        return False
    if layer in ("state", "ui") and inner in KINDS and Path(place[1]).stem != inner:
        return True
    if place == ("workflow", "kinds.py") and inner == "options":
        return False
    if place[0] in ("ui", "state", "workflow") and layer in KINDS:
        return place[0] == "workflow" or Path(place[1]).stem != layer
    if layer == "ui" and place[0] == "cli":
        return place != ("cli", "commands", "window.py")
    return layer != place[0] and LEVELS[layer] >= LEVELS.get(place[0], 0)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("mixture/em.py", "gmmstudio.model.kind"),
        ("image/kind.py", "gmmstudio.table.kind"),
        ("workflow/batch.py", "gmmstudio.image.kind"),
        ("workflow/batch.py", "PySide6.QtCore"),
        ("ui/window.py", "gmmstudio.speech.kind"),
        ("ui/table/view.py", "gmmstudio.ui.image.canvas"),
        ("state/store.py", "PySide6.QtCore"),
        ("state/store.py", "gmmstudio.ui.app"),
        ("cli/info.py", "gmmstudio.ui.app"),
        ("support/task.py", "gmmstudio.mixture.results"),
    ],
)
def test_the_rule_catches(place, name):
    assert breaks_the_rule(tuple(place.split("/")), name)


def test_imports_point_one_way():
    files = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")]
    assert {file.parts[0] for file in files if len(file.parts) > 1} <= set(LEVELS)
    faults = [
        f"{file}: {name}"
        for file in files
        for name in imports_of(PACKAGE / file)
        if breaks_the_rule(file.parts, name)
    ]
    assert not faults


def module_of(name):
    """The module that holds an imported name, as a path."""
    path = PACKAGE.joinpath(*name.split(".")[1:])
    for place in (path, path.parent):
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if file.is_file():
                return file
    raise AssertionError(f"{name} does not exist")


def test_no_import_goes_in_a_circle():
    """Imports in functions and for type checking count too."""
    files = [path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE]
    graph = {
        file: {module_of(name) for name in imports_of(file) if name.startswith("gmmstudio.")}
        for file in files
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(files) > 100


LIST_MODULES = """
import sys
from gmmstudio.cli import cli
cli(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""
NEVER = {*QT, "sklearn", "librosa", "distributed"}
HEAVY = {*NEVER, "numba", "scipy", "cv2", "polars"}


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {*HEAVY, "numpy"}),
        ("segment --help", {*HEAVY, "numpy"}),
        ("info flag.png", HEAVY),
        ("info sizes.csv", HEAVY),
        ("info flag.gmm", HEAVY),
        ("segment flag.png -o out --by color -k 2", {*NEVER, "polars"}),
        ("units austen.flac -o out", {*NEVER, "cv2", "polars", "scipy.signal", "scipy.ndimage"}),
        ("cluster sizes.csv -o out -k 2", {*NEVER, "cv2"}),
    ],
)
def test_a_command_loads_only_what_it_needs(tmp_path, arguments, unwanted):
    gmmstudio.fit(write_image(tmp_path / "flag.png"), 2, by="color").save(tmp_path / "flag.gmm")
    write_table(tmp_path / "sizes.csv")
    shutil.copy(resource("samples", "austen-0880.flac"), tmp_path / "austen.flac")
    command = [sys.executable, "-c", LIST_MODULES, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "click" in loaded
    assert not loaded & unwanted
