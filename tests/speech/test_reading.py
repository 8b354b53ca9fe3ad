import subprocess
import sys

import numpy as np
import pytest

from gmmstudio.speech.audio import decoding
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.support.errors import InputError
from tests.speech.synthesis import RATE, save, utterance

SPEECH = utterance(count=12)[0]


def heard(path, channel="mix"):
    return np.concatenate([block.samples for block in Recording.open(path).read(channel)])


@pytest.mark.parametrize(
    ("name", "codec", "rate", "slack"),
    [
        ("a.wav", "pcm_s16le", 16_000, 0),
        ("größe 音声.WAV", "pcm_s24le", 48_000, 0),
        ("a.wav", "pcm_u8", 16_000, 0),
        ("a.wav", "pcm_mulaw", 8_000, 0),
        ("a.aiff", "pcm_s16be", 16_000, 0),
        ("a.flac", "flac", 44_100, 1e-4),
        ("a.mp3", "mp3", 44_100, 0.06),
        ("a.m4a", "aac", 44_100, 0.06),
        ("a.webm", "libopus", 48_000, 0.03),
    ],
)
def test_each_format_gives_the_same_sound(tmp_path, name, codec, rate, slack):
    path = save(tmp_path / name, SPEECH, rate, codec)
    facts = Recording.open(path).describe()
    duration = pytest.approx(len(SPEECH) / RATE, abs=slack)
    assert facts == {"duration": duration, "sample_rate": rate, "channels": 1}
    assert np.corrcoef(heard(path)[: len(SPEECH), 0], SPEECH)[0, 1] > 0.9


def test_sphere_is_known_by_its_content(tmp_path):
    fields = f"channel_count -i 1\nsample_count -i {len(SPEECH)}\nsample_rate -i 16000\n"
    fields += "sample_n_bytes -i 2\nsample_byte_format -s2 01\nend_head\n"
    header = f"NIST_1A\n   1024\n{fields}".encode().ljust(1024)
    (path := tmp_path / "SA1.WAV").write_bytes(header + (SPEECH * 32768).astype("<i2").tobytes())
    np.testing.assert_allclose(heard(path)[:, 0], SPEECH, atol=1e-4)


def test_an_mp3_without_a_length_header_and_with_a_tag_is_read_to_its_end(tmp_path):
    path = save(tmp_path / "a.mp3", SPEECH, 44_100, "mp3", options={"write_xing": "0"})
    path.write_bytes(path.read_bytes() + b"APETAGEX" + bytes(500))
    assert Recording.open(path).duration == pytest.approx(len(SPEECH) / RATE, abs=0.08)


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, -1), (-0.3, 1)])
def test_mixing_never_cancels_the_speech(tmp_path, gains):
    mixed = heard(save(tmp_path / "a.wav", np.outer(SPEECH, gains)))[:, 0]
    np.testing.assert_allclose(np.abs(mixed), np.abs(SPEECH) * np.abs(gains).mean(), atol=1e-6)


def test_channels_are_read_alone_or_side_by_side(tmp_path):
    both = np.column_stack([SPEECH, SPEECH[::-1]]).astype(np.float32)
    path = save(tmp_path / "a.wav", both)
    np.testing.assert_array_equal(heard(path, "each"), both)
    np.testing.assert_array_equal(heard(path, 2), both[:, 1:])
    with pytest.raises(InputError, match="no channel 3"):
        heard(path, 3)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nother.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_does_not_open_the_files_that_it_names(tmp_path, playlist):
    save(tmp_path / "other.wav", SPEECH, codec="pcm_s16le")
    (path := tmp_path / "list.wav").write_text(playlist)
    with pytest.raises(InputError, match="not a recording"):
        Recording.open(path)


def test_tags_in_any_encoding_do_no_harm(tmp_path):
    path = save(tmp_path / "a.wav", SPEECH)
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Jörg".encode("cp1252"), 1))
    assert b"J\xf6rg" in path.read_bytes()
    assert len(heard(path)) == len(SPEECH)


def test_a_name_with_a_colon_is_a_file(tmp_path, monkeypatch):
    path = save(tmp_path / "concat:12.wav", SPEECH)
    monkeypatch.chdir(tmp_path)
    assert len(heard(path.relative_to(tmp_path))) == len(SPEECH)


def test_a_cut_flac_and_samples_that_are_not_numbers_are_refused(tmp_path):
    path = save(tmp_path / "a.flac", SPEECH, codec="flac")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"a\.flac: is cut short"):
        heard(path)
    with pytest.raises(InputError, match="not numbers"):
        heard(save(tmp_path / "b.wav", np.append(SPEECH, np.nan)))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.m4a", "aac")]
)
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, name, codec):
    path = save(tmp_path / name, SPEECH[:8000], codec=codec)
    whole, rng, messages = path.read_bytes(), np.random.default_rng(0), []
    for trial in range(40):
        data = bytearray(whole[: rng.integers(len(whole))] if trial % 4 == 0 else whole)
        for position in rng.integers(-600, 60, 6):
            data[position : position + 1] = rng.bytes(1)
        path.write_bytes(data)
        try:
            list(Recording.open(path).read("mix"))
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith(f"{path}: ") for message in messages)


def test_a_recording_past_the_limit_is_refused_on_opening(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="longer than the limit"):
        Recording.open(save(tmp_path / "a.wav", SPEECH))


def test_describing_a_recording_loads_no_heavy_library(tmp_path):
    script = (
        "import sys, pathlib; from gmmstudio.speech.entry import ENTRY;"
        "ENTRY.open(pathlib.Path(sys.argv[1]), ENTRY.default_options()).describe();"
        "print({'librosa', 'numba', 'scipy', 'praatio'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save(tmp_path / "a.wav", SPEECH)]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_decoding_loses_no_references_to_none(tmp_path):
    # Before Python 3.12 the window aborts once they run out. Other tests' threads would add noise.
    script = """
import gc, pathlib, sys
from gmmstudio.speech.audio.decoding import read_blocks
for _ in range(20):
    list(read_blocks(pathlib.Path(sys.argv[1])))
    gc.collect()
    print(sys.getrefcount(None))
"""
    command = [sys.executable, "-c", script, save(tmp_path / "a.wav", SPEECH)]
    counts = [int(count) for count in subprocess.check_output(command).split()]
    assert counts[-1] >= counts[1]
