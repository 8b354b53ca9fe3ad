import time

import pytest
from PySide6.QtCore import QObject

from gmmstudio.ui.speech import player
from tests.speech.synthesis import PHONES, RATE, save_labelled


class Loudspeaker(QObject):
    """Stands in for the audio device: keeps what it is sent, and plays ten times too fast."""

    def __init__(self, parent, heard):
        super().__init__(parent)
        self._heard = heard

    def setBufferSize(self, size):
        self._size = size

    def start(self):
        self._heard.clear()
        self._began = time.monotonic()
        return self

    def write(self, data):
        self._heard += data
        return len(data)

    def processedUSecs(self):
        return 1e6 * min(10 * (time.monotonic() - self._began), len(self._heard) / 2 / RATE)

    def bytesFree(self):
        return self._size - len(self._heard) + round(self.processedUSecs() / 1e6 * RATE) * 2

    def reset(self):
        pass


@pytest.fixture
def heard(monkeypatch):
    data = bytearray()
    monkeypatch.setattr(player, "load_backend", lambda: "")
    monkeypatch.setattr(player, "watch_devices", lambda parent, on_change: None)
    monkeypatch.setattr(player, "open_sink", lambda parent, rate=RATE: Loudspeaker(parent, data))
    return data


@pytest.fixture
def speech(studio, heard, tmp_path):
    for seed in range(2):
        save_labelled(tmp_path / "speech" / f"{seed}.wav", seed)
    studio.open(tmp_path / "speech")
    studio.controller.set_setting("k", len(PHONES))
    studio.settle()
    return studio
