"""Whether the figures about a table can be trusted: taught errors, and the test of K."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

import gmmstudio
from benchmarks.harness import Context, Row, best_time, run_mclust
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.rounding import rating_floor
from gmmstudio.mixture.search.fit import fit_mixture
from gmmstudio.model.bootstrap import Null, Refitter
from gmmstudio.support.bundled import resource
from gmmstudio.support.task import UNWATCHED

PEERS = {
    "scikit-learn's shrunk LDA": lambda: LinearDiscriminantAnalysis("lsqr", shrinkage="auto"),
    "a random forest": lambda: RandomForestClassifier(random_state=0),
}
MCLUST_BOOTSTRAP = (
    "x <- na.omit(x[grep('_(mm|g)$', names(x))]); fit <- Mclust(x, 3, 'EEE', verbose = FALSE); "
    "cat(system.time({mclustBootstrapLRT(x, 'EEE', nboot = 199, maxG = 3, verbose = FALSE); "
    "MclustBootstrap(fit, nboot = 199, verbose = FALSE)})[['elapsed']])"
)


def taught(context: Context, share: float) -> Iterator[Row]:
    """Each table keeps this share of each group's labels, and at least three."""
    rng, errors = np.random.default_rng(0), []
    paths = sorted((context.data / "tables" / "labelled").glob("*.csv"))
    for path in paths[:: 4 if context.quick else 1]:
        table = pl.read_csv(path, null_values="NA", infer_schema_length=None).drop_nulls()
        points, groups = table.drop("group").to_numpy(), table["group"].cast(pl.String).to_numpy()
        known = np.zeros(len(groups), bool)
        for group in np.unique(groups):
            rows = rng.permutation(np.flatnonzero(groups == group))
            known[rows[: max(3, round(share * len(rows)))]] = True
        file = context.scratch / "taught.csv"
        table.with_columns(group=pl.Series(np.where(known, groups, "").tolist())).write_csv(file)
        model = gmmstudio.fit(file, teach="group", columns=table.drop("group").columns)
        names = np.array(["", *(each.name for each in model.classes)])
        guesses = [names[model.label(file).labels]]
        guesses += [p().fit(points[known], groups[known]).predict(points) for p in PEERS.values()]
        record = model.document.model.labeler.taught
        wrong = [(guess != groups)[~known].mean() for guess in guesses]
        errors.append([record.wrong / record.tested, *wrong])
    reported, ours, *peers = 100 * np.mean(errors, axis=0)
    work = f"`--teach`, {share:.0%} of the rows known, {len(errors)} tables"
    for name, peer in zip(PEERS, peers, strict=True):
        yield Row(f"{work}: the other rows wrong", ours, peer, name, "%")
    yield Row(f"{work}: cross-validated error", reported, ours, "the true error", "%")


def true_nulls(k: int, covariance: str, tables: int, shape: str = "Gaussian") -> Row:
    """How often the test of K against K + 1 rejects, on tables that have K classes."""
    rejected, rows = 0, 150
    for seed in range(tables):
        rng = np.random.default_rng([k, seed])
        points = rng.normal(size=(rows, 2)) + 4 * rng.integers(k, size=(rows, 1))
        if shape == "lognormal":
            points = np.exp(points / 2)
        elif shape == "ratings":
            points = np.clip(np.round(points + 3.3), 1, 5)
        family, floor = (
            Family(transform="power" if shape == "lognormal" else "none"),
            rating_floor(points),
        )
        fit = fit_mixture(points, k, covariance, family=family, variance_floor=floor)
        refitter = Refitter(fit.mixture, floor, 0, UNWATCHED)
        null = Null.of(refitter, points, k, fit.mixture)
        test = null.test
        # Of 39 replicates, two that reach the statistic already put p above 0.05.
        while test.replicates < 39 and test.exceeding < 2:
            test = null.extend(test, rng)
        rejected += test.p_value <= 0.05
    work = (
        f"Test of K = {k} against {k + 1}, {covariance}, {shape}: true nulls rejected, of {tables}"
    )
    met = binomtest(rejected, tables, 0.05).pvalue > 0.01
    return Row(work, 100 * rejected / tables, unit="%", target="about 5%", met=met)


def coverage(tables: int) -> Row:
    """How often the 95% intervals hold the weight and the means of two overlapping classes."""
    truth, held = np.array([[0.7, 0, 0], [0.3, 3, 2]]), []
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(200, 2)) + truth[(rng.random(200) < 0.3).astype(int), 1:]
        low, high = gmmstudio.fit(points, 2, "tied").bootstrap(99).intervals
        held.append((low <= truth) & (truth <= high))
    return Row(f"95% intervals that hold the truth, {tables} tables", 100 * np.mean(held), unit="%")


def timed() -> Row:
    penguins = resource("samples", "penguins.csv")
    model, peer = gmmstudio.fit(penguins, 3, "tied"), run_mclust(MCLUST_BOOTSTRAP, penguins)
    work = "Bootstrap of the penguins, 199 replicates"
    return Row(work, best_time(model.bootstrap), peer and float(peer.output), "mclust")


def run(context: Context) -> Iterator[Row]:
    for k, covariance in ((1, "full"), (1, "tied"), (2, "full"), (2, "VEV")):
        yield true_nulls(k, covariance, 40 if context.quick else 400)
    for shape, tables in (("lognormal", 600), ("ratings", 200)):
        yield true_nulls(1, "full", 20 if context.quick else tables, shape)
    yield coverage(10 if context.quick else 60)
    yield timed()
    if context.data is not None:
        for share in (0.1, 0.5):
            yield from taught(context, share)
