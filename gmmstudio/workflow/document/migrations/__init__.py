"""Bring a document of an earlier format version up to date. Nothing else knows those versions."""

from collections.abc import Callable

import msgspec

from gmmstudio.workflow.document.migrations import clicks, fit_settings, painted, speech
from gmmstudio.workflow.document.migrations.records import Record
from gmmstudio.workflow.document.packing import pack, unpack_untyped

Step = Callable[[Record, int], bool]
"""Edits a document of the given version in place, and says whether its labels may now differ."""

STEPS: tuple[Step, ...] = (
    fit_settings.upgrade,
    clicks.upgrade,
    painted.upgrade,
    speech.upgrade,
)


def migrated(text: msgspec.Raw, arrays: bytearray, version: int) -> tuple[bytes, bytearray, bool]:
    """The document as this release would have packed it, and whether its labels may differ."""
    try:
        document = unpack_untyped(text, arrays)
        changes = [step(document, version) for step in STEPS]
        return *pack(document), any(changes)
    except (AttributeError, LookupError, TypeError) as error:  # its types are not yet checked
        raise ValueError(f"It is not laid out as format version {version} was") from error
