"""What a user would write for a table's jobs: `python table_scripts.py JOB SOURCE TARGET`."""

import io
import sys
from pathlib import Path

import pandas as pd


def _clustered(source: Path) -> tuple[pd.DataFrame, pd.Series]:
    from sklearn.mixture import GaussianMixture

    table = pd.read_csv(source)
    points = table.filter(like="x").to_numpy()
    models = {
        (k, kind): GaussianMixture(k, covariance_type=kind, random_state=0).fit(points)
        for k in range(1, 10)
        for kind in ("full", "tied", "diag", "spherical")
    }
    scores = pd.Series({cell: model.bic(points) for cell, model in models.items()})
    shares = models[scores.idxmin()].predict_proba(points)
    return table.assign(cluster=shares.argmax(axis=1) + 1, confidence=shares.max(axis=1)), scores


def cluster(source: Path, target: Path) -> None:
    _clustered(source)[0].to_csv(target, index=False)


def teach(source: Path, target: Path) -> None:
    """Linear or quadratic discriminants, chosen and then tested by cross-validation."""
    from sklearn import discriminant_analysis as analysis
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import Pipeline

    table = pd.read_csv(source)
    points, known = table.filter(like="x").to_numpy(), table["group"].notna().to_numpy()
    rules = [analysis.LinearDiscriminantAnalysis("lsqr", share) for share in (0, 0.05, 0.3)]
    rules += [analysis.QuadraticDiscriminantAnalysis(reg_param=r) for r in (0.002, 0.05, 0.3)]
    search = GridSearchCV(Pipeline([("rule", rules[0])]), {"rule": rules})
    examples = points[known], table["group"][known].to_numpy()
    print(1 - cross_val_score(search, *examples).mean(), file=sys.stderr)
    table.assign(cluster=search.fit(*examples).predict(points)).to_csv(target, index=False)


def report(source: Path, target: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    table, scores = _clustered(source)
    classes, sample = table.filter(like="x").groupby(table["cluster"]), table.head(2000)
    parts = [classes.agg(["count", "mean", "std"]).to_html(), scores.to_frame().to_html()]
    pairs = pd.plotting.scatter_matrix(sample.filter(like="x").iloc[:, :4], c=sample["cluster"])
    for axes in (classes.mean().T.plot(), scores.unstack().plot(), pairs[0, 0]):
        axes.figure.savefig(drawn := io.StringIO(), format="svg")
        parts.append(drawn.getvalue())
    pyplot.close("all")
    Path(target).write_text("\n".join(parts))


def _stepmix(k: int, **options: object):
    from stepmix.stepmix import StepMix

    quiet = {"verbose": 0, "progress_bar": 0, "random_state": 0}
    return StepMix(k, measurement="categorical_nan", **quiet, **options)


def _latent_classes(table: pd.DataFrame, weights: pd.Series | None = None):
    """The items as codes, the model with the lowest BIC of K = 1 to 6, and the labelled table.

    Each fit has StepMix's default of one start.
    """
    items = table.filter(like="q")
    codes = items.apply(lambda column: column.astype("category").cat.codes).where(items.notna())
    models = [_stepmix(k).fit(codes, sample_weight=weights) for k in range(1, 7)]
    model = min(models, key=lambda each: each.bic(codes))
    shares = model.predict_proba(codes)
    labelled = table.assign(cluster=shares.argmax(axis=1) + 1, confidence=shares.max(axis=1))
    return codes, model, labelled


def categories(source: Path, target: Path) -> None:
    _latent_classes(pd.read_csv(source))[2].to_csv(target, index=False)


def weights(source: Path, target: Path) -> None:
    table = pd.read_csv(source)
    _latent_classes(table, table["survey_weight"])[2].to_csv(target, index=False)


def spss(source: Path, target: Path) -> None:
    _latent_classes(pd.read_spss(source))[2].to_csv(target, index=False)


def _three_steps(codes: pd.DataFrame, k: int, table: pd.DataFrame) -> pd.DataFrame:
    """The estimates alone. Their standard errors would take StepMix 200 more fits."""
    covariates = pd.DataFrame({"age": table["age"], "male": (table["sex"] == "male") * 1.0})
    newton = {"method": "newton-raphson", "lr": 1, "max_iter": 1, "intercept": True}
    means = _stepmix(k, n_steps=3, structural="gaussian_diag", correction="BCH")
    odds = _stepmix(k, n_steps=3, structural="covariate", correction="ML", structural_params=newton)
    fits = means.fit(codes, table[["wellbeing"]]), odds.fit(codes, covariates)
    return pd.concat([each.get_sm_df() for each in fits])


def relations(source: Path, target: Path) -> None:
    codes, model, table = _latent_classes(pd.read_csv(source))
    table.to_csv(target, index=False)
    _three_steps(codes, model.n_components, table).to_csv(f"{target}.relations")


def survey_report(source: Path, target: Path) -> None:
    from matplotlib.figure import Figure

    codes, model, table = _latent_classes(pd.read_csv(source))
    answers, figure = model.get_mm_df(), Figure()
    figure.subplots().plot(answers.to_numpy())
    figure.savefig(drawn := io.StringIO(), format="svg")
    tables = answers.to_html(), _three_steps(codes, model.n_components, table).to_html()
    Path(target).write_text("\n".join([*tables, drawn.getvalue()]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
