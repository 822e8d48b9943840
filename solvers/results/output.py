"""Writing a file without ever losing the one that was there."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

# These name descriptors that are already open, such as a shell's `>> log`, and not files.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` when the block ends, or not at all if it raises.

    A symbolic link is followed, and the old file's mode is kept. A device or a FIFO cannot be
    replaced, so it is written to directly.

    Parameters
    ----------
    path : str or path-like
        Where the file is to appear. Errors from the system name this path.
    """
    name = os.fspath(path)
    try:
        old = os.stat(name)
    except FileNotFoundError:
        old = None
    is_special = old is not None and not stat.S_ISREG(old.st_mode)
    if is_special or name.startswith(_DESCRIPTORS) or not os.path.basename(name):
        with open(name, "ab") as stream:  # the system itself refuses a directory
            yield stream
        return
    if old is not None and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)

    target = os.path.realpath(name)
    draft = os.path.join(os.path.dirname(target), f".dualgap-{uuid.uuid4().hex}")
    try:
        with open(draft, "xb") as file:
            if old is not None:
                _copy_access(old, draft)
            yield file
            with suppress(ValueError):  # a text wrapper may have closed the file already
                file.flush()
        with open(draft, "ab") as written:
            os.fsync(written.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, draft):
            raise
        raise type(error)(error.errno, error.strerror, name) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _copy_access(old: os.stat_result, draft: str) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    os.chmod(draft, stat.S_IMODE(old.st_mode))
