"""One HTML page that describes a table's classes, and needs no other file."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np

from gmmstudio import __version__
from gmmstudio.model.bootstrap_results import STABLE, Bootstrap
from gmmstudio.model.kind import Export, History, Labelled
from gmmstudio.model.sweep_curves import cell_of, fits_table, sweep_drawing
from gmmstudio.model.verdict import verdict
from gmmstudio.support.atomic import replacing
from gmmstudio.support.bundled import resource
from gmmstudio.support.charts import Chart
from gmmstudio.support.printing import chart_of
from gmmstudio.support.spreadsheet import Spreadsheet, brief
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed
from gmmstudio.table.assignment import TableAssignment
from gmmstudio.table.insight.charts import pairs_chart, profile_chart
from gmmstudio.table.insight.profiles import Profiles, profiles_of
from gmmstudio.table.reading.source import TableSource

LabelledTable = Labelled[TableSource, TableAssignment]

LISTED_FITS = 12
SEPARATION = (
    "Means and standard deviations are those of the rows in each class. Separation is the share of "
    "a column's variance that lies between the classes (eta squared). It describes, and tests "
    "nothing, since the classes were drawn from these columns."
)
FITS = (
    "Lower scores are better. Adj. BIC is the sample-size adjusted BIC. Entropy is 1 where every "
    "row is sure of its class. Smallest is the expected count of the smallest class."
)
BOOTSTRAP = (
    "Each test simulates tables from the fit with the smaller K, and fits both K to each. It ends "
    "early once 20 of them reach the observed ratio. Intervals are percentiles of fits to "
    "resampled rows. Stability is the mean Jaccard index between a class and its refitted self; "
    f"from {STABLE} it counts as stable. All take the columns and the covariance model as given."
)


def write_report(labelled: LabelledTable, path: Path, task: Task) -> None:
    name = escape(labelled.source.path.name)
    parts = []
    for part in _sections(labelled, profiles_of(labelled, task)):
        task.report(0.5, "Drawing the report")
        parts.append(part)
    page = (
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{name}</title>\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<style>\n{resource('report.css').read_text(encoding='utf-8')}</style>\n"
        f"<h1>The classes of {name}</h1>\n" + "\n".join(parts) + "\n</html>\n"
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def write_profiles(labelled: LabelledTable, path: Path, task: Task) -> None:
    profiles_of(labelled, task).table().write(path)


EXPORTS = (
    Export("profiles", "Class counts and means (CSV)", lambda _: ".profiles.csv", write_profiles),
    Export("report", "Report (HTML)", lambda _: ".report.html", write_report),
)


def _sections(labelled: LabelledTable, profiles: Profiles) -> Iterator[str]:
    model, history = labelled.model, labelled.history
    yield _text("Method", "h2")
    yield _text(" ".join(_method(labelled, profiles)))
    yield _text("The classes", "h2")
    yield _table(profiles.brief_table())
    yield _text(SEPARATION, "small")
    yield _figure(profile_chart(profiles))
    yield _figure(pairs_chart(profiles))
    if history is not None and not model.labeler.taught:
        yield from _choice(labelled, history)
        if history.bootstrap is not None and history.bootstrap.suits(model):
            yield from _bootstrap(history.bootstrap.renamed(model))


def _method(labelled: LabelledTable, profiles: Profiles) -> Iterator[str]:
    model, mixture, history = labelled.model, labelled.model.mixture, labelled.history
    rows, names = int(profiles.counts.sum()), profiles.names
    yield (
        f"GMM Studio {__version__} labelled {counted(rows, 'row')} by "
        f"{counted(len(names), 'column')} ({listed(names, 30)}), with a mixture of "
        f"{counted(mixture.k, 'component')}. Its model is {mixture.describe()}."
    )
    if mixture.freedom is not None:
        yield f"The components share {mixture.freedom:.1f} degrees of freedom."
    if mixture.transform is not None:
        powers = zip(names, mixture.transform.powers, mixture.transform.bends, strict=True)
        bent = [f"{name} {power:.2f}" for name, power, bends in powers if bends]
        yield f"Box-Cox powers were fitted within the likelihood: {listed(bent, 30) or 'none'}."
    if mixture.has_noise:
        yield "A uniform component takes the outliers."
    if taught := model.labeler.taught:
        yield f"It was taught by {counted(taught.known, 'row')} with a known {taught.column}."
        yield taught.sentence()
    elif history is not None:
        fit = history.settings.fit
        optimizer = "EM" if fit.optimizer == "em" else f"the {fit.optimizer} optimizer"
        yield f"It was fitted by {optimizer}, with seed {fit.seed}."
        if isinstance(history.settings.k, int):
            yield "K was set by the user."
    likelihood = np.nansum(labelled.assignment.log_density)
    yield f"These rows have a log-likelihood of {likelihood:,.2f}, with"
    yield f"{counted(mixture.parameter_count, 'parameter')}."
    if history is None:
        yield "The model was fitted beforehand, and applied to this table."
    if len(model.classes) < mixture.component_count:
        yield f"The components are grouped into {counted(len(model.classes), 'class')}."
    yield "Each row without a known class" if taught and taught.keeps_known else "Each row"
    yield "has its most probable class, given the values that it has."
    if blank := labelled.source.table().rows - rows:
        yield f"{counted(blank, 'row')} had no value to go by."


def _choice(labelled: LabelledTable, history: History) -> Iterator[str]:
    sweep, model = history.sweep, labelled.model
    if sweep is None or (best := sweep.best()) is None or best.fit.mixture.d != model.mixture.d:
        return
    shown = cell_of(sweep, model.mixture)
    other = [] if shown else ["The model of this report is not among them."]
    count = f"The sweep has {counted(len(sweep.cells), 'fit')}."
    yield _text("The choice of the model", "h2")
    yield _text(" ".join([count, *verdict(sweep, shown), *other]))
    if drawing := sweep_drawing(sweep, shown):
        yield _figure(chart_of(drawing))
    fits = fits_table(sweep.ranked())
    rows = list(fits.rows)
    yield _table(Spreadsheet(fits.header, rows[:LISTED_FITS]))
    if rest := rows[LISTED_FITS:]:
        more = _table(Spreadsheet(fits.header, rest))
        yield f"<details><summary>{counted(len(rest), 'more fit')}</summary>{more}</details>"
    yield _text(FITS, "small")


def _bootstrap(found: Bootstrap) -> Iterator[str]:
    yield _text("Bootstrap", "h2")
    yield _text(" ".join(found.sentences()))
    yield from map(_table, (found.test_table(), found.stability_table(), found.interval_table()))
    yield _text(BOOTSTRAP, "small")


def _text(text: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _table(table: Spreadsheet) -> str:
    rows = ["".join(_text(title, "th") for title in table.header)]
    rows += ["".join(_text(brief(cell), "td") for cell in row) for row in table.rows]
    return "<div><table>" + "\n".join(f"<tr>{row}</tr>" for row in rows) + "</table></div>"


def _figure(chart: Chart) -> str:
    """As a picture, which the reader can save as SVG, and whose styles stay its own."""
    source = "data:image/svg+xml;base64," + b64encode(chart.encoded("svg")).decode()
    picture = f'<img alt="{escape(chart.title)}" src="{source}">'
    return f"<figure>{_text(chart.title, 'figcaption')}{picture}</figure>"
