"""A stand-in for CuPy that computes with NumPy and, like CuPy, refuses to mix host and device arrays silently."""

from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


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
        self.data = data

    def get(self):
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
    def __init__(self, free_bytes=1 << 30):
        super().__init__("cupy")
        self.cuda = SimpleNamespace(is_available=lambda: True, Device=lambda: SimpleNamespace(mem_info=(free_bytes, 0)))

    def asarray(self, value, dtype=None):
        return DeviceArray(np.array(value.data if isinstance(value, DeviceArray) else value, dtype=dtype))

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return on_device(getattr(np, name))
