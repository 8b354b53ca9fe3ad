"""Which superpixels belong to one class: log-odds from its marks and its colors, and then a cut."""

from typing import NamedTuple

import numpy as np

from gmmstudio.image.methods.selection.graph import Graph
from gmmstudio.image.numerics import TINY
from gmmstudio.image.spatial.graphs import minimum_cut, path_lengths, walk_chances
from gmmstudio.image.spatial.smoothing import DOUBT, GRADIENT_NOISE
from gmmstudio.image.spatial.superpixels import means_by_number
from gmmstudio.support.arrays import Array

Cues = dict[str, Array | float]

# Each cue's weight in the log-odds: for the first guess, and for the rounds that learn the colors
# from the guess before. They began as logistic regressions on simulated clicks and strokes.
CUE_WEIGHTS = {
    "bias": (1.2, 0.9),
    "stroked": (2.0, 0.4),
    "walk": (1.7, 1.1),
    "inside": (0, 0.3),
    "outside": (-0.6, -0.5),
    "nearby": (0, 0.5),
    "surrounded": (0, -0.2),
}
ROUNDS = 3
SURE_POWERS = (8, 30)
"""A node teaches the object's and the background's colors by its probability to these powers."""
USUAL_SHARE = 0.05
"""The object's assumed share of the picture. If it varied, adding a part would weaken the rest."""
WALK_EDGE, CUT_EDGE = -5.0, -4.0
"""The strengths of edge that halve a walk's chance to cross, and the cost of a cut."""
CLICK_WALK, STROKE_WALK = (1.3, 4e-4, 0.03), (1.0, 1e-3, 0.015)
"""How steeply the chance falls with an edge's strength, the least chance, and the frame's pull."""
WALK_DOUBT = 0.003
"""Added to the chances of a walk's two ends, which bounds their log-odds."""
RATIO_FLOOR = 0.03
"""Added before the log to how common a color is in a class, which may lack it."""
CUT_FLOOR = 0.02
MARK_PULL, COLOR_PULL = 10.0, 0.002
"""Conductances to the walk's ends, where that between like neighbors is about 1. The last is of
the background's colors anywhere, so that a click near the outline does not flood past it."""
THOROUGH = 27
"""With this many marked nodes `COLOR_PULL` doubles, since unpainted areas are then less likely
to be the object."""
IDLE_STEPS, IDLE_WALK, IDLE_BIAS = 3, 2.0, 3.6
"""A click whose selection ends within so many nodes is tried again, with these weights alone."""
CUT_COST = 6.0
SHADING, OPEN_DISTANCE = 0.7, 1.5
"""In the picture's mean gradients: a step that is no edge, and the edges that part an object from
the frame. Where less lies between them, the object runs out of the picture."""
GROUND_SHARE = 0.2
"""With less of the frame than this left to the background, the ground itself was marked."""
RARE = 0.01
"""In nodes: added to the amounts of a color, so that one that is absent has a ratio too."""
TRUST, LOGIT_WEIGHT = 0.5, 3.0
"""Against a cell's color: the log-odds that the first cut is right, and the weight of SAM's."""
CERTAIN, MAX_ODDS = 1000.0, 12
"""The log-odds of a marked node, and the most that count toward a probability."""


class MarkedNodes(NamedTuple):
    """Masks of nodes."""

    own: Array
    other: Array
    frame: Array
    """The picture's edge, which is likely background."""


class FirstCut(NamedTuple):
    area: Array
    """(h, w), on the graph's grid."""
    trust: Array | float
    """The log-odds with which each cell keeps its side, when the outline is refined."""
    odds: Array
    """The log-odds of each node."""
    color_odds: Array
    """(n, components): the log-odds of each of the palette's colors, around each node."""


class _Colors:
    """How much of each of the palette's components the nodes hold."""

    def __init__(self, graph: Graph) -> None:
        self._histograms, self._nearby = graph.histograms, graph.nearby
        self._amounts = graph.histograms * graph.areas[:, None].astype(np.float32)
        self._totals = self._amounts.sum(axis=0) + RARE
        self._totals_nearby = self._around(self._amounts) + RARE

    def ratios(self, weights: Array, share: float = 0) -> Array:
        """How much of each component these nodes hold, over their share of the picture."""
        found = weights.astype(np.float32) @ self._amounts
        share = share or (found.sum() + RARE) / self._totals.sum()
        return np.asarray(found / self._totals / share)

    def log_ratios(self, weights: Array, floor: float, share: float = 0) -> Array:
        """For each node, the mean log of `ratios` over its colors."""
        return np.asarray(self._histograms @ np.log(self.ratios(weights, share) + floor))

    def odds(self, shares: Array) -> Array:
        """(n, components). A color that is not found nearby is judged by the whole picture."""
        owned = self._amounts * shares[:, None]
        overall = RARE * (owned.sum(axis=0) + RARE / 2) / self._totals
        return logit((self._around(owned) + overall) / self._totals_nearby)

    def _around(self, values: Array) -> Array:
        return np.asarray(self._nearby @ (self._nearby.T @ values))


