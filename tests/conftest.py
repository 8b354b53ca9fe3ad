"""Learned features without the network or the real weights."""

import os
from threading import Event, Thread

import pytest

# No test may pass only because this computer has the real weights.
os.environ.update(HF_HUB_CACHE=os.devnull, GMMSTUDIO_WEIGHTS="")


@pytest.fixture
def hub(monkeypatch, tmp_path_factory):
    """Tiny networks take the place of the real ones. A local server has them; the cache is bare."""
    from huggingface_hub import constants

    from gmmstudio.encoders import dinov2, download, sam, weights, whisper
    from tests.encoders import tiny
    from tests.encoders.hub import Hub

    server = Hub()
    for name, tensors in tiny.NETWORKS.items():
        contents, pinned = tiny.pinned(getattr(weights, name), tensors())
        server.files[pinned] = contents
        monkeypatch.setattr(weights, name, pinned)
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(download, "asks_first", Event())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(weights.FOLDER_VARIABLE, "")  # the window sets it, and this undoes that
    thread = Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    yield server
    server.shutdown()
    thread.join()
    server.server_close()
    for network in (dinov2, sam, whisper):
        network.pretrained.cache_clear()


@pytest.fixture
def flat_sam(tiny_weights, monkeypatch):
    """A stand-in that outlines areas of one gray takes SAM's place."""
    from gmmstudio.encoders import sam
    from tests.encoders.flat_sam import FlatSam

    network = FlatSam()
    monkeypatch.setattr(sam.Sam, "encode", network.encode)
    monkeypatch.setattr(sam.Sam, "decode", network.decode)
    return network


@pytest.fixture
def tiny_weights(hub, monkeypatch, tmp_path_factory):
    """The tiny networks are in a folder that the user has named."""
    folder = tmp_path_factory.mktemp("weights")
    for weights, contents in hub.files.items():
        (folder / weights.name).mkdir()
        (folder / weights.name / "model.safetensors").write_bytes(contents)
    monkeypatch.setenv("GMMSTUDIO_WEIGHTS", str(folder))
    return folder
