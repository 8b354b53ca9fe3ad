"""Play a stretch of sound through QtMultimedia, or say why that cannot be done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QIODevice, QObject, QTimer, Signal, qInstallMessageHandler

from gmmstudio.speech.audio.sound import Sound
from gmmstudio.speech.options import RATE
from gmmstudio.state.jobs import Jobs, Purpose

if TYPE_CHECKING:
    from PySide6.QtMultimedia import QAudioSink

multimedia = partial(import_module, "PySide6.QtMultimedia")

SET_UP = Purpose(outlives_work=True)
TICK_MILLISECONDS = 16
BUFFER_SECONDS = 0.25
SAMPLE_BYTES = 2
STARTING = "Playback is starting up."
NO_DEVICE = "Playback is off: no audio output device was found."


@contextmanager
def _loading_libraries() -> Iterator[None]:
    """Qt logs while it holds the system's lock on libraries. A handler in Python would wait there
    for the GIL, and a thread that has the GIL may be waiting for that lock."""
    handler = qInstallMessageHandler(None)
    try:
        yield
    finally:
        qInstallMessageHandler(handler)


def load_backend() -> str:
    """Why QtMultimedia is unusable, or "". Slow, so call it off the GUI thread."""
    try:
        with _loading_libraries():
            multimedia()
    except ImportError as error:
        return f"Playback is off: Qt's audio library did not load ({error})."
    return ""


def watch_devices(parent: QObject, on_change: Callable[[], None]) -> None:
    with _loading_libraries():  # the first use loads the backend's plugins
        multimedia().QMediaDevices(parent).audioOutputsChanged.connect(on_change)


def open_sink(parent: QObject, rate: int = RATE) -> "QAudioSink | None":
    """On the default output, which may have changed since the last time."""
    qt = multimedia()
    device = qt.QMediaDevices.defaultAudioOutput()
    if device.isNull():
        return None
    form = qt.QAudioFormat()
    form.setSampleRate(rate)
    form.setChannelCount(1)
    form.setSampleFormat(qt.QAudioFormat.SampleFormat.Int16)
    sink: QAudioSink = qt.QAudioSink(device, form, parent)
    return sink


class Player(QObject):
    """Feeds the device a little at a time, so that an hour starts as promptly as a phone."""

    moved = Signal(float)
    """The second of the sound that is being heard."""
    changed = Signal()
    """It started or stopped, or `problem` changed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.problem = STARTING
        self.sound: Sound | None = None
        """What is playing."""
        self._sink: QAudioSink | None = None
        self._output: QIODevice | None = None
        self._first = self._next = self._last = 0
        self._timer = QTimer(self, interval=TICK_MILLISECONDS)
        self._timer.timeout.connect(self._feed)

    def set_up(self, jobs: Jobs) -> None:
        """Load QtMultimedia, unless that has been done, and from then on follow the devices."""

        def loaded(problem: str) -> None:
            self.problem = problem
            if not problem:
                watch_devices(self, self._look_for_device)
                self._look_for_device()
            self.changed.emit()

        if self.problem == STARTING and not jobs.job(SET_UP):
            jobs.run(SET_UP, lambda _: load_backend(), loaded)

    def play(self, sound: Sound, start: float, end: float) -> None:
        self.stop()
        self._sink = None if self.problem else open_sink(self, sound.rate // sound.slowdown)
        if self._sink is None:
            return
        self._sink.setBufferSize(round(BUFFER_SECONDS * RATE) * SAMPLE_BYTES)
        self._output = self._sink.start()
        if self._output is None:
            self.stop()
            self.problem = "Playback is off: the audio device would not open."
        else:
            self.sound = sound
            self._first = self._next = max(round(start * sound.rate), 0)
            self._last = min(round(end * sound.rate), len(sound.samples))
            self._timer.start()
            self._feed()
        self.changed.emit()

    def stop(self) -> None:
        self._timer.stop()
        if self._sink is not None:
            self._sink.reset()
            self._sink.deleteLater()
            self._sink = self._output = self.sound = None
            self.changed.emit()

    def _look_for_device(self) -> None:
        self.stop()
        sink = open_sink(self)
        self.problem = NO_DEVICE if sink is None else ""
        if sink is not None:
            sink.deleteLater()
        self.changed.emit()

    def _feed(self) -> None:
        sink, output, sound = self._sink, self._output, self.sound
        if sink is None or output is None or sound is None:
            return
        # Zeros follow the sound, and push its end through the device's own buffers.
        room = sink.bytesFree() // SAMPLE_BYTES
        data = sound.pcm(self._next, min(self._next + room, self._last))
        written = output.write(data.ljust(room * SAMPLE_BYTES, b"\0"))
        self._next += max(written, 0) // SAMPLE_BYTES
        heard = self._first / sound.rate + sink.processedUSecs() / 1e6 / sound.slowdown
        self.moved.emit(min(heard, self._last / sound.rate))
        if written < 0 or heard > self._last / sound.rate + BUFFER_SECONDS / 2:
            self.stop()
