"""What a kind of data provides, so that sweeps, saving, batches and panels are written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit, Sweep
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.model import AnyModel, Class, LabelerT, MarksT, Model, RecipeT
from gmmstudio.model.settings import AnySettings, OptionsT, Settings
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.checksums import Stamp
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

Relation = Literal["outcomes", "covariates"]


class Source(Protocol):
    """An opened file. It decodes its content on demand, so thousands can be open at once."""

    @property
    def path(self) -> Path: ...

    @property
    def stamp(self) -> Stamp | None:
        """The version of the file that was opened. None for data in memory."""

    def describe(self) -> dict[str, object]:
        """The facts that `gmmstudio info` prints, as JSON values."""


class Assignment(Protocol):
    """A model's verdict on each point of one source. Reading an array may compute it."""

    @property
    def labels(self) -> Array:
        """Class numbers, in the source's own shape; 0 is no class."""

    @property
    def confidence(self) -> Array: ...

    @property
    def log_density(self) -> Array: ...

    @property
    def shares(self) -> Mapping[int, float]:
        """Each class number's share of the labelled points."""


SourceT = TypeVar("SourceT", bound=Source)
AssignmentT = TypeVar("AssignmentT", bound=Assignment)


@dataclass(frozen=True)
class Input(Generic[SourceT, MarksT]):
    """A source, with what the user drew or selected on it."""

    source: SourceT
    marks: MarksT | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Features(Generic[RecipeT]):
    """The points to fit: all of them, or a bounded and even sample. Kinds may subclass it."""

    recipe: RecipeT
    points: Floats
    """(N, d), with NaN for a missing value."""
    names: tuple[str, ...]
    point_noun: str = "point"
    """What a distinct point is to the user, such as "color"."""
    weights: Floats | None = None
    levels: tuple[int, ...] = ()
    """How many answers each categorical column has. Their indicators end each point."""
    known: Integers | None = None
    """(N,): the class number of each point that the user marked, and 0 for the others."""
    variance_floor: Floats | None = None
    """(d,): the least variances, for quantized data in which a flat class is valid."""
    effective_size: float | None = None
    """How many independent points these are worth. None: each counts in full."""
    sweep_ks: tuple[int, ...] = tuple(range(1, 13))
    sweep_covariances: tuple[CovarianceType, ...] = ("full",)
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as which columns were left out and why."""
    sweep_note: str = ""
    """What the user should know to read a sweep of these points."""

    @property
    def d(self) -> int:
        """How many of the features are measurements."""
        return int(self.points.shape[1]) - sum(self.levels)


@dataclass(frozen=True, eq=False)
class Fitted(Generic[RecipeT, LabelerT]):
    """A new model, with the run that led to it and the sweep that chose its K, if one did."""

    model: Model[RecipeT, LabelerT]
    fit: Fit | None
    sweep: Sweep | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class History:
    """How a model came about, for an export that tells of it."""

    settings: AnySettings
    sweep: Sweep | None = None
    bootstrap: Bootstrap | None = None
    is_joint: bool = False
    """Whether it was fitted on other sources too."""


@dataclass(frozen=True)
class Labelled(Generic[SourceT, AssignmentT]):
    """One source as one model sees it: what views draw and exports write."""

    model: AnyModel
    source: SourceT
    assignment: AssignmentT
    history: History | None = None
    """For an export, if the model was fitted on this source."""


@dataclass(frozen=True)
class Scored:
    """How a model's labels compare with the reference labels of some sources."""

    figures: dict[str, Any]
    """JSON values, by name."""
    classes: tuple[Class, ...]
    """The model's, named for the references."""


