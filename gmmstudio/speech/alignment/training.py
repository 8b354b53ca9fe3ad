"""Train an aligner on the user's own transcripts, from a flat start, by annealed Baum-Welch."""

import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from gmmstudio.mixture.optimizers.run import Run, Step, fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import Class, Model
from gmmstudio.speech.alignment.aligner import (
    WINDOW_FRAMES,
    Aligner,
    Observed,
    Passage,
    observe,
)
from gmmstudio.speech.alignment.dictionary import parsed, read_dictionary
from gmmstudio.speech.alignment.graph import (
    NOISE,
    PAUSE,
    PHONE_HALVES,
    Network,
    Word,
    network_of,
    states_for,
)
from gmmstudio.speech.alignment.passages import (
    adapt_talkers,
    anchors_of,
    handwork_on,
    passage_of,
    pronouncer_of,
    stem_of,
)
from gmmstudio.speech.features import corpus
from gmmstudio.speech.features.corpus import (
    SpeechFeatures,
    SpeechInput,
    extractor_for,
    speaker_keys,
)
from gmmstudio.speech.features.spectra import signals_of
from gmmstudio.speech.labels.round_trip import read_back
from gmmstudio.speech.labels.sound_classes import is_sibilant, vowels_among
from gmmstudio.speech.labels.tiers import Annotation
from gmmstudio.speech.labels.transcripts import Talker, hand_labelled_phones, talkers_of
from gmmstudio.speech.options import RATE, SpeechOptions
from gmmstudio.speech.recipe import (
    FittedSpeech,
    Lexicon,
    SpeechModel,
    SpeechRecipe,
    SpeechSettings,
    UnitLabeler,
)
from gmmstudio.speech.units.classes import SILENCE_COLOR, evidence_for, sound_colors
from gmmstudio.support.arrays import Floats, Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import for_each, parallel_map
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed

TRAINING_SECONDS = 900  # one tied Gaussian a state gains nothing from more
ITERATIONS = 16
ANNEALING = (0.5, 3.5)  # the first and the last acoustic scale, over the one used in aligning
MEAN_PRIOR, STAY_PRIOR = 40, 3  # frames that a state's parent counts for
USUAL_STAY, PAUSE_STAY = 0.65, 0.8
STAY_RANGE = (0.1, 0.95)
SILENT, VOWEL, SIBILANT, OTHER = range(4)
SIBILANT_PERCENT = 12  # of the speech: the frames whose spectra slope upward most
ROUGH_SHARE = 4  # the rough model is trained on this many times less speech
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
    dictionary, reading = parsed(text), task.part(0, 0.1)
    talkers = [
        talkers_of(i.source, options) for i in reading.tracked(inputs, "Reading the transcripts")
    ]
    said = [u.text for own in talkers for talker in own for u in talker.utterances]
    if not (words := [word for each in said for word in dictionary.words_in(each)]):
        raise InputError(NO_TRANSCRIPTS)
    lexicon = Lexicon(states_for(words, dictionary), text)
    whole = [replace(item, marks=None) for item in inputs]  # no transcript is of a stretch
    features = corpus.extract(whole, options, task.part(0.1, 0.8))
    own = msgspec.structs.replace(features.recipe.options, dictionary=None)  # it is in the lexicon
    recipe = msgspec.structs.replace(features.recipe, options=own, lexicon=lexicon)
    notes = [note for note in features.notes if not note.startswith("Fitted on")]
    if bare := [
        i.source.path.name for i, own in zip(inputs, talkers, strict=True) if not own[0].utterances
    ]:
        notes.append(f"No transcript lies beside {listed(bare, 4)}. Its phones are only guessed.")
    if lacking := [
        w for w, _ in Counter(words).most_common() if text and not dictionary.variants(w)
    ]:
        count = counted(len(lacking), "word")
        notes.append(f"The dictionary lacks {count}, spelled out instead: {listed(lacking, 30)}.")
    passages = _passages(inputs, talkers, recipe, task.part(0.8, 1))
    features = replace(features, recipe=recipe, notes=tuple(notes))
    return TranscribedFeatures(**vars(features), passages=passages)


