"""`gmmstudio segment` and its files, read back with other libraries."""

import csv

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import gmmstudio
from gmmstudio.image.objects import pieces
from gmmstudio.support.task import UNWATCHED
from tests.cli.runner import run


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cells(shift=0):
    """Two bright rectangles and a speck of 2 pixels."""
    truth = np.zeros((60, 80), bool)
    truth[10:30, 10:40] = truth[40:50, 55:70] = truth[55, 5:7] = True
    truth = np.roll(truth, shift, axis=1)
    noise = np.random.default_rng(shift).integers(0, 200, truth.shape)
    return (300 + 2500 * truth + noise).astype(np.uint16), truth


@pytest.fixture
def truth():
    values, truth = cells()
    tifffile.imwrite("a.tif", values)
    return truth


def save_strokes(path):
    strokes = np.zeros((60, 80), np.uint8)
    strokes[20, 15:35], strokes[2:58, 47], strokes[3, 3:77] = 2, 1, 1
    Image.fromarray(strokes).save(path)
    return strokes


def test_the_mask_is_a_colorful_palette_png(truth):
    run("segment a.tif -o out --by color -k 2")
    np.testing.assert_array_equal(read("out/a.mask.png"), 1 + truth)
    with Image.open("out/a.mask.png") as mask:
        assert mask.mode == "P"
        assert np.asarray(mask.convert("RGB")).max(axis=2).min() > 100


def test_measurements_match_scipy(truth, tmp_path):
    run("segment a.tif -o out --by color -k 2 --pixel-size 0.5 --export measurements")
    whole, *objects = (r for r in rows_of(tmp_path / "out/a.measurements.csv") if r["class"] == "2")
    assert (whole["object"], whole["objects"], whole["pixels"]) == ("all", "3", "752")
    assert float(whole["share"]) == pytest.approx(752 / 4800)
    assert [float(row["area (µm²)"]) for row in objects] == [150, 37.5, 0.5]
    pieces, indices = ndimage.label(truth)[0], [1, 2, 3]
    centers = [(float(row["centroid y"]), float(row["centroid x"])) for row in objects]
    np.testing.assert_allclose(centers, ndimage.center_of_mass(truth, pieces, indices))
    means = [float(row["mean intensity"]) for row in objects]
    np.testing.assert_allclose(means, ndimage.mean(cells()[0], pieces, indices))


def test_specks_join_the_class_around_them(truth):
    run("segment a.tif -o out --by color -k 2 --min-area 3")
    truth[55] = False
    np.testing.assert_array_equal(read("out/a.mask.png"), 1 + truth)


def test_specks_are_filled_from_beyond_their_band(monkeypatch):
    monkeypatch.setattr(pieces, "FILLED_PIXELS", 1)
    labels = (3 + np.arange(900)[:, None] % 2 * 2 + np.arange(12) % 2).astype(np.uint8)
    labels[:10], labels[-110:] = 1, 2
    labels[300, 5] = 0
    expected = np.where(np.arange(900)[:, None] < 400, 1, 2) * (labels > 0)
    np.testing.assert_array_equal(pieces.without_specks(labels, 5, UNWATCHED), expected)


def test_every_export_agrees_with_the_mask(truth, tmp_path):
    exports = "labels,probabilities,classes,cutout,overlay"
    run(f"segment a.tif -o out --by color -k 2 --pixel-size 2 --unit mm --export {exports}")
    np.testing.assert_array_equal(tifffile.imread("out/a.mask.tif"), 1 + truth)
    probabilities = tifffile.imread("out/a.probabilities.tif")
    assert probabilities.dtype == np.float32
    np.testing.assert_allclose(probabilities, [~truth, truth], atol=1e-6)
    for name in ("mask", "probabilities"):
        with tifffile.TiffFile(f"out/a.{name}.tif") as file:
            assert file.pages[0].resolution == (5, 5)
        assert '"unit": "mm"' in run(f"info out/a.{name}.tif --json").output
    listed = rows_of(tmp_path / "out/a.classes.csv")[1]["file"]
    np.testing.assert_array_equal(read(f"out/{listed}"), 255 * truth)
    cutout = read("out/a.cutout.png")
    assert (cutout[20, 20, 3], cutout[0, 0].tolist()) == (255, [0, 0, 0, 0])
    assert cutout[10, 20, 3] == 255
    overlay = read("out/a.overlay.png").astype(int)
    assert overlay[0, 0, 2] > overlay[0, 0, 0]
    assert overlay[20, 20, 2] < overlay[20, 20, 0]


