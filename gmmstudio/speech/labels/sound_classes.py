"""Tell vowels and sibilants by their labels: in IPA, ARPAbet, SAMPA, or an alphabet."""

import re
import unicodedata
from collections.abc import Collection

_ARPABET = re.compile(r"(aa|ae|ah|ao|aw|axr?|ax-h|ay|eh|er|ey|ih|ix|iy|ow|oy|uh|uw|ux)[012]?", re.I)
_ARPABET_CONSONANTS = ("y", "v", "q", "el", "em", "en", "eng")
_SAMPA = re.compile(r"[@{}&QV1236789][UIO@\\]?[:~`]*")
_IPA = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻᵿı"  # noqa: RUF001
_GREEK_AND_CYRILLIC = "αεηιουωаеиоуыэюяіє"
_BEFORE_A_VOWEL = "\u02c8\u02cc'\"%"  # marks of stress
_SIBILANT_NAME = re.compile(r"(LETTER|SEONG|CHARACTER) (FINAL )?([SZ]|ES|EZH|CHE|TSE|C WITH CURL)")


def is_sibilant(consonant: str) -> bool:
    """By Unicode's names for its letters, which serve for most scripts."""
    names = (unicodedata.name(letter, "") for letter in consonant)
    return consonant.lower() in ("ch", "jh") or any(map(_SIBILANT_NAME.search, names))


def vowels_among(labels: Collection[str]) -> dict[str, bool | None]:
    """Whether each is a vowel, or None where the label does not tell.

    They are judged together, since `y` is a consonant in ARPAbet and a vowel in IPA.
    """
    consonants = _ARPABET_CONSONANTS if any(map(_ARPABET.fullmatch, labels)) else ()
    return {label: label.lower() not in consonants and _is_vowel(label) for label in labels}


def _is_vowel(label: str) -> bool | None:
    bare = unicodedata.normalize("NFD", label.lstrip(_BEFORE_A_VOWEL))
    if not bare or label.lower() == "й" or "\u032f" in bare[:2]:  # glides
        return False
    if bare[0].lower() in _IPA + _GREEK_AND_CYRILLIC or _SAMPA.fullmatch(bare):
        return True
    name = unicodedata.name(bare[0], "")
    if re.search("VOWEL|JUNGSEONG|LETTER [AEIOU]+$", name):
        return not name.startswith("CYRILLIC") or None
    is_alphabetic = re.match("LATIN|GREEK|CYRILLIC|HANGUL", name)
    return False if is_alphabetic or not label[0].isalnum() else None
