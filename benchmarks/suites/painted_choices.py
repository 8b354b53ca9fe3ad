"""The painted model's constants, judged by leaving out whole kinds of picture.

Each constant is moved both ways. For each kind, the variant that is best on the other kinds is
scored on it: a change is worth making only if that mean beats the present one.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Context, Row
from benchmarks.painted_sets import cases_in, labelled, mean_dice
from gmmstudio.image.features import extractor, surroundings
from gmmstudio.image.methods import stroke_mixture, strokes
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import Borders, Everywhere


def _borders(**values: float) -> object:
    return partial(Everywhere, borders=Borders(**values))  # type: ignore[arg-type]


VARIANTS = [
    *((stroke_mixture, "COVARIANCE_SHARE", value) for value in (0.6, 0.95)),
    *((stroke_mixture, "MEANS_SHARE", value) for value in (0.25, 0.7)),
    *((extractor, "RIDGE", value) for value in (0.05, 0.2)),
    *((surroundings, "RIDGE_GROWTH", value) for value in (1.4, 2.0)),
    *((surroundings, "LEARNED_RIDGE", value) for value in (0.1, 0.4)),
    *((strokes, "Everywhere", _borders(sigma=value)) for value in (4.0, 10.0)),
    *((strokes, "Everywhere", _borders(pull=value)) for value in (0.7, 1.4)),
]


def run(context: Context) -> Iterator[Row]:
    if context.data is None or context.quick:
        return
    for features in ("classic", "learned"):
        options, table = ImageOptions(reach="everywhere", features=features), []
        for folder in sorted((context.data / "images" / "painted").glob("*/")):
            train, test, scores = cases_in(folder, "train"), cases_in(folder, "test"), []
            for variant in (None, *VARIANTS):
                with patch.object(*variant) if variant else nullcontext():
                    scores.append(mean_dice(labelled(train, test, options)))
            table.append(scores)
        dice = np.array(table)
        for (_, name, value), mean in zip(VARIANTS, dice.mean(axis=0)[1:], strict=True):
            shown = value.keywords["borders"] if isinstance(value, partial) else f"{name} {value}"
            yield Row(f"{features}: {shown}", mean, dice[:, 0].mean(), "as it is", "")
        best_elsewhere = (dice.sum(axis=0) - dice).argmax(axis=1)
        left_out = dice[np.arange(len(dice)), best_elsewhere].mean()
        yield Row(
            f"{features}: Dice of the kind left out", left_out, dice[:, 0].mean(), "as it is", ""
        )
