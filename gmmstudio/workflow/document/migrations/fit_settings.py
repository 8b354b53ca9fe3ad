"""Earlier forms of the settings of a fit."""

from gmmstudio.mixture.fit_settings import DEFAULT_TOLERANCE, MAX_RESTARTS
from gmmstudio.workflow.document.migrations.records import Record, records_in


def upgrade(document: Record, version: int) -> bool:
    """Version 1 had numbers that stood for "not set", and no bound on the restarts."""
    if version == 1:
        for record in records_in(document):
            for name, unset in (("tolerance", DEFAULT_TOLERANCE), ("learning_rate", 0)):
                if record.get(name) == unset:
                    record[name] = None
            if isinstance(record.get("restarts"), int):
                record["restarts"] = min(record["restarts"], MAX_RESTARTS)
    return False
