import csv
import json
import math
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.stats import multivariate_normal

import gmmstudio
from gmmstudio.cli import COMMANDS
from gmmstudio.cli.terminal import Terminal
from gmmstudio.mixture.fit_settings import FitSettings
from tests.workflow.files import listing, points, read_mask, write_image, write_table


def records_in(text):
    return list(csv.DictReader(text.splitlines()))


def test_version_and_help(run):
    assert run("--version").stdout == f"gmmstudio {gmmstudio.__version__}\n"
    for name in COMMANDS:
        assert f"  {name} " in run("--help").stdout
        assert f"Usage: gmmstudio {name} " in run(f"{name} --help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segmnt flag.png", "Did you mean 'segment'"),
        ("segment flag.png", "Missing option '-o'"),
        ("segment flag.png -o out -k 0", "1<=x<=1024"),
        ("segment flag.png -o out --export movie", "Choose from: mask"),
        ("segment flag.png -o out --save flag.png", "must end in .gmm"),
        ("segment flag.png b.png -o out --save m.gmm", "--joint"),
        ("cluster sizes.csv -o out --covariance diagonal", "'diag'"),
        ("cluster sizes.csv -o out --tolerance nan", "tolerance"),
        ("sweep sizes.csv -k 5-2", "must run upward"),
        ("sweep sizes.csv -k 1-999999999", "from 1 to 1024"),
        ("sweep sizes.csv --by color", "--by does not apply"),
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(run, line, message):
    assert message in run(line, 2).stderr
    assert listing(Path()) == ["flag.png", "sizes.csv"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("segment gone.png -o out", "gone.png"),
        ("segment sizes.csv -o out", "sizes.csv"),
        ("segment flag.png -o sizes.csv", "sizes.csv"),
        ("cluster sizes.csv -o out -k 500", "sizes.csv"),
        ("info gone.gmm", "gone.gmm"),
        ("info gone", "gone"),
        ("sweep gone.csv", "gone.csv"),
        ("sweep sizes.csv -k 500", "sizes.csv"),
        ("sweep sizes.csv --csv sizes.csv", "sizes.csv"),
        ("apply flag.png flag.png -o out", "flag.png"),
    ],
)
def test_a_failed_input_exits_1_with_one_line_that_names_it(run, line, name):
    result = run(line, 1)
    (error,) = result.stderr.splitlines()
    assert error.startswith(f"Error: {name}: ")
    assert result.stdout == ""


def test_a_bad_file_does_not_stop_the_rest(run):
    write_image(Path("in/deep/b.png"), 1)
    Path("in/a\x1b[2J.png").write_text("not a picture")
    for joint in ("", "--joint"):
        result = run(f"segment in flag.png -o in/out --by color -k 2 -q {joint}", 1)
        assert sorted(result.stdout.split()) == ["in/out/deep/b.mask.png", "in/out/flag.mask.png"]
        assert result.stderr.startswith("Error: in/a\\x1b[2J.png: ")


def test_apply_gives_the_labels_of_the_fit(run):
    run("segment flag.png -o first --by color -k 3 --save m.gmm")
    assert run("apply m.gmm flag.png -o out").stdout.split() == [
        "out/flag.mask.png",
        "out/summary.csv",
    ]
    assert np.array_equal(read_mask("out/flag.mask.png"), read_mask("first/flag.mask.png"))
    assert "1 skipped" in run("apply m.gmm flag.png -o out").stderr
    assert "sizes.csv: this is table data" in run("apply m.gmm sizes.csv -o out", 1).stderr


def test_the_engines_options_reach_the_fit(run):
    run("cluster sizes.csv -o out -k 2 --save a.gmm")
    assert gmmstudio.load("a.gmm").document.settings.fit == FitSettings()
    given = "--optimizer adam --learning-rate 0.1 --max-iterations 3 --noise --no-accelerate"
    run(f"cluster sizes.csv -o out -k 2 --save b.gmm --seed {10**30} {given}")
    model = gmmstudio.load("b.gmm")
    assert model.document.settings.fit == FitSettings(
        optimizer="adam",
        learning_rate=0.1,
        max_iterations=3,
        noise=True,
        accelerate=False,
        seed=10**30,
    )
    assert (model.fit.trace.iterations, model.mixture.has_noise) == (3, True)


def test_strokes_stay_on_their_own_image(run):
    strokes = np.zeros((48, 48), np.uint8)
    strokes[8:40, 3:7], strokes[8:40, 41:45] = 1, 2
    Image.fromarray(strokes).save("flag.strokes.png")
    Image.open("flag.png").transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("mirror.png")
    run("segment flag.png --strokes flag.strokes.png --reach near -o first --save m.gmm")
    assert "everywhere" in run("apply m.gmm flag.png mirror.png -o out").stderr
    assert np.array_equal(read_mask("out/flag.mask.png"), read_mask("first/flag.mask.png"))
    model = gmmstudio.load("m.gmm")
    assert model.label("flag.png").note == ""
    assert "everywhere" in model.label("mirror.png").note
    mirrored = read_mask("out/mirror.mask.png")
    assert (mirrored[:, :10] == 2).all()
    assert (mirrored[:, 14:] == 1).all()


