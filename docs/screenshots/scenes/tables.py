"""The table workspace."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt

from gmmstudio.support.bundled import resource


def scenes(studio) -> Iterator[str]:
    studio.open(resource("samples", "penguins.csv"))
    studio.strip.reveal("Choose K")
    yield "choose-k"
    studio.strip.reveal("Classes")
    studio.workspace.view.setCurrentText("Pairs")
    yield "tables"
    with tempfile.TemporaryDirectory() as folder:
        simulated_survey().to_csv(path := Path(folder, "symptoms.csv"), index=False)
        studio.open(path)
        for name, role in (("age", "Covariate"), ("days off", "Outcome")):
            columns = studio.workspace.columns
            columns.setCurrentItem(columns.findItems(name, Qt.MatchFlag.MatchStartsWith)[0])
            columns.use_as.setCurrentText(role)
            studio.settle()
        studio.strip.reveal("Outcomes")
        studio.workspace.view.setCurrentText("Profiles")
        yield "questionnaires"


def simulated_survey() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    kinds = rng.choice(3, 800, p=[0.5, 0.3, 0.2])
    chances = np.array([[0.1] * 6, [0.8] * 3 + [0.2] * 3, [0.85] * 6]) + rng.normal(0, 0.04, (3, 6))
    answers = np.where(rng.random((800, 6)) < chances[kinds], "yes", "no")
    table = pd.DataFrame(answers, columns=["tired", "aching", "sleepless", "sad", "tense", "alone"])
    table["age"] = rng.normal(40 + 6 * (kinds == 1), 10).round()
    table["days off"] = rng.poisson(3 + 3 * kinds)
    return table
