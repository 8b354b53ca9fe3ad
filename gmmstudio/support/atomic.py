"""Write a file so that nothing is lost: not to a kill or a full disk, and not by writing over it.

A hidden record in each folder holds a digest of every result that was written there. A file that
is not in it was made or corrected by a person, and is renamed before its place is taken.
"""

import errno
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import Lock

from gmmstudio.support.checksums import digest, sha256_of
from gmmstudio.support.drafts import draft_beside, remove_abandoned_drafts
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell

RECORD_NAME = ".gmmstudio-written"

_drafts: set[Path] = set()


class _Record:
    """Threads and processes only append to it, so each line is read once."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / RECORD_NAME, Lock()
        self._lines: set[bytes] = set()
        self._read = 0

    def holds(self, line: str) -> bool:
        with self._lock, suppress(OSError), self._path.open("rb") as file:
            # From the start again after a miss: the record may have been replaced.
            for start in (self._read, 0):
                file.seek(start)
                self._lines.update(file.read().split())
                self._read = file.tell()
                if line.encode() in self._lines:
                    return True
        return False

    def add(self, line: str) -> None:
        # A lost line only means that a result is kept aside needlessly.
        with suppress(OSError), self._path.open("ab") as file:
            file.write(f"\n{line}".encode())


_record_in = lru_cache(maxsize=64)(_Record)
_tidy_once = lru_cache(maxsize=4096)(remove_abandoned_drafts)


def is_as_written(path: Path) -> bool:
    """Whether the file is exactly a result that this program wrote there."""
    path = path.resolve()
    return _record_in(path.parent).holds(digest(path.name, sha256_of(path)))


class KeptAside(str):
    """The notice that a file was renamed, so as not to be replaced."""


def is_kept_aside(path: Path) -> bool:
    return bool(re.search(r"\.edited-[0-9]+\.", path.name))


def keep_aside(path: Path) -> Path:
    """Rename `a.mask.png` to `a.edited-1.mask.png`, and tell the user."""
    role = Path(path.stem).suffix
    ending = role + path.suffix if role[1:].isalpha() else path.suffix
    stem = path.name.removesuffix(ending)
    names = (path.with_name(f"{stem}.edited-{number}{ending}") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    path.rename(aside)
    tell(KeptAside(f"{path.name} held work that would have been lost, so it is kept as {aside}."))
    return aside


def retire(path: Path) -> None:
    """Take away a result that a newer set lacks. One that a person changed is kept aside."""
    if path.is_file():
        refuse_protected(path)
        if is_as_written(path):
            path.unlink()
        else:
            keep_aside(path)


def refuse_protected(path: Path) -> None:
    """A rename would replace it all the same, and the system lets root write to anything."""
    try:
        is_writable = path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)
    except OSError:  # there is none yet, or writing will report the cause
        return
    if not is_writable:
        raise InputError("is write-protected, so it is not replaced. Choose another name.", path)


@contextmanager
def replacing(
    path: Path, *, durable: bool = True, is_precious: Callable[[Path], bool] | None = None
) -> Iterator[Path]:
    """Yield a hidden path beside `path`, with its suffix; on success it takes `path`'s place.

    `durable` also waits for the disk, which guards against a power cut. `is_precious` says
    whether an old file is to be kept aside; by default, unless it is a result as it was written.
    """
    target = path.resolve()
    draft = draft_beside(target)
    _drafts.add(draft)
    try:
        refuse_protected(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        _tidy_once(target.parent)
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        is_to_keep = is_precious or _recording(draft, target)
        if target.is_file():
            shutil.copymode(target, draft)
            if is_to_keep(target):
                keep_aside(target)
        draft.replace(target)
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})."
        raise InputError(f"{cause} {_remedy(error, target)}", path) from error
    finally:
        _discard(draft)


def never(path: Path) -> bool:
    """As `is_precious`, for the program's own files."""
    return False


def _recording(draft: Path, target: Path) -> Callable[[Path], bool]:
    content, record = sha256_of(draft), _record_in(target.parent)
    if not (target.is_file() and sha256_of(target) == content and is_as_written(target)):
        record.add(digest(target.name, content))
    return lambda old: not is_as_written(old)


def _remedy(error: OSError, target: Path) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Make room in this folder, or choose another."
    if isinstance(error, PermissionError) and os.path.lexists(target):
        return "If another program, such as Excel, has it open, close it there and try again."
    return "Choose another folder."


def discard_drafts() -> None:
    """For a process that is about to exit while other threads are still writing."""
    for draft in list(_drafts):
        _discard(draft)


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()
    _drafts.discard(draft)
