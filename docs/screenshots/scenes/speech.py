"""The speech workspace."""

from collections.abc import Iterator

import numpy as np

from gmmstudio.speech.audio.sound import Example
from gmmstudio.support.bundled import resource


def scenes(studio) -> Iterator[str]:
    studio.open(*sorted(resource("samples").glob("austen-*.flac")))
    workspace = studio.workspace
    workspace.learned.decline.click()
    studio.strip.reveal("Vowels")
    studio.settle()
    front = max(workspace.vowels.groups[:8], key=lambda g: g.points[:, 0].mean())
    number = next(each.number for each in studio.state.classes if each.name == front.name)
    studio.controller.rename(number, "i")
    studio.settle()
    found = workspace.timeline.content.units.track.intervals
    longest = np.argmax(np.diff(found.edges) * (found.units == number))
    workspace.go_to(Example(studio.state.source, 0, *found.edges[longest:][:2]), number)
    studio.trigger("Move boundary left")
    yield "speech"
    studio.trigger("Undo")
    studio.controller.set_setting("align", True)
    studio.strip.reveal("Words")
    studio.controller.select(())
    workspace.timeline.move_cursor(0)
    workspace.timeline.show_span(0, 3)
    yield "alignment"
