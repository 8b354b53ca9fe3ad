"""Speech as a kind of data: a frame is a point, and a class is a unit of sound."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.kind import Features, Kind
from gmmstudio.speech.alignment import training, transcribed
from gmmstudio.speech.assign import assign
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.entry import ENTRY
from gmmstudio.speech.features.corpus import SpeechFeatures, SpeechInput, extractor_for
from gmmstudio.speech.labels.exports import EXPORTS
from gmmstudio.speech.labels.references import label_files_beside
from gmmstudio.speech.labels.scores import score
from gmmstudio.speech.marks import Marks
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.speech.recipe import (
    FittedSpeech,
    SpeechModel,
    SpeechRecipe,
    SpeechSettings,
    UnitLabeler,
)
from gmmstudio.speech.units import teaching
from gmmstudio.speech.units.assignment import LabelledSpeech, SpeechAssignment
from gmmstudio.speech.units.classes import model_with_units
from gmmstudio.speech.units.discovery import split_unit
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.first_compile import add_ahead
from gmmstudio.support.task import Task


class SpeechKind(
    Kind[Recording, SpeechAssignment, SpeechOptions, SpeechRecipe, UnitLabeler, Marks]
):
    entry = ENTRY
    point_name = "frame"
    exports = EXPORTS
    split = staticmethod(split_unit)
    assign = staticmethod(assign)
    score = staticmethod(score)

    def extract(
        self,
        inputs: Sequence[SpeechInput],
        options: SpeechOptions,
        task: Task,
        recipe: SpeechRecipe | None = None,
    ) -> SpeechFeatures:
        if options.align and recipe is None:
            return transcribed.extract(inputs, options, task)
        return teaching.extract(inputs, options, task, recipe)

    def fit(
        self, features: Features[SpeechRecipe], settings: SpeechSettings, task: Task
    ) -> FittedSpeech:
        if isinstance(features, transcribed.TranscribedFeatures):
            return training.fit(features, settings, task)
        return teaching.fit(features, settings, task)

    def model_for(self, recipe: SpeechRecipe, mixture: Mixture) -> SpeechModel:
        if mixture.component_count == len(recipe.states):
            return training.aligner_model(recipe, mixture)
        return model_with_units(recipe, mixture)

    def from_array(self, array: Array, options: SpeechOptions) -> Recording:
        return Recording.from_samples(array)

    def feature_names(self, recipe: SpeechRecipe) -> tuple[str, ...]:
        return extractor_for(recipe).names(recipe)

    def validate(self, model: SpeechModel) -> None:
        recipe, mixture = model.recipe, model.mixture
        recipe.options.check()
        extractor_for(recipe).validate(recipe)
        if mixture.d != len(self.feature_names(recipe)):
            raise InputError("The model's mixture does not match its features.")
        members = sorted(member for each in model.classes for member in each.members)
        has_empty = not all(each.members for each in model.classes)
        if has_empty or members != list(range(mixture.component_count)):
            raise InputError("The model's units do not share out its components.")
        if max(model.labeler.pauses, default=0) >= mixture.k:
            raise InputError("The model's pauses are not among its components.")
        if (shifts := model.labeler.shifts) is not None:
            fits = shifts.shape[1:] == (mixture.d,) and len(shifts) <= mixture.k
            if not (fits and np.isfinite(shifts).all()):
                raise InputError("The model's corrections do not match its components.")
        if (stays := model.labeler.stays) is not None:
            count = len(recipe.states)
            fits = stays.shape == (count,) == (mixture.component_count,) and count > 1
            if not (fits and ((stays > 0) & (stays < 1)).all()):
                raise InputError("The aligner's states do not match its components.")

    def validate_marks(self, marks: Marks) -> None:
        marks.validate()

    def is_painted(self, model: SpeechModel) -> bool:
        return model.labeler.taught

    def work_units(self, paths: Sequence[Path], options: SpeechOptions) -> list[list[Path]]:
        speakers = defaultdict(list)
        for path, speaker in zip(paths, options.speakers_of(paths), strict=True):
            speakers[speaker].append(path)
        return list(speakers.values())

    def companions(self, path: Path, options: SpeechOptions) -> list[Path]:
        dictionary = Path(options.dictionary or "")
        return [*label_files_beside(path), *filter(Path.is_file, [dictionary])]

    def locate(self, labelled: LabelledSpeech, indices: Array) -> dict[str, Array]:
        times = labelled.assignment.times
        tracks, frames = divmod(indices, len(times))
        channels = {"channel": tracks + 1} if len(labelled.assignment.tracks) > 1 else {}
        return {**channels, "time": times[frames]}

    def summarize(self, labelled: LabelledSpeech) -> list[dict[str, float]]:
        tracks = labelled.assignment.tracks
        intervals = sum(len(track.intervals) for track in tracks)
        (shares,) = super().summarize(labelled)
        return [{"seconds": tracks[0].duration, "intervals": intervals} | shares]


add_ahead("gmmstudio.mixture.hidden_markov:compile_kernels")
add_ahead("gmmstudio.mixture.left_to_right:compile_kernels")
KIND = SpeechKind()
