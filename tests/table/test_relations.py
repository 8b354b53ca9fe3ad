"""Standard errors, outcomes and covariates, against the truth of a simulation and against scipy."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gmmstudio
from gmmstudio.table.insight import relations


def simulated(rows, gap):
    """Two classes, which x predicts with an odds ratio of e, and whose outcome differs by 1."""
    rng = np.random.default_rng(0)
    x, smoker = rng.normal(10, 2, rows), rng.random(rows) < 0.4
    truth = rng.random(rows) < expit(x - 10 - smoker)
    table = pd.DataFrame(rng.normal(size=(rows, 3)) + gap * truth[:, None], columns=[*"abc"])
    ill = np.where(rng.random(rows) < 0.2 + 0.5 * truth, "yes", "no")
    words = np.where(smoker, "yes", "no")
    return table.assign(y=rng.normal(size=rows) + truth, ill=ill, x=x, smoker=words), truth


def related(table):
    jobs = {"outcomes": ["y", "ill"], "covariates": ["x", "smoker"]}
    model = gmmstudio.fit(table, 2, "EII", order_by="a", **jobs)
    assert model.feature_names == ("a", "b", "c")
    outcomes, covariates = (
        pd.DataFrame(t.to_records()) for t in (model.outcomes(), model.covariates())
    )
    return model, outcomes.set_index("outcome"), covariates.set_index("covariate")


def test_overlapping_classes_do_not_shrink_the_effects():
    table, _ = simulated(4000, 1.2)
    model, outcomes, covariates = related(table)
    assert table.y.groupby(model.label(table).labels).mean().diff().iloc[1] < 0.8
    for name, means in (("y", [0, 1]), ("ill = yes", [0.2, 0.7])):
        assert (abs(outcomes["mean"][name] - means) < 3 * outcomes.se[name]).all()
        assert (outcomes.se[name] < 0.05).all()
    np.testing.assert_allclose(covariates.coefficient[["x", "smoker = yes"]], [1, -1], atol=0.25)


def test_classes_far_apart_give_the_usual_statistics(tmp_path):
    table, truth = simulated(500, 10)
    table.loc[::7, "y"] = np.nan
    model, outcomes, covariates = related(table)
    groups = table.y.dropna().groupby(truth[table.y.notna()])
    np.testing.assert_allclose(outcomes["mean"]["y"], groups.mean())
    np.testing.assert_allclose(outcomes.se["y"], groups.sem(), rtol=0.15)
    t = stats.ttest_ind(*(values for _, values in groups), equal_var=False).statistic
    assert outcomes.wald["y"].iloc[0] == pytest.approx(t**2, rel=0.3)
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(np.c_[table.x, table.smoker == "yes"], truth)
    np.testing.assert_allclose(covariates.coefficient, [*peer.coef_[0], *peer.intercept_], 1e-3)
    model.label(table).export(tmp_path / "profiles.csv", "profiles")
    errors = pd.read_csv(tmp_path / "profiles.csv").query("column == 'a'").se
    np.testing.assert_allclose(errors, table.a.groupby(truth).sem(), rtol=0.15)


def test_the_report_and_both_exports_share_their_refits(tmp_path, monkeypatch):
    refits = Mock(wraps=relations.deviations_of)
    monkeypatch.setattr(relations, "deviations_of", refits)
    table = simulated(200, 5)[0]
    result = related(table)[0].label(table)
    assert refits.call_count == 1
    for name in ("outcomes", "covariates", "report"):
        result.export(tmp_path / name, name)
    assert refits.call_count == 2


def test_a_table_that_the_model_was_only_applied_to_does_not_count_as_fitted(tmp_path):
    simulated(200, 5)[0].to_csv(path := tmp_path / "table.csv", index=False)
    model = gmmstudio.fit(path, 2, "EII", columns=["a", "b"], outcomes=["y"])
    own = model.document.sources[0]
    other = replace(own, path=str(tmp_path / "other.csv"), sha256="1" * 64, applied=True)
    shown_with_another = gmmstudio.SavedModel(replace(model.document, sources=(other, own)))
    assert shown_with_another.outcomes() == model.outcomes()


@pytest.mark.parametrize(
    ("k", "options", "cause"),
    [
        (1, {"covariates": ["x"]}, "one class"),
        (2, {"covariates": ["x", "twice"]}, "follows from the others"),
        (2, {"covariates": ["same"]}, "does not vary"),
        (2, {"outcomes": ["x"]}, "name the covariates"),
    ],
)
def test_what_cannot_be_related_is_named(k, options, cause):
    table = simulated(200, 5)[0].eval("twice = 2 * x").assign(same=1)
    with pytest.raises(gmmstudio.InputError, match=cause):
        gmmstudio.fit(table, k, "EII", columns=["a", "b"], **options).covariates()