@dataclass(frozen=True)
class Export(Generic[SourceT, AssignmentT]):
    """One way to write a result. `write` is atomic: it goes through `atomic.replacing`."""

    name: str
    """For `--export`, such as "overlay"."""
    title: str
    """For the menu, such as "Overlay (PNG)"."""
    suffix: Callable[[Labelled[SourceT, AssignmentT]], str]
    """What follows the input's stem, such as ".overlay.png"."""
    write: Callable[[Labelled[SourceT, AssignmentT], Path, Task], None]
    joined: str = ""
    """For a CSV table named STEM.NAME: the NAME of the one table that joins those of all inputs."""
    finish: Callable[[Spreadsheet], Spreadsheet] = lambda table: table
    """A last step for the joined table, whose cells are text."""


ClusterRows = Callable[
    [Mapping[str, Array], int | Literal["auto"] | None, Integers | None, Task], Fitted[Any, Any]
]
"""A fitted table from columns, a K, and any known class numbers: `workflow.rows.cluster_rows`."""


@dataclass(frozen=True)
class KindEntry(Generic[SourceT, OptionsT]):
    """The light part of a kind: enough to describe its files, and its .gmm files."""

    name: str
    record_types: tuple[Callable[[], OptionsT], Any, Any, Any]
    """The types of the options, the recipe, the labeler and the marks."""
    open: Callable[[Path, OptionsT], SourceT]
    """Read as little as tells what the file is, and refuse it if it is past a limit."""

    def default_options(self) -> OptionsT:
        return self.record_types[0]()


