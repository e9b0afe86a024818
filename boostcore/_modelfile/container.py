"""The model file's frame: a fixed prefix, a JSON header, raw arrays and a checksum."""

import json
import os
import struct
import zlib
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from boostcore import limits

# The high byte and the line end show up a transfer in text mode.
MAGIC = b"\x89BOOSTCORE\r\n"
VERSION = 2
PREFIX = struct.Struct("<12sIQQ")  # magic, version, bytes in the file, bytes in the header
CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 8  # so that compiled code can use the arrays where they lie


class ModelFileError(ValueError):
    """A file is not a model that this version of boostcore can load."""


def pack(header: dict[str, Any], arrays: Sequence[np.ndarray]) -> list[bytes | memoryview]:
    """The file's content in pieces, which share the arrays' memory."""
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode("ascii")
    text += b" " * (-len(text) % _ALIGNMENT)
    chunks: list[bytes | memoryview] = [text]
    for array in arrays:
        chunks += [array.ravel().view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)]
    n_bytes = PREFIX.size + sum(map(len, chunks)) + CHECKSUM.size
    limits.check_limit("bytes in the model file", n_bytes, limits.MAX_MODEL_BYTES)
    chunks.insert(0, PREFIX.pack(MAGIC, VERSION, n_bytes, len(text)))
    return [*chunks, _checksum(chunks)]


def unpack(file: BinaryIO) -> tuple[int, Any, "ArrayReader"]:
    """The format, the parsed header and the arrays of a file whose size and checksum are right."""
    prefix = file.read(PREFIX.size)
    version, n_bytes, header_size = _check_prefix(prefix)
    if max(n_bytes, os.fstat(file.fileno()).st_size) > limits.MAX_MODEL_BYTES:
        raise ModelFileError(f"is damaged or too large: a model has at most {limits.MAX_MODEL_BYTES:,} bytes")
    rest = memoryview(file.read())
    if (found := PREFIX.size + len(rest)) != n_bytes:
        problem = "is cut short" if found < n_bytes else "was altered"
        raise ModelFileError(f"{problem}: it has {found:,} bytes, but should have {n_bytes:,}")
    body = rest[: -CHECKSUM.size]
    if _checksum([prefix, body]) != rest[-CHECKSUM.size :]:
        raise ModelFileError("was altered or damaged: its checksum does not match")
    if header_size > len(body) or header_size % _ALIGNMENT:
        raise ValueError("the header's size is wrong")
    text = str(body[:header_size], "ascii")
    header = json.loads(text, object_pairs_hook=_refuse_repeated_keys, parse_constant=_refuse_constant)
    return version, header, ArrayReader(body[header_size:])


class ArrayReader:
    """Hands out the arrays in their order, as read-only views."""

    def __init__(self, data: memoryview) -> None:
        self._rest = data

    def take(self, name: str, dtype: np.dtype[Any], length: Any) -> np.ndarray:
        if type(length) is not int or not 0 <= length * dtype.itemsize <= len(self._rest):
            raise ValueError(f"the length of {name!r} does not fit the file")
        array = np.frombuffer(self._rest, dtype, length)
        self._rest = self._rest[array.nbytes + -array.nbytes % _ALIGNMENT :]
        return array

    def finish(self) -> None:
        if len(self._rest):
            raise ValueError("there are more array bytes than the header describes")


def _check_prefix(prefix: bytes) -> tuple[int, int, int]:
    if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
        raise ModelFileError("is not a boostcore model file" + ("" if prefix else ": it is empty"))
    if len(prefix) < PREFIX.size:
        raise ModelFileError(f"is cut short: it has only {len(prefix)} bytes")
    _, version, n_bytes, header_size = PREFIX.unpack(prefix)
    if version > VERSION:
        raise ModelFileError(
            f"is from a newer version: it has format {version}, and this boostcore reads up to {VERSION}. "
            "Upgrade boostcore"
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")
    return version, n_bytes, header_size


def _checksum(chunks: Sequence[bytes | memoryview]) -> bytes:
    crc = 0
    for chunk in chunks:
        crc = zlib.crc32(chunk, crc)
    return CHECKSUM.pack(crc)


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(parsed := dict(pairs)) < len(pairs):
        raise ValueError("the header repeats a key")
    return parsed


def _refuse_constant(name: str) -> None:
    raise ValueError(f"the header holds {name}, which is not JSON")
