"""Label the recordings of one speaker: a track for each channel, or for each transcribed talker."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from gmmstudio.speech.alignment.passages import adapt_talkers, handwork_on, pronouncer_of
from gmmstudio.speech.alignment.tracks import TrackAligner
from gmmstudio.speech.features.corpus import SpeechInput
from gmmstudio.speech.features.spectra import signals_of
from gmmstudio.speech.labels.round_trip import read_back
from gmmstudio.speech.labels.transcripts import channels_of, talkers_of
from gmmstudio.speech.marks import Marks
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.speech.units import labelling
from gmmstudio.speech.units.assignment import SpeechAssignment, Track
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.parallel import for_each
from gmmstudio.support.task import UNWATCHED, Task


@single_threaded()
def assign(
    model: SpeechModel, inputs: Sequence[SpeechInput], task: Task, *, preview: bool = False
) -> list[SpeechAssignment]:
    """A preview labels each recording only once it is looked at."""
    recipe, sources = model.recipe, tuple(item.source for item in inputs)
    if recipe.options.align and not recipe.states:
        flag = option("--align", "Align the transcripts")
        raise InputError(f"The model was not trained on transcripts. Fit one with {flag}.")
    if model.labeler.stays is None:
        (adapting, task), message = task.divided(0.5), "Labelling"
        talkers = {source: channels_of(source, recipe.options) for source in sources}
        by_channel = labelling.adapt_speaker(recipe, sources, adapting)
        adaptations = {("", channel): each for channel, each in enumerate(by_channel)}
    else:
        (adapting, task), message = task.divided(0.2), "Aligning"
        talkers = {source: talkers_of(source, recipe.options) for source in sources}
        adaptations = adapt_talkers(recipe, talkers, adapting)
    pronouncer = pronouncer_of(recipe)

    def tracks(item: SpeechInput, task: Task) -> tuple[Track, ...]:
        signals, found = signals_of(item.source, recipe, task.quiet()), []
        own, beside = talkers[item.source], read_back(item.source)
        handwork = cache(partial(handwork_on, item, recipe.options, own, beside))
        for number, (talker, step) in enumerate(task.each(own)):
            signal = replace(signals[talker.channel], adaptation=adaptations[talker[:2]])
            if talker.utterances and not (preview and len(signal) > labelling.PREVIEW_ROWS):
                aligner = TrackAligner(model, pronouncer, signal)
                track = aligner.track(talker, handwork().on_track(number), step)
            else:
                track = labelling.free_track(model, signal, step, preview)
            track = replace(track, number=number, speaker=talker.name, read_back=beside)
            found.append(track.corrected(item.marks or Marks(), model.classes))
        return tuple(found)

    if preview:
        labels = [partial(tracks, item, UNWATCHED) for item in inputs]
    else:
        labels = [partial(tuple, own) for own in for_each(tracks, inputs, task, message)]
    return [
        SpeechAssignment(label, [adaptations[talker[:2]] for talker in talkers[source]], sources)
        for label, source in zip(labels, sources, strict=True)
    ]
