"""The functions of the `cupy` module, each with no more parameters than CuPy's."""

import numpy as np

from . import cuda, elements
from .arrays import asarray, compute, compute_now, matmul, ndarray, ufunc, view

_TYPES = """bool_ dtype finfo float16 float32 float64 iinfo int8 int16 int32 int64 intp promote_types uint8 uint16
    uint32 uint64"""
_UFUNCS = """abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or bitwise_xor
    ceil conjugate copysign cos cosh divide equal exp expm1 floor floor_divide fmax fmin fmod greater greater_equal
    invert isfinite isinf isnan left_shift less less_equal log log10 log1p log2 logaddexp logical_and logical_not
    logical_or logical_xor maximum minimum multiply negative not_equal power reciprocal remainder right_shift rint
    sign signbit sin sinh sqrt square subtract tan tanh trunc"""

OFFERED = {"asarray": asarray, "matmul": matmul, "ufunc": ufunc}
OFFERED |= {name: getattr(np, name) for name in _TYPES.split()} | {name: ufunc(name) for name in _UFUNCS.split()}


def offer(function):
    OFFERED[function.__name__] = function
    return function


def _only_arrays(*arrays):
    """CuPy takes no list or number for an array."""
    if not all(isinstance(array, ndarray) for array in arrays):
        raise TypeError(f"expected cupy.ndarray, not {[type(array) for array in arrays]}")
    return arrays


# Memory, and other libraries


@offer
def from_dlpack(array):
    if array.__dlpack_device__() != (2, cuda.Device().id):
        raise BufferError(f"the array is on {array.__dlpack_device__()}, which is not the current device")
    return array.__dlpack__(stream=cuda.get_current_stream().ptr or cuda.LEGACY_STREAM).array.view()


@offer
def ascontiguousarray(a, dtype=None):
    """As in NumPy, the result has at least one axis."""
    return asarray(atleast_1d(a), dtype, "C")


@offer
def may_share_memory(a, b):
    return np.may_share_memory(*(array._window for array in _only_arrays(a, b)))


# Creation


@offer
def empty(shape, dtype=float):
    return ndarray(shape, dtype)


@offer
def full(shape, fill_value, dtype=None):
    fill_value = fill_value if isinstance(fill_value, ndarray) else np.asarray(fill_value)
    result = ndarray(shape, fill_value.dtype if dtype is None else dtype)
    result[...] = fill_value
    return result


@offer
def zeros(shape, dtype=float):
    return full(shape, 0, dtype)


@offer
def ones(shape, dtype=float):
    return full(shape, 1, dtype)


@offer
def full_like(a, fill_value, dtype=None):
    return full(a.shape, fill_value, a.dtype if dtype is None else dtype)


@offer
def arange(start, stop=None, step=1, dtype=None):
    return compute(np.arange, start, stop, step, dtype=dtype)


@offer
def linspace(start, stop, num=50):
    return compute(np.linspace, start, stop, num)


@offer
def eye(N, M=None, k=0, dtype=float):
    return compute(np.eye, N, M, k, dtype)


@offer
def indices(dimensions, dtype=int):
    return compute(np.indices, dimensions, dtype)


@offer
def diag(v, k=0):
    return compute(np.diag, asarray(v), k)


@offer
def tril(m, k=0):
    return where(compute(np.tri, *m.shape[-2:], k=k, dtype=bool), asarray(m), m.dtype.type(0))


@offer
def triu(m, k=0):
    return where(compute(np.tri, *m.shape[-2:], k=k - 1, dtype=bool), m.dtype.type(0), asarray(m))


@offer
def meshgrid(*xi, indexing="xy"):
    if any(x.ndim != 1 for x in _only_arrays(*xi)):
        raise ValueError("input has to be 1d")
    return tuple(compute(lambda *xs, n=n: np.meshgrid(*xs, indexing=indexing)[n], *xi) for n in range(len(xi)))


# Views


@offer
def ix_(*args):
    return tuple(asarray(line).reshape([-1 if m == n else 1 for m in range(len(args))]) for n, line in enumerate(args))


@offer
def atleast_1d(array, /):
    return array if _only_arrays(array)[0].ndim else array.reshape(1)


