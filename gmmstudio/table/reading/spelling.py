"""How people spell numbers, gaps, names and labels. The patterns suit `re` and polars alike."""

import re
import unicodedata
from decimal import Decimal

from gmmstudio.support.spreadsheet import restored_cell

LabelKey = tuple[bool, Decimal | str]

MISSING = r"^(?i:|na|n/a|n\.a\.|nan|<na>|null|none|nil|nd|n\.d\.|missing|\\n|[-.?\u2013\u2014]+)$"
SPREADSHEET_ERROR = r"^#[A-Z][A-Z/0]+[!?]?$"

CURRENCY = r"[$€£¥₹]"
UNIT = r"(?:[^\W\d_]|[%‰°$€£¥₹])[^\s\d]{0,7}[23]?"
"""What may follow a number: kg, %, °C, m/s2."""

_MISSING = re.compile(f"{MISSING}|{SPREADSHEET_ERROR}")
_NUMBER = re.compile(
    rf"[-+(\u2212]?{CURRENCY}?[-\u2212]?[.,]?\d+(?:[.,'\u2019\u00a0\u202f ]\d+)*\.?"
    rf"(?:[eE][-+]?\d+)?[-)]?(?:%|\s{UNIT})?"
)
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(?:\.[0-9]*|,[0-9]{1,2})?")


def is_number(cell: str) -> bool:
    """A loose test, good enough to tell rows of data from titles and names."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    return not is_number(cell) and _MISSING.match(cell.strip()) is None


def name_words(name: str) -> list[str]:
    """The words of a column's name: `sampleID`, `Sample ID` and `sample_id` have the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\s_.()\[\]]+", spaced.casefold().removeprefix("'"))


def tidy_label(cell: str) -> str:
    """Without padding, and with each accent stored in one way. Letter case stays."""
    return " ".join(unicodedata.normalize("NFC", cell).strip("\u200b\ufeff").split())


def label_key(label: str) -> LabelKey:
    """Equal for two spellings of one label, such as 1 and 1.0. Numbers sort before words."""
    text = tidy_label(restored_cell(label))
    if _PLAIN_NUMBER.fullmatch(text):
        return False, Decimal(text.replace(",", "."))
    return True, text


def answer_key(answer: str) -> LabelKey:
    """Also equal for `Yes.` and `yes`, but not for short codes such as the genotypes Aa and aa."""
    answer = unicodedata.normalize("NFKC", answer).removesuffix(".")
    folded = answer.casefold()
    return label_key(folded if len(folded) > 2 or folded in ("y", "n", "no") else answer)


def quoted(cell: str) -> str:
    """A cell for a one-line message."""
    return repr(cell if len(cell) <= 40 else cell[:39] + "…")
