"""Check that the parts of a loaded document agree, before anything computes with them."""

import math

from gmmstudio.errors import InputError
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.records import Fit, Scored, Trace
from gmmstudio.model.kind import AnyKind
from gmmstudio.model.records import AnyModel
from gmmstudio.workflow.document import AnyDocument


def validate_document(kind: AnyKind, document: AnyDocument) -> None:
    """Raise `InputError` with the first fault."""
    if document.model is not None:
        _validate_model(kind, document.model)
    if document.fit is not None:
        _validate_fit(document.fit)
        if document.model is not None:
            same = document.fit.mixture.d == document.model.mixture.d
            _require(same, "The fit and the model have different features.")
    if document.sweep is not None:
        for cell in document.sweep.sweep.cells:
            _validate_cell(cell)
            kind.validate(kind.model_for(document.sweep.recipe, cell.fit.mixture))
    for source in document.sources:
        _require("\0" not in source.path, "A source's path is not a path.")
        if source.marks is not None:
            kind.validate_marks(source.marks)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InputError(fault)


def _validate_model(kind: AnyKind, model: AnyModel) -> None:
    model.mixture.validate()
    numbers = {entry.number for entry in model.classes}
    _require(0 < len(numbers) == len(model.classes), "Each class needs a number of its own.")
    members = [member for entry in model.classes for member in entry.members]
    _require(len(set(members)) == len(members), "Two classes share a member.")
    kind.validate(model)


def _validate_cell(cell: Scored) -> None:
    _validate_fit(cell.fit)
    _require(cell.k >= 1 and 0 < cell.effective_size < math.inf, "A sweep has an empty fit.")


def _validate_fit(fit: Fit) -> None:
    fit.mixture.validate()
    _require(0 < fit.size < math.inf, "A fit has no points.")
    _require(0 <= fit.best < len(fit.traces), "A fit lacks its history.")
    _require(
        all(0 <= feature < fit.mixture.d for feature in fit.collapsed_features),
        "A fit names a feature that it does not have.",
    )
    for trace in fit.traces:
        _validate_trace(trace, fit.mixture.d)


def _validate_trace(trace: Trace, d: int) -> None:
    values, steps = trace.log_likelihoods, trace.mixture_iterations
    _require(
        values.ndim == 1 and values.shape == trace.seconds.shape and trace.sampled_iterations >= 0,
        "A fit's history needs one time for each likelihood.",
    )
    _require(
        len(steps) == len(trace.mixtures) and list(steps) == sorted(steps),
        "A fit's history has its steps out of order.",
    )
    _validate_steps(trace.mixtures, d)


def _validate_steps(mixtures: tuple[Mixture, ...], d: int) -> None:
    for mixture in mixtures:
        mixture.validate()
        _require(mixture.d == d, "A fit's history has other features than the fit.")
