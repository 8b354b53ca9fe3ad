"""Turn records into JSON and one block of array bytes, and back."""

import math
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np

from gmmstudio.support.arrays import Array

ElementType = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64",
]  # fmt: skip
_ON_DISK = {name: np.dtype(name).newbyteorder("<") for name in get_args(ElementType)}
_NAMES = {np.dtype(name): name for name in _ON_DISK}
_ALIGNMENT = 8

_Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_ArrayPlace = tuple[ElementType, Annotated[tuple[_Size, ...], msgspec.Meta(max_length=8)], _Size]
"""How JSON stands for an array: its element type, its shape, and its offset in the block."""


def pack(record: object) -> tuple[bytes, bytearray]:
    """One block holds every array, since a sweep has thousands of small ones."""
    block = bytearray()

    def store(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype not in _NAMES:
            raise TypeError(f"A record cannot hold {value!r}")
        block.extend(bytes(-len(block) % _ALIGNMENT))
        name, offset = _NAMES[value.dtype], len(block)
        block.extend(value.astype(_ON_DISK[name], copy=False).tobytes())
        return name, value.shape, offset

    return msgspec.json.encode(_as_json(msgspec.to_builtins(record, enc_hook=store))), block


def _as_json(value: object) -> object:
    """JSON has no infinity or NaN, and no stray bytes of a file's name."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="replace").decode()
    return value


def unpack(text: bytes | msgspec.Raw, block: bytearray, record_type: Any) -> Any:
    """Raises `msgspec.DecodeError`, which says where. The arrays are views of `block`."""
    # Not strict, so that "inf" and "nan" are read as numbers.
    return msgspec.json.decode(text, type=record_type, dec_hook=_Arrays(block).fetch, strict=False)


def unpack_untyped(text: msgspec.Raw, block: bytearray) -> Any:
    """As dicts, lists and arrays, for a record whose type this release no longer has."""
    arrays = _Arrays(block)

    def with_arrays(value: object) -> object:
        match value:
            case dict():
                return {key: with_arrays(item) for key, item in value.items()}
            case [str() as name, list(), int()] if name in _ON_DISK:
                return arrays.fetch(Any, value)
            case list():
                return [with_arrays(item) for item in value]
        return value

    return with_arrays(msgspec.json.decode(text))


class _Arrays:
    """Gives out the arrays of a block, in the order in which they were packed."""

    def __init__(self, block: bytearray) -> None:
        self._block, self._end = block, 0

    def fetch(self, annotation: Any, place: object) -> Array:
        try:
            name, shape, offset = msgspec.convert(place, _ArrayPlace)
        except msgspec.ValidationError as error:  # its own path would hide the array's
            raise ValueError("Expected an array's element type, shape and offset") from error
        element = _ON_DISK[name]
        if not issubclass(element.type, _element_class(annotation)):
            raise ValueError(f"An array of {name} does not belong here")
        size = math.prod(shape) * element.itemsize
        # Arrays that overlapped would let a small file stand for any amount of work.
        if offset < self._end or offset % _ALIGNMENT or offset + size > len(self._block):
            raise ValueError("An array is out of its place")
        self._end = offset + size
        stored: Array = np.ndarray(shape, element, self._block, offset)
        return stored.astype(name, copy=False)


def _element_class(annotation: Any) -> type:
    """`np.float64` for `NDArray[np.float64]`, and `np.generic` where any element will do."""
    while arguments := get_args(annotation):
        annotation = arguments[-1]
    is_element = isinstance(annotation, type) and issubclass(annotation, np.generic)
    return annotation if is_element else np.generic