def choose(graph: Graph, marked: MarkedNodes, prior: Array | float, smoothing: float) -> FirstCut:
    """The class's nodes, by a random walk, color models and a minimum cut. `prior` is log-odds."""
    own, other, colors, edges = marked.own, marked.other, _Colors(graph), graph.edges
    frame = _background_frame(graph, marked)
    # From 0 for clicks to 1 for strokes, which are better evidence that a large object is here.
    stroked = 1 - np.exp(-own[graph.pairs].all(axis=0).sum() / 4)
    steepness, floor, frame_pull = np.dot([1 - stroked, stroked], [CLICK_WALK, STROKE_WALK])
    cues: Cues = {"bias": 1.0, "stroked": stroked}
    # Of the whole frame, so that leaving a part of it out does not give the rest more weight.
    rest_share = max(graph.areas @ marked.frame, graph.areas @ other) / len(own)
    losses = MARK_PULL * other + frame_pull * frame + TINY
    cubes = colors.ratios(frame | other, rest_share) ** 3
    pull = COLOR_PULL * min(1 + (own.sum() / THOROUGH) ** 2, 9)
    color_losses = pull * graph.histograms @ (cubes / (cubes + 0.2))
    conductances = graph.borders * (logistic(steepness * (WALK_EDGE - edges)) + floor)

    def walk_odds(marks: Array, losses: Array) -> Array:
        return logit(walk_chances(graph.pairs, conductances, MARK_PULL * marks, losses), WALK_DOUBT)

    def weighed(stage: int) -> Array:
        weights = CUE_WEIGHTS.items()
        odds = sum(weight[stage] * cues[name] for name, weight in weights if weight[stage])
        return np.where(own, CERTAIN, np.where(other, -CERTAIN, odds + prior))

    cues["walk"] = walk_odds(own, losses + color_losses)
    cues["outside"] = colors.log_ratios(frame | other, 0.1, rest_share)
    odds, nearby = weighed(0), graph.nearby
    for _ in range(ROUNDS):
        shares = logistic(odds).astype(np.float32)
        color_odds = colors.odds(shares)
        cues["inside"] = colors.log_ratios(
            shares.clip(0.1) ** SURE_POWERS[0], RATIO_FLOOR, USUAL_SHARE
        )
        cues["outside"] = colors.log_ratios((1 - shares).clip(0.5) ** SURE_POWERS[1], RATIO_FLOOR)
        cues["nearby"] = np.einsum("nk,nk->n", graph.histograms, color_odds)
        cues["surrounded"] = logit(nearby @ (shares @ nearby / nearby.sum(axis=0)))
        odds = weighed(1)
    costs = smoothing * CUT_COST * graph.borders * (logistic(CUT_EDGE - edges) + CUT_FLOOR)
    chosen = _attached(graph, minimum_cut(odds * graph.areas, graph.pairs, costs), own)
    if stroked < 0.5 and (idle := _idle_marks(graph, chosen, own)).any():
        # These clicks have the frame's colors, as when an object fills it. Go by edges alone.
        gains = IDLE_WALK * walk_odds(idle, losses) + IDLE_BIAS + CERTAIN * idle
        gains = np.where(other, -CERTAIN, gains)
        chosen |= _attached(graph, minimum_cut(gains * graph.areas, graph.pairs, costs), idle)
    return FirstCut(chosen.take(graph.nodes), TRUST, odds, color_odds)


def cut_from_logits(graph: Graph, logits: Array) -> FirstCut:
    """From the (h, w) log-odds that another method gave."""
    odds = means_by_number(logits[None], graph.nodes)[:, 0]
    color_odds = _Colors(graph).odds(graph.shares_of(logits > 0).astype(np.float32))
    return FirstCut(logits > 0, LOGIT_WEIGHT * abs(logits), odds, color_odds)


def _attached(graph: Graph, chosen: Array, sources: Array) -> Array:
    """The chosen nodes that are connected to a source."""
    return np.asarray(
        path_lengths(sources, graph.pairs, ~np.logical_and(*chosen[graph.pairs])) == 0
    )


def _idle_marks(graph: Graph, chosen: Array, own: Array) -> Array:
    """The marked nodes that select no more than their neighbors."""
    beyond = path_lengths(own, graph.pairs, np.ones(len(graph.edges))) > IDLE_STEPS
    return np.asarray(own & ~_attached(graph, chosen, chosen & beyond))


def _background_frame(graph: Graph, marked: MarkedNodes) -> Array:
    """The frame, but for where the object runs out of it and no other mark is nearer."""
    # The floor makes a path across a flat area cost its length, so that the nearer mark wins.
    costs = (graph.steps(graph.colors) / (graph.gradient + GRADIENT_NOISE) - SHADING).clip(1e-3)
    own, other = (path_lengths(nodes, graph.pairs, costs) for nodes in (marked.own, marked.other))
    apart = own > np.minimum(other, OPEN_DISTANCE)
    frame = marked.frame & apart
    return np.asarray(frame if frame.sum() > GROUND_SHARE * marked.frame.sum() else apart)


def logistic(odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-odds.clip(-MAX_ODDS, MAX_ODDS))))


def logit(shares: Array, doubt: float = DOUBT) -> Array:
    return np.asarray(np.log((shares + doubt) / (1 - shares + doubt)))
