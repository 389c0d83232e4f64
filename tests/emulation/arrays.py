"""`cupy.ndarray`, and the two ways in which a function of NumPy arrays becomes one of device arrays."""

import functools
import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import cuda, device, elements, memory

_CUDA = 2  # DLPack's kind of device


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool
    owndata: bool


class Capsule(NamedTuple):
    array: object


def _mapped(function, tree):
    if isinstance(tree, dict):
        return {key: _mapped(function, value) for key, value in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(_mapped(function, branch) for branch in tree)
    return function(tree)


def _leaves(tree):
    found = []
    _mapped(found.append, tree)
    return found


def _span(array):
    return range(*byte_bounds(array._window)) if array.size else range(0)


def _windows(tree):
    return _mapped(lambda leaf: leaf._window if isinstance(leaf, ndarray) else leaf, tree)


def _zeroed(leaf):
    return np.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, ndarray) else leaf


def _device_arrays(tree):
    """Those among some arguments, where a NumPy array is an error."""
    leaves = _leaves(tree)
    if any(isinstance(leaf, np.ndarray) for leaf in leaves):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    arrays = [leaf for leaf in leaves if isinstance(leaf, ndarray)]
    for array in arrays:
        if array.data.device_id != device.current.device_id:
            raise ValueError(f"the array is on device {array.data.device_id}, which is not the current device")
    return arrays


def _enqueue(name, run, reads, writes):
    device.count("array_functions")
    device.queue_of().enqueue(device.task(name, run, map(_span, reads), map(_span, writes)))


def _name(function):
    return getattr(function, "__name__", "an array function")


def compute(function, /, *arguments, **keywords):
    """Queue a function. A trial on arrays of zeros tells the type of its result, and raises what it must at once."""
    operands = _device_arrays((arguments, keywords))
    function = elements.flushing(function) if function in elements.FLUSHING else function
    with np.errstate(all="ignore"):
        trial = np.asarray(function(*_mapped(_zeroed, arguments), **_mapped(_zeroed, keywords)))
    result = ndarray(trial.shape, trial.dtype)
    target, arguments, keywords = _windows((result, arguments, keywords))
    _enqueue(_name(function), lambda: np.copyto(target, function(*arguments, **keywords), "no"), operands, [result])
    return result


def update(function, target, /, *arguments):
    """Queue a function that changes its first argument."""
    operands, windows = _device_arrays((target, arguments)), _windows((target, *arguments))
    _enqueue(_name(function), lambda: function(*windows), operands[1:], [target])


def compute_now(function, /, *arguments):
    """Where the data decide the shape of the result, CuPy waits for them."""
    operands = _device_arrays(arguments)
    _enqueue(_name(function), lambda: None, operands, [])
    device.synchronize_queue(device.queue_of())
    return _mapped(lambda answer: compute(lambda: answer), function(*_windows(arguments)))


def view(function, source, /, *arguments, **keywords):
    """The same memory, as a function of NumPy arrays rearranges it."""
    if not isinstance(source, ndarray):
        raise TypeError(f"expected a cupy.ndarray, not {type(source)}")

    def wrap(window):
        result = object.__new__(ndarray)
        offset = window.ctypes.data - source._window.ctypes.data if window.size else 0
        result.data, result.base = source.data + offset, source if source.base is None else source.base
        result._window = memory.window(result.data, window.shape, window.dtype, window.strides)
        return result

    return _mapped(wrap, function(source._window, *arguments, **keywords))


def _prepared(index):
    """Lists and NumPy arrays are copied to the device, and a mask becomes the indices that it holds."""
    parts = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, list | tuple | np.ndarray):
            part = asarray(part if np.size(part) else np.asarray(part, np.int32))
        if isinstance(part, ndarray) and part.dtype.kind == "b":
            raise NotImplementedError("a mask among other indices is not emulated")
        parts.append(part)
    return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)


def _is_mask(index):
    return isinstance(index, ndarray) and index.dtype.kind == "b"


