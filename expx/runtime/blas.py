"""Holding BLAS to one thread while ours run."""

from contextlib import AbstractContextManager
from functools import cached_property
from threading import Lock

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that the controller sees it)
from threadpoolctl import ThreadpoolController


class _SingleThreadedBlas:
    """A context in which BLAS keeps to one thread, so that it does not compete with ours.

    The limit is global to the process, so overlapping users share it and the last one out lifts it.
    """

    def __init__(self) -> None:
        self.lock, self.users = Lock(), 0

    @cached_property
    def pools(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self._release()
                self.limit = self.pools.limit(limits=1, user_api="blas")
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self._release()
                self.limit.restore_original_limits()
                self._release()

    def _release(self) -> None:
        """From version 3.8, threadpoolctl ignores all threads but the one that last held a limit, until told not to."""
        for library in self.pools.lib_controllers:
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread(force=True)


_BLAS = _SingleThreadedBlas()


def single_threaded_blas() -> AbstractContextManager[None]:
    """Hold BLAS to one thread within a `with` block."""
    return _BLAS
