"""Choosing K: how right, beside mclust and scikit-learn, and how fast."""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, clock, run_mclust, run_process
from benchmarks.mixtures import overlapping_mixture, overlapping_points
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.search.sweep import Plan, run_sweep
from gmmstudio.support.arrays import Floats

MCLUST_TYPES = {"VII": "spherical", "VVI": "diag", "EEE": "tied", "VVV": "full"}
KS = range(1, 13)
HEADER = "a,b,c,d,e,f"
FOUR_TYPES = ("--covariance", ",".join(MCLUST_TYPES.values()))
LOOP = """
import sys
import numpy as np
from sklearn.mixture import GaussianMixture

points = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
cells = ((k, kind) for k in range(1, 9) for kind in sys.argv[2:])
models = (GaussianMixture(k, covariance_type=kind, random_state=0) for k, kind in cells)
print(min(model.fit(points).bic(points) for model in models))
"""
MCLUST_SCRIPT = (
    "b <- mclustBIC(x, 1:12, c('VII', 'VVI', 'EEE', 'VVV'), verbose = FALSE); "
    "cat(sprintf('%.2f', -max(b, na.rm = TRUE)))"
)


def _against_mclust(tables: Path) -> Iterator[Row]:
    with (tables / "mclust_bic.csv").open() as file:
        published = {
            (row["table"], MCLUST_TYPES[row["model"]], int(row["k"])): float(row["bic"])
            for row in csv.DictReader(file)
        }
    for name, columns in (("faithful", 2), ("iris", 4)):
        points = np.loadtxt(
            tables / f"{name}.csv", delimiter=",", skiprows=1, usecols=range(columns)
        )
        sweeps = [
            run_sweep(points, Plan(range(1, 7)), settings=FitSettings(seed=s)) for s in range(10)
        ]
        choices = {f"{sweep.best().covariance}, K = {sweep.best().k}" for sweep in sweeps}
        worst = max(sweep.best().bic for sweep in sweeps)
        theirs = min(bic for key, bic in published.items() if key[0] == name)
        work = f"{name}, ten seeds: highest winning BIC ({'; '.join(sorted(choices))})"
        yield Row(work, worst, theirs, "mclust", "", "equal", abs(worst - theirs) < 0.01)
        cells = [cell for sweep in sweeps for cell in sweep.cells]
        excess = np.array([cell.bic - published[name, cell.covariance, cell.k] for cell in cells])
        allowed = np.array([0.1 if cell.k <= 3 else 10 for cell in cells])
        collapsed = sum(cell.fit.collapsed for cell in cells)
        yield Row(
            f"{name}: most BIC above mclust's ({(excess < -0.1).sum()} of {len(cells)} cells "
            f"better by over 0.1, {(excess > 0.1).sum()} worse, {collapsed} collapsed)",
            round(excess.max(), 3),
            unit="",
            target="0.1 up to K = 3, else 10",
            met=bool((excess <= allowed).all()),
        )


def _true_k() -> Row:
    ours = theirs = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        k, d = int(rng.integers(2, 9)), int(rng.integers(2, 9))
        shape = overlapping_mixture(k, d, "full", rng, distance=rng.uniform(5, 12))
        weights = 0.8 * rng.dirichlet(np.full(k, 1.5)) + 0.2 / k
        sizes = np.exp(rng.normal(0, 0.6, (k, 1, 1)))
        truth = Mixture("full", weights, shape.means, shape.covariances * sizes)
        points = truth.sample(int(rng.integers(500, 3000)), rng)[0]
        ours += run_sweep(points, Plan(range(1, 11), ["full"])).best().k == k
        scores = [GaussianMixture(n, random_state=0).fit(points).bic(points) for n in range(1, 11)]
        theirs += int(np.argmin(scores)) + 1 == k
    work = "True K found in 100 synthetic mixtures (full covariances, K = 1-10)"
    return Row(work, ours, theirs, "scikit-learn", "", "ahead", ours > theirs)


def _peer_loop(points: Floats) -> tuple[float, float]:
    began = clock()
    models = (GaussianMixture(k, n_init=2, tol=1e-5, random_state=0).fit(points) for k in KS)
    best = min(model.bic(points) for model in models)
    return clock() - began, best


def _speed(size: int) -> Iterator[Row]:
    points = overlapping_points(size, 6, 5)
    peer, peer_bic = _peer_loop(points)
    settings = FitSettings(restarts=2, tolerance=1e-5)
    bic = run_sweep(points, Plan(KS, ["full"]), settings).best().bic
    ours = best_time(lambda: run_sweep(points, Plan(KS, ["full"]), settings))
    work = f"K = 1-12 on {size:,} x 6, Python, same settings (BIC {bic - peer_bic:+.1f})"
    yield Row(
        work,
        ours,
        peer,
        "scikit-learn",
        target="10x",
        met=peer >= 10 * ours and bic <= peer_bic + 0.01,
    )


def _beside_loop(table: Path) -> Iterator[Row]:
    """Whole processes. The loop keeps scikit-learn's one start and its loose tolerance."""
    np.savetxt(table, overlapping_points(25_000, 6, 5), delimiter=",", header=HEADER, comments="")
    for title, types, options in (
        ("full covariances", ["full"], ["--covariance", "full"]),
        ("four types", MCLUST_TYPES.values(), FOUR_TYPES),
        ("our 14 models against its four", MCLUST_TYPES.values(), []),
    ):
        peer = run_process([sys.executable, "-c", LOOP, table, *types], repeats=2)
        ours = run_process([*GMMSTUDIO, "sweep", table, "-k", "1-8", *options, "--json"], repeats=3)
        excess = json.loads(ours.output)["best"]["bic"] - float(peer.output)
        work = f"`gmmstudio sweep` on 25,000 x 6, K = 1-8, {title} (BIC {excess:+.1f})"
        met = peer.seconds >= 10 * ours.seconds
        yield Row(work, ours.seconds, peer.seconds, "scikit-learn", target="10x", met=met)


def _beside_mclust(table: Path, rows: int) -> Iterator[Row]:
    """Whole processes, over the same K and types. Needs R with mclust."""
    np.savetxt(table, overlapping_points(rows, 6, 5), delimiter=",", header=HEADER, comments="")
    if (peer := run_mclust(MCLUST_SCRIPT, table)) is None:
        return
    ours = run_process([*GMMSTUDIO, "sweep", table, *FOUR_TYPES, "--json"], repeats=2)
    excess = json.loads(ours.output)["best"]["bic"] - float(peer.output)
    work = f"`gmmstudio sweep` on {rows:,} x 6, K = 1-12, four types (BIC {excess:+.1f})"
    yield Row(work, ours.seconds, peer.seconds, "mclust", megabytes=ours.megabytes)


def run(context: Context) -> Iterator[Row]:
    if context.data is not None:
        yield from _against_mclust(context.data / "tables")
    yield from _speed(25_000)
    yield from _beside_loop(context.scratch / "points.csv")
    for rows in (500, 25_000):
        yield from _beside_mclust(context.scratch / "points.csv", rows)
    if not context.quick:
        yield _true_k()
