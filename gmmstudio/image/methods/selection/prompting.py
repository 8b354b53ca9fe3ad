"""With learned features, the marks prompt SAM, one object at a time.

SAM answers well to a few points on one object, and badly to many. So the strokes are not passed
on as they are: short prompts propose masks, and all of the strokes judge those.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gmmstudio.encoders import sam
from gmmstudio.encoders.sam import Role
from gmmstudio.image.features.patch_embeddings import as_photo, encoded_once
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.marks import Box
from gmmstudio.image.numerics import LEAST_ODDS, TINY
from gmmstudio.image.spatial.smoothing import connected_parts, dilated, lengths
from gmmstudio.support.arrays import Array
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

SIDE = 768
"""Of the picture that SAM is shown. At 1,024 it takes twice as long, and needs as many clicks."""
CELLS = SIDE // sam.CELL
POINTS, SPACING = 3, 0.03
"""At most so many points of each sign make a prompt, this share of the side or more apart."""
COVER_GAIN, PARTED_COST, WRONG_COST = 0.25, 0.5, 2.0
"""A mask's score is SAM's estimate of its quality, plus the first for holding all the marks. It
loses the second for leaving a stroke half done, and the last for each stroke of another class."""
WHOLE_GAIN, SIZE_COST = 0.12, 0.2
"""For each unit of a mask's log area. Among one prompt's masks, the whole is preferred to a part.
Between prompts the smaller is, or clicks on three cells would select all the cells around them."""
MAX_OBJECTS, KEPT_PROMPTS = 100, 64

Prompt = tuple[tuple[float, float, Role], ...]


class Points(NamedTuple):
    """Along the middles of strokes."""

    places: Array
    """(n, 2): x and y, as shares of the sides."""
    strokes: Array

    @classmethod
    def of(cls, painted: Array, middles: Array) -> "Points":
        y, x = np.nonzero(painted & middles)
        strokes = np.unique(connected_parts(painted)[1][y, x], return_inverse=True)[1]
        return cls((np.stack([x, y], axis=1) + 0.5) / painted.shape[::-1], strokes)

    def within(self, logits: Array) -> Array:
        x, y = (self.places * CELLS).astype(int).T
        return np.asarray(logits[y, x] > 0)

    def shares(self, chosen: Array) -> Array:
        """Of each stroke's points."""
        return np.asarray(np.bincount(self.strokes, chosen) / np.bincount(self.strokes))

    def spread(self, chosen: Array, role: Role, count: int = POINTS) -> Prompt:
        """The chosen point nearest to their middle, and then in turn the farthest from those."""
        places = self.places[chosen]
        picked = [places[lengths(places - places.mean(axis=0)).argmin()]] if len(places) else []
        while 0 < len(picked) < count:
            distances = lengths(places[:, None] - picked).min(axis=1)
            if distances.max() < SPACING:
                break
            picked.append(places[distances.argmax()])
        return tuple((float(x), float(y), role) for x, y in picked)


def prompted_logits(
    picture: Picture, own: Points, other: Points, boxes: Sequence[Box], task: Task
) -> Array:
    """(CELLS, CELLS): the log-odds of the objects that `own` and the boxes mark."""
    decode, todo = _decoder_of(picture, task), np.ones(len(own.places), bool)
    found = np.full((CELLS, CELLS), LEAST_ODDS, np.float32)

    def best_for(prompt: Prompt, wanted: Array) -> tuple[float, Array]:
        """The score and the logits. If it takes in other marks, those are added to the prompt."""
        options = []
        for _ in range(2):
            task.check()
            logits, qualities = decode(prompt)
            # The first mask is not meant for a lone point, which could mean a part or the whole.
            for each, quality in list(zip(logits, qualities, strict=True))[len(prompt) == 1 :]:
                each = _main_piece(each, own, wanted)
                score = quality + WHOLE_GAIN * np.log1p(np.count_nonzero(each > 0))
                options.append((score + _agreement(each, own, wanted, other), each))
            score, best = max(options, key=lambda option: option[0])
            if not (outside := other.spread(other.within(best), Role.OUTSIDE)):
                break
            prompt += outside
        return score - SIZE_COST * np.log1p(np.count_nonzero(best > 0)), best

    for box in boxes:
        ends = np.sort([[box.left, box.top], [box.right, box.bottom]], axis=0) / picture.shape[::-1]
        ends = ends.clip(0, 1)
        inside = ((own.places >= ends[0]) & (own.places <= ends[1])).all(axis=1)
        (left, top), (right, bottom) = ends.tolist()
        corners = (left, top, Role.TOP_LEFT), (right, bottom, Role.BOTTOM_RIGHT)
        found = np.maximum(found, best_for(own.spread(inside, Role.INSIDE) + corners, inside)[1])
    for _ in range(MAX_OBJECTS):
        todo &= ~own.within(dilated(found > 0))  # a stroke may graze the outline
        if not todo.any():
            break
        joint = own.spread(todo, Role.INSIDE)
        options = parallel_map(partial(best_for, wanted=todo), [*dict.fromkeys([joint[:1], joint])])
        found = np.maximum(found, best := max(options, key=lambda option: option[0])[1])
        if not own.within(best)[todo].any():  # SAM sees nothing there, so the stroke stands alone
            todo &= own.strokes != own.strokes[(own.places == joint[0][:2]).all(axis=1)][0]
    return found


def _agreement(logits: Array, own: Points, wanted: Array, other: Points) -> float:
    held, whole = own.shares(own.within(logits) & wanted), own.shares(wanted)
    if whole.any() and not held.any():
        return -WRONG_COST
    cover, parted = held.sum() / max(whole.sum(), TINY), (whole - held)[held > 0].sum()
    wrong = other.shares(other.within(logits)).sum()
    return float(COVER_GAIN * cover - PARTED_COST * parted - WRONG_COST * wrong)


def _main_piece(logits: Array, own: Points, wanted: Array) -> Array:
    """Without the pieces other than that which holds most of the wanted points, if any does."""
    pieces = connected_parts(logits > 0)[1]
    x, y = (own.places[wanted] * CELLS).astype(int).T
    if not len(under := pieces[y, x][pieces[y, x] > 0]):
        return logits
    return np.where(pieces == np.bincount(under).argmax(), logits, -abs(logits))


def _decoder_of(picture: Picture, task: Task) -> Callable[[Prompt], tuple[Array, Array]]:
    """It keeps its latest answers, since a click leaves most prompts as they were."""

    def encode(task: Task) -> Callable[[Prompt], tuple[Array, Array]]:
        embedding = sam.pretrained().encode(as_photo(picture, (SIDE, SIDE)), task)

        @lru_cache(KEPT_PROMPTS)
        def decode(prompt: Prompt) -> tuple[Array, Array]:
            table = np.array([prompt])
            masks = sam.pretrained().decode([embedding], table[..., :2], table[..., 2].astype(int))
            return masks.logits[0], masks.quality[0]

        return decode

    return encoded_once(picture, "outlines", encode, task)