def _passages(
    inputs: Sequence[SpeechInput], talkers: list[list[Talker]], recipe: SpeechRecipe, task: Task
) -> list[Passage]:
    """Of all the inputs, or of an even sample. Reference phones may stand for a transcript."""
    pronouncer, options = pronouncer_of(recipe), recipe.options
    names = [state.unit for state in _lexicon(recipe).states]
    seconds = sum(item.source.rough_duration for item in inputs)
    count = int(np.ceil(len(inputs) * min(TRAINING_SECONDS / seconds, 1)))
    labelled = [
        hand_labelled_phones(i.source, options, own) for i, own in zip(inputs, talkers, strict=True)
    ]
    usable = [i for i, own in enumerate(talkers) if own[0].utterances]
    chosen = {usable[index] for index in even_sample(len(usable), count)}
    chosen |= {i for i, item in enumerate(inputs) if labelled[i] or item.marks}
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
                    words = [*map(pronouncer.word, pronouncer.dictionary.words_in(each.text))]
                    passages.append(passage_of(signal, options.hop, each, words, anchors))
                for anchor in () if talker.utterances else anchors:
                    if anchor.components and PAUSE not in anchor.components:
                        span = Annotation(anchor.start, anchor.end, names[anchor.components[0]])
                        phone = Word(
                            span.text, (pronouncer.components((span.text,), PHONE_HALVES),)
                        )
                        passages.append(passage_of(signal, options.hop, span, [phone], [anchor]))
        return passages

    found = for_each(read, list(speakers.values()), task, "Reading the transcripts")
    passages = [each for own in found for each in own if each.words and not each.is_too_short]
    if not passages:
        raise InputError(
            "The transcripts are far too long for their recordings. Check their names."
        )
    return passages