def _is_advanced(index):
    return any(isinstance(part, ndarray) for part in index)


def scatter(combine, target, index, values):
    """`combine` is a ufunc, or None to assign."""
    index, values = _prepared(index.nonzero() if _is_mask(index) else index), asarray(values, target.dtype)
    np.broadcast_to(values._window, elements.take_at(target._window, _mapped(_zeroed, index)).shape)
    update(functools.partial(elements.scatter, combine), target, index, values)


class ufunc:
    def __init__(self, name):
        self.name, self._host = f"cupy_{name}", getattr(np, name)
        self._function = getattr(elements, name, self._host)

    def __call__(self, *operands, out=None):
        if any(isinstance(operand, list | tuple) or operand is None for operand in operands):
            raise TypeError("the operands of a ufunc are device arrays and scalars")
        result = compute(self._function, *operands)
        if out is None:
            return result
        np.copyto(np.empty(out.shape, out.dtype), np.zeros(result.shape, result.dtype))
        update(np.copyto, out, result)
        return out

    def at(self, a, indices, b=None):
        if self._host not in elements.ATOMIC_TYPES:
            raise NotImplementedError(f"`{self.name}.at` is not supported yet")
        if a.dtype.name not in elements.ATOMIC_TYPES[self._host]:
            raise TypeError(f"{self.name}.at does not support {a.dtype}")
        scatter(self._host, a, indices, b)


