"""Earlier forms of models that select the marked objects."""

from gmmstudio.workflow.document.migrations.records import Record

COLOR_WEIGHT = 2.0
"""Format 1 selected by geodesic distances and the saved color mixture. Today's graph cut comes
nearest to its labels when it counts that mixture's log-odds too."""


def upgrade(document: Record, version: int) -> bool:
    labeler = (document.get("model") or {}).get("labeler") or {}
    if document["kind"] != "image" or labeler.get("type") not in ("near", "cut"):
        return False
    by_distances: bool = labeler["type"] == "near"
    labeler.update(type="click-selection", counterparts=labeler.pop("twins"))
    if by_distances:
        labeler["mixture_weight"] = COLOR_WEIGHT
    return by_distances