def fit(features: TranscribedFeatures, settings: SpeechSettings, task: Task) -> FittedSpeech:
    """Long passages are cut into pieces: first by a rough model, and again by a better one."""
    recipe, passages = features.recipe, features.passages
    budget = TRAINING_SECONDS * RATE // recipe.options.hop
    iterations = min(ITERATIONS, settings.fit.max_iterations)
    aligner, share = _first_aligner(features), 0.0
    if any(len(each) > WINDOW_FRAMES for each in passages):
        pieces = _sample(passages, budget // ROUGH_SHARE, aligner, task.part(0, 0.1))
        steps, share = _Training(recipe, pieces).steps(aligner, iterations), 0.5
        for index, (_, aligner) in enumerate(steps):  # noqa: B007
            task.report(0.1 + 0.2 * index / iterations, "Finding the way through long recordings")
    training = _Training(recipe, _sample(passages, budget, aligner, task.part(0.6 * share, share)))
    began, size, last = time.perf_counter(), training.size, task.part(share, 1)
    aligners: list[Aligner] = []

    def bare_steps() -> Iterator[Step]:
        for step, reached in training.steps(_first_aligner(features), iterations):
            aligners[:] = [reached]
            yield step

    def show(run: Run) -> None:
        last.publish(fit_from([run], run, size, began))
        last.report(run.iterations / iterations, f"Training the aligner: step {run.iterations}")

    run = Run(bare_steps(), size).advance(iterations, 0, last, show)
    if run.iterations == iterations:
        run.stop_reason = "annealed"
    model = aligner_model(recipe, run.mixture, aligners[0].stays)
    return Fitted(model, fit_from([run], run, size, began))


def _sample(
    passages: Sequence[Passage], budget: int, aligner: Aligner, task: Task
) -> list[Passage]:
    """About `budget` frames: an even sample of the passages, and of long ones the first pieces."""
    sizes = sum(min(len(each), WINDOW_FRAMES) for each in passages)
    chosen = [passages[i] for i in even_sample(len(passages), -(-budget * len(passages) // sizes))]
    share = budget / sum(map(len, chosen))

    def beginning(passage: Passage, task: Task) -> list[Passage]:
        pieces = aligner.pieces(passage, task, share * len(passage))
        return [piece for piece in pieces if piece.words and not piece.is_too_short]

    return [piece for own in for_each(beginning, chosen, task, "Aligning") for piece in own]


def _sound_classes(recipe: SpeechRecipe) -> Integers:
    units = [state.unit for state in _lexicon(recipe).states]
    vowels = vowels_among(set(units))
    classes = [VOWEL if vowels[u] else SIBILANT if is_sibilant(u) else OTHER for u in units]
    return np.array([SILENT, OTHER, *classes[2:]])


def _first_aligner(features: TranscribedFeatures) -> Aligner:
    """It knows only that pauses are quiet, that vowels are loud, and that sibilants hiss."""
    recipe, points, extractor = features.recipe, features.points, extractor_for(features.recipe)
    if features.quiet.all():
        raise InputError("No speech was heard in the recordings, so there is nothing to align.")
    loudness, tilt = points[:, 0], points[:, 1]
    guessed = np.where(loudness > np.median(loudness[~features.quiet]), VOWEL, OTHER)
    guessed[tilt < np.percentile(tilt[~features.quiet], SIBILANT_PERCENT)] = SIBILANT
    guessed[features.quiet | (loudness == loudness.min())] = SILENT
    means, static = np.tile(points.mean(axis=0), (4, 1)), extractor.static_columns(recipe)
    for each in np.unique(guessed):
        means[each, static] = points[guessed == each].mean(axis=0)[static]
    covariance = np.cov((points - means[guessed]).T) + np.diag(extractor.variance_floor(recipe))
    classes = _sound_classes(recipe)
    mixture = Mixture("tied", np.full(len(classes), 1 / len(classes)), means[classes], covariance)
    scale = extractor.tuning.alignment_scale * ANNEALING[0]
    return Aligner(recipe, mixture, _usual_stays(len(classes)), scale)


def aligner_model(
    recipe: SpeechRecipe, mixture: Mixture, stays: Floats | None = None
) -> SpeechModel:
    """A class for each unit. Without `stays`, as during a fit, all units last alike."""
    labels = tuple(state.unit for state in _lexicon(recipe).states)
    members: dict[str, list[int]] = {}
    for component, label in enumerate(labels):
        members.setdefault(label, []).append(component)
    colors = sound_colors(
        np.array([mixture.means[own].mean(axis=0) for own in members.values()]), recipe
    )
    classes = tuple(
        Class(
            index + 1,
            name,
            SILENCE_COLOR if own[0] in (PAUSE, NOISE) else colors[index],
            tuple(own),
        )
        for index, (name, own) in enumerate(members.items())
    )
    stays = _usual_stays(mixture.k) if stays is None else stays
    labeler = UnitLabeler(evidence_for(recipe), (PAUSE,), True, labels, stays=stays)
    return Model(recipe, mixture, labeler, classes)


def _lexicon(recipe: SpeechRecipe) -> Lexicon:
    assert recipe.lexicon is not None
    return recipe.lexicon


def _usual_stays(count: int) -> Floats:
    return np.where(np.arange(count) == PAUSE, PAUSE_STAY, USUAL_STAY)


class _Training:
    def __init__(self, recipe: SpeechRecipe, passages: Sequence[Passage]) -> None:
        self._recipe, self._extractor = recipe, extractor_for(recipe)
        heard = parallel_map(lambda each: observe(each, recipe), passages)
        self._data = [(network_of(p.words), own) for p, own in zip(passages, heard, strict=True)]
        self.size = float(sum(len(each.points) for each in heard))
        if not self.size:
            raise InputError("The recordings are silent where the transcripts have words.")
        self._scatter = sum(each.points.T @ each.points for each in heard)
        paths = [
            (
                kind,
                (kind, stem_of(state.unit)),
                (kind, stem_of(state.unit), state.half),
                state[:2],
                state,
            )
            for kind, state in zip(_sound_classes(recipe), _lexicon(recipe).states, strict=True)
        ]
        self._levels = [_numbered(level) for level in zip(*paths, strict=True)]
        """From broad to fine: the groups of components whose frames are pooled."""

    def steps(self, aligner: Aligner, iterations: int) -> Iterator[tuple[Step, Aligner]]:
        """The acoustic scale rises, so that early mistakes do not harden (deterministic annealing).

        A step's likelihood is that of the scaled densities, divided by the scale.
        """
        usual = self._extractor.tuning.alignment_scale
        for scale in usual * np.geomspace(*ANNEALING, iterations + 1):
            counts, sums, visits, total = self._expect(replace(aligner, scale=scale))
            yield Step(aligner.mixture, total / scale), aligner
            leaving = (visits + STAY_PRIOR * (1 - USUAL_STAY)) / (counts + STAY_PRIOR)
            stays = np.append(PAUSE_STAY, np.clip(1 - leaving[1:], *STAY_RANGE))
            aligner = Aligner(self._recipe, self._maximize(counts, sums), stays, usual)

    def _expect(self, aligner: Aligner) -> tuple[Floats, Floats, Floats, float]:
        def run(item: tuple[Network, Observed]) -> tuple[Floats, Floats, Floats, float]:
            network, observed = item
            found = aligner.expect(network, observed)
            table, visits = (
                found.columns[observed.frames],
                np.bincount(network.graph.columns, found.visits),
            )
            return (
                table.sum(axis=0),
                table.T @ observed.points,
                visits.astype(float),
                found.log_likelihood,
            )

        k, d = aligner.mixture.means.shape
        totals, log_likelihood = (np.zeros(k), np.zeros((k, d)), np.zeros(k)), 0.0
        for (network, _), (*parts, own) in zip(
            self._data, parallel_map(run, self._data), strict=True
        ):
            log_likelihood += own
            for total, part in zip(totals, parts, strict=True):
                total[network.components] += part
        return *totals, log_likelihood

    def _maximize(self, counts: Floats, sums: Floats) -> Mixture:
        """Each mean is shrunk toward its parent's: a context's toward its half's, and so on up."""
        means = np.tile(sums.sum(axis=0) / self.size, (len(counts), 1))
        for groups in self._levels:
            own, prior = np.zeros_like(sums), MEAN_PRIOR
            np.add.at(own, groups, sums)
            means = (own[groups] + prior * means) / (
                np.bincount(groups, counts)[groups, None] + prior
            )
        cross = sums.T @ means
        covariance = (self._scatter - cross - cross.T + (means.T * counts) @ means) / self.size
        covariance = (covariance + covariance.T) / 2 + np.diag(
            self._extractor.variance_floor(self._recipe)
        )
        weights = counts + 1
        return Mixture("tied", weights / weights.sum(), means, covariance)


def _numbered(keys: Sequence[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
