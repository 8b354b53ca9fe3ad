"""The one decoder: any common audio file as blocks of samples at the analysis rate."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from gmmstudio.speech.audio.containers import counts_its_frames, ends_early, is_big_endian_wav
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError

MAX_HOURS = 12
MAX_SECONDS = MAX_HOURS * 3600
BLOCK_SAMPLES = 1 << 16

# FFmpeg picks a format by content, and its playlist formats would open other files and addresses.
_FORMATS = "wav,w64,flac,mp3,mov,aac,ogg,matroska,aiff,nistsphere,au,caf,asf"
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
# Tags are often not UTF-8. PyAV must be told to let that pass until version 19, which always does.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# The others state no length, or a guess from the bit rate, or one that includes padding.
_EXACT_LENGTH = ("wav", "w64", "flac", "aiff", "nistsphere", "au")
# Their timestamps place the sound. A step beyond rounding and a codec's own delay is a gap.
_TIMED = ("matroska", "mov", "ogg")
_GAP_SECONDS, _VORBIS_GAP_SECONDS = 0.015, 0.3
# A stated length may exceed the sound by an encoder's padding.
_PADDING_SECONDS = 0.3
_FORM = attrgetter("format.name", "layout.name", "sample_rate")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")

# A resampler's threads end when it is collected, which would hang in a child that lacks them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=gc.collect)


class Block(NamedTuple):
    samples: Array
    """(n, channels), float32."""
    decoded: float
    """Seconds read so far. In the last block, the recording's exact length."""


def read_header(path: Path) -> tuple[int, int, float | None]:
    """The sample rate, the channels, and the seconds that it states or lets one guess."""
    with _opened(path) as container:
        codec, seconds = _track(container).codec_context, _stated_seconds(container)
        check_length(path, seconds or 0)
        return codec.sample_rate, codec.layout.nb_channels, seconds


def measure_seconds(path: Path) -> float:
    """The exact length: as stated, if the sound goes on to there, or else by decoding it all."""
    with _opened(path) as container, suppress(av.FFmpegError):
        stream, stated = _track(container), _stated_seconds(container)
        if container.format.name in _EXACT_LENGTH and stated and (tick := stream.time_base):
            container.seek(int(max(stated - 1, 0) / tick), stream=stream)
            ends = [p.pts + (p.duration or 0) for p in container.demux(stream) if p.pts is not None]
            if max(ends, default=0) * tick > stated - 1e-6 and not ends_early(path):
                return stated
    with _opened(path) as container:
        return max((decoded for _, decoded in _frames(path, container)), default=0.0)


def read_blocks(path: Path, rate: int = RATE) -> Iterator[Block]:
    with _opened(path) as container:
        layout = _track(container).codec_context.layout
        # Files joined end to end change their format midway, which takes a new resampler.
        for form, run in groupby(_frames(path, container), lambda pair: _FORM(pair[0])):
            # Plain 16-bit sound passes through, which saves building a filter and its threads.
            wanted, scale = ("s16", 2**-15) if form == ("s16", layout.name, rate) else ("flt", 1)
            resampler, decoded = av.AudioResampler(wanted, layout, rate), 0.0
            for frame, decoded in _gathered(run):
                for block in resampler.resample(frame):
                    samples = block.to_ndarray().reshape(-1, layout.nb_channels) * np.float32(scale)
                    check_samples(path, samples)
                    yield Block(samples, decoded)
            yield Block(np.empty((0, layout.nb_channels), np.float32), decoded)


def check_samples(path: Path, samples: Array) -> None:
    # Squares of larger values would overflow, and no audio format comes near them.
    if not np.abs(samples).max(initial=0) < 1e12:
        raise InputError("holds samples that are not numbers. Export it again.", path)


def check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise InputError(
            f"is longer than the limit of {MAX_HOURS} hours. Cut it into shorter files.", path
        )


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    if not path.is_file():
        raise InputError("there is no such file. Check the name.", path)
    try:
        name = f"file:{path.absolute()}"
        with av.open(name, container_options=_OPTIONS, **_ANY_TAGS) as container:
            if not container.streams.audio or _track(container).codec_context is None:
                raise InputError("holds no sound that can be read. Save it as WAV.", path)
            yield container
    except PermissionError as error:
        raise InputError("may not be read. Check its permissions.", path) from error
    except av.FFmpegError as error:
        cause = "is damaged, or not a recording" if path.stat().st_size else "is empty"
        raise InputError(f"{cause}. Save it again as WAV or FLAC.", path) from error


