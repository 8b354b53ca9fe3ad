"""Counting nuclei: quality on images/painted/nuclei, and speed beside scikit-image."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage

from benchmarks import object_script
from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, run_process
from benchmarks.segmentation import object_scores
from benchmarks.suites.object_jobs import SCRIPT
from gmmstudio.cli import cli


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    folder, out = context.data / "images" / "painted" / "nuclei", context.scratch
    pictures = sorted((folder / "test").glob("*.png"))
    others = [_drawn_strokes(folder, out, seed) for seed in range(1 if context.quick else 4)]
    for name, strokes in (("given strokes", [folder / "strokes"]), ("other strokes", others)):
        f1, error = np.mean([_counted(folder, each, out / each.name) for each in strokes], axis=0)
        yield Row(f"Nuclei, {name}: object F1", f1, unit="", target=">= 0.88", met=f1 >= 0.88)
        work = f"Nuclei, {name}: mean count error"
        yield Row(work, 100 * error, unit="%", target="<= 6%", met=error <= 0.06)

    f1, _ = _counted(folder, None, out / "automatic")
    yield Row("Nuclei, no strokes: object F1", f1, unit="")

    tile = np.asarray(Image.open(pictures[0]))
    for side in (2000,) if context.quick else (2000, 10_000):
        path, is_small = out / f"{side}.png", side == 2000
        large = np.pad(tile, [(0, side - own) for own in tile.shape], "symmetric")
        Image.fromarray(large).save(path, compress_level=1)
        command = ["segment", path, "-o", out, "--by", "color", "-k", "2", "--split-touching"]
        command += ["--export", "objects,measurements"]
        ours = run_process([*GMMSTUDIO, *command], repeats=1 + 2 * is_small)
        work = f"Threshold, split and measure nuclei, {side**2 // 10**6} MP"
        if is_small:
            peer = run_process([*SCRIPT, "split", path, out / "peer"], repeats=3)
            yield Row(work, ours.seconds, peer.seconds, "scikit-image", megabytes=ours.megabytes)
            yield _once_loaded(command, path, out)
        else:
            fits = ours.megabytes < 1500
            yield Row(work, ours.seconds, target="< 1500 MB", met=fits, megabytes=ours.megabytes)


def _once_loaded(command: list[object], path: Path, out: Path) -> Row:
    """Without the imports, as for each further picture of a folder."""
    ours = best_time(lambda: CliRunner().invoke(cli, [*map(str, command)], catch_exceptions=False))
    peer = best_time(lambda: object_script.main("split", str(path), str(out / "peer")))
    return Row(
        "The same, once loaded", ours, peer, "scikit-image", target="2x", met=peer > 2 * ours
    )


def _drawn_strokes(folder: Path, scratch: Path, seed: int) -> Path:
    """Eight short lines for each class, which keep 1 to 3 pixels from its edge."""
    rng, strokes = np.random.default_rng(seed), scratch / f"strokes{seed}"
    strokes.mkdir()
    for picture in sorted((folder / "train").iterdir()):
        truth = np.asarray(Image.open(folder / "truth" / picture.name))
        painted = np.zeros_like(truth)
        for number in (1, 2):
            inner = ndimage.binary_erosion(truth == number, np.ones((3, 3)), 1 + seed % 3)
            lines = np.zeros_like(truth)
            for middle in rng.choice(np.argwhere(inner.T), 8):
                half = rng.integers(-18, 19, 2)
                cv2.line(lines, (middle - half).tolist(), (middle + half).tolist(), 1, 3)
            painted[inner & (lines > 0)] = number
        Image.fromarray(painted).save(strokes / f"{picture.stem}.strokes.png")
    return strokes


def _counted(folder: Path, strokes: Path | None, out: Path) -> np.ndarray:
    model, options = out / "nuclei.gmm", ["-o", out, "--export", "objects"]
    out.mkdir(exist_ok=True)
    teach = [
        *(["--strokes", strokes] if strokes else []),
        "--joint",
        "--split-touching",
        "--save",
        model,
    ]
    run_process([*GMMSTUDIO, "segment", folder / "train", *teach, *options])
    run_process([*GMMSTUDIO, "apply", model, folder / "test", *options])
    pictures = (folder / "test").glob("*.png")
    scores = [
        object_scores(out / f"{p.stem}.objects.tif", folder / "objects" / p.name) for p in pictures
    ]
    return np.mean(scores, axis=0)
