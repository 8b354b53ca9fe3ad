"""Earlier forms of work on recordings."""

from unicodedata import normalize

from gmmstudio.workflow.document.migrations.records import Record, recipes_of, records_in


def upgrade(document: Record, version: int) -> bool:
    if document["kind"] != "speech" or version > 3:
        return False
    for source in document["sources"]:
        if version == 1 and source.get("marks"):  # its only mark was a stretch
            source["marks"] = {"stretch": source["marks"]}
    if model := document.get("model"):
        _record_labels(model)
    for record in records_in(document):  # label files' texts were not yet normalized
        if isinstance(record.get("name"), str):
            record["name"] = normalize("NFC", record["name"])
    # Models of version 1, even if saved again since, found pauses and borders by simpler rules.
    return not all(recipe.get("hears_background") for recipe in recipes_of(document))


def _record_labels(model: Record) -> None:
    """Version 2 did not record which label taught a component. Its class's name stands in."""
    labeler = model["labeler"]
    if labeler.get("taught"):
        names = {member: each["name"] for each in model["classes"] for member in each["members"]}
        labels = labeler.get("labels") or [names[member] for member in sorted(names)]
        labeler["labels"] = [normalize("NFC", label) for label in labels]
