"""Replace a file whole or not at all."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Like open(path, "wb"), but the file changes only when the block ends without an exception."""
    try:
        old_mode = os.stat(path).st_mode
    except FileNotFoundError:
        old_mode = None
    try:
        # A rename would put a plain file in the place of a pipe or a device.
        is_special = old_mode is not None and not stat.S_ISREG(old_mode)
        with open(path, "wb") if is_special else _replacing(Path(path).resolve(), old_mode) as file:
            yield file
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the temporary name


@contextmanager
def _replacing(target: Path, old_mode: int | None) -> Iterator[BinaryIO]:
    if old_mode is not None and not os.access(target, os.W_OK):  # a rename ignores write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    # Not tempfile, whose files only their owner can read.
    temporary = target.with_name(f".boostcore-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if old_mode is not None:
                temporary.chmod(stat.S_IMODE(old_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
