"""Draw the lanes of the timeline. The cost follows the pixels, not the length of the recording."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from gmmstudio.model.classes import rgb_of
from gmmstudio.model.model import Class
from gmmstudio.speech.audio.sound import Sound
from gmmstudio.speech.labels.tiers import Tier
from gmmstudio.speech.units.assignment import Track
from gmmstudio.support.arrays import Array
from gmmstudio.ui.widgets import theme

PIXELS_PER_BORDER = 4  # with less room for each interval, borders and labels are left out
FADE = 0.78  # how far other units give way to the selected ones
TINT = 100  # of 255: the opacity of a highlight over the sound
ANOMALY_HEIGHT, CORRECTION_HEIGHT = 6, 4  # pixels
MOST_COLUMNS = 1600  # of a spectrogram; a wider one is stretched


@dataclass(frozen=True)
class LaneArea:
    """A lane's rectangle on the screen, and the seconds at its sides."""

    box: QRectF
    start: float
    end: float
    columns: int

    @cached_property
    def edges(self) -> Array:
        return np.linspace(self.start, self.end, self.columns + 1)

    @property
    def centers(self) -> Array:
        return np.asarray((self.edges[:-1] + self.edges[1:]) / 2)

    def part(self, top: float, bottom: float) -> "LaneArea":
        """Between these shares of the height."""
        height = self.box.height()
        return replace(self, box=self.box.adjusted(0, top * height, 0, (bottom - 1) * height))

    def x(self, times: Array) -> Array:
        share = (times - self.start) / (self.end - self.start)
        return np.asarray(self.box.left() + np.clip(share, 0, 1) * self.box.width())


@dataclass(frozen=True)
class UnitLooks:
    """A track, and how its classes are to be shown."""

    track: Track
    classes: tuple[Class, ...]
    selected: tuple[int, ...] = ()
    hidden: frozenset[int] = frozenset()
    anomaly_threshold: float | None = None

    @cached_property
    def names(self) -> dict[int, str]:
        return {each.number: each.name for each in self.classes if each.number not in self.hidden}

    def palette(self, fade: float = 0) -> Array:
        """RGB by class number. `fade` moves all but the selected classes toward the background."""
        paper = rgb(theme.colors().base)
        table = np.tile(paper, (max(each.number for each in self.classes) + 1, 1))
        for each in self.classes:
            if each.number not in self.hidden:
                faded = fade if self.selected and each.number not in self.selected else 0
                table[each.number] = (1 - faded) * rgb(each.color) + faded * paper
        return table

    def presence(self, holds: Callable[[slice], Array], area: LaneArea) -> Array:
        """For each column, from 0 to 1: in how many of its frames something holds.

        The root keeps a rare thing visible where a column spans seconds.
        """
        frames = self.track.frame_at(area.edges)
        visible = holds(slice(frames[0], frames[-1] + 1))
        counts = np.add.reduceat(np.append(visible, 0), frames - frames[0])[:-1]
        return np.asarray(np.sqrt(counts / np.maximum(np.diff(frames), 1)))


def rgb(color: str) -> Array:
    return rgb_of(color).astype(np.float32)


def draw_pixels(painter: QPainter, box: QRectF, pixels: Array, *, smooth: bool = False) -> None:
    """`pixels` is (rows, columns, 3 or 4), from 0 to 255."""
    data = np.ascontiguousarray(pixels, np.uint8)
    form = QImage.Format.Format_RGB888 if data.shape[2] == 3 else QImage.Format.Format_RGBA8888
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
    painter.drawImage(box, QImage(data.data, data.shape[1], len(data), data.strides[0], form))


def draw_waveform(painter: QPainter, area: LaneArea, sound: Sound) -> None:
    box = area.box
    lows, highs = (box.center().y() - 0.46 * box.height() * v for v in sound.outline(area.edges))
    painter.setPen(QColor(theme.colors().muted))
    columns = zip(area.x(area.centers).tolist(), lows.tolist(), highs.tolist(), strict=True)
    painter.drawLines([QLineF(x, low + 0.5, x, high - 0.5) for x, low, high in columns])


def draw_spectrogram(
    painter: QPainter, area: LaneArea, sound: Sound, top_frequency: int, range_db: int | None
) -> None:
    colors = theme.colors()
    shades = np.linspace(rgb(colors.base), rgb(colors.text), 256).astype(np.uint8)
    count = min(area.columns, MOST_COLUMNS)
    times = np.linspace(area.start, area.end, 2 * count + 1)[1::2]
    levels = sound.spectrogram(times, range_db)
    levels = levels[: 1 + round((len(levels) - 1) * top_frequency / (sound.rate / 2))]
    strength = (255 * ((levels[1:] + levels[:-1])[::-1] / 2) ** 1.5).astype(np.uint8)
    draw_pixels(painter, area.box, shades.take(strength, axis=0), smooth=True)


def draw_cepstra(painter: QPainter, area: LaneArea, cepstra: Array, track: Track) -> None:
    """Blue below the speaker's mean and orange above it, in full at 2.5 standard deviations."""
    values = cepstra[track.frame_at(area.centers)].T[::-1, :, None].astype(np.float32)
    strength = np.minimum(np.abs(values) / 2.5, 1)
    ink = np.where(values < 0, rgb("#2f6fd0"), rgb("#e0701a"))
    draw_pixels(painter, area.box, strength * ink + (1 - strength) * rgb(theme.colors().base))


