"""Write the .gmm files that later releases must open: `python -m tests.workflow.keep_files`.

Run it for a new format version, or a new kind of handwork. It writes only the files that lack.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

import gmmstudio
from gmmstudio.encoders import weights
from gmmstudio.image.marks import Box, Example, Marks, Stroke
from gmmstudio.image.objects.gestures import Gestures
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.spatial.drawing import painting_of
from gmmstudio.image.within import region_of
from gmmstudio.model.classes import merged, recolored, renamed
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
from tests.image.plates import CENTERS, SHAPE, discs, plate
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
# As from a strokes file: two cells are class 2 and a gap is class 1. Each kind has two examples.
PAINTING = Marks(
    (painting_of(2 * discs(CENTERS[:2], 7) + discs([(35, 35), (65, 65)], 8)),),
    examples=tuple(Example(1 if cell % 4 else 2, *CENTERS[cell]) for cell in (0, 1, 2, 4)),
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
    "speech-aligned": (TRANSCRIBED, None, {"align": True, "dictionary": DICTIONARY}),
    "speech-aligned-corrected": (
        TRANSCRIBED,
        SpeechMarks(corrections=(Correction(0.25, 0.4, "U"),)),
        {"align": True, "dictionary": DICTIONARY},
    ),
    "image-learned-near": (PHOTO, STROKES, {"reach": "near", "features": "learned"}),
    "image-learned-everywhere": (
        PHOTO,
        STROKES,
        {"reach": "everywhere", "features": "learned", "split_by": "learned"},
    ),
    "image-edited": (PLATE, None, {"channels": ("DAPI",), "kinds": 2, "split_touching": True}),
    "image-examples": (PLATE, PAINTING, {"reach": "everywhere", "channels": ("DAPI",), "kinds": 2}),
    "table-split": (
        SURVEY,
        None,
        {"k": 2, "columns": ("height", "width"), "covariates": ("score",), "order_by": "width"},
    ),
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
    if name == "image-examples":  # they teach the kinds that the first sorting found
        fitted = with_sorted_results(kind, fitted, settings, UNWATCHED)
    if "dictionary" in values:  # the file should not name this computer's folders
        settings = replace(settings, options=replace(settings.options, dictionary=DICTIONARY.name))
    document = fitted.document(kind, settings, UNWATCHED)
    if name == "image-examples":
        document = with_named_kinds(document)
    if name == "table-split":
        model = recolored(kind.split(document.model, 1, fitted.features, UNWATCHED), 2, "#123456")
        split = Regrouping((*document.model.classes[0].members, 2), is_merge=False)
        document = replace(document, model=model, regroupings=(split,))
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


def with_named_kinds(document):
    labeler = document.model.labeler
    classes = zip(labeler.kinds.classes, ("negative", "positive"), strict=True)
    kinds = replace(labeler.kinds, classes=tuple(replace(c, name=name) for c, name in classes))
    return replace(document, model=replace(document.model, labeler=replace(labeler, kinds=kinds)))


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


def write_sources():
    write_table(TABLE)
    with Image.open(resource("samples", "coffee.png")) as photo:
        photo.reduce(8).save(PHOTO)
    plate(PLATE)
    write_survey()
    save_labelled(LABELLED, count=18, codec="flac")
    save_transcribed(TRANSCRIBED, count=6)
    DICTIONARY.write_text("".join(f"{word} {' '.join(word.upper())}\n" for word in WORDS))


def main():
    labels = {}
    if FOLDER.exists():
        with np.load(FOLDER / "labels.npz") as kept:
            labels = dict(kept)
    else:
        write_sources()
    with tempfile.TemporaryDirectory() as folder:
        use_tiny_weights(Path(folder))
        for name, work in WORKS.items():
            if not (FOLDER / f"{name}.gmm").exists():
                labels[name] = keep(name, *work)
    np.savez_compressed(FOLDER / "labels.npz", **labels)


if __name__ == "__main__":
    main()
