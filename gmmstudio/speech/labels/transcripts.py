"""What is said in a recording, and by whom: a text beside it, or tiers of utterances."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.phones import (
    PHONE_TIER,
    one_for_each_speaker,
    phone_tiers,
    speaker_in,
    spoken,
)
from gmmstudio.speech.labels.references import as_corrections, plain_transcript, reference_tiers
from gmmstudio.speech.labels.tiers import Annotation, Tier, tidy
from gmmstudio.speech.marks import Correction
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.errors import InputError

# In this order, tiers that hold the same speech are preferred to those with other names.
TRANSCRIPT_TIERS = (re.compile("utt|transcri|orth|sent|phrase", re.I), re.compile("word", re.I))
LONGEST_MEDIAN_PHONE, LONGEST_MEDIAN_LABEL = 0.13, 2  # seconds and letters. Words are longer


class Talker(NamedTuple):
    """One speaker in one recording, who gets a track of labels."""

    name: str
    """From the tier, or empty."""
    channel: int
    """The place of their sound among those that the recording is read as."""
    utterances: tuple[Annotation, ...] = ()


def holds_phones(tier: Tier) -> bool:
    """By its name, or else by the shortness of its intervals or of their labels."""
    if PHONE_TIER.search(tier.name) or _rank(tier) < len(TRANSCRIPT_TIERS):
        return bool(PHONE_TIER.search(tier.name))
    seconds, letters = np.median(
        [(b - a, len(tidy(text))) for a, b, text in spoken(tier)] or [(0, 0)], axis=0
    )
    return bool(seconds < LONGEST_MEDIAN_PHONE or letters <= LONGEST_MEDIAN_LABEL)


def channels_of(recording: Recording, options: SpeechOptions) -> list[Talker]:
    """A talker with no name and no words for each channel that is read."""
    return [Talker("", channel) for channel in range(recording.track_count(options.channel))]


def talkers_of(recording: Recording, options: SpeechOptions) -> list[Talker]:
    """Without a transcript, or without alignment, there is one for each channel."""
    if not (tiers := transcript_tiers(recording, options) if options.align else ()):
        return channels_of(recording, options)
    if not (talkers := _paired(tiers, recording, options)):
        cause = f"has {recording.channels} channels, but not as many tiers of utterances"
        raise InputError(f"{cause}. Give each a tier, or mix the channels.", recording.path)
    return talkers


def labelled_talkers(recording: Recording, options: SpeechOptions) -> list[Talker]:
    """One for each tier of reference phones, which stand in the place of the utterances."""
    tiers = phone_tiers(reference_tiers(recording), options.tier)
    own = [tier for tier in tiers if options.tier or options.teach or holds_phones(tier)]
    return _paired(own, recording, options) or []


def hand_labelled_phones(
    recording: Recording, options: SpeechOptions, talkers: Sequence[Talker]
) -> tuple[Correction, ...]:
    """The reference phones, on the tracks of the talkers who say them."""
    labelled = labelled_talkers(recording, options)
    if any(one.name == other.name != "" for one in labelled for other in talkers):
        labelled = [next((o for o in labelled if o.name == t.name), Talker("", 0)) for t in talkers]
    tiers = (Tier.of(each.utterances) for each in labelled)
    return as_corrections(tiers) if len(labelled) == len(talkers) else ()


def reference_words(recording: Recording, speaker: str) -> Tier | None:
    tiers = [tier for tier in reference_tiers(recording) if TRANSCRIPT_TIERS[1].search(tier.name)]
    return next((tier for tier in tiers if speaker_in(tier, tiers) == speaker), None)


def _paired(
    tiers: Sequence[Tier], recording: Recording, options: SpeechOptions
) -> list[Talker] | None:
    """As many tiers as channels are theirs, in order. None if it is not clear whose they are."""
    count, channel = recording.track_count(options.channel), options.channel
    talkers = [
        Talker(speaker_in(t, tiers), i % count, tuple(spoken(t))) for i, t in enumerate(tiers)
    ]
    if isinstance(channel, int) and len(tiers) == recording.channels:
        return talkers[channel - 1 : channel]
    return talkers if count in (1, len(tiers)) else None


def transcript_tiers(recording: Recording, options: SpeechOptions) -> Sequence[Tier]:
    tiers = [tier for tier in reference_tiers(recording) if not tier.has_points and spoken(tier)]
    if name := options.transcript_tier:
        named = [tier for tier in tiers if tidy(name).casefold() in tidy(tier.name).casefold()]
    else:
        named = [tier for tier in tiers if not holds_phones(tier)]
    if named:
        return one_for_each_speaker(named, _rank)
    if (text := plain_transcript(recording)).strip():
        whole = Annotation(0.0, recording.duration, text)
        return [Tier("", 0.0, whole.end, (whole,))]
    return ()


def _rank(tier: Tier) -> int:
    matches = [bool(pattern.search(tier.name)) for pattern in TRANSCRIPT_TIERS]
    return [*matches, True].index(True)
