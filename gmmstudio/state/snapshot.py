"""All that the window shows, as one immutable value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from gmmstudio.mixture.fit_settings import Optimizer
from gmmstudio.mixture.optimizers.half_steps import HalfSteps
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit, Sweep, SweepCell, Trace
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.kind import AnyInput, AnyKind, Features, History, Labelled
from gmmstudio.model.model import AnyModel, Class
from gmmstudio.model.settings import AnySettings, Settings
from gmmstudio.model.sweep_curves import cell_of
from gmmstudio.support.declarations import Setting, settings_of
from gmmstudio.workflow.document.contents import Display, Regrouping, SavedSweep, SourceReference

NEVER_SAVED = -1
"""The saved revision of work that matches no file, at any step of its history."""
NO_MODEL: dict[str, Any] = {
    **dict.fromkeys(("model", "fit", "sweep", "features", "basis")),
    **dict.fromkeys(("notes", "regroupings"), ()),
}
"""The fields for files that are read anew, in a way that the model no longer suits."""

_NO_SHARES: Mapping[int, float] = {}


class Phase(Enum):
    """How the model stands to the inputs and the settings."""

    SETTLED = auto()
    """It was made from them."""
    SWEEPING = auto()
    """It was made from them, and a sweep grows beside it."""
    FITTING = auto()
    """It is behind them, and a fit is under way."""
    OUTDATED = auto()
    """It is behind them, and the fit failed, was cancelled, or has no input."""

    @staticmethod
    def behind(inputs: tuple[AnyInput, ...]) -> "Phase":
        return Phase.FITTING if inputs else Phase.OUTDATED


class Basis(NamedTuple):
    """What the features, the model and the sweep came from."""

    inputs: tuple[AnyInput, ...]
    settings: AnySettings


class NewModel(NamedTuple):
    """What a job hands back: fields of the state, a line for the status, and what was lost."""

    changes: dict[str, Any]
    summary: str
    loss: str


@dataclass(frozen=True, eq=False)
class InputLabels:
    """An input's labels, with the assignments of its whole work unit."""

    model: AnyModel
    """As in the state; `labelled.model` is its form for other files where that applies."""
    item: AnyInput
    labelled: Labelled[Any, Any]
    shares: Mapping[int, float]
    unit: tuple[tuple[AnyInput, Any], ...]
    preview: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Work:
    """What undo restores."""

    kind: AnyKind | None = None
    inputs: tuple[AnyInput, ...] = ()
    current: int = 0
    applied: frozenset[Path] = frozenset()
    """The inputs that the model labels but was not fitted on."""
    missing: tuple[SourceReference[Any], ...] = ()
    """Sources that a loaded document names, and that were not found."""
    settings: AnySettings = field(default_factory=lambda: Settings(options=None))
    features: Features[Any] | None = None
    fresh_features: bool = False
    """`features` came from a new recipe, not from the model's, so a new fit can use them."""
    basis: Basis | None = None
    model: AnyModel | None = None
    fit: Fit | None = None
    sweep: SavedSweep[Any] | None = None
    bootstrap: Bootstrap | None = None
    """The last one made, which may be of another model."""
    comparison: Mapping[Optimizer, Trace] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    phase: Phase = Phase.SETTLED
    regroupings: tuple[Regrouping, ...] = ()
    """The merges and splits that led to the model, which a refit makes again."""
    lineage: Mapping[int, object] = field(default_factory=dict)
    """By class number, a token that stays with the class through refits. By default, the number."""
    is_loaded: bool = False
    """The model came from a file, which may not tell its merges and splits."""
    is_reused: bool = False
    """The model was loaded or edited, so opening a file applies it."""
    revision: int = 0
    """Tells apart the steps of the history; 0 is work as it was opened."""

    @property
    def outdated(self) -> bool:
        return self.phase in (Phase.FITTING, Phase.OUTDATED)


