"""Profiles, probabilities, the table of fits, the bootstrap and the report."""

import base64
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import gmmstudio
from gmmstudio.mixture.fit_settings import MCLUST_MODELS
from gmmstudio.model.bootstrap import bootstrap
from gmmstudio.model.bootstrap_results import RatioTest
from gmmstudio.model.classes import merged
from gmmstudio.model.sweep_curves import GRAY, curves_of, fits_table
from gmmstudio.support.bundled import resource
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.table.insight.charts import profile_chart
from gmmstudio.table.insight.profiles import profiles_of
from gmmstudio.table.kind import KIND

PENGUINS = resource("samples", "penguins.csv")
MARKUP = "<script>$x^$ & y</script>"


@pytest.fixture(scope="module")
def birds():
    return gmmstudio.fit(PENGUINS, 3, "tied")


@pytest.fixture
def two_groups(tmp_path):
    points = np.random.default_rng(0).normal(size=(300, 2))
    points[:100, 0] += 10
    pd.DataFrame(points, columns=[MARKUP, "_b"]).to_csv(tmp_path / "two.csv", index=False)
    return tmp_path / "two.csv", points


def exported(model, name, tmp_path):
    model.label(PENGUINS).export(tmp_path / name, name)
    return pd.read_csv(tmp_path / name)


def test_a_class_has_one_mean_in_its_profile_and_its_parameters(birds, tmp_path):
    profiles = exported(birds, "profiles", tmp_path).pivot(index="cluster", columns="column")
    parameters = pd.DataFrame(birds.parameters().to_records())
    for name in birds.feature_names:
        np.testing.assert_allclose(profiles["mean"][name], parameters[f"mean {name}"])
        np.testing.assert_allclose(profiles["sd"][name] ** 2, parameters[f"variance {name}"])


def test_profiles_of_another_table_match_pandas_and_an_analysis_of_variance(birds, tmp_path):
    table = pd.read_csv(PENGUINS).iloc[:200:-1, ::-1].dropna(subset="body_mass_g")
    (result := birds.label(table)).export(tmp_path / "profiles.csv", "profiles")
    profiles = pd.read_csv(tmp_path / "profiles.csv")
    assert tuple(profiles.column.unique()) == birds.feature_names[::-1]
    for column, found in profiles.groupby("column"):
        groups = table.groupby(result.labels)[column]
        np.testing.assert_allclose(found[["rows", "mean"]], groups.agg(["size", "mean"]))
        np.testing.assert_allclose(found.sd, groups.std(ddof=0))
        f = stats.f_oneway(*(values for _, values in groups)).statistic
        assert found.separation.iloc[0] == pytest.approx(2 * f / (2 * f + len(table) - 3))


def test_each_row_has_its_probability_for_every_class(birds, tmp_path):
    table, mixture = exported(birds, "probabilities", tmp_path), birds.mixture
    points = table[list(birds.feature_names)].to_numpy()
    joint = [stats.multivariate_normal(m, mixture.covariances).pdf(points) for m in mixture.means]
    joint = np.transpose(joint) * mixture.weights
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(table.filter(like="probability_"), expected, atol=1e-6)


def test_the_table_of_fits_has_the_textbook_scores(two_groups):
    path, points = two_groups
    cells = gmmstudio.sweep(path, [1, 2], ["full"]).sweep.curve("full")
    one, two = fits_table(cells).to_records()
    deviance = -2 * stats.multivariate_normal(points.mean(0), np.cov(points.T, ddof=0)).logpdf(
        points
    )
    assert one["Adj. BIC"] == pytest.approx(deviance.sum() + 5 * np.log(302 / 24), abs=0.06)
    assert (one["Entropy"], two["Entropy"], two["Smallest"]) == (None, 1, 100)


def test_of_fourteen_curves_the_best_and_the_shown_stand_out(two_groups):
    sweep = gmmstudio.sweep(two_groups[0], [1, 2], MCLUST_MODELS).sweep
    curves = curves_of(sweep, sweep.curve("full")[1])
    colored = {curve.title for curve in curves if curve.color != GRAY}
    assert (len(curves), len(colored)) == (14, 4)
    assert {"VVV", sweep.best().title} <= colored


