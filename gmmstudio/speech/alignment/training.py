"""Train an aligner on the user's own transcripts, from a flat start, by annealed Baum-Welch."""

import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gmmstudio.mixture.optimizers.run import Run, Step, fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import Class, Model
from gmmstudio.speech.alignment.aligner import WINDOW_FRAMES, Aligner, Observed, Passage, observe
from gmmstudio.speech.alignment.graph import PAUSE, Network, network_of
from gmmstudio.speech.alignment.passages import stem_of
from gmmstudio.speech.alignment.transcribed import TranscribedFeatures
from gmmstudio.speech.features.corpus import TRAINING_SECONDS, extractor_for
from gmmstudio.speech.labels.sound_classes import is_sibilant, vowels_among
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import (
    FittedSpeech,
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

ITERATIONS = 16
ANNEALING = (0.35, 3.5)  # the first and the last acoustic scale, over the one used in aligning
MEAN_PRIOR, STAY_PRIOR = 100, 3  # frames that a state's parent counts for, at the usual scale
USUAL_STAY, PAUSE_STAY = 0.65, 0.8
SILENT, VOWEL, SIBILANT, OTHER = range(4)
SIBILANT_PERCENT = 12  # of the speech: the frames whose spectra slope upward most
ENOUGH_SECONDS = 120
LITTLE_SPEECH = (
    "With under two minutes of speech, the alignment is rough. More recordings, a dictionary and "
    "learned features each help."
)
ROUGH_SHARE = 4  # the rough model is trained on this many times less speech


def fit(features: TranscribedFeatures, settings: SpeechSettings, task: Task) -> FittedSpeech:
    """Long passages are cut into pieces: first by a rough model, and again by a better one."""
    recipe, passages = features.recipe, features.passages
    budget = TRAINING_SECONDS * RATE // recipe.options.hop
    iterations = min(ITERATIONS, settings.fit.max_iterations)
    aligner, is_long = _first_aligner(features), max(map(len, passages)) > WINDOW_FRAMES
    cutting, last = task.divided(0.5 if is_long else 0)
    if is_long:
        rough, cutting = cutting.divided(0.5)
        aligner = _rough_aligner(aligner, passages, budget // ROUGH_SHARE, iterations, rough)
    training = _Training(recipe, _sample(passages, budget, aligner, cutting))
    began, size = time.perf_counter(), training.size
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
    notes = (LITTLE_SPEECH,) if size * recipe.options.hop_seconds < ENOUGH_SECONDS else ()
    return Fitted(model, fit_from([run], run, size, began), notes=notes)


def _rough_aligner(
    first: Aligner, passages: Sequence[Passage], budget: int, iterations: int, task: Task
) -> Aligner:
    """Trained on the pieces that `first` cuts. In noise, many hold the wrong words."""
    cutting, task = task.divided(0.5)
    training = _Training(first.recipe, _sample(passages, budget, first, cutting))
    for index, (_, aligner) in enumerate(training.steps(first, iterations)):  # noqa: B007
        task.report(index / iterations, "Finding the way through long recordings")
    return aligner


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
    units = [state.unit for state in recipe.states]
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
    means, static = np.tile(points.mean(axis=0), (4, 1)), slice(recipe.options.cepstra)
    for each in np.unique(guessed):
        means[each, static] = points[guessed == each].mean(axis=0)[static]
    covariance = np.cov((points - means[guessed]).T) + np.diag(extractor.variance_floor(recipe))
    classes = _sound_classes(recipe)
    mixture = Mixture("tied", np.full(len(classes), 1 / len(classes)), means[classes], covariance)
    scale = extractor.tuning.alignment_scale / 2
    return Aligner(recipe, mixture, _usual_stays(len(classes)), scale)


def aligner_model(
    recipe: SpeechRecipe, mixture: Mixture, stays: Floats | None = None
) -> SpeechModel:
    """A class for each unit. Without `stays`, as during a fit, all units last alike."""
    labels = tuple(state.unit for state in recipe.states)
    members: dict[str, list[int]] = {}
    for component, label in enumerate(labels):
        members.setdefault(label, []).append(component)
    means = np.array([mixture.means[own].mean(axis=0) for own in members.values()])
    colors = [SILENCE_COLOR, SILENCE_COLOR, *sound_colors(means, recipe)[2:]]  # pause and noise
    numbered = enumerate(members.items())
    classes = tuple(Class(n + 1, name, colors[n], tuple(own)) for n, (name, own) in numbered)
    stays = _usual_stays(mixture.k) if stays is None else stays
    labeler = UnitLabeler(evidence_for(recipe), (PAUSE,), True, labels, stays=stays)
    return Model(recipe, mixture, labeler, classes)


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
        paths = []
        for kind, state in zip(_sound_classes(recipe), recipe.states, strict=True):
            stem = kind, stem_of(state.unit)
            paths.append((kind, stem, (stem, state.half), (state.unit, state.half), state))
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
            stays = np.append(PAUSE_STAY, 1 - leaving[1:])
            mixture = self._maximize(counts, sums, MEAN_PRIOR * usual / scale)
            aligner = Aligner(self._recipe, mixture, stays, usual)

    def _expect(self, aligner: Aligner) -> tuple[Floats, Floats, Floats, float]:
        """Each component's frames, their sum, and its visits; and the log-likelihood."""

        def run(item: tuple[Network, Observed]) -> tuple[Floats, float]:
            network, observed = item
            found = aligner.expect(network, observed)
            table = found.columns[observed.frames].T
            visits = np.bincount(network.graph.columns, found.visits)
            statistics = np.column_stack([table.sum(axis=1), visits, table @ observed.points])
            return statistics, found.log_likelihood

        parts, likelihoods = zip(*parallel_map(run, self._data), strict=True)
        totals = np.zeros((aligner.mixture.k, 2 + aligner.mixture.d))
        for (network, _), part in zip(self._data, parts, strict=True):
            totals[network.components] += part
        return totals[:, 0], totals[:, 2:], totals[:, 1], sum(likelihoods)

    def _maximize(self, counts: Floats, sums: Floats, prior: float) -> Mixture:
        """Each mean is shrunk toward its parent's: a context's toward its half's, and so on up."""
        means = np.tile(sums.sum(axis=0) / self.size, (len(counts), 1))
        for groups in self._levels:
            pooled, sizes = np.zeros_like(sums), np.bincount(groups, counts)
            np.add.at(pooled, groups, sums)
            means = (pooled[groups] + prior * means) / (sizes[groups, None] + prior)
        cross, floor = sums.T @ means, self._extractor.variance_floor(self._recipe)
        scatter = self._scatter - cross - cross.T + (means.T * counts) @ means
        covariance = (scatter + scatter.T) / (2 * self.size) + np.diag(floor)
        return Mixture("tied", (counts + 1) / (counts + 1).sum(), means, covariance)


def _numbered(keys: Sequence[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
