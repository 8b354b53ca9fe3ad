"""A setting is declared once, and "not set" is None."""

import zipfile
from typing import Annotated, Literal

import click
import msgspec
import pytest
from click.testing import CliRunner

import gmmstudio
from gmmstudio.cli.options import options_of
from gmmstudio.support.bundled import resource
from gmmstudio.support.declarations import Shown, with_fields
from tests.workflow.keep_files import FOLDER


class Oven(msgspec.Struct, frozen=True):
    heat: Annotated[
        Annotated[int, msgspec.Meta(ge=50, le=250)] | Literal["grill"], Shown("Heat", "How hot.")
    ] = 180
    fan: Annotated[bool, Shown("Fan", "Move the air.")] = True


@click.command(params=options_of(Oven))
def bake(**values):
    click.echo(with_fields(Oven(), values))


@pytest.mark.parametrize(
    ("line", "status", "output"),
    [
        ("", 0, "Oven(heat=180, fan=True)"),
        ("--heat 200 --no-fan", 0, "Oven(heat=200, fan=False)"),
        ("--heat grill", 0, "heat='grill'"),
        ("--heat 300", 2, "50<=x<=250"),
        ("--help", 0, "How hot.  [default: 180]"),
    ],
)
def test_a_declared_field_is_an_option_with_its_range_and_default(line, status, output):
    result = CliRunner().invoke(bake, line)
    assert result.exit_code == status
    assert output in result.output


@pytest.mark.parametrize(
    ("name", "options"), [("coffee.png", {"by": "color"}), ("austen-0880.flac", {})]
)
def test_a_tolerance_holds_when_it_equals_the_engines_default(name, options):
    path = resource("samples", name)
    usual = gmmstudio.fit(path, 5, restarts=1, **options).fit.trace
    tight = gmmstudio.fit(path, 5, restarts=1, tolerance=1e-5, **options).fit.trace
    assert tight.iterations > usual.iterations
    assert abs(tight.log_likelihoods[-1] - tight.log_likelihoods[-2]) < 1e-5


def test_the_first_formats_default_tolerance_is_read_as_not_set():
    path = FOLDER.with_name("version-1") / "image-regions.gmm"
    assert b'"tolerance":0.00001' in zipfile.Path(path, "manifest.json").read_bytes()
    document = gmmstudio.load(path).document
    assert document.settings.fit.tolerance is None
    assert document.model.labeler.search.fit.tolerance is None


def test_a_chosen_tolerance_is_saved(tmp_path):
    gmmstudio.fit(resource("samples", "penguins.csv"), 2, tolerance=1e-5).save(tmp_path / "m.gmm")
    assert gmmstudio.load(tmp_path / "m.gmm").document.settings.fit.tolerance == 1e-5