def test_the_bootstrap_finds_two_groups_and_their_standard_errors(two_groups):
    found = gmmstudio.fit(two_groups[0], 2, "tied").bootstrap(99)
    one_or_two, two_or_three = found.tests
    assert (one_or_two.k, one_or_two.p_value) == (1, 0.01)
    assert two_or_three.p_value > 0.05
    assert found.stability == pytest.approx([1, 1])
    errors = [[np.sqrt(2 / 9 / 300), *[n**-0.5] * 2] for n in (200, 100)]
    np.testing.assert_allclose(np.ptp(found.intervals, axis=0) / (2 * 1.96), errors, rtol=0.3)


def test_a_degenerate_fit_is_no_evidence_for_a_further_class():
    points = np.random.default_rng(0).normal(size=(60, 2))
    points[:3] = [[6, 6], [6.1, 6], [6, 6.1]]  # too few for a covariance of their own
    (test,) = gmmstudio.fit(points, 1, "full").bootstrap(19).tests
    spike = gmmstudio.GaussianMixture(2, random_state=0).fit(points).score(points)
    plain = stats.multivariate_normal(points.mean(0), np.cov(points.T, ddof=0)).logpdf(points)
    assert test.statistic < 2 * (60 * spike - plain.sum()) - 1


def test_classes_cut_from_one_group_are_unstable_until_they_are_merged(two_groups, features_of):
    features = features_of(two_groups[0])
    model = gmmstudio.fit(two_groups[0], 3, "spherical").document.model
    far = model.mixture.means[:, 0] > 5
    halves = np.flatnonzero(far == (far.sum() == 2))
    assert bootstrap(KIND, features, model, 19, 0, UNWATCHED).stability[halves].min() < 0.75
    whole = merged(model, (halves + 1).tolist())
    assert bootstrap(KIND, features, whole, 19, 0, UNWATCHED).stability.min() > 0.85


def test_a_stopped_bootstrap_keeps_its_replicates(birds, features_of):
    task = Task(on_partial=lambda found: found.replicates == 3 and task.stop())
    found = bootstrap(KIND, features_of(PENGUINS), birds.document.model, 199, 0, task)
    assert (found.replicates, found.tests[0].p_value) == (3, 1 / 4)


def test_a_test_that_ends_early_has_besag_and_cliffords_p():
    assert RatioTest(1, 3.0, replicates=50, exceeding=20).p_value == 0.4


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                svg = base64.b64decode(value.removeprefix("data:image/svg+xml;base64,"))
                self.figures.append("".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += data


WITHOUT_QT = """
import sys
sys.modules["PySide6"] = None
from gmmstudio.cli import cli
cli(sys.argv[1:])
"""


def test_the_report_stands_alone_needs_no_qt_and_keeps_text_as_text(two_groups, tmp_path):
    command = ["cluster", two_groups[0], "-o", tmp_path, "--export", "report", "--bootstrap", "19"]
    command += ["--family", "gaussian", "--transform", "none"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_QT, *command], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"K = 2 fits better than K = 1" in done.stdout
    page = Page(tmp_path / "two.report.html")
    assert "script" not in page.tags
    for words in (
        MARKUP,
        "0.667 (0.02",
        "Adj. BIC",
        "Average posterior",
        "Schwarz, G.",
        "Every class is stable",
    ):
        assert words in page.text
    sweep, profile, pairs = page.figures
    assert all(MARKUP in figure and "Class 2 (100)" in figure for figure in (profile, pairs))
    assert "lowest" in sweep
    assert "stability" in pd.read_csv(tmp_path / "two.bootstrap.csv").parameter.tolist()


def test_a_report_on_another_table_claims_no_fit_to_it(two_groups, tmp_path):
    pd.read_csv(two_groups[0]).head(1).to_csv(tmp_path / "new.csv", index=False)
    model = gmmstudio.sweep(two_groups[0], [2], ["full"])
    model.label(tmp_path / "new.csv").export(tmp_path / "new.html", "report")
    text = Page(tmp_path / "new.html").text
    assert "fitted beforehand" in text
    assert "BIC" not in text


def test_the_profile_of_one_class_of_ratings_leaves_out_an_age(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 6, (200, 4)), columns=["q1", "q2", "q3", "q4"])
    table.assign(age=rng.uniform(18, 80, 200)).to_csv(path := tmp_path / "survey.csv", index=False)
    model = gmmstudio.fit(path, 1, "diag", columns=[*table, "age"])
    figure = Figure()
    profile_chart(profiles_of(model.label(path)._labelled, UNWATCHED)).draw(figure)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), table.mean())
