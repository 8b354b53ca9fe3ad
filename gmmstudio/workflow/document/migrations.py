"""Bring the JSON of an earlier format version up to date."""

import json
from typing import Any

import msgspec

from gmmstudio.mixture.fit_settings import DEFAULT_TOLERANCE, MAX_RESTARTS


def migrated(text: msgspec.Raw, version: int) -> bytes | msgspec.Raw:
    if version == 1:
        return msgspec.json.encode(json.loads(bytes(text), object_hook=_from_version_1))
    return text


def _from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its fit settings had numbers that stood for "not set", and no bound on the restarts.

    A recording's only mark was a stretch.
    """
    if record.get("type") == "stretch":
        return {"stretch": record}
    for name, unset in (("tolerance", DEFAULT_TOLERANCE), ("learning_rate", 0)):
        if record.get(name) == unset:
            record[name] = None
    if isinstance(record.get("restarts"), int):
        record["restarts"] = min(record["restarts"], MAX_RESTARTS)
    return record
