"""The profile plot and the pairs plot."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from gmmstudio.mixture.rounding import rounding_of
from gmmstudio.model.standard_errors import Z
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.charts import Chart, add_legend, dot_area, label
from gmmstudio.table.insight.profiles import Profiles, is_outliers

PROFILED_FEATURES, PAIRED_COLUMNS = 60, 4
SYMBOLS = "os^Dv<>p"  # for print in gray
MOST_JOINED, MOST_ROWS = 20, 10  # answers on shared lines; classes with a row of their own
LONGEST_ANSWER = 16  # characters
CHARACTERS_PER_INCH = 9  # of the figure's width, along the axis
INCHES = (7.5, 4.5)
BAR_WIDTH = 0.8  # of the step between two answers
BACKDROP = 0.15  # the opacity of grid lines and stripes
JITTER = 0.3  # of the step between two answers or two ticks: what sets apart marks at one place


def _names(profiles: Profiles) -> list[str]:
    pairs = zip(profiles.classes, profiles.counts, strict=True)
    return [f"{label(each.name)} ({count:,})" for each, count in pairs]


def _of_all(shown: int, profiles: Profiles) -> str:
    count = len(profiles.order)
    which = ": those that separate best" if len(profiles.classes) > 1 else ""
    return f"{shown} of {count:,} columns{which}" if shown < count else ""


def profile_chart(profiles: Profiles) -> Chart:
    """Means and the answers' probabilities, side by side, with 95% intervals if they are known."""
    d, levels = len(profiles.columns.names), profiles.columns.levels
    widest = max((count for count in levels if count > 2), default=1)
    columns = profiles.best_columns(max(PROFILED_FEATURES // widest, 1))
    measured, asked = [c for c in columns if c < d], [c for c in columns if c >= d]
    panels = [make(profiles, own) for make, own in ((_means, measured), (_answers, asked)) if own]
    shown = [n for n, each in enumerate(profiles.classes) if not is_outliers(profiles.model, each)]
    names = _names(profiles)

    def draw(figure: Any) -> None:
        widths = [len(panel.ticks) + 1 for panel in panels]
        grid = figure.add_gridspec(1, len(panels), width_ratios=widths)
        for cell, panel, width in zip(grid, panels, widths, strict=True):
            # The lines of many answers would be a tangle, so there each class has a row of bars.
            is_tangled = bool(panel.headings) and len(panel.ticks) > MOST_JOINED
            are_apart = is_tangled and len(shown) <= MOST_ROWS
            stack = cell.subgridspec(len(shown) if are_apart else 1, 1)
            rows = stack.subplots(squeeze=False)[:, 0]
            entries = [
                (_draw_class(axes, panel, profiles, place, as_bars=are_apart), names[place])
                for axes, place in zip(cycle(rows), shown)
            ]
            _frame(rows, panel, CHARACTERS_PER_INCH * figure.get_figwidth() * width / sum(widths))
        remarks = [_of_all(sum(len(panel.runs) for panel in panels), profiles)]
        remarks += ["Whiskers are 95% intervals"] if profiles.errors is not None else []
        rows[-1].set_xlabel(". ".join(filter(None, remarks)))
        add_legend(figure, entries)

    return Chart("Profiles of the classes", draw, INCHES)


class _Panel(NamedTuple):
    title: str
    runs: list[range]
    """The features of each column."""
    ticks: list[str]
    headings: list[str]
    """For each run, if the ticks name answers alone."""
    centers: Floats | float = 0.0
    scales: Floats | float = 1.0
    limits: tuple[float, float] | None = None

    def pieces(self) -> list[Integers]:
        """The places along the axis that one line joins."""
        cuts = np.cumsum([len(run) for run in self.runs])[:-1] if self.headings else 1
        return np.split(np.arange(len(self.ticks)), cuts)


def _means(profiles: Profiles, columns: list[int]) -> _Panel:
    # Ratings share a scale, and the z-scores of a single class are all 0.
    ratings, is_single = rounding_of(profiles.sample).ratings, profiles.model.mixture.k == 1
    if is_single and ratings[columns].mean() > 0.5:  # an age among them would flatten the rest
        columns = [column for column in columns if ratings[column]]
    names = [label(profiles.columns.names[column]) for column in columns]
    panel = _Panel("Class mean", [range(column, column + 1) for column in columns], names, [])
    if is_single or ratings[columns].all():
        return panel
    mean, _, variance = (each[columns] for each in profiles.overall())
    return panel._replace(title="Class mean (z-score)", centers=mean, scales=np.sqrt(variance))


def _answers(profiles: Profiles, columns: list[int]) -> _Panel:
    """Of two answers, one tells the other, so only the second is shown."""
    recipe = profiles.columns
    runs = [run[1:] if len(run) == 2 else run for run in map(recipe.features_of, columns)]
    answers = [*recipe.names, *(level for each in recipe.categories for level in each.levels)]
    names = [label(recipe.all_names[column]) for column in columns]
    ticks = [label(answers[j], LONGEST_ANSWER) for run in runs for j in run]
    panel = _Panel("Probability", runs, ticks, names, limits=(0, 1))
    if len(ticks) > len(runs):
        return panel
    if len(set(ticks)) == 1:
        return panel._replace(title=f"Probability of {ticks[0]}", ticks=names, headings=[])
    return panel._replace(ticks=[*map("{} = {}".format, names, ticks)], headings=[])


def _draw_class(axes: Any, panel: _Panel, profiles: Profiles, place: int, *, as_bars: bool) -> Any:
    """Returns something drawn, for the legend."""
    features, count = [j for run in panel.runs for j in run], len(profiles.classes)
    heights = (profiles.means[place, features] - panel.centers) / panel.scales
    across, color = np.arange(len(features), dtype=float), profiles.classes[place].color
    if as_bars:
        # One outline for all bars, since a patch for each takes most of the figure's time.
        edges = (across[:, None] + np.array([-BAR_WIDTH, BAR_WIDTH]) / 2).ravel()
        steps = np.column_stack([heights, np.zeros(len(heights))]).ravel()
        drawn = axes.fill_between(edges, np.nan_to_num(steps), step="post", color=color, lw=0)
        color = axes.title.get_color()
    else:
        across += (place - (count - 1) / 2) * JITTER / count  # whiskers would overlap
        for piece in panel.pieces():
            look = f"-{SYMBOLS[place % len(SYMBOLS)]}"
            (drawn,) = axes.plot(
                across[piece], heights[piece], look, color=color, ms=4, clip_on=False
            )
    if profiles.errors is not None:
        reach = Z * profiles.errors[place, 1:][features] / panel.scales
        ends = np.array([heights - reach, heights + reach])
        axes.vlines(across, *(ends.clip(0, 1) if panel.limits else ends), color, lw=1)
    return drawn


def _frame(rows: Sequence[Any], panel: _Panel, room: float) -> None:
    """`room` is the panel's width in characters."""
    for axes in rows:
        axes.set(xlim=(-0.5, len(panel.ticks) - 0.5), ylim=panel.limits, xticks=[])
        axes.grid(axis="y", alpha=BACKDROP)
        for piece in panel.pieces()[1::2]:
            axes.axvspan(piece[0] - 0.5, piece[-1] + 0.5, fc="gray", alpha=BACKDROP, zorder=0)
    rows[len(rows) // 2].set_ylabel(panel.title)
    _name_ticks(rows[-1], range(len(panel.ticks)), panel.ticks, room, "right")
    if panel.headings:
        middles = [piece.mean() for piece in panel.pieces()]
        _name_ticks(rows[0].secondary_xaxis("top"), middles, panel.headings, room, "left")


def _name_ticks(axes: Any, places: Any, names: list[str], room: float, end: str) -> None:
    axes.set_xticks(places, names, size="small")
    if len(names) * (max(map(len, names)) + 0.5) > room:
        for text in axes.get_xticklabels():
            angle = 45 if room > 2.2 * len(names) else 90
            text.set(ha=end, va="center", rotation=angle, rotation_mode="anchor")


def pairs_chart(profiles: Profiles) -> Chart:
    """Scatter plots below the diagonal, and histograms on it."""
    columns = profiles.best_columns(PAIRED_COLUMNS)
    count, places, values = len(columns), profiles.sample_places, profiles.sample[:, columns]
    rounding = rounding_of(values)
    steps = rounding.steps * rounding.ratings  # between answers, and 0 for other columns
    spread = values + steps * np.random.default_rng(0).uniform(-JITTER, JITTER, values.shape)
    colors, area = np.array([each.color for each in profiles.classes]), dot_area(len(values)) / 2
    names = [profiles.columns.all_names[column] for column in columns]
    answers = {each.name: each.levels for each in profiles.columns.categories}

    def mark(axis: Any, place: int, title: str) -> None:
        axis.set_label_text(title, size="small")
        if levels := answers.get(names[place]):
            ticks = [label(each, LONGEST_ANSWER // 2) for each in levels]
            axis.set_ticks(range(len(levels)), ticks, size="small")
        else:
            axis.get_major_locator().set_params(integer=bool(steps[place]))

    def draw(figure: Any) -> None:
        longest = int(1.5 * CHARACTERS_PER_INCH * figure.get_figheight() / count)
        rows: dict[int, Any] = {}
        grid = figure.add_gridspec(count, count)
        for across in range(count):
            axes = top = figure.add_subplot(grid[across, across], yticks=[])
            edges = _bin_edges(values[:, across], steps[across])
            for place, color in enumerate(colors):
                heights = np.histogram(values[places == place, across], edges)[0]
                top.stairs(heights, edges, color=color, fill=True, alpha=0.5)
            for up in range(across + 1, count):
                axes.tick_params(labelbottom=False)
                axes = figure.add_subplot(grid[up, across], sharex=top, sharey=rows.get(up))
                rows[up] = axes
                axes.scatter(spread[:, across], spread[:, up], area, colors[places], lw=0)
                axes.tick_params(labelleft=not across)
                if not across:
                    mark(axes.yaxis, up, label(names[up], longest))
            mark(axes.xaxis, across, label(names[across]))
        figure.align_ylabels()
        dots = [top.plot([], [], "o", color=color)[0] for color in colors]
        inside = {"loc": "upper right", "title": _of_all(count, profiles)} if count > 1 else {}
        add_legend(figure, list(zip(dots, _names(profiles), strict=True)), **inside)

    return Chart("Pairs of columns", draw, (INCHES[0], INCHES[0]) if count > 1 else INCHES)


def _bin_edges(values: Floats, step: float) -> Floats:
    """Answers that lie a `step` apart have a bin each."""
    present = values[~np.isnan(values)]
    if step:
        return np.unique([present - step / 2, present + step / 2])
    return np.histogram_bin_edges(present, "rice")
