"""A stand-in for CuPy that computes with NumPy. Like CuPy, it refuses to mix host and device arrays silently, and
its memory runs out. It also keeps count of what crosses between the two.
"""

import sys
import weakref
from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special


def install(monkeypatch, capacity):
    """Make `import cupy` give a device with this many bytes of memory, and return it."""
    cupy = StrictCupy(capacity)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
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
    return lambda *args, **kwargs: wrap(function(*unwrap(args), **{k: unwrap(v) for k, v in kwargs.items()}))


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, data):
        self.data, self.cupy = data, sys.modules["cupy"]
        self.cupy.allocate(data if data.base is None else data.base)

    def get(self):
        self.cupy.downloads.append(self.data.shape)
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
        return wrap(self.data[unwrap(index)])

    def __setitem__(self, index, value):
        self.data[unwrap(index)] = unwrap(value)


class StrictCupy(ModuleType):
    """`uploads` and `downloads` list the shapes of the arrays that were copied."""

    def __init__(self, capacity):
        super().__init__("cupy")
        self.capacity, self.used, self.held, self.uploads, self.downloads = capacity, 0, set(), [], []
        self.cuda = SimpleNamespace(
            is_available=lambda: True, Device=lambda: SimpleNamespace(mem_info=(capacity - self.used, capacity))
        )
        self.linalg = SimpleNamespace(
            **{name: on_device(getattr(np.linalg, name)) for name in ("eigh", "eigvalsh", "inv", "solve")}
        )

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def allocate(self, array):
        if array.nbytes > 1000 and id(array) not in self.held:
            if self.used + array.nbytes > self.capacity:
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