@dataclass(frozen=True, kw_only=True, eq=False)
class State(Work):
    """The work, and how it is being looked at."""

    identity: object = field(default_factory=object)
    """The same object from when this work is opened until other work replaces it."""
    path: Path | None = None
    """The .gmm file that Save writes."""
    saved_revision: int = 0
    labels: InputLabels | None = None
    """The last to be made: by the model, or by the live or replayed iteration."""
    selected: tuple[int, ...] = ()
    hidden: frozenset[int] = frozenset()
    solo: int | None = None
    display: Display = field(default_factory=Display)
    live: Fit | None = None
    live_features: Features[Any] | None = None
    live_sweep: Sweep | None = None
    replayed: Trace | None = None
    """The run that the iteration slider moves through, where that is not `fit`."""
    iteration: int | None = None
    watched: HalfSteps | None = None
    """The run of Watch EM, which is on show in the model's place."""
    mean_is_held: bool = False
    rehearsing: bool = False
    """Show the model in the form in which it would label other files."""
    anomaly_share: float = 0.0
    anomaly_threshold: float | None = None
    """Points at or below this log-density are to be highlighted."""

    @property
    def fitting(self) -> bool:
        return self.phase is Phase.FITTING

    @property
    def sweeping(self) -> bool:
        return self.phase is Phase.SWEEPING

    @property
    def open_kind(self) -> AnyKind:
        assert self.kind is not None
        return self.kind

    @property
    def shown(self) -> Labelled[Any, Any] | None:
        """The labels, unless they are another file's."""
        labels = self.labels
        return labels.labelled if labels and labels.item.source is self.source else None

    @property
    def is_preview(self) -> bool:
        return self.labels is not None and self.labels.preview

    @property
    def shares(self) -> Mapping[int, float]:
        return self.labels.shares if self.labels and self.shown else _NO_SHARES

    @property
    def editable_model(self) -> AnyModel | None:
        """The model, if its classes are those on show and no fit is about to replace it."""
        other_on_show = self.labels and self.shown and self.labels.model is not self.model
        return None if self.fitting or self.passing_mixture or other_on_show else self.model

    @property
    def is_painted(self) -> bool:
        return self.model is not None and self.open_kind.is_painted(self.model)

    @property
    def has_same_inputs(self) -> bool:
        return self.basis is not None and same(self.basis.inputs, self.training_inputs)

    @property
    def has_same_points(self) -> bool:
        """Whether the features and the sweep still belong to the inputs and the options."""
        basis = self.basis
        return bool(basis and self.has_same_inputs and basis.settings.options == self.options)

    @property
    def input(self) -> AnyInput | None:
        return self.inputs[self.current] if self.inputs else None

    @property
    def source(self) -> Any:
        return self.inputs[self.current].source if self.inputs else None

    @property
    def has_inputs(self) -> bool:
        return bool(self.inputs)

    @property
    def options(self) -> Any:
        return self.settings.options

    @property
    def dirty(self) -> bool:
        return self.revision != self.saved_revision

    @property
    def classes(self) -> tuple[Class, ...]:
        model = self.shown.model if self.shown else self.model
        return model.classes if model else ()

    @property
    def invisible(self) -> frozenset[int]:
        if self.solo is None:
            return self.hidden
        return frozenset(c.number for c in self.classes if c.number != self.solo)

    @property
    def fit_on_show(self) -> Fit | None:
        return self.live or self.fit

    @property
    def sweep_on_show(self) -> Sweep:
        return self.live_sweep or (self.sweep.sweep if self.sweep else Sweep())

    @property
    def leader(self) -> SweepCell | None:
        """The best so far, while a fit is still sweeping for its K."""
        return self.live_sweep.best() if self.live_sweep else None

    @property
    def cell_on_show(self) -> SweepCell | None:
        sweep, fit = self.sweep_on_show, self.fit_on_show
        found = cell_of(sweep, fit.mixture) if fit else None
        # Speech takes only K from its sweep, and then fits a model of sequences.
        return found or (sweep.best() if self.settings.k == "auto" and self.fit else None)

    @property
    def passing_mixture(self) -> Mixture | None:
        """What labels the points: a fit under way, a watched E step or a replayed iteration."""
        if self.watched is not None:
            return self.watched.assigned_by or self.watched.mixture
        if self.live is not None:
            return self.live.mixture
        trace = self.replayed or (self.fit.trace if self.fit else None)
        if trace is None or self.iteration is None or not trace.mixtures:
            return None
        return trace.mixture_at(self.iteration)

    @property
    def mixture(self) -> Mixture | None:
        if self.watched is not None:
            return self.watched.mixture
        return self.passing_mixture or (self.model.mixture if self.model else None)

    @property
    def mixture_model(self) -> AnyModel | None:
        """The model whose classes go with `mixture`."""
        return self.shown.model if self.shown and self.passing_mixture else self.model

    @property
    def resting_model(self) -> AnyModel | None:
        """`mixture_model`, but None in a running fit, so that a watcher draws each step once."""
        return None if self.live else self.mixture_model

    @property
    def mixture_features(self) -> Features[Any] | None:
        """The points in whose space `mixture` lies."""
        return self.live_features if self.live and self.live_features else self.features

    @property
    def own_bootstrap(self) -> Bootstrap | None:
        """The last one made, unless it is of another model."""
        found, model = self.bootstrap, self.model
        return found if found and model and found.suits(model) else None

    @property
    def training_inputs(self) -> tuple[AnyInput, ...]:
        fitted = (item for item in self.inputs if item.source.path not in self.applied)
        return tuple(fitted) if self.applied else self.inputs

    @property
    def history(self) -> History | None:
        """How the model came about, if it was fitted on the current input."""
        if not self.inputs or self.source.path in self.applied:
            return None
        sweep = self.sweep.sweep if self.sweep else None
        return History(self.settings, sweep, self.bootstrap, len(self.training_inputs) > 1)

    @property
    def title(self) -> str:
        path = self.path or (self.source.path if self.inputs else None)
        return path.name if path else "Untitled"

    def is_open(self, kind_name: str) -> bool:
        return self.kind is not None and self.kind.name == kind_name and self.has_inputs

    def declared(self, name: str) -> Setting:
        return declaration(name, type(self.options))

    def setting(self, name: str) -> Any:
        return reduce(getattr, self.declared(name).path, self.settings)

    def suggested_path(self, ending: str) -> Path:
        """A name for a result, beside the current input."""
        path: Path = self.source.path if self.inputs else self.path or Path.home() / "model"
        return path.with_name(path.stem + ending)

    def marked(self, marks: Mapping[int, object]) -> dict[str, Any]:
        """The fields with new marks on the inputs at these places, which then train the model."""
        inputs = list(self.inputs)
        for place, new in marks.items():
            inputs[place] = replace(inputs[place], marks=new)
        trained = {self.inputs[place].source.path for place in marks}
        return {"inputs": tuple(inputs), "applied": self.applied - trained}

    def work(self) -> Work:
        return Work(**fields_of(self))


def fields_of(work: Work, of: type[Work] = Work) -> dict[str, Any]:
    return {part.name: getattr(work, part.name) for part in fields(of)}


def same(old: object, new: object) -> bool:
    """Plain values by equality; records and arrays, which are never changed, by identity."""
    if old is new:
        return True
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(same, old, new))
    return isinstance(old, int | float | str | frozenset) and old == new


def declaration(name: str, options_type: Any) -> Setting:
    """A shared setting or one of a kind's options, with its path from `Settings`."""
    if shared := settings_of(Settings).get(name):
        return shared
    option = settings_of(options_type)[name]
    return replace(option, path=("options", *option.path))


def with_values(record: Any, **values: object) -> Any:
    """A copy of nested records with the fields of these names replaced. None is a value too."""
    changes = {
        name: with_values(old, **values)
        if isinstance(old, msgspec.Struct)
        else values.get(name, old)
        for name, old in msgspec.structs.asdict(record).items()
    }
    return msgspec.structs.replace(record, **changes)
