"""Choose the columns that hold measurements, and say why the others are left out."""

import re
from itertools import groupby
from string import digits

import numpy as np
import polars as pl

from gmmstudio.mixture.rounding import MOST_ANSWERS
from gmmstudio.support.arrays import Floats
from gmmstudio.table.reading.layout import FIRST_YEAR, LAST_YEAR
from gmmstudio.table.reading.spelling import name_words
from gmmstudio.table.reading.table import TELLING_CELLS, Table

RESULT_COLUMNS = ("cluster", "confidence", "log_density")

TEXT = "text"
EMPTY = "no values"
CODES = "codes: a few whole numbers"
LABELLED = "codes with labels"
SURVEY_WEIGHT = "a survey weight, by its name"

MOST_CODES = MOST_ANSWERS - 1
ROWS_PER_CODE = 5
"""Whole numbers with at most ten values, each repeated this often, are codes or ratings."""
BATTERY = 3
"""This many neighboring columns of codes with the same top answer are rating items."""
SHORTEST_RUN = 5
"""Fewer rows than this may count up by chance."""
STAMP_DIGITS = 9
"""Distinct numbers that all have one length of this or more are no measurements."""
TYPO_SHARE = 0.1
"""Up to this share of words, a column is one of numbers with typos, and worth an error."""

SERIAL_DAYS = (20_000, 70_000)
"""The years 1954 to 2091, as a spreadsheet saves a date that has lost its format."""

_DATE = re.compile(r"(?:.* )?(?<!to )(?:date|datum|datetime|timestamp)(?: .*)?")
_IDENTIFIER = re.compile(
    r"(?:.* )?(?:ids?|identifier|key|code|zip|zipcode|postcode|phone|uid|pk)|(?:id|unnamed:) .*"
    r"|(?:case|resp|subj|pat|part|pers|hh|house|user|stud|samp|rec)[a-z]*id|idno|seqn"  # as in SPSS
)
_CODE = re.compile(
    "index|idx|row|rownames|obs|observation|record|case|serial|subject|participant|patient|speaker"
    "|sample|specimen|item|trial|repetition|replicate|rep|run|session|batch|block|plate|site|class"
    "|label|cluster|group|category|type|target|truth|year|month|day"
)
_SURVEY_WEIGHT = re.compile(
    r"(?:survey|svy|sampling|samp|design|person|per|household|hh|poststrat\w*|raking|analysis|p|d|an"
    r"|pspw|fnl)(?:weights?|wt|wgt|wght)\d*|wt(?:mec|int|ss|fin)\w*|pspwght|ipw"
)
"""Without spaces. Any other weight may be a mass, unless its mean is 1."""
_OBJECT_PLACES = ("centroid x", "centroid y", "centroid z", "time", "page")
"""In our own table of objects, these tell where each one lies."""
_NUMBER_OF = re.compile(r"(?:(.*) )?(?:no|nr|num|number|#)")
"""Either which one, as in `patient number`, or how many, as in `leaf number`."""
_NUMBERED = re.compile(
    rf"(?:.* )?(?:{_CODE.pattern}|id|order|invoice|account|customer|respondent|student|employee"
    "|phone|ticket|lot|plot|tag|accession|catalog|reference|registration|room)"
)


def reasons_to_leave_out(table: Table) -> dict[str, str]:
    """For each column that is not used by default, why."""
    reasons = {name: reason for name in table.names if (reason := _reason(table, name))}
    for name in rating_items(table, [name for name in reasons if reasons[name] == CODES]):
        del reasons[name]
    return reasons


def is_named_as_code(name: str) -> bool:
    """Such as `group` or `year`."""
    return _CODE.fullmatch(" ".join(name_words(name))) is not None


def rating_items(table: Table, codes: list[str]) -> set[str]:
    """The batteries among these columns: neighbors on one scale, as in a questionnaire."""
    answers = {name: np.unique(table.numeric[name].values) for name in codes}
    answers = {name: values[~np.isnan(values)] for name, values in answers.items()}
    scales = {n: v[-1] for n, v in answers.items() if len(v) > 2 and np.ptp(v) <= MOST_CODES}
    items: set[str] = set()
    for is_scale, run in groupby(table.names, scales.__contains__):
        names = list(run) if is_scale else []
        for top in {scales[name] for name in names}:
            places = [place for place, name in enumerate(names) if scales[name] == top]
            if len(places) >= BATTERY:
                # An item may never have been given the top answer.
                stems = {names[place].rstrip(digits) for place in places}
                items.update(names[places[0] : places[-1] + 1])
                items.update(name for name in names if name.rstrip(digits) in stems)
    return items


