"""The functions that `import gmmstudio` offers. Each does what the command of its name does.

Their `options` are the command's, with underscores: `seed=1`, `optimizer="adam"`, `noise=True`,
`by="color"`, `speaker="folder"`, `columns=["a", "b"]`.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from gmmstudio.errors import InputError
from gmmstudio.mixture.parameters import COVARIANCE_TYPES, MAX_COMPONENTS, CovarianceType
from gmmstudio.mixture.records import Optimizer, Trace
from gmmstudio.model.kind import AnyInput, AnyKind, Input
from gmmstudio.model.records import AnySettings, Settings
from gmmstudio.task import UNWATCHED
from gmmstudio.workflow.fitting import extract, fit_inputs
from gmmstudio.workflow.gmmfile import load_document
from gmmstudio.workflow.inputs import find_inputs, kind_name_for, open_sources
from gmmstudio.workflow.kinds import load_kind
from gmmstudio.workflow.options import with_fields
from gmmstudio.workflow.saved_model import PathLike, Paths, SavedModel, as_paths
from gmmstudio.workflow.sweeps import sweep_inputs
from gmmstudio.workflow.toolbox import COMPARED_K, compare_on


def load(path: PathLike) -> SavedModel:
    """Read a .gmm file. One that is damaged or foreign raises `InputError`."""
    return SavedModel(load_document(Path(path)))


def fit(
    paths: Paths,
    k: int | Literal["auto"] | None = None,
    covariance: CovarianceType | None = None,
    **options: Any,
) -> SavedModel:
    """Fit one model to images, recordings or tables. None leaves a choice to the kind of data."""
    kind, settings, inputs = _open(paths, options | {"k": k, "covariance": covariance})
    outcome = fit_inputs(kind, inputs, settings, UNWATCHED)
    return SavedModel(outcome.document(kind, settings, UNWATCHED), notes=outcome.notes)


def sweep(
    paths: Paths,
    ks: Iterable[int] | None = None,
    covariances: Sequence[CovarianceType] | None = None,
    *,
    held_out: bool = False,
    **options: Any,
) -> SavedModel:
    """Fit a range of K and covariance types. Returns the best model, with all in its `sweep`."""
    tried = None if ks is None else [int(k) for k in ks]
    if not all(1 <= k <= MAX_COMPONENTS for k in tried or ()):
        raise InputError(f"Each K must be from 1 to {MAX_COMPONENTS}.")
    if not set(covariances or ()) <= set(COVARIANCE_TYPES):
        raise InputError(f"covariances must be a list of: {', '.join(COVARIANCE_TYPES)}.")
    kind, settings, inputs = _open(paths, options)
    swept = sweep_inputs(
        kind, inputs, settings, UNWATCHED, ks=tried, covariances=covariances, held_out=held_out
    )
    return SavedModel(swept.document(kind, settings, UNWATCHED), notes=swept.notes)


def compare(
    paths: Paths, k: int = COMPARED_K, covariance: CovarianceType = "full", **options: Any
) -> dict[Optimizer, Trace]:
    """Run EM and the gradient methods from the same start, and return each one's history."""
    kind, settings, inputs = _open(paths, options | {"k": k, "covariance": covariance})
    features, _ = extract(kind, inputs, settings.options, UNWATCHED)
    return compare_on(features, settings, UNWATCHED)


def _open(paths: Paths, values: Mapping[str, Any]) -> tuple[AnyKind, AnySettings, list[AnyInput]]:
    named = as_paths(paths)
    if not named:
        raise InputError("No file was given.")
    kind = load_kind(kind_name_for(named))
    settings = with_fields(Settings(options=kind.default_options()), values)
    files = [item.path for item in find_inputs(named, kind.name)]
    return kind, settings, list(map(Input, open_sources(kind, files, settings.options, UNWATCHED)))
