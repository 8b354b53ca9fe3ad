"""Check that the parts of a loaded document agree, before anything computes with them."""

import math

from gmmstudio.mixture.results import Fit, SweepCell, Trace
from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.kind import AnyKind
from gmmstudio.model.model import AnyModel
from gmmstudio.support.errors import InputError
from gmmstudio.workflow.document.contents import AnyDocument


def validate_document(document: AnyDocument) -> None:
    """Raise `InputError` with the first fault in the parameters or the scores."""
    if document.model is not None:
        _validate_model(document.model)
    for fit in _fits(document):
        _validate_fit(fit)
    if document.fit is not None and document.model is not None:
        same = document.fit.mixture.width == document.model.mixture.width
        _require(same, "The fit and the model have different features.")
    for cell in _cells(document):
        _require(cell.k >= 1 and 0 < cell.effective_size < math.inf, "A sweep has an empty fit.")
    if document.bootstrap is not None:
        _validate_bootstrap(document.bootstrap)
    for trace in document.comparison.values():
        _validate_trace(trace)
    for source in document.sources:
        _require("\0" not in source.path, "A source's path is not a path.")


def validate_for_use(kind: AnyKind, document: AnyDocument) -> None:
    """After `validate_document`: what only the kind can judge, and each step of each replay."""
    if document.model is not None:
        kind.validate(document.model)
    if document.sweep is not None:
        for cell in _cells(document):
            kind.validate(kind.model_for(document.sweep.recipe, cell.fit.mixture))
    for fit in _fits(document):
        compared = document.comparison.values() if fit is document.fit else ()
        for mixture in (each for trace in (*fit.traces, *compared) for each in trace.mixtures):
            mixture.validate()
            _require(
                mixture.width == fit.mixture.width,
                "A fit's history has other features than the fit.",
            )
    for source in document.sources:
        if source.marks is not None:
            kind.validate_marks(source.marks)


def _cells(document: AnyDocument) -> tuple[SweepCell, ...]:
    return document.sweep.sweep.cells if document.sweep else ()


def _fits(document: AnyDocument) -> list[Fit]:
    return [fit for fit in (document.fit, *(cell.fit for cell in _cells(document))) if fit]


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _validate_model(model: AnyModel) -> None:
    model.mixture.validate()
    numbers = {entry.number for entry in model.classes}
    _require(0 < len(numbers) == len(model.classes), "Each class needs a number of its own.")
    members = [member for entry in model.classes for member in entry.members]
    _require(len(set(members)) == len(members), "Two classes share a member.")


def _validate_fit(fit: Fit) -> None:
    fit.mixture.validate()
    _require(0 < fit.size < math.inf, "A fit has no points.")
    _require(0 <= fit.best < len(fit.traces), "A fit lacks its history.")
    _require(
        all(0 <= feature < fit.mixture.d for feature in fit.collapsed_features),
        "A fit names a feature that it does not have.",
    )
    for trace in fit.traces:
        _validate_trace(trace)


def _validate_bootstrap(found: Bootstrap) -> None:
    shape = len(found.classes), 1 + len(found.names)
    _require(
        all(each.shape == shape for each in (found.estimates, *found.resampled))
        and all(each.shape == shape[:1] for each in found.overlaps)
        and all(0 <= test.exceeding <= test.replicates for test in found.tests),
        "A bootstrap's parts do not agree.",
    )


def _validate_trace(trace: Trace) -> None:
    values, steps = trace.log_likelihoods, trace.mixture_iterations
    _require(
        values.ndim == 1 and values.shape == trace.seconds.shape and bool(trace.stages),
        "A fit's history needs a stage, and one time for each likelihood.",
    )
    _require(
        len(steps) == len(trace.mixtures) and list(steps) == sorted(steps),
        "A fit's history has its steps out of order.",
    )
