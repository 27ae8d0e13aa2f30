"""Hidden folders in which files are written until they are complete, and clearing those of killed runs."""

import os
import re
import shutil
import socket
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"\.expx-(?:(?P<machine>[0-9a-f]{8})-)?[a-z0-9_]{8}")
_DAY = 86_400


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`, so that renames stay on one file system. A failure leaves nothing new."""
    created = [ancestor for ancestor in (folder, *folder.parents) if not ancestor.exists()]
    try:
        with ExitStack() as held:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                _clear_leftovers(folder)
                staging = _new_locked_folder(folder, held)
            except OSError as error:
                raise type(error)(f"Cannot write into the folder {folder}: {error.strerror}.") from error
            yield staging
    except BaseException:
        for ancestor in created:
            with suppress(OSError):  # It holds something else, or could not be made.
                ancestor.rmdir()
        raise


def _machine() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"


def _new_locked_folder(folder: Path, held: ExitStack) -> Path:
    while True:
        staging = Path(tempfile.mkdtemp(prefix=f".expx-{_machine()}-", dir=folder))
        held.enter_context(_lock(staging, wait=True))
        if staging.exists():  # Another run may have cleared it in the moment before it was locked.
            held.callback(shutil.rmtree, staging, ignore_errors=True)
            return staging


@contextmanager
def _lock(folder: Path, *, wait: bool) -> Iterator[bool]:
    """Give whether the folder could be locked. The system frees a lock however its process ends."""
    with ExitStack() as opened:
        is_locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                opened.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_locked = True
        yield is_locked


def _clear_leftovers(folder: Path) -> None:
    for path in folder.glob(".expx-*"):
        if name := _NAME.fullmatch(path.name):
            with _lock(path, wait=False) as is_free, suppress(OSError):
                if is_free and _is_abandoned(path, name["machine"]):
                    shutil.rmtree(path)


def _is_abandoned(path: Path, machine: str | None) -> bool:
    """A free lock settles it for this machine's runs. Another machine's locks may not show, and 0.1 took none."""
    if machine == _machine():
        return True
    is_ours = machine is not None or not any(path.iterdir()) or (path / "model.npz").exists()
    return is_ours and time.time() - path.stat().st_mtime > _DAY
