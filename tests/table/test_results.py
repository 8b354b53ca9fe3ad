"""Clusters, result tables and the comparison with known groups, against SciPy and scikit-learn."""

import csv

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from gmmstudio.cli.commands.cluster import command
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import merged, renamed
from gmmstudio.model.kind import Input, Labelled
from gmmstudio.support.bundled import resource
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import safe_cell
from gmmstudio.support.task import UNWATCHED
from gmmstudio.table import assignment
from gmmstudio.table.kind import KIND
from gmmstudio.table.options import TableOptions
from gmmstudio.table.recipe import Columns

COVARIANCE = np.array([[1.0, 0.5], [0.5, 1.0]])
MEANS = np.array([[0.0, 0.0], [100.0, 100.0]])
MODEL = KIND.model_for(Columns(("x", "y")), Mixture("tied", np.full(2, 0.5), MEANS, COVARIANCE))
PENGUINS = resource("samples", "penguins.csv")


@pytest.fixture
def export(write, tmp_path, monkeypatch):
    monkeypatch.setattr(assignment, "CHUNK_CELLS", 10)

    def export(content, model=MODEL, name="clusters"):
        source = KIND.entry.open(write(content), TableOptions())
        (assignment,) = KIND.assign(model, [Input(source)], UNWATCHED)
        chosen = next(each for each in KIND.exports if each.name == name)
        chosen.write(Labelled(model, source, assignment), tmp_path / "out.csv", UNWATCHED)
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    return export


def test_the_result_is_the_input_with_three_more_columns(export):
    header, *rows = export("id,x,y\n007,1.50,-1\n008,NA,\n009,99,\n010,101,1e2\n")
    assert header == ["id", "x", "y", "cluster", "confidence", "log_density"]
    assert [row[:4] for row in rows] == [
        ["007", "1.50", "-1", "1"],
        ["008", "NA", "", ""],
        ["009", "99", "", "2"],
        ["010", "101", "1e2", "2"],
    ]
    assert rows[1][4:] == ["", ""]
    whole = multivariate_normal(MEANS[0], COVARIANCE).logpdf([1.5, -1])
    partial = multivariate_normal(100, 1).logpdf(99)
    found = [float(rows[n][5]) for n in (0, 2)]
    assert found == pytest.approx(np.log(0.5) + np.array([whole, partial]), abs=1e-5)


def test_a_row_of_bare_separators_stays_in_its_place(export):
    assert [row[2] for row in export("x,y\n1,2.5\n,\n99,98\n")[1:]] == ["1", "", "2"]


def test_cells_keep_their_text_and_never_become_formulas(export, tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "\t=x", "-1.5", 'naïve, "so"\nit is', "-", ""]
    table = pd.DataFrame({"=name": texts, "x": np.arange(9) / 8, "y": -1.0})
    header, *rows = export(table.to_csv(index=False), renamed(MODEL, 1, "=evil()"))
    assert (header[0], header[-1], rows[0][-1]) == ("'=name", "cluster_name", "'=evil()")
    assert [row[0] for row in rows] == ["'" + text for text in texts[:5]] + texts[5:]
    assert [row[0] for row in rows] == [safe_cell(text) for text in texts]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_an_earlier_result_gives_way(export):
    header, row = export("x,y,cluster\n1.5,2,7\n")
    assert dict(zip(header, row, strict=True)).items() >= {
        ("cluster (input)", "7"),
        ("cluster", "1"),
    }


def test_a_missing_value_is_filled_with_its_conditional_mean_only_when_asked(export):
    content = "x;y\n102,5;\nNA;NA\n;-1,5\n0,10;0,2\n"
    filled = [row[:2] for row in export(content, name="imputed")[1:]]
    assert filled == [["102,5", "101,25"], ["NA", "NA"], ["-0,75", "-1,5"], ["0,10", "0,2"]]
    assert export(content)[1][:2] == ["102,5", ""]


def test_a_model_finds_its_columns_by_name(export):
    shifted = KIND.model_for(
        MODEL.recipe, Mixture("tied", np.full(2, 0.5), np.eye(2) * 9, COVARIANCE)
    )
    assert [row[3] for row in export("Y,z,X\n0.5,5,9\n9,5,0.5\n", shifted)[1:]] == ["1", "2"]
    with pytest.raises(InputError, match=r"table\.csv: the table has no column y"):
        export("x,z\n1.5,2\n")


def test_an_array_is_labelled_by_position():
    source = KIND.from_array(np.array([[99, 101], [np.nan, 1], [np.nan] * 2]), TableOptions())
    assert KIND.assign(MODEL, [Input(source)], UNWATCHED)[0].labels.tolist() == [2, 1, 0]
    one = KIND.assign(merged(MODEL, (1, 2)), [Input(source)], UNWATCHED)[0]
    assert (one.labels.tolist(), one.shares) == ([1, 1, 0], {1: 1.0})
    with pytest.raises(InputError, match="3 columns, and the model needs 2"):
        KIND.assign(MODEL, [Input(KIND.from_array(np.eye(3), TableOptions()))], UNWATCHED)


def test_a_loaded_model_must_name_its_columns():
    KIND.validate(MODEL)
    with pytest.raises(InputError, match="one column for each"):
        KIND.validate(KIND.model_for(Columns(("x", "x")), MODEL.mixture))


def test_the_command_finds_the_penguin_species_and_says_how_well(tmp_path):
    run = CliRunner().invoke(command, [str(PENGUINS), "-o", str(tmp_path), "--compare", "species"])
    assert run.exit_code == 0, run.output
    assert "year (codes" in run.stderr
    result = pd.read_csv(tmp_path / "penguins.clusters.csv")
    pd.testing.assert_frame_equal(result.iloc[:, :8], pd.read_csv(PENGUINS))
    assert np.flatnonzero(result["cluster"].isna()).tolist() == [3, 271]

    labelled = result.dropna(subset="cluster")
    index = adjusted_rand_score(labelled["species"], labelled["cluster"])
    assert index > 0.7
    assert f"Adjusted Rand index with species: {index:.3f} (342 rows)" in run.stdout
    for species, counts in pd.crosstab(labelled["species"], labelled["cluster"]).iterrows():
        assert " ".join(map(str, [species, *counts])) in " ".join(run.stdout.split())


def test_the_command_takes_columns_and_reading_options(write, tmp_path):
    lines = [f"{n % 2 * 50 + n / 7:.1f};{n};é".replace(".", ",") for n in range(30)]
    path = write("\n".join(["a, b;n;t", *lines, "-999;30;é"]).encode("cp1252"))
    arguments = [str(path), "-o", str(tmp_path), "-k", "2", "--columns", '"a, b"']
    refused = CliRunner().invoke(command, arguments)
    assert (refused.exit_code, "--encoding" in refused.stderr) == (1, True)

    run = CliRunner().invoke(command, [*arguments, "--encoding", "cp1252", "--missing", "-999"])
    assert run.exit_code == 0, run.output
    clusters = pd.read_csv(tmp_path / "table.clusters.csv")["cluster"]
    assert adjusted_rand_score(np.arange(30) % 2, clusters[:30]) == 1
    assert np.isnan(clusters[30])
