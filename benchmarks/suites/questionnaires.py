"""Latent classes and the three-step methods, beside poLCA and StepMix where they are installed."""

import shutil
import subprocess
import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import gmmstudio
from benchmarks.harness import Context, Row, best_time

STARTS, KS = 10, range(1, 7)
POLCA = f"""
suppressMessages(library(poLCA)); set.seed(0)
x <- as.data.frame(lapply(read.csv(commandArgs(TRUE)[1], na.strings = "")[1:12], factor))
f <- as.formula(paste("cbind(", paste(names(x), collapse = ","), ") ~ 1"))
fit <- function(k) poLCA(f, x, k, nrep = {STARTS}, na.rm = FALSE, calc.se = FALSE, verbose = FALSE)
seconds <- system.time(likelihoods <- sapply(1:{max(KS)}, function(k) fit(k)$llik))[["elapsed"]]
cat(seconds, sprintf("%.3f", likelihoods))
"""


def published(folder: Path) -> Row:
    gaps = []
    for name, columns, k, expected in pd.read_csv(folder / "published_fits.csv").to_numpy():
        table = pd.read_csv(folder / f"{name}.csv")[columns.split()].dropna()
        gaps.append(expected - gmmstudio.fit(table, k).fit.log_likelihood)
    work = f"Largest shortfall from {len(gaps)} published log-likelihoods"
    return Row(work, max(gaps), unit="", target="0.1", met=max(gaps) <= 0.1)


def agreement(folder: Path) -> Iterator[Row]:
    scores = []
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        columns = list(table.columns.drop("group"))
        named = [name for name in columns if table[name].nunique() <= 10]
        model = gmmstudio.fit(path, columns=columns, categories=named)
        scores.append(adjusted_rand_score(table.group, model.label(path).labels))
        yield Row(f"Adjusted Rand index on {path.stem}, K = {model.mixture.k}", scores[-1], unit="")
    mean = float(np.mean(scores))
    yield Row("Their mean", mean, unit="", target="0.55", met=mean >= 0.55)


def by_polca(path: Path) -> tuple[float, list[float]] | None:
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(["Rscript", "-e", POLCA, path], capture_output=True, text=True)
    figures = [float(word) for word in done.stdout.split()]
    return (figures[0], figures[1:]) if figures else None


def by_stepmix(path: Path) -> tuple[float, list[float]] | None:
    if not find_spec("stepmix"):
        return None
    from stepmix.stepmix import StepMix

    items = pd.read_csv(path).iloc[:, :12]
    codes = items.apply(lambda column: column.astype("category").cat.codes).where(items.notna())
    quiet = {"verbose": 0, "progress_bar": 0, "random_state": 0}
    began = time.perf_counter()
    models = [StepMix(k, measurement="categorical_nan", n_init=STARTS, **quiet) for k in KS]
    likelihoods = [model.fit(codes).score(codes) * len(codes) for model in models]
    return time.perf_counter() - began, likelihoods


def sweep_times(path: Path) -> Iterator[Row]:
    items = list(pd.read_csv(path).columns[:12])

    def sweep() -> list[float]:
        cells = gmmstudio.sweep(path, KS, columns=items, restarts=STARTS).sweep.cells
        return [cell.fit.log_likelihood for cell in sorted(cells, key=lambda cell: cell.k)]

    ours, seconds = sweep(), best_time(sweep)
    work = f"`election`, K = 1-6, {STARTS} starts each"
    for name, run_peer in (("poLCA", by_polca), ("StepMix", by_stepmix)):
        if found := run_peer(path):
            yield Row(work, seconds, found[0], name, target="10x", met=found[0] >= 10 * seconds)
            gap = float(np.max(np.subtract(found[1], ours)))
            yield Row(f"Largest shortfall from {name}", gap, unit="", target="0.01", met=gap < 0.01)


def simulated(seed: int, rows: int, sureness: float) -> pd.DataFrame:
    """Two classes on six items. x has an odds ratio of e, and the outcome's means are 0 and 1."""
    rng = np.random.default_rng([seed, rows])
    x = rng.normal(size=rows)
    second = rng.random(rows) < expit(x - 0.5)
    items = rng.random((rows, 6)) < np.where(second, sureness, 1 - sureness)[:, None]
    return pd.DataFrame(items.astype(int)).add_prefix("q").assign(x=x, y=rng.normal(second))


def related(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    model = gmmstudio.fit(table, 2, outcomes=["y"], covariates=["x"], order_by="q0")
    return pd.DataFrame(model.outcomes().to_records()), pd.DataFrame(
        model.covariates().to_records()
    )


def coverage(tables: int, rows: int, sureness: float) -> Iterator[Row]:
    means, odds = [], []
    for seed in range(tables):
        outcomes, covariates = related(simulated(seed, rows, sureness))
        means.append((outcomes.low <= [0, 1]) & (outcomes.high >= [0, 1]))
        odds.append(covariates.low[0] <= np.e <= covariates.high[0])
    for name, held in (("class means", means), ("odds ratios", odds)):
        share = 100 * float(np.mean(held))
        work = f"95% intervals of {name} that hold the truth, {tables} tables of {rows} rows"
        yield Row(work, share, unit="%", target="92 to 98%", met=92 <= share <= 98)


def three_steps_by_stepmix() -> Iterator[Row]:
    from stepmix.stepmix import StepMix

    table = simulated(0, 1000, 0.75)
    outcomes, covariates = related(table)
    items, common = table.filter(like="q"), {"measurement": "binary", "n_steps": 3, "n_init": 5}
    common |= {"verbose": 0, "progress_bar": 0, "random_state": 0}
    peer = StepMix(2, structural="gaussian_diag", correction="BCH", **common).fit(
        items, table[["y"]]
    )
    means = np.sort(peer.get_parameters()["structural"]["means"].ravel())
    yield Row("BCH mean of the upper class", outcomes["mean"][1], means[1], "StepMix", "")
    newton = {"method": "newton-raphson", "lr": 1, "max_iter": 1, "intercept": True}
    peer = StepMix(2, structural="covariate", correction="ML", structural_params=newton, **common)
    slopes = peer.fit(items, table[["x"]]).get_parameters()["structural"]["beta"][:, 1]
    yield Row("Log odds ratio", covariates.coefficient[0], np.ptp(slopes), "StepMix", "")


def run(context: Context) -> Iterator[Row]:
    warnings.simplefilter("ignore")
    if find_spec("stepmix"):
        yield from three_steps_by_stepmix()
    for rows, sureness in ((400, 0.8), (1000, 0.72)):
        yield from coverage(10 if context.quick else 150, rows, sureness)
    if context.data is not None:
        tables = context.data / "tables"
        yield published(tables / "latent_class")
        yield from agreement(tables / "mixed")
        yield from sweep_times(tables / "latent_class" / "election.csv")
