"""A questionnaire's jobs through each interface, at the usual size and ten times it.

The peer is a script on pandas and StepMix, where that is installed.
"""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from scipy.special import softmax

import gmmstudio
from benchmarks import table_scripts
from benchmarks.harness import GMMSTUDIO, Context, Row, best_time, run_process
from benchmarks.suites.table_jobs import in_window

USUAL_ROWS, GROWTH = 2_000, 10
CLASSES, ITEMS = 4, 12
ANSWERS = {1: "never", 2: "seldom", 3: "often", 4: "always"}
RELATED = {"outcomes": ["wellbeing"], "covariates": ["age", "sex"]}
# For each job: its file, its options and its exports. K is chosen by BIC in all.
JOBS = {
    "categories": ("survey.csv", {}, ["clusters"]),
    "weights": ("survey.csv", {"weights": "survey_weight"}, ["clusters"]),
    "spss": ("survey.sav", {}, ["clusters"]),
    "relations": ("survey.csv", RELATED, ["clusters", *RELATED]),
    "survey_report": ("survey.csv", RELATED, ["report", *RELATED]),
}


def write_survey(folder: Path, rows: int) -> None:
    """Latent classes that depend on age and sex, and shift an outcome. 3% of answers are gaps."""
    rng = np.random.default_rng(5)
    chances = rng.dirichlet(np.ones(len(ANSWERS)), (ITEMS, CLASSES)).cumsum(axis=2)
    slopes = rng.normal(0, 0.5, (2, CLASSES))
    age, sex = rng.normal(size=rows), rng.integers(2, size=rows)
    shares = softmax(np.column_stack([age, sex]) @ slopes, axis=1).cumsum(axis=1)
    classes = (rng.random((rows, 1)) > shares).sum(axis=1)
    codes = 1 + (rng.random((ITEMS, rows, 1)) > chances[:, classes]).sum(axis=2).T
    items = pd.DataFrame(codes).add_prefix("q").mask(rng.random(codes.shape) < 0.03)
    others = {
        "age": (45 + 12 * age).round(1),
        "sex": np.array(["female", "male"])[sex],
        "wellbeing": rng.normal(classes / 2).round(3),
        "survey_weight": rng.lognormal(0, 0.4, rows).round(3),
    }
    folder.mkdir()
    items.map(ANSWERS.get).assign(**others).to_csv(folder / "survey.csv", index=False)
    labels = dict.fromkeys(items, ANSWERS)
    pyreadstat.write_sav(
        items.assign(**others), folder / "survey.sav", variable_value_labels=labels
    )


def timed(job: str, folder: Path) -> dict[str, tuple[float, float | None]]:
    """Our seconds and the peer's, for each interface."""
    name, options, exports = JOBS[job]
    source, options = folder / name, {"columns": [f"q{n}" for n in range(ITEMS)], **options}
    command = [*GMMSTUDIO, "cluster", source, "-o", folder / job, "--export", ",".join(exports)]
    command += [f"--{key}={','.join(np.atleast_1d(value))}" for key, value in options.items()]

    def in_python() -> None:
        result = gmmstudio.fit(source, **options).label(source)
        for export in exports:
            result.export(folder / job / export, export)

    as_command = in_process = None
    if find_spec("stepmix"):
        theirs = folder / "peer.csv"
        script = [sys.executable, table_scripts.__file__, job, source, theirs]
        as_command = run_process(script).seconds
        in_process = best_time(lambda: getattr(table_scripts, job)(source, theirs), repeats=2)
    settings = {key: value if key == "weights" else tuple(value) for key, value in options.items()}
    target = folder / "window.csv"
    return {
        "command line": (run_process(command, repeats=2).seconds, as_command),
        "Python": (best_time(in_python, repeats=2), in_process),
        "window": (in_window(source, target, exports, **settings), in_process),
    }


def run(context: Context) -> Iterator[Row]:
    sizes = [USUAL_ROWS] if context.quick else [USUAL_ROWS, GROWTH * USUAL_ROWS]
    for rows in sizes:
        write_survey(context.scratch / str(rows), rows)
    for job in JOBS:
        times = [timed(job, context.scratch / str(rows)) for rows in sizes]
        for way in times[0]:
            for rows, each in zip(sizes, times, strict=True):
                ours, peer = each[way]
                work, met = f"{job}, {rows:,} rows: {way}", peer and peer >= 3 * ours
                yield Row(work, ours, peer, "StepMix", target="3x", met=met)
            if not context.quick:
                growth = times[1][way][0] / times[0][way][0]
                work, target = f"{job}, {way}: growth", f"at most {GROWTH}x"
                yield Row(work, growth, unit="x", target=target, met=growth <= GROWTH)
