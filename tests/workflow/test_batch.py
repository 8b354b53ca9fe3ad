import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import gmmstudio
from gmmstudio import InputError
from gmmstudio.image.kind import KIND as IMAGE
from gmmstudio.support.bundled import resource
from gmmstudio.support.errors import Cancelled
from gmmstudio.support.task import Task
from gmmstudio.workflow.batch import scheduling
from gmmstudio.workflow.batch.apply import apply_document
from gmmstudio.workflow.batch.ledger import LEDGER_NAME, open_ledger
from tests.workflow.files import GROUPS, listing, read_mask, write_image, write_table
from tests.workflow.keep_files import FOLDER

EDGES = {"a": 12, "b": 24, "deep/c": 0}


@pytest.fixture
def photos(tmp_path):
    for seed, (name, edge) in enumerate(EDGES.items(), 1):
        write_image(tmp_path / "photos" / f"{name}.png", seed, edge)
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def statuses(batch):
    return [result.status for result in batch.results]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_folder_is_mirrored_with_the_same_classes_in_every_file(image_model, photos, out):
    batch = image_model.apply(photos, out)
    assert listing(out) == ["a.mask.png", "b.mask.png", "deep/c.mask.png", "summary.csv"]
    for (name, edge), row in zip(EDGES.items(), rows_of(batch.summary), strict=True):
        assert (read_mask(out / f"{name}.mask.png") == np.where(np.arange(48) < edge, 1, 2)).all()
        assert (row["file"], row["status"]) == (str(photos / f"{name}.png"), "done")
        assert float(row["1 Class 1: share"]) == edge / 48
        assert (row["1 Class 1: objects"], row["2 Class 2: objects"]) == ("1" if edge else "0", "1")


def test_bad_files_are_reported_and_the_rest_go_on(image_model, photos, out):
    (photos / "a.png").write_bytes((photos / "a.png").read_bytes()[:2000])
    (photos / "empty.png").touch()
    (photos / "gone.png").symlink_to("nowhere")
    batch = image_model.apply(photos, out)
    assert statuses(batch) == ["failed", "done", "done", "failed", "failed"]
    assert listing(out) == ["b.mask.png", "deep/c.mask.png", "summary.csv"]
    failed = [row for row in rows_of(batch.summary) if row["status"] == "failed"]
    assert [row["message"].partition(": ")[0] for row in failed] == [row["file"] for row in failed]


def test_an_unexpected_error_costs_one_file(image_model, photos, out, monkeypatch):
    summarize = IMAGE.summarize
    monkeypatch.setattr(
        IMAGE, "summarize", lambda r: 1 / 0 if r.source.path.stem == "b" else summarize(r)
    )
    batch = image_model.apply(photos, out)
    assert statuses(batch) == ["done", "failed", "done"]
    assert "ZeroDivisionError" in batch.results[1].message


def test_a_rerun_redoes_only_what_changed(image_model, photos, out):
    first = rows_of(image_model.apply(photos, out).summary)
    written = (out / "a.mask.png").stat().st_ino
    with (out / LEDGER_NAME).open("ab") as ledger:
        ledger.write(b'{"name":"cut sho')
    second = image_model.apply(photos, out)
    assert statuses(second) == ["skipped"] * 3
    assert (out / "a.mask.png").stat().st_ino == written
    assert [row | {"status": "done"} for row in rows_of(second.summary)] == first

    write_image(photos / "a.png", edge=40)
    (out / "b.mask.png").unlink()
    assert statuses(image_model.apply(photos, out)) == ["done", "done", "skipped"]
    assert (read_mask(out / "a.mask.png") == 1).sum() == 40 * 48


def test_another_model_or_setting_redoes_everything(image_model, photos, out):
    other = gmmstudio.fit(photos / "a.png", 2, by="color")
    image_model.apply(photos, out)
    for model, options in [
        (other, {}),
        (image_model, {}),
        (image_model, {"again": True}),
        (image_model, {"exports": ["mask", "overlay"]}),
        (image_model, {"exports": ["mask", "overlay"], "pixel_size": 0.5}),
    ]:
        assert statuses(model.apply(photos, out, **options)) == ["done"] * 3
    assert float(rows_of(out / "summary.csv")[0]["1 Class 1: area (µm²)"]) == 12 * 48 / 4
    assert not list(out.glob("*edited*"))


