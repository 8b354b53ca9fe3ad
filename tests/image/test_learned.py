"""Regions and textures on learned features, with a tiny network in DINOv2's place."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

import gmmstudio
from gmmstudio.cli import cli
from gmmstudio.encoders import dinov2, weights
from gmmstudio.image.features import patch_embeddings
from gmmstudio.image.kind import KIND
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.training import training_pictures
from gmmstudio.model.kind import Input
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED


@pytest.fixture(autouse=True)
def _few_patches(monkeypatch):
    monkeypatch.setattr(patch_embeddings, "PATCHES", 96)


def halves(edge=60):
    pixels = np.full((80, 120, 3), (200, 60, 50), float)
    pixels[:, edge:] = (40, 90, 210)
    return (pixels + np.random.default_rng(0).normal(0, 4, pixels.shape)).astype(np.uint8)


def is_parted_at(labels, edge):
    return ((labels == labels[0, 0]) == (np.arange(120) < edge)).mean() > 0.98


def regions_of(pixels, folder, k=None, **options):
    path = folder / "picture.tif"
    if pixels.dtype == np.uint8:
        Image.fromarray(pixels).save(path)
    else:
        tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig")
    return gmmstudio.fit(path, k, **options).label(path).labels


def run(*words):
    return CliRunner().invoke(cli, [*map(str, words)], catch_exceptions=False)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(halves()).save(tmp_path / "flag.png")
    return tmp_path / "flag.png"


def test_only_asking_for_learned_features_fetches(hub, photo, tmp_path):
    assert run("segment", photo, "-o", tmp_path / "classic").exit_code == 0
    assert not hub.requests
    saved = tmp_path / "flag.gmm"
    run("segment", photo, "-o", tmp_path / "out", "--features", "learned", "--save", saved)
    assert is_parted_at(np.array(Image.open(tmp_path / "out" / "flag.mask.png")), 60)

    weights.DINOV2.cached().unlink()
    dinov2.pretrained.cache_clear()
    hub.requests.clear()
    result = run("apply", saved, photo, "-o", tmp_path / "again")
    assert result.exit_code == 1
    assert "gmmstudio download image" in result.output
    assert run("info", saved).exit_code == 0
    assert not hub.requests


@pytest.mark.parametrize("by", ["regions", "texture"])
def test_a_saved_model_labels_another_picture(tiny_weights, photo, tmp_path, by):
    gmmstudio.fit(photo, 2, by=by, features="learned").save(tmp_path / "flag.gmm")
    assert is_parted_at(gmmstudio.load(tmp_path / "flag.gmm").label(halves(30)).labels, 30)


def test_a_model_of_other_weights_is_refused(tiny_weights, photo, tmp_path, monkeypatch):
    gmmstudio.fit(photo, 2, features="learned").save(tmp_path / "flag.gmm")
    used = weights.DINOV2.sha256
    monkeypatch.setattr(weights, "DINOV2", replace(weights.DINOV2, sha256="0" * 64))
    with pytest.raises(InputError, match=f"other pretrained weights.*{used}"):
        gmmstudio.load(tmp_path / "flag.gmm")


def test_regions_follow_the_network_where_color_misleads(tiny_weights, tmp_path, monkeypatch):
    """Of three stripes, the two that differ most in color are one thing to the network."""
    stripes = np.array([(230, 230, 230), (90, 90, 90), (60, 60, 60)], np.uint8)
    pixels = np.tile(stripes.repeat(40, axis=0), (80, 1, 1))
    assert is_parted_at(regions_of(pixels, tmp_path, 2), 40)
    things = np.tile(np.eye(128, dtype=np.float32)[[0] * 8 + [1] * 4], (8, 1, 1))
    monkeypatch.setattr(dinov2.Dinov2, "encode", lambda *_: things)
    assert is_parted_at(regions_of(pixels, tmp_path, 2, features="learned"), 80)


def test_a_picture_is_encoded_once_whoever_asks(tiny_weights, monkeypatch):
    calls, encode = [], dinov2.Dinov2.encode
    monkeypatch.setattr(dinov2.Dinov2, "encode", lambda *a: calls.append(1) or encode(*a))
    inputs = [Input(KIND.from_array(halves(), ImageOptions()))]
    picture = training_pictures(inputs, ImageOptions(), UNWATCHED, None)[0][0]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: patch_embeddings.patches_of(picture, UNWATCHED), range(3)))
    KIND.extract(inputs, ImageOptions(by="texture", features="learned"), UNWATCHED)
    assert len(calls) == 1


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((1, 1, 3), np.uint8),
        np.full((40, 40), 7, np.uint8),
        np.tile(halves()[:2], (1, 30, 1)),
        halves()[..., 0].astype(np.uint16) * 200,
        np.dstack([halves(), halves()]).astype(np.float32),
        np.dstack([halves(), np.tri(80, 120, dtype=np.uint8) * 255]),
    ],
    ids=["one pixel", "flat", "strip", "16-bit gray", "six channels", "transparent"],
)
def test_any_picture_gets_regions(tiny_weights, tmp_path, pixels):
    labels = regions_of(pixels, tmp_path, features="learned")
    assert labels.shape == pixels.shape[:2]
    assert labels[-1, 0] > 0
