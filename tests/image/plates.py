"""Simulated plates of round cells, whose every count is known."""

import csv
from pathlib import Path

import numpy as np
import tifffile

CENTERS = [(20 + 30 * column, 20 + 30 * row) for row in range(4) for column in range(6)]
"""x and y. Every fourth cell is positive."""
SHAPE = (130, 190)


def discs(centers, radius=9, shape=SHAPE):
    y, x = np.indices(shape)
    return np.any([np.hypot(x - a, y - b) <= radius for a, b in centers], axis=0)


def plate(path, seed=0, centers=CENTERS, faint=()):
    """Two channels, with pixels of 0.5 µm. The `faint` cells are too dim to be found."""
    rng, marker = np.random.default_rng(seed), np.zeros(SHAPE)
    for index, center in enumerate(centers):
        marker += discs([center]) * rng.normal(100 if index % 4 else 900, 20)
    nuclei = 800.0 * discs(centers) + (60 * discs(faint) if faint else 0)
    values = rng.normal(200 + np.stack([nuclei, marker]), 15).astype("u2")
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, ome=True, metadata=metadata)
    return path


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
