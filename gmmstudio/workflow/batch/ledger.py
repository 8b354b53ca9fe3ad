"""The record, in an output folder, of what batches have finished there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Annotated

import msgspec
from filelock import FileLock, Timeout

from gmmstudio.support.atomic import never, replacing
from gmmstudio.support.errors import InputError

LEDGER_NAME = ".gmmstudio-batch.jsonl"
LOCK_NAME = ".gmmstudio-batch.lock"


class Finished(msgspec.Struct, frozen=True):
    """One finished input."""

    name: str
    """A digest of its outputs' stem in the folder."""
    key: str
    """A digest of the model, the settings, and the content of every file in its unit of work."""
    outputs: dict[str, str]
    """The checksum of each output, by its suffix."""
    rows: Annotated[list[dict[str, float | None]], msgspec.Meta(min_length=1)]
    caution: str = ""
    """Why its result deserves a look."""


class Ledger:
    """A line is added as each input ends, so a kill costs only those under way."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self._entries: dict[str, Finished] = {}
        with suppress(OSError), path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, msgspec.DecodeError):  # cut short by a kill
                    entry = msgspec.json.decode(line, type=Finished)
                    self._entries[entry.name] = entry
        with replacing(path, durable=False, is_precious=never) as draft:
            draft.write_bytes(msgspec.json.Encoder().encode_lines(self._entries.values()))

    def earlier(self, name: str) -> Finished | None:
        return self._entries.get(name)

    def add(self, entry: Finished) -> None:
        # On a full disk the outputs report the failure; a lost line only means work done again.
        with self._lock, suppress(OSError), self._path.open("ab") as lines:
            lines.write(msgspec.json.encode(entry) + b"\n")


@contextmanager
def open_ledger(out: Path) -> Iterator[Ledger]:
    """Two batches in one folder would overwrite each other's record, so the second is refused."""
    try:
        held = FileLock(out / LOCK_NAME).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            "another batch is writing here. Wait for it, or choose another folder.", out
        ) from error
    except OSError as error:
        raise InputError(f"cannot be locked ({error.strerror}). Choose another.", out) from error
    with held:
        yield Ledger(out / LEDGER_NAME)
