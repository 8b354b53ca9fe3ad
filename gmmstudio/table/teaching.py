"""Take the filled cells of one column as known classes, and learn to label the other rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.model.classes import class_numbers
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.model import Model
from gmmstudio.model.settings import Settings
from gmmstudio.support.arrays import Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed
from gmmstudio.table.designs import discriminate
from gmmstudio.table.features import TableFeatures, table_features
from gmmstudio.table.groups import OFFERED_GROUPS, pooled_groups
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.spelling import label_key
from gmmstudio.table.reading.table import Table
from gmmstudio.table.recipe import Columns, EachRow, TableModel, Taught


def taught_features(tables: Sequence[Table], columns: Columns, column: str) -> TableFeatures:
    features = table_features(tables, columns, known_by=column)
    groups = pooled_groups(features.origins, column)
    if not 2 <= len(groups.names) <= OFFERED_GROUPS:
        raise InputError(
            f"the column {column} names {counted(len(groups.names), 'class')}, and teaching takes "
            f"2 to {OFFERED_GROUPS}. Fill in some rows of each class, or choose another column.",
            tables[0].path,
        )
    return replace(features, known=groups.codes + 1, known_names=groups.names)


def teach(
    features: Features[Columns], settings: Settings[TableOptions], task: Task
) -> Fitted[Columns, EachRow]:
    options, known = settings.options, features.known
    assert isinstance(features, TableFeatures)
    assert options.teach is not None
    assert known is not None
    names, seed = features.known_names, settings.fit.seed
    fitted, tested, wrong = discriminate(
        features.points, features.levels, known - 1, settings.covariance, seed, task
    )
    mixture, owners = fitted
    groups = tuple(names[owner] for owner in owners)
    taught = Taught(options.teach, groups, int(np.count_nonzero(known)), tested, wrong)
    classes = fitted.classes(range(1, len(names) + 1), dict(enumerate(names, 1)))
    notes = [f"Classes from {options.teach}: {listed(names)}.", taught.sentence()]
    if "-" in names:
        notes.append(f"If - stands for no class, name it with {option('--missing', 'Missing')}.")
    if isinstance(settings.k, int) or options.family or options.transform or settings.fit.noise:
        notes.append("Taught classes are Gaussian. K, family, transform and noise do not apply.")
    labels = scoring.labels(mixture, features.points[known > 0], owners + 1)
    if doubted := int((labels != known[known > 0]).sum()):
        notes.append(
            f"Known rows keep their class. The model would give {doubted:,} of them another, "
            "and their low confidence shows which."
        )
    return Fitted(Model(features.recipe, mixture, EachRow(taught), classes), None, None, (*notes,))


def known_classes(model: TableModel, table: Table) -> Integers | None:
    """Each row's class number as the table that taught the model gives it, and 0 for none."""
    taught = model.labeler.taught
    if taught is None or not taught.keeps_known:
        return None
    groups = table.groups(taught.column)
    owners = class_numbers(model.classes, model.mixture.k)
    numbers = dict(zip(map(label_key, taught.groups), owners, strict=True))
    return np.array([*(numbers.get(label_key(name), 0) for name in groups.names), 0])[groups.codes]
