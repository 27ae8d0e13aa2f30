"""The parallel map on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from typing import Any, TypeVar

from expx.workers import single_threaded_blas

Result = TypeVar("Result")


class _Parcel:
    """Hides its contents from Dask, which would otherwise walk through tuples and dataclasses looking for tasks."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _run(task: _Parcel, shared: _Parcel, item: _Parcel) -> _Parcel:
    with single_threaded_blas():
        return _Parcel(task.contents(shared.contents, item.contents))


def map_on_cluster(client: Any, task: Callable[..., Result], shared: Any, items: Sequence[Any]) -> Iterator[Result]:
    """Yield task(shared, item) in order. `client` is a Dask client, or the address of a scheduler."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A cluster needs Dask: install this package's 'dask' extra.") from error

    with ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(Client(client, set_as_default=False))
        # Sent once, as a task and not by scattering: the scheduler can then restore it if its worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            data = client.submit(copy, _Parcel(shared), pure=False)
        futures = [client.submit(_run, _Parcel(task), data, _Parcel(item), pure=False) for item in items]
        stack.callback(client.cancel, [data, *futures])
        for future in futures:
            yield future.result().contents