class Kind(ABC, Generic[SourceT, AssignmentT, OptionsT, RecipeT, LabelerT, MarksT]):
    """One kind of data. Importing it loads the compiler; its `entry` alone is quick to load.

    Bad input raises `InputError`, with the file's path.
    """

    entry: KindEntry[SourceT, OptionsT]
    point_name: str
    """What one point is called: "pixel", "frame", "row"."""
    exports: tuple[Export[SourceT, AssignmentT], ...]
    """The first is the default."""

    @property
    def name(self) -> str:
        return self.entry.name

    @abstractmethod
    def extract(
        self,
        inputs: Sequence[Input[SourceT, MarksT]],
        options: OptionsT,
        task: Task,
        recipe: RecipeT | None = None,
    ) -> Features[RecipeT]:
        """The points to fit, by a new recipe or by a saved one."""

    @abstractmethod
    def fit(
        self, features: Features[RecipeT], settings: Settings[OptionsT], task: Task
    ) -> Fitted[RecipeT, LabelerT]:
        """A new model. The `Fit` and `Sweep` values that it publishes are in `features`' space."""

    @abstractmethod
    def model_for(self, recipe: RecipeT, mixture: Mixture) -> Model[RecipeT, LabelerT]:
        """At no cost, a model with a class for each component: an iteration, or a sweep's cell."""

    @abstractmethod
    def assign(
        self,
        model: Model[RecipeT, LabelerT],
        inputs: Sequence[Input[SourceT, MarksT]],
        task: Task,
        *,
        preview: bool = False,
    ) -> Sequence[AssignmentT]:
        """Label one of `work_units`. A preview may be coarse, and is quick at any size."""

    @abstractmethod
    def validate(self, model: Model[RecipeT, LabelerT]) -> None:
        """Raise `InputError` unless the parts of a loaded model agree with each other."""

    @abstractmethod
    def feature_names(self, recipe: RecipeT) -> tuple[str, ...]: ...

    @abstractmethod
    def split(
        self, model: Model[RecipeT, LabelerT], number: int, features: Features[RecipeT], task: Task
    ) -> Model[RecipeT, LabelerT]:
        """The model with one class divided in two."""

    def presented(
        self,
        model: Model[RecipeT, LabelerT],
        features: Features[RecipeT],
        settings: Settings[OptionsT],
    ) -> tuple[Model[RecipeT, LabelerT], list[str]]:
        """A result of `model_for` with the classes that the settings ask for, and remarks on it."""
        return model, []

    def read_marks(self, path: Path, relative: Path, source: SourceT) -> MarksT | None:
        """The source's marks from a file, or from a folder that may have none at `relative`."""
        raise InputError("Strokes go with images only.")

    def confine(self, marks: MarksT | None, path: Path, source: SourceT) -> MarksT:
        """The marks with the regions of this file, outside of which nothing counts."""
        raise InputError("Regions go with images only.")

    def revise(
        self,
        assignment: AssignmentT,
        model: Model[RecipeT, LabelerT],
        item: Input[SourceT, MarksT],
    ) -> AssignmentT | None:
        """At no cost, the same source's assignment for a changed model or marks, if it follows."""
        return None

    def sort_results(
        self,
        model: Model[RecipeT, LabelerT],
        inputs: Sequence[Input[SourceT, MarksT]],
        options: OptionsT,
        cluster: ClusterRows,
        task: Task,
    ) -> tuple[Model[RecipeT, LabelerT], tuple[str, ...]]:
        """The model with a second mixture, over the rows of its results; and notes on that."""
        return model, ()

    def fetch_for(self, values: Mapping[str, Any]) -> None:
        """Get what options need that the user has just given to a saved model."""
        return

    def validate_marks(self, marks: MarksT) -> None:
        """Raise `InputError` unless loaded marks can be used."""
        return

    def is_painted(self, model: Model[RecipeT, LabelerT]) -> bool:
        """Whether the user's marks fix the class numbers."""
        return False

    def are_comparable(self, old: Model[RecipeT, LabelerT], new: Model[RecipeT, LabelerT]) -> bool:
        """Whether the names, colors and merges of one model's classes may pass to the next."""
        return True

    def categories(self, recipe: RecipeT) -> dict[str, tuple[str, ...]]:
        """The categorical columns, with their answers."""
        return {}

    def locate(self, labelled: Labelled[SourceT, AssignmentT], indices: Array) -> dict[str, Array]:
        """Where these flat indices into an assignment lie in the source, as columns of a table."""
        return {self.point_name: indices + 1}

    def work_units(self, paths: Sequence[Path], options: OptionsT) -> list[list[Path]]:
        """The files that must be labelled together."""
        return [[path] for path in paths]

    def companions(self, path: Path, options: OptionsT) -> list[Path]:
        """The files beside an input that change its result."""
        return []

    def score(
        self, model: Model[RecipeT, LabelerT], results: Iterable[Labelled[SourceT, AssignmentT]]
    ) -> Scored:
        raise InputError(f"A model for {self.name} data has no reference labels to be scored by.")

    def for_other_files(
        self, model: Model[RecipeT, LabelerT]
    ) -> tuple[Model[RecipeT, LabelerT], str]:
        """The model without what ties it to its own source, and a sentence if that changed it."""
        return model, ""

    def pools_classes(self, model: Model[RecipeT, LabelerT]) -> bool:
        """Whether a class number means the same thing in every file."""
        return True

    def summarize(self, labelled: Labelled[SourceT, AssignmentT]) -> list[dict[str, float]]:
        """One file's rows in the summary of a batch, with their cells by column title."""
        shares, classes = labelled.assignment.shares, labelled.model.classes
        return [{f"{c.number} {c.name}: share": shares.get(c.number, 0.0) for c in classes}]

    def relate(
        self, labelled: Labelled[SourceT, AssignmentT], task: Task
    ) -> Mapping[Relation, Spreadsheet]:
        """How the classes relate to the variables that the options name for this."""
        raise InputError("Only a table has outcomes and covariates.")

    def remark(self, assignment: AssignmentT) -> str:
        """A sentence on anything in the source that the model had to pass over."""
        return ""

    def caution(self, summary: dict[str, float]) -> str:
        """A sentence beside the cells of `summarize`, if that result deserves a look."""
        return ""

    def from_array(self, array: Any, options: OptionsT) -> SourceT:
        """A source for data that is already in memory."""
        raise InputError(f"A model for {self.name} data labels files, not arrays.")


AnyKind = Kind[Any, Any, Any, Any, Any, Any]
AnyEntry = KindEntry[Any, Any]
AnyInput = Input[Any, Any]
