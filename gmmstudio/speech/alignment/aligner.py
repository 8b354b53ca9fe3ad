"""Lay the words of an utterance over its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.hidden_markov import emissions
from gmmstudio.mixture.left_to_right import Occupancy, occupancy
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.speech.alignment.graph import NOISE, PAUSE, Network, Word, network_of
from gmmstudio.speech.features.pauses import MOST_ODDS
from gmmstudio.speech.features.spectra import Signal
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import SpeechRecipe
from gmmstudio.speech.units.labelling import points_at
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.task import Task

PAUSE_ODDS_WEIGHT = 0.1  # of a frame's log-odds of a pause, which its features partly repeat
GATE_FLOOR = 0.02  # a border's weight where the spectrum is steady; at a typical change it is 0.4
# Nats a frame, for taking sound as speech that the transcript lacks. In finding its way through a
# long recording, the aligner must do so readily, or one omission would shift all that follows.
FILLER_COST, CUTTING_FILLER_COST = 2.5, 0.4
ANCHOR_COST = 1000.0  # nats a frame, for contradicting a person's label: more than any sound says
ANCHOR_GATE = 1e8  # the weight of a border at either end of that label
WINDOW_FRAMES = 2000  # a longer utterance is aligned in pieces, which bounds the memory
CUT_RANGE = (0.4, 0.75)  # of a window. Its end is unreliable, since no later word holds it
WORDS_BACK = 120  # that a window may find to be still unsaid, after half a minute of other speech
JUMP_COST = 20  # nats, for a window to start elsewhere than where the last one left off
FRAMES_PER_STATE = 1.6  # the fastest speech that a window is offered words for


class Anchor(NamedTuple):
    """A person's label: these seconds belong to one of these components."""

    start: float
    end: float
    components: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Passage:
    """A run of a track's frames, and the words that are said in it."""

    signal: Signal
    first: int
    last: int
    words: Sequence[Word]
    anchors: Sequence[Anchor] = ()

    def __len__(self) -> int:
        return self.last - self.first

    @property
    def is_too_short(self) -> bool:
        return len(self) < max(sum(word.least_frames for word in self.words), 1)


class Observed(NamedTuple):
    """A passage's features and cues, which no mixture changes. Digital silence has no points."""

    points: Floats
    frames: Integers
    """Of the points, from the passage's first."""
    pause_odds: Floats
    gates: Floats
    """The weight of a border before each frame. Both arrays have an entry for every frame."""
    anchors: list[tuple[slice, tuple[int, ...]]]


def observe(passage: Passage, recipe: SpeechRecipe) -> Observed:
    signal, per_second = passage.signal, RATE / recipe.options.hop
    rows = slice(*np.searchsorted(signal.frames, (passage.first, passage.last)).tolist())
    frames, points = signal.frames[rows] - passage.first, np.empty((0, len(recipe.scales)))
    if len(frames):
        points = points_at(recipe, signal, rows)
    odds, gates = np.full(len(passage), MOST_ODDS), np.ones(len(passage))
    odds[frames], gates[frames] = signal.take(rows).odds_for(recipe), signal.switches[rows]
    gates += GATE_FLOOR
    gates /= gates[frames].mean() if len(frames) else 1
    anchors = []
    for start, end, components in passage.anchors:
        first, last = (max(round(time * per_second) - passage.first, 0) for time in (start, end))
        if first < min(last, len(passage)):
            anchors.append((slice(first, last), components))
            gates[first : first + 1] = gates[last : last + 1] = ANCHOR_GATE
    return Observed(points, frames, odds, gates, anchors)


class Aligned(NamedTuple):
    """The phones and pauses of a passage, end to end."""

    edges: Floats
    """(n + 1,) in frames, from the passage's first."""
    components: Integers
    """(n,): the first one of each."""
    words: Integers
    """(n,): the index of each one's word, or -1 for a pause."""
    posteriors: Floats
    """(frames, K)"""
    log_density: Floats
    """(frames,): under the aligned states. NaN in digital silence."""
    shortfall: Floats
    """(frames,): by how much that is less than under the frame's best state."""


