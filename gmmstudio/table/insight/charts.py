"""The profile plot and the pairs plot."""

from typing import Any

import numpy as np

from gmmstudio.mixture.rounding import rounding_steps
from gmmstudio.support.charts import Chart, add_legend, label
from gmmstudio.table.insight.profiles import Profiles, is_outliers

PROFILED_COLUMNS, PAIRED_COLUMNS = 40, 4
SYMBOLS = "os^Dv<>p"  # for print in gray
BINS = 20
CHARACTERS_PER_INCH = 9  # of the figure's width, along the axis


def _names(profiles: Profiles) -> list[str]:
    pairs = zip(profiles.classes, profiles.counts, strict=True)
    return [f"{label(each.name)} ({count:,})" for each, count in pairs]


def _of_all(shown: int, profiles: Profiles) -> str:
    count = len(profiles.names)
    which = ": those that separate best" if len(profiles.classes) > 1 else ""
    return f"{shown} of {count:,} columns{which}" if shown < count else ""


def profile_chart(profiles: Profiles) -> Chart:
    columns = sorted(profiles.ranking[:PROFILED_COLUMNS])
    # Ratings share a scale, and the z-scores of a single class are all 0.
    ratings, is_single = rounding_steps(profiles.sample)[1], profiles.model.mixture.k == 1
    as_they_are = is_single or ratings.all()
    if is_single and ratings[columns].mean() > 0.5:  # an age among them would flatten the rest
        columns = [column for column in columns if ratings[column]]
    names = [label(profiles.names[column]) for column in columns]
    heights = (profiles.means if as_they_are else profiles.standard_means)[:, columns]

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(xlabel=_of_all(len(columns), profiles))
        axes.set_ylabel("Class mean" if as_they_are else "Class mean (z-score)")
        axes.grid(axis="y", alpha=0.25)
        entries = []
        for place, (each, name) in enumerate(zip(profiles.classes, _names(profiles), strict=True)):
            if not is_outliers(profiles.model, each):
                look = f"-{SYMBOLS[place % len(SYMBOLS)]}"
                entries.append((axes.plot(heights[place], look, color=each.color, ms=5)[0], name))
        axes.set_xticks(range(len(names)), names)
        if len(names) * (max(map(len, names)) + 0.5) > CHARACTERS_PER_INCH * figure.get_figwidth():
            axes.tick_params("x", labelrotation=45 if len(names) < 30 else 90)
            for text in axes.get_xticklabels():
                text.set(ha="right", va="center", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(names) - 0.5)
        add_legend(figure, entries)

    return Chart("Profiles of the classes", draw, (7.5, 4.0))


def pairs_chart(profiles: Profiles) -> Chart:
    """Scatter plots below the diagonal, and histograms on it."""
    columns = sorted(profiles.ranking[:PAIRED_COLUMNS])
    count, places, values = len(columns), profiles.sample_places, profiles.sample[:, columns]
    steps, ratings = rounding_steps(values)
    # Equal answers would hide each other.
    spread = values + steps * ratings * np.random.default_rng(0).uniform(-0.3, 0.3, values.shape)
    colors = np.array([each.color for each in profiles.classes])
    size = float(np.clip(3000 / len(values), 3, 12))

    def draw(figure: Any) -> None:
        longest = int(1.5 * CHARACTERS_PER_INCH * figure.get_figheight() / count)
        rows: dict[int, Any] = {}
        grid = figure.add_gridspec(count, count)
        for across, column in enumerate(columns):
            axes = top = figure.add_subplot(grid[across, across], yticks=[])
            present = np.sort(values[~np.isnan(values[:, across]), across])
            edges = np.histogram_bin_edges(present, BINS)
            if ratings[across] and np.ptp(present) <= BINS * (step := steps[across]):
                edges = np.arange(present[0] - step / 2, present[-1] + step, step)
            for place, color in enumerate(colors):
                heights = np.histogram(values[places == place, across], edges)[0]
                top.stairs(heights, edges, color=color, fill=True, alpha=0.5)
            for up in range(across + 1, count):
                axes.tick_params(labelbottom=False)
                axes = figure.add_subplot(grid[up, across], sharex=top, sharey=rows.get(up))
                rows[up] = axes
                axes.scatter(
                    spread[:, across], spread[:, up], size, colors[places], lw=0, alpha=0.8
                )
                axes.tick_params(labelleft=not across)
                if not across:
                    axes.set_ylabel(label(profiles.names[columns[up]], longest), size=8)
                    axes.locator_params("y", integer=bool(ratings[up]))
            axes.set_xlabel(label(profiles.names[column]), size=8)
            axes.locator_params("x", integer=bool(ratings[across]))
        figure.align_ylabels()
        dots = [top.plot([], [], "o", color=color)[0] for color in colors]
        inside = {"loc": "upper right", "title": _of_all(count, profiles)} if count > 1 else {}
        add_legend(figure, list(zip(dots, _names(profiles), strict=True)), **inside)

    return Chart("Pairs of columns", draw, (7.5, 6.5 if count > 1 else 4.0))
