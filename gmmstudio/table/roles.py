"""Decide which columns a model uses, and which of those are categories."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gmmstudio.table.columns import (
    BATTERY,
    CODES,
    LABELLED,
    MOST_CODES,
    ROWS_PER_CODE,
    TEXT,
    is_named_as_code,
    rating_items,
    reasons_to_leave_out,
)
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.labels import NO_CODES
from gmmstudio.table.reading.table import Table

MAX_LEVELS = 50


class Roles(NamedTuple):
    """All in the table's order."""

    measurements: tuple[str, ...]
    categories: tuple[str, ...]
    left_out: dict[str, str]
    """The columns that the user may have expected, with the reasons."""


def roles_of(table: Table, options: TableOptions) -> Roles:
    reserved = _reserved_columns(table, options)
    given = options.categories
    named = table.find([name for name in given or () if name != NO_CODES])
    if named and all(name in reserved for name in named):  # it only says how to read those
        given = None
    if options.columns is None:
        left_out = reasons_to_leave_out(table)
        if options.compare is not None:
            left_out[table.find([options.compare])[0]] = "the known groups"
        left_out |= reserved
        used = [name for name in table.names if name not in left_out]
        if not named or given is None:
            used += _default_items(table, left_out, used, with_text=given is None)
    else:
        left_out, used = reserved, list(table.find(options.columns))
    used = [name for name in dict.fromkeys((*used, *named)) if name not in reserved]
    if options.columns is None:
        used.sort(key=table.names.index)
    categories = {*named, *(name for name in used if name not in table.numeric)}
    if given is None:
        categories |= _default_categories(table, used)
    if categories:  # then "text" alone would not say why
        by_name = [name for name in left_out if left_out[name] == TEXT and is_named_as_code(name)]
        left_out |= dict.fromkeys(by_name, "labels, by its name")
    return Roles(
        tuple(name for name in used if name not in categories),
        tuple(name for name in used if name in categories),
        {name: reason for name, reason in left_out.items() if name not in used},
    )


def _reserved_columns(table: Table, options: TableOptions) -> dict[str, str]:
    """Those with another job, which are never clustered by."""
    jobs = {
        "a covariate": options.covariates,
        "an outcome": options.outcomes,
        "the weights": (options.weights,) if options.weights else (),
        "the known classes": (options.teach,) if options.teach else (),
    }
    return {name: job for job, names in jobs.items() for name in table.find(names)}


def _few_answers(table: Table, name: str) -> tuple[str, ...]:
    """The column's answers, if they are few and recur as those to a question do."""
    if not table.has_at_most(name, MAX_LEVELS):  # spellings and marks for gaps count here too
        return ()
    answers = table.answers(name)
    count, given = len(answers.names), np.count_nonzero(answers.codes >= 0)
    return answers.names if 2 <= count <= min(MOST_CODES + 1, given / ROWS_PER_CODE) else ()


def _default_items(
    table: Table, left_out: dict[str, str], measurements: Sequence[str], *, with_text: bool
) -> list[str]:
    """The questions of a table that has at most a few ratings besides, or else the batteries of
    questions, if those outnumber the measurements.
    """
    reasons = (CODES, LABELLED, TEXT) if with_text else (CODES, LABELLED)
    items = {
        name: answers
        for name, reason in left_out.items()
        if reason in reasons
        and not is_named_as_code(name)
        and (answers := _few_answers(table, name))
    }
    if len(items) > len(measurements) and all(_few_answers(table, name) for name in measurements):
        return list(items)
    runs = (list(run) for answers, run in groupby(table.names, items.get) if answers)
    batteries = [name for run in runs if len(run) >= BATTERY for name in run]
    return batteries if len(batteries) > len(measurements) else []


def _default_categories(table: Table, used: Sequence[str]) -> set[str]:
    """Text, labelled codes, two whole numbers, and the ratings that no bell curve would suit."""
    few = {name: _few_answers(table, name) for name in used if name in table.numeric}
    coded = {name: own for name, own in few.items() if own and table.numeric[name].is_whole}
    certain = {name for name in used if name not in few or name in table.labelled}
    certain |= {name for name, answers in coded.items() if len(answers) == 2}
    ratings = coded.keys() - certain
    are_piled = 2 * sum(_piles_up(table, name) for name in ratings) > len(ratings) >= BATTERY
    on_scales = ratings & rating_items(table, list(coded))
    is_all_answers = len(certain | ratings) == len(used) and len(certain) > len(on_scales)
    return certain | ratings if are_piled or is_all_answers else certain


def _piles_up(table: Table, name: str) -> bool:
    """Whether its commonest answer is at an end of its scale, by more than chance would give."""
    counts = np.bincount(table.answers(name).codes + 1)[1:]
    end, inner = max(counts[0], counts[-1]), counts[1:-1].max()
    return bool(end - inner > 2 * np.sqrt(end + inner))
