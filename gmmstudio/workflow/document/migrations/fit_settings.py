"""Earlier forms of a fit's settings and history."""

from gmmstudio.mixture.fit_settings import DEFAULT_TOLERANCE, MAX_RESTARTS
from gmmstudio.model.fit_curves import UNCOUNTED_SAMPLE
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
    for record in records_in(document):
        if "log_likelihoods" in record and not record.get("stages"):
            record["stages"] = _stages(record.get("sampled_iterations", 0))
        if record.get("supported") is False:
            record["flaw"] = "an earlier release found that the rows do not support it"
    return False


def _stages(sampled_iterations: int) -> list[Record]:
    """Before version 3, a run noted only how long it worked on a sample."""
    whole = {"first": sampled_iterations, "sample_rows": 0, "covariance": "full"}
    sample = whole | {"first": 0, "sample_rows": UNCOUNTED_SAMPLE}
    return [sample, whole] if sampled_iterations else [whole]
