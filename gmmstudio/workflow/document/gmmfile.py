"""The .gmm file: a zip of a JSON manifest and a block of arrays. See docs/file-formats.md."""

import hashlib
import io
import os
import zipfile
import zlib
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

import msgspec
from msgspec.structs import replace

from gmmstudio import __version__
from gmmstudio.support.atomic import never, replacing
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import tell
from gmmstudio.workflow.document.contents import AnyDocument, Document, SourceReference
from gmmstudio.workflow.document.migrations import migrated
from gmmstudio.workflow.document.packing import pack, unpack
from gmmstudio.workflow.document.sources import relative_path
from gmmstudio.workflow.document.validation import validate_document, validate_for_use
from gmmstudio.workflow.inputs import check_readable, problem_with
from gmmstudio.workflow.kinds import load_entry, load_kind

FORMAT = "gmmstudio"
VERSION = 4
MANIFEST, ARRAYS = "manifest.json", "arrays.bin"
MAX_BYTES = {MANIFEST: 64 << 20, ARRAYS: 1 << 30}
"""What each member may unpack to."""

_BLOCK_BYTES = 1 << 20
_DAMAGED = "Use an earlier copy, or fit the model again."


class _Stamp(msgspec.Struct):
    """The part of the manifest that no version will change."""

    format: str
    version: int


class _Manifest(_Stamp):
    written_by: str
    sha256: str
    """Of the bytes of `document`, then those of the arrays."""
    document: msgspec.Raw
    as_fitted: bool = False
    """It was written straight from a fit, so a person has had no chance to edit it."""


class _KindOnly(msgspec.Struct):
    kind: str


