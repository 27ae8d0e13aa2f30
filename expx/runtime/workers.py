"""One ordered map over threads or a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, TypeVar

from joblib import effective_n_jobs
from tqdm import tqdm

from expx.runtime.blas import single_threaded_blas
from expx.runtime.cluster import Cluster

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

PROGRESS_DELAY_SECONDS = 2.0


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Threads that outlive a map, because starting one takes longer than many tasks do."""
    return ThreadPoolExecutor(count, "expx")


if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on `n_jobs` threads (None or -1: every core), or on a Dask client if one is given."""

    n_jobs: int | None = None
    client: Any = None

    @cached_property
    def threads(self) -> int:
        """The number of local threads."""
        return int(effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs))

    def local(self) -> Workers:
        """The same threads without the cluster, for tasks that write into shared memory."""
        return Workers(self.n_jobs)

    def blocks(self, count: int, largest: int = 64) -> list[range]:
        """Cut range(count) into even blocks of at most `largest`: for each thread equally many, and a few."""
        number = min(count, self.threads * max(2, -(-count // (max(largest, 1) * self.threads))))
        return [range(*ends) for ends in pairwise(count * k // max(number, 1) for k in range(number + 1))]

    def map(
        self, task: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], label: str | None = None
    ) -> list[Result]:
        """Return [task(shared, item) for item in items]; a labelled map shows progress once it proves long."""
        return list(self.stream(task, shared, items, label))

    def stream(
        self, task: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item], label: str | None = None
    ) -> Iterator[Result]:
        """As `map`, but yield each result, in order, as soon as it is ready."""
        run = self._on_threads if self.client is None else self._cluster.stream
        results: Iterator[Result] = run(task, shared, items)
        if label is None:
            return results
        return iter(tqdm(results, label, len(items), leave=False, delay=PROGRESS_DELAY_SECONDS, disable=None))

    def _on_threads(self, task: Callable[..., Result], shared: Any, items: Sequence[Any]) -> Iterator[Result]:
        """The calling thread works too, on tasks that it takes back from the helpers' queue.

        So it never waits for a helper to wake, and a map within a map cannot deadlock.
        """
        with single_threaded_blas():
            if self.threads == 1 or len(items) <= 1:
                yield from (task(shared, item) for item in items)
                return
            queued = {at: _helpers(self.threads - 1).submit(task, shared, items[at]) for at in range(1, len(items))}
            try:
                own, unclaimed = {0: task(shared, items[0])}, iter(list(queued))
                for at in range(len(items)):
                    while at not in own and not queued[at].done() and (next_at := next(unclaimed, 0)):
                        if next_at >= at and queued[next_at].cancel():
                            own[next_at] = task(shared, items[next_at])
                    yield own.pop(at) if at in own else queued.pop(at).result()
            finally:  # Not waiting for the running tasks keeps Ctrl-C prompt.
                for future in queued.values():
                    future.cancel()

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self.client)
