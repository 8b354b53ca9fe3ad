"""The hidden file that a result is written to before it takes its place.

A draft's name says which computer and process made it, so a killed run's can be told from one
that is still being written.
"""

import os
import platform
import re
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

IDLE_SECONDS = 24 * 3600
"""Another computer's processes cannot be seen, so its drafts are abandoned after this long."""

_OWNED = re.compile(r"\.gmmstudio-[0-9a-f]{12}-(?P<computer>[0-9a-f]{8})-(?P<process>[0-9]{1,9})\b")
_COMPUTER = f"{crc32(os.fsencode(platform.node())):08x}"


def draft_beside(path: Path) -> Path:
    """Unlike `tempfile`, which on Windows tries names for ever where it may not write."""
    name = f".gmmstudio-{os.urandom(6).hex()}-{_COMPUTER}-{os.getpid()}"
    return path.with_name(name + path.suffix)


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f".gmmstudio-{'[0-9a-f]' * 12}*"):
        with suppress(OSError):
            if not _is_being_written(draft):
                draft.unlink()


def _is_being_written(draft: Path) -> bool:
    from psutil import pid_exists

    owner = _OWNED.match(draft.name)
    if owner is None or time.time() - draft.stat().st_mtime > IDLE_SECONDS:
        return False
    return owner["computer"] != _COMPUTER or pid_exists(int(owner["process"]))
