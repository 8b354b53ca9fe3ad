"""Painted classes carry over to other pictures, whatever their light, and say when they do not."""

import csv
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

import gmmstudio
from gmmstudio.cli import cli
from gmmstudio.image import assignment, familiarity
from gmmstudio.image.features import octaves
from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import ALL, Picture
from gmmstudio.image.kind import KIND
from gmmstudio.image.options import ImageOptions
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from tests.image.methods.scenes import as_input, click, discs, fit, iou, labels, noisy, segment

SIDE = 192
Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]


def clouds(seed, sigma):
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=Y.shape), (0, 0), sigma)
    return field / field.std()


def phases(seed, share=0.35):
    field = clouds(seed, 7)
    return field > np.quantile(field, 1 - share)


def grains(truth, light=1.0, offset=0, seed=0):
    return noisy(noisy(np.where(truth, 150, 70), 6, seed) * light + offset, 0)


def fibers(seed):
    """Faint dark lines, on a ground whose own shades differ by far more."""
    truth, rng = np.zeros(Y.shape, np.uint8), np.random.default_rng(seed)
    for start, end in rng.integers(0, SIDE, (9, 2, 2)).tolist():
        cv2.line(truth, start, end, 1, 2)
    return noisy(130 + 25 * clouds(seed, 20) - 25 * truth, 4, seed), truth > 0


def dots(truth, counts=(40, 40)):
    rng, marks = np.random.default_rng(0), []
    for number, count in enumerate(counts, 1):
        inside = cv2.erode(np.uint8(truth == number - 1), np.ones((3, 3)))
        marks += [click(number, x, y, 1) for y, x in rng.choice(np.argwhere(inside), count)]
    return marks


def taught(picture, truth, counts=(40, 40), **options):
    return fit(as_input(picture, *dots(truth, counts)), reach="everywhere", **options)


@pytest.fixture(scope="module")
def grain_model():
    return taught(grains(phases(0)), phases(0))


@pytest.fixture(scope="module")
def fiber_model():
    return taught(*fibers(0))


def test_faint_lines_are_found_by_their_shape(fiber_model):
    picture, truth = fibers(1)
    assert iou(labels(fiber_model, as_input(picture)) == 2, truth) > 0.75


def test_how_much_was_painted_does_not_set_the_priors():
    picture, truth = fibers(0)
    few, many = (labels(taught(picture, truth, n), as_input(picture)) for n in ((90, 25), (25, 90)))
    assert (few == 2).mean() == pytest.approx((many == 2).mean(), rel=0.15)


@pytest.mark.parametrize("share", [0.02, 0.35, 0.9])
@pytest.mark.parametrize(
    ("light", "offset"),
    [(0.3, 0), (1.5, 0), (1, 60), (0.8 + 0.4 * X, 0), (1 - 0.3 * (X**2 + Y**2), 0)],
    ids=["dim", "bright", "haze", "ramp", "vignette"],
)
def test_other_light_gives_the_same_classes(grain_model, share, light, offset):
    truth = phases(1, share)
    assert iou(labels(grain_model, as_input(grains(truth, light, offset))) == 2, truth) > 0.9


