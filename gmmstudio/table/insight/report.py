"""One HTML page that describes a table's classes, and needs no other file."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.results import Fit, Sweep, SweepCell
from gmmstudio.mixture.search.cells import relative_entropy
from gmmstudio.model.bootstrap_results import STABLE, Bootstrap
from gmmstudio.model.classes import class_indices
from gmmstudio.model.k_table import k_table
from gmmstudio.model.kind import Export, Relation
from gmmstudio.model.sweep_curves import cell_of, fits_table, sweep_drawing
from gmmstudio.model.verdict import verdict
from gmmstudio.support.atomic import replacing
from gmmstudio.support.bundled import resource
from gmmstudio.support.charts import Chart
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.printing import chart_of
from gmmstudio.support.spreadsheet import Spreadsheet, brief
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.table.features import TableFeatures, table_features
from gmmstudio.table.insight.charts import pairs_chart, profile_chart
from gmmstudio.table.insight.digits import written
from gmmstudio.table.insight.method import REFERENCES, method_sentences
from gmmstudio.table.insight.profiles import LabelledTable, profiles_of, with_errors
from gmmstudio.table.insight.relations import relations_of
from gmmstudio.table.recipe import TableModel

ESTIMATES = (
    "Shares, means and probabilities are the model's estimates. A probability of 0 or 1 lies on a "
    "boundary, where a standard error means nothing."
)
STATISTICS = "Shares, means and probabilities are those of the rows that have each label."
SEPARATION = (
    "Rows counts the labels. Separation is the share of a column's variance that lies between the "
    "classes. It describes, and tests nothing, since the classes were drawn from these columns."
)
POSTERIORS = "Each row of this table is the mean over the rows that have that label."
FITS = (
    "Lower scores are better. Adj. BIC is the sample-size adjusted BIC (Sclove 1987). Entropy is 1 "
    "where every row is sure of its class."
)
TESTED = "Bootstrap p tests each K against one fewer (McLachlan 1987)."
UNTESTED = "Run a bootstrap to fill in its p."
WEIGHTED = "With sampling weights there is no bootstrap p, since simulated rows have no design."
RELATIONS = (
    "These allow for the rows that are labelled wrongly. An odds ratio is for one more unit, or "
    "against a column's first answer. A row that lacks a value is left out where that is needed."
)
BOOTSTRAP = (
    "Each test simulates tables from the fit with the smaller K, and fits both K to each. It ends "
    "early once 20 of them reach the observed ratio. Intervals are percentiles of fits to "
    "resampled rows. Stability is the mean Jaccard index between a class and its refitted self; "
    f"from {STABLE} it counts as stable. All take the columns and the covariance model as given."
)


def write_report(labelled: LabelledTable, path: Path, task: Task) -> None:
    name, body = escape(labelled.source.path.name), ""
    for part in _sections(labelled, task):
        task.check()
        body += part + "\n"
    cited = "".join(_text(work, "li") for words, work in REFERENCES.items() if words in body)
    page = (
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{name}</title>\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<style>\n{resource('report.css').read_text(encoding='utf-8')}</style>\n"
        f"<h1>The classes of {name}</h1>\n{body}<h2>References</h2>\n<ul>{cited}</ul>\n</html>\n"
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def write_profiles(labelled: LabelledTable, path: Path, task: Task) -> None:
    with_errors(profiles_of(labelled, task), labelled.source, task).table().write(path)


def write_relation(relation: Relation, labelled: LabelledTable, path: Path, task: Task) -> None:
    if labelled.history and not getattr(labelled.history.settings.options, relation):
        cause = f"name the {relation} with {option(f'--{relation}', 'Use as')}."
        raise InputError(cause, labelled.source.path)
    getattr(relations_of(labelled, task), relation).write(path)


write_outcomes = partial(write_relation, "outcomes")
write_covariates = partial(write_relation, "covariates")
EXPORTS = (
    Export("profiles", "Class counts and means (CSV)", lambda _: ".profiles.csv", write_profiles),
    Export("outcomes", "Outcomes (CSV)", lambda _: ".outcomes.csv", write_outcomes),
    Export("covariates", "Covariates (CSV)", lambda _: ".covariates.csv", write_covariates),
    Export("report", "Report (HTML)", lambda _: ".report.html", write_report),
)


def _sections(labelled: LabelledTable, task: Task) -> Iterator[str]:
    model, history = labelled.model, labelled.history
    plain = profiles_of(labelled, task)
    profiles = with_errors(plain, labelled.source, task.part(0, 0.5))
    found = history.bootstrap if history else None
    found = found.renamed(model) if found and found.suits(model) else None
    features = (
        table_features([labelled.source.table()], model.recipe) if plain.are_estimates else None
    )
    yield _text("Method", "h2")
    yield _text(" ".join(method_sentences(labelled, profiles)))
    if history and history.sweep and (shown := cell_of(history.sweep, model.mixture)):
        yield from _choice(model, history.sweep, shown, found)
    elif features:
        yield _text("The fit", "h2")
        yield from _fits(model, [cell := _as_cell(model, features)], cell, found)
    yield _text("The classes", "h2")
    yield _table(profiles.brief_table())
    if profiles.errors is not None and model.mixture.d:
        yield _folded("With standard deviations", plain.brief_table())
    yield _text(f"{ESTIMATES if profiles.are_estimates else STATISTICS} {SEPARATION}", "small")
    descriptions = labelled.source.table().descriptions
    if used := [(n, descriptions[n]) for n in model.recipe.all_names if n in descriptions]:
        yield _folded("What the columns hold", Spreadsheet(["Column", "Label"], used))
    yield _figure(profile_chart(profiles))
    if model.mixture.d:
        yield _figure(pairs_chart(profiles))
    if len(model.classes) > 1 and features:
        yield _text("Average posterior probabilities", "h2")
        yield _table(_average_posteriors(model, features))
        yield _text(POSTERIORS, "small")
    options = history and history.settings.options
    if options and (options.outcomes or options.covariates) and model.mixture.k > 1:
        yield _text("Outcomes and covariates", "h2")
        tables = relations_of(labelled, task.part(0.5, 1)).for_reading(model.classes)
        yield from (_table(table) for table in tables if table.rows)
        yield _text(RELATIONS, "small")
    if found:
        yield from _bootstrap(found)


def _choice(
    model: TableModel, sweep: Sweep, shown: SweepCell, found: Bootstrap | None
) -> Iterator[str]:
    yield _text("The number of classes", "h2")
    yield _text(" ".join(verdict(sweep, shown)))
    yield from _fits(model, sweep.curve(shown.covariance, shown.family), shown, found)
    has_rivals = len({cell.title for cell in sweep.cells}) > 1
    if drawing := sweep_drawing(
        sweep, None if shown is sweep.best() else shown, close_up=has_rivals
    ):
        yield _figure(chart_of(drawing))
    if has_rivals:
        yield _folded(f"All {counted(len(sweep.cells), 'fit')}", fits_table(sweep.ranked()))


def _fits(
    model: TableModel, cells: list[SweepCell], shown: SweepCell, found: Bootstrap | None
) -> Iterator[str]:
    yield _table(k_table(cells, shown, found))
    test = WEIGHTED if model.recipe.weights else TESTED if found else UNTESTED
    yield _text(f"{FITS} {test}", "small")


def _as_cell(model: TableModel, features: TableFeatures) -> SweepCell:
    """The scores of a model that no sweep holds."""
    mixture, data = model.mixture, Dataset(features.points, features.weights, features.levels)
    likelihood, entropy = data.score(mixture)
    fit = Fit(mixture, likelihood, data.size, traces=(), best=0, seconds=0.0)
    return SweepCell(
        mixture.k, fit, data.size, entropy, relative_entropy=relative_entropy(mixture, data)
    )


def _average_posteriors(model: TableModel, features: TableFeatures) -> Spreadsheet:
    posteriors = scoring.responsibilities(model.mixture, features.points, class_indices(model))
    labels, names = posteriors.argmax(axis=1), [each.name for each in model.classes]
    weights = np.ones(len(labels)) if features.weights is None else features.weights
    rows = [
        [name, *written(np.average(posteriors[own], axis=0, weights=weights[own]), 3, None)]
        for place, name in enumerate(names)
        if (own := labels == place).any()
    ]
    return Spreadsheet(["Label", *names], rows)


def _bootstrap(found: Bootstrap) -> Iterator[str]:
    yield _text("Bootstrap", "h2")
    yield _text(" ".join(found.sentences()))
    yield from (_table(each) for each in (found.test_table(), found.stability_table()) if each.rows)
    yield _folded("Percentile intervals", found.interval_table())
    yield _text(BOOTSTRAP, "small")


def _text(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _table(table: Spreadsheet) -> str:
    rows = ["".join(_text(title, "th") for title in table.header)]
    rows += ["".join(_text(brief(cell), "td") for cell in row) for row in table.rows]
    return "<div><table>" + "\n".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"


def _folded(title: str, table: Spreadsheet) -> str:
    return f"<details>{_text(title, 'summary')}{_table(table)}</details>"


def _figure(chart: Chart) -> str:
    """As a picture, which the reader can save as SVG, and whose styles stay its own."""
    source = "data:image/svg+xml;base64," + b64encode(chart.encoded("svg")).decode()
    picture = f'<img alt="{escape(chart.title)}" src="{source}">'
    return f"<figure>{_text(chart.title, 'figcaption')}{picture}</figure>"
