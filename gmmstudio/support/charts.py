"""Render a figure as SVG, PNG or pixels, with no display. Matplotlib loads at the first use."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

from gmmstudio.support.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = Literal["svg", "png"]

PRINT_DPI = 300
LONGEST_LABEL = 28  # characters
LEGEND_ROWS, LEGEND_ENTRIES = 16, 48
# Matplotlib's own font has no Chinese, Japanese or Korean. These come with the usual systems.
_FONTS = (
    *("DejaVu Sans", "Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Yu Gothic"),
    *("PingFang SC", "Hiragino Sans", "Arial Unicode MS"),
)
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a user's "$" is a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "gmmstudio",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
_drawing = Lock()  # matplotlib's settings and fonts are global


@dataclass(frozen=True)
class Chart:
    """A figure, described once for the window, the report and files."""

    title: str
    draw: Callable[["Figure"], object]
    inches: tuple[float, float] = (7.0, 4.0)

    def encoded(
        self, form: Format, dpi: float = PRINT_DPI, ink: str = "black", paper: str = "white"
    ) -> bytes:
        encoded = io.BytesIO()
        with _new_figure(self.inches, ink, paper) as figure:
            self.draw(figure)
            undated = {"Date": None} if form == "svg" else None
            figure.savefig(encoded, format=form, dpi=dpi, metadata=undated)
        return encoded.getvalue()

    def write(self, path: Path, form: Format) -> None:
        encoded = self.encoded(form)
        with replacing(path) as draft:
            draft.write_bytes(encoded)


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """A user's text on one short line, without the control characters that XML forbids."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def dot_area(count: int) -> float:
    """In square points, for a scatter plot of so many dots that fills a figure."""
    return min(max(8000 / count, 4), 16)


def add_legend(figure: "Figure", entries: Sequence[tuple[Any, str]], **place: Any) -> None:
    """Each entry is something drawn, and its name. The legend lies to the right of the plot."""
    if entries := entries[:LEGEND_ENTRIES]:
        handles, names = zip(*entries, strict=True)
        columns = -(-len(entries) // LEGEND_ROWS)
        options: dict[str, Any] = {"loc": "outside right upper", "ncols": columns} | place
        legend = figure.legend(handles, names, **options)
        legend.set_in_layout(not place)


@cache
def _installed_fonts() -> list[str]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return [*(name for name in _FONTS if name in installed), "sans-serif"]


@contextmanager
def _new_figure(inches: tuple[float, float], ink: str, paper: str) -> Iterator["Figure"]:
    with _drawing:
        from matplotlib import style
        from matplotlib.figure import Figure

        inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
        colors = dict.fromkeys(inked, ink) | {"figure.facecolor": paper, "axes.facecolor": paper}
        own: dict[Any, Any] = _STYLE | colors | {"font.family": _installed_fonts()}
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not", UserWarning)
        with style.context(own, after_reset=True):
            yield Figure(inches, layout="constrained")