def _track(container: InputContainer) -> av.AudioStream:
    """The one that a player would play."""
    return max(container.streams.audio, key=lambda track: Disposition.default in track.disposition)


def _stated_seconds(container: InputContainer) -> float | None:
    stream = _track(container)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def _gathered(
    frames: Iterable[tuple[av.AudioFrame, float]],
) -> Iterator[tuple[av.AudioFrame | None, float]]:
    """A few long frames for many short ones, and then None, which drains a resampler."""
    queue, seconds = av.AudioFifo(), 0.0
    for frame, seconds in frames:
        queue.write(frame)
        if queue.samples >= BLOCK_SAMPLES:
            yield queue.read(), seconds
    if queue.samples:
        yield queue.read(), seconds
    yield None, seconds


def _frames(path: Path, container: InputContainer) -> Iterator[tuple[av.AudioFrame, float]]:
    """Each frame, with the time at its end. Where the file's clock skips, silence fills in."""
    codec, form = _track(container).codec_context, container.format.name.partition(",")[0]
    least_gap = _VORBIS_GAP_SECONDS if codec.name == "vorbis" else _GAP_SECONDS
    origin = (container.start_time or 0) / av.time_base
    rate, samples, earlier, seconds = codec.sample_rate, 0, 0.0, 0.0
    for frame in _decoded(path, container):
        if frame.sample_rate != rate:
            rate, samples, earlier = frame.sample_rate, 0, seconds
        time = frame.time if form in _TIMED and frame.pts is not None else None
        gap = 0.0 if time is None else time - origin - seconds
        if gap < -_VORBIS_GAP_SECONDS:  # the clock starts again where files were joined
            origin += gap
        check_length(path, seconds + max(gap, 0))
        for part in chain(_silence(frame, round(gap * rate) if gap > least_gap else 0), [frame]):
            samples += part.samples
            part.pts, seconds = None, earlier + samples / rate
            yield part, seconds
    if ends_early(path) or seconds < _promised_seconds(path, container):
        raise InputError(f"is cut short at {seconds:.1f} s. Use a complete copy.", path)


def _promised_seconds(path: Path, container: InputContainer) -> float:
    """The least that a whole file holds. Some lengths are only guessed from the bit rate."""
    form, stated = container.format.name, _stated_seconds(container) or 0.0
    if form in ("flac", "aiff"):
        return stated - 1e-6
    is_guessed = form in ("aac", "asf", "ogg") or (form == "mp3" and not counts_its_frames(path))
    is_the_pictures = bool(container.streams.video) and not _track(container).duration
    return 0.0 if is_guessed or is_the_pictures else stated - _PADDING_SECONDS


def _decoded(path: Path, container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = _track(container)
    codec = stream.codec_context
    decoder: Any = codec
    if codec.name.endswith("le") and is_big_endian_wav(path):  # FFmpeg overlooks that
        decoder = av.AudioCodecContext.create(codec.name.removesuffix("le") + "be", "r")
        decoder.sample_rate, decoder.layout = codec.sample_rate, codec.layout
    decoder.thread_count = 1  # files are decoded side by side instead
    seconds, damaged = 0.0, False
    for packet in container.demux(stream):
        try:
            frames = decoder.decode(packet)
        except av.InvalidDataError:
            # Tags and what follows the sound do no harm; a hole would shift every later time.
            damaged |= seconds > 0 and not bytes(packet).startswith(_TAGS)
            continue
        for frame in frames:
            if damaged:
                fault = "cut short" if ends_early(path) else "damaged"
                raise InputError(f"is {fault} at {seconds:.1f} s. Use an intact copy.", path)
            seconds += frame.samples / frame.sample_rate
            frame.time_base = stream.time_base
            yield frame


def _silence(like: av.AudioFrame, samples: int) -> Iterator[av.AudioFrame]:
    """In blocks, so that a long gap takes no memory."""
    for start in range(0, samples, BLOCK_SAMPLES):
        length = min(samples - start, BLOCK_SAMPLES)
        frame = av.AudioFrame(like.format.name, like.layout.name, length)
        frame.sample_rate, frame.time_base = like.sample_rate, like.time_base
        for plane in frame.planes:
            plane.update((b"\x80" if "u8" in like.format.name else b"\0") * plane.buffer_size)
        yield frame
