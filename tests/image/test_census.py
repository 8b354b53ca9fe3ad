"""Counting: the automatic count, kinds, regions, stacks and the tidy table."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from cachetools import LRUCache
from PIL import Image
from skimage.measure import points_in_poly

import gmmstudio
from gmmstudio.image.io.source import open_image
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.within import Within
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.rows import cluster_rows
from tests.cli.runner import run
from tests.image.plates import CENTERS, SHAPE, discs, plate, rows_of

TABLE = "--export objects-table"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_gray(name, light, noise=3):
    values = np.random.default_rng(0).normal(30 + light, noise)
    Image.fromarray(values.clip(0, 255).astype("u1")).save(name)


def box(name, left, top, right, bottom):
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name}}


@pytest.mark.parametrize("options", ["", "--by color -k 2"])
@pytest.mark.parametrize("sign", [1, -1])
def test_in_a_crowd_the_mesh_between_the_objects_is_the_background(options, sign):
    crowd = discs([(20 * i, 20 * j) for i in range(10) for j in range(7)], 9)
    assert crowd.mean() > 0.6
    save_gray("a.png", 90 + sign * (160 * crowd - 80))
    run(f"segment a.png -o out {options} {TABLE}")
    assert len(rows_of("out/objects.csv")) == 70


def test_a_saved_model_keeps_its_background_where_one_object_fills_the_picture():
    save_gray("a.png", 150 * discs(CENTERS))
    save_gray("full.png", 150 * ~discs(CENTERS[:3]))
    run("segment a.png -o out --by color -k 2 --save m.gmm")
    run(f"apply m.gmm full.png -o out {TABLE}")
    assert len(rows_of("out/objects.csv")) == 1


@pytest.mark.parametrize("level", [35, 60, 85, 100])
def test_dim_objects_are_counted_once_beside_bright_ones(level):
    save_gray("a.png", 190 * discs(CENTERS[:18]) + level * discs(CENTERS[18:], 5))
    run(f"segment a.png -o out {TABLE}")
    sizes = Counter(int(row["pixels"]) for row in rows_of("out/objects.csv"))
    assert sizes == {discs([(20, 20)]).sum(): 18, discs([(20, 20)], 5).sum(): 6}


def test_one_model_counts_every_exposure_of_a_folder_and_nothing_in_an_empty_well():
    Path("in").mkdir()
    wells = {"bright": 30 + 180 * discs(CENTERS), "dim": 35 * discs(CENTERS[:20])}
    for name, light in (wells | {"empty": np.zeros(SHAPE)}).items():
        save_gray(f"in/{name}.png", light)
    for option, dim in (("", {"dim.png": 20}), ("--fixed-scale", {})):
        run(f"segment in -o fit --joint --save m.gmm {option}")
        run(f"apply m.gmm in -o out {TABLE}")
        counts = Counter(row["file"] for row in rows_of("out/objects.csv"))
        assert counts == {"bright.png": 24} | dim


def test_a_time_series_keeps_its_count_as_it_bleaches():
    light = np.multiply.outer([900, 500, 200], discs(CENTERS))
    values = np.random.default_rng(0).normal(100 + light, 9).astype("u2")
    tifffile.imwrite("t.tif", values, imagej=True, metadata={"axes": "TYX"})
    run(f"segment t.tif -o out {TABLE}")
    assert Counter(row["time"] for row in rows_of("out/objects.csv")) == dict.fromkeys("123", 24)


@pytest.mark.parametrize(("count", "share"), [(331, 0.065), (1500, 0.3), (1500, 0)])
def test_automatic_kinds_go_by_bic_and_icl_counts_the_skewed_groups(count, share):
    rng = np.random.default_rng(1)
    is_positive = rng.random(count) < share
    marker = 200 + rng.lognormal(4.3 + 2.2 * is_positive, 0.5)
    fitted = cluster_rows({"marker": marker}, "auto", None, UNWATCHED)
    assert fitted.model.mixture.k == fitted.sweep.ranked("bic")[0].k >= 1 + (share > 0)
    assert fitted.sweep.ranked("icl")[0].k == 1 + (share > 0)


def test_two_kinds_are_two_where_the_rare_one_is_spread_like_outliers():
    rng = np.random.default_rng(2)
    is_positive = rng.random(331) < 0.03
    marker = 200 + rng.lognormal(4.3 + 2.4 * is_positive, np.where(is_positive, 0.8, 0.3))
    mixture = cluster_rows({"marker": marker}, 2, None, UNWATCHED).model.mixture
    assert mixture.component_count == 2
    assert mixture.weights.min() == pytest.approx(is_positive.mean(), abs=0.015)


def test_min_area_drops_whole_volumes_and_shaves_none():
    z, y, x = np.indices((16, 30, 50))
    large, small = (np.hypot(np.hypot(z - 8, y - 15), x - c) <= r for c, r in ((14, 6), (38, 3)))
    values = np.random.default_rng(0).normal(100 + 500 * (large | small), 9).astype("u2")
    tifffile.imwrite("s.tif", values, imagej=True, metadata={"axes": "ZYX"})
    run(f"segment s.tif -o out --by color -k 2 --min-area 200 {TABLE},mask --save m.gmm")
    assert [int(row["pixels"]) for row in rows_of("out/objects.csv")] == [large.sum()]
    np.testing.assert_array_equal(tifffile.imread("out/s.mask.tif"), 1 + large)
    assert gmmstudio.load("m.gmm").label("s.tif").shares[2] == pytest.approx(large.mean())


def test_kinds_are_kept_in_the_model_and_a_folder_gets_one_table():
    for name in ("in/a", "in/b", "in/sub/a"):
        plate(f"{name}.tif", len(name))
    output = run("segment in/a.tif -o fit --channels DAPI --kinds auto --save m.gmm").output
    assert "BIC chooses K = 2." in output
    for _ in range(2):  # the second run skips every file
        run(f"apply m.gmm in -o out {TABLE}")
        rows = rows_of("out/objects.csv")
        assert Counter(row["file"] for row in rows) == {"a.tif": 24, "b.tif": 24, "sub/a.tif": 24}
    for row in rows:
        center = round(float(row["centroid x"])), round(float(row["centroid y"]))
        assert row["kind"] == ("Kind 1" if CENTERS.index(center) % 4 else "Kind 2")
    summary = rows_of("out/summary.csv")
    assert [(row["Kind 2: objects"], row["objects"]) for row in summary] == [("6", "24")] * 3
    assert "mean GFP" in gmmstudio.fit("out/objects.csv", 2, "diag").feature_names


def test_kinds_by_an_unknown_column_name_the_choices():
    plate("a.tif")
    output = run("segment a.tif -o out --kinds 2 --kinds-by size", status=1).output
    assert "no size" in output
    assert "mean GFP" in output
    assert "known" not in output


def test_regions_count_whole_objects_by_their_centroids_with_densities():
    plate("a.tif")
    features = [box("Left", 0, 0, 83, 65), box("=Right", 120, 0, 190, 130)]
    Path("r.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    run("segment a.tif -o out --channels DAPI --save m.gmm")
    run(f"apply m.gmm a.tif -o out --within r.geojson {TABLE},measurements,mask")
    rows = rows_of("out/objects.csv")
    assert Counter(row["region"] for row in rows) == {"Left": 6, "'=Right": 8}
    assert {int(row["pixels"]) for row in rows} == {discs([(20, 20)]).sum()}
    density = 6 / (83 * 65 * 0.0005**2)
    assert float(rows_of("out/summary.csv")[0]["in Left: objects per mm²"]) == pytest.approx(
        density
    )
    total = rows_of("out/a.measurements.csv")[1]
    assert (total["name"], total["region"], total["objects"]) == ("Objects", "Left", "6")
    assert float(total["objects per mm²"]) == pytest.approx(density)
    assert (np.asarray(Image.open("out/a.mask.png")) > 0).sum() == 83 * 65 + 70 * 130


def test_only_what_is_within_a_mask_is_fitted_and_a_new_mask_is_new_work():
    light = 60.0 * discs(CENTERS)
    light[:, 125:] = 220  # a fold, which two free classes would set apart
    Path("in").mkdir()
    Path("masks").mkdir()
    save_gray("in/a.png", light)
    for width, count in ((125, 16), (65, 8)):
        Image.fromarray(np.indices(SHAPE)[1] < width).save("masks/a.png")
        if count == 16:
            run("segment in -o fit --by color -k 2 --within masks --save m.gmm")
        batch = gmmstudio.load("m.gmm").apply("in", "out", within="masks")
        assert batch.results[0].cells["objects"] == count


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "damaged"),
        ("[]", "marks no pixel"),
        (json.dumps(box("Far", 500, 500, 600, 600)), "marks no pixel"),
        ('{"type": "Polygon", "coordinates": [[1]]}', "damaged"),
    ],
)
def test_a_bad_file_of_regions_is_named(content, cause):
    plate("a.tif")
    Path("r.geojson").write_text(content)
    output = run("segment a.tif -o out --within r.geojson", status=1).output
    assert "r.geojson" in output
    assert cause in output


@pytest.mark.parametrize("seed", range(5))
def test_a_polygon_holds_the_pixels_that_scikit_image_finds(seed):
    ring = np.random.default_rng(seed).uniform(-10, 50, (7, 2))
    runs = Runs.of_polygon([ring], (30, 40))
    centers = np.argwhere(np.ones((30, 40)))[:, ::-1] + 0.5
    inside = runs.painted(np.ones(len(runs), "u1"), (30, 40)).ravel()
    np.testing.assert_array_equal(inside, points_in_poly(centers, ring))


def test_unnamed_pages_are_counted_only_once_they_are_named():
    values = np.random.default_rng(0).normal(100 + 500 * discs(CENTERS), 9, (5, *SHAPE))
    tifffile.imwrite("s.tif", values.astype("u2"))
    assert "--axes" in run(f"segment s.tif -o out --save m.gmm {TABLE}", status=1).output
    assert "--axes" in run("apply m.gmm s.tif -o out").output
    assert "objects" not in rows_of("out/summary.csv")[0]
    for axes, objects, counts in (("ZYX", 24, ["24"]), ("TYX", 120, ["24"] * 5)):
        run(f"apply m.gmm s.tif -o out --axes {axes} {TABLE}")
        assert len(rows_of("out/objects.csv")) == objects
        assert [row["objects"] for row in rows_of("out/summary.csv")] == counts
    assert [row["time"] for row in rows_of("out/summary.csv")] == list("12345")
    assert rows_of("out/objects.csv")[-1]["time"] == "5"
    assert gmmstudio.fit(values, axes="ZYX").label(values).labels.shape == values.shape


@pytest.mark.parametrize(
    ("shape", "saved", "axes", "order"),
    [
        ((5,), {}, "CYX", "C"),
        ((3,), {"photometric": "rgb", "planarconfig": "separate"}, "ZYX", "Z"),
        ((2, 5), {}, "CZYX", "CZ"),
        ((10,), {}, "ZC2YX", "ZC"),
        ((5, 2), {"imagej": True, "metadata": {"axes": "ZCYX"}}, "CZYX", "CZ"),
        ((2, 5), {"ome": True, "metadata": {"axes": "CTYX"}}, "ZCYX", "ZC"),
        ((5, 2), {"imagej": True, "metadata": {"axes": "TCYX"}}, "ZYX", "ZC"),
    ],
)
def test_axes_override_those_of_the_file(shape, saved, axes, order):
    values = np.arange(np.prod(shape) * 42, dtype="u2").reshape(*shape, 6, 7)
    tifffile.imwrite("s.tif", values, **saved)
    source = open_image(Path("s.tif"), ImageOptions(axes=axes))
    values = values.reshape(5, 2, 6, 7) if "2" in axes else values
    expected = np.moveaxis(values, order.index("C"), -1) if "C" in order else values[..., None]
    pages = [source.page(index).values for index in range(source.pages)]
    np.testing.assert_array_equal(pages, expected.reshape(-1, *expected.shape[-3:]))


def test_axes_that_do_not_fit_say_what_the_file_holds():
    tifffile.imwrite("s.tif", np.zeros((5, 6, 7), "u2"))
    assert "has 5 planes" in run("info s.tif --axes TZYX", status=1).output


def test_kinds_go_by_one_model_for_a_folder_even_among_equal_sizes():
    Path("in").mkdir()
    save_gray("in/mixed.png", 150 * (discs(CENTERS[:18], 5) | discs(CENTERS[18:])))
    save_gray("in/small.png", 150 * discs(CENTERS, 5))
    run(f"segment in -o out --kinds 2 --kinds-by pixels {TABLE}")
    large = [row["file"] for row in rows_of("out/objects.csv") if row["kind"] == "Kind 2"]
    assert large == ["mixed.png"] * 6


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_regions_do_not_decode_a_large_picture_again(monkeypatch, mode):
    # As for a picture that fills the cache.
    monkeypatch.setattr("gmmstudio.image.io.source._rasters", LRUCache(1))
    gray = (40 + 150 * discs(CENTERS, 8)).astype(np.uint8)
    Image.fromarray(gray).convert(mode).save("plate.png")
    source, decoded = open_image(Path("plate.png"), ImageOptions()), []
    decode = source.header.decode
    source.header = replace(source.header, decode=lambda page: decoded.append(page) or decode(page))
    left = np.indices(SHAPE)[1] < SHAPE[1] // 2
    within = Within(("left",), Runs.of(left), SHAPE)
    for margin in (0, 5):
        page = within.confine(source, margin).page(0)
        assert np.count_nonzero(page.alpha[0] == 255) == SHAPE[1] // 2 + margin
    assert decoded == [0]
