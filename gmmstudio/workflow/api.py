"""The functions that `import gmmstudio` offers. Each does what the command of its name does.

Their `options` are the command's, with underscores: `seed=1`, `optimizer="adam"`, `noise=True`,
`by="color"`, `speaker="folder"`, `columns=["a", "b"]`.

In place of files they take a DataFrame or an array. Rows by columns are a table, and three
dimensions an image; `kind="image"` or `kind="speech"` says otherwise.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from numpy.typing import ArrayLike

from gmmstudio.mixture.fit_settings import MAX_COMPONENTS, Optimizer, covariance_named
from gmmstudio.mixture.results import Trace
from gmmstudio.model.kind import AnyInput, AnyKind, Input
from gmmstudio.model.settings import AnySettings, Settings
from gmmstudio.support.declarations import settings_of, with_fields
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED
from gmmstudio.workflow.document.gmmfile import load_document
from gmmstudio.workflow.fit import (
    FittedInputs,
    compare_on,
    extract,
    fit_inputs,
    open_inputs,
    sweep_inputs,
)
from gmmstudio.workflow.inputs import Found, find_inputs, kind_name_for
from gmmstudio.workflow.kinds import KINDS, load_kind
from gmmstudio.workflow.reports import COMPARED_K
from gmmstudio.workflow.rows import with_sorted_results
from gmmstudio.workflow.saved_model import PathLike, Paths, SavedModel, as_paths
from gmmstudio.workflow.within import confining, without_region_files

Data = Paths | ArrayLike


def load(path: PathLike) -> SavedModel:
    """Read a .gmm file. One that is damaged or foreign raises `InputError`.

    >>> fit("penguins.csv", k=3).save("birds.gmm")
    >>> load("birds.gmm")
    <SavedModel for table data, 3 classes>
    """
    return SavedModel(load_document(Path(path)))


def fit(
    paths: Data,
    k: int | Literal["auto"] | None = None,
    covariance: str | None = None,
    **options: Any,
) -> SavedModel:
    """Fit one model to images, recordings or tables. None leaves a choice to the kind of data.

    `strokes` names a file of painted classes, or a folder of them, as `--strokes` does, and
    `within` the regions.

    >>> fit("coffee.png", k=4, by="color").feature_names
    ('L', 'a', 'b')
    """
    kind, settings, inputs = _open(paths, options | {"k": k, "covariance": covariance})
    outcome = fit_inputs(kind, inputs, settings, UNWATCHED)
    return _saved(with_sorted_results(kind, outcome, settings, UNWATCHED), kind, settings, paths)


def sweep(
    paths: Data,
    ks: Iterable[int] | None = None,
    covariances: Sequence[str] | None = None,
    *,
    held_out: bool = False,
    **options: Any,
) -> SavedModel:
    """Fit a range of K and covariance types. Returns the best model, with all in its `sweep`.

    >>> best = sweep("penguins.csv", range(1, 4), ["tied"])
    >>> [cell.k for cell in best.sweep.curve("tied")], best.mixture.k
    ([1, 2, 3], 3)
    """
    tried = None if ks is None else [int(k) for k in ks]
    if not all(1 <= k <= MAX_COMPONENTS for k in tried or ()):
        raise InputError(f"Each K must be from 1 to {MAX_COMPONENTS}.")
    if isinstance(covariances, str):
        raise InputError(f"covariances must be a list, such as [{covariances!r}].")
    named = [covariance_named(name) for name in covariances or ()]
    kind, settings, inputs = _open(paths, options)
    swept = sweep_inputs(
        kind, inputs, settings, UNWATCHED, ks=tried, covariances=named, held_out=held_out
    )
    return _saved(swept, kind, settings, paths)


def compare(
    paths: Data, k: int = COMPARED_K, covariance: str = "full", **options: Any
) -> dict[Optimizer, Trace]:
    """Run EM and the gradient methods from the same start, and return each one's history.

    >>> list(compare("penguins.csv", k=2))
    ['em', 'gradient', 'momentum', 'rmsprop', 'adam']
    """
    kind, settings, inputs = _open(paths, options | {"k": k, "covariance": covariance})
    features, _ = extract(kind, inputs, settings.options, UNWATCHED)
    return compare_on(features, settings, UNWATCHED)


def _open(data: Any, values: dict[str, Any]) -> tuple[AnyKind, AnySettings, list[AnyInput]]:
    name, strokes = values.pop("kind", None), values.pop("strokes", None)
    within = Path(given) if (given := values.pop("within", None)) else None
    if values.get("covariance") is not None:
        values["covariance"] = covariance_named(values["covariance"])
    if name is not None and name not in KINDS:
        raise InputError(f"kind must be one of: {', '.join(KINDS)}.")
    data = list(data) if isinstance(data, Iterator) else data  # such as a glob
    named = None if _is_in_memory(data) else as_paths(data)
    if named == []:
        raise InputError("No file was given.")
    kind = load_kind(name or (kind_name_for(named) if named else _kind_in_memory(data, values)))
    settings = with_fields(Settings(options=kind.entry.default_options()), values)
    if named is None:
        if strokes or within:
            raise InputError(
                "Strokes and regions go with image files. Save the array as one first."
            )
        return kind, settings, [Input(kind.from_array(data, settings.options))]

    def marks(item: Found, source: Any) -> Any:
        return None if strokes is None else kind.read_marks(Path(strokes), item.relative, source)

    found = without_region_files(find_inputs(named, kind.name), within)
    read = confining(kind, within, marks)
    inputs = open_inputs(kind, found, settings.options, UNWATCHED, marks=read)
    if strokes is not None:
        if values.get("by") not in (None, "strokes") or values.get("k"):
            raise InputError("Strokes set the classes. Leave out by and k, or strokes.")
        settings = with_fields(settings, {"by": "strokes"})
    return kind, settings, inputs


def _saved(outcome: FittedInputs, kind: AnyKind, settings: AnySettings, data: Any) -> SavedModel:
    table = data if kind.name == "table" and _is_in_memory(data) else None
    document = outcome.document(kind, settings, UNWATCHED)
    return SavedModel(document, data=table, fresh=document)


def _is_in_memory(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return False
    is_one_dimensional = len(getattr(data, "shape", [0])) == 1 and isinstance(data, Iterable)
    return not (is_one_dimensional and all(isinstance(item, str | os.PathLike) for item in data))


def _kind_in_memory(data: Any, values: Mapping[str, Any]) -> str:
    """The kind whose options are given, or else the one that has this shape."""
    for name, listing in KINDS.items():
        # Speech has a `teach` too, but no labels lie beside a recording in memory.
        if (values.keys() - {"teach"}) & settings_of(listing.options).keys():
            return name
    return "image" if len(getattr(data, "shape", ())) > 2 else "table"