def draw_responsibilities(painter: QPainter, area: LaneArea, looks: UnitLooks) -> None:
    """A bar for each frame, with its likeliest classes stacked by their responsibilities."""
    track, rows = looks.track, max(round(area.box.height()), 1)
    numbers, shares = track.alone or (track.labels[:, None], track.confidence[:, None])
    frames = track.frame_at(area.centers)
    # In the order of their numbers, so that a class waxes and wanes in one place.
    order = np.argsort(numbers[frames], axis=1)
    numbers, shares = (np.take_along_axis(each[frames], order, 1) for each in (numbers, shares))
    heights = 1 - (np.arange(rows) + 0.5) / rows
    places = (heights[:, None, None] > shares.cumsum(axis=1, dtype=np.float32)).sum(axis=2)
    stacked = np.pad(numbers, ((0, 0), (0, 1)))[np.arange(len(frames)), places]
    draw_pixels(painter, area.box.adjusted(0, 2, 0, -3), looks.palette(FADE)[stacked])


def draw_units(painter: QPainter, area: LaneArea, looks: UnitLooks) -> None:
    """Each frame's color is its unit's, blended with the runner-up's by responsibility.

    Corrected intervals are underlined.
    """
    track, palette = looks.track, looks.palette(FADE)
    frames = track.frame_at(area.centers)
    intervals = track.intervals
    at = intervals.index_at(area.centers)
    corrected = np.isin(at, list(intervals.texts))[:, None]
    share = np.maximum(track.confidence[frames, None], corrected)
    pixels = share * palette[intervals.units[at]] + (1 - share) * palette[track.rivals[frames]]
    draw_pixels(painter, area.box, pixels[None])
    underline = area.box.adjusted(0, area.box.height() - CORRECTION_HEIGHT, 0, 0)
    draw_pixels(painter, underline, (corrected * np.append(rgb(theme.colors().text), 255))[None])
    first, last = intervals.index_at(area.edges[[0, -1]])
    if (last - first) * PIXELS_PER_BORDER < area.box.width():
        sides = area.x(intervals.edges[first : last + 2])
        _draw_borders(painter, area, sides, theme.colors().base)
        is_light = pixels @ (0.3, 0.59, 0.11) > 125
        for index, (left, right) in enumerate(pairwise(sides), first):
            column = min(np.searchsorted(at, index), len(at) - 1)
            painter.setPen(QColor("#14181f" if is_light[column] else "#ffffff"))
            name = looks.names.get(intervals.units[index], intervals.texts.get(index, ""))
            draw_label(painter, area.box, (left, right), name)


def draw_tier(painter: QPainter, area: LaneArea, tier: Tier) -> None:
    colors, (starts, ends) = theme.colors(), tier.spans
    first, last = np.searchsorted(ends, area.start), np.searchsorted(starts, area.end)
    if (last - first) * PIXELS_PER_BORDER > area.box.width():
        painter.setPen(QColor(colors.muted))
        painter.drawText(area.box, Qt.AlignmentFlag.AlignCenter, "Zoom in to read the labels")
        return
    lefts, rights = area.x(starts[first:last]), area.x(ends[first:last])
    _draw_borders(painter, area, np.union1d(lefts, rights), colors.faint)
    if tier.has_points:  # the text follows its point, as far as the next one
        rights = np.minimum(np.append(lefts[1:], area.box.right())[: len(lefts)], lefts + 120)
    painter.setPen(QColor(colors.text))
    for left, right, entry in zip(lefts, rights, tier.entries[first:last], strict=True):
        draw_label(painter, area.box, (left, right), entry.text, not tier.has_points)


def draw_highlights(painter: QPainter, area: LaneArea, looks: UnitLooks) -> None:
    """Tint the selected units over the sound, and mark the least likely frames along the top."""
    track, threshold = looks.track, looks.anomaly_threshold
    if chosen := [each for each in looks.classes if each.number in looks.selected]:
        is_chosen = np.isin(np.arange(len(palette := looks.palette())), looks.selected)
        labels = track.labels[track.frame_at(area.centers)]
        colors = palette[np.where(is_chosen[labels], labels, chosen[0].number)]
        strength = looks.presence(lambda frames: is_chosen[track.labels[frames]], area)
        draw_pixels(painter, area.box, np.column_stack([colors, TINT * strength])[None])
    if threshold is not None:
        strength = looks.presence(lambda frames: track.log_density[frames] <= threshold, area)
        colors = np.tile(rgb(theme.colors().warning), (len(strength), 1))
        draw_pixels(painter, area.box, np.column_stack([colors, TINT * strength])[None])
        top = area.box.adjusted(0, 0, 0, ANOMALY_HEIGHT - area.box.height())
        draw_pixels(painter, top, np.column_stack([colors, 255 * np.sqrt(strength)])[None])


def _draw_borders(painter: QPainter, area: LaneArea, xs: Array, color: str) -> None:
    box = area.box
    painter.setPen(QColor(color))
    inner = xs[(xs > box.left()) & (xs < box.right())].tolist()
    painter.drawLines([QLineF(x, box.top(), x, box.bottom()) for x in inner])


def draw_label(
    painter: QPainter, box: QRectF, sides: tuple[float, float], text: str, centered: bool = True
) -> None:
    """At the height of `box`: upright where it fits, else on its side, else cut short."""
    metrics, width = painter.fontMetrics(), sides[1] - sides[0]
    if not text or width < metrics.ascent() - 3:
        return
    text = " ".join(text[:200].split())
    needed = metrics.horizontalAdvance(text)
    painter.save()
    painter.translate(sum(sides) / 2, box.center().y())
    room = width
    if needed > width - 2 and width < box.height():
        painter.rotate(-90)
        room = box.height()
    side = Qt.AlignmentFlag.AlignHCenter if centered else Qt.AlignmentFlag.AlignLeft
    shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(room))
    place = QRectF(1 - room / 2, -20, room, 40)
    painter.drawText(place, side | Qt.AlignmentFlag.AlignVCenter, shown)
    painter.restore()
