"""Refusing work that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from pathlib import Path

import psutil

_ALWAYS_AVAILABLE = 1 << 24
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def require_memory(n_bytes: float, job: str) -> None:
    """Raise a MemoryError with the estimate if `job` needs more than the machine, cgroup or `ulimit -v` leaves."""
    if n_bytes <= _ALWAYS_AVAILABLE:
        return
    available = max(0, min(_headrooms()))
    if n_bytes > available:
        raise MemoryError(
            f"{job[:1].upper()}{job[1:]} needs about {_size(n_bytes)} of memory, but only {_size(available)} is "
            "available. Use fewer rows or columns, or a machine with more memory."
        )


def _headrooms() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    yield psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield limit - used.vms
    # A cgroup's own usage counts the file cache, which is given back on demand, so count this process instead.
    for limit in _cgroup_limits():
        yield limit - used.rss


def _cgroup_limits() -> Iterator[int]:
    """The caps on this process's cgroup and on those above it, under either version of cgroups."""
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            cap = _CGROUP_ROOT / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
            if cap.exists() and (text := cap.read_text().strip()).isdigit():
                yield int(text)


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"
