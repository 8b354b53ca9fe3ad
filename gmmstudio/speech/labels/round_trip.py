"""The trip of a TextGrid through Praat and back: what a person has changed in it, and only that.

An export ends in a tier with a checksum of each interval and tier as it was written. It stays
with the file when that is copied, renamed or saved again. Without it, every interval counts as
changed, unless the whole file is on record as a result.
"""

import base64
import hashlib
from collections.abc import Sequence
from itertools import compress, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.references import UNITS_SUFFIX, as_corrections, read_tiers
from gmmstudio.speech.labels.tiers import SHORTEST_INTERVAL, TIME_DECIMALS, Annotation, Tier, tidy
from gmmstudio.speech.marks import Correction, ReadBack
from gmmstudio.speech.units.assignment import Track
from gmmstudio.support.arrays import Array
from gmmstudio.support.atomic import is_as_written

RECORD_TIER = "checksums"
RECORD_HEADING = "GMM Studio finds your edits by these. Leave them as they are."
REFERENCE_ENDING = " (reference)"
CHECKSUM_BYTES = 6
# What an interval was when it was written:
BY_MODEL, BY_USER, WORD = "the model's", "corrected in the window", "a word"


class Returned(NamedTuple):
    """An exported TextGrid as it is now."""

    units: list[Tier]
    words: list[Tier]
    """One of each for a track."""
    added: list[Tier]
    """The tiers that a person has added or changed, besides those."""
    record: frozenset[str]


def read_back(recording: Recording) -> ReadBack:
    """The corrections in the exported TextGrid that lies beside the recording."""
    units, words, added, record = returned(recording.beside(UNITS_SUFFIX), recording)

    def those(tiers: Sequence[Tier], *roles: str, recorded: bool) -> tuple[Correction, ...]:
        def is_wanted(track: int, entry: Annotation) -> bool:
            return any(_checksum(role, track, entry) in record for role in roles) == recorded

        return as_corrections(
            Tier.of(entry for entry in tier.entries if is_wanted(track, entry))
            for track, tier in enumerate(tiers)
        )

    edited = those(units, BY_MODEL, BY_USER, recorded=False)
    edited_words = those(words, WORD, recorded=False)
    if not (edited or edited_words or added):
        return ReadBack()
    return ReadBack(edited, those(units, BY_USER, recorded=True), edited_words)


def returned(path: Path | None, recording: Recording, *, only_stamped: bool = False) -> Returned:
    tiers = read_tiers(path, recording, "corrections") if path else ()
    stamps = [t for t in tiers if any(RECORD_HEADING in e.text for e in t.entries)]
    if path is None or (not stamps and (only_stamped or is_as_written(path))):
        return Returned([], [], [], frozenset())
    record = frozenset(word for tier in stamps for e in tier.entries for word in e.text.split())
    own = [tier for tier in tiers if tier not in stamps and _tier_checksum(tier) not in record]
    intervals = [tier for tier in own if not tier.has_points]
    units = [tier for tier in intervals if "units" in tier.name.split()] or intervals[:1]
    # Only an aligner writes tiers of words, and these follow the units.
    titles = [tier.name.replace("units", "words") for tier in units if _checksum(WORD) in record]
    words = [tier for tier in intervals if tier.name in titles and tier not in units]
    return Returned(units, words, [t for t in own if t not in units and t not in words], record)


def record_tier(
    tracks: Sequence[Track], units: Sequence[Tier], words: Sequence[Tier], passed_on: Sequence[Tier]
) -> Tier:
    """Edits from Praat get no checksum, so that they go on counting as such."""
    checksums, end = [*map(_tier_checksum, passed_on)], units[0].end
    for track, tier in zip(tracks, units, strict=True):
        own = (track.read_back.in_force(track.marks), track.read_back.with_marks(track.marks))
        in_praat, by_hand = (_covered(tier, corrections, track.number) for corrections in own)
        roles = np.where(by_hand, BY_USER, BY_MODEL)[~in_praat].tolist()
        checksums += map(_checksum, roles, repeat(track.number), compress(tier.entries, ~in_praat))
    for number, tier in enumerate(words):
        kept = compress(tier.entries, ~_covered(tier, tracks[number].read_back.words, number))
        checksums += [_checksum(WORD), *(_checksum(WORD, number, entry) for entry in kept)]
    # In a sliver at the end, where Praat's editor has no room to draw them.
    start = round(end - SHORTEST_INTERVAL, TIME_DECIMALS)
    text = " ".join([RECORD_HEADING, *dict.fromkeys(checksums)])
    return Tier(RECORD_TIER, 0.0, end, (Annotation(0.0, start, ""), Annotation(start, end, text)))


def _covered(tier: Tier, corrections: Sequence[Correction], track: int) -> Array:
    """Whether the middle of each interval lies in one of the track's corrections."""
    own = (Annotation(c.start, c.end, c.name) for c in corrections if c.track == track)
    return Tier.of(own).index_at(tier.spans.mean(axis=0)) >= 0


def _tier_checksum(tier: Tier) -> str:
    return _checksum(tier.name, 0, *tier.entries)


def _checksum(role: str, track: int = 0, *entries: Annotation) -> str:
    """Blank intervals and the last digits of times are left out: other programs alter them."""
    parts = [f"{a:.6f} {b:.6f} {tidy(text)}" for a, b, text in entries if text.strip()]
    data = repr((role, track, parts)).encode()
    return base64.b64encode(hashlib.blake2b(data, digest_size=CHECKSUM_BYTES).digest()).decode()