@dataclass(frozen=True, eq=False)
class Aligner:
    recipe: SpeechRecipe
    mixture: Mixture
    stays: Floats
    """(K,): each state's probability of lasting another frame."""
    scale: float
    """The acoustic scale: the power to which densities are raised."""

    def expect(
        self, network: Network, observed: Observed, filler_cost: float = FILLER_COST
    ) -> Occupancy:
        """The columns of the result are `network.components`."""
        used, table = network.components, np.zeros((len(observed.gates), len(network.components)))
        if len(observed.frames):
            table[observed.frames] = emissions(self.mixture.select(used), observed.points)[0]
        table *= self.scale
        best, weights = table.max(axis=1), self.mixture.weights[used]
        anything = best + np.log(np.exp(table - best[:, None]) @ weights / weights.sum())
        table[:, used == NOISE] = anything[:, None]
        # Where the spectrum leaves no doubt of a pause, no phone may outdo it. Elsewhere a pause
        # may also stand for speech that the transcript lacks, which is any mix of the states.
        pause = np.where(observed.pause_odds < MOST_ODDS, table[:, PAUSE], best)
        filler = anything - np.log(self.stays[PAUSE]) - filler_cost
        table[:, PAUSE] = np.maximum(pause + PAUSE_ODDS_WEIGHT * observed.pause_odds, filler)
        for frames, components in observed.anchors:
            if (is_allowed := np.isin(used, components)).any():
                table[frames, ~is_allowed] -= ANCHOR_COST
        return occupancy(network.graph, table, self.stays[used], observed.gates)

    def align(self, passage: Passage) -> Aligned:
        """The likeliest variants and pauses are chosen. A border is its posterior's mean."""
        observed, words = observe(passage, self.recipe), passage.words
        posteriors = np.zeros((len(passage), self.mixture.k))
        network = network_of(words)
        visits = np.zeros(len(network.words))
        if not passage.is_too_short:
            visits = self.expect(network, observed).visits
        network = network.likeliest(words, visits)
        if (count := len(network.words)) > len(passage):  # the words are spread evenly
            lengths, posteriors[:, PAUSE] = np.full(count, len(passage) / count), 1
        else:
            found = self.expect(network, observed)
            lengths, posteriors[:, network.components] = found.states.sum(axis=0), found.columns
        starts = np.flatnonzero(network.graph.is_gated)
        edges = np.append((np.cumsum(lengths) - lengths)[starts], len(passage))
        log_density, shortfall = np.full(len(passage), np.nan), np.zeros(len(passage))
        if len(frames := observed.frames):
            table = emissions(self.mixture, observed.points)[0]
            log_density[frames] = (table * posteriors[frames]).sum(axis=1)
            shortfall[frames] = table.max(axis=1) - log_density[frames]
        shortfall[(posteriors[:, PAUSE] > 0.5) & (observed.pause_odds > 0)] = 0
        components = network.components[network.graph.columns[starts]]
        return Aligned(edges, components, network.words[starts], posteriors, log_density, shortfall)

    def pieces(self, passage: Passage, task: Task, most_frames: float = np.inf) -> list[Passage]:
        """A long passage is cut at pauses, by aligning a window at a time with an open end."""
        frames, counts = [passage.first], [0]
        while passage.last - frames[-1] > WINDOW_FRAMES:
            if frames[-1] - passage.first >= most_frames:
                break
            task.report((frames[-1] - passage.first) / min(len(passage), most_frames), "Aligning")
            window = replace(passage, first=frames[-1], last=frames[-1] + WINDOW_FRAMES)
            begun, cut, said = self._search(window, counts[-1])
            # Words that this window starts with were given to earlier pieces by mistake.
            earlier = [min(count, begun) for count in counts[:-1]]
            counts = [*earlier, begun if earlier else 0, said]
            frames.append(window.first + cut)
        else:
            frames.append(passage.last)
            counts.append(len(passage.words))
        return [
            replace(passage, first=first, last=last, words=passage.words[start:end])
            for (first, last), (start, end) in zip(pairwise(frames), pairwise(counts), strict=True)
        ]

    def _search(self, window: Passage, said: int) -> tuple[int, int, int]:
        """The count of words before the window, a frame to cut at, and the count before that."""
        first = max(said - WORDS_BACK, 0)
        needed = np.cumsum(
            [word.least_frames for word in window.words[said : said + WINDOW_FRAMES]]
        )
        last = said + int((needed < WINDOW_FRAMES / FRAMES_PER_STATE).sum()) + 1
        network = network_of(window.words[first:last])
        pauses = np.ravel(network.heads[::2])
        initial = np.zeros(len(network.words))
        initial[pauses] = np.where(np.arange(len(pauses)) == said - first, 1, np.exp(-JUMP_COST))
        graph = network.graph._replace(initial=initial, final=np.ones(len(initial)))
        # Gates slow a path down, which matters where no end makes it keep pace.
        observed = observe(window, self.recipe)._replace(gates=np.ones(len(window)))
        states = self.expect(network._replace(graph=graph), observed, CUTTING_FILLER_COST).states
        begun = int(states[0, pauses].argmax())
        cut, count = _best_cut(network, states.sum(axis=0))
        return first + begun, cut, first + max(count, begun)


def _best_cut(network: Network, lengths: Floats) -> tuple[int, int]:
    """The frame amid the longest pause in the window's middle, and the count of words before it."""
    times = np.append(0, np.cumsum(lengths))
    pauses = np.flatnonzero(network.words < 0)
    runs = np.split(pauses, np.flatnonzero(np.diff(pauses) > 1) + 1)
    spans = np.array([(times[run[0]], times[run[-1] + 1]) for run in runs])
    low, high = np.multiply(CUT_RANGE, WINDOW_FRAMES)
    starts, ends = np.maximum(spans[:, 0], low), np.minimum(spans[:, 1], high)
    count = int(np.argmax(ends - starts))
    return round(float(np.clip((starts[count] + ends[count]) / 2, low, high))), count
