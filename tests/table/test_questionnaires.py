"""Categories, sampling weights, and the files of SPSS and Stata."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.naive_bayes import CategoricalNB

import gmmstudio
from gmmstudio.mixture import scoring
from gmmstudio.support.task import UNWATCHED
from gmmstudio.table.kind import KIND

ROWS = 600
TRUTH = np.arange(ROWS) % 3
CHANCES = np.array([[0.92] * 8, [0.92] * 4 + [0.08] * 4, [0.08] * 8])
ITEMS = [f"q{n}" for n in range(8)]
RANDOM = np.random.default_rng(0)
CODES = pd.DataFrame(RANDOM.random((ROWS, 8)) < CHANCES[TRUTH], columns=ITEMS).astype(int)
WORDS = CODES.map(["no", "yes"].__getitem__)
AMOUNTS = pd.DataFrame(RANDOM.normal(size=(ROWS, 2)) + 5 * TRUTH[:, None], columns=["a", "b"])


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="table.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.fixture(scope="module")
def survey():
    return gmmstudio.fit(WORDS.assign(group=[f"g{n}" for n in TRUTH]))


def test_yes_no_items_are_latent_classes(survey):
    assert survey.feature_names[:2] == ("q0 = no", "q0 = yes")
    assert (survey.mixture.k, survey.mixture.parameter_count) == (3, 26)
    assert adjusted_rand_score(TRUTH, survey.label(WORDS).labels) > 0.9


@pytest.mark.parametrize(
    "table",
    [
        CODES,
        CODES + 1.0,
        CODES.astype(bool),
        pd.concat([WORDS[:200], WORDS[200:].map(str.upper)]),
    ],
)
def test_the_spelling_of_the_answers_does_not_matter(survey, saved, table):
    fit = gmmstudio.fit(saved(table), 3).fit
    assert fit.log_likelihood == pytest.approx(survey.fit.log_likelihood, abs=0.01)


def test_one_class_has_the_shares_of_the_answers_that_were_given(saved):
    table = WORDS.mask(np.random.default_rng(1).random(WORDS.shape) < 0.2, "-")
    shares = gmmstudio.fit(saved(table), 1).mixture.categories.probabilities[0, 1::2]
    np.testing.assert_allclose(shares, (table == "yes").sum() / (table != "-").sum())


def test_classes_that_the_items_cannot_determine_are_barred():
    cells = gmmstudio.sweep(WORDS[ITEMS[3:6]], [1, 2, 3]).sweep.curve("diag")
    assert [(cell.parameters, cell.eligible) for cell in cells] == [
        (3, True),
        (7, True),
        (11, False),
    ]


def test_which_columns_are_categories(features_of, saved):
    def used(table, columns=None, **options):
        recipe = gmmstudio.fit(
            saved(table), 1, "diag", columns=columns, **options
        ).document.model.recipe
        return list(recipe.names), [each.name for each in recipe.categories]

    mixed = AMOUNTS.assign(sex=WORDS.q0, smoker=CODES.q1)
    assert used(mixed) == (["a", "b"], [])
    assert used(mixed, categories=["Sex"]) == (["a", "b"], ["sex"])
    assert used(mixed, ["a", "sex", "smoker"]) == (["a"], ["sex", "smoker"])
    assert used(mixed, ["a", "smoker"], categories=["none"]) == (["a", "smoker"], [])
    assert used(WORDS.assign(age=AMOUNTS.a)) == (["age"], ITEMS)
    assert used(WORDS, compare="q0") == ([], ITEMS[1:])
    bells = pd.DataFrame(RANDOM.binomial(4, 0.5, (ROWS, 3)), columns=ITEMS[:3])
    assert used(bells) == (ITEMS[:3], [])
    assert used((bells * 2 - 4).clip(0, 3)) == ([], ITEMS[:3])


def test_a_saved_model_takes_an_unseen_answer_as_missing(survey, saved, tmp_path):
    survey.save(tmp_path / "survey.gmm")
    model = gmmstudio.load(tmp_path / "survey.gmm")
    odd, blank = (model.label(saved(WORDS.assign(q2=cell).iloc[:, ::-1])) for cell in ("maybe", ""))
    np.testing.assert_array_equal(odd.log_density, blank.log_density)
    assert ("q2 = maybe" in odd.note, blank.note) == (True, "")
    (result,) = model.apply(saved(WORDS.assign(q2="maybe")), tmp_path / "out", jobs=1).results
    assert "q2 = maybe" in result.message
    with pytest.raises(gmmstudio.InputError, match="knows none of its answers"):
        model.label(CODES)


def test_drawn_and_imputed_answers_are_words(survey, saved, tmp_path):
    drawn = pd.DataFrame(survey.sample_table(3000).to_records())
    np.testing.assert_allclose((drawn[ITEMS] == "yes").mean(), CODES.mean(), atol=0.04)
    survey.label(saved(WORDS.assign(q7=""))).export(tmp_path / "filled.csv", "imputed")
    assert (pd.read_csv(tmp_path / "filled.csv").q7 == np.where(TRUTH, "no", "yes")).mean() > 0.95


def test_taught_categories_are_naive_bayes():
    model = gmmstudio.fit(table := WORDS.assign(kind=TRUTH), teach="kind")
    peer = CategoricalNB(alpha=0.5).fit(CODES, TRUTH).predict_proba(CODES)
    np.testing.assert_allclose(model.label(table).confidence, peer[range(ROWS), TRUTH], atol=0.02)
    few = table.assign(kind=table.kind.where(table.index < 12), a=AMOUNTS.a)
    assert (gmmstudio.fit(few, teach="kind").label(few).labels == TRUTH + 1).mean() > 0.95


def test_classes_are_ordered_by_a_column():
    for table, column, order in ((-AMOUNTS, "a", [3, 2, 1]), (AMOUNTS, "B", [1, 2, 3])):
        labels = gmmstudio.fit(table, 3, "tied", order_by=column).label(table).labels
        assert [np.median(labels[n == TRUTH]) for n in range(3)] == order


def test_a_weight_counts_as_repeated_rows_scaled_to_the_table():
    repeats = np.where(TRUTH == 0, 4, np.arange(ROWS) % 2)
    table = pd.concat([AMOUNTS, WORDS[["q0"]]], axis=1)
    weighted = table.assign(w=repeats * 250.0)
    ours = gmmstudio.fit(weighted, 3, "diag", categories=["q0"], weights="w", order_by="a")
    theirs = gmmstudio.fit(table.loc[table.index.repeat(repeats)], 3, "diag", categories=["q0"])
    assert ours.fit.size == pytest.approx(np.count_nonzero(repeats))
    assert ours.fit.log_likelihood / ours.fit.size == pytest.approx(
        theirs.fit.log_likelihood / theirs.fit.size, abs=1e-4
    )
    assert ours.label(weighted).shares[1] == pytest.approx(0.8, abs=0.01)
    assert ours.label(table).shares[1] == pytest.approx(1 / 3, abs=0.01)
    assert not ours.bootstrap(19).tests
    with pytest.raises(gmmstudio.InputError, match="must not be negative"):
        gmmstudio.fit(table.assign(w=TRUTH - 1), weights="w")


@pytest.mark.parametrize(
    ("name", "mean", "is_used"),
    [
        ("survey_weight", 300, False),
        ("WTMEC2YR", 9000, False),
        ("weight", 1, False),
        ("weight", 70, True),
    ],
)
def test_a_survey_weight_is_left_out_and_offered(features_of, saved, name, mean, is_used):
    features = features_of(saved(AMOUNTS.assign(**{name: mean * np.linspace(0.5, 1.5, ROWS)})))
    assert (name in features.names) == is_used
    assert any(f"--weights {name}" in note for note in features.notes) != is_used


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_spss_and_stata_files_bring_their_labels_and_gaps(saved, tmp_path, suffix):
    path, gaps = tmp_path / f"survey{suffix}", CODES.index % 10 == 0
    labels = {name: {1: "sí", 2: "no"} for name in ITEMS}
    table = (2 - CODES).assign(age=AMOUNTS.a, person=[f"p{n}" for n in range(ROWS)])
    described = {"column_labels": {"q0": "Do you <often> walk?"}}
    if suffix == ".sav":
        table.loc[gaps, ["q0", "age"]] = 99
        missing = {"missing_ranges": {"q0": [99], "age": [{"lo": 90, "hi": 99}]}}
        pyreadstat.write_sav(table, path, variable_value_labels=labels, **described, **missing)
    else:
        table = table.astype({"q0": object, "age": object})
        table.loc[gaps, ["q0", "age"]] = "a"
        missing = {"missing_user_values": {"q0": ["a"], "age": ["a"]}}
        pyreadstat.write_dta(table, path, variable_value_labels=labels, **described, **missing)
    model = gmmstudio.fit(path, 3, "diag")
    assert model.feature_names[:3] == ("age", "q0 = sí", "q0 = no")
    clean = WORDS.assign(q0=WORDS.q0.mask(gaps), age=AMOUNTS.a.mask(gaps))
    expected = gmmstudio.fit(saved(clean), 3, "diag").fit.log_likelihood
    assert model.fit.log_likelihood == pytest.approx(expected, abs=0.01)
    model.label(path).export(result := tmp_path / "result.csv")
    np.testing.assert_array_equal(model.label(result).labels, model.label(path).labels)
    facts = KIND.entry.open(path, KIND.entry.default_options()).describe()
    assert facts["column_labels"] == [{"name": "q0", "label": "Do you <often> walk?"}]
    model.label(path).export(report := tmp_path / "report.html", "report")
    assert "<td>q0</td><td>Do you &lt;often&gt; walk?</td>" in report.read_text(encoding="utf-8")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(gmmstudio.InputError, match="not a readable"):
        gmmstudio.fit(path)


def test_a_latent_class_is_split_by_its_answers(features_of, saved):
    model = gmmstudio.fit(WORDS, 2).document.model
    model = KIND.split(model, 1, features := features_of(saved(WORDS)), UNWATCHED)
    assert adjusted_rand_score(TRUTH, scoring.labels(model.mixture, features.points)) > 0.9
