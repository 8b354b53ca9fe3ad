"""Learned features: the networks against `transformers`, and the quality of regions and units.

It downloads the weights. TRANSFORMERS_PYTHON may name another Python that has PyTorch.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, run_process
from benchmarks.segmentation import covering_and_voi
from benchmarks.suites.speech_quality import K, agreement_of
from gmmstudio.encoders import dinov2, sam, whisper
from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.textgrid import parse_textgrid
from gmmstudio.support.bundled import resource
from gmmstudio.support.task import UNWATCHED

PEER = (
    os.environ.get("TRANSFORMERS_PYTHON", sys.executable),
    Path(__file__).parents[1] / "transformers_script.py",
)
PHOTO = resource("samples", "chelsea.png")
FEATURES = ("learned", "classic")
QUICK_PHOTOS = 4


def run(context: Context) -> Iterator[Row]:
    for kind in ("image", "speech"):
        run_process([*GMMSTUDIO, "download", kind])
    yield from networks(context.scratch)
    yield from cold_process(context)
    if context.data is not None:
        yield from regions(context, context.data / "images" / "bsds")
        if not context.quick:
            yield from units(context.scratch, context.data / "speech")


def networks(scratch: Path) -> Iterator[Row]:
    rgb = np.asarray(Image.open(PHOTO).resize((42 * 14, 28 * 14)), np.float32) / 255
    blocks = Recording.open(resource("samples", "austen-0870.flac")).read("mix")
    samples = np.resize(np.concatenate([block for block, _ in blocks]), 30 * whisper.RATE)
    square = np.asarray(Image.open(PHOTO).resize((1024, 1024)), np.float32) / 255
    np.savez(scratch / "in.npz", rgb=rgb, samples=samples, square=square)
    run_process([*PEER, "encode", scratch / "in.npz", scratch / "out.npz"])
    theirs = np.load(scratch / "out.npz")

    def listen() -> np.ndarray:
        log_mel = whisper.log_mel(np.pad(samples, whisper.WINDOW // 2, "reflect"))[:-1]
        return whisper.pretrained().encode(log_mel, UNWATCHED)

    def outline() -> np.ndarray:
        embedding, middle = sam.pretrained().encode(square, UNWATCHED), np.full((1, 1, 2), 0.5)
        masks = sam.pretrained().decode([embedding], middle, np.array([[sam.Role.INSIDE]]))
        return masks.logits[:, 1:]

    for name, work, call in (
        ("DINOv2", "a photo", lambda: dinov2.pretrained().encode(rgb, UNWATCHED)),
        ("Whisper", "30 s of speech", listen),
        ("SAM", "1,024 x 1,024 pixels and a click", outline),
    ):
        error = float(np.abs(call().ravel() - theirs[name].ravel()).max() / theirs[name].std())
        work_of_error = f"{name}: largest difference from transformers, in deviations"
        yield Row(work_of_error, error, unit="", target="< 0.01", met=error < 0.01)
        ours, peer = best_time(call), float(theirs[f"{name} seconds"])
        yield Row(f"{name}: {work}", ours, peer, "PyTorch", "s", "at most 1.2x", ours <= 1.2 * peer)


def cold_process(context: Context) -> Iterator[Row]:
    out, repeats = context.scratch / "cold", 1 if context.quick else 3
    command = [*GMMSTUDIO, "segment", PHOTO, "--features", "learned", "-o", out]
    ours = run_process(command, repeats=1 + repeats)
    peer = run_process([*PEER, "segment", PHOTO, out / "peer.png"], repeats=repeats).seconds
    work, met = "A photo to its mask, from a cold process", peer >= 4 * ours.seconds
    yield Row(work, ours.seconds, peer, "transformers", "s", "4x", met, ours.megabytes)


def regions(context: Context, folder: Path) -> Iterator[Row]:
    photos = sorted(folder.glob("*.jpg"))[: QUICK_PHOTOS if context.quick else None]

    def covering(features: str) -> float:
        out = context.scratch / features
        run_process([*GMMSTUDIO, "segment", *photos, "--features", features, "-o", out])
        pairs = (
            (out / f"{photo.stem}.mask.png", truth)
            for photo in photos
            for truth in folder.glob(f"{photo.stem}.gt*.png")
        )
        masks = ([np.array(Image.open(path)) for path in pair] for pair in pairs)
        return float(np.mean([covering_and_voi(*pair)[0] for pair in masks]))

    ours, classic = map(covering, FEATURES)
    yield Row("Regions: covering", ours, classic, "classic", "", ">= 0.67", ours >= 0.67)


def units(scratch: Path, speech: Path) -> Iterator[Row]:
    def fit(folder: Path, features: str, *options: str) -> Path:
        out = scratch / f"{folder.name}-{features}"
        choices = ["--speaker", "folder", "--features", features, *options]
        run_process([*GMMSTUDIO, "units", folder, "-o", out, *choices])
        return out

    for name, targets in (
        ("phones", {"pnmi": 0.62, "boundary_f1": 0.80}),
        ("languages", {"pnmi": 0.60}),
    ):
        found = [agreement_of(speech / name, fit(speech / name, f, "-k", str(K))) for f in FEATURES]
        for score, target in targets.items():
            ours, classic = (getattr(each, score) for each in found)
            work = f"Units of {name}, K = {K}: {score}"
            yield Row(work, ours, classic, "classic", "", f">= {target}", ours >= target)

    taught = shutil.copytree(speech / "phones", scratch / "taught")
    unlabelled = sorted(path for path in taught.iterdir() if path.is_dir())[2:]
    held_out = [path.relative_to(taught) for f in unlabelled for path in f.glob("*.TextGrid")]
    for path in held_out:
        (taught / path).unlink()

    def frames_right(features: str) -> float:
        out, right = fit(taught, features, "--teach"), []
        for path in held_out:
            files = speech / "phones" / path, out / path.with_suffix(".units.TextGrid")
            tiers = [parse_textgrid(file.read_text("utf-8"))[0] for file in files]
            times = np.arange(0.005, tiers[0].end, 0.01) + 1e-9
            names = (np.array([*(e.text for e in t.entries), ""])[t.index_at(times)] for t in tiers)
            right.append(np.equal(*names))
        return float(np.concatenate(right).mean())

    ours, classic = map(frames_right, FEATURES)
    work = "Taught on two speakers: frames of the others right"
    yield Row(work, ours, classic, "classic", "", ">= 0.75", ours >= 0.75)
