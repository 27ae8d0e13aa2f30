"""Saved models: one .npz file of plain arrays and a JSON header. Nothing is pickled, so loading runs no code."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from expx.data.messages import listing
from graphs._files.atomic import FilePath, atomic_path

_HEADER = "__header__"
# These are reported to the user and never computed with. Not every way to select a graph has them all.
_MAY_BE_UNKNOWN = re.compile(r"(curve|nodes)\..*|edges\.(?!weight$).*")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, OSError, RuntimeError)


def save_archive(
    path: FilePath, *, kind: str, version: int, meta: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write `meta` and `arrays` atomically, to exactly `path`."""
    header = json.dumps({"kind": kind, "version": version, "meta": meta}, default=_plain)
    members = {**arrays, _HEADER: np.frombuffer(header.encode(), dtype=np.uint8)}
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in members.items():
            # The default date of a ZipInfo is fixed, so the same model always gives the same bytes.
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def load_archive(path: FilePath, *, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The `meta` and `arrays` of an archive of this `kind` whose format is no newer than `version`."""
    with _opened(path) as archive:
        found_kind, found_version, meta = _header(archive)
    if found_kind != kind:
        raise ValueError(f"{path} holds a model of kind {found_kind!r}, not {kind!r}. Load it with {found_kind}.load.")
    if found_version > version:
        raise ValueError(
            f"{path} was saved by a newer version of expxorcist (format {found_version}; this one reads up to "
            f"{version}). Upgrade expxorcist to load it."
        )
    with _opened(path) as archive:
        arrays = {name: archive[name] for name in archive if name != _HEADER}
    if spoiled := [name for name, array in arrays.items() if _is_spoiled(name, array)]:
        raise ValueError(f"{path} is damaged: there is NaN in its arrays {listing(spoiled, limit=5)}. Fit it again.")
    return meta, arrays


def _is_spoiled(name: str, array: np.ndarray) -> bool:
    if array.dtype.kind != "f" or _MAY_BE_UNKNOWN.fullmatch(name):
        return False
    if name == "model.margins" and array.ndim == 2 and array.shape[1] > 1:
        array = array[array[:, 1] != 0]  # An empty column has no centre, and a scale of 0.
    return bool(np.isnan(array).any())


def archive_kind(path: FilePath) -> str:
    """Which package saved an archive: "expx" or "red"."""
    with _opened(path) as archive:
        return _header(archive)[0]


@contextmanager
def _opened(path: FilePath) -> Iterator[Mapping[str, np.ndarray]]:
    with Path(path).expanduser().open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a model saved by expxorcist.") from error


def _header(archive: Mapping[str, np.ndarray]) -> tuple[str, int, dict[str, Any]]:
    header = json.loads(bytes(archive[_HEADER]))
    return str(header["kind"]), int(header["version"]), dict(header["meta"])


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be saved in a model file.")