class ndarray:
    __array_priority__ = 100

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        shape, dtype = tuple(map(operator.index, shape if np.iterable(shape) else (shape,))), np.dtype(dtype)
        if min(shape, default=0) < 0:
            raise ValueError("Negative dimensions are not allowed")
        if dtype.kind not in "biufcV" or not dtype.isnative:
            raise ValueError(f"Unsupported dtype {dtype}")
        self.data = memory.alloc(math.prod(shape) * dtype.itemsize) if memptr is None else memptr
        self.base, self._window = None, memory.window(self.data, shape, dtype, strides)

    shape = property(lambda self: self._window.shape)
    dtype = property(lambda self: self._window.dtype)
    strides = property(lambda self: self._window.strides)
    ndim = property(lambda self: self._window.ndim)
    size = property(lambda self: self._window.size)
    itemsize = property(lambda self: self._window.itemsize)
    nbytes = property(lambda self: self._window.nbytes)
    device = property(lambda self: self.data.device)
    T = property(lambda self: self.transpose())
    real = property(lambda self: view(np.real, self))
    imag = property(lambda self: view(np.imag, self) if self.dtype.kind == "c" else compute(np.zeros_like, self))

    @property
    def flags(self):
        return Flags(self._window.flags.c_contiguous, self._window.flags.f_contiguous, self.base is None)

    # To and from the host

    def get(self, stream=None, order="C", out=None, blocking=True):
        if out is None and not self.size:
            return np.empty(self.shape, self.dtype)
        out = np.empty(self.shape, self.dtype, order) if out is None else out
        self._check_host_array(out)
        if not out.flags.forc:
            raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
        stream, source = stream or cuda.get_current_stream(), self if out.flags.c_contiguous else self.T
        with self.device, stream:
            source = source if source.flags.c_contiguous else source.copy()
            memory.download(out.ctypes.data, source.data.ptr, self.nbytes, stream._queue)
            if blocking:
                stream.synchronize()
        return out

    def set(self, arr, stream=None):
        self._check_host_array(arr)
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise RuntimeError("Cannot set to non-contiguous array")
        arr, stream = np.asarray(arr, order="CF"[not self.flags.c_contiguous]), stream or cuda.get_current_stream()
        with self.device:
            memory.upload(self.data.ptr, arr.ctypes.data, self.nbytes, stream._queue)

    def _check_host_array(self, array):
        if not isinstance(array, np.ndarray) or array.dtype != self.dtype:
            raise TypeError(f"expected a numpy.ndarray of {self.dtype}")
        if array.shape != self.shape:
            raise ValueError(f"Shape mismatch: {self.shape} and {array.shape}")

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __str__(self):
        return str(self.get())

    def __repr__(self):
        return f"<emulated {self.dtype}{list(self.shape)} at {self.data.ptr:#x}>"  # a traceback must run no work

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    # NumPy's functions call CuPy's when they are given a device array.

    def __array_ufunc__(self, function, method, *operands, **keywords):
        if method != "__call__" or not all(map(_is_operand, operands)):
            return NotImplemented
        (out,) = keywords.pop("out", (None,))
        return matmul(*operands) if function is np.matmul else ufunc(function.__name__)(*operands, out=out, **keywords)

    def __array_function__(self, function, types, arguments, keywords):
        from .routines import OFFERED

        if function.__name__ not in OFFERED or not all(issubclass(kind, ndarray | np.ndarray) for kind in types):
            return NotImplemented
        return OFFERED[function.__name__](*arguments, **keywords)

    # To other libraries

    @property
    def __cuda_array_interface__(self):
        return {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "stream": cuda.get_current_stream().ptr or cuda.LEGACY_STREAM,
            "version": 3,
            "strides": None if self.flags.c_contiguous else self.strides,
            "data": (self.data.ptr if self.size else 0, False),
        }

    def __dlpack_device__(self):
        return _CUDA, self.data.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if stream != -1:
            cuda.stream_at(stream or cuda.LEGACY_STREAM).wait_event(cuda.get_current_stream().record())
        return Capsule(self)

    # Views

    def __len__(self):
        return len(self._window)

    def __iter__(self):
        return (self[position] for position in range(len(self)))

    def view(self, dtype=None):
        return view(np.ndarray.view, self, dtype or self.dtype)

    def transpose(self, *axes):
        return view(np.ndarray.transpose, self, *axes)

    def swapaxes(self, axis1, axis2):
        return view(np.swapaxes, self, axis1, axis2)

    def squeeze(self, axis=None):
        return view(np.squeeze, self, axis)

    def diagonal(self, offset=0, axis1=0, axis2=1):
        return view(np.diagonal, self, offset, axis1, axis2)

    def reshape(self, *shape):
        is_view = np.may_share_memory(self._window.reshape(*shape), self._window) or not self.size
        return view(np.ndarray.reshape, self if is_view else self.copy(), *shape)

    def ravel(self):
        return self.reshape(-1)

    def __getitem__(self, index):
        index = _prepared(index.nonzero() if _is_mask(index) else index)
        return compute(elements.take_at, self, index) if _is_advanced(index) else view(operator.getitem, self, index)

    # Functions of the elements

    def __setitem__(self, index, value):
        if _is_mask(index) or _is_advanced(index := _prepared(index)):
            return scatter(None, self, index, value)
        target = self[index]
        if not isinstance(value, ndarray):
            return target.fill(value)
        np.broadcast_to(value._window, target.shape)
        update(elements.assign, target, value)

    def fill(self, value):
        value = value if isinstance(value, ndarray) else np.asarray(value, self.dtype)[()]
        if value.shape != ():
            raise ValueError("a non-scalar array cannot be used for fill")
        update(elements.assign, self, value)

    def copy(self, order="C"):
        if self.data.device_id == device.current.device_id:
            return self.astype(self.dtype, order)
        raise ValueError(f"the array is on device {self.data.device_id}, which is not the current device")

    def astype(self, dtype, order="K", *, copy=True):
        dtype = np.dtype(dtype)
        if not copy and dtype == self.dtype and (order == "K" or self._window.flags[order]):
            return self
        strides = np.empty_like(self._window, dtype, order).strides
        result = ndarray(self.shape, dtype, memory.alloc(self.size * dtype.itemsize), strides)
        update(elements.assign, result, self)
        return result

    def take(self, indices, axis=None):
        indices = indices if np.isscalar(indices) else asarray(indices)
        return compute(np.take, self, indices, axis, mode="wrap")

    def nonzero(self):
        return compute_now(np.nonzero, self)

    def sum(self, axis=None, dtype=None, *, keepdims=False):
        return compute(np.sum, self, axis, dtype, keepdims=keepdims)

    def prod(self, axis=None, dtype=None, *, keepdims=False):
        return compute(np.prod, self, axis, dtype, keepdims=keepdims)

    def mean(self, axis=None, dtype=None, *, keepdims=False):
        return compute(np.mean, self, axis, dtype, keepdims=keepdims)

    def max(self, axis=None, *, keepdims=False):
        return compute(np.max, self, axis, keepdims=keepdims)

    def min(self, axis=None, *, keepdims=False):
        return compute(np.min, self, axis, keepdims=keepdims)

    def all(self, axis=None, *, keepdims=False):
        return compute(np.all, self, axis, keepdims=keepdims)

    def any(self, axis=None, *, keepdims=False):
        return compute(np.any, self, axis, keepdims=keepdims)

    def argmax(self, axis=None):
        return compute(elements.position_of, np.argmax, self, axis)

    def argmin(self, axis=None):
        return compute(elements.position_of, np.argmin, self, axis)

    def cumsum(self, axis=None, dtype=None):
        return compute(np.cumsum, self, axis, dtype)

    def cumprod(self, axis=None, dtype=None):
        return compute(np.cumprod, self, axis, dtype)

    def __matmul__(self, other):
        return matmul(self, other) if _is_operand(other) else NotImplemented

    __hash__ = None


