"""A real cluster on loopback, with workers in processes of their own."""

import os
import shutil
import signal
import socket

import dask
import numpy as np
import pytest
from distributed import LocalCluster

import gmmstudio
from gmmstudio import GmmStudioError
from gmmstudio.workflow.batch import dask_cluster
from gmmstudio.workflow.batch.apply import apply_document
from tests.image.plates import plate, rows_of
from tests.speech.synthesis import save_transcribed
from tests.workflow.files import listing, read_mask, write_image
from tests.workflow.keep_files import FOLDER

FILES = 120


def two_workers(folder):
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=folder,
    )


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def apply_both_ways(scheduler, tmp_path, monkeypatch):
    """Apply a kept model to its own source and the folder "in", here and on the cluster."""
    monkeypatch.chdir(tmp_path)  # the workers stay where they started

    def apply(name, exports, **options):
        model = gmmstudio.load(FOLDER / f"{name}.gmm")
        for out, address in (("local", None), ("out", scheduler)):
            paths = [model.sources[0], "in"]
            batch = model.apply(paths, out, exports=exports, scheduler=address, **options)
            assert [result.status for result in batch.results] == ["done", "done"]
        names = listing(tmp_path / "out")
        assert names == listing(tmp_path / "local")
        for each in names:
            ours, theirs = (tmp_path / out / each for out in ("local", "out"))
            assert ours.read_bytes() == theirs.read_bytes(), each

    return apply


def test_edits_regions_and_kinds_are_the_same_on_a_cluster(apply_both_ways):
    plate("in/other.tif", seed=1)
    apply_both_ways("image-edited", ["mask", "objects-table", "outlines"])
    own, other = rows_of("out/plate.objects.csv"), rows_of("out/other.objects.csv")
    assert (len(own), {row["region"] for row in own}) == (12, {"Top"})
    assert [row["kind"] for row in other] == ["Kind 2", "Kind 1", "Kind 1", "Kind 1"] * 6
    assert len(rows_of("out/objects.csv")) == 12 + 24


def test_categories_are_the_same_on_a_cluster(apply_both_ways, tmp_path):
    (tmp_path / "in").mkdir()
    text = (FOLDER / "survey.csv").read_text()
    (tmp_path / "in/other.csv").write_text(text.replace("yes", "maybe", 1))
    apply_both_ways("table-survey", ["probabilities", "imputed", "profiles"])
    assert "agrees = maybe" in rows_of("out/summary.csv")[1]["message"]
    assert {row["agrees"] for row in rows_of("out/survey.imputed.csv")} == {"yes", "no"}


def test_alignments_are_the_same_on_a_cluster(apply_both_ways, tmp_path):
    (tmp_path / "in").mkdir()
    said = save_transcribed(tmp_path / "in/other.wav", seed=1)
    shutil.copy(FOLDER / "words.dict", "near.dict")
    apply_both_ways("speech-aligned-corrected", ["textgrid", "words"], dictionary="near.dict")
    words = sorted(rows_of("out/other.words.csv"), key=lambda row: float(row["start"]))
    assert [row["word"] for row in words] == [text for *_, text in said]


def test_a_batch_outlives_a_killed_worker(image_model, tmp_path, monkeypatch):
    for number in range(FILES):
        write_image(tmp_path / f"in/{number:03}.png", number, edge=number % 48)
    (tmp_path / "in/bad.png").write_text("not a picture")
    # Dask would try for 30 s to reach the dead worker.
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with impatient, two_workers(tmp_path / "dask") as cluster:
        ended, left_at_the_kill = [], []

        def kill_midway(result):
            ended.append(result)
            if len(ended) == 5:
                os.kill(cluster.workers[0].pid, signal.SIGKILL)
                left_at_the_kill.append(FILES - len(list(tmp_path.glob("out/*.mask.png"))))

        monkeypatch.chdir(tmp_path)  # the workers stay where they started
        inputs, out = (path.relative_to(tmp_path) for path in (tmp_path / "in", tmp_path / "out"))
        address = cluster.scheduler_address
        batch = apply_document(
            image_model.document, [inputs], out, scheduler=address, jobs=20, on_result=kill_midway
        )

    assert left_at_the_kill[0] > FILES / 2
    assert (batch.count("done"), batch.count("failed"), len(ended)) == (FILES, 1, FILES + 1)
    assert listing(out) == [*(f"{number:03}.mask.png" for number in range(FILES)), "summary.csv"]
    for number in range(FILES):
        expected = np.where(np.arange(48) < number % 48, 1, 2)
        assert (read_mask(out / f"{number:03}.mask.png") == expected).all()
    assert image_model.apply(inputs, out).count("skipped") == FILES


def test_a_scheduler_that_does_not_answer_is_named(image_model, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(GmmStudioError, match=f"{address}: no Dask scheduler answers"):
            image_model.apply(write_image(tmp_path / "a.png"), tmp_path / "out", scheduler=address)
