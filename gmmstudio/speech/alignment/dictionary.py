"""How words are said: by a pronouncing dictionary, or else letter by letter."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from gmmstudio.speech.labels.references import read_text_file
from gmmstudio.speech.labels.tiers import tidy
from gmmstudio.support.errors import InputError

Pronunciation = tuple[str, ...]

SPOKEN_NOISE = "spn"
"""The unit for a remark such as [laughs], and for a letter that the model has not met."""
MAX_MEGABYTES = 25  # CMUdict has 4
MOST_VARIANTS = 16
_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"^;;;.*|\s# .*", re.MULTILINE)  # as in CMUdict
_PROBABILITY = re.compile(r"\d*\.\d+(e-?\d+)?")  # the Montreal Forced Aligner's, before the phones
_REMARK = re.compile(r"\[[^\[\]]+\]|<[^<>]+>|\{[^{}]+\}|\(\(.*\)\)")
_DASHES = re.compile("--+|[\u2013\u2014\u2026]")


class Dictionary:
    """A word and then its phones on each line. A word may have several lines."""

    def __init__(self, text: str) -> None:
        self._entries: dict[str, list[str]] = {}
        for line in _COMMENT.sub("", text).splitlines():
            if len(parts := line.split(maxsplit=1)) == 2:
                word = _VARIANT_NUMBER.sub("", parts[0]) if parts[0][-1] == ")" else parts[0]
                self._entries.setdefault(word, []).append(parts[1])

    def __bool__(self) -> bool:
        return bool(self._entries)

    def phones(self) -> set[str]:
        found = " ".join(line for lines in self._entries.values() for line in lines).split()
        return {each for each in set(found) if not _PROBABILITY.fullmatch(each)}

    def variants(self, word: str) -> tuple[Pronunciation, ...]:
        """Empty if it lacks the word. The parts of a hyphenated one are looked up apart."""
        word = word.replace("\u2019", "'")
        forms = (word, word.lower(), word.upper(), word.capitalize())
        lines = next((self._entries[form] for form in forms if form in self._entries), [])
        found = (tuple(p for p in line.split() if not _PROBABILITY.fullmatch(p)) for line in lines)
        if not lines and "-" in word and all(parts := [*map(self.variants, word.split("-"))]):
            return (tuple(phone for part in parts for phone in part[0]),)
        return tuple(dict.fromkeys(filter(None, found)))[:MOST_VARIANTS]

    def lacking(self, words: Iterable[str]) -> list[str]:
        return [word for word in words if self and not self.variants(word)]

    def words_in(self, text: str) -> list[str]:
        """Without the punctuation around them, unless an entry has it, as SAMPA's `{` does."""
        words = []
        for token in _DASHES.sub(" ", tidy(text)).split():
            if token in self._entries or _REMARK.fullmatch(token):
                words.append(token)
            elif spelled(bare := token.strip("".join(filter(_is_punctuation, token)))):
                words.append(bare)
        return words


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def spelled(word: str) -> Pronunciation:
    """Its letters in lower case, each with its accents. Hangul is taken apart into jamo."""
    if _REMARK.fullmatch(word):
        return (SPOKEN_NOISE,)
    letters: list[str] = []
    for character in unicodedata.normalize("NFD", word.lower()):
        category = unicodedata.category(character)
        if letters and (unicodedata.combining(character) or category == "Lm"):
            letters[-1] += character
        elif category[0] in "LMNS" and character not in "\u02c8\u02cc":  # IPA's stress marks
            letters.append(character)
    return tuple(map(tidy, letters))


parsed = lru_cache(maxsize=2)(Dictionary)


def read_dictionary(path: Path) -> str:
    """The file's text, once it is known to hold entries."""
    try:
        data, encoding = read_text_file(path, MAX_MEGABYTES)
        text = tidy(data.decode(encoding))
        if not parsed(text):
            raise ValueError("no line has a word and its phones")
    except (OSError, ValueError) as error:
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
        # Without a path, since the fault is not that of one input.
        raise InputError(
            f"The dictionary {path} cannot be read: {getattr(error, 'strerror', cause)}."
        ) from error
    return text
