"""Formant and pitch tracks over the spectrogram, measured for the stretch that is in view."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from gmmstudio.speech.measures.acoustics import Measures, VoiceRange
from gmmstudio.speech.measures.voices import Meter
from gmmstudio.support.arrays import Floats
from gmmstudio.support.task import Task
from gmmstudio.ui.speech.lane_painting import LaneArea
from gmmstudio.ui.widgets import theme

LONGEST_VIEW = 12  # seconds
STEP = 0.01  # seconds
FORMANT_COLOR, PITCH_COLOR = "#e8402a", "#1e90ff"  # red and blue, as in Praat
DOT = 3.2  # pixels


class Contours(NamedTuple):
    times: Floats
    measures: Measures
    voices: list[tuple[str, VoiceRange]]
    """The speakers of the channel, by name."""

    @staticmethod
    def of(meter: Meter, channel: int, span: tuple[float, float], task: Task) -> "Contours":
        """At whole steps, so that they stay put while the view moves."""
        times = np.arange(int(span[0] / STEP), span[1] / STEP) * STEP
        names = [each.name for each in meter.talkers if each.channel == channel] or [""]
        voices = [(name, meter.range_of(name, channel, task)) for name in names]
        return Contours(times, meter.measure_channel(channel, times, task), voices)

    def readout(self, time: float) -> str:
        """Empty where there is no voice."""
        index = np.searchsorted(self.times, time - STEP / 2)
        if not (index < len(self.times) and time > self.times[0] - STEP):
            return ""
        f1, f2, f3, pitch, _ = (values[index] for values in self.measures)
        return (
            f"F1 {f1:.0f}, F2 {f2:.0f}, F3 {f3:.0f}, pitch {pitch:.0f}"
            if np.isfinite(pitch + f3)
            else ""
        )


def draw_contours(
    painter: QPainter, waveform: LaneArea, picture: LaneArea, contours: Contours, top_frequency: int
) -> None:
    """Where there is voice: formants on the spectrogram's scale, and log pitch in its top half."""
    times, measures = contours.times, contours.measures
    is_shown = np.isfinite(measures.pitch) & (times > picture.start) & (times < picture.end)
    floor, ceiling = (
        min(v.pitch_floor for _, v in contours.voices),
        max(v.pitch_ceiling for _, v in contours.voices),
    )
    heights = [(hertz / top_frequency, FORMANT_COLOR) for hertz in measures[:3]]
    heights.append(
        ((1 + np.log(measures.pitch / floor) / np.log(ceiling / floor)) / 2, PITCH_COLOR)
    )
    box = picture.box
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for shares, color in heights:
        own = is_shown & (shares > 0) & (shares < 1)
        places = zip(picture.x(times[own]), box.bottom() - shares[own] * box.height(), strict=True)
        painter.setPen(QPen(QColor(color), DOT, c=Qt.PenCapStyle.RoundCap))
        painter.drawPoints([QPointF(x, y) for x, y in places])
    ceilings = ", ".join(
        f"{name} {voice.formant_ceiling:,} Hz".strip() for name, voice in contours.voices
    )
    legend = (
        (f"Formant ceiling: {ceilings}", FORMANT_COLOR),
        (f"Pitch: {floor:.0f} to {ceiling:.0f} Hz", PITCH_COLOR),
    )
    right = waveform.box.right() - 4
    for text, color in reversed(legend):
        place = painter.fontMetrics().boundingRect(text).toRectF().adjusted(-4, 0, 4, 0)
        place.moveBottomRight(QPointF(right, waveform.box.bottom()))
        painter.fillRect(place, theme.colors().base)
        painter.setPen(color)
        painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)
        right = place.left()
