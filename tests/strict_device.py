"""A stand-in for CuPy that computes with NumPy. Like CuPy, it refuses to mix host and device arrays silently, and
its memory runs out. It also counts kernel launches, the host's waits for the device, and what crosses between the two.
"""

import sys
import threading
import weakref
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

# CuPy reads values on the host inside these, to check them or to size the result.
HIDDEN_SYNCS = {"bincount": 2, "flatnonzero": 1, "nonzero": 1, "unique": 1}
NO_KERNEL = {"empty", "empty_like"}


def install(monkeypatch, capacity):
    """Make `import cupy` give a device with this many bytes of memory, and return it."""
    cupy = StrictCupy(capacity)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "cupyx", SimpleNamespace(errstate=cupy.errstate))
    monkeypatch.setitem(sys.modules, "cupyx.scipy.special", SimpleNamespace(ndtri=on_device(special.ndtri)))
    return cupy


def unwrap(value):
    if isinstance(value, DeviceArray):
        return value.data
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("A host array was mixed with device arrays.")
    return type(value)(map(unwrap, value)) if isinstance(value, tuple | list) else value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    return tuple(map(wrap, value)) if isinstance(value, tuple) else value


def on_device(function):
    """Each call counts as one launch, unless it only makes a view. CuPy needs several for some, such as sorting."""
    name = getattr(function, "__name__", "")

    def call(*args, **kwargs):
        args, cupy = unwrap(args), sys.modules["cupy"]
        result = function(*args, **{k: unwrap(v) for k, v in kwargs.items()})
        source = getattr(function, "__self__", args[0] if args else None)
        are_arrays = isinstance(source, np.ndarray) and isinstance(result, np.ndarray)
        is_view = are_arrays and "out" not in kwargs and np.may_share_memory(result, source)
        cupy.launches += not is_view and name not in NO_KERNEL
        cupy.syncs += HIDDEN_SYNCS.get(name, 0)
        cupy.threads.add(threading.get_ident())
        return wrap(result)

    return call


def masks(index):
    """A mask is turned into positions, whose number the host must wait for."""
    parts = index if isinstance(index, tuple) else (index,)
    return sum(isinstance(part, DeviceArray) and part.dtype == bool for part in parts)


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, data):
        self.data, self.cupy = data, sys.modules["cupy"]
        self.cupy.allocate(data if data.base is None else data.base)

    def get(self):
        self.cupy.downloads.append(self.data.shape)
        self.cupy.syncs += 1
        self.cupy.threads.add(threading.get_ident())
        return self.data.copy()

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __bool__(self):
        raise TypeError("A device value was read on the host.")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return on_device(getattr(ufunc, method))(*args, **kwargs)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        member = getattr(self.data, name)
        return on_device(member) if callable(member) else wrap(member)

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        self.cupy.syncs += masks(index)
        return on_device(self.data.__getitem__)(index)

    def __setitem__(self, index, value):
        self.cupy.syncs += masks(index)
        on_device(self.data.__setitem__)(index, value)


class StrictCupy(ModuleType):
    """`uploads` and `downloads` list the shapes of the arrays that were copied, and `threads` who used the device.

    A `limit` above 0 is that of the memory pool.
    """

    ndarray = DeviceArray

    def __init__(self, capacity):
        super().__init__("cupy")
        self.capacity, self.used, self.held, self.uploads, self.downloads = capacity, 0, set(), [], []
        self.limit, self.launches, self.syncs, self.threads, self.linalg_errors = 0, 0, 0, set(), "ignore"
        self.cuda = SimpleNamespace(
            is_available=lambda: True, Device=lambda: SimpleNamespace(mem_info=(capacity - self.used, capacity))
        )
        self.add = SimpleNamespace(at=on_device(np.add.at))
        self.linalg = SimpleNamespace(
            cholesky=on_device(self.cholesky),
            **{name: on_device(getattr(np.linalg, name)) for name in ("eigh", "inv", "solve")},
        )

    def get_default_memory_pool(self):
        return SimpleNamespace(
            free_bytes=lambda: 0,
            used_bytes=lambda: self.used,
            get_limit=lambda: self.limit,
            set_limit=lambda size: setattr(self, "limit", size),
        )

    @contextmanager
    def errstate(self, *, linalg):
        before, self.linalg_errors = self.linalg_errors, linalg
        try:
            yield
        finally:
            self.linalg_errors = before

    def cholesky(self, matrix):
        """CuPy reports a failure only when it is asked to."""
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            if self.linalg_errors == "raise":
                raise
            return matrix.copy()

    def allocate(self, array):
        if array.nbytes > 1000 and id(array) not in self.held:
            if self.used + array.nbytes > (self.limit or self.capacity):
                raise MemoryError(f"Out of device memory for an array of shape {array.shape}.")
            self.held.add(id(array))
            self.used += array.nbytes
            weakref.finalize(array, self.release, id(array), array.nbytes)

    def release(self, key, size):
        self.held.remove(key)
        self.used -= size

    def asarray(self, value, dtype=None):
        if isinstance(value, DeviceArray):
            return DeviceArray(np.asarray(value.data, dtype=dtype))
        self.uploads.append(np.shape(value))
        return DeviceArray(np.array(value, dtype=dtype))

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return on_device(getattr(np, name))