def test_a_stack_has_a_mask_for_every_page_from_one_model(tmp_path):
    values, truths = (np.stack(part) for part in zip(*map(cells, range(11)), strict=True))
    values[4], truths[4] = 400, False
    tifffile.imwrite("s.tif", values)
    run("segment s.tif -o out -k 2 --axes PYX --export mask,probabilities,measurements,overlay")
    np.testing.assert_array_equal(tifffile.imread("out/s.mask.tif"), 1 + truths)
    np.testing.assert_allclose(tifffile.imread("out/s.probabilities.tif")[:, 1], truths, atol=1e-6)
    assert tifffile.imread("out/s.overlay.tif").shape == (11, 60, 80, 4)
    rows = rows_of(tmp_path / "out/s.measurements.csv")
    areas = [int(r["pixels"]) for r in rows if (r["class"], r["object"]) == ("2", "all")]
    assert areas == truths.sum(axis=(1, 2)).tolist()
    np.testing.assert_array_equal(gmmstudio.fit("s.tif", 2).label("s.tif").labels, 1 + truths)


def test_more_than_255_classes_give_a_tiff():
    values = np.arange(300, dtype=np.uint16).reshape(15, 20) * 200
    tifffile.imwrite("a.tif", values)
    run("segment a.tif -o out --by color -k 260 --covariance spherical")
    assert len(np.unique(tifffile.imread("out/a.mask.tif"))) == 260


def test_strokes_keep_their_pixels_and_export_as_they_came(truth):
    strokes = save_strokes("s.png")
    run("segment a.tif -o out --strokes s.png --export mask,strokes")
    mask = read("out/a.mask.png")
    assert (mask[10:30, 10:40] == 2).mean() > 0.95
    np.testing.assert_array_equal(mask[strokes > 0], strokes[strokes > 0])
    np.testing.assert_array_equal(read("out/a.strokes.png"), strokes)


def test_the_transparent_entry_of_a_palette_is_unpainted(truth):
    strokes = save_strokes("s.png")
    layer = np.where(strokes, strokes, 3).astype(np.uint8)

    def save():
        image = Image.fromarray(layer)
        image.putpalette(bytes(range(12)))
        image.save("s.png", transparency=3)

    save()
    run("segment a.tif -o out --strokes s.png --export strokes")
    np.testing.assert_array_equal(read("out/a.strokes.png"), strokes)
    layer[layer == 1] = 0
    save()
    assert "painted ones of value 0" in run("segment a.tif -o out --strokes s.png", status=1).output


def test_a_painted_model_measures_a_folder(truth, tmp_path):
    save_strokes("a.strokes.png")
    run("segment a.tif -o out --strokes . --reach everywhere --smoothing 0 --save m.gmm")
    (tmp_path / "more").mkdir()
    tifffile.imwrite("more/b.tif", cells(3)[0])
    tifffile.imwrite("more/blank.tif", cells(3)[0] % 100 + 350)
    run("apply m.gmm more -o results --pixel-size 2 --min-area 3")
    moved, blank = rows_of(tmp_path / "results/summary.csv")
    assert float(moved["2 Object: area (µm²)"]) == pytest.approx(4 * 750, rel=0.03)
    assert (float(moved["2 Object: objects"]), float(blank["2 Object: objects"])) == (2, 0)


@pytest.mark.parametrize(
    ("strokes", "message"),
    [
        (np.ones((6, 8), np.uint8), "is 8 x 6, and a.tif is 80 x 60"),
        (np.zeros((60, 80), np.uint8), "has no strokes"),
        (np.full((60, 80, 3), (255, 0, 0), np.uint8), "holds colors, not class numbers"),
    ],
)
def test_unusable_strokes_are_refused_by_name(truth, strokes, message):
    Image.fromarray(strokes).save("s.png")
    assert f"s.png: {message}" in run("segment a.tif -o out --strokes s.png", status=1).output


def test_regions_on_another_file_export_no_empty_classes(truth, tmp_path):
    run("segment a.tif -o out --save m.gmm")
    tifffile.imwrite("b.tif", cells(3)[0])
    run("apply m.gmm b.tif -o new --export mask,classes,probabilities,measurements")
    numbers = np.unique(read("new/b.mask.png")).tolist()
    assert len(list(tmp_path.glob("new/b.class*.mask.png"))) == len(numbers) > 1
    probabilities = tifffile.imread("new/b.probabilities.tif")
    assert len(probabilities) == len(numbers)
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-4)
    assert {int(row["class"]) for row in rows_of(tmp_path / "new/b.measurements.csv")} == {*numbers}


def test_a_unit_without_a_size_is_not_ignored(truth):
    assert "--pixel-size" in run("segment a.tif -o out --unit mm", status=2).output


def test_a_bad_file_does_not_stop_the_rest(truth, tmp_path):
    (tmp_path / "b.png").write_text("not a picture")
    assert "b.png: is not an image" in run("segment . -o out", status=1).output
    assert read("out/a.mask.png").shape == truth.shape
