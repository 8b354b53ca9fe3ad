"""The Python face of a model and of its results."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit, Sweep
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.kind import Input, Labelled, Relation
from gmmstudio.model.model import Class
from gmmstudio.model.settings import REPLICATES
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow import reports
from gmmstudio.workflow.batch.apply import Batch, apply_document
from gmmstudio.workflow.document.contents import AnyDocument
from gmmstudio.workflow.document.gmmfile import save_document
from gmmstudio.workflow.document.sources import reopen
from gmmstudio.workflow.inputs import find_inputs
from gmmstudio.workflow.kinds import load_kind
from gmmstudio.workflow.label import Applier, model_of, score_files, with_options
from gmmstudio.workflow.outputs import check_target, chosen_exports

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


@dataclass(frozen=True, repr=False)
class Result:
    """One file or array as a model sees it. Each array is computed when it is first read."""

    _applier: Applier
    _labelled: Labelled[Any, Any]

    @property
    def path(self) -> Path:
        path: Path = self._labelled.source.path
        return path

    @property
    def labels(self) -> Array:
        """Class numbers from 1, for each pixel, frame or row. 0 is no class."""
        return np.asarray(self._labelled.assignment.labels)

    @property
    def confidence(self) -> Array:
        """The probability of each point's class."""
        return np.asarray(self._labelled.assignment.confidence)

    @property
    def log_density(self) -> Array:
        return np.asarray(self._labelled.assignment.log_density)

    @property
    def classes(self) -> tuple[Class, ...]:
        return self._labelled.model.classes

    @property
    def shares(self) -> Mapping[int, float]:
        """Each class number's share of the labelled points."""
        return dict(self._labelled.assignment.shares)

    @property
    def note(self) -> str:
        """How the model was changed to suit other data, and any answers that it did not know."""
        return self._applier.note_for(self._labelled)

    def anomalies(self, share: float = reports.ANOMALY_SHARE) -> Array:
        """True for the least likely `share` of the points.

        >>> int(gmmstudio.fit("penguins.csv", k=3).label("penguins.csv").anomalies(0.02).sum())
        7
        """
        log_density = self.log_density
        return log_density <= reports.anomaly_threshold(log_density, share)

    def export(
        self, path: PathLike, name: str | None = None, *, bootstrap: Bootstrap | None = None
    ) -> None:
        """Write the usual result, or the export of this name, as `--export` does.

        A table's report includes the `bootstrap` of its model: the one given, or else a saved one.

        >>> gmmstudio.fit("cell.png").label("cell.png").export("seen.png", "overlay")
        """
        (export,) = chosen_exports(self._applier.kind, [name] if name else [])
        check_target(Path(path), [self.path])
        labelled = self._labelled
        if labelled.history is not None and bootstrap is not None:
            history = dataclasses.replace(labelled.history, bootstrap=bootstrap)
            labelled = dataclasses.replace(labelled, history=history)
        export.write(labelled, Path(path), UNWATCHED)

    def __repr__(self) -> str:
        return f"<Result for {self.path.name}>"


