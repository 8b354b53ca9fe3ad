"""What the timeline shows besides the sound and the units: tiers, and formant and pitch tracks."""

from functools import partial

from PySide6.QtWidgets import QMenu

from gmmstudio.speech.audio.sound import Sound
from gmmstudio.speech.labels.phones import phone_tiers
from gmmstudio.speech.labels.references import reference_tiers
from gmmstudio.speech.labels.tiers import Tier
from gmmstudio.speech.measures.voices import Meter
from gmmstudio.speech.options import RATE
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.labelling import current_unit
from gmmstudio.state.snapshot import State
from gmmstudio.support.charts import label
from gmmstudio.ui.speech.contours import LONGEST_VIEW, Contours
from gmmstudio.ui.speech.timeline import Timeline
from gmmstudio.ui.widgets.controls import action
from gmmstudio.ui.workspace import Workspace

REFERENCES, CONTOURS = Purpose(), Purpose()
USUAL_TIERS, MOST_TIERS = 4, 40  # that are shown at first, and that are offered


class Overlays:
    def __init__(self, workspace: Workspace, timeline: Timeline) -> None:
        self._workspace, self._timeline, self._jobs = workspace, timeline, workspace.jobs
        self._tiers: tuple[Tier, ...] = ()
        self._usual: list[str] = []
        self._chosen: dict[str, bool] = {}
        """By name, so that a choice holds for all recordings."""
        self._meter: Meter | None = None
        self._channel = 0
        self.menu = QMenu("Tiers", workspace)
        self.menu.menuAction().setVisible(False)
        tip = "Draw the formants in red and the pitch in blue, as they are measured for the tables"
        self.show_contours = action(
            workspace, "&Formants and pitch", tip, self._measure, checkable=True, short="Formants"
        )
        self.show_contours.setChecked(True)
        timeline.getViewBox().sigXRangeChanged.connect(self._measure)

    def clear(self) -> None:
        self._jobs.cancel(REFERENCES, CONTOURS)
        self._meter = None
        self._take_tiers(((), ()))
        self._timeline.show_content(contours=None)

    def read_tiers(self, state: State) -> None:
        def read(_: object) -> tuple[tuple[Tier, ...], tuple[Tier, ...]]:
            tiers = reference_tiers(state.source)[:MOST_TIERS]
            return tiers, phone_tiers(tiers, state.options.tier)

        self._jobs.run(REFERENCES, read, self._take_tiers)

    def follow_sound(self, state: State, sound: Sound | None, channel: int) -> None:
        self._meter, self._channel = None, channel
        if sound is not None and sound.rate == RATE:  # higher sounds have no formants
            siblings = [item.source for item in current_unit(state)]
            self._meter = Meter(state.source, siblings, state.options, {channel: sound})
        self._measure()

    def _take_tiers(self, found: tuple[tuple[Tier, ...], tuple[Tier, ...]]) -> None:
        """Where there are too many to show, those that are scored come first."""
        self._tiers, scored = found
        self._usual = [tier.name for tier in sorted(self._tiers, key=lambda t: t not in scored)][
            :USUAL_TIERS
        ]
        self.menu.clear()
        self.menu.menuAction().setVisible(bool(self._tiers))
        for name in dict.fromkeys(tier.name for tier in self._tiers):
            title, tip = label(name, 60).replace("&", "&&") or "(no name)", "Show this tier"
            entry = action(self.menu, title, tip, partial(self._toggle, name), checkable=True)
            entry.setChecked(self._is_shown(name))
            self.menu.addAction(entry)
        self._show_tiers()

    def _is_shown(self, name: str) -> bool:
        return self._chosen.get(name, name in self._usual)

    def _toggle(self, name: str) -> None:
        self._chosen[name] = not self._is_shown(name)
        self._show_tiers()

    def _show_tiers(self) -> None:
        self._timeline.show_content(tiers=tuple(t for t in self._tiers if self._is_shown(t.name)))

    def _measure(self) -> None:
        start, end = span = self._timeline.span
        if self._meter and self.show_contours.isChecked() and end - start <= LONGEST_VIEW:
            work = partial(Contours.of, self._meter, self._channel, span)
            self._jobs.run(CONTOURS, work, self._take_contours, interrupt=False)
        else:
            self._jobs.cancel(CONTOURS)
            self._take_contours(None)

    def _take_contours(self, contours: Contours | None) -> None:
        if contours or self._timeline.content.contours:
            self._timeline.show_content(contours=contours)
