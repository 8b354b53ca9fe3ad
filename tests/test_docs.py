"""Run the `python` and `sh` examples of each page, in order, in a folder with the samples."""

import doctest
import re
import shlex
import shutil
from pathlib import Path
from textwrap import dedent

import click
import pytest
from click.testing import CliRunner
from PIL import Image

import gmmstudio
from gmmstudio.cli import COMMANDS, cli
from gmmstudio.mixture import estimator
from gmmstudio.support import errors
from gmmstudio.support.bundled import resource
from gmmstudio.workflow import api, saved_model
from tests.speech.synthesis import save_labelled

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, dedent(code)) for language, code in blocks if language in ("python", "sh")]


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("chelsea.png", "coffee.png", "cell.png", "penguins.csv"):
        shutil.copy(resource("samples", name), name)
    for folder in ("photos", "recordings"):
        Path(folder).mkdir()
    for name in ("chelsea.png", "coffee.png"):
        with Image.open(name) as photo:
            photo.reduce(3).save(f"photos/{name}")
    for recording in resource("samples").glob("austen-*"):
        shutil.copy(recording, "recordings")
    save_labelled(Path("labelled", "a.wav"))


def run_shell(code):
    for line in code.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "gmmstudio", f"{line!r} belongs in a `console` block"
            assert words[1] in (*COMMANDS, "--help", "--version"), f"{line!r} opens the window"
            result = CliRunner().invoke(cli, words[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_the_examples_run(page):
    namespace = {"__name__": "example"}
    for language, code in examples(page):
        if language == "sh":
            run_shell(code)
        else:
            exec(compile(code, page.name, "exec"), namespace)


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("module", [api, saved_model, estimator, errors], ids=lambda m: m.__name__)
def test_the_docstrings_examples_run(module):
    failed, tried = doctest.testmod(module, extraglobs={"gmmstudio": gmmstudio})
    assert tried
    assert not failed


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_option(name):
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    written = set(re.findall(r"--?[a-z][a-z-]*", manual))
    parameters = cli.get_command(click.Context(cli), name).params
    assert f"gmmstudio {name}" in manual
    assert not [
        p.opts for p in parameters if isinstance(p, click.Option) and not written & {*p.opts}
    ]
