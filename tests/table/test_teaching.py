"""Known classes in a column label the other rows."""

import numpy as np
import pandas as pd
import pytest

import gmmstudio
from gmmstudio.support.bundled import resource
from gmmstudio.table import features

PENGUINS = pd.read_csv(resource("samples", "penguins.csv")).dropna(subset="body_mass_g")
PENGUINS = PENGUINS.reset_index(drop=True)


def saved(tmp_path, table, name="table.csv"):
    table.to_csv(tmp_path / name, index=False)
    return tmp_path / name


def names_given(model, path):
    return np.array(["", *(each.name for each in model.classes)])[model.label(path).labels]


def with_every(nth, blank=None):
    return PENGUINS.assign(species=PENGUINS.species.where(PENGUINS.index % nth == 0, blank))


@pytest.mark.parametrize("blank", [None, "?"])
def test_a_few_known_rows_label_the_others(tmp_path, blank):
    path = saved(tmp_path, with_every(15, blank))
    model = gmmstudio.fit(path, teach="Species")
    assert [each.name for each in model.classes] == ["Adelie", "Chinstrap", "Gentoo"]
    assert (names_given(model, path) == PENGUINS.species).mean() > 0.96
    assert any("Cross-validated error" in note and "of 23 known" in note for note in model.notes)


def test_the_error_is_that_of_chance_where_the_classes_are_random(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 40))).add_prefix("x").assign(kind=["a", "b"] * 60)
    taught = gmmstudio.fit(saved(tmp_path, table), teach="kind").document.model.labeler.taught
    assert taught.wrong / taught.tested == pytest.approx(0.5, abs=0.12)


def test_a_known_row_keeps_its_class_in_its_own_table_alone(tmp_path):
    table = PENGUINS.copy()
    table.loc[0, "species"] = "Gentoo"  # an Adelie
    path = saved(tmp_path, table)
    gmmstudio.fit(path, teach="species").save(tmp_path / "taught.gmm")
    model = gmmstudio.load(tmp_path / "taught.gmm")
    assert (names_given(model, path) == table.species).all()
    assert model.label(path).confidence[0] < 0.01
    assert names_given(model, saved(tmp_path, table.head(20), "other.csv"))[0] == "Adelie"
    without = saved(tmp_path, table.drop(columns="species"), "without.csv")
    assert names_given(model, without)[0] == "Adelie"


def test_a_column_of_numbers_that_teaches_is_no_feature(tmp_path):
    table = PENGUINS.assign(dose=PENGUINS.species.map({"Adelie": 0.5, "Gentoo": 1.5}))
    assert "dose" not in gmmstudio.fit(saved(tmp_path, table), teach="dose").feature_names


def test_one_incomplete_row_of_each_class_will_do(tmp_path):
    table = PENGUINS.assign(species=PENGUINS.species.mask(PENGUINS.species.duplicated()))
    table.loc[0, "body_mass_g"] = np.nan
    model = gmmstudio.fit(path := saved(tmp_path, table), teach="species")
    is_gentoo = names_given(model, path) == "Gentoo"
    assert (is_gentoo == (PENGUINS.species == "Gentoo")).mean() > 0.95
    assert any("no error can be" in note for note in model.notes)


def test_known_rows_are_not_lost_to_the_sample_of_a_large_table(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "MAX_FIT_ROWS", 30)
    model = gmmstudio.fit(saved(tmp_path, with_every(15)), teach="species")
    assert model.document.model.labeler.taught.known == 23


@pytest.mark.parametrize(("column", "cause"), [("same", "names 1 class,"), ("kind", "no column")])
def test_a_column_that_cannot_teach_is_refused(tmp_path, column, cause):
    with pytest.raises(gmmstudio.InputError, match=cause):
        gmmstudio.fit(saved(tmp_path, PENGUINS.assign(same="a")), teach=column)


def test_a_data_frame_teaches_as_its_file_does(tmp_path):
    table = with_every(15)
    table.loc[0, "species"] = "Gentoo"
    path = saved(tmp_path, table)
    from_file, from_frame = (
        names_given(gmmstudio.fit(d, teach="species"), d) for d in (path, table)
    )
    assert from_frame[0] == "Gentoo"
    np.testing.assert_array_equal(from_frame, from_file)


@pytest.mark.parametrize(
    ("spellings", "names"),
    [
        ([["+"], ["++"], ["-"]], ["+", "++", "-"]),
        ([["1", "1.0"], ["2.5", "2.50"], ["10", " 10.00"]], ["1", "2.5", "10"]),
        ([["none"], ["null"], ["\u00e9", "e\u0301"]], ["none", "null", "\u00e9"]),
    ],
)
def test_labels_are_read_as_they_are_meant(tmp_path, spellings, names):
    kinds = PENGUINS.species.astype("category").cat.codes
    labels = [spellings[kind][row % len(spellings[kind])] for row, kind in enumerate(kinds)]
    model = gmmstudio.fit(path := saved(tmp_path, PENGUINS.assign(kind=labels)), teach="kind")
    assert [each.name for each in model.classes] == names
    np.testing.assert_array_equal(model.label(path).labels, kinds + 1)


def test_our_own_result_reads_as_its_input_did(tmp_path):
    table = pd.DataFrame({"+a": PENGUINS.body_mass_g, "-b (mm)": PENGUINS.bill_length_mm})
    table["=kind"] = PENGUINS.species.map({"Adelie": "+", "Chinstrap": "++", "Gentoo": "'t"})
    model = gmmstudio.fit(path := saved(tmp_path, table), teach="=kind")
    model.label(path).export(result := tmp_path / "result.csv")
    assert result.read_text().startswith("'+a,'-b (mm),'=kind")
    again = gmmstudio.fit(result, teach="=kind")
    assert again.feature_names == ("+a", "-b (mm)")
    assert [each.name for each in again.classes] == ["'t", "+", "++"]
    np.testing.assert_array_equal(model.label(result).log_density, model.label(path).log_density)