@dataclass(frozen=True, repr=False)
class SavedModel:
    """A model with all that a .gmm file keeps. It needs none of its sources."""

    document: AnyDocument
    data: Any = field(default=None, kw_only=True)
    """The table in memory that it was just fitted on. A .gmm file does not keep it."""
    fresh: AnyDocument | None = field(default=None, kw_only=True)
    """The document as a fit has just made it, to tell whether it was edited since."""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the command line would have said of the fit."""
        return self.document.notes

    @property
    def kind(self) -> str:
        """One of "image", "speech" and "table"."""
        return self.document.kind

    @property
    def classes(self) -> tuple[Class, ...]:
        return model_of(self.document).classes

    @property
    def mixture(self) -> Mixture:
        return model_of(self.document).mixture

    @property
    def feature_names(self) -> tuple[str, ...]:
        return load_kind(self.kind).feature_names(model_of(self.document).recipe)

    @property
    def fit(self) -> Fit | None:
        """The likelihood, and its history for each restart."""
        return self.document.fit

    @property
    def sweep(self) -> Sweep | None:
        return self.document.sweep.sweep if self.document.sweep else None

    @property
    def sources(self) -> tuple[Path, ...]:
        return tuple(Path(source.path) for source in self.document.sources)

    def label(self, data: PathLike | ArrayLike, **options: Any) -> Result:
        """Label a file or an array. `options` replace the saved ones, such as `sheet="B"`.

        >>> gmmstudio.fit("coffee.png", k=2, by="color").label("chelsea.png").labels.shape
        (300, 451)
        """
        applier = self._applier(options)
        if isinstance(data, str | os.PathLike):
            return Result(applier, applier.label_together([Path(data)])[0])
        return Result(applier, applier.label_array(data, is_own=data is self.data))

    def _applier(self, options: dict[str, Any]) -> Applier:
        within = options.pop("within", None)
        return Applier.of(with_options(self.document, options), within and Path(within))

    def label_files(self, paths: Paths, **options: Any) -> list[Result]:
        """Label files and folders; the recordings of one speaker are labelled together.

        >>> gmmstudio.fit("coffee.png", k=2, by="color").label_files("photos")
        [<Result for chelsea.png>, <Result for coffee.png>]
        """
        applier = self._applier(options)
        files = [item.path for item in find_inputs(as_paths(paths), self.kind)]
        results = {each.source.path: each for each in applier.label_files(files)}
        return [Result(applier, results[path]) for path in files]

    def apply(
        self,
        paths: Paths,
        out: PathLike,
        *,
        exports: Sequence[str] = (),
        jobs: int | None = None,
        scheduler: str | None = None,
        again: bool = False,
        within: PathLike | None = None,
        **options: Any,
    ) -> Batch:
        """Run a batch, as `gmmstudio apply` does. A bad file does not raise: see the results.

        >>> gmmstudio.fit("coffee.png", k=2, by="color").apply("photos", "masks").sentence()
        '2 files done. Check 1 unfamiliar file.'
        """
        return apply_document(
            with_options(self.document, options),
            as_paths(paths),
            Path(out),
            exports=exports,
            jobs=jobs,
            scheduler=scheduler,
            again=again,
            within=Path(within) if within else None,
        )

    def score(self, paths: Paths, **options: Any) -> dict[str, Any]:
        """How the units agree with the reference labels beside recordings: `gmmstudio score`."""
        return score_files(with_options(self.document, options), as_paths(paths), UNWATCHED).figures

    def named_for_phones(self, paths: Paths, **options: Any) -> "SavedModel":
        """With each unit named for its commonest phone there. Units of one name are one class."""
        scored = score_files(with_options(self.document, options), as_paths(paths), UNWATCHED)
        model = replace(model_of(self.document), classes=scored.classes)
        return SavedModel(replace(self.document, model=model))

    def sample(self, count: int, seed: int = 0) -> tuple[Floats, Integers]:
        """New points, and for each the index of its component in `mixture`.

        >>> gmmstudio.fit("penguins.csv", k=3).sample(10)[0].shape
        (10, 4)
        """
        return self.mixture.sample(count, np.random.default_rng(seed))

    def sample_table(self, count: int, seed: int = 0) -> Spreadsheet:
        kind, recipe = load_kind(self.kind), model_of(self.document).recipe
        return reports.sample_table(kind, recipe, self.mixture, count, seed, self.classes)

    def parameters(self) -> Spreadsheet:
        """Weights, means and covariances, with a row for each component.

        >>> gmmstudio.fit("penguins.csv", k=3).parameters().header[:3]
        ['component', 'class', 'weight']
        """
        return reports.parameter_table(self.mixture, self.feature_names, self.classes)

    def bootstrap(self, replicates: int = REPLICATES, seed: int = 0) -> Bootstrap:
        """Tests of K, intervals and stability, from the tables that the model was fitted on.

        >>> gmmstudio.fit("penguins.csv", 3, "tied").bootstrap(19).sentences()[0]
        'K = 3 fits better than K = 2 (p = 0.05).'
        """
        from gmmstudio.model.bootstrap import bootstrap  # it loads scipy's optimizers

        kind, options = load_kind(self.kind), self.document.settings.options
        model, data = model_of(self.document), self.data
        inputs = reopen(self.document) if data is None else [Input(kind.from_array(data, options))]
        features = kind.extract(inputs, options, UNWATCHED, model.recipe)
        return bootstrap(kind, features, model, replicates, seed, UNWATCHED, self.sweep)

    def outcomes(self) -> Spreadsheet:
        """Each class's mean of the table's `outcomes`, with standard errors and a test."""
        return self._related("outcomes")

    def covariates(self) -> Spreadsheet:
        """The odds ratios of the table's `covariates`, for each class against the first."""
        return self._related("covariates")

    def _related(self, relation: Relation) -> Spreadsheet:
        if not getattr(self.document.settings.options, relation, ()):
            raise InputError(f"This model has none: name the {relation} when you fit a table.")
        return self._relations[relation]

    @cached_property
    def _relations(self) -> Mapping[Relation, Spreadsheet]:
        """Both at once, since they share the refits that give their standard errors."""
        fitted_on = [source.path for source in self.document.sources if not source.applied]
        if self.data is None and len(fitted_on) != 1:
            raise InputError("Outcomes and covariates need the one table that was fitted.")
        own = self.label(fitted_on[0] if self.data is None else self.data)
        return load_kind(self.kind).relate(own._labelled, UNWATCHED)

    def save(self, path: PathLike, *, bootstrap: Bootstrap | None = None) -> None:
        """The file also keeps the model's `bootstrap`, if that is given."""
        check_target(Path(path), self.sources)
        document = replace(self.document, bootstrap=bootstrap or self.document.bootstrap)
        save_document(document, Path(path), as_fitted=self.document is self.fresh)

    def __repr__(self) -> str:
        model = self.document.model
        return f"<SavedModel for {self.kind} data, {len(model.classes) if model else 0} classes>"
