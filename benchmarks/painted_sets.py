"""The sets of painted pictures: fitting to their strokes, scoring, and simulated corrections."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Marks
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import ImageModel
from gmmstudio.image.spatial.drawing import painting_of
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.support.task import UNWATCHED

DABS, DAB_RADIUS = 8, 6


@dataclass(frozen=True)
class Case:
    source: ImageSource
    truth: np.ndarray
    strokes: np.ndarray

    @property
    def input(self) -> Input[ImageSource, Marks]:
        marks = Marks((painting_of(self.strokes),)) if self.strokes.any() else None
        return Input(self.source, marks)

    def assigned(self, model: ImageModel) -> ImageAssignment:
        return KIND.assign(model, [self.input], UNWATCHED)[0]

    def dice(self, mask: np.ndarray) -> list[float]:
        """For each class but the background, where the truth is known."""
        truth = self.truth
        pairs = (((mask == n) & (truth > 0), truth == n) for n in np.unique(truth[truth > 1]))
        return [2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) for ours, theirs in pairs]


def cases_in(folder: Path, part: str) -> list[Case]:
    """`part` is train or test."""
    cases = []
    for path in sorted((folder / part).glob("*.png")):
        truth = np.array(Image.open(folder / "truth" / path.name))
        marks = folder / "strokes" / f"{path.stem}.strokes.png"
        strokes = np.array(Image.open(marks)) if marks.exists() else 0 * truth
        cases.append(Case(KIND.entry.open(path, ImageOptions()), truth, strokes))
    return cases


def fitted(cases: list[Case], options: ImageOptions) -> ImageModel:
    features = KIND.extract([case.input for case in cases], options, UNWATCHED)
    return KIND.fit(features, Settings(options=options), UNWATCHED).model


def labelled(
    train: list[Case], test: list[Case], options: ImageOptions
) -> Iterator[tuple[Case, ImageAssignment]]:
    """In a set with no training pictures, each picture has its own strokes."""
    model = fitted(train, options) if train else None
    return ((case, case.assigned(model or fitted([case], options))) for case in test)


def mean_dice(results: Iterator[tuple[Case, ImageAssignment]]) -> float:
    return float(np.mean([each for case, found in results for each in case.dice(found.labels)]))


def correction_curve(train: list[Case], test: list[Case], options: ImageOptions) -> np.ndarray:
    """(DABS + 1, 2): Dice of two test pictures that are dabbed in turn, and of the others."""
    test, curve = list(test), []
    for step in range(DABS + 1):
        masks = [found.labels for _, found in labelled([*train, *test[:2]], test, options)]
        each = [np.mean(case.dice(mask)) for case, mask in zip(test, masks, strict=True)]
        curve.append((np.mean(each[:2]), np.mean(each[2:])))
        test[step % 2] = _dabbed(test[step % 2], masks[step % 2])
    return np.array(curve)


def _dabbed(case: Case, mask: np.ndarray) -> Case:
    """With a dab on the innermost point of the largest error."""
    wrong = np.where((mask != case.truth) & (case.strokes == 0), case.truth, 0)
    errors = []
    for number in np.unique(wrong[wrong > 0]):
        parts = cv2.connectedComponents(np.uint8(wrong == number), connectivity=4)[1]
        errors.append(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
    error = np.pad(np.uint8(max(errors, key=np.count_nonzero)), 1)
    depths = cv2.distanceTransform(error, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    center = np.unravel_index(depths.argmax(), depths.shape)
    is_near = np.hypot(*(np.indices(depths.shape).T - center).T) <= DAB_RADIUS
    is_dab = is_near & (depths >= min(2, depths.max()))
    return replace(case, strokes=np.where(is_dab, case.truth, case.strokes))
