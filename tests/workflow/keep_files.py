"""Write the .gmm files that later releases must open: `python -m tests.workflow.keep_files`.

Run it for a new format version. The files of a version that has been released are never rewritten.
"""

import shutil
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

import gmmstudio
from gmmstudio.image.marks import Box, Marks, Stroke
from gmmstudio.model.classes import merged, renamed
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.speech.marks import Correction, Stretch
from gmmstudio.speech.marks import Marks as SpeechMarks
from gmmstudio.support.bundled import resource
from gmmstudio.support.declarations import with_fields
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.document.contents import Regrouping
from gmmstudio.workflow.document.gmmfile import VERSION, save_document
from gmmstudio.workflow.fit import fit_inputs
from gmmstudio.workflow.kinds import kind_name_of, load_kind
from tests.workflow.files import write_table

FOLDER = Path(__file__).parent / "kept" / f"version-{VERSION}"
PHOTO, TABLE = FOLDER / "cup.png", FOLDER / "sizes.csv"
RECORDING = resource("samples", "austen-0880.flac")
STROKES = Marks(
    (
        Stroke(1, 2.0, ((4.0, 4.0), (4.0, 45.0))),
        Stroke(2, 2.0, ((36.0, 18.0),)),
        Box(2, 9, 1, 62, 49),
    )
)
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
        {"k": 4, "cepstra": 6, "deltas": 1, "mel_bands": 16},
    ),
    "table": (TABLE, None, {"k": "auto", "covariance": "diag", "noise": True}),
    "table-skewed": (
        TABLE,
        None,
        {"k": 3, "covariance": "VEV", "family": "t", "transform": "power"},
    ),
    "speech-corrected": (
        RECORDING,
        SpeechMarks(corrections=(Correction(0.5, 0.62, "i"),)),
        {"k": 4, "cepstra": 6, "deltas": 1, "mel_bands": 16},
    ),
}
MERGE = Regrouping((1, 2), is_merge=True)
# A long history would only make the files large.
BRIEF = {"restarts": 1, "max_iterations": 6}


def keep(name, path, marks, values):
    kind = load_kind(kind_name_of(path))
    settings = with_fields(Settings(options=kind.entry.default_options()), BRIEF | values)
    inputs = [Input(kind.entry.open(path, settings.options), marks)]
    document = fit_inputs(kind, inputs, settings, UNWATCHED).document(kind, settings, UNWATCHED)
    if name == "image-merged":
        document = replace(document, model=merged(document.model, (2, 3)), regroupings=(MERGE,))
    save_document(
        replace(document, model=renamed(document.model, 1, "Café")), FOLDER / f"{name}.gmm"
    )
    return gmmstudio.SavedModel(document).label(path).labels.astype(np.uint8)


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_table(TABLE)
    with Image.open(resource("samples", "coffee.png")) as photo:
        photo.reduce(8).save(PHOTO)
    labels = {name: keep(name, *work) for name, work in WORKS.items()}
    np.savez_compressed(FOLDER / "labels.npz", **labels)


if __name__ == "__main__":
    main()
