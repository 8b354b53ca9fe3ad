"""From words to the states of a left-to-right hidden Markov model.

A unit (a phone, or a letter) has a Gaussian for each of its halves. Where a half often has the
same neighbor within words, it has a further one for that context, as `t` before `h` does.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.mixture.left_to_right import Graph
from gmmstudio.speech.alignment.dictionary import SPOKEN_NOISE, Dictionary, Pronunciation, spelled
from gmmstudio.speech.recipe import UnitState
from gmmstudio.speech.units.classes import SILENCE_NAME
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.errors import InputError

PAUSE, NOISE = 0, 1
"""The first two components."""
MOST_UNITS = 400
LONGEST_WORD = 200  # units
LEAST_IN_CONTEXT = 5  # occurrences
WORD_EDGE = " "
PHONE_HALVES, LETTER_HALVES = (0, 1, 1), (0, 1)  # by state; a letter is shorter than a phone
# Between words, a shorter gap is a stop's closure. A transcript of phones leaves those out as well.
SHORTEST_PAUSE, SHORTEST_GAP = 5, 2  # frames
PAUSE_CHANCE, GAP_CHANCE, OUTER_PAUSE_CHANCE = 0.1, 0.3, 0.9


class Word(NamedTuple):
    text: str
    variants: tuple[tuple[tuple[int, ...], ...], ...]
    """For each pronunciation and each of its units, the components of the states."""

    @property
    def least_frames(self) -> int:
        return min(sum(map(len, variant)) for variant in self.variants)


def _halves(units: Pronunciation) -> Iterator[tuple[UnitState, UnitState]]:
    padded = (WORD_EDGE, *units, WORD_EDGE) if len(units) > 1 else ("", *units, "")
    for before, unit, after in zip(padded, units, padded[2:], strict=False):
        yield UnitState(unit, 0, before), UnitState(unit, 1, after)


def states_for(words: Iterable[str], dictionary: Dictionary) -> tuple[UnitState, ...]:
    """The components of a model for these words, and for all others that the dictionary has."""
    met: Counter[UnitState] = Counter()
    for word, count in Counter(words).items():
        for pair in _halves((dictionary.variants(word) or (spelled(word),))[0]):
            met.update(dict.fromkeys(pair, count))
    units = sorted(({state.unit for state in met} | dictionary.phones()) - {SPOKEN_NOISE})
    if len(units) > MOST_UNITS:
        raise InputError(
            f"The transcripts need {len(units):,} different letters and phones; the limit is "
            f"{MOST_UNITS}. Give a dictionary with a word and then its phones on each line."
        )
    states = [UnitState(SILENCE_NAME, 0), UnitState(SPOKEN_NOISE, 0)]
    states += [UnitState(unit, half) for unit in units for half in (0, 1)]
    common = (state for state, count in met.most_common() if count >= LEAST_IN_CONTEXT)
    states += [state for state in common if state.context and state.unit != SPOKEN_NOISE]
    return tuple(states[:MAX_COMPONENTS])


class Pronouncer:
    """Turns words into a model's components."""

    def __init__(self, states: Sequence[UnitState], dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self._components = {state: index for index, state in enumerate(states)}
        self._words: dict[str, Word] = {}

    def words(self, text: str) -> list[Word]:
        return [self._word(each) for each in self.dictionary.words_in(text)]

    def _word(self, text: str) -> Word:
        if text not in self._words:
            listed = self.dictionary.variants(text)
            halves = PHONE_HALVES if listed else LETTER_HALVES
            variants = (self.components(units, halves) for units in listed or [spelled(text)])
            self._words[text] = Word(text, tuple(variants))
        return self._words[text]

    def components(
        self, units: Pronunciation, halves: Sequence[int]
    ) -> tuple[tuple[int, ...], ...]:
        if len(units) > LONGEST_WORD:
            raise InputError(
                f"The transcript has a word of {len(units)} letters or phones; the limit is "
                f"{LONGEST_WORD}. Put spaces between its words."
            )

        def component(state: UnitState) -> int:
            plain = self._components.get(UnitState(state.unit, state.half), NOISE)
            return self._components.get(state, plain)

        return tuple(tuple(component(pair[half]) for half in halves) for pair in _halves(units))


class Network(NamedTuple):
    graph: Graph
    components: Integers
    """Those that the states use, by the graph's columns. The pause's comes first."""
    words: Integers
    """(S,): the index of each state's word, or -1 in a pause."""
    heads: list[list[int]]
    """The first state of each way through a pause, a word, a pause, and so on."""

    def likeliest(self, words: Sequence[Word], visits: Floats) -> "Network":
        """The one chain of variants and pauses that these posteriors favor."""
        chosen = [
            Word(word.text, (word.variants[int(visits[heads].argmax())],))
            for word, heads in zip(words, self.heads[1::2], strict=True)
        ]
        return network_of(chosen, [visits[head] > 0.5 for (head,) in self.heads[::2]])


def network_of(words: Sequence[Word], pauses: Sequence[bool] | None = None) -> Network:
    """A pause may lie before and after each word, unless `pauses` says where one does."""
    are_phones = all(len(word.variants[0]) == 1 for word in words)
    shortest, usual = (SHORTEST_GAP, GAP_CHANCE) if are_phones else (SHORTEST_PAUSE, PAUSE_CHANCE)
    chances = np.array(
        [OUTER_PAUSE_CHANCE, *[usual] * len(words)] if pauses is None else pauses, float
    )
    if pauses is None or not words:
        chances[-1] = OUTER_PAUSE_CHANCE if words else 1
    states: list[tuple[int, bool, int]] = []
    arcs: list[tuple[int, int, float]] = []  # the start is state -1
    heads, exits = list[list[int]](), [(-1, 1.0)]

    def add(units: Sequence[Sequence[int]], word: int, chance: float = 1.0) -> tuple[int, float]:
        first = len(states)
        heads[-1].append(first)
        arcs.extend((first, source, share * chance) for source, share in exits)
        states.extend((c, place == 0, word) for unit in units for place, c in enumerate(unit))
        arcs.extend((state, state - 1, 1.0) for state in range(first + 1, len(states)))
        return len(states) - 1, 1.0

    for index, chance in enumerate(chances.tolist()):
        heads.append([])
        if chance:
            length = shortest if 0 < index < len(words) else 1
            passed = add([(PAUSE,) * length], -1, chance)
            exits = [*((state, share * (1 - chance)) for state, share in exits), passed]
        if index < len(words):
            heads.append([])
            exits = [add(variant, index) for variant in words[index].variants]

    components, is_gated, owners = map(np.array, zip(*states, strict=True))
    used, columns = np.unique(np.append(components, PAUSE), return_inverse=True)
    targets, sources, shares = map(np.array, zip(*arcs, strict=True))
    inner = sources >= 0
    initial: Array = np.bincount(targets[~inner], shares[~inner], len(states))
    final = np.zeros(len(states))
    for state, share in exits:
        final[state] += share * (state >= 0)
    first_arcs = np.searchsorted(targets[inner], np.arange(len(states) + 1))
    graph = Graph(columns[:-1], is_gated, initial, final, first_arcs, sources[inner], shares[inner])
    return Network(graph, used, owners, heads)
