"""Which reference tiers hold a recording's phones."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.references import reference_tiers
from gmmstudio.speech.labels.tiers import NO_TIER, Annotation, Tier, tidy
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import listed

PHONE_TIER = re.compile(r"(?<![a-z])phon|^seg|^mau$", re.IGNORECASE)
# As TIMIT, the Montreal Forced Aligner, MAUS and people write a pause.
PAUSE_LABEL = re.compile(r"[<\[(]?(sil\d*|silence|silent|sp|pau|pause|p:>|h#|#|_)[>\])]?", re.I)
_ROLE = re.compile(r"\s*[-_:@]?\s*\b(phon\w*|segments?|words?|utterances?)\b\s*[-_:@]?", re.I)
# Two tiers that speak at once for more of the time than this describe the same speaker.
MOST_OVERLAP = 0.5
MOST_LABEL_FILES = 200  # that are read for the names of their tiers
NO_LABELS = (
    "No recording has reference labels. Put them beside a recording, under its name: "
    "a TextGrid, Audacity labels (.txt), or a .phn or .lab file."
)


def phone_tiers(tiers: Sequence[Tier], name: str | None = None) -> tuple[Tier, ...]:
    """The tiers of this name, or with it in their names: one for each speaker.

    With no name, those whose names say that they hold phones, or else the finest one.
    """
    labelled = [t for t in tiers if not t.has_points and any(e.text.strip() for e in t.entries)]
    if name:
        named = [tier for tier in labelled if tidy(tier.name) == tidy(name)]
        named = named or [t for t in labelled if tidy(name).casefold() in tidy(t.name).casefold()]
    else:
        named = [tier for tier in labelled if PHONE_TIER.search(tier.name)]
        named = named or sorted(labelled, key=_fineness)[:1]
    return one_for_each_speaker(named, _fineness)


def one_for_each_speaker(tiers: Sequence[Tier], rank: Callable[[Tier], int]) -> tuple[Tier, ...]:
    """Of tiers that describe the same speech, the one of the lowest rank stays."""
    chosen: list[Tier] = []
    for tier in sorted(tiers, key=rank):
        if not any(_are_one_speaker(tier, other) for other in chosen):
            chosen.append(tier)
    return tuple(tier for tier in tiers if any(tier is each for each in chosen))


def speaker_in(tier: Tier, tiers: Sequence[Tier]) -> str:
    """Bob, for `Bob - phones`, or for a tier `Bob` among those of other speakers."""
    name = tidy(tier.name)
    if len(tiers) == 1 and " - " not in name:
        return ""
    short = _ROLE.sub("", name).strip() or name
    is_clear = sum(_ROLE.sub("", tidy(each.name)).strip() == short for each in tiers) <= 1
    return short if is_clear else f"{name} {next(n for n, t in enumerate(tiers, 1) if t is tier)}"


def spoken(tier: Tier) -> list[Annotation]:
    """The entries that are neither blank nor pauses."""
    return [e for e in tier.entries if e.text.strip() and not PAUSE_LABEL.fullmatch(e.text.strip())]


def reference_phones(recording: Recording, options: SpeechOptions) -> list[Tier]:
    """A tier for each track. As many tiers as channels are taken to be theirs, in order."""
    tiers, channel = phone_tiers(reference_tiers(recording), options.tier), options.channel
    if channel != "mix" and len(tiers) == recording.channels:
        return [*tiers] if channel == "each" else [*tiers[channel - 1 : channel]]
    count = recording.track_count(channel)
    return [_joined(tiers)] if tiers and count == 1 else [NO_TIER] * count


def tier_names(recordings: Sequence[Recording], task: Task) -> list[str]:
    """The names of the tiers that could be scored or taught."""
    files: list[tuple[Tier, ...]] = []
    for recording in task.tracked(recordings, "Reading the labels"):
        with suppress(InputError):  # it is named when its recording is shown
            if len(files) < MOST_LABEL_FILES and (tiers := reference_tiers(recording)):
                files.append(tiers)
    return list(dict.fromkeys(t.name for tiers in files for t in tiers if not t.has_points))


def why_no_phones(recordings: Iterable[Recording], name: str | None) -> str:
    tiers = next(filter(None, map(reference_tiers, recordings)), ())
    if name and tiers and not phone_tiers(tiers, name):
        return f"No labels are in a tier {name!r}. Choose from: {listed([t.name for t in tiers])}."
    return NO_LABELS


def _fineness(tier: Tier) -> int:
    return -len(tier.entries)


def _speaks(texts: Array) -> Array:
    return np.array([bool(text) and not PAUSE_LABEL.fullmatch(text) for text in texts], bool)


def _are_one_speaker(tier: Tier, other: Tier) -> bool:
    if all(" - " in each.name for each in (tier, other)):  # as in `Bob - phones`
        return tier.name.split(" - ")[0] == other.name.split(" - ")[0]
    times = np.concatenate([[], *(np.linspace(a, b, 7)[1:-1] for a, b, _ in spoken(tier))])
    return bool(len(times) and _speaks(other.texts_at(times)).mean() > MOST_OVERLAP)


def _joined(tiers: Sequence[Tier]) -> Tier:
    """A phone outweighs another speaker's pause. Where two speak at once, the time is blank."""
    if len(tiers) == 1:
        return tiers[0]
    edges = np.unique(np.hstack([tier.spans for tier in tiers]))
    pieces = np.transpose([tier.texts_at((edges[:-1] + edges[1:]) / 2) for tier in tiers])
    entries: list[Annotation] = []
    for start, end, texts in zip(edges.tolist(), edges[1:].tolist(), pieces, strict=False):
        spoken = texts[_speaks(texts)]
        text = max(spoken, default=max(texts)) if len(spoken) < 2 else ""
        joins = entries and entries[-1].text == text
        entries.append(Annotation(entries.pop().start if joins else start, end, text))
    return Tier(" + ".join(t.name for t in tiers), entries[0].start, edges[-1], tuple(entries))
