"""An edit changes one object and nothing else, and holds in every result."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from distributed import LocalCluster
from msgspec.structs import replace
from PIL import Image
from scipy import ndimage

import gmmstudio
from gmmstudio.image.io.source import image_from_array
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Marks
from gmmstudio.image.objects.gestures import Gestures
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.within import region_of
from gmmstudio.model.kind import Input
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.saved_model import SavedModel
from tests.image.plates import CENTERS, SHAPE, discs, plate, rows_of


class Bench:
    def __init__(self, values, **options):
        self.model = gmmstudio.fit(values, 2, kind="image", by="color", **options).document.model
        self.show(values, Marks(), options.get("axes"))

    def show(self, values, marks, axes=None):
        source = image_from_array(values, ImageOptions(axes=axes))
        (self.assignment,) = KIND.assign(self.model, [Input(source, marks)], UNWATCHED)

    def edit(self, name, *arguments, page=0):
        old = self.assignment
        edit = getattr(Gestures(old.objects(page, UNWATCHED), old.source, page), name)(*arguments)
        self.assignment = old.revised(self.model, Marks(edits=(*old.marks.edits, edit)))

    @property
    def ids(self):
        objects = self.assignment.objects(0, UNWATCHED)
        lines = [*map(np.arange, SHAPE)]
        return objects.ids[[objects.owners_on(page, *lines) for page in objects.pages]].squeeze()


def picture(mask):
    return np.random.default_rng(0).normal(100 + 500.0 * mask, 9).astype("u2")


def pieces(ids):
    return {np.flatnonzero(ids == number).tobytes() for number in np.unique(ids[ids > 0])}


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_change_only_their_objects_and_the_mask_follows(seed):
    rng, bench = np.random.default_rng(seed), Bench(values := picture(discs(CENTERS)))
    changes = {"delete": (1, 0), "cut": (1, 2), "join": (2, 1), "add": (0, 1), "outline": (0, 1)}
    for name in rng.permutation([*changes] * 3):
        before = bench.ids
        one, other = (np.array(CENTERS[i]) for i in rng.choice(len(CENTERS), 2, replace=False))
        gap = one + 15
        arguments = {
            "delete": [one],
            "cut": [one + np.array([(-2, -13), (2, 13)])],
            "join": [one, other],
            "add": [gap, 2],
            "outline": [gap + np.array([(-4, -4), (4, -4), (4, 4)]), 2],
        }[name]
        try:
            bench.edit(name, *arguments)
        except InputError:
            continue
        after = bench.ids
        lost, gained = pieces(before) - pieces(after), pieces(after) - pieces(before)
        assert (len(lost), len(gained)) == changes[name] or name == "outline"
        assert after.max() == len(pieces(after))
        np.testing.assert_array_equal(bench.assignment.labels, 1 + (after > 0))
        assert bench.assignment.shares[2] == pytest.approx((after > 0).mean())
    assert len(bench.assignment.marks.edits) > 8
    bench.show(values, bench.assignment.marks)
    np.testing.assert_array_equal(bench.ids, after)


@pytest.mark.parametrize("radius", [7, 12])
def test_edits_hold_when_a_refit_has_moved_every_outline(radius):
    bench = Bench(picture(discs(CENTERS[1:])))
    bench.edit("delete", CENTERS[7])
    bench.edit("join", CENTERS[8], CENTERS[9])
    bench.edit("add", CENTERS[0], 2)
    bench.show(picture(discs(CENTERS, radius)), bench.assignment.marks)  # the added one is found
    assert bench.ids.max() == 22
    assert not bench.ids[discs([CENTERS[7]], 13)].any()


def test_a_deleted_object_leaves_its_neighbor_when_a_refit_joins_them():
    pair = picture(discs([(40, 40), (56, 40), (120, 90)]))
    bench = Bench(pair, split_touching=True)
    bench.edit("delete", (40, 40))
    marks, bench = bench.assignment.marks, Bench(pair)
    bench.show(pair, marks)
    assert (bench.ids.max(), bench.ids[40, 40]) == (2, 0)


def test_a_click_adds_a_faint_object_with_its_own_outline():
    faint = discs([(100, 100)], 13)
    bench = Bench(picture(discs(CENTERS[:6]) + 0.1 * faint))
    before = bench.ids > 0
    if before[100, 100]:
        bench.edit("delete", (100, 100))
    bench.edit("add", (97, 102), 2)
    added = bench.ids == bench.ids[100, 100]
    assert (added & faint).sum() / (added | faint).sum() > 0.9


def test_a_line_that_ends_inside_cuts_nothing():
    with pytest.raises(InputError, match="right across"):
        Bench(picture(discs(CENTERS))).edit("cut", [(20, 5), (20, 20)])


def test_an_edit_on_one_slice_acts_on_the_whole_volume():
    stack = np.stack([discs(CENTERS[:2], radius) for radius in (0, 6, 9, 6, 0)])
    bench = Bench(picture(stack), axes="ZYX")
    bench.edit("cut", [(20, 5), (20, 35)], page=2)
    assert (bench.ids.max(), len({*bench.ids[1, 20, 15:26]})) == (3, 2)
    bench.edit("delete", CENTERS[1], page=1)
    assert (bench.assignment.labels[:, :, 35:] == 1).all()
    bench.edit("add", CENTERS[1], 2, page=2)
    assert (bench.ids[1:4, 20, 50] == 3).all()


def test_objects_that_touch_never_share_a_shade():
    seeds = np.random.default_rng(0).uniform((0, 0), SHAPE[::-1], (90, 2))
    bench = Bench(picture(discs(seeds, 6)), split_touching=True)
    census = bench.assignment.census(0, UNWATCHED)
    ids, shades = bench.ids, census.shades()[census.owners]
    for number in range(1, ids.max() + 1):
        around = np.setdiff1d(ids[ndimage.binary_dilation(ids == number)], [0, number])
        assert shades[number - 1] not in shades[around - 1]


def test_edits_kinds_and_regions_hold_in_every_export_here_and_on_a_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = gmmstudio.fit([plate("in/a.tif"), plate("in/b.tif", 1)], channels=["DAPI"], kinds=2)
    assignment = saved.label("in/b.tif")._labelled.assignment
    gestures = Gestures(assignment.objects(0, UNWATCHED), assignment.source, 0)
    top = region_of("Top", Runs.of(np.indices(SHAPE)[0] < 65))
    edits = gestures.delete(CENTERS[0]), gestures.cut([(50, 5), (50, 35)])
    marks = Marks(edits=edits, regions=(top,), examples=(gestures.example(CENTERS[2], 2),))
    first, second = saved.document.sources
    sources = first, replace(second, marks=marks, applied=True)
    SavedModel(replace(saved.document, sources=sources)).save("m.gmm")
    model, exports = gmmstudio.load("m.gmm"), [each.name for each in KIND.exports]
    model.apply("in", "here", exports=exports)
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        model.apply("in", "there", exports=exports, scheduler=cluster.scheduler_address)
    for name in (
        "objects.csv",
        "summary.csv",
        "b.measurements.csv",
        "b.mask.png",
        "b.outlines.geojson",
    ):
        assert Path("here", name).read_bytes() == Path("there", name).read_bytes()
    row = rows_of("here/summary.csv")[1]
    assert (row["in Top: objects"], row["Kind 2: objects"]) == ("12", "3")
    assert np.asarray(Image.open("here/b.mask.png"))[[20, 50, 80], 20].tolist() == [1, 2, 0]
    assert tifffile.imread("here/b.probabilities.tif")[:, 20, 20].tolist() == [1, 0]
    assert np.asarray(Image.open("here/b.cutout.png"))[[20, 50], 20, 3].tolist() == [0, 255]
    assert tifffile.imread("here/b.objects.tif").max() == 12
