"""Nothing that a person made is written over, and a saved file tells the truth of its sources."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace

import gmmstudio
from gmmstudio.image.marks import Marks, Stroke
from gmmstudio.model.classes import merged, recolored, renamed
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.support.bundled import resource
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.document.sources import refer_to, source_state
from gmmstudio.workflow.fit import fit_inputs
from gmmstudio.workflow.kinds import load_kind
from tests.workflow.files import listing, pixels, write_image, write_table

SEGMENT = "segment flag.png -o out --by color -k 2"
CLUSTER = "cluster sizes.csv -o out -k 3 --covariance diag"


@pytest.mark.parametrize(
    ("first", "second", "name", "aside"),
    [
        (SEGMENT, SEGMENT, "flag.mask.png", "flag.edited-1.mask.png"),
        (
            f"{CLUSTER} --save m.gmm",
            "apply m.gmm sizes.csv -o out",
            "sizes.clusters.csv",
            "sizes.edited-1.clusters.csv",
        ),
        (
            f"{SEGMENT} --export classes",
            f"{SEGMENT} --export classes",
            "flag.class2.mask.png",
            "flag.class2.edited-1.mask.png",
        ),
    ],
)
def test_a_corrected_result_is_kept_aside(run, tmp_path, first, second, name, aside):
    run(first)
    (tmp_path / "out" / name).write_bytes(b"corrected")
    assert aside in run(f"{second} -q").stderr
    assert (tmp_path / "out" / aside).read_bytes() == b"corrected"
    assert (tmp_path / "out" / name).read_bytes() != b"corrected"


def test_an_untouched_result_is_replaced_with_no_clutter(run, tmp_path):
    run(f"{CLUSTER} --save m.gmm")
    run("cluster sizes.csv -o out -k 2 --covariance diag")
    for _ in range(2):
        run("apply m.gmm sizes.csv -o out")
    assert listing(tmp_path / "out") == ["sizes.clusters.csv", "summary.csv"]


def test_a_summary_with_remarks_is_kept_and_is_no_input(table_model, tmp_path):
    write_table(tmp_path / "a.csv")
    summary = table_model.apply(tmp_path, tmp_path).summary
    summary.write_bytes(summary.read_bytes() + b"checked\n")
    for _ in range(2):
        assert len(table_model.apply(tmp_path, tmp_path).results) == 1
    assert (tmp_path / "summary.edited-1.csv").read_bytes().endswith(b"checked\n")


def test_an_export_from_python_keeps_a_file_that_is_not_ours(image_model, tmp_path, caplog):
    (tmp_path / "mine.png").write_bytes(b"mine")
    image_model.label(pixels()).export(tmp_path / "mine.png")
    assert (tmp_path / "mine.edited-1.png").read_bytes() == b"mine"
    assert "mine.edited-1.png" in caplog.text


def _with_stroke(document):
    marks = Marks((Stroke(2, 3.0, ((9.0, 9.0),)),))
    return replace(document, sources=(replace(document.sources[0], marks=marks),))


HANDWORK = {
    "name": lambda work: replace(work, model=renamed(work.model, 1, "Red")),
    "color": lambda work: replace(work, model=recolored(work.model, 1, "#123456")),
    "merge": lambda work: replace(work, model=merged(work.model, (1, 2))),
    "stroke": _with_stroke,
    "setting": lambda work: replace(work, settings=replace(work.settings, k=5)),
}


@pytest.mark.parametrize("edit", HANDWORK.values(), ids=HANDWORK)
def test_saving_keeps_a_file_with_handwork(run, tmp_path, edit):
    fitted = gmmstudio.fit("flag.png", 2, by="color")
    fitted.save("m.gmm")
    for _ in range(2):
        dataclasses.replace(fitted, document=edit(fitted.document)).save("m.gmm")
    edited = (tmp_path / "m.gmm").read_bytes()
    assert "m.edited-1.gmm" in run(f"{SEGMENT} --save m.gmm").stderr
    assert len(list(tmp_path.glob("*.gmm"))) == 2
    assert (tmp_path / "m.edited-1.gmm").read_bytes() == edited


def test_bare_fits_and_extended_sweeps_replace_each_other(run, tmp_path):
    run(f"{SEGMENT} --save m.gmm")
    run(f"{CLUSTER} --save m.gmm")
    run("sweep sizes.csv -k 1-2 --covariance diag --save m.gmm")
    for ks in ("1-3", "1-4"):
        run(f"sweep m.gmm -k {ks} --save m.gmm")
    assert [path.name for path in tmp_path.glob("*.gmm")] == ["m.gmm"]


def test_an_extended_sweep_saves_its_bootstrap(run):
    run("sweep sizes.csv -k 1-2 --covariance diag --save m.gmm")
    run("sweep m.gmm -k 1-3 --bootstrap 19 --save m.gmm")
    assert gmmstudio.load("m.gmm").document.bootstrap is not None


def test_fewer_classes_leave_no_stale_masks(run, tmp_path):
    command = "segment flag.png -o out --by color --export classes -k"
    run(f"{command} 5")
    (tmp_path / "out" / "flag.class5.mask.png").write_bytes(b"corrected")
    run(f"{command} 3")
    masks = [f"flag.class{n}.mask.png" for n in ("1", "2", "3", "5.edited-1")]
    assert listing(tmp_path / "out") == [*masks, "flag.classes.csv"]


def test_a_write_protected_file_is_refused_before_any_work(run, tmp_path):
    (tmp_path / "m.gmm").write_bytes(b"kept")
    (tmp_path / "m.gmm").chmod(0o444)
    assert "write-protected" in run(f"{SEGMENT} --save m.gmm", 1).stderr
    assert listing(tmp_path) == ["flag.png", "m.gmm", "sizes.csv"]


def test_a_source_that_changed_while_it_was_open_reopens_as_changed(tmp_path):
    entry = load_kind("table").entry
    source = entry.open(write_table(tmp_path / "a.csv"), entry.default_options())
    source.path.chmod(0o600)
    assert source_state(refer_to([Input(source)])[0]) == "found"
    source.path.write_text("x\n1\n")
    assert source_state(refer_to([Input(source)])[0]) == "changed"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_source_whose_name_is_not_unicode_is_found_again(tmp_path):
    path = write_table(tmp_path / os.fsdecode(b"gr\xf6\xdfe%20.csv"))
    gmmstudio.fit(path, 2, "diag").save(tmp_path / "m.gmm")
    (source,) = gmmstudio.load(tmp_path / "m.gmm").document.sources
    assert (source.path, source_state(source)) == (str(path), "found")


def test_two_copies_of_a_picture_keep_their_own_strokes(tmp_path):
    kind, left, right = load_kind("image"), ((4.0, 8.0), (4.0, 40.0)), ((44.0, 8.0), (44.0, 40.0))
    settings = Settings(options=replace(kind.entry.default_options(), reach="near"))
    inputs = [
        Input(
            kind.entry.open(write_image(tmp_path / name), settings.options),
            Marks((Stroke(1, 2.0, background), Stroke(2, 2.0, thing))),
        )
        for name, background, thing in (("a.png", left, right), ("b.png", right, left))
    ]
    fitted = fit_inputs(kind, inputs, settings, UNWATCHED)
    model = gmmstudio.SavedModel(fitted.document(kind, settings, UNWATCHED))
    assert [model.label(item.source.path).labels[20, 44] for item in inputs] == [2, 1]


def test_a_summary_counts_as_people_do(image_model, tmp_path):
    for number in (10, 2, 1):
        write_image(tmp_path / "in" / f"slice{number}.png")
    batch = image_model.apply(tmp_path / "in", tmp_path / "out")
    assert [result.path.stem for result in batch.results] == ["slice1", "slice2", "slice10"]


def test_an_array_of_three_dimensions_is_fitted_as_an_image():
    labels = gmmstudio.fit(pixels(), 2, by="color").label(pixels()).labels
    assert np.bincount(labels.ravel()).tolist() == [0, 36 * 48, 12 * 48]
    with pytest.raises(InputError, match="kind must be"):
        gmmstudio.fit(pixels(), kind="movie")


FORKING = """
import gc, multiprocessing, sys, gmmstudio
gc.disable()
model = gmmstudio.fit(sys.argv[1], 2, "diag")
def label(path):
    gc.collect()
    try:
        return model.label(path).labels.max()
    except gmmstudio.GmmStudioError as error:
        return error
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(label, sys.argv[1:]).get(100))
"""


@pytest.mark.parametrize(
    ("name", "output"), [("austen-0880.flac", "2\n"), ("penguins.csv", '"spawn"')]
)
def test_a_forked_worker_labels_or_gives_the_remedy(name, output):
    command = [sys.executable, "-c", FORKING, resource("samples", name)]
    assert output in subprocess.check_output(command, text=True)