def test_an_output_corrected_by_hand_is_kept(image_model, photos, out):
    image_model.apply(photos, out)
    Image.new("L", (48, 48), 7).save(out / "a.mask.png")
    batch = image_model.apply(photos, out)
    assert statuses(batch) == ["done", "skipped", "skipped"]
    assert "a.edited-1.mask.png" in batch.results[0].message
    assert (read_mask(out / "a.edited-1.mask.png") == 7).all()


def test_a_cancelled_batch_is_taken_up_where_it_stopped(image_model, photos, out):
    task = Task()
    with pytest.raises(Cancelled):
        apply_document(
            image_model.document, [photos], out, task, jobs=1, on_result=lambda _: task.cancel()
        )
    assert listing(out) == ["a.mask.png", "summary.csv"]
    assert [row["status"] for row in rows_of(out / "summary.csv")] == ["done", *["cancelled"] * 2]
    (out / ".gmmstudio-0123456789ab.png").write_bytes(b"the draft of a killed run")
    assert statuses(image_model.apply(photos, out)) == ["skipped", "done", "done"]
    assert listing(out) == ["a.mask.png", "b.mask.png", "deep/c.mask.png", "summary.csv"]


def test_two_batches_cannot_share_a_folder(image_model, photos, out):
    out.mkdir()
    with open_ledger(out), pytest.raises(InputError, match="another batch"):
        image_model.apply(photos, out)


def test_an_input_is_never_overwritten(image_model, photos):
    precious = write_image(photos / "a.mask.png", 9)
    before = precious.read_bytes()
    batch = image_model.apply([photos / "a.png", precious], photos)
    assert statuses(batch) == ["failed", "done"]
    assert precious.read_bytes() == before


def test_a_regions_model_is_rerun_and_its_classes_are_not_pooled(photos, out):
    batch = gmmstudio.fit(photos / "a.png", 2, by="regions").apply(photos / "b.png", out)
    mask = read_mask(out / "b.mask.png")
    assert len(np.unique(mask[:, :22])) == len(np.unique(mask[:, 26:])) == 1
    assert mask[0, 0] != mask[0, -1]
    assert not [title for title in rows_of(batch.summary)[0] if "share" in title]
    assert batch.note


def test_a_new_recording_redoes_its_speaker_alone(tmp_path, out):
    speech = sorted(resource("samples").glob("*.flac"))
    for name, sample in {"ann/1": 1, "bob/1": 4, "bob/2": 2}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(speech[sample], tmp_path / f"in/{name}.flac")
    (tmp_path / "in/bob/empty.wav").touch()
    model = gmmstudio.load(FOLDER.with_name("version-3") / "speech.gmm")
    alone = model.label(tmp_path / "in/bob/1.flac").log_density
    pair = model.label_files(sorted(tmp_path.glob("in/bob/*.flac")), speaker="folder")
    assert not np.allclose(alone, pair[0].log_density, equal_nan=True)

    def apply():
        return statuses(model.apply(tmp_path / "in", out, speaker="folder"))

    assert apply() == ["done", "done", "done", "failed"]
    assert apply() == ["skipped", "skipped", "skipped", "failed"]
    shutil.copy(speech[1], tmp_path / "in/bob/3.flac")
    assert apply() == ["skipped", "done", "done", "done", "failed"]


def test_columns_match_by_name(table_model, tmp_path):
    write_table(tmp_path / "swapped.csv", 1, ("width", "height"))
    write_table(tmp_path / "narrow.csv", 1, ("height",))
    own = write_table(tmp_path / "summary.csv").read_bytes()
    for expected in ("done", "skipped"):
        batch = table_model.apply(tmp_path, tmp_path)
        assert statuses(batch) == ["failed", expected, expected]
    assert "width" in batch.results[0].message
    assert [int(row["cluster"]) for row in rows_of(tmp_path / "swapped.clusters.csv")] == [*GROUPS]
    assert (tmp_path / "summary.csv").read_bytes() == own
    assert batch.summary.name == "2.summary.csv"


def test_the_time_left_leaves_out_skipped_files(monkeypatch, tmp_path):
    now, said = [0.0], []
    monkeypatch.setattr(scheduling, "monotonic", lambda: now[0])

    def work(unit, task):
        skipped = int(unit[0].name) < 6
        now[0] += 0 if skipped else 60
        return skipped

    units = [[tmp_path / str(number)] for number in range(10)]
    scheduling.run_units(work, units, Task(lambda *report: said.append(report)), jobs=1)
    assert said[6] == (0.7, "7 of 10 files, about 3 min left")
    assert said[-1] == (1.0, "10 of 10 files")
