"""A `Drawing` as a figure for files and reports, black on white."""

from functools import partial
from typing import Any

import numpy as np

from gmmstudio.support.charts import Chart, add_legend, dot_area, label
from gmmstudio.support.drawing import FADED, Cloud, Drawing, Line, Markers, Rule, Text

ROLES = {"ink": "#000000", "muted": "#5b6577", "faint": "#a6adba"}
ROLES |= {"accent": "#2563d9", "warning": "#a83a10"}
POINTS_PER_PIXEL = 0.7
VECTOR_POINTS = 5_000  # a larger cloud is a picture within the figure
PICTURE_SIZE, PICTURE_RATIO = (1600, 1300), 3.0


def chart_of(drawing: Drawing) -> Chart:
    return Chart(drawing.title, partial(print_drawing, drawing), drawing.inches)


def print_drawing(drawing: Drawing, figure: Any) -> None:
    axes = figure.add_subplot(xlabel=drawing.x.title, ylabel=drawing.y.title)
    for cloud in drawing.clouds:
        _print_cloud(axes, cloud, drawing)
    drawn = {}
    for layer in drawing.layers:
        if isinstance(layer, Line | Markers):
            drawn[layer] = _print_shapes(axes, layer)
        elif isinstance(layer, Text):
            color = ROLES.get(layer.color, layer.color)
            box = {"boxstyle": "round,pad=0.15", "fc": "#ffffffcc", "ec": color}
            look: dict[str, Any] = {"bbox": box} if layer.boxed else {"color": color}
            look |= {"ha": "center", "va": "center", "weight": "bold" if layer.bold else "normal"}
            place, rise = (layer.x, layer.y), (0, layer.rise * POINTS_PER_PIXEL)
            axes.annotate(label(layer.text), place, rise, textcoords="offset points", **look)
        elif isinstance(layer, Rule):
            axes.axvline(layer.x, color="gray", linestyle=":")
            foot = (layer.x, drawing.limits[1][0])
            axes.annotate(layer.text, foot, (3, 3), textcoords="offset points", rotation=90)
    for name, scale, limits in zip("xy", (drawing.x, drawing.y), drawing.limits, strict=True):
        if scale.ticks is not None:
            places, texts = [t[0] for t in scale.ticks], [label(t[1]) for t in scale.ticks]
            getattr(axes, f"set_{name}ticks")(places, texts)
        elif scale.whole:
            axes.locator_params(name, integer=True, min_n_ticks=1)
        axes.set(**{f"{name}lim": limits[::-1] if scale.inverted else limits})
    if drawing.equal_units:
        axes.set_aspect("equal")
    add_legend(figure, [(drawn[layer], label(layer.name)) for layer in drawing.legend])


def _print_shapes(axes: Any, layer: Line | Markers) -> object:
    xs, ys, color = layer.xs, layer.ys, ROLES.get(layer.color, layer.color)
    if isinstance(layer, Markers):
        fill, size = "none" if layer.hollow else color, layer.size * POINTS_PER_PIXEL
        return axes.plot(xs, ys, layer.symbol, color=color, mfc=fill, ms=size, mew=0.8)[0]
    if layer.fill:
        axes.fill(xs, ys, color=color, alpha=layer.fill, lw=0)
    style, width = "--" if layer.dashed else "-", layer.width * POINTS_PER_PIXEL
    return axes.plot(xs, ys, style, color=color, lw=width, alpha=layer.opacity)[0]


def _print_cloud(axes: Any, cloud: Cloud, drawing: Drawing) -> None:
    if len(cloud.positions) > VECTOR_POINTS:
        from gmmstudio.support.cloud_pixels import CloudPixels  # OpenCV is slow to import

        pixels = CloudPixels([cloud], drawing.limits, PICTURE_SIZE, PICTURE_RATIO, ROLES).pixels
        on_white = np.minimum(pixels[..., :3] + (255.0 - pixels[..., 3:]), 255) / 255
        extent = np.ravel(drawing.limits)
        axes.imshow(on_white, extent=extent, origin="lower", aspect="auto", interpolation="none")
    elif len(cloud.positions):
        size = dot_area(len(cloud.positions))
        opacity = None if cloud.chosen is None else np.where(cloud.chosen, 1, FADED)
        axes.scatter(*cloud.positions.T, size, cloud.colors.T / 255, alpha=opacity, lw=0)
        for circled, color in cloud.rings:
            rim = ROLES.get(color, color)
            axes.scatter(*cloud.positions[circled].T, 4 * size, "none", edgecolors=rim, lw=0.7)