class _ShortReads(io.BufferedReader):
    """zipfile reads an archive's whole list of members at once, however many millions it has."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _BLOCK_BYTES:
            raise zipfile.BadZipFile
        return super().read(size)


def save_document(
    document: AnyDocument, path: Path, *, overwrite: bool = False, as_fitted: bool = False
) -> None:
    """Write the file in one step: a failure leaves the old one whole.

    Unless the user has agreed to `overwrite` it, one that may hold handwork is kept aside.
    """
    folder = path.resolve().parent
    sources = tuple(_for_disk(source, folder) for source in document.sources)
    model = document.model
    names = load_kind(document.kind).feature_names(model.recipe) if model else ()
    text, arrays = pack(replace(document, sources=sources, feature_names=names))
    digest = _digest(text, arrays)
    manifest = _Manifest(FORMAT, VERSION, __version__, digest, msgspec.Raw(text), as_fitted)
    members: dict[str, bytes | bytearray] = {
        MANIFEST: msgspec.json.encode(manifest),
        ARRAYS: arrays,
    }
    if any(len(content) > MAX_BYTES[name] for name, content in members.items()):
        raise InputError(
            "this work is past the size limit of a .gmm file. "
            "Save it with a smaller sweep or fewer sources.",
            path,
        )
    is_precious = never if overwrite else partial(_may_hold_handwork, document, digest)
    with replacing(path, is_precious=is_precious) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            # A ZipInfo has a fixed date, so the same work gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load_document(path: Path, *, for_use: bool = True) -> AnyDocument:
    """Read and check a file. Nothing in it is run, and none of its sources is touched.

    One that is only to be described is spared the checks that load the compiler.
    """
    check_readable(path)
    try:
        document = _decode(*_read_archive(path), for_use)
    except (InputError, MemoryError) as error:
        raise problem_with(path, error) from error
    folder = path.resolve().parent
    sources = tuple(_from_disk(s, folder) for s in document.sources)
    return replace(document, sources=sources)


def _digest(text: bytes | msgspec.Raw, arrays: bytearray) -> str:
    digest = hashlib.sha256(memoryview(text))
    digest.update(arrays)
    return digest.hexdigest()


def _may_hold_handwork(new: AnyDocument, new_digest: str, path: Path) -> bool:
    """Any file may, but for a copy of the new one, or a bare fit to marks that the new one has.

    Nothing here lists the kinds of handwork, so a new kind is safe from the start.
    """
    try:
        manifest, arrays = _read_archive(path)
        if manifest.sha256 == new_digest:
            return False
        old = _decode(manifest, arrays, for_use=False)
    except InputError:  # of a newer version, or not ours at all
        return True
    return not (manifest.as_fitted and _marks_of(old) <= _marks_of(new))


def _marks_of(document: AnyDocument) -> set[str]:
    marked = [source for source in document.sources if source.marks is not None]
    return {_digest(*pack((source.sha256, source.marks))) for source in marked}


def _for_disk(source: SourceReference[Any], folder: Path) -> SourceReference[Any]:
    path = relative_path(Path(source.path), folder)
    is_unicode = path.encode(errors="replace").decode() == path
    return replace(source, path=path, quoted_path=None if is_unicode else quote(os.fsencode(path)))


def _from_disk(source: SourceReference[Any], folder: Path) -> SourceReference[Any]:
    saved = source.path
    if source.quoted_path is not None:
        saved = unquote(source.quoted_path, errors="surrogateescape").replace("\0", "")
    # Windows would sign in to the server that a file from a stranger names.
    if (foreign := PureWindowsPath(saved)).drive.startswith("\\\\"):
        saved = foreign.name
    return replace(source, path=os.path.normpath(folder / saved), quoted_path=None)


def _read_archive(path: Path) -> tuple[_Manifest, bytearray]:
    foreign = "is not a GMM Studio file, or it was cut short. Choose a whole .gmm file."
    try:
        with _ShortReads(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            text = _read_member(archive, MANIFEST)
            stamp = msgspec.json.decode(text, type=_Stamp)
            if stamp.format != FORMAT or stamp.version < 1:
                raise InputError(foreign)
            if stamp.version > VERSION:
                raise InputError(
                    f"has format version {stamp.version}, which is newer than this program's "
                    f"({VERSION}). Update GMM Studio."
                )
            manifest = msgspec.json.decode(text, type=_Manifest)
            arrays = _read_member(archive, ARRAYS)
    except InputError:
        raise
    # zipfile has no one error for a damaged archive; RuntimeError covers RecursionError too.
    except (
        zipfile.BadZipFile, zlib.error, msgspec.DecodeError,
        EOFError, KeyError, OSError, RuntimeError, ValueError,
    ) as error:  # fmt: skip
        raise InputError(foreign) from error
    if manifest.sha256 != _digest(manifest.document, arrays):
        raise InputError(f"was altered or damaged after it was saved. {_DAMAGED}")
    return manifest, arrays


def _read_member(archive: zipfile.ZipFile, name: str) -> bytearray:
    member = archive.getinfo(name)
    if member.file_size > MAX_BYTES[name]:
        raise InputError(
            f"its {name} unpacks to more than the limit of {MAX_BYTES[name] >> 20} MB. {_DAMAGED}"
        )
    # zipfile puts no bound on what the other methods unpack at a time.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    content = bytearray()
    with archive.open(member) as stream:
        while block := stream.read(_BLOCK_BYTES):
            content += block
    return content


def _decode(manifest: _Manifest, arrays: bytearray, for_use: bool) -> AnyDocument:
    text, version = manifest.document, manifest.version
    generic: Any = Document
    try:
        entry = load_entry(msgspec.json.decode(text, type=_KindOnly).kind)
        current: bytes | msgspec.Raw = text
        may_differ = False
        if version < VERSION:
            current, arrays, may_differ = migrated(text, arrays, version)
        document: AnyDocument = unpack(current, arrays, generic[entry.record_types])
        validate_document(document)
        if for_use:
            validate_for_use(load_kind(entry.name), document)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"is not valid: {str(error).rstrip('.')}. {_DAMAGED}") from error
    if may_differ and for_use:
        tell(
            "This model was saved by an earlier release, so a few of its labels may differ from "
            "that release's. Save it again to keep it in today's form."
        )
    return document
