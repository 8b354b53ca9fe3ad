"""Touching objects, with and without SAM: quality, and speed beside automatic mask generation.

It downloads the weights. The peer needs torchvision too, in TRANSFORMERS_PYTHON.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import GMMSTUDIO, Context, Row, run_process
from benchmarks.segmentation import object_scores
from benchmarks.suites.learned import PEER

TUNED_ON = {"dic": "247", "particles": "134578", "phase": "247", "nuclei": "345678"}
"""The pictures that had a say in the constants."""
TARGETS = {"brightness": 0.58, "learned": 0.75}


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    run_process([*GMMSTUDIO, "download", "image"])
    sets, out = context.data / "images" / "painted", context.scratch
    for way, target in TARGETS.items():
        scores = {name: _scores(sets / name, way, out / way / name) for name in TUNED_ON}
        for name, own in scores.items():
            yield Row(f"Object F1, {way}: {name}", np.mean([*own.values()]), unit="")
        del scores["nuclei"]
        for part, wanted in (("all", (True, False)), ("held out", (False,))):
            by_set = [
                np.mean([f1 for stem, f1 in own.items() if (stem in TUNED_ON[name]) in wanted])
                for name, own in scores.items()
            ]
            work, mean = f"Object F1, {way}: mean without nuclei, {part}", np.mean(by_set)
            yield Row(work, mean, unit="", target=f">= {target}", met=mean >= target)
    if not context.quick:
        yield from beside_the_peer(sets / "particles", out)
        yield large(out)


def _scores(folder: Path, way: str, out: Path) -> dict[str, float]:
    """The particles are unlike each other, so each picture of them has its own strokes."""
    teach = ["--strokes", folder / "strokes", "--reach", "everywhere", "--split-by", way]
    export = ["--export", "objects", "-o", out]
    if (folder / "train").exists():
        save = ["--joint", "--save", out / "model.gmm", "-o", out]
        run_process([*GMMSTUDIO, "segment", folder / "train", *teach, *save])
        run_process([*GMMSTUDIO, "apply", out / "model.gmm", folder / "test", *export])
    else:
        run_process([*GMMSTUDIO, "segment", folder / "test", *teach, *export])
    return {
        p.stem: object_scores(out / f"{p.stem}.objects.tif", folder / "objects" / p.name)[0]
        for p in (folder / "test").glob("*.png")
    }


def beside_the_peer(folder: Path, out: Path) -> Iterator[Row]:
    """On 512 x 512 pixels with about 50 touching particles."""
    picture, strokes, truth = (out / f"{name}.png" for name in ("crop", "strokes", "truth"))
    sources = ("test/5.png", "strokes/5.strokes.png", "objects/5.png")
    for source, path in zip(sources, (picture, strokes, truth), strict=True):
        Image.open(folder / source).crop((94, 0, 606, 512)).save(path)
    options = ["--strokes", strokes, "--reach", "everywhere", "--split-by", "learned"]
    ours = run_process([*GMMSTUDIO, "segment", picture, *options, "--export", "objects", "-o", out])
    peer = run_process([*PEER, "generate", picture, out / "peer.tif"]).seconds
    work = f"{len(np.unique(Image.open(truth))) - 1} touching particles, whole process"
    yield Row(work, ours.seconds, peer, "transformers", target="3x", met=peer >= 3 * ours.seconds)
    f1, theirs = (object_scores(out / n, truth)[0] for n in ("crop.objects.tif", "peer.tif"))
    yield Row("The same: object F1", f1, theirs, "transformers", "", "> the peer", f1 > theirs)


def large(out: Path) -> Row:
    """Discs that stand alone, and a chain of touching ones from corner to corner."""
    picture = np.random.default_rng(0).integers(20, 30, (10_000, 10_000), np.uint8)
    lone = [(x, y) for x in range(100, 10_000, 300) for y in range(100, 10_000, 300) if x != y]
    for center in [*lone, *((x, x) for x in range(100, 9900, 80))]:
        cv2.circle(picture, center, 60, 180, -1)
    Image.fromarray(picture).save(path := out / "large.png", compress_level=1)
    options = ["--by", "color", "-k", "2", "--split-by", "learned", "--export", "measurements"]
    cost = run_process([*GMMSTUDIO, "segment", path, *options, "-o", out])
    work, met = "Learned splitting of 100 megapixels", cost.megabytes < 2000
    return Row(work, cost.seconds, target="< 2000 MB", met=met, megabytes=cost.megabytes)
