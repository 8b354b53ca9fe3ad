"""Each counting job through each interface, beside a scikit-image script, at 4 and 40 MP."""

import csv
import json
import sys
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.harness import Context, Row, run_process
from benchmarks.interfaces import OFFSCREEN, commands, verdict

SCRIPT = (sys.executable, Path(__file__).parents[1] / "object_script.py")
SIDE, SPACING, REPEATS = 2000, 50, 2
TABLE = "objects-table"
JOBS = {
    "split": ("Split and measure", ["objects", TABLE], {"split_touching": True}),
    "table": ("A table of objects", [TABLE], {}),
    "kinds": ("Two kinds", [TABLE], {"kinds": 2}),
    "within": ("Within two regions", [TABLE], {}),
}


def run(context: Context) -> Iterator[Row]:
    usual: dict[tuple[str, str], float] = {}
    for tiles in (1,) if context.quick else (1, 10):
        picture, regions = _plate(context.scratch, tiles)
        for job, (title, exports, own) in JOBS.items():
            options = {"channels": ["DAPI"], **own}
            options |= {"within": regions} if job == "within" else {}
            outs = [context.scratch / f"{job} {tiles} {turn}" for turn in range(REPEATS)]
            turns = [commands("segment", picture, out, exports, options) for out in outs]
            script = [*SCRIPT, job, picture, context.scratch / "peer", regions]
            peer = run_process(script, repeats=REPEATS).seconds
            theirs = _count(context.scratch / "peer.csv")
            for interface in turns[0]:
                costs = (run_process(turn[interface], env=OFFSCREEN) for turn in turns)
                ours = min(costs, key=attrgetter("seconds"))
                folder = outs[0] / interface.split()[0].lower()
                counts = f"{_count(folder / 'plate.objects.csv'):,} objects, the script {theirs:,}"
                target, met = verdict(ours.seconds, peer, usual.get((job, interface)))
                usual.setdefault((job, interface), ours.seconds)
                work = f"{title}, {4 * tiles} MP, {interface}: {counts}"
                yield Row(work, ours.seconds, peer, "script", "s", target, met, ours.megabytes)


def _count(table: Path) -> int:
    with table.open(encoding="utf-8", newline="") as file:
        return len(list(csv.DictReader(file)))


def _plate(folder: Path, tiles: int) -> tuple[Path, Path]:
    """Oval nuclei, of which a quarter have a twin that touches them, and a third a marker."""
    rng, planes = np.random.default_rng(0), np.zeros((2, SIDE, SIDE), np.float32)
    for place in np.mgrid[1 : SIDE // SPACING, 1 : SIDE // SPACING].reshape(2, -1).T * SPACING:
        middle, marker = place + rng.integers(-5, 6, 2), rng.choice([100, 100, 900])
        for center in (middle, middle + np.array([14, 9]))[: 1 + (rng.random() < 0.25)]:
            oval = center.tolist(), rng.uniform(17, 23, 2).tolist(), rng.uniform(0, 180)
            for plane, level in zip(planes, (800, marker), strict=True):
                cv2.ellipse(plane, oval, level * rng.uniform(0.8, 1.2), -1)
    planes = np.array([cv2.GaussianBlur(plane, (0, 0), 1) for plane in planes])
    values = rng.normal(200 + planes, 15).astype("u2")
    values = np.tile(values, (1, 2, tiles // 2)) if tiles > 1 else values
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(picture := folder / "plate.tif", values, ome=True, metadata=metadata)
    angles = np.linspace(0, 2 * np.pi, 60)
    ring = np.column_stack([0.23 * np.cos(angles), 0.47 * np.sin(angles)])
    outlines = (((ring + np.array([x, 0.5])) * values.shape[:0:-1]).tolist() for x in (0.25, 0.75))
    features = [{"geometry": {"type": "Polygon", "coordinates": [own]}} for own in outlines]
    (regions := folder / "regions.geojson").write_text(json.dumps({"features": features}))
    return picture, regions
