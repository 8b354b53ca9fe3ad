"""The table of vowels: a row for each, from reference labels where a recording has them."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from gmmstudio.speech.audio.sound import Example
from gmmstudio.speech.labels.phones import PAUSE_LABEL, spoken
from gmmstudio.speech.labels.sound_classes import vowels_among
from gmmstudio.speech.labels.tiers import SHORTEST_INTERVAL, TIME_DECIMALS, Annotation, Tier, tidy
from gmmstudio.speech.labels.transcripts import Talker, labelled_talkers, reference_words
from gmmstudio.speech.measures.acoustics import Measures, formants, measure
from gmmstudio.speech.measures.voices import Meter, loudest_of
from gmmstudio.speech.options import RATE, ROUNDING
from gmmstudio.speech.units.assignment import LabelledSpeech, Track, speaker_name
from gmmstudio.speech.units.labelled_frames import UNIT_NUMBER
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

PERCENTS = (50, 20, 80)  # of a vowel's duration
FORMANTS = ("F1", "F2", "F3")
HEADER = (
    *("file", "speaker", "word", "phone", *FORMANTS, "pitch", "previous", "next"),
    *("start", "end", "duration"),
    *(f"{formant}_{percent}" for percent in PERCENTS[1:] for formant in FORMANTS),
    *(f"{formant}_lobanov" for formant in FORMANTS),
    *("formant_ceiling", "labelled_by"),
)
# Where a label does not tell, a vowel is voiced, nearly as loud as its speaker gets, and this long.
SHORTEST_VOWEL = 0.03
FEWEST_TO_NORMALIZE = 3  # two values always score -0.71 and 0.71


class Vowel(NamedTuple):
    place: Example
    speaker: str
    word: str
    phone: str
    previous: str
    following: str
    formants: Floats
    """(percents, 3)"""
    pitch: float
    ceiling: int
    is_reference: bool


@single_threaded()
def vowels_of(labelled: LabelledSpeech, task: Task) -> list[Vowel]:
    options, found = labelled.model.recipe.options, list[Vowel]()
    if labelled.model.recipe.rate > RATE:  # birds and bats have no vowels
        return found
    meter = Meter(labelled.source, labelled.assignment.siblings, options)
    for (talker, track, words, is_reference), step in task.each(list(_labels(labelled))):
        tier = Tier.of(each._replace(text=tidy(each.text)) for each in talker.utterances)
        kinds = vowels_among({each.text for each in tier.entries})
        if not (is_reference or labelled.model.labeler.taught):
            kinds |= dict.fromkeys(filter(UNIT_NUMBER.fullmatch, kinds))
        phones = [each for each in spoken(tier) if kinds[each.text] is not False]
        starts, ends = Tier.of(phones).spans
        middles, *sides = starts + np.outer(PERCENTS, ends - starts) / 100
        sound = meter.sound_of(talker.channel, step)
        voice = meter.range_of(talker.name, talker.channel, step)
        measured, ceiling = measure(sound, middles, voice, step), voice.formant_ceiling
        outer = formants(sound, np.concatenate(sides), ceiling, step.quiet())[0]
        hertz = np.stack([np.transpose(measured[:3]), *np.split(outer, len(sides))], axis=1)
        neighbors = map(tier.texts_at, (starts - SHORTEST_INTERVAL, ends + SHORTEST_INTERVAL))
        around = (words.texts_at(middles), *neighbors)
        speaker = speaker_name(labelled, talker.name, talker.channel)
        for i in np.flatnonzero(_are_vowels(phones, kinds, measured)):
            place = Example(labelled.source, track.number, starts[i], ends[i], talker.channel)
            word, before, after = ("" if PAUSE_LABEL.fullmatch(t[i]) else t[i] for t in around)
            texts = speaker, word, phones[i].text, before, after
            found.append(Vowel(place, *texts, hertz[i], measured.pitch[i], ceiling, is_reference))
    return found


def _labels(labelled: LabelledSpeech) -> Iterator[tuple[Talker, Track, Tier, bool]]:
    """Each speaker with their phones as utterances, their words, and if a person gave those."""
    tracks, options = labelled.assignment.tracks, labelled.model.recipe.options
    references = labelled_talkers(labelled.source, options)
    for talker in references:
        track = max(tracks, key=lambda t: (t.speaker == talker.name, t.channel == talker.channel))
        words = reference_words(labelled.source, talker.name) or track.word_tier()
        yield talker, track, words, True
    for track in () if references else tracks:
        phones = track.unit_tier(labelled.model.classes).entries
        if options.align and not track.words:  # an aligner's guesses would pass for aligned phones
            found, classes = track.intervals, labelled.model.classes
            phones = tuple(found.entry(int(i), classes) for i in np.flatnonzero(found.corrected))
        yield Talker(track.speaker, track.channel, phones), track, track.word_tier(), False


def _are_vowels(
    phones: Sequence[Annotation], kinds: dict[str, bool | None], measured: Measures
) -> Array:
    """Where its label does not tell, a unit is a vowel if most of its intervals sound like one."""
    names, lengths = np.array([p.text for p in phones]), np.array([p.end - p.start for p in phones])
    sounds_so = np.isfinite(measured.pitch) & (lengths >= SHORTEST_VOWEL - ROUNDING)
    sounds_so = loudest_of(sounds_so, measured.intensity)
    is_vowel = np.array([bool(kinds[name]) for name in names], bool)
    for own in (names == name for name, kind in kinds.items() if kind is None):
        if 2 * np.count_nonzero(own & sounds_so) > np.count_nonzero(own):
            is_vowel |= own & sounds_so
    return is_vowel


def vowel_table(vowels: Sequence[Vowel]) -> Spreadsheet:
    def row(vowel: Vowel) -> list[object]:
        recording, _, start, end, _ = vowel.place
        middle, *others = vowel.formants.round(1).tolist()
        return [
            *(recording.path.name, vowel.speaker, vowel.word, vowel.phone, *middle),
            *(round(vowel.pitch, 1), vowel.previous, vowel.following),
            *(round(time, TIME_DECIMALS) for time in (start, end, end - start)),
            *(hertz for own in others for hertz in own),
            *(None, None, None, vowel.ceiling, "reference" if vowel.is_reference else "model"),
        ]

    return with_lobanov(Spreadsheet(HEADER, map(row, vowels)))


def with_lobanov(table: Spreadsheet) -> Spreadsheet:
    """With the scores filled in, over all of a speaker's rows. Cells may be numbers as text."""
    rows = [list(row) for row in table.rows]
    first, scored = map(table.header.index, ("F1", "F1_lobanov"))
    hertz = np.array(
        [[float(str(cell or "nan")) for cell in row[first : first + 3]] for row in rows]
    )
    # Files of one name in different folders are different speakers.
    speakers = [
        str((file, speaker) if _is_named_for(str(speaker), str(file)) else speaker)
        for file, speaker, *_ in rows
    ]
    for row, scores in zip(rows, lobanov(hertz, speakers).round(3).tolist(), strict=True):
        row[scored : scored + 3] = scores
    return Spreadsheet(table.header, rows)


def _is_named_for(speaker: str, file: str) -> bool:
    return PurePosixPath(file).stem in (speaker, speaker.rpartition(".")[0])


def lobanov(hertz: Floats, speakers: Sequence[str]) -> Floats:
    """(n, formants): each less its speaker's mean, in units of their standard deviation."""
    scores, groups = np.full(hertz.shape, np.nan), np.unique(speakers, return_inverse=True)[1]
    for group in np.flatnonzero(np.bincount(groups) >= FEWEST_TO_NORMALIZE):
        own = np.ma.masked_invalid(hertz[groups == group])
        standard = (own - own.mean(axis=0)) / own.std(axis=0, ddof=1)
        scores[groups == group] = standard.filled(np.nan)
    return scores