def _is_operand(x):
    return isinstance(x, ndarray | np.ndarray | np.generic | bool | int | float | complex)


def _operator(function, is_reflected=False, is_in_place=False):
    def method(self, *others):
        if not all(map(_is_operand, others)):
            return NotImplemented
        return function(*others, self) if is_reflected else function(self, *others, out=self if is_in_place else None)

    return method


def _add_operators():
    arithmetic = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"}
    arithmetic |= {"mod": "remainder", "pow": "power", "lshift": "left_shift", "rshift": "right_shift"}
    arithmetic |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
    others = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"}
    others |= {"ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
    for symbol, name in (arithmetic | others).items():
        setattr(ndarray, f"__{symbol}__", _operator(ufunc(name)))
    for symbol, name in arithmetic.items():
        setattr(ndarray, f"__r{symbol}__", _operator(ufunc(name), is_reflected=True))
        setattr(ndarray, f"__i{symbol}__", _operator(ufunc(name), is_in_place=True))


_add_operators()


def matmul(x, y, /):
    if device.queue_of().captured is not None:
        raise NotImplementedError("calling cuBLAS API during stream capture is currently unsupported")
    return compute(elements.matmul, x, y)


def _imported(foreign):
    """An array of another library. Version 3 of the interface has the consumer wait for the stream that it names."""
    interface = foreign.__cuda_array_interface__
    address, shape, dtype = interface["data"][0], interface["shape"], np.dtype(interface["typestr"])
    if interface.get("stream") is not None:
        cuda.stream_at(interface["stream"]).synchronize()
    return ndarray(shape, dtype, memory.borrowed(address, foreign) if address else None, interface.get("strides"))


def asarray(a, dtype=None, order=None, *, blocking=False):
    if hasattr(a, "__cuda_array_interface__"):
        a = a if isinstance(a, ndarray) else _imported(a)
        _device_arrays(a)
        return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)
    host = np.asarray(a, dtype)
    host = host.astype(host.dtype.newbyteorder("="), copy=False) if not host.dtype.isnative else host
    if order == "F" or (order != "C" and host.flags.fnc):
        return asarray(host.T, order="C", blocking=blocking).T
    host, result, queue = np.asarray(host, order="C"), ndarray(host.shape, host.dtype), device.queue_of()
    if not host.ndim:
        result.fill(host)
        return result
    memory.upload(result.data.ptr, host.ctypes.data, host.nbytes, queue, keep_alive=host)
    if blocking:
        device.synchronize_queue(queue)
    return result
