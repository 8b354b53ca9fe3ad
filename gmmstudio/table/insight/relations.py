"""How the classes relate to columns that they were not made from: outcomes and covariates."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gmmstudio.mixture import scoring, three_step
from gmmstudio.mixture.categories import indicators
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import class_indices
from gmmstudio.model.model import Class
from gmmstudio.model.standard_errors import Z, deviations_of
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.table.assignment import TableAssignment
from gmmstudio.table.features import category_of, table_features
from gmmstudio.table.insight.digits import decimals_for, p_value, ratio, written
from gmmstudio.table.insight.profiles import LabelledTable, is_own_fit
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.table import Table

OUTCOME_COLUMNS = ("outcome", "cluster", "mean", "se", "low", "high", "wald", "df", "p", "rows")
COVARIATE_COLUMNS = (
    *("covariate", "cluster", "reference", "odds_ratio", "low", "high"),
    *("coefficient", "se", "p", "rows"),
)


class Variable(NamedTuple):
    """A column of numbers, or the indicators of a column's answers."""

    titles: list[str]
    values: Floats
    """(rows, titles), with NaN where the cell is missing."""

    def without_first_answer(self) -> "Variable":
        """The others tell it, so it would make a regression singular."""
        return Variable(self.titles[1:], self.values[:, 1:]) if len(self.titles) > 1 else self


class Relations(NamedTuple):
    """A table has no rows if no column was named for it."""

    outcomes: Spreadsheet
    covariates: Spreadsheet

    def for_reading(self, classes: Sequence[Class]) -> tuple[Spreadsheet, Spreadsheet]:
        """Both tables as a paper has them, with a column for each class."""
        names = {each.number: each.name for each in classes}
        means, odds = Spreadsheet([], []), Spreadsheet([], [])
        if blocks := _by_variable(self.outcomes):
            titles = [names[row["cluster"]] for row in blocks[0]]
            means = Spreadsheet(["Mean (SE)", *titles, "Wald (df)", "p"], [*map(_means, blocks)])
        if blocks := _by_variable(self.covariates):
            titles = [names[row["cluster"]] for row in blocks[0]]
            title = f"Odds ratio against {names[blocks[0][0]['reference']]} (95% interval)"
            odds = Spreadsheet([title, *titles], [*map(_odds, blocks)])
        return means, odds


def _by_variable(table: Spreadsheet) -> list[list[dict[str, Any]]]:
    return [list(rows) for _, rows in groupby(table.to_records(), itemgetter(table.header[0]))]


def _means(rows: list[dict[str, Any]]) -> list[str]:
    values, errors = np.array([(row["mean"], row["se"]) for row in rows]).T
    cells, first = written(values, decimals_for(values, errors, 2), errors), rows[0]
    return [first["outcome"], *cells, f"{first['wald']:.1f} ({first['df']})", p_value(first["p"])]


def _odds(rows: list[dict[str, Any]]) -> list[str]:
    cells = (f"{ratio(r['odds_ratio'])} ({ratio(r['low'])} to {ratio(r['high'])})" for r in rows)
    return [rows[0]["covariate"], *cells]


def _variables(
    table: Table, rows: Integers, names: tuple[str, ...], options: TableOptions
) -> list[Variable]:
    categories = {table.named(name) for name in options.categories or ()} | table.labelled
    variables = []
    for name in table.find(names):
        if name in table.numeric and name not in categories:
            titles, values = [name], table.points([name])
        else:
            levels, codes = category_of([table], name).levels, table.answers(name).codes
            titles = [f"{name} = {level}" for level in levels]
            values = np.where(codes[:, None] < 0, np.nan, indicators((len(levels),), [codes]))
        if not np.fmin.reduce(values, axis=None) < np.fmax.reduce(values, axis=None):
            raise InputError(f"the column {name} does not vary. Leave it out.", table.path)
        variables.append(Variable(titles, values[rows]))
    return variables


_found: WeakKeyDictionary[TableAssignment, tuple[object, Relations]] = WeakKeyDictionary()


def relations_of(labelled: LabelledTable, task: Task) -> Relations:
    """They take many refits, so the report and both exports of one result share them."""
    if (history := labelled.history) is None:
        cause = "outcomes and covariates need the model to be fitted to it."
        raise InputError(cause, labelled.source.path)
    asked = history.settings.options, history.is_joint
    known = _found.get(labelled.assignment)
    if known is None or known[0] != asked:
        known = _found[labelled.assignment] = asked, _related(labelled, asked[0], task)
    return known[1]


