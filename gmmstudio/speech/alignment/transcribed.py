"""What an aligner is trained on: the features of a corpus, and its transcribed passages."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from gmmstudio.speech.alignment.aligner import Passage
from gmmstudio.speech.alignment.dictionary import parsed, read_dictionary
from gmmstudio.speech.alignment.graph import PAUSE, PHONE_HALVES, Word, states_for
from gmmstudio.speech.alignment.passages import (
    adapt_talkers,
    anchors_of,
    handwork_on,
    passage_of,
    pronouncer_of,
)
from gmmstudio.speech.features import corpus
from gmmstudio.speech.features.corpus import (
    TRAINING_SECONDS,
    SpeechFeatures,
    SpeechInput,
    speaker_keys,
)
from gmmstudio.speech.features.spectra import signals_of
from gmmstudio.speech.labels.round_trip import read_back
from gmmstudio.speech.labels.tiers import Annotation
from gmmstudio.speech.labels.transcripts import Talker, labelled_talkers, talkers_of
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.speech.recipe import SpeechRecipe
from gmmstudio.support.arrays import even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed

NO_TRANSCRIPTS = (
    "No recording has a transcript. Put its words beside a recording, under its name: "
    "in a .lab or .txt file, or in a TextGrid with a tier of utterances."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class TranscribedFeatures(SpeechFeatures):
    passages: Sequence[Passage]


def extract(inputs: Sequence[SpeechInput], options: SpeechOptions, task: Task) -> SpeechFeatures:
    options.check()
    text = read_dictionary(Path(options.dictionary)) if options.dictionary else ""
    dictionary, (reading, task) = parsed(text), task.divided(0.1)
    describing, pairing = task.divided(0.8)
    sources = [item.source for item in inputs]
    talkers = [talkers_of(each, options) for each in reading.tracked(sources, "Reading the words")]
    said = [u.text for own in talkers for talker in own for u in talker.utterances]
    if not (words := [word for each in said for word in dictionary.words_in(each)]):
        raise InputError(NO_TRANSCRIPTS)
    if text and not any(map(dictionary.variants, words)):
        raise InputError(
            f"The dictionary has none of the transcripts' words, such as “{words[0]}”. Each line "
            "needs a word and then its phones, with only spaces or tabs between them."
        )
    states = states_for(words, dictionary)
    whole = [replace(item, marks=None) for item in inputs]  # no transcript is of a stretch
    features = corpus.extract(whole, options, describing)
    own = msgspec.structs.replace(features.recipe.options, dictionary=None)  # its text is kept
    recipe = msgspec.structs.replace(features.recipe, options=own, states=states, dictionary=text)
    notes = list(features.notes)
    bare = [s.path.name for s, own in zip(sources, talkers, strict=True) if not own[0].utterances]
    if bare:
        notes.append(f"No transcript lies beside {listed(bare, 4)}. Its phones are only guessed.")
    if lacking := dictionary.lacking(word for word, _ in Counter(words).most_common()):
        count = counted(len(lacking), "word")
        notes.append(f"The dictionary lacks {count}, spelled out instead: {listed(lacking, 30)}.")
    passages = _passages(inputs, talkers, recipe, pairing)
    features = replace(features, recipe=recipe, notes=tuple(notes))
    return TranscribedFeatures(**vars(features), passages=passages)


def _passages(
    inputs: Sequence[SpeechInput], talkers: list[list[Talker]], recipe: SpeechRecipe, task: Task
) -> list[Passage]:
    """The passages of all the inputs, or of an even sample. Labelled phones count as words."""
    pronouncer, options = pronouncer_of(recipe), recipe.options
    names = [state.unit for state in recipe.states]
    seconds = sum(item.source.rough_duration for item in inputs)
    count = int(np.ceil(len(inputs) * min(TRAINING_SECONDS / seconds, 1)))
    usable = [i for i, own in enumerate(talkers) if own[0].utterances]
    chosen = {usable[index] for index in even_sample(len(usable), count)}
    chosen |= {
        i for i, item in enumerate(inputs) if item.marks or labelled_talkers(item.source, options)
    }
    keys, speakers = speaker_keys(inputs, options), dict[Hashable, list[int]]()
    for index in sorted(chosen):
        speakers.setdefault(keys[index], []).append(index)

    def read(group: list[int], task: Task) -> list[Passage]:
        adaptations = adapt_talkers(recipe, {inputs[i].source: talkers[i] for i in group}, task)
        passages = []
        for index in group:
            item = inputs[index]
            signals = signals_of(item.source, recipe, task.quiet())
            handwork = handwork_on(item, options, talkers[index], read_back(item.source))
            for track, talker in enumerate(talkers[index]):
                signal = replace(signals[talker.channel], adaptation=adaptations[talker[:2]])
                anchors = anchors_of(handwork.on_track(track), names, pronouncer)
                for each in talker.utterances:
                    words = pronouncer.words(each.text)
                    passages.append(passage_of(signal, options.hop, each, words, anchors))
                for anchor in () if talker.utterances else anchors:
                    if anchor.components and PAUSE not in anchor.components:
                        span = Annotation(anchor.start, anchor.end, names[anchor.components[0]])
                        units = pronouncer.components((span.text,), PHONE_HALVES)
                        words = [Word(span.text, (units,))]
                        passages.append(passage_of(signal, options.hop, span, words, [anchor]))
        return passages

    found = for_each(read, list(speakers.values()), task, "Reading the transcripts")
    passages = [each for own in found for each in own if each.words and not each.is_too_short]
    if not passages:
        raise InputError(
            "The transcripts are far too long for their recordings. Check their names."
        )
    return passages
