"""A speaker's recordings as passages to align: their sound, words and anchors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import digits
from typing import NamedTuple

from gmmstudio.speech.alignment.aligner import Anchor, Passage
from gmmstudio.speech.alignment.dictionary import parsed, read_dictionary
from gmmstudio.speech.alignment.graph import PAUSE, Pronouncer, Word
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.features.corpus import SpeechInput, adapt_speakers
from gmmstudio.speech.features.spectra import Signal, signals_of, strided
from gmmstudio.speech.labels.phones import PAUSE_LABEL
from gmmstudio.speech.labels.tiers import Annotation, Tier
from gmmstudio.speech.labels.transcripts import Talker, hand_labelled_phones
from gmmstudio.speech.marks import Correction, Marks, ReadBack, overlaid
from gmmstudio.speech.options import RATE, SpeechOptions
from gmmstudio.speech.recipe import SpeechRecipe
from gmmstudio.speech.units.labelling import ADAPTATION_FILES
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task

KNOWN_SHARE = 0.8  # of reference labels. With fewer among the units, they are another alphabet's
Adaptations = dict[tuple[str, int], object]
"""By a talker's name and channel."""


class Handwork(NamedTuple):
    """What people have said of one talker's track."""

    references: Sequence[Correction]
    corrections: Sequence[Correction]
    words: Sequence[Correction]

    def on_track(self, track: int) -> "Handwork":
        return Handwork(*([each for each in own if each.track == track] for own in self))


def handwork_on(
    item: SpeechInput, options: SpeechOptions, talkers: Sequence[Talker], beside: ReadBack
) -> Handwork:
    references = hand_labelled_phones(item.source, options, talkers)
    return Handwork(references, beside.with_marks(item.marks or Marks()), beside.words)


def pronouncer_of(recipe: SpeechRecipe) -> Pronouncer:
    """With the model's own dictionary, unless it is applied with another."""
    path = recipe.options.dictionary
    text = read_dictionary(Path(path)) if path else recipe.dictionary
    return Pronouncer(recipe.states, parsed(text))


def adapt_talkers(
    recipe: SpeechRecipe, talkers: Mapping[Recording, Sequence[Talker]], task: Task
) -> Adaptations:
    """An adaptation for each talker, from their own utterances even on a shared channel."""
    heard_in: dict[tuple[str, int], list[Recording]] = {}
    for recording, own in talkers.items():
        for talker in own:
            heard_in.setdefault(talker[:2], []).append(recording)
    chosen = (own[i] for own in heard_in.values() for i in strided(len(own), ADAPTATION_FILES))

    def speech(recording: Recording, task: Task) -> list[Signal]:
        signals, found = signals_of(recording, recipe, task), []
        for talker in talkers[recording]:
            signal = signals[talker.channel]
            if talker.utterances:
                times = (signal.frames + 0.5) * recipe.options.hop / RATE
                signal = signal.take(Tier.of(talker.utterances).index_at(times) >= 0)
            found.append(replace(signal.speech(), speaker=talker[:2]))
        return found

    files = for_each(speech, list(dict.fromkeys(chosen)), task, "Reading recordings")
    return adapt_speakers([s for file in files for s in file], recipe, task.quiet())  # type: ignore[return-value]


def stem_of(unit: str) -> str:
    """What a unit shares with its other stresses or tones, and with its other case."""
    return (unit.rstrip(digits) or unit).casefold()


def anchors_of(handwork: Handwork, names: Sequence[str], pronouncer: Pronouncer) -> list[Anchor]:
    """`names` are those of the components. A label that is none of them anchors nothing."""
    exact, alike = dict[str, tuple[int, ...]](), dict[str, tuple[int, ...]]()
    for component, name in enumerate(names):
        exact[name] = (*exact.get(name, ()), component)
        alike[stem_of(name)] = (*alike.get(stem_of(name), ()), component)
    anchors, references = [], handwork.references
    if sum(stem_of(each.name) in alike for each in references) < KNOWN_SHARE * len(references):
        references = ()
    for each in overlaid(references, handwork.corrections):
        pause = (PAUSE,) if PAUSE_LABEL.fullmatch(each.name) else ()
        own = pause or exact.get(each.name) or alike.get(stem_of(each.name), ())
        anchors.append(Anchor(each.start, each.end, own))
    for each in handwork.words:
        words = pronouncer.words(each.name)
        used = {c for word in words for units in word.variants for unit in units for c in unit}
        anchors.append(Anchor(each.start, each.end, tuple(used)))
    return sorted(anchors)


def passage_of(
    signal: Signal,
    hop: int,
    utterance: Annotation,
    words: Sequence[Word],
    anchors: Sequence[Anchor],
) -> Passage:
    """The utterance's frames: at least one, even if it lies outside the recording."""
    first = min(max(round(utterance.start * RATE / hop), 0), signal.frame_count - 1)
    last = min(max(math.floor(utterance.end * RATE / hop + 0.5), first + 1), signal.frame_count)
    own = [each for each in anchors if each.start < utterance.end and each.end > utterance.start]
    return Passage(signal, first, last, words, own)
