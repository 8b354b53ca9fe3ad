"""Weights are fetched only on request, and used only when they are whole."""

import socket
from pathlib import Path

import pytest
from click.testing import CliRunner
from huggingface_hub import constants

from gmmstudio.cli import cli
from gmmstudio.encoders import download, weights
from gmmstudio.support.errors import Cancelled, InputError
from gmmstudio.support.task import UNWATCHED, Task


def cached_files():
    files = Path(constants.HF_HUB_CACHE).glob("models--*/**/*")
    return [path for path in files if path.is_file() and path.stat().st_size > 1000]


def flipped(contents):
    return contents[:-1] + bytes([contents[-1] ^ 1])


def test_loading_never_fetches_and_says_how_to(hub):
    with pytest.raises(weights.MissingWeights, match="gmmstudio download speech"):
        weights.WHISPER.load()
    assert not hub.requests


def test_the_command_fetches_once_and_sends_no_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    for _ in range(2):
        result = CliRunner().invoke(cli, ["download", "image"], catch_exceptions=False)
        kept = [Path(line).read_bytes() for line in result.stdout.splitlines()]
        assert kept == [hub.files[weights.DINOV2], hub.files[weights.SAM]]
    assert [method for method, *_ in hub.requests].count("GET") == 2
    assert len({path for _, path, _ in hub.requests}) == 2
    assert not any("Authorization" in headers for *_, headers in hub.requests)
    assert weights.DINOV2.load()["layernorm.bias"].shape == (128,)


def test_progress_rises_and_a_cancelled_download_leaves_nothing(hub):
    fractions = []

    def watch(fraction, message):
        fractions.append(fraction)
        if fraction > 0:
            task.cancel()

    task = Task(watch)
    with pytest.raises(Cancelled):
        download.download(weights.WHISPER, task)
    assert 0 == fractions[0] < fractions[-1] < 1
    assert not cached_files()


def test_the_draft_of_a_killed_download_is_deleted(hub):
    blobs = weights.DINOV2.cached().parents[2] / "blobs"
    blobs.mkdir(parents=True)
    (draft := blobs / f"{weights.DINOV2.sha256}.0123abcd.incomplete").write_bytes(b"half")
    download.download(weights.DINOV2, UNWATCHED)
    assert not draft.exists()


def test_a_download_that_arrives_damaged_is_deleted(hub):
    sound = hub.files[weights.DINOV2]
    hub.files[weights.DINOV2] = flipped(sound)
    with pytest.raises(InputError, match="arrived damaged"):
        download.download(weights.DINOV2, UNWATCHED)
    assert not cached_files()
    hub.files[weights.DINOV2] = sound
    download.download(weights.DINOV2, UNWATCHED)
    assert weights.DINOV2.load()


def test_a_copy_that_was_damaged_later_is_refused_and_can_be_replaced(hub):
    download.download(weights.DINOV2, UNWATCHED)
    weights.DINOV2.cached().write_bytes(flipped(hub.files[weights.DINOV2]))
    with pytest.raises(weights.MissingWeights, match="is damaged"):
        weights.DINOV2.load()
    download.download(weights.DINOV2, UNWATCHED)
    assert weights.DINOV2.load()


def test_a_hub_that_cannot_be_reached_is_told_in_words(hub, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        result = CliRunner().invoke(cli, ["download", "speech"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "could not be downloaded" in result.output
    assert "GMMSTUDIO_WEIGHTS" in result.output


def test_a_named_folder_needs_no_network(hub, tiny_weights, monkeypatch):
    for folder in (tiny_weights, tiny_weights / weights.DINOV2.name):
        monkeypatch.setenv("GMMSTUDIO_WEIGHTS", str(folder))
        download.download_for_fit(weights.DINOV2, UNWATCHED)
        assert weights.DINOV2.load()
    assert not hub.requests
    assert weights.WHISPER.path() is None  # the one network's file is not taken for the other's


def test_a_users_damaged_file_is_refused_and_left_alone(tiny_weights):
    path = weights.WHISPER.path()
    path.write_bytes(half := path.read_bytes()[:5000])
    download.download_for_fit(weights.WHISPER, UNWATCHED)
    with pytest.raises(weights.MissingWeights, match="is damaged"):
        weights.WHISPER.load()
    assert path.read_bytes() == half
