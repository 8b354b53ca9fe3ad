"""Measurements are chosen by default; other columns are named with a reason, and can be added."""

import numpy as np
import pandas as pd
import pytest

from gmmstudio.support.bundled import resource
from gmmstudio.support.errors import InputError
from gmmstudio.table import features as features_module

ROWS = 60
RANDOM = np.random.default_rng(0)
WHOLE = RANDOM.integers(100, 900, ROWS)
REAL = RANDOM.normal(size=ROWS).round(4)


def with_column(name, values):
    return pd.DataFrame({name: values, "size": REAL}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(ROWS), "row numbers"),
        ("n", RANDOM.permutation(ROWS) + 500, "row numbers"),
        ("n", np.delete(np.arange(ROWS + 3), [4, 9, 30]), "row numbers"),
        ("", RANDOM.choice(999, ROWS, replace=False), "row numbers"),
        ("patientID", WHOLE, "identifiers"),
        ("CASEID", WHOLE, "identifiers"),
        ("Order No.", WHOLE, "identifiers"),
        ("mouse number", np.arange(ROWS) // 7, "identifiers"),
        ("cage no", RANDOM.permutation(ROWS) % 12, "identifiers"),
        ("badge number", RANDOM.choice(90_000, ROWS, replace=False) + 10_000, "identifiers"),
        ("place", [f"{n:05}" for n in WHOLE], "identifiers"),
        ("when", RANDOM.integers(1.6e9, 1.7e9, ROWS), "identifiers or time stamps"),
        ("seen", 20240101 + WHOLE % 28, "dates"),
        ("Visit date", 45_000 + WHOLE, "dates"),
        ("Timestamp", 45_000 + REAL, "dates"),
        ("speaker", WHOLE, "codes"),
        ("take", np.arange(ROWS) % 2 + 1, "codes"),
        ("gain", np.full(ROWS, 2.5), "one value"),
        ("remark", [""] * ROWS, "no values"),
        ("lead", ["<0.5", "1.5", "2.5"] * 20, "numbers mixed with text, such as '<0.5'"),
        ("day", ["2024-01-02", "03.04.2024"] * 30, "text"),
        ("code", [f"b{n}" for n in WHOLE], "text"),
    ],
)
def test_a_column_is_left_out_with_its_reason(features_of, name, values, reason):
    features = features_of(with_column(name, values))
    assert features.names == ("size",)
    assert f"Left out: {name or 'column 1'} ({reason}" in features.notes[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("waiting", WHOLE),
        ("sorted", np.sort(WHOLE)),
        ("acid", WHOLE),
        ("number of visits", WHOLE),
        ("air quality index", WHOLE),
        ("NO", REAL),
        ("NO", WHOLE),
        ("leaf number", WHOLE % 7 + 4),
        ("seed no.", WHOLE),
        ("copy number", WHOLE**3 // 1000),
        ("income", 45_000 + WHOLE),
        ("sales to date", 45_000 + WHOLE),
        ("laying date", WHOLE),
        ("price", 1_900_011 + 1000 * (WHOLE % 90) + WHOLE % 9),
    ],
)
def test_a_measurement_is_used(features_of, name, values):
    assert features_of(with_column(name, values)).names == (name, "size")


def test_ratings_are_used_when_there_is_nothing_else(features_of):
    answers = pd.DataFrame(RANDOM.integers(1, 6, (ROWS, 2)), columns=["q1", "q2"])
    assert features_of(answers.to_csv()).names == ("q1", "q2")


def test_a_battery_of_ratings_is_used_but_not_the_codes_beside_it(features_of):
    tops = {"A1": 6, "A2": 6, "B1": 6, "B2": 5, "sex": 2, "school": 5}
    columns = {name: np.resize(np.arange(1, top + 1), ROWS) for name, top in tops.items()}
    rows = zip(*columns.values(), REAL, strict=True)
    lines = [",".join([*tops, "age"]), *(",".join(map(str, row)) for row in rows)]
    assert features_of("\n".join(lines)).names == ("A1", "A2", "B1", "B2", "age")


def test_the_sample_keeps_its_measurements_in_their_own_units(features_of):
    path = resource("samples", "penguins.csv")
    expected = pd.read_csv(path).iloc[:, 2:6].dropna(how="all")
    features = features_of(path)
    assert features.names == tuple(expected.columns)
    np.testing.assert_array_equal(features.points, expected)
    assert features_of(path, ("Year", "Body Mass (g)")).names == ("year", "body_mass_g")
    assert features_of(path, ("sex",)).names == ("sex = female", "sex = male")
    with pytest.raises(InputError, match=r"no column wing\b.*species, island"):
        features_of(path, ("wing",))


def test_a_long_table_is_sampled_all_along_and_off_its_cycle(features_of, monkeypatch):
    monkeypatch.setattr(features_module, "MAX_FIT_ROWS", 100)
    features = features_of("x\n" + "".join(f"{n}.5\n" for n in range(1000)))
    assert (features.points.ravel() // 10).tolist() == list(range(100))
    assert len(np.unique(features.points % 10)) > 5
