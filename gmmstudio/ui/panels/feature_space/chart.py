"""The feature space as a figure for print."""

from dataclasses import replace
from typing import Any

import numpy as np

from gmmstudio.model.classes import class_color
from gmmstudio.support.charts import Chart, add_legend, label
from gmmstudio.support.task import UNWATCHED
from gmmstudio.ui.panels.feature_space.point_pixels import ANOMALY_COLOR
from gmmstudio.ui.panels.feature_space.projection import axis_titles
from gmmstudio.ui.panels.feature_space.scene import Request, Scene, category_colors, compose

VECTOR_POINTS = 5_000  # more, or any that are marked, are drawn as a picture within the figure
PICTURE = {"width": 1600, "height": 1300, "pixel_ratio": 3.0}


def space_chart(request: Request, group_names: tuple[str, ...]) -> Chart:
    """`group_names` go with the request's codes."""

    def draw(figure: Any) -> None:
        sharp = replace(request.view, **PICTURE)  # type: ignore[arg-type]
        scene = compose(replace(request, view=sharp, ink="#000000", moving=False), None, UNWATCHED)
        view, titles = scene.view, axis_titles(request.features.names)
        across, up, *_ = (*(label(titles[axis]) for axis in request.axes), "Density")
        axes = figure.add_subplot(xlabel=across, ylabel=up)
        _draw_points(axes, scene)
        for outline in scene.outlines:
            if outline.filled:
                axes.fill(outline.xs, outline.ys, color=outline.color, alpha=0.4, lw=0)
            else:
                axes.plot(outline.xs, outline.ys, color=outline.color, lw=1 + outline.strong)
        axes.set(xlim=(view.left, view.right), ylim=(view.bottom, view.top))
        keys = [(c.color, c.name) for c in request.classes if c.number not in request.invisible]
        if request.codes is not None:
            keys = [(class_color(code), name) for code, name in enumerate(group_names)]
        keys += [(ANOMALY_COLOR, "Anomalies")] * bool(request.anomaly_share)
        add_legend(figure, [(axes.plot([], [], "o", color=c)[0], label(name)) for c, name in keys])

    return Chart("Feature space", draw, (7.0, 4.8))


def _draw_points(axes: Any, scene: Scene) -> None:
    request, view, positions = scene.request, scene.view, scene.projection.positions
    if scene.pixels is None:
        return
    is_marked = request.selected or request.invisible or request.anomaly_share or request.contours
    if is_marked or len(positions) > VECTOR_POINTS:
        on_white = np.minimum(scene.pixels[..., :3] + (255.0 - scene.pixels[..., 3:]), 255) / 255
        extent = (view.left, view.right, view.bottom, view.top)
        axes.imshow(on_white, extent=extent, origin="lower", aspect="auto", interpolation="none")
    else:
        colors = scene.coloring.colors if request.codes is None else category_colors(request.codes)
        axes.scatter(*positions.T, np.clip(8000 / len(positions), 4, 16), colors.T / 255, lw=0)
