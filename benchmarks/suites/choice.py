"""The default search of a table: how right, and how fast beside mclust's 14 models."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import gmmstudio
from benchmarks.harness import GMMSTUDIO, Context, Row, run_mclust, run_process
from benchmarks.mixtures import drawn_from_model, overlapping_points
from gmmstudio.mixture.fit_settings import covariance_named
from gmmstudio.support.arrays import Floats

MCLUST_MODELS = (
    "group <- x$group; x$group <- NULL; m <- mclust.options('emModelNames'); "
    "if (ncol(x) >= 30) m <- setdiff(m, c('EVE', 'VVE')); "  # these take over nine minutes
)
MCLUST_SWEEP = MCLUST_MODELS + "b <- mclustBIC(x, 1:9, m, verbose = FALSE)"
MCLUST_INDICES = MCLUST_MODELS + (
    "k <- length(unique(group)); b <- mclustBIC(x, 1:max(9, k), m, verbose = FALSE); "
    "for (g in list(1:9, k)) cat(adjustedRandIndex(group, summary(b, x, g)$classification), '')"
)


def _correlated(rng: np.random.Generator, rows: int) -> Floats:
    share, d = rng.choice([0, 0.3, 0.6]), rng.integers(2, 8)
    common, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, d))
    return np.asarray(np.sqrt(share) * common + np.sqrt(1 - share) * own)


ONE_GROUP: dict[str, Callable[[np.random.Generator], Floats]] = {
    "20 to 50 Gaussian rows": lambda rng: _correlated(rng, int(rng.integers(20, 51))),
    "lognormal": lambda rng: np.exp(_correlated(rng, 300)),
    "t(4)": lambda rng: _correlated(rng, 300) / np.sqrt(rng.chisquare(4, (300, 1)) / 4),
    "t(4) in each column apart": lambda rng: rng.standard_t(4, (300, rng.integers(2, 6))),
    "five-point ratings": lambda rng: np.clip(
        np.round(rng.uniform(3, 4) + 1.1 * _correlated(rng, 300)), 1, 5
    ),
}


def _saved(points: Floats, scratch: Path) -> Path:
    header = ",".join(f"x{j}" for j in range(points.shape[1]))
    np.savetxt(scratch / "rows.csv", points, "%.6g", ",", header=header, comments="")
    return scratch / "rows.csv"


def _agreement(tables: list[Path]) -> Iterator[Row]:
    indices = []
    for table in tables:
        groups = pl.read_csv(table, columns=["group"])["group"]
        models = (gmmstudio.fit(table, k) for k in (None, groups.n_unique()))
        indices.append([adjusted_rand_score(groups, m.label(table).labels) for m in models])
    found = [cost.output.split() for t in tables if (cost := run_mclust(MCLUST_INDICES, t))]
    peers = np.array(found, float).mean(axis=0) if found else (None, None)
    for how, mean, peer in zip(("chosen", "given"), np.mean(indices, 0), peers, strict=True):
        work = f"Mean adjusted Rand index on {len(tables)} {tables[0].parent.name} tables, K {how}"
        yield Row(
            work, mean, peer, "mclust", "", "ahead", None if peer is None else bool(mean > peer)
        )


def _true_k(count: int, scratch: Path) -> Row:
    """mclust is told K to within three, which saves it most of its time and some of its errors."""
    ours, theirs = 0, []
    for points, k in map(drawn_from_model, range(count)):
        table = _saved(points, scratch)
        ours += gmmstudio.fit(table).mixture.k == k
        if cost := run_mclust(f"cat(Mclust(x, {max(k - 3, 1)}:{k + 2}, verbose = FALSE)$G)", table):
            theirs.append(int(cost.output) == k)
    peer, work = sum(theirs) if theirs else None, f"True K in {count} tables from the 14 models"
    return Row(work, ours, peer, "mclust", "", "no fewer", None if peer is None else ours >= peer)


def _seeds(tables: list[Path], seeds: int) -> Row:
    ks = [{gmmstudio.fit(table, seed=seed).mixture.k for seed in range(seeds)} for table in tables]
    steady = sum(len(each) == 1 for each in ks)
    work = f"Of {len(tables)} tables, those with one K over {seeds} seeds"
    return Row(work, steady, unit="", target="7 in 8", met=8 * steady >= 7 * len(tables))


def _one_group(count: int, scratch: Path) -> Iterator[Row]:
    for kind, draw in ONE_GROUP.items():
        tables = (_saved(draw(np.random.default_rng(seed)), scratch) for seed in range(count))
        right = sum(gmmstudio.fit(table).mixture.k == 1 for table in tables)
        work = f"One group called one, of {count}: {kind}"
        yield Row(work, right, unit="", target="9 in 10", met=right >= 0.9 * count)


def _mclust_seconds(table: Path) -> float | None:
    return cost.seconds if (cost := run_mclust(MCLUST_SWEEP, table)) else None


def _sweeps(tables: list[Path], published: Path) -> Iterator[Row]:
    seconds, matched = 0.0, []
    for table in tables:
        cost = run_process([*GMMSTUDIO, "sweep", table, "-k", "1-9", "--json"])
        seconds += cost.seconds
        ours = {(f["k"], f["covariance"]): f["bic"] for f in json.loads(cost.output)["fits"]}
        scores = pl.read_csv(published / f"{table.stem}.bic.csv", null_values="NA")
        for k, code, bic in scores[1:3].unpivot(index="K").drop_nulls().rows():
            matched.append(ours.get((k, covariance_named(code)), np.inf) < 0.5 - float(bic))
    share = float(np.mean(matched))
    work = f"Share of {len(matched)} cells at K = 2 and 3 within 0.5 of mclust's BIC, or better"
    yield Row(work, share, unit="", target=">= 0.97", met=share >= 0.97)
    peer = sum(_mclust_seconds(table) or 0 for table in tables) or None
    work = f"`gmmstudio sweep`, 14 models, K = 1-9, on {len(tables)} tables"
    yield Row(work, seconds, peer, "mclust", target="2x", met=peer >= 2 * seconds if peer else None)


def _large(scratch: Path) -> Row:
    table = _saved(overlapping_points(25_000, 6, 5), scratch)
    ours = run_process([*GMMSTUDIO, "sweep", table, "-k", "1-9"], repeats=2).seconds
    peer = _mclust_seconds(table)
    work = "`gmmstudio sweep`, 14 models, K = 1-9, on 25,000 x 6"
    return Row(work, ours, peer, "mclust", target="20x", met=peer >= 20 * ours if peer else None)


def _wide(factors: int, scratch: Path) -> Row:
    """Three round groups, whose columns have so many factors in common."""
    rng, points = np.random.default_rng(0), overlapping_points(1500, 240, 3, "spherical", 12)
    points += rng.normal(size=(1500, factors)) @ rng.normal(0, 0.5, (factors, 240))
    table, saved = _saved(points, scratch), scratch / f"wide-{factors}.gmm"
    cost = run_process([*GMMSTUDIO, "cluster", table, "-o", scratch / "wide", "--save", saved])
    size, k = saved.stat().st_size / 1e6, gmmstudio.load(saved).mixture.k
    work = f"`gmmstudio cluster` on 1,500 x 240, {factors} factors (K = {k}; saves {size:.1f} MB)"
    met = k == 3 and size < 10 and cost.megabytes < 500
    target = "K = 3; 500 MB; saves 10 MB"
    return Row(work, cost.seconds, target=target, met=met, megabytes=cost.megabytes)


def run(context: Context) -> Iterator[Row]:
    if context.data is not None:
        tables = sorted((context.data / "tables" / "labelled").glob("*.csv"))
        tables = tables[::5] if context.quick else tables
        yield from _agreement(tables)
        if others := sorted((context.data / "tables" / "other").glob("*.csv")):
            yield from _agreement(others)
        yield _seeds(tables, 2 if context.quick else 10)
        yield from _sweeps(tables, context.data / "tables" / "mclust")
    yield from _one_group(2 if context.quick else 20, context.scratch)
    yield _true_k(7 if context.quick else 112, context.scratch)
    yield from (_wide(factors, context.scratch) for factors in (0, 2))
    if not context.quick:
        yield _large(context.scratch)
