"""Small inputs whose right answers are known."""

import wave
from pathlib import Path

import numpy as np
from PIL import Image

CENTERS = np.array([[0.0, 0.0, 0.0], [12.0, 0.0, 4.0], [0.0, 12.0, 8.0]])
SIZES = (100, 60, 40)
STRIPES = ((200, 40, 40), (40, 160, 60), (40, 60, 200))


def blobs(path: Path, seed: int = 0, columns: str = "a,b,c") -> Path:
    """Three far-apart round clusters of unit spread, in rows by cluster."""
    rng = np.random.default_rng(seed)
    points = np.repeat(CENTERS, SIZES, axis=0) + rng.normal(size=(sum(SIZES), 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    kept = points[:, : columns.count(",") + 1]
    np.savetxt(path, kept, fmt="%.4f", delimiter=",", header=columns, comments="")
    return path


def survey(path: Path, seed: int = 0) -> Path:
    """Two kinds of people, who differ in four yes-or-no answers and in a score."""
    rng, kinds = np.random.default_rng(seed), np.arange(80) % 2
    answers = np.where(rng.random((80, 4)) < 0.1 + 0.8 * kinds[:, None], "yes", "no")
    rows = np.column_stack([answers, rng.normal(5 * kinds).round(2)])
    np.savetxt(path, rows, fmt="%s", delimiter=",", header="a,b,c,d,score", comments="")
    return path


def stripes(path: Path, seed: int = 0, height: int = 48) -> Path:
    """Three noisy upright stripes of equal width."""
    flat = np.repeat(np.array(STRIPES), 24, axis=0)[None].repeat(height, axis=0)
    noisy = flat + np.random.default_rng(seed).normal(0, 4, flat.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path)
    return path


def tones(path: Path, seed: int = 0, count: int = 12) -> Path:
    """Noisy tones of 0.15 s each, at 16 kHz."""
    rng = np.random.default_rng(seed)
    pitch = np.repeat(rng.choice([300, 900, 2500], count), 2400)
    samples = 0.4 * np.sin(2 * np.pi * np.cumsum(pitch) / 16000) + rng.normal(0, 0.02, len(pitch))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path
