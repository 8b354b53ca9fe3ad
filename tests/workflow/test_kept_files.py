"""Files saved by each format version must go on opening, and labelling as they did."""

import json
import shutil
import zipfile
from collections import Counter
from typing import get_args

import msgspec
import numpy as np
import pytest
from PIL import Image

import gmmstudio
from gmmstudio.image import marks as image_marks
from gmmstudio.speech import marks as speech_marks
from gmmstudio.workflow.document.sources import source_state
from tests.image.plates import plate, rows_of
from tests.speech.synthesis import save, save_transcribed, utterance
from tests.workflow.files import write_table
from tests.workflow.keep_files import FOLDER, MERGE, WORKS

KEPT = sorted({*FOLDER.parent.glob("*/*.gmm"), *(FOLDER / f"{name}.gmm" for name in WORKS)})
each_kept = pytest.mark.parametrize("path", KEPT, ids=lambda p: f"{p.parent.name}-{p.stem}")


@pytest.fixture(autouse=True)
def _weights_if_learned(request):
    if "learned" in request.node.name:
        request.getfixturevalue("tiny_weights")


@each_kept
def test_a_kept_file_labels_as_it_did(path, caplog):
    model = gmmstudio.load(path)
    assert model.classes[0].name == "Café"
    assert [source_state(source) for source in model.document.sources] == ["found"]
    with np.load(path.with_name("labels.npz")) as kept:
        expected = kept[path.stem]
    assert len(np.unique(expected)) > 1
    agreement = np.mean(model.label(model.sources[0]).labels == expected)
    warnings = caplog.text.count("earlier release")
    if path.stem.startswith(("table", "image-color", "image-merged")):
        assert (agreement, warnings) == (1, 0)
    else:
        # Rounding differs between processors, and may tip a point on a border.
        assert agreement > (0.9 if warnings == 1 else 0.99)


@each_kept
def test_a_kept_file_applies_without_its_sources(path, tmp_path):
    model = gmmstudio.load(shutil.copy(path, tmp_path))
    assert [source_state(source) for source in model.document.sources] == ["missing"]
    if model.sources[0].name == "plate.tif":
        other = plate(tmp_path / "other.tif", seed=1)
    elif path.stem.startswith("speech-aligned"):
        save_transcribed(other := tmp_path / "other.wav", seed=1)
    elif model.sources[0].name == "survey.csv":
        other = shutil.copy(path.with_name("survey.csv"), tmp_path / "other.csv")
    elif model.kind == "image":
        with Image.open(path.with_name("cup.png")) as photo:
            other = np.asarray(photo)[:, ::-1]
    elif model.kind == "speech":
        other = save(tmp_path / "other.wav", utterance(seed=1, count=12)[0])
    else:
        other = write_table(tmp_path / "other.csv", seed=1)
    labels = model.label(other).labels
    assert np.isin(labels, [each.number for each in model.classes]).all()
    assert np.array_equal(labels, gmmstudio.load(path).label(other).labels)


@each_kept
def test_a_kept_file_has_its_handwork_and_saves_again(path, tmp_path):
    with zipfile.ZipFile(path) as archive:
        saved = json.loads(archive.read("manifest.json"))["document"]
    gmmstudio.load(path).save(tmp_path / "again.gmm")
    document = gmmstudio.load(tmp_path / "again.gmm").document
    assert [(c.number, c.name, c.color) for c in document.model.classes] == [
        (c["number"], c["name"], c["color"]) for c in saved["model"]["classes"]
    ]
    marks = msgspec.to_builtins(document.sources[0].marks, enc_hook=np.shape)
    assert not leaves(saved["sources"][0].get("marks")) - leaves(marks)
    assert len(document.regroupings) == len(saved.get("regroupings", ()))
    cells = saved["sweep"]["sweep"]["cells"] if saved["sweep"] else ()
    assert len(document.sweep.sweep.cells if document.sweep else ()) == len(cells)


def leaves(value):
    """How often each number and text occurs, however the records are nested."""
    match value:
        case [str(), list() as shape, int()]:  # where an array lies in the file
            value = shape
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key != "type"]
    if isinstance(value, list | tuple):
        return sum(map(leaves, value), Counter())
    return Counter([] if value is None else [value])


def test_the_current_version_keeps_every_kind_of_mark(tiny_weights):
    documents = [gmmstudio.load(path).document for path in FOLDER.glob("*.gmm")]
    marks = [document.sources[0].marks for document in documents]
    for record in (image_marks.Marks, speech_marks.Marks):
        own = [msgspec.structs.asdict(each) for each in marks if isinstance(each, record)]
        assert {name for each in own for name in each if each[name]} == set(own[0])
    drawn = {type(item) for each in marks for item in getattr(each, "items", ())}
    assert drawn == set(get_args(image_marks.Mark))
    assert {each.is_merge for d in documents for each in d.regroupings} == {True, False}


def test_what_version_3_added_is_read():
    folder = FOLDER.with_name("version-3")
    document = gmmstudio.load(folder / "image-merged.gmm").document
    assert document.regroupings == (MERGE,)
    assert document.fit.trace.stages[0].first == 0
    options = gmmstudio.load(folder / "image-everywhere.gmm").document.model.recipe.options
    assert (options.split_touching, options.split_by) == (True, "brightness")


def test_what_version_4_added_is_read(tmp_path):
    folder = FOLDER.with_name("version-4")
    counted = gmmstudio.load(folder / "image-edited.gmm")
    counted.label(counted.sources[0]).export(tmp_path / "objects.csv", "objects-table")
    rows = rows_of(tmp_path / "objects.csv")
    assert (len(rows), {row["region"] for row in rows}) == (12 - 1 + 1 - 1 + 1, {"Top"})
    assert len({row["kind"] for row in rows}) == 2
    taught = gmmstudio.load(folder / "image-examples.gmm")
    taught.label(taught.sources[0]).export(tmp_path / "kinds.csv", "objects-table")
    kinds = Counter(row["kind"] for row in rows_of(tmp_path / "kinds.csv"))
    assert kinds == {"negative": 18, "positive": 6}
    split = gmmstudio.load(folder / "table-split.gmm")
    assert {row["covariate"] for row in split.covariates().to_records()} == {"score", "(intercept)"}
    peaks = gmmstudio.load(folder / "table-peaks.gmm")
    assert (peaks.mixture.k, len(peaks.classes)) == (5, 3)
    assert peaks.document.bootstrap is not None
    survey = gmmstudio.load(folder / "table-survey.gmm")
    assert survey.mixture.categories is not None
    aligned = gmmstudio.load(folder / "speech-aligned.gmm")
    assert set("AEISU") <= {each.name for each in aligned.classes}
