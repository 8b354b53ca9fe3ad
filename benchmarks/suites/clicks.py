"""Clicks, strokes and cut-outs, with classic and learned features. It fetches the weights."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import GMMSTUDIO, Context, Row, run_process
from benchmarks.segmentation import assignment_after, click_scores, object_iou
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Marks
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.results.cutout import cut_out
from gmmstudio.image.spatial.drawing import painting_of
from gmmstudio.support.task import UNWATCHED

QUICK_COUNT = 4
GOAL, HARM = 0.9, 0.02
TARGETS = {"classic": (4.0, 0.855, 0.943), "learned": (1.5, 0.92, 0.95)}
"""Clicks, and the IoU from sparse and from full strokes."""
ALPHA_ERROR = 1633
BACKGROUNDS = {"bsds/108070.jpg": 3, "bsds/126007.jpg": 3, "objects/banana3.png": 0}
BACKGROUNDS |= {"objects/person7.jpg": 0, "bsds/101085.jpg": 3, "objects/stone1.jpg": 0}
"""With the sigma of their blur."""
LARGE = (4300, 2790)


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    images = context.data / "images"
    photos = [file for file in sorted((images / "objects").iterdir()) if "." not in file.stem]
    for features in TARGETS:
        yield from _objects(photos[: QUICK_COUNT if context.quick else None], features)
        yield from _alpha(images, features, quick=context.quick)
    yield _large_cutout(images / "matte", context.scratch, 1 if context.quick else 3)


def _read(path: Path, mode: str | None = None) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image.convert(mode) if mode else image)


def _strokes(path: Path) -> Marks:
    return Marks((painting_of(_read(path)),))


def _scores(photo: Path, features: str) -> tuple[list[float], float, float]:
    source = KIND.from_array(_read(photo, "RGB"), ImageOptions())
    truth = _read(photo.with_suffix(".truth.png"))

    def mask(marks: Marks) -> np.ndarray:
        return assignment_after(source, marks, features=features).labels

    sparse, full = (
        object_iou(mask(_strokes(photo.with_suffix(f".{amount}.png"))), truth)
        for amount in ("sparse", "full")
    )
    return click_scores(lambda clicks: mask(Marks(tuple(clicks))), truth, GOAL), sparse, full


def _objects(photos: list[Path], features: str) -> Iterator[Row]:
    """Most constants were chosen on every other photo, from the first; a few on all."""
    scores, targets = [_scores(photo, features) for photo in photos], TARGETS[features]
    for part, chosen in (("all", scores), ("tuned on", scores[::2]), ("held out", scores[1::2])):
        clicked, sparse, full = zip(*chosen, strict=True)
        changes = np.concatenate([np.diff(ious) for ious in clicked])
        harmful = 100 * (changes < -HARM).sum() / max(1, len(changes))
        for work, value, bound, target in (
            (f"Clicks to IoU {GOAL}", np.mean([len(ious) for ious in clicked]), "<=", targets[0]),
            (f"Percent of {len(changes)} corrections that harm", harmful, "<=", 8),
            ("IoU from sparse strokes", np.mean(sparse), ">=", targets[1]),
            ("IoU from full strokes", np.mean(full), ">=", targets[2]),
        ):
            met = bool(value <= target if bound == "<=" else value >= target)
            yield Row(
                f"{work}, {features}, {part}", value, unit="", target=f"{bound} {target}", met=met
            )


def _alpha(images: Path, features: str, *, quick: bool) -> Iterator[Row]:
    truth, marks = (
        _read(images / "matte/lemur.truth.png"),
        _strokes(images / "matte/lemur.strokes.png"),
    )
    alpha = truth[..., 3:] / 255

    def errors(photo: np.ndarray) -> list[float]:
        source = KIND.from_array(photo, ImageOptions())
        page = assignment_after(source, marks, features=features).page(0)
        found = (cut_out(page, UNWATCHED)[..., 3] / 255, page.labels() > 1)
        return [abs(each - alpha[..., 0]).sum() for each in found]

    def laid_over(name: str, sigma: float) -> np.ndarray:
        back = cv2.resize(_read(images / name, "RGB"), alpha.shape[1::-1])
        back = cv2.GaussianBlur(back, (0, 0), sigma) if sigma else back
        return (alpha * truth[..., :3] + (1 - alpha) * back).round().astype(np.uint8)

    ours, hard = errors(_read(images / "matte/lemur.png", "RGB"))
    work, peer = f"Summed alpha error, {features}", "the mask"
    yield Row(work, ours, hard, peer, "", f"<= {ALPHA_ERROR}", ours <= ALPHA_ERROR)
    others = list(BACKGROUNDS.items())[: 1 if quick else None]
    ours, hard = np.mean([errors(laid_over(*other)) for other in others], axis=0)
    yield Row(f"{work}, on other backgrounds", ours, hard, peer, "")


def _large_cutout(folder: Path, scratch: Path, repeats: int) -> Row:
    photo, strokes = scratch / "large.jpg", scratch / "painted.png"
    enlarged = cv2.resize(_read(folder / "lemur.png", "RGB"), LARGE, interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).integers(0, 6, enlarged.shape, np.uint8)
    Image.fromarray(cv2.add(enlarged, noise)).save(photo, quality=92)
    Image.fromarray(_read(folder / "lemur.strokes.png")).resize(
        LARGE, Image.Resampling.NEAREST
    ).save(strokes)

    def seconds(export: str, run: int) -> float:
        options = ["--strokes", strokes, "--export", export, "-o", scratch / f"{export}{run}"]
        return run_process([*GMMSTUDIO, "segment", photo, *options]).seconds

    ours, mask = np.min(
        [[seconds(e, run) for e in ("cutout", "mask")] for run in range(repeats)], 0
    )
    work = "A 12-megapixel photo to its cut-out"
    return Row(work, ours, mask, "to its mask", target="<= 3x the time", met=ours <= 3 * mask)
