"""Replacing a file in one step, so that no reader or crash sees half of it."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

if sys.platform != "win32":
    import fcntl


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a hidden draft beside `path`, which takes its place, owner and permissions.

    The drafts that killed processes left for the same path are deleted, since they may hold
    samples that have been removed since.
    """
    target = Path(path).resolve()
    earlier = _status(target, path)
    prefix = f".nearhull-{blake2b(os.fsencode(target.name), digest_size=8).hexdigest()}-"
    for leftover in target.parent.glob(f"{prefix}*.tmp"):
        _delete_if_abandoned(leftover)
    draft = target.with_name(f"{prefix}{uuid4().hex}.tmp")
    # Whoever opens a draft can read all that is written later, so it starts private.
    mode = 0o666 if earlier is None else 0o600 & earlier.st_mode
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            _lock(file)
            if earlier is not None:
                _inherit(draft, target, earlier)
            yield file
            file.flush()
            os.fsync(file.fileno())
            # Windows renames no open file. Elsewhere the lock is held until the draft is gone.
            if sys.platform == "win32":
                file.close()
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _status(target: Path, path: str | os.PathLike[str]) -> os.stat_result | None:
    """The status of the file that is to be replaced, if there is one."""
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    if not target.exists():
        return None
    status = target.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"cannot save to {path}: it exists, and is not a regular file")
    return status


def _inherit(draft: Path, target: Path, earlier: os.stat_result) -> None:
    own = draft.stat()
    if sys.platform != "win32" and (own.st_uid, own.st_gid) != (earlier.st_uid, earlier.st_gid):
        try:
            os.chown(draft, earlier.st_uid, earlier.st_gid)
        except PermissionError as error:
            raise PermissionError(
                f"cannot replace {target} and keep its owner and group. "
                "Save under another name, or delete that file first"
            ) from error
    # On Linux this copies the access control list too.
    shutil.copystat(target, draft)


def _lock(file: BinaryIO) -> bool:
    """Mark a draft as in use until it is closed, and say whether it was free."""
    if sys.platform != "win32":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Any other error means that the file system has no locks.
            return not isinstance(error, BlockingIOError)
    return True


def _delete_if_abandoned(draft: Path) -> None:
    # Another save may finish meanwhile, and Windows refuses to delete a draft that is open.
    with suppress(FileNotFoundError, PermissionError):
        # An empty draft holds nothing, and its writer may be about to lock it.
        if draft.stat().st_size > 0:
            with open(draft, "rb") as file:
                is_abandoned = _lock(file)
            if is_abandoned:
                draft.unlink()
