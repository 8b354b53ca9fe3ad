"""What the image quality and stroke suites share: scores, peers, and the window's own calls."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy

from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT, Marks, Stroke
from gmmstudio.image.options import ImageOptions
from gmmstudio.mixture.agreement import contingency
from gmmstudio.model.kind import Input
from gmmstudio.model.settings import Settings
from gmmstudio.support.task import UNWATCHED

TRUE_OBJECT, UNSURE = 255, 128
CLICK_RADIUS, CLICK_GOAL, MAX_CLICKS = 3, 0.85, 20


def assignment_after(
    source, marks: Marks, reach: str = "near", *, preview: bool = False, features: str = "classic"
):
    """All that the window runs after a stroke."""
    options = ImageOptions(by="strokes", reach=reach, features=features)
    inputs = [Input(source, marks)]
    model = KIND.fit(
        KIND.extract(inputs, options, UNWATCHED), Settings(options=options), UNWATCHED
    ).model
    return KIND.assign(model, inputs, UNWATCHED, preview=preview)[0]


def covering_and_voi(mask: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """How well the mask's regions cover the true ones, and the variation of information in bits."""
    shares = contingency(mask.ravel(), truth.ravel()).counts / mask.size
    ours, theirs = shares.sum(axis=1), shares.sum(axis=0)
    overlaps = shares / (ours[:, None] + theirs - shares)
    voi = 2 * entropy(shares.ravel(), base=2) - entropy(ours, base=2) - entropy(theirs, base=2)
    return float(overlaps.max(axis=0) @ theirs), float(voi)


def matched_accuracy(mask: np.ndarray, truth: np.ndarray) -> float:
    counts = contingency(mask.ravel(), truth.ravel()).counts
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / mask.size)


def object_iou(mask: np.ndarray, truth: np.ndarray) -> float:
    found, wanted = (mask == FIRST_OBJECT) & (truth != UNSURE), truth == TRUE_OBJECT
    return float((found & wanted).sum() / (found | wanted).sum())


def clicks_needed(segment: Callable[[Sequence[Stroke]], np.ndarray], truth: np.ndarray) -> int:
    return len(click_scores(segment, truth, CLICK_GOAL))


def click_scores(
    segment: Callable[[Sequence[Stroke]], np.ndarray], truth: np.ndarray, goal: float
) -> list[float]:
    """The IoU after each click, which lands on the innermost point of the largest error."""
    mask, clicks, scores = np.full(truth.shape, BACKGROUND), [], []
    while len(clicks) < MAX_CLICKS and object_iou(mask, truth) < goal:
        errors = []
        for number, value in ((BACKGROUND, 0), (FIRST_OBJECT, TRUE_OBJECT)):
            count, parts = cv2.connectedComponents(np.uint8((truth == value) & (mask != number)))
            if count > 1:
                errors.append((number, parts == 1 + np.bincount(parts.ravel())[1:].argmax()))
        number, error = max(errors, key=lambda found: found[1].sum())
        depths = cv2.distanceTransform(np.pad(error, 1).astype(np.uint8), cv2.DIST_L2, 0)
        y, x = np.unravel_index(depths[1:-1, 1:-1].argmax(), truth.shape)
        clicks.append(Stroke(number, CLICK_RADIUS, ((float(x) + 0.5, float(y) + 0.5),)))
        mask = segment(clicks)
        scores.append(object_iou(mask, truth))
    return scores


def grabcut(photo: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Five iterations, with all that is unpainted as probable background."""
    states = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[strokes]
    cv2.setRNGSeed(0)
    cv2.grabCut(photo, states, None, np.zeros((1, 65)), np.zeros((1, 65)), 5, cv2.GC_INIT_WITH_MASK)
    return np.where(np.isin(states, (cv2.GC_FGD, cv2.GC_PR_FGD)), FIRST_OBJECT, BACKGROUND)


def pixel_forest(photo: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """ilastik's recipe: a random forest on color, edges and texture at several scales."""
    from sklearn.ensemble import RandomForestClassifier

    def blur(values: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), sigma)

    photo, planes = photo.astype(np.float32), []
    for sigma in (0.7, 1.6, 3.5, 10):
        smooth = blur(photo, sigma)
        down, across = np.gradient(smooth, axis=(0, 1))
        squares = down**2 + across**2
        planes += [smooth, smooth - blur(photo, 0.66 * sigma), squares, blur(squares, 2 * sigma)]
    features = np.dstack(planes).reshape(strokes.size, -1)
    painted = np.flatnonzero(strokes)[::2]
    forest = RandomForestClassifier(50, n_jobs=-1, random_state=0)
    forest.fit(features[painted], strokes.ravel()[painted])
    return forest.predict(features).reshape(strokes.shape)


def object_scores(found: Path, truth: Path) -> tuple[float, float]:
    """F1, where objects match at an IoU above 0.5, and the relative error of the count."""
    ours, theirs = (
        np.unique(np.pad(Image.open(path), 1), return_inverse=True)[1].ravel()
        for path in (found, truth)
    )
    shared = np.zeros((ours.max() + 1, theirs.max() + 1))
    np.add.at(shared, (ours, theirs), 1)
    iou = (shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared))[1:, 1:]
    return 2 * (iou > 0.5).sum() / sum(iou.shape), abs(iou.shape[0] / iou.shape[1] - 1)
