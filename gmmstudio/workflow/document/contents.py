"""The saved form of a piece of work."""

from typing import Annotated, Any, Generic

import msgspec

from gmmstudio.mixture.fit_settings import Optimizer
from gmmstudio.mixture.results import Fit, Sweep, Trace
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.model import LabelerT, MarksT, Model, RecipeT
from gmmstudio.model.settings import OptionsT, Settings


class SourceReference(msgspec.Struct, Generic[MarksT], frozen=True, eq=False):
    """A source by name and content, with the user's marks on it."""

    path: str
    """Absolute in memory; relative to the .gmm file on disk."""
    sha256: str
    marks: MarksT | None = None
    applied: bool = False
    """The model was only applied to this source, and not fitted on it."""
    quoted_path: str | None = None
    """On disk, for a path that is not Unicode: its bytes, quoted as in a URL."""


class SavedSweep(msgspec.Struct, Generic[RecipeT], frozen=True, eq=False):
    """With its recipe, every cell of a sweep is a model: see `Kind.model_for`."""

    recipe: RecipeT
    sweep: Sweep


class Regrouping(msgspec.Struct, frozen=True):
    """A merge that made one class of these members of the model, or a split of such a class."""

    members: tuple[int, ...]
    is_merge: bool


class Display(msgspec.Struct, frozen=True):
    """How the window shows a picture's channels, by their numbers from 0. It changes no result."""

    levels: dict[int, tuple[float, float]] = {}
    """The black and the white point, where the usual ones are 0 and 1."""
    colors: dict[int, Annotated[str, msgspec.Meta(pattern="^#[0-9a-f]{6}$")]] = {}


class Document(
    msgspec.Struct,
    Generic[OptionsT, RecipeT, LabelerT, MarksT],
    frozen=True,
    eq=False,
    kw_only=True,
):
    """What a .gmm file holds."""

    kind: str
    settings: Settings[OptionsT]
    sources: tuple[SourceReference[MarksT], ...] = ()
    model: Model[RecipeT, LabelerT] | None = None
    fit: Fit | None = None
    sweep: SavedSweep[RecipeT] | None = None
    bootstrap: Bootstrap | None = None
    comparison: dict[Optimizer, Trace] = {}
    """The runs of several optimizers from one start, for the model's K."""
    notes: tuple[str, ...] = ()
    """What the fit had to tell the user."""
    regroupings: tuple[Regrouping, ...] = ()
    """The merges and splits that led to the model. The window repeats them after a refit."""
    display: Display = msgspec.field(default_factory=Display)
    outdated: bool = False
    """The marks or the files changed after the model was fitted, so the window fits again."""
    feature_names: tuple[str, ...] = ()
    """The model's. Saving fills them in, for readers that do not know its recipe."""


AnyDocument = Document[Any, Any, Any, Any]