def _reason(table: Table, name: str) -> str:
    column = table.numeric.get(name)
    if column is None:
        return TEXT
    if name in RESULT_COLUMNS and set(RESULT_COLUMNS) <= set(table.names):
        return "the result of an earlier run"
    values = column.values[~np.isnan(column.values)]
    if not len(values):
        return TEXT if column.unreadable else EMPTY
    if column.unreadable > max(2, TYPO_SHARE * len(values)):
        return f"numbers mixed with text, such as {column.example}"
    if values.min() == values.max():
        return "one value throughout"
    if name in table.labelled:
        return "codes, by its name" if is_named_as_code(name) else LABELLED
    if name in _OBJECT_PLACES and {"pixels", "centroid x"} <= set(table.names):
        return "where an object lies"
    if _is_survey_weight("".join(name_words(name)), values):
        return SURVEY_WEIGHT
    is_serial = SERIAL_DAYS[0] < values.min() and values.max() < SERIAL_DAYS[1]
    if is_serial and _DATE.fullmatch(" ".join(name_words(name))):
        return "dates"
    return _reason_for_whole_numbers(table, name, values) if column.is_whole else ""


def _is_survey_weight(name: str, values: Floats) -> bool:
    is_scaled = re.search("weight|wgt|wght|wt", name) and abs(values.mean() - 1) < 0.01
    return bool(values.min() >= 0 and (is_scaled or _SURVEY_WEIGHT.fullmatch(name)))


def _reason_for_whole_numbers(table: Table, name: str, values: Floats) -> str:
    distinct, words = len(np.unique(values)), " ".join(name_words(name))
    if distinct == len(values) and _count_rows(table, name, values):
        return "row numbers"
    if _is_named_as_identifier(name, values) or _has_leading_zeros(table, name):
        return "identifiers"
    if _are_dates(values):
        return "dates"
    if distinct == len(values) >= SHORTEST_RUN and _common_length(values) >= STAMP_DIGITS:
        return "identifiers or time stamps"
    if is_named_as_code(name):
        return "codes, by its name"
    is_count = _NUMBER_OF.fullmatch(words) or {"number", "count"} & set(words.split())
    if distinct <= MOST_CODES and len(values) >= ROWS_PER_CODE * distinct and not is_count:
        return CODES
    return ""


def _count_rows(table: Table, name: str, values: Floats) -> bool:
    """Whether these distinct numbers head the rows as an index does, or mostly go by ones."""
    is_first, steps = name == table.names[0], np.diff(values)
    if is_first and table.unnamed == {name}:
        return True
    if len(values) < SHORTEST_RUN:
        return False
    if is_first and len(values) >= 4 * SHORTEST_RUN and np.ptp(steps) == 0:
        return True
    by_ones = ((steps > 0).all() or (steps < 0).all()) and np.median(np.abs(steps)) == 1
    return bool(by_ones or np.ptp(values) + 1 == len(values))


def _is_named_as_identifier(name: str, values: Floats) -> bool:
    words = " ".join(name_words(name))
    if not (numbered := _NUMBER_OF.fullmatch(words)):
        return _IDENTIFIER.fullmatch(words) is not None
    # In capitals, NO is nitric oxide.
    is_named_so = _NUMBERED.fullmatch(numbered[1]) if numbered[1] else name.strip() != "NO"
    return bool(is_named_so or _IDENTIFIER.fullmatch(words) or _look_assigned(values))


def _look_assigned(values: Floats) -> bool:
    """Numbers that were handed out rise down the table, recur equally often, or share a length."""
    counts = np.unique(values, return_counts=True)[1]
    is_balanced = counts.min() == counts.max() and (counts[0] > 1 or _common_length(values) > 4)
    return bool(is_balanced or (np.diff(values) >= 0).all())


def _common_length(values: Floats) -> int:
    """How many digits each has, or 0 if they differ in that."""
    shortest, longest = (len(f"{end:.0f}") for end in (values.min(), values.max()))
    return shortest if shortest == longest and values.min() >= 0 else 0


def _has_leading_zeros(table: Table, name: str) -> bool:
    return table.cells[name].head(TELLING_CELLS).cast(pl.String).str.contains(r"^ *0[0-9]+$").any()


def _are_dates(values: Floats) -> bool:
    """Such as 20240131."""
    if _common_length(values) != len("YYYYMMDD"):  # polars would also take 2024011 for a day
        return False
    texts = pl.Series(values[:TELLING_CELLS]).cast(pl.Int64).cast(pl.String)
    days = texts.str.to_date("%Y%m%d", strict=False)
    return not days.has_nulls() and days.dt.year().is_between(FIRST_YEAR, LAST_YEAR).all()
