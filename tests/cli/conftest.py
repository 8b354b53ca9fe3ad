import pytest
from click.testing import CliRunner

from gmmstudio.cli import cli
from tests.workflow.conftest import image_model, table_model  # noqa: F401
from tests.workflow.files import write_image, write_table


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in a folder that holds flag.png and sizes.csv, and check its status."""
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "flag.png")
    write_table(tmp_path / "sizes.csv")

    def invoke(line, status=0):
        result = CliRunner().invoke(cli, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
