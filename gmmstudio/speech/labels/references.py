"""The labels that lie beside a recording: a TextGrid, .phn, .lab, or Audacity's.

References have its name. Units that the user has corrected in Praat keep the name of their export.
"""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.textgrid import BINARY_START, parse_textgrid
from gmmstudio.speech.labels.tiers import SLIVER, Annotation, Tier, tidy, with_blanks
from gmmstudio.speech.marks import Correction
from gmmstudio.support.atomic import is_as_written
from gmmstudio.support.errors import InputError

SUFFIXES = (".TextGrid", ".textgrid", ".TEXTGRID", ".phn", ".PHN", ".lab", ".LAB", ".txt", ".TXT")
UNITS_SUFFIX = ".units.TextGrid"
MAX_MEGABYTES = 128  # twelve hours of phones and words, in UTF-16
MAX_OVERLAP = 32  # labels at one time, each of which needs a tier

# Audacity writes the decimal mark of the user's language.
_NUMBER = r"(-?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?)"
_TIME = rf" *{_NUMBER} *"
_AUDACITY = re.compile(rf"{_TIME}\t{_TIME}(?:\t(.*))?")
# A list of labels, as against a transcript, even if a spreadsheet has changed its tabs.
_TWO_TIMES = re.compile(rf'^"?{_TIME}"?[\t;,]"?{_TIME}"?(?:[\t;,]|\r?$)', re.MULTILINE)
_START_AND_END = re.compile(rf"\s*{_NUMBER}\s+{_NUMBER}\s+(\S.*?)\s*")
_END_AND_COLOR = re.compile(rf"\s*{_NUMBER}\s+-?\d+(?:\s+(.*?))?\s*")
_HTK_TICKS = 10_000_000  # in a second
_QUOTED_CELL = re.compile(r'(?<![^\t\r\n])"((?:[^"\r\n]|"")*+)"(?![^\t\r\n])')


def reference_tiers(recording: Recording) -> tuple[Tier, ...]:
    """The tiers of the first label file that has the recording's name, if there is one."""
    paths = filter(None, map(recording.beside, SUFFIXES))
    return next(filter(None, (read_tiers(path, recording, "labels") for path in paths)), ())


def plain_transcript(recording: Recording) -> str:
    """The text of a .lab or .txt file beside the recording that is no list of labels."""
    for path in filter(None, map(recording.beside, (".lab", ".LAB", ".txt", ".TXT"))):
        if not read_tiers(path, recording, "words"):
            data, encoding = read_text_file(path, MAX_MEGABYTES)
            try:
                return data.decode(encoding)
            except UnicodeError as error:
                cause = f"its words in {path.name} are not UTF-8 or UTF-16 text"
                raise InputError(f"{cause}. Save them again, in UTF-8.", recording.path) from error
    return ""


def label_files_beside(recording: Path) -> list[Path]:
    paths = map(recording.with_suffix, (*SUFFIXES, UNITS_SUFFIX))
    return [
        p for p in paths if p.is_file() and not (p.name.endswith(UNITS_SUFFIX) and is_as_written(p))
    ]


def as_corrections(tiers: Iterable[Tier]) -> tuple[Correction, ...]:
    """The named intervals of these tiers, of which each is one track's."""
    corrections = []
    for track, tier in enumerate(tiers):
        reached = 0.0
        for start, end, text in tier.entries:
            if text.strip() and end > (start := max(start, reached)):
                corrections.append(Correction(start, reached := end, tidy(text), track))
    return tuple(corrections)


def read_text_file(path: Path, megabytes: int) -> tuple[bytes, str]:
    """The bytes, and their encoding: UTF-8 or UTF-16, with a byte order mark or without."""
    if path.stat().st_size > megabytes * 1_000_000:
        raise ValueError(f"it is larger than the limit of {megabytes} MB")
    data = path.read_bytes()
    return data, json.detect_encoding(data)


def read_tiers(path: Path, recording: Recording, noun: str) -> tuple[Tier, ...]:
    try:
        return _tiers_in(path, recording)
    except (OSError, ValueError) as error:
        cause = "it is not UTF-8 or UTF-16 text" if isinstance(error, UnicodeError) else error
        raise InputError(
            f"its {noun} in {path.name} cannot be read: {cause}. "
            "Save them again, in UTF-8, or move them away.",
            recording.path,
        ) from error


