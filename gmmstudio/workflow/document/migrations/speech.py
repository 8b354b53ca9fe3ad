"""Earlier forms of work on recordings."""

from gmmstudio.workflow.document.migrations.records import Record


def upgrade(document: Record, version: int) -> bool:
    """In version 1, a recording's only mark was a stretch."""
    if document["kind"] == "speech" and version == 1:
        for source in document["sources"]:
            if source.get("marks"):
                source["marks"] = {"stretch": source["marks"]}
    return False
