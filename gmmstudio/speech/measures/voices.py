"""Find each speaker's formant ceiling and pitch range, and measure them within those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.audio.sound import Sound, load_sound
from gmmstudio.speech.features.levels import LOUD_PERCENTILE
from gmmstudio.speech.features.spectra import strided
from gmmstudio.speech.labels.references import SUFFIXES
from gmmstudio.speech.labels.transcripts import Talker, channels_of, labelled_talkers, talkers_of
from gmmstudio.speech.measures.acoustics import (
    Measures,
    VoiceRange,
    formants,
    intensity,
    measure,
    pitch,
)
from gmmstudio.speech.options import RATE, SpeechOptions
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.checksums import stamp_of
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

CEILINGS = range(4500, RATE // 2 + 1, 500)  # Hz: from a long man's vocal tract to a child's
USUAL = VoiceRange(5500, 75, 600)  # Praat's, for a speaker in whom no voice is found
WIDEST_PITCH = (50, 1000)  # Hz
# Of the first and the third quartile of a speaker's pitch. The floor excludes the octave below.
FLOOR_RATIO, CEILING_RATIO = 0.6, 2.5
SAMPLED_FILES, SAMPLED_TIMES = 6, 180  # of one speaker
SAMPLE_STEP = 0.04  # seconds, at the least
PRIOR = 10  # frames' worth of pull toward the usual ceiling, for a speaker of a word or two
LOUD_DB = 14  # below the loudest tenth of the voiced frames: vowels, and no other's bleed


@dataclass(frozen=True)
class Meter:
    """Measures one recording. `siblings` are all the recordings of its speakers."""

    recording: Recording
    siblings: Sequence[Recording]
    options: SpeechOptions
    sounds: dict[int, Sound] = field(default_factory=dict)
    """Those that have been read, by channel."""

    @cached_property
    def talkers(self) -> list[Talker]:
        return _talkers(self.recording, self.options)

    def range_of(self, name: str, channel: int, task: Task) -> VoiceRange:
        return _range_of(self.siblings, name, channel, self.options, task.quiet())

    def sound_of(self, channel: int, task: Task) -> Sound:
        if channel not in self.sounds:
            reading = self.options.channel
            self.sounds[channel] = load_sound(self.recording, reading, channel, task.quiet())
        return self.sounds[channel]

    def measure_channel(self, channel: int, times: Floats, task: Task) -> Measures:
        """Each time is measured as the speech of whoever speaks nearest to it."""
        own = [each for each in self.talkers if each.channel == channel] or [Talker("", channel)]
        nearest = np.argmin([_distances(each, times) for each in own], axis=0)
        table = np.empty((len(Measures._fields), len(times)))
        for index, (talker, step) in enumerate(task.each(own)):
            sound, voice = self.sound_of(channel, step), self.range_of(talker.name, channel, step)
            table[:, nearest == index] = measure(sound, times[nearest == index], voice, step)
        return Measures(*table)


def _talkers(recording: Recording, options: SpeechOptions) -> list[Talker]:
    try:
        return labelled_talkers(recording, options) or talkers_of(recording, options)
    except InputError:  # labels that cannot be read are reported where they are needed
        return channels_of(recording, options)


def _distances(talker: Talker, times: Floats) -> Floats:
    edges = np.array([each[:2] for each in talker.utterances] or [(0, np.inf)]).ravel()
    after = np.searchsorted(edges, times)
    gaps = np.abs(edges.take([after - 1, after], mode="clip") - times).min(axis=0)
    return np.where(after % 2, 0, gaps)


def _key(
    siblings: Sequence[Recording], name: str, channel: int, options: SpeechOptions, _: Task
) -> object:
    """The labels are part of it, since they say when the speaker speaks."""
    paths = (siblings[index].path for index in strided(len(siblings), SAMPLED_FILES))
    labels = (file for path in paths for file in map(path.with_suffix, SUFFIXES) if file.is_file())
    return (*(each.key for each in siblings), *map(stamp_of, labels), name, channel, options)


@cached(LRUCache(256), key=_key, condition=Condition())
def _range_of(
    siblings: Sequence[Recording], name: str, channel: int, options: SpeechOptions, task: Task
) -> VoiceRange:
    """The ceiling is the one at which F1 to F3 are sharpest: at a wrong one, a broad resonance
    either joins two formants or stands between them."""
    own = ((recording, each) for recording in siblings for each in _talkers(recording, options))
    heard = [(recording, talker) for recording, talker in own if talker[:2] == (name, channel)]
    heard = [heard[index] for index in strided(len(heard), SAMPLED_FILES)]
    pitches, widths = [np.empty(0)], [np.empty((len(CEILINGS), 0))]
    for recording, talker in heard:
        try:
            sound = load_sound(recording, options.channel, channel, task)
        except InputError:  # it is reported where it is labelled
            continue
        times, hertz = _vowel_like(sound, talker, SAMPLED_TIMES // len(heard), task)
        pitches.append(hertz)
        if options.formant_ceiling is None:
            widths.append(np.max([formants(sound, times, c, task)[1] for c in CEILINGS], axis=2))
    ceiling, *span = USUAL
    if len(hertz := np.concatenate(pitches)):
        span = [*np.percentile(hertz, [25, 75]) * (FLOOR_RATIO, CEILING_RATIO)]
    if (table := np.hstack(widths)).size:
        costs = np.log1p(np.nan_to_num(table, nan=ceiling)).sum(axis=1)
        ceiling = CEILINGS[np.argmin(costs + PRIOR * np.abs(np.log(np.divide(CEILINGS, ceiling))))]
    return VoiceRange(options.formant_ceiling or int(ceiling), *(options.pitch_limits or span))


def _vowel_like(sound: Sound, talker: Talker, count: int, task: Task) -> tuple[Floats, Floats]:
    """The loud and voiced ones among `count` even times in the talker's speech, and their pitch."""
    spans = np.array([each[:2] for each in talker.utterances] or [(0, sound.duration)])
    passed = np.cumsum(np.diff(spans))
    count = min(count, math.ceil(passed[-1] / SAMPLE_STEP))
    places = (np.arange(count) + 0.5) * passed[-1] / max(count, 1)
    times = places + (spans[:, 1] - passed)[np.searchsorted(passed, places)]
    hertz = pitch(sound, times, *WIDEST_PITCH, task)
    is_kept = loudest_of(np.isfinite(hertz), intensity(sound, times, task))
    return times[is_kept], hertz[is_kept]


def loudest_of(chosen: Array, levels: Floats) -> Array:
    """Which of the `chosen` are nearly as loud as their loudest tenth."""
    least = np.percentile(levels[chosen], LOUD_PERCENTILE) - LOUD_DB if chosen.any() else np.inf
    return np.asarray(chosen & (levels > least))
