"""Paint two micrographs and label others, beside a random forest on multiscale features."""

import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, run_process
from benchmarks.painted_sets import cases_in, correction_curve, labelled, mean_dice
from benchmarks.segmentation import assignment_after
from gmmstudio.image.familiarity import familiarity_of
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Marks, Stroke
from gmmstudio.image.options import ImageOptions

FOREST = (sys.executable, Path(__file__).parents[1] / "forest_script.py")
TIMED = ("tissue", "membranes")


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    sets = sorted((context.data / "images" / "painted").glob("*/"))
    for name in TIMED[: 1 if context.quick else None]:
        yield from _beside_forest(sets[0].with_name(name), context)
    if not context.quick:
        yield from _quality(sets, ImageOptions(reach="everywhere"), 0.737, 0)
        yield from _quality(sets, ImageOptions(reach="everywhere", features="learned"), 0.81, 0.02)


def _quality(sets: list[Path], options: ImageOptions, goal: float, gain: float) -> Iterator[Row]:
    """`goal` is for the mean Dice, and `gain` for what corrections add on the other pictures."""
    scores, ranks, curves = [], [], []
    for folder in sets:
        train, test = cases_in(folder, "train"), cases_in(folder, "test")
        results = list(labelled(train, test, options))
        scores.append(mean_dice(iter(results)))
        yield Row(f"{options.features}, {folder.name}: Dice", scores[-1], unit="")
        each = [(np.mean(case.dice(own.labels)), familiarity_of(own)) for case, own in results]
        ranks.append(spearmanr(each).statistic)
        if train:
            curves.append(correction_curve(train, test, options))
    changes = np.array(curves) - np.array(curves)[:, :1]
    for work, figure, least in (
        ("mean Dice", np.mean(scores), goal),
        ("rank correlation of familiarity and Dice", np.mean(ranks), 0.5),
        ("gain on the corrected pictures", changes[:, -1, 0].mean(), 0.05),
        ("gain on the others", changes[:, -1, 1].mean(), gain),
        ("worst change of a kind's others", changes[..., 1].min(), -0.1),
    ):
        met = bool(figure >= least)
        yield Row(f"{options.features}: {work}", figure, unit="", target=f">= {least}", met=met)


def _beside_forest(folder: Path, context: Context) -> Iterator[Row]:
    (scratch := context.scratch / folder.name).mkdir()
    ours, theirs = scratch / "model.gmm", scratch / "forest.pickle"
    teach = ("segment", folder / "train", "--strokes", folder / "strokes", "--joint")
    commands = (
        [*GMMSTUDIO, *teach, "-o", scratch / "taught", "--save", ours],
        [*GMMSTUDIO, "apply", ours, folder / "test", "-o", scratch / "ours"],
        [*FOREST, "fit", folder, theirs],
        [*FOREST, "apply", theirs, scratch / "theirs", *(folder / "test").iterdir()],
    )
    seconds = [run_process(command).seconds for command in commands]
    work = f"{folder.name}: learn from two pictures and label six"
    yield Row(work, sum(seconds[:2]), sum(seconds[2:]), "forest script")
    yield from _timings(folder, scratch, quick=context.quick)


def _timings(folder: Path, scratch: Path, *, quick: bool) -> Iterator[Row]:
    path, runs = scratch / "large.png", count()

    def apply(inputs: Path = path) -> list[str | Path]:
        return [*GMMSTUDIO, "apply", scratch / "model.gmm", inputs, "-o", scratch / str(next(runs))]

    (four := scratch / "four").mkdir()
    paths = [four / f"{index}.png" for index in range(4)]
    for index, each in enumerate(paths):
        Image.fromarray(_tiled(folder, 2048, index)).save(each, compress_level=1)
    for name, inputs, files in (("one picture", paths[0], paths[:1]), ("four", four, paths)):
        ours = min(run_process(apply(inputs)).seconds for _ in range(3))
        peer = run_process([*FOREST, "apply", scratch / "forest.pickle", scratch, *files]).seconds
        work = f"{folder.name}: apply to {name} of 4 MP, whole process"
        yield Row(work, ours, peer, "forest script", target=">= 8x", met=peer >= 8 * ours)
    for side in (2048,) if quick else (512, 2048, 10_000):
        seconds = _preview(_tiled(folder, side))
        work = f"{folder.name}: stroke to preview, {side} x {side}"
        yield Row(work, seconds, target="< 0.1 s", met=seconds < 0.1)
    if not quick:
        Image.fromarray(_tiled(folder, 10_000)).save(path, compress_level=1)
        cost = run_process(apply())
        work, met = f"{folder.name}: apply to 100 MP", cost.megabytes < 1500
        yield Row(work, cost.seconds, target="< 1.5 GB", met=met, megabytes=cost.megabytes)


def _tiled(folder: Path, side: int, index: int = 0) -> np.ndarray:
    picture = np.array(Image.open(sorted((folder / "test").iterdir())[index]))[:side, :side]
    growth = [(0, side - size) for size in picture.shape[:2]] + [(0, 0)] * (picture.ndim - 2)
    return np.pad(picture, growth, "symmetric")


def _preview(picture: np.ndarray) -> float:
    """Strokes run down the whole picture, and move each time, so that none is measured twice."""
    source, side, shifts = KIND.from_array(picture, ImageOptions()), len(picture), count()

    def stroke() -> np.ndarray:
        shift = next(shifts)
        strokes = (
            Stroke(number, side / 200, ((side * x + shift, side * 0.1), (side * x, side * 0.9)))
            for number, x in ((1, 0.1), (2, 0.5), (1, 0.9))
        )
        return assignment_after(source, Marks((*strokes,)), "everywhere", preview=True).labels

    stroke()
    return best_time(stroke, repeats=5)
