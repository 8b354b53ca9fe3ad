"""Objects, their shapes and their files, against scipy, scikit-image and geometry."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import measure

from gmmstudio.image.objects import runs, shapes, touching
from gmmstudio.image.objects.finding import find_objects, pieces_of
from gmmstudio.image.options import ImageOptions
from gmmstudio.support.task import UNWATCHED
from tests.cli.runner import run


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def objects_in(name):
    return [row for row in rows_of(name) if row["id"]]


def save(name, mask, **metadata):
    values = (200 + 2000 * mask + np.random.default_rng(0).integers(0, 99, mask.shape)).astype("u2")
    tifffile.imwrite(name, values, ome=True, photometric="minisblack", metadata=metadata)
    return values


def balls(shape, radius, *centers, spacing=1):
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.any([np.linalg.norm(places - c, axis=-1) <= radius for c in centers], axis=0)


def blobs(shape, seed, blur):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur) > 0.04


def found_in(mask, z_step=1.0, **options):
    """The numbers of the objects of a page or a stack."""
    stack = mask.reshape(-1, *mask.shape[-2:])
    slices = [pieces_of(page + np.uint8(1), UNWATCHED) for page in stack]
    pages, chosen = list(range(len(stack))), ImageOptions(by="strokes", **options)
    objects = find_objects(slices, pages, stack.shape[1:], z_step, chosen, UNWATCHED)
    owners = [objects.owners_on(z, *map(np.arange, stack.shape[1:])) for z in pages]
    return objects.ids[np.reshape(owners, mask.shape)]


def is_same_partition(one, other):
    pairs = np.unique(np.stack([one.ravel(), other.ravel()]), axis=1)
    return pairs.shape[1] == len(np.unique(one)) == len(np.unique(other))


@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (40, 50), (2, 9, 9), (7, 20, 25)])
@pytest.mark.parametrize("seed", range(3))
def test_objects_are_scipys_pieces_largest_first(shape, seed, monkeypatch):
    monkeypatch.setattr(runs, "BAND_PIXELS", 50)
    mask = np.random.default_rng(seed).random(shape) < 0.9 / 3 ** (len(shape) - 1)
    found = found_in(mask)
    assert is_same_partition(found, ndimage.label(mask, np.ones((3,) * mask.ndim))[0])
    assert (np.diff(np.bincount(found.ravel())[1:]) <= 0).all()


def test_shapes_match_scikit_image():
    mask = blobs((150, 200), 1, 3)
    values = save("a.tif", mask)
    run("segment a.tif -o out --by color -k 2 --pixel-size 0.5 --export measurements,objects")
    rows = objects_in("out/a.measurements.csv")
    regions = measure.regionprops(np.asarray(Image.open("out/a.objects.tif")), values, spacing=1)
    assert [int(row["id"]) for row in rows] == [region.label for region in regions]
    assert len(rows) > 15
    for row, region in zip(rows, regions, strict=True):
        perimeter = region.perimeter_crofton
        for title, expected in {
            "area (µm²)": region.area / 4,
            "mean intensity": region.intensity_mean,
            "perimeter (µm)": perimeter / 2,
            "major axis (µm)": region.axis_major_length / 2,
            "minor axis (µm)": region.axis_minor_length / 2,
            "circularity": min(1, 4 * np.pi * region.area / perimeter**2),
        }.items():
            assert float(row[title]) == pytest.approx(expected, abs=1e-6), title
        if region.area > 50:
            assert float(row["solidity"]) == pytest.approx(region.solidity, abs=0.04)


def test_a_disc_on_oblong_pixels_is_round():
    disc = runs.Runs.of(balls((60, 120), 50, (60, 60), spacing=(2, 1)).astype("u1"))
    disc.owner[:] = 0
    found = shapes.measure_shapes(disc, 1, 1, 2, UNWATCHED)[:3, 0]
    np.testing.assert_allclose(found, [100 * np.pi, 100, 100], rtol=0.02)


CENTERS = [(20, 20), (20, 43), (40, 31), (70, 25), (70, 46), (25, 90), (60, 100), (95, 75)]


@pytest.mark.parametrize("voxels", [10**6, 500])
def test_touching_discs_are_parted_and_lose_no_pixel(voxels, monkeypatch):
    monkeypatch.setattr(touching, "MAX_VOXELS", voxels)
    mask = balls((100, 120), 12, *CENTERS)
    mask[24:26, 89:92] = False  # a nucleolus
    assert found_in(mask).max() == 5
    found = found_in(mask, split_touching=True)
    np.testing.assert_array_equal(found > 0, mask)
    assert found.max() == len({found[y + 2, x] for y, x in CENTERS}) == 8
    np.testing.assert_allclose(np.bincount(found.ravel())[1:8], np.pi * 144, rtol=0.15)
    assert found_in(mask, split_touching=True, object_size=60).max() == 5
    assert found_in(mask, split_touching=True, exclude_border=True).max() == 7


@pytest.mark.parametrize("angle", [0, 0.1, 0.3, 0.785])
def test_rods_and_ellipses_stay_whole(angle):
    y, x = np.indices((140, 140)) - 70
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    rod = (abs(along) < 50) & (abs(across - 20) < 7)
    assert found_in(rod | (np.hypot(along / 3, across + 20) < 9), split_touching=True).max() == 2


def test_balls_that_touch_through_the_slices_are_parted():
    mask = balls((17, 40, 40), 12, (14, 18, 18), (33, 22, 22), spacing=(3, 1, 1))
    assert found_in(mask, 3).max() == 1
    found = found_in(mask, 3, split_touching=True)
    assert found.max() == len({found[4, 18, 18], found[11, 22, 22]}) == 2
    mask[1, 2, 2] = True
    assert found_in(mask, 3, split_touching=True, split_by="shape").max() == 3
    assert found_in(mask, 3, split_touching=True, split_by="brightness").max() == 2


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_a_ball_has_a_volume_and_is_another_object_at_another_time(axes):
    ball = balls((12, 40, 40), 14, (16, 20, 19), spacing=(3, 1, 1))
    sizes = {f"PhysicalSize{axis}": side for axis, side in zip("XYZ", (0.5, 0.5, 1.5), strict=True)}
    save("b.tif", np.stack([ball, ball], axes.index("T")), axes=axes, **sizes)
    run("segment b.tif -o out -k 2 --export measurements,objects,outlines --save m.gmm")
    first, second = objects_in("out/b.measurements.csv")
    assert float(first["volume (µm³)"]) == pytest.approx(4 / 3 * np.pi * 7**3, rel=0.02)
    assert float(first["area (µm²)"]) == pytest.approx(np.pi * 7**2, rel=0.03)
    center = [float(second[f"centroid {axis}"]) for axis in "zyx"]
    np.testing.assert_allclose(center, ndimage.center_of_mass(ball))
    expected = np.stack([ball, 2 * ball], axes.index("T"))
    np.testing.assert_array_equal(tifffile.imread("out/b.objects.tif"), expected)
    features = json.loads(Path("out/b.outlines.geojson").read_bytes())["features"]
    planes = [(f["geometry"]["plane"]["t"], f["geometry"]["plane"]["z"]) for f in features]
    assert planes == [(t, z) for t in (0, 1) for z in np.flatnonzero(ball.any((1, 2)))]
    run("apply m.gmm b.tif -o batch")
    _, summary = (list(row.items()) for row in rows_of("batch/summary.csv"))
    cells = {title.partition(": ")[2]: cell for title, cell in summary if title.startswith("2 ")}
    assert float(cells["objects"]) == 1
    assert float(cells["volume (µm³)"]) == pytest.approx(float(first["volume (µm³)"]))


def test_pages_in_time_stay_apart():
    save("t.tif", np.stack([balls((30, 30), 8, (15, 15))] * 3), axes="TYX")
    run("segment t.tif -o out -k 2 --export measurements,objects")
    assert tifffile.imread("out/t.objects.tif")[:, 15, 15].tolist() == [1, 2, 3]
    rows = objects_in("out/t.measurements.csv")
    assert [(row["page"], row["id"]) for row in rows] == [("1", "1"), ("2", "2"), ("3", "3")]


def test_splitting_is_kept_in_the_model_and_the_border_can_be_left_out():
    save("a.tif", balls((100, 120), 12, *CENTERS))
    save("blank.tif", np.zeros((100, 120)))
    run("segment a.tif -o out --by color -k 2 --split-touching --save m.gmm")
    run("apply m.gmm a.tif blank.tif -o new --exclude-border --export objects,outlines")
    titles = [title for title in rows_of("new/summary.csv")[0] if title.endswith("objects")]
    assert [float(row[titles[1]]) for row in rows_of("new/summary.csv")] == [7, 0]
    assert [tifffile.imread(f"new/{n}.objects.tif").max() for n in ("a", "blank")] == [7, 0]
    assert json.loads(Path("new/blank.outlines.geojson").read_bytes())["features"] == []


@pytest.mark.parametrize("blur", [0.5, 1.5])
def test_outlines_hold_exactly_their_pixels_in_the_form_that_qupath_reads(blur):
    save("a.tif", np.pad(blobs((30, 40), 2, blur), 2))
    run("segment a.tif -o out --by color -k 2 --export objects,outlines")
    numbers = tifffile.imread("out/a.objects.tif")
    collection = json.loads(Path("out/a.outlines.geojson").read_bytes())
    assert collection["type"] == "FeatureCollection"
    centers, drawn = np.argwhere(numbers >= 0)[:, ::-1] + 0.5, np.zeros(numbers.size, int)
    for feature in collection["features"]:
        properties, geometry = feature["properties"], feature["geometry"]
        assert (feature["type"], properties["objectType"]) == ("Feature", "detection")
        assert set(properties["classification"]) == {"name", "color"}
        coordinates = geometry["coordinates"]
        for polygon in [coordinates] if geometry["type"] == "Polygon" else coordinates:
            for index, ring in enumerate(polygon):
                assert ring[0] == ring[-1]
                assert len(set(map(tuple, ring))) == len(ring) - 1 >= 4
                sign = -1 if index else 1
                drawn += sign * int(properties["name"]) * measure.points_in_poly(centers, ring)
    np.testing.assert_array_equal(drawn.reshape(numbers.shape), numbers)


def test_means_are_calibrated():
    values = np.where(balls((30, 30), 8, (15, 15)), 85, -58) + 32768
    calibration = {"cf": 0, "c0": -32768, "c1": 1}
    tifffile.imwrite("c.tif", values.astype("u2"), imagej=True, metadata=calibration)
    run("segment c.tif -o out --by color -k 2 --export measurements")
    means = [float(row["mean intensity"]) for row in rows_of("out/c.measurements.csv")]
    assert sorted(means[:2]) == [-58, 85]


@pytest.mark.parametrize("options", ["--by regions", "--by color -k 2 --exclude-border"])
def test_pages_without_any_value_have_no_objects(options):
    values = np.where(blobs((3, 20, 30), 0, 1.5), np.float32(9), np.float32(1))
    values[1] = np.nan
    for axes in ("ZYX", "TYX"):
        tifffile.imwrite("n.tif", values, imagej=True, metadata={"axes": axes})
        exports = "objects,outlines,measurements"
        run(f"segment n.tif -o {axes} {options} --split-touching --export {exports}")
        numbers = tifffile.imread(f"{axes}/n.objects.tif")
        assert not numbers[1].any()
        assert numbers.max() == len(objects_in(f"{axes}/n.measurements.csv"))


def test_depths_are_exact_so_that_every_run_breaks_ties_alike():
    for side in range(20, 70):
        clump = touching.Clump(
            runs.Runs.of(balls((side, 70), side / 2, (9, 30)).view("u1")), 1, 1.0
        )
        exact = ndimage.distance_transform_edt(clump.mask).astype(np.float32)
        np.testing.assert_array_equal(clump.depths(clump.mask), exact)