def _tiers_in(path: Path, recording: Recording) -> tuple[Tier, ...]:
    """A .txt or .lab file that is a transcript, not a list of labels, has no tiers."""
    (data, encoding), suffix = read_text_file(path, MAX_MEGABYTES), path.suffix.lower()
    if suffix == ".textgrid":
        try:
            return parse_textgrid(data if data.startswith(BINARY_START) else data.decode(encoding))
        except UnicodeDecodeError:  # Praat's own second choice
            return parse_textgrid(data.decode("cp1252"))
    if suffix == ".txt" and not _TWO_TIMES.search(data.decode(encoding, "replace")):
        return ()
    text = data.decode(encoding)
    if suffix in (".phn", ".lab"):
        levels = _timed_lines(text, recording, is_lab=suffix == ".lab")
        named = zip(("phones", "words"), levels, strict=False)
        return tuple(t for name, own in named for t in _as_tiers(name, own, recording.duration))
    # R and spreadsheets may quote every label. A few in quotes were typed so.
    if all(line.rstrip().endswith('"') for line in _lines(text) if line.strip()):
        text = _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"'), text)
    return _as_tiers("labels", _entries(text, _AUDACITY), recording.duration)


def _timed_lines(text: str, recording: Recording, *, is_lab: bool) -> list[list[Annotation]]:
    """By level. Whole numbers count samples or, in a .lab, HTK's ticks: whichever fits."""
    lines = _lines(text)
    if is_lab and "#" in map(str.strip, lines):  # ESPS: after a header, each label's end
        found = [_END_AND_COLOR.fullmatch(line) for line in lines]
        ends = [(float(match[1].replace(",", ".")), match[2] or "") for match in found if match]
        starts = [0.0, *(end for end, _ in ends)]
        return [[Annotation(a, *b) for a, b in zip(starts, ends, strict=False) if a < b[0]]]
    if is_lab and not _START_AND_END.match(text):
        return []
    likeliest = re.split(r"(?m)^\s*///", text)[0]  # of HTK's alternative transcriptions
    entries, rate = _entries(likeliest, _START_AND_END), 1
    if all(entry.start % 1 == entry.end % 1 == 0 for entry in entries):
        last = max((entry.end for entry in entries), default=0)
        rates = (1, recording.sample_rate, _HTK_TICKS) if is_lab else (1, recording.sample_rate)
        rate = next((r for r in rates if last / r < 2 * recording.duration + 1), rates[-1])
    entries = [Annotation(start / rate, end / rate, label) for start, end, label in entries]
    return _htk_levels(entries) if rate == _HTK_TICKS else [entries]


def _htk_levels(entries: list[Annotation]) -> list[list[Annotation]]:
    """After its name, a label may have a score, and then the name of the word that starts there."""
    phones, words = [], list[Annotation]()
    for start, end, text in entries:
        name, *others = text.split()
        phones.append(Annotation(start, end, name))
        if word := next((each for each in others if not re.fullmatch(_NUMBER, each)), None):
            words.append(Annotation(start, end, word))
        elif words:
            words[-1] = words[-1]._replace(end=end)
    return [phones, words]


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)


def _entries(text: str, form: re.Pattern[str]) -> list[Annotation]:
    entries = []
    for number, line in enumerate(_lines(text), start=1):
        # After a backslash, Audacity gives the frequencies of the label before.
        if not line.strip() or line.startswith("\\"):
            continue
        if not (match := form.fullmatch(line)):
            between = ", with tabs between them" if form is _AUDACITY else ""
            raise ValueError(f"line {number} is not a start, an end and a label{between}")
        start, end = (float(time.replace(",", ".")) for time in match.group(1, 2))
        if not -math.inf < start <= end < math.inf:
            raise ValueError(f"line {number} ends before it starts")
        entries.append(Annotation(start, end, (match[3] or "").rstrip("\t")))
    return sorted(entries)


def _as_tiers(name: str, entries: list[Annotation], duration: float) -> tuple[Tier, ...]:
    """Praat wants points apart from intervals, no overlap within a tier, and blanks in the gaps."""
    first = min([0.0, *(entry.start for entry in entries)])
    last = max([duration, *(entry.end for entry in entries)])
    tiers = []
    for lane in _lanes([entry for entry in entries if entry.end > entry.start], -SLIVER):
        tiers.append(with_blanks(Tier(name, first, last, tuple(lane))))
    for lane in _lanes([entry for entry in entries if entry.end == entry.start], 0):
        tiers.append(Tier(f"{name} (points)", first, last, tuple(lane), has_points=True))
    names = [f"{tier.name} {n + 1}" if n else tier.name for n, tier in enumerate(tiers)]
    return tuple(replace(tier, name=new) for tier, new in zip(tiers, names, strict=True))


def _lanes(entries: list[Annotation], least_gap: float) -> list[list[Annotation]]:
    lanes: list[list[Annotation]] = []
    for entry in entries:
        for lane in lanes:
            if entry.start - lane[-1].end > least_gap and entry.end > lane[-1].end:
                lane.append(entry)
                break
        else:
            lanes.append([entry])
        if len(lanes) > MAX_OVERLAP:
            raise ValueError(f"more than {MAX_OVERLAP} labels overlap at {entry.start:g} s")
    return lanes
