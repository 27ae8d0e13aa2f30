"""Writing files so that a failure or Ctrl-C leaves earlier results whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphs._files.staging import staging_folder

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """Give a temporary path with the same file name, and rename it to `path` if the block succeeds."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write the file {path}: a folder has that name.")
    if target.exists() and not target.is_file():
        yield target  # a pipe or a device such as /dev/stdout must be written to, not replaced
        return
    resolved = target.resolve()
    with staging_folder(resolved.parent) as staging:
        yield staging / target.name
        _move(staging / target.name, resolved)


@contextmanager
def atomic_folder(path: FilePath) -> Iterator[Path]:
    """Give a staging folder, and move its files into `path` if the block succeeds. Other files there are kept."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"Cannot write into the folder {path}: a file has that name.")
    with staging_folder(target) as staging:
        yield staging
        moves = {file: target / file.relative_to(staging) for file in sorted(staging.rglob("*")) if file.is_file()}
        for destination in moves.values():
            if destination.is_dir():
                raise IsADirectoryError(f"Cannot write the file {destination}: a folder has that name.")
            destination.parent.mkdir(parents=True, exist_ok=True)
        for file, destination in moves.items():
            _move(file, destination)


def _move(file: Path, destination: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    if destination.exists():
        shutil.copymode(destination, file)
    file.replace(destination)