def test_a_mask_that_serves_as_strokes_is_not_overwritten(run):
    run("segment flag.png --by color -k 2 -o .")
    assert "is an input" in run("segment flag.png --strokes flag.mask.png -o .", 1).stderr


def test_info(run, table_model):
    image = {"kind": "image", "width": 48, "height": 48, "channels": 3, "pages": 1}
    assert image.items() <= json.loads(run("info flag.png --json").stdout).items()
    table = {"kind": "table", "rows": 120, "columns": 2}
    assert table.items() <= json.loads(run("info sizes.csv --json").stdout).items()
    write_table(Path("sizes.txt"))
    assert "rows: 121\n" in run("info sizes.txt --header-row 0").stdout
    table_model.save("m.gmm")
    saved = json.loads(run("info m.gmm --json").stdout)
    assert (saved["kind"], saved["k"], saved["sweep"]["k"]) == ("table", 3, [1, 2, 3, 4])
    assert "sizes.csv  found" in run("info m.gmm").stdout


def test_a_sweep_prints_the_textbook_scores(run):
    printed = json.loads(run("sweep sizes.csv -k 1-4 --covariance full,diag --json").stdout)
    assert (len(printed["fits"]), printed["best"]["k"]) == (8, 3)
    data, one = points(), printed["fits"][0]
    total = multivariate_normal(data.mean(axis=0), np.cov(data.T, bias=True)).logpdf(data).sum()
    assert (one["k"], one["covariance"], one["parameters"]) == (1, "full", 5)
    assert one["log_likelihood"] == pytest.approx(total)
    assert one["bic"] == one["icl"] == pytest.approx(5 * math.log(120) - 2 * total)
    assert one["aic"] == pytest.approx(10 - 2 * total)


def test_a_saved_sweep_is_extended(run):
    assert "edge" in run("sweep sizes.csv -k 1-2 --covariance tied --held-out --save s.gmm").stderr
    before = [cell.fit.seconds for cell in gmmstudio.load("s.gmm").sweep.cells]
    assert "Chosen: K = 3, EEE" in run("sweep s.gmm -k 1-4 --save s.gmm --csv s.csv").stdout
    extended = gmmstudio.load("s.gmm")
    assert [cell.fit.seconds for cell in extended.sweep.cells[:2]] == before
    assert extended.mixture.k == 3
    held_out = [float(row["held_out"]) for row in records_in(Path("s.csv").read_text())]
    assert held_out[0] > held_out[1] > held_out[2]
    write_table(Path("sizes.csv"), seed=1)
    assert "sizes.csv: this source is changed" in run("sweep s.gmm -k 5", 1).stderr


def test_ctrl_c_keeps_what_a_sweep_has(run, monkeypatch):
    def interrupt_at_3(terminal, fraction, message):
        if message.startswith("Fitting K = 3"):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Terminal, "_show_progress", interrupt_at_3)
    assert "stopped" in run("sweep sizes.csv -k 1-9 --covariance diag --save s.gmm", 130).stderr
    assert [cell.k for cell in gmmstudio.load("s.gmm").sweep.cells] in ([1, 2], [1, 2, 3])


def test_a_sweep_keeps_the_model_that_was_chosen(run):
    run("cluster sizes.csv -o out -k 2 --save m.gmm")
    run("sweep m.gmm -k 1-4 --covariance diag --save m.gmm")
    model = gmmstudio.load("m.gmm")
    assert (model.mixture.k, model.sweep.best().k) == (2, 3)


def test_the_toolbox(run, table_model):
    table_model.save("m.gmm")
    weights = [float(row["weight"]) for row in records_in(run("parameters m.gmm").stdout)]
    assert weights == pytest.approx([1 / 2, 1 / 3, 1 / 6])
    run("sample m.gmm -n 7 -o new.csv")
    assert run("sample m.gmm -n 7").stdout == Path("new.csv").read_text()
    assert run("sample m.gmm -n 7 --seed 1").stdout != Path("new.csv").read_text()
    assert "at most 10,000,000" in run("sample m.gmm -n 99999999999", 1).stderr

    with Path("sizes.csv").open("a") as table:
        table.write("40,40\n90,90\n")
    for choice in ("--share 0.01", "--below -50"):
        listed = records_in(run(f"anomalies m.gmm sizes.csv {choice}").stdout)
        assert [row["row"] for row in listed] == ["122", "121"]

    ends = json.loads(run("compare sizes.csv --max-iterations 4 --json --csv curves.csv").stdout)
    assert [end["optimizer"] for end in ends] == ["em", "gradient", "momentum", "rmsprop", "adam"]
    curves = records_in(Path("curves.csv").read_text())
    assert len(curves) == sum(end["iterations"] + 1 for end in ends)
