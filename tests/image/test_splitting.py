"""Touching objects come apart by what the picture shows, by strokes, and by SAM's outlines."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import gmmstudio
from gmmstudio.encoders import weights
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.scale import learn_scale
from gmmstudio.image.io.source import image_from_array
from gmmstudio.image.marks import Marks
from gmmstudio.image.objects import finding, splitting
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.spatial.drawing import painting_of
from gmmstudio.support.errors import Cancelled
from gmmstudio.support.task import UNWATCHED, Task
from tests.cli.runner import run


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def discs(shape, radius, *centers):
    y, x = np.indices(shape)
    return np.any([np.hypot(y - row, x - column) <= radius for row, column in centers], axis=0)


def noisy(values):
    return np.random.default_rng(0).normal(values, 1).clip(0, 255).astype(np.uint8)


def objects_of(mask, values, painted=None, task=UNWATCHED, **options):
    source = image_from_array(noisy(values), ImageOptions())
    marks = None if painted is None else Marks((painting_of(2 * painted.astype(np.uint8)),))
    picture = Picture(source, 0, learn_scale([(source, 0)], UNWATCHED), marks)
    chosen = ImageOptions(by="strokes", split_touching=True, **{"split_by": "brightness"} | options)
    pieces = [finding.pieces_of(mask + np.uint8(1), UNWATCHED)]
    return finding.find_objects(pieces, [0], mask.shape, 1, chosen, task, picture)


def ids_of(mask, *arguments, **options):
    objects = objects_of(mask, *arguments, **options)
    assert objects.runs.lengths.sum() == mask.size
    return objects.ids[objects.owners_on(0, *map(np.arange, mask.shape))]


def tiles(rows, columns, side=30):
    """A sheet of squares with no necks, and a gray for each that none of its neighbors has."""
    y, x = np.indices((rows * side, columns * side)) // side
    return np.pad(1 + y * columns + x, 12), np.pad(110 + 35 * (y % 2 * 2 + x % 2), 12) + 15


def is_like(found, truth):
    """As many objects, each of which has nearly all of a true one."""
    pairs = np.unique((found * 1000 + truth)[truth > 0], return_counts=True)[1]
    matched = (pairs > 0.85 * np.count_nonzero(truth) / truth.max()).sum()
    return found.max() == truth.max() == matched


@pytest.mark.parametrize("contrast", [80, -80])
def test_objects_in_one_halo_are_parted_by_brightness_and_specks_are_not_counted(contrast):
    light = ndimage.gaussian_filter(1.0 * discs((90, 90), 11, (30, 30), (30, 53), (53, 53)), 1.5)
    path = [(30, x) for x in range(30, 54)] + [(y, 53) for y in range(30, 54)]
    mask = discs((90, 90), 14, *path)
    mask[75:77, 20:22] = True
    found = ids_of(mask, 100 + contrast * light)
    assert sorted(found[[30, 30, 53, 75], [30, 53, 53, 20]]) == [0, 1, 2, 3]


@pytest.mark.parametrize(("rows", "columns", "size"), [(1, 2, None), (3, 3, 30)])
def test_edges_part_objects_that_have_no_neck(rows, columns, size):
    truth, _ = tiles(rows, columns)
    values = np.where(truth == 0, 130, np.where(truth % 2, 190, 70))
    assert is_like(ids_of(truth > 0, values, object_size=size), truth)


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_an_edge_counts_in_whichever_channel_it_shows(channels):
    truth, _ = tiles(1, 2)
    values = np.full((*truth.shape, channels), 130)
    values[truth > 0, -1] = np.where(truth == 1, 190, 70)[truth > 0]
    assert is_like(ids_of(truth > 0, values), truth)


@pytest.mark.parametrize("inset", [2, 12])
def test_objects_that_were_painted_apart_stay_apart_and_teach_the_size(inset):
    truth, _ = tiles(2, 3)
    painted = ndimage.minimum_filter(truth, 2 * inset + 1) == ndimage.maximum_filter(
        truth, 2 * inset + 1
    )
    mask = truth > 0
    assert ids_of(mask, 20 + 150 * mask).max() == 1
    assert is_like(ids_of(mask, 20 + 150 * mask, painted & mask), truth)
    assert objects_of(mask, 20 + 150 * mask, painted & mask).widths[2] == pytest.approx(30, abs=5)


def test_two_scribbles_on_a_round_object_do_not_cut_it():
    mask = discs((90, 200), 12, *((45, x) for x in (15, 45, 75))) | discs((90, 200), 35, (45, 150))
    painted = discs(mask.shape, 2, *((45, x) for x in (15, 45, 75, 130, 170)))
    assert ids_of(mask, 20 + 150 * mask, painted).max() == 4


def test_one_huge_blob_neither_hides_small_objects_nor_keeps_them_joined():
    centers = [(20 + 30 * row, x) for row in range(15) for x in (760, 777)]
    mask = discs((730, 800), 350, (365, 365)) | discs((730, 800), 10, *centers[:26])
    mask |= discs(mask.shape, 10, *((420 + 30 * row, 770) for row in range(10)))
    assert ids_of(mask, 20 + 150 * mask).max() == 1 + 26 + 10


def test_the_model_keeps_the_size_for_other_pictures():
    taught = discs((120, 120), 15, (20, 20), (20, 60), (60, 20), (60, 60))
    other = discs((120, 120), 6, *((y, x) for y in (20, 50, 80) for x in (20, 30)))
    for name, mask in (("taught", taught), ("other", other)):
        Image.fromarray(noisy(20 + 150 * mask)).save(f"{name}.png")
    run("segment taught.png --by color -k 2 --split-by shape --save m.gmm --export objects -o a")
    (size,) = gmmstudio.load("m.gmm").document.model.labeler.object_sizes
    assert (size.width, size.area) == pytest.approx((30, np.pi * 15**2), rel=0.1)
    run("apply m.gmm other.png --export objects -o kept")
    run("apply m.gmm other.png --export objects -o told --object-size 12")
    assert [tifffile.imread(f"{out}/other.objects.tif").max() for out in ("kept", "told")] == [3, 6]


@pytest.mark.parametrize("tile", [1280, 320])
def test_learned_outlines_part_a_sheet_whole_or_in_tiles(flat_sam, monkeypatch, tile):
    monkeypatch.setattr(splitting, "TILE", tile)
    monkeypatch.setattr(splitting, "TILE_OVERLAP", 128)
    truth, values = tiles(6, 7)
    assert is_like(ids_of(truth > 0, values, split_by="learned", object_size=32), truth)
    assert (len(flat_sam.encoded) > 1) == (tile == 320)


def test_sam_tells_the_size_in_a_sheet_that_the_watershed_takes_for_one(flat_sam):
    truth, values = tiles(6, 6)
    assert ids_of(truth > 0, values).max() == 1
    assert is_like(ids_of(truth > 0, values, split_by="learned"), truth)


def test_objects_that_stand_alone_cost_no_run_of_the_network(flat_sam):
    mask = discs((100, 100), 12, (20, 20), (20, 60), (70, 40))
    assert ids_of(mask, 20 + 150 * mask, split_by="learned").max() == 3
    assert not flat_sam.encoded


def test_objects_are_published_as_they_are_found_until_the_work_is_cancelled(flat_sam, monkeypatch):
    monkeypatch.setattr(finding, "PUBLISHED_EVERY", -1)
    monkeypatch.setenv("GMMSTUDIO_THREADS", "1")
    truth, values = (np.tile(each, (1, 4)) for each in tiles(2, 2))
    counts = []

    def watch(objects):
        counts.append(objects.ids.max())
        if counts[-1] == 8:
            task.cancel()

    task = Task(on_partial=watch)
    with pytest.raises(Cancelled):
        objects_of(truth > 0, values, task=task, split_by="learned", object_size=32)
    assert counts == [0, 8]


def test_only_asking_for_learned_splitting_fetches_its_weights(hub):
    truth, values = tiles(2, 2)
    Image.fromarray(noisy(values)).save("a.png")
    Image.fromarray((truth > 0) + np.uint8(1)).save("strokes.png")
    run("segment a.png --strokes strokes.png --split-touching --save m.gmm --export objects -o a")
    assert not hub.requests
    run("apply m.gmm a.png --split-by learned --export objects -o b")
    assert (weights.SAM.path(), weights.DINOV2.path()) == (weights.SAM.cached(), None)
    assert tifffile.imread("b/a.objects.tif").any()