def _related(labelled: LabelledTable, options: TableOptions, task: Task) -> Relations:
    """For the model's own table, the errors also allow for the uncertainty of its parameters."""
    model, table = labelled.model, labelled.source.table(task)
    features, places = table_features([table], model.recipe), class_indices(model)
    rows, points = features.origins[0][1], features.points
    clusters = np.unique(places[: model.mixture.k])
    classes = [model.classes[place] for place in clusters]
    if len(classes) < 2:
        raise InputError("there is one class, so no outcome or covariate can differ.", table.path)
    outcomes = _variables(table, rows, options.outcomes, options)
    covariates = [
        each.without_first_answer() for each in _variables(table, rows, options.covariates, options)
    ]
    results, design = (
        np.hstack([points[:, :0], *(each.values for each in own)]) for own in (outcomes, covariates)
    )
    design, to_own_units = _standardized(design, table)
    start: Floats | None = None

    def statistic(mixture: Mixture, drawn: Integers, weights: Floats) -> Floats:
        nonlocal start
        posteriors = scoring.responsibilities(
            mixture, points[drawn], places[: mixture.component_count]
        )
        weights = weights * np.isin(posteriors.argmax(axis=1), clusters)  # outliers have no class
        labels = posteriors[:, clusters].argmax(axis=1)
        rates = three_step.label_rates(posteriors[:, clusters], labels, weights)
        means = three_step.bch_means(rates, labels, weights, results[drawn])
        logits = np.zeros((len(classes) - 1, 1))
        if covariates:
            logits = three_step.class_logits(rates, labels, weights, design[drawn], start)
            start = logits if start is None else start
        return np.hstack([means, np.pad(logits @ to_own_units, ((1, 0), (0, 0)))])

    sizes = np.bincount(scoring.labels(model.mixture, points, places), minlength=len(places))
    if not sizes[clusters].all():
        raise InputError("a class has no rows, so it cannot be compared. Lower K.", table.path)
    weights = np.ones(len(rows)) if features.weights is None else features.weights
    found = statistic(model.mixture, np.arange(len(rows)), weights)
    deviations = deviations_of(statistic, features, model.mixture, task, refit=is_own_fit(labelled))
    count = results.shape[1]
    outcome_rows = _outcome_rows(outcomes, classes, found, deviations)
    covariate_rows = _covariate_rows(covariates, classes, found[:, count:], deviations[..., count:])
    return Relations(
        Spreadsheet(OUTCOME_COLUMNS, list(outcome_rows)),
        Spreadsheet(COVARIATE_COLUMNS, list(covariate_rows) if covariates else []),
    )


def _standardized(design: Floats, table: Table) -> tuple[Floats, Floats]:
    """The covariates as z-scores, and the matrix that takes coefficients back to their units."""
    complete = design[~np.isnan(design).any(axis=1)]
    is_usable = len(complete) > design.shape[1] and np.ptp(complete, axis=0).all()
    if is_usable:
        centers, scales = complete.mean(axis=0), complete.std(axis=0)
        is_usable = np.linalg.matrix_rank((complete - centers) / scales) == len(scales)
    if not is_usable:
        cause = "in the rows that have all the covariates, one follows from the others. Drop one."
        raise InputError(cause, table.path)
    back = np.diag(np.append(1, 1 / scales))
    back[1:, 0] = -centers / scales
    return (design - centers) / scales, back


def _outcome_rows(
    outcomes: list[Variable], classes: list[Class], means: Floats, deviations: Floats
) -> Iterator[tuple[object, ...]]:
    errors, end = np.sqrt((deviations**2).mean(axis=0)), 0
    for outcome in outcomes:
        own = range(end, end := end + len(outcome.titles))
        tested = own[1:] or own
        gaps, scatter = (np.diff(each[..., tested], axis=-2) for each in (means, deviations))
        test = _wald_test(gaps.ravel(), scatter.reshape(len(scatter), -1))
        count = int(np.isfinite(outcome.values[:, 0]).sum())
        for title, column in zip(outcome.titles, own, strict=True):
            for each, mean, error in zip(classes, means[:, column], errors[:, column], strict=True):
                ends = mean - Z * error, mean + Z * error
                yield title, each.number, *map(float, (mean, error, *ends)), *test, count


def _covariate_rows(
    covariates: list[Variable], classes: list[Class], logits: Floats, deviations: Floats
) -> Iterator[tuple[object, ...]]:
    titles = ["(intercept)", *(title for each in covariates for title in each.titles)]
    count = int(np.all([np.isfinite(each.values[:, 0]) for each in covariates], axis=0).sum())
    errors = np.sqrt((deviations**2).mean(axis=0))
    for column in (*range(1, len(titles)), 0):
        for place, each in enumerate(classes[1:], 1):
            logit, error = float(logits[place, column]), float(errors[place, column])
            with np.errstate(over="ignore"):
                odds = np.exp(logit + Z * error * np.array([0, -1, 1])).tolist()
            p = _wald_test(np.array([logit]), deviations[:, place, column, None])[-1]
            yield titles[column], each.number, classes[0].number, *odds, logit, error, p, count


def _wald_test(estimates: Floats, deviations: Floats) -> tuple[float, int, float]:
    """The statistic, its degrees of freedom and its p, for the claim that all estimates are 0."""
    from scipy.special import chdtrc  # slow to import

    covariance = deviations.T @ deviations / len(deviations)
    if not np.isfinite(covariance).all():
        return np.nan, len(estimates), np.nan
    statistic = float(estimates @ np.linalg.pinv(covariance, hermitian=True) @ estimates)
    return statistic, len(estimates), float(chdtrc(len(estimates), statistic))
