"""Write the .gmm files that later releases must open: `python -m tests.workflow.keep_files`.

Run it for a new format version. The files of a version that has been released are never rewritten.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

import gmmstudio
from gmmstudio.encoders import weights
from gmmstudio.image.marks import Box, Marks, Stroke
from gmmstudio.image.objects.gestures import Gestures
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.within import region_of
from gmmstudio.model.classes import merged, renamed
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.speech.marks import Correction, Stretch
from gmmstudio.speech.marks import Marks as SpeechMarks
from gmmstudio.support.bundled import resource
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.document.contents import Regrouping
from gmmstudio.workflow.document.gmmfile import VERSION, save_document
from gmmstudio.workflow.fit import fit_inputs
from gmmstudio.workflow.kinds import kind_name_of, load_kind
from gmmstudio.workflow.rows import with_sorted_results
from tests.encoders import tiny
from tests.image.plates import CENTERS, SHAPE, plate
from tests.speech.synthesis import WORDS, save_labelled, save_transcribed
from tests.workflow.files import GROUPS, points, write_table

FOLDER = Path(__file__).parent / "kept" / f"version-{VERSION}"
PHOTO, TABLE = FOLDER / "cup.png", FOLDER / "sizes.csv"
PLATE, SURVEY = FOLDER / "plate.tif", FOLDER / "survey.csv"
LABELLED, TRANSCRIBED = FOLDER / "vowels.flac", FOLDER / "words.wav"
DICTIONARY = FOLDER / "words.dict"
RECORDING = resource("samples", "austen-0880.flac")
STROKES = Marks(
    (
        Stroke(1, 2.0, ((4.0, 4.0), (4.0, 45.0))),
        Stroke(2, 2.0, ((36.0, 18.0),)),
        Box(2, 9, 1, 62, 49),
    )
)
FEW_CEPSTRA = {"cepstra": 6, "deltas": 1, "mel_bands": 16}
WORKS = {
    "image-color": (PHOTO, None, {"by": "color", "k": 3}),
    "image-merged": (PHOTO, None, {"by": "color", "k": 3}),
    "image-regions": (PHOTO, None, {"by": "regions", "k": 4}),
    "image-texture": (PHOTO, None, {"by": "texture", "k": 2}),
    "image-near": (PHOTO, STROKES, {"reach": "near"}),
    "image-everywhere": (PHOTO, STROKES, {"reach": "everywhere", "split_touching": True}),
    "speech": (
        RECORDING,
        SpeechMarks(Stretch(0.1, 2.9)),
        {"k": 4} | FEW_CEPSTRA,
    ),
    "table": (TABLE, None, {"k": "auto", "covariance": "diag", "noise": True}),
    "table-skewed": (
        TABLE,
        None,
        {"k": 3, "covariance": "VEV", "family": "t", "transform": "power"},
    ),
    "speech-corrected": (
        RECORDING,
        SpeechMarks(
            corrections=(Correction(0.5, 0.62, "i"),), overruled=(Correction(0.5, 0.6, "e"),)
        ),
        {"k": 4} | FEW_CEPSTRA,
    ),
    "speech-taught": (LABELLED, None, {"teach": True} | FEW_CEPSTRA),
    "speech-learned": (LABELLED, None, {"k": 4, "features": "learned", "covariance": "diag"}),
    "speech-aligned": (
        TRANSCRIBED,
        None,
        {"align": True, "dictionary": os.path.relpath(DICTIONARY)},
    ),
    "image-learned-near": (PHOTO, STROKES, {"reach": "near", "features": "learned"}),
    "image-learned-everywhere": (
        PHOTO,
        STROKES,
        {"reach": "everywhere", "features": "learned", "split_by": "learned"},
    ),
    "image-edited": (PLATE, None, {"channels": ("DAPI",), "kinds": 2, "split_touching": True}),
    "table-taught": (SURVEY, None, {"teach": "kind", "categories": ("agrees",)}),
    "table-survey": (
        SURVEY,
        None,
        {"k": 3, "categories": ("agrees",), "weights": "weight", "outcomes": ("score",)},
    ),
    "table-peaks": (TABLE, None, {"k": 5, "covariance": "diag", "merge": "peaks"}),
}
MERGE = Regrouping((1, 2), is_merge=True)
# A long history would only make the files large.
BRIEF = {"restarts": 1, "max_iterations": 6}


def keep(name, path, marks, values):
    kind = load_kind(kind_name_of(path))
    settings = with_fields(Settings(options=kind.entry.default_options()), BRIEF | values)
    inputs = [Input(kind.entry.open(path, settings.options), marks)]
    fitted = fit_inputs(kind, inputs, settings, UNWATCHED)
    fitted = with_sorted_results(kind, fitted, settings, UNWATCHED)
    document = fitted.document(kind, settings, UNWATCHED)
    if name == "image-merged":
        document = replace(document, model=merged(document.model, (2, 3)), regroupings=(MERGE,))
    if name == "image-edited":
        document = with_edits(document, kind, inputs)
    if name == "table-peaks":
        document = replace(document, bootstrap=gmmstudio.SavedModel(document).bootstrap(19))
    save_document(
        replace(document, model=renamed(document.model, 1, "Café")), FOLDER / f"{name}.gmm"
    )
    return gmmstudio.SavedModel(document).label(path).labels.astype(np.uint8)


def with_edits(document, kind, inputs):
    """In the top two rows of six cells, one is deleted, one cut, two joined and one added."""
    (assignment,) = kind.assign(document.model, inputs, UNWATCHED)
    gestures = Gestures(assignment.objects(0, UNWATCHED), assignment.source, 0)
    edits = (
        gestures.delete(CENTERS[0]),
        gestures.cut([(50, 5), (50, 35)]),
        gestures.join(CENTERS[3], CENTERS[4]),
        gestures.outline([(2, 33), (10, 33), (10, 39), (2, 39)], 2),
    )
    top = region_of("Top", Runs.of(np.indices(SHAPE)[0] < 65))
    marks = Marks(edits=edits, regions=(top,), examples=(gestures.example(CENTERS[8], 2),))
    return replace(document, sources=(replace(document.sources[0], marks=marks),))


def write_survey():
    rng, rows = np.random.default_rng(0), []
    for index, (point, group) in enumerate(zip(points(), GROUPS, strict=True)):
        sizes = point / 4 + rng.normal(size=2)
        agrees = "yes" if rng.random() < group / 4 else "no"
        known = "abc"[group - 1] if index % 3 == 0 else ""
        rows.append((*sizes, agrees, rng.uniform(1, 3), rng.normal(group), known))
    header = "height", "width", "agrees", "weight", "score", "kind"
    SURVEY.write_text(Spreadsheet(header, rows).to_text(), newline="")


def use_tiny_weights(folder):
    for name, tensors in tiny.NETWORKS.items():
        contents, pinned = tiny.pinned(getattr(weights, name), tensors())
        setattr(weights, name, pinned)
        (folder / pinned.name).mkdir()
        (folder / pinned.name / weights.FILE_NAME).write_bytes(contents)
    os.environ[weights.FOLDER_VARIABLE] = str(folder)


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_table(TABLE)
    with Image.open(resource("samples", "coffee.png")) as photo:
        photo.reduce(8).save(PHOTO)
    plate(PLATE)
    write_survey()
    save_labelled(LABELLED, count=18, codec="flac")
    save_transcribed(TRANSCRIBED, count=6)
    DICTIONARY.write_text("".join(f"{word} {' '.join(word.upper())}\n" for word in WORDS))
    with tempfile.TemporaryDirectory() as folder:
        use_tiny_weights(Path(folder))
        labels = {name: keep(name, *work) for name, work in WORKS.items()}
    np.savez_compressed(FOLDER / "labels.npz", **labels)


if __name__ == "__main__":
    main()
