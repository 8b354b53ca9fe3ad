"""What `gmmstudio info` says of a .gmm file, as JSON values."""

from typing import Any

import msgspec

from gmmstudio.workflow.document.contents import AnyDocument
from gmmstudio.workflow.document.sources import source_state


def describe_document(document: AnyDocument) -> dict[str, Any]:
    model, fit = document.model, document.fit
    facts: dict[str, Any] = {"kind": document.kind, "format": "gmm"}
    if model is not None:
        facts |= {
            "k": len(model.classes),
            "components": model.mixture.k,
            "covariance": model.mixture.covariance_type,
            "family": model.mixture.family.distribution,
            "transform": model.mixture.family.transform,
            "noise": model.mixture.has_noise,
            "features": list(document.feature_names),
            "classes": [
                {"number": entry.number, "name": entry.name, "color": entry.color}
                for entry in model.classes
            ],
        }
    if fit is not None:
        facts |= {"fit": fit.summary(), "log_likelihood": fit.log_likelihood, "points": fit.size}
    if document.sweep is not None and (cells := document.sweep.sweep.cells):
        best = document.sweep.sweep.best("bic")
        facts["sweep"] = {
            "fits": len(cells),
            "k": sorted({cell.k for cell in cells}),
            "covariances": list(dict.fromkeys(cell.covariance for cell in cells)),
            "lowest_bic": best and {"k": best.k, "covariance": best.covariance, "bic": best.bic},
        }
    facts["sources"] = [
        {"path": source.path, "state": source_state(source), "marked": source.marks is not None}
        for source in document.sources
    ]
    facts["settings"] = msgspec.to_builtins(document.settings)
    return facts