@pytest.mark.parametrize("light", [1, 0.9, 1 - 0.1 * X**2], ids=["same", "dimmer", "uneven"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_field_of_one_phase_stays_that_phase(grain_model, number, light):
    field = grains(np.full(Y.shape, number == 2), light, seed=3)
    assert (labels(grain_model, as_input(field)) == number).all()


@pytest.mark.parametrize("level", [3, 130, 250])
def test_a_frame_of_noise_has_no_lines(fiber_model, level):
    assert (labels(fiber_model, as_input(noisy(np.full(Y.shape, level), 1.5))) == 1).all()


def test_phases_that_were_painted_in_separate_pictures_stay_apart():
    fields = [grains(np.full(Y.shape, bright)) for bright in (False, True)]
    model = fit(*(as_input(f, click(n, 90, 90, 9)) for n, f in enumerate(fields, 1)))
    assert iou(labels(model, as_input(grains(phases(1)))) == 2, phases(1)) > 0.95


def test_a_fixed_scale_judges_the_values_as_they_are():
    model = taught(grains(phases(0)), phases(0), fixed_scale=True)
    assert iou(labels(model, as_input(grains(phases(1)))) == 2, phases(1)) > 0.95
    assert (labels(model, as_input(grains(phases(1), 0.5))) == 1).all()


def test_each_page_of_a_bleaching_stack_is_corrected(grain_model, tmp_path):
    pages = [grains(phases(1), light) for light in (1, 0.6, 0.25)]
    tifffile.imwrite(tmp_path / "a.tif", np.array(pages), photometric="minisblack")
    item = Input(KIND.entry.open(tmp_path / "a.tif", ImageOptions()))
    assert all(iou(page == 2, phases(1)) > 0.95 for page in labels(grain_model, item))


@pytest.mark.parametrize("kept_cells", [0, octaves.KEPT_CELLS])
def test_features_are_the_same_at_points_in_patches_and_whole(fiber_model, kept_cells, monkeypatch):
    monkeypatch.setattr(octaves, "KEPT_CELLS", kept_cells)
    recipe = fiber_model.recipe
    d = [n.endswith("nearby") for n in extractor_of(recipe).names(recipe)].index(True)
    picture = Picture(as_input(fibers(2)[0][:187, :171]).source, 0, recipe.scale)
    reader = extractor_of(recipe).reader(picture, recipe, UNWATCHED)
    whole, window = reader.on(picture.patch(ALL))[..., :d], (slice(67, 90), slice(101, 171))
    np.testing.assert_allclose(reader.on(picture.patch(*window))[..., :d], whole[window], atol=2e-3)
    positions = np.append(picture.sample_positions(200), [0, 187 * 171 - 1])
    points = reader.at(positions)[:, :d]
    # The mirror at the picture's border turns a slanted grain, where a point is measured alone.
    same = ["grain" not in name for name in extractor_of(recipe).names(recipe)[:d]]
    np.testing.assert_allclose(points[:, same], whole.reshape(-1, d)[positions][:, same], atol=2e-3)
    middle = extractor_of(recipe).at(picture, recipe, np.array([90 * 171 + 80]), UNWATCHED)
    np.testing.assert_allclose(middle[0, :d], whole[90, 80], atol=2e-3)


def spots(peaks, seed=0):
    """Blurred discs of radius 9, whose true borders lie at half of their height."""
    heights = np.zeros(Y.shape, np.float32)
    for (y, x), peak in zip(np.ndindex(4, 4), np.resize(peaks, 16), strict=True):
        cv2.circle(heights, (24 + 48 * x, 24 + 48 * y), 9, float(peak), -1)
    return noisy(10 + cv2.GaussianBlur(heights, (0, 0), 2), 1.5, seed), heights > 0


def spot_model(**options):
    marks = [click(2, 24 + 48 * x, 24, 4) for x in range(4)]
    marks += [click(1, 48 * x, 96, 6) for x in (1, 2, 3)]
    return fit(as_input(spots([60, 220])[0], *marks), reach="everywhere", **options)


def test_bright_and_dim_objects_keep_their_sizes_though_no_stroke_is_near_a_border():
    picture, truth = spots([220, 60, 60, 220, 60], seed=1)

    def worst_error(model):
        masks = labels(model, as_input(picture)) == 2, truth
        ours, true = (mask.reshape(4, 48, 4, 48).sum(axis=(1, 3)) for mask in masks)
        return np.abs(ours / true - 1).max()

    assert worst_error(spot_model()) < 0.2 < worst_error(spot_model(smoothing=0))


@pytest.mark.parametrize("kind", ["spots", "fibers"])
def test_a_mask_has_no_seams_between_tiles(kind, fiber_model, monkeypatch):
    model, picture = (spot_model(), spots([90])) if kind == "spots" else (fiber_model, fibers(3))
    whole = KIND.assign(model, [as_input(picture[0][:187, :171])], UNWATCHED)[0].confidence
    monkeypatch.setattr(assignment, "TILE_SIDE", 45)
    tiled = KIND.assign(model, [as_input(picture[0][:187, :171])], UNWATCHED)[0].confidence
    np.testing.assert_allclose(tiled, whole, atol=1e-2)


def test_the_same_strokes_give_the_same_model_to_the_last_digit(fiber_model):
    for _ in range(3):
        np.testing.assert_array_equal(taught(*fibers(0)).mixture.means, fiber_model.mixture.means)


def test_applying_a_model_to_a_new_picture_needs_no_compiler(tmp_path):
    picture, truth = fibers(0)
    marks = np.where((np.indices(truth.shape).sum(axis=0) % 9) == 0, truth + 1, 0)
    Image.fromarray(picture).save(tmp_path / "a.png")
    Image.fromarray(np.uint8(marks)).save(tmp_path / "marks.png")
    model = gmmstudio.fit(tmp_path / "a.png", reach="everywhere", strokes=tmp_path / "marks.png")
    model.save(tmp_path / "m.gmm")
    Image.fromarray(fibers(1)[0]).save(tmp_path / "b.png")
    command = [sys.executable, "-X", "importtime", "-m", "gmmstudio", "apply", "m.gmm", "b.png"]
    done = subprocess.run([*command, "-o", "out"], cwd=tmp_path, capture_output=True, check=True)
    assert b"cv2" in done.stderr
    assert b"numba" not in done.stderr


@pytest.mark.parametrize("opacity", [0, 255])
def test_a_large_picture_may_have_no_marks_or_no_pixels(
    fiber_model, opacity, monkeypatch, tmp_path
):
    monkeypatch.setattr(octaves, "KEPT_CELLS", 0)
    Image.fromarray(np.dstack([fibers(0)[0], np.full(Y.shape, opacity, np.uint8)])).save(
        path := tmp_path / "a.png"
    )
    item = Input(KIND.entry.open(path, ImageOptions()))
    features = KIND.extract([item], fiber_model.recipe.options, UNWATCHED, fiber_model.recipe)
    assert not features.marked.known.any()
    assert labels(fiber_model, item).any() == bool(opacity)


def test_a_view_too_coarse_for_the_finest_features_still_shows_the_classes(monkeypatch):
    truth = phases(0)
    picture = noisy(np.where(truth, 130, 100), 14)
    model = taught(picture, truth)
    monkeypatch.setattr(octaves, "KEPT_CELLS", 0)
    page = KIND.assign(model, [as_input(picture)], UNWATCHED)[0].page(0)
    assert iou(page.labels_on(page.picture.at((48, 48))) == 2, truth[2::4, 2::4]) > 0.85
    assert np.isfinite(page.log_density(page.picture.at((48, 48)))).all()


def test_a_painted_fit_has_a_rising_curve():
    picture, truth = fibers(0)
    options = ImageOptions(reach="everywhere")
    features = KIND.extract([as_input(picture, *dots(truth))], options, UNWATCHED)
    curve = KIND.fit(features, Settings(options=options), UNWATCHED).fit.trace.log_likelihoods
    assert curve[-1] > curve[0]
    assert (np.diff(curve) > -1e-4).all()


def test_another_specimen_is_unfamiliar_and_a_dimmer_picture_is_not(fiber_model):
    def figure(picture):
        return familiarity.familiarity_of(
            KIND.assign(fiber_model, [as_input(picture)], UNWATCHED)[0]
        )

    other = noisy(120 + 40 * np.sin(60 * X) * np.sin(60 * Y))
    assert figure(other) < familiarity.UNFAMILIAR < figure(fibers(1)[0] // 2)


def test_the_summary_of_a_folder_points_out_the_unfamiliar_picture(tmp_path):
    (tmp_path / "in").mkdir()
    for name, picture in {"like": grains(phases(1)), "odd": noisy(230 + 0 * X)}.items():
        Image.fromarray(picture).save(tmp_path / "in" / f"{name}.png")
    gmmstudio.fit(grains(phases(0)), kind="image", by="color", k=2).save(tmp_path / "m.gmm")
    paths = [str(tmp_path / name) for name in ("m.gmm", "in", "out")]
    assert CliRunner().invoke(cli, ["apply", *paths[:2], "-o", paths[2]]).exit_code == 0
    with (tmp_path / "out" / "summary.csv").open(encoding="utf-8-sig") as file:
        like, odd = csv.DictReader(file)
    assert float(odd["familiarity"]) < 0.5 < float(like["familiarity"])
    assert ["unlike" in row["message"] for row in (like, odd)] == [False, True]


@pytest.mark.parametrize(("ground", "spot"), [(10, 90), (220, 120)])
def test_many_small_objects_open_as_objects_on_a_background(ground, spot):
    truth = np.zeros((400, 400), np.uint8)
    for y, x in np.ndindex(12, 12):
        cv2.circle(truth, (20 + 32 * x, 20 + 32 * y), 5 + (x + y) % 3, 1, -1)
    picture = noisy(cv2.GaussianBlur(np.where(truth, spot, ground).astype("f"), (0, 0), 1), 3)
    assert iou(segment(picture) == 2, truth > 0) > 0.9
    assert fit(as_input(picture), by="regions").recipe.options.by == "regions"


@pytest.mark.parametrize("picture", [discs()[0], noisy(np.full((300, 300), 99))])
def test_other_pictures_still_open_as_regions(picture):
    assert fit(as_input(picture)).recipe.options.by == "regions"


def stains(path, names):
    planes = {"DAPI": grains(phases(0)), "GFP": grains(phases(1)), "488": grains(phases(2))}
    metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
    tifffile.imwrite(path, np.array([planes[name] for name in names]), ome=True, metadata=metadata)
    return path


def by_channels(path, channels):
    return gmmstudio.fit(path, by="color", k=2, channels=channels)


def agrees(found, truth):
    return max(iou(found == number, truth) for number in (1, 2)) > 0.98


@pytest.mark.parametrize(("channel", "seed"), [("gfp", 1), ("1", 0), (2, 1), ("488", 2)])
def test_a_channel_is_chosen_by_name_or_number(tmp_path, channel, seed):
    path = stains(tmp_path / "a.ome.tif", ["DAPI", "GFP", "488"])
    assert agrees(by_channels(path, [channel]).label(path).labels, phases(seed))


@pytest.mark.parametrize("channels", [["GFP"], []])
def test_channels_are_found_by_name_in_a_file_with_another_order(tmp_path, channels):
    first = stains(tmp_path / "a.ome.tif", ["DAPI", "GFP"])
    second = stains(tmp_path / "b.ome.tif", ["GFP", "DAPI"])
    model = by_channels(first, channels)
    np.testing.assert_array_equal(model.label(second).labels, model.label(first).labels)


def test_a_missing_channel_is_refused_with_those_that_there_are(tmp_path):
    model = by_channels(stains(tmp_path / "a.ome.tif", ["DAPI", "GFP"]), ["GFP"])
    with pytest.raises(InputError, match=r"no channel 'GFP'.*1 \(DAPI\), 2 \(488\)"):
        model.label(stains(tmp_path / "b.ome.tif", ["DAPI", "488"]))


def test_one_channel_of_a_color_picture_is_used_alone():
    picture = np.dstack([grains(phases(seed)) for seed in range(3)])
    assert agrees(segment(picture, by="color", k=2, channels=("blue",)), phases(2))