@offer
def broadcast_to(array, shape):
    return view(np.broadcast_to, array, shape)


@offer
def broadcast_arrays(*args):
    return tuple(broadcast_to(array, np.broadcast_shapes(*(other.shape for other in args))) for array in args)


@offer
def expand_dims(a, axis):
    return view(np.expand_dims, a, axis)


@offer
def moveaxis(a, source, destination):
    return view(np.moveaxis, a, source, destination)


@offer
def flip(a, axis=None):
    if isinstance(axis, list):
        raise TypeError("axes are an integer or a tuple")
    return view(np.flip, a, axis) if a.ndim else a.view()


@offer
def split(ary, indices_or_sections, axis=0):
    return view(np.split, ary, indices_or_sections, axis)


def as_strided(x, shape=None, strides=None):
    return ndarray(x.shape if shape is None else shape, x.dtype, x.data, x.strides if strides is None else strides)


# Rearrangement


@offer
def concatenate(tup, axis=0):
    return compute(np.concatenate, _only_arrays(*tup), axis)


@offer
def stack(tup, axis=0):
    return compute(np.stack, _only_arrays(*tup), axis)


@offer
def tile(A, reps):
    return compute(np.tile, *_only_arrays(A), reps)


@offer
def repeat(a, repeats, axis=None):
    return (compute_now if np.iterable(repeats) else compute)(np.repeat, *_only_arrays(a), repeats, axis)


@offer
def roll(a, shift, axis=None):
    return compute(np.roll, *_only_arrays(a), shift, axis)


@offer
def pad(array, pad_width, mode="constant", **kwargs):
    if np.all(kwargs.get("constant_values", 1) == 0):  # CuPy's shortcut for zeros forgets their sign
        kwargs["constant_values"] = 0
    return compute(np.pad, *_only_arrays(array), pad_width, mode, **kwargs)


@offer
def take_along_axis(a, indices, axis):
    def wrapping(a, indices):
        return np.take_along_axis(a, indices % max(a.shape[axis], 1), axis)

    return compute(wrapping, *_only_arrays(a, indices))


# Functions of the elements


@offer
def where(condition, x, y):
    return compute(elements.where, *_only_arrays(condition), x, y)


@offer
def clip(a, a_min, a_max):
    return compute(elements.clip, *_only_arrays(a), a_min, a_max)


@offer
def nan_to_num(x, *, nan=0.0, posinf=None, neginf=None):
    return compute(np.nan_to_num, x, nan=nan, posinf=posinf, neginf=neginf)


@offer
def isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    return compute(np.isclose, asarray(a), asarray(b), rtol, atol, equal_nan)


@offer
def array_equal(a1, a2):
    return compute(np.array_equal, *_only_arrays(a1, a2))


@offer
def cumsum(a, axis=None, dtype=None):
    return _only_arrays(a)[0].cumsum(axis, dtype)


@offer
def cumprod(a, axis=None, dtype=None):
    return _only_arrays(a)[0].cumprod(axis, dtype)


@offer
def kron(a, b):
    return compute(np.kron, *_only_arrays(a, b))


@offer
def einsum(equation, /, *operands, optimize=False):
    return compute(np.einsum, equation, *map(asarray, operands), optimize=optimize)


# Searching and sorting


@offer
def nonzero(a):
    return _only_arrays(a)[0].nonzero()


@offer
def argwhere(a):
    return compute_now(np.argwhere, *_only_arrays(a))


@offer
def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return compute(elements.argsort, atleast_1d(a), axis)


@offer
def searchsorted(a, v, side="left"):
    return compute(np.searchsorted, *_only_arrays(a), v, side)


# Fourier transforms


def _transform(function):
    def transform(a, n=None, axis=-1, norm=None):
        if not a.size:
            raise ValueError("cuFFT has no plan for an empty array")
        return compute(function, *_only_arrays(a), n, axis, norm)

    return transform


TRANSFORMS = {name: _transform(getattr(np.fft, name)) for name in ("fft", "ifft", "rfft")}
TRANSFORMS["irfft"] = _transform(elements.irfft)
