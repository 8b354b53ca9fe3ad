"""Files saved by each format version must go on opening, and labelling as they did."""

import numpy as np
import pytest

import gmmstudio
from gmmstudio.workflow.document.sources import source_state
from tests.workflow.keep_files import FOLDER, MERGE

KEPT = sorted(FOLDER.parent.glob("*/*.gmm"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_labels_as_it_did(path):
    model = gmmstudio.load(path)
    assert model.classes[0].name == "Café"
    assert [source_state(source) for source in model.document.sources] == ["found"]
    with np.load(path.with_name("labels.npz")) as kept:
        expected = kept[path.stem]
    assert len(np.unique(expected)) > 1
    # Rounding differs between processors, and may tip a point on a border.
    assert np.mean(model.label(model.sources[0]).labels == expected) > 0.99


def test_what_version_3_added_is_read():
    folder = FOLDER.with_name("version-3")
    document = gmmstudio.load(folder / "image-merged.gmm").document
    assert document.regroupings == (MERGE,)
    assert document.fit.trace.stages[0].first == 0
    options = gmmstudio.load(folder / "image-everywhere.gmm").document.model.recipe.options
    assert (options.split_touching, options.split_by) == (True, "brightness")
