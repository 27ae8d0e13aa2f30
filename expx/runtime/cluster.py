"""The parallel map on a Dask cluster."""

import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, TypeVar

from expx.runtime.blas import single_threaded_blas

Result = TypeVar("Result")


class _Parcel:
    """Hides its contents from Dask, which would otherwise walk through tuples and dataclasses looking for tasks."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _run(task: _Parcel, shared: _Parcel, item: _Parcel) -> _Parcel:
    with single_threaded_blas():
        return _Parcel(task.contents(shared.contents, item.contents))


class Cluster:
    """A Dask client, or a connection to a scheduler's address, that sends each shared object only once."""

    def __init__(self, client: Any) -> None:
        if isinstance(client, str):
            try:
                from distributed import Client
            except ImportError as error:
                raise ImportError("A cluster needs Dask: install this package's 'dask' extra.") from error
            client = Client(client, set_as_default=False)
            weakref.finalize(self, client.close)
        self.client = client
        self.sent: dict[int, tuple[Any, Any]] = {}  # Holding the object keeps its id from being reused.

    def stream(self, task: Callable[..., Result], shared: Any, items: Sequence[Any]) -> Iterator[Result]:
        """Yield task(shared, item) in order."""
        if id(shared) not in self.sent:
            # As a task and not by scattering, so that the scheduler can restore it if its worker dies.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self.sent[id(shared)] = shared, self.client.submit(copy, _Parcel(shared), pure=False)
        data = self.sent[id(shared)][1]
        futures = [self.client.submit(_run, _Parcel(task), data, _Parcel(item), pure=False) for item in items]
        for future in futures:
            yield future.result().contents
