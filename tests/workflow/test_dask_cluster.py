"""A real cluster on loopback, with workers in processes of their own."""

import os
import signal
import socket

import dask
import numpy as np
import pytest
from distributed import LocalCluster

from gmmstudio import GmmStudioError
from gmmstudio.workflow.batch import dask_cluster
from gmmstudio.workflow.batch.apply import apply_document
from tests.workflow.files import listing, read_mask, write_image

FILES = 120


def test_a_batch_outlives_a_killed_worker(image_model, tmp_path, monkeypatch):
    for number in range(FILES):
        write_image(tmp_path / f"in/{number:03}.png", number, edge=number % 48)
    (tmp_path / "in/bad.png").write_text("not a picture")
    # Dask would try for 30 s to reach the dead worker.
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with (
        impatient,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path / "dask",
        ) as cluster,
    ):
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
