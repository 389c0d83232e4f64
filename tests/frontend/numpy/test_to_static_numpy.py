"""Traced NumPy code gives NumPy's values and element types."""

import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from support import random

TABLE = random(5, 3, dtype=np.float64)

# x and y are float32 [3, 4], v is float32 [4], t is float32 [2, 3, 4], i is int32 [3, 4], and k is int64 [3].
EXPRESSIONS = """
x + 1; 2.5 * i; i / 2; x + i; x * np.float64(2); i // 3; -7 % (i + 9); i ** 2; abs(x) ** 0.5; 2 ** x; x ** y.round(); -x
+x; -i; ~i; ~(x > 0); (x > 0) + (y > 0); (x > 0) * 2; (x > 0) & (y < 0) | (i == 1); i ^ 5; i << 2; i >> 1; divmod(i, 3)
i < 2**40; i.astype(np.uint8) > -1; i.astype(np.uint8) + i.astype(np.int8); -i.astype(np.uint8); x + [1, 2, 3, 4]
TABLE @ x; x @ v; v @ v; x @ y.T; t @ v; t @ t.mT; i @ i.T; x + True; np.float32(2) - x; np.exp(i)
np.exp(i.astype(np.int8)); np.add(i, i, dtype=np.float32); np.reciprocal(i + 9); np.floor(i); np.abs(x > 0)
np.divmod(x, y); np.float_power(i, 2); np.logical_and(i, x); np.hypot(x, y); np.logaddexp(x, y); np.arctan2(x, i)
np.where(x > 0, x, 0); np.where(i, 1, 2.0); np.where(x > 0, i, x); np.where(x > 0); np.select([x > 1, x > 0], [x, y], 3)
x.clip(-1, 1); np.clip(i, 0.5, None); np.clip(x, v, 3); i.astype(np.int8).clip(-999, 2); x.clip(max=0); x.round(1)
np.round(i * 7, -1); np.isclose(x, x + 1e-7); np.allclose(x, y); np.array_equal(x, x); np.nan_to_num(np.log(x) / i)
x.astype(int); x.astype("float16"); np.zeros_like(i); np.ones_like(x, dtype=bool); np.full_like(x, v); np.tril(x, 1)
round(v[0]); np.triu(x); np.full_like(i, 2.7); np.shape(t); np.ndim(t); np.size(t)
np.zeros_like(x, shape=(x.shape[0], 2)); x.sum(); x.sum(-1); t.sum((0, 2), keepdims=True); x.sum(()); i.sum()
(x > 0).sum(0); i.sum(dtype=np.int32); i.prod(0); x.max(); x.min(0); np.amax(i, 1, keepdims=True); x.mean(); i.mean(1)
x.var(); i.var(0); x.std(1, ddof=1); np.ptp(x, 0); (x > 0).any(1); np.all(i); np.count_nonzero(i, 0)
np.nansum(np.log(x)); np.nanmean(np.log(x)); np.trace(x); x.cumsum(); i.cumsum(1); x.cumprod(0); np.add.reduce(x)
np.maximum.reduce(x, 1); np.add.accumulate(x); np.subtract.outer(v, x); x.sum().sum(); x.astype(np.float16).mean()
x.astype(np.float16).sum(0); x.argmax(); x.argmin(1); x.argmax(keepdims=True); np.sort(x); np.sort(x, None)
np.argsort(i, 0, kind="stable"); np.unique(i); np.nonzero(i); np.argwhere(x > 0); np.flatnonzero(i)
np.searchsorted(np.sort(v), x, side="right"); np.take(x, k); x.take([[0], [1]], 1); np.take_along_axis(x, k[:, None], 1)
np.take_along_axis(x, k[None], 1); x.reshape(-1); x.reshape(2, -1); t.reshape(t.shape[0], -1); x[:0].reshape(2, 0)
x.ravel(); x.T.flatten(); t.T; t.transpose(1, 0, 2); t.transpose((2, 0, 1)); t.swapaxes(0, -1); np.moveaxis(t, 0, -1)
np.expand_dims(x, (0, -1)); x[:1].squeeze(); x[:, None].squeeze(1); np.atleast_2d(v); np.flip(t); np.flip(x, 1)
np.fliplr(x); np.flipud(x); np.broadcast_to(v, (2, 4)); np.broadcast_arrays(v, i); x.diagonal(1); np.diag(v); np.diag(x)
x.copy(); np.concatenate([x, i]); np.concatenate((x, TABLE.T), axis=1); np.concatenate([x, v], None)
np.stack([x, y], -1); np.hstack([v, 1.0]); np.vstack([x, v]); np.column_stack([k, x]); np.append(x, v)
np.split(x, 2, 1); np.split(v, [1, 3]); np.array_split(v, 3); np.repeat(x, 2); x.repeat(2, 1)
np.repeat(x, [1, 0, 2], 0); np.repeat(x, abs(k), 0); np.tile(x, 2); np.tile(v, (2, 1)); np.roll(x, 1)
np.roll(x, (1, -2), (0, 1)); np.diff(x, 2); np.diff(x > 0, axis=0); np.meshgrid(v, k); np.pad(x, 1)
np.pad(i, ((0, 1), (2, 0)), constant_values=7); np.pad(x, 5, "edge"); np.pad(x, (1, 7), "reflect")
np.pad(x, 5, "symmetric"); np.pad(x, ((0, 0), (5, 1)), "wrap"); np.dot(x, v); x.dot(2); np.dot(x, t.mT); np.inner(x, y)
np.outer(v, x); np.vdot(x, y); np.tensordot(t, x); np.tensordot(t, x, ([1], [0])); np.einsum("ij,kj->ik", x, i)
np.einsum("...j,j", t, v); np.linalg.norm(x); np.linalg.norm(i, axis=1, keepdims=True); np.linalg.norm(v, 1)
np.linalg.norm(x, np.inf, 0); np.linalg.norm(i, 0, 1); x[0]; x[-1]; x[-2, 1]; x[::-1]; x[1:, ::2]; x[..., None]
t[:, -1]; t[None, 1, ..., 3:0:-2]; x[5:]; x[()]; x.sum()[None]; x[k]; x[:, k]; x[k, k]; x[[0, 2]]; x[[]]
x[k[:, None], [0, 1]]; t[0, :, k]; t[:, k, k]; t[:, 1, k]; t[[0, 1], :, [1, 2]]; t[None, [0, 1], None, [1, 2]]
t[:, k, ..., k]; x[x > 0]; x[k > 0]; x[:, v > 0]; t[:, x > 0]; x[[True, False, True], 1:]; x[k[0]]; x[k[0], k[1]]
v[k[1] : k[0]]; v[: x.shape[0] - 1]; v[x.shape[0]]; x[-x.shape[0]]; list(x); x[x > 0].mean(); x / x.shape[0]; i * x.size
x / np.sqrt(x.shape[1]); x * x.shape[1] ** -0.5; np.arange(x.shape[1]) + x; i < x.shape[0]; x + np.ones(x.shape)
x.reshape(np.prod(x.shape)); x[x > 0].size; x[x > 0].size / 2; x * (1 / len(x)); x[x > 0].size > 2
np.array([x[0], v]); np.array(x); np.asarray(v, float); np.mean([x, y], 0); np.max([v[0], v[1]]); TABLE[k]
np.zeros(x.shape) + x; np.ones((len(x), 2), int); np.full(x.shape, v[0]); np.eye(len(x), 4, 1); np.arange(1, len(v), 2)
np.fromfunction(lambda a, b: a * b + v[0], x.shape); np.linspace(0, 1, 4) * x; np.mgrid[0:3, 0:4][1] * x; np.r_[v, 1.0]
i // (i * 0); i % (i * 0); (x > 0) @ (y > 0).T; abs(i).astype(np.uint8).sum(); abs(i).astype(np.uint16).cumsum(0)
np.sum(x, where=y > 0); np.less.outer(v, k); np.maximum.accumulate(x); np.bitwise_or.reduce(i); np.nextafter(x, y)
np.median(x); np.median(i, 0); np.percentile(x, [5, 95]); np.histogram(x, 3); np.bincount(abs(k))
np.bincount(abs(k), v[:3], 5); np.interp(x, np.sort(v), v); np.convolve(x[0], v[:2], "valid"); np.convolve(x[0], v)
np.correlate(v, k); np.cov(x); np.cov(x, rowvar=False); np.corrcoef(x); np.average(x, 0); np.average(x, 1, v)
np.nanmax(np.log(x)); np.nanmin(i); np.lib.stride_tricks.sliding_window_view(x, 2, 1)
np.lib.stride_tricks.sliding_window_view(x, (2, 3)); np.gradient(v); np.linalg.solve(x[:, :3], k)
np.linalg.inv(x[:, :3]); np.linalg.det(i[:, :3]); np.linalg.cholesky(x @ x.T); np.linalg.svd(x)[1]
np.linalg.eigvalsh(x @ x.T); np.linalg.norm(x, 2); np.linalg.lstsq(x.T, v)[0]; np.kron(x, v); np.cross(x[:, :3], k)
np.fft.fft(x); np.fft.ifft2(x * 1j); np.fft.rfft(i, axis=0); np.fft.irfft(np.fft.rfft(v)); np.fft.fft(v, 8)
np.fft.fftshift(v); x * 1j; abs(x + 1j * y); (x + 1j * y).real; (x + 1j * y).conj().imag; np.angle(x + 1j)
np.exp(1j * x); (x + 1j) ** 2; x.imag; (x + 1j).sum(0); (x + 1j) @ v; np.where(x > 0, 1j, x); (x + 1j).mean()
np.copysign(x, y); np.unique(i, return_counts=True); np.isin(i, k); np.argpartition(v, 2)[2]; np.rot90(x)
x.view(np.int32); x.reshape(4, 3, order="F"); x.flat[5]; v.tolist(); x[x > 0].sum(); (2 ** i[i > 0]).sum()
(i[x > 0] * 2).sum(); x[0, 0].item(); np.ascontiguousarray(x.T); np.digitize(x, np.sort(v)); np.polyval(v, x)
np.delete(x, 1, 0); np.cbrt(x)
"""
STATEMENTS = """
z += 1; z *= y; z /= i + 9; z -= v; z **= 2; z[0] = 1; z[-1] = v; z[:, 1] = k; z[1, 2] += 3; z[::-1, ::2] = y[:, :2]
z[...] = v; z[1:] = z[:-1]; z[0] = v[None]; z[None, 0] = 2; z[z < 0] = 0; z[z < 0] *= 2; z[k > 0] = v; z[k] = y
z[k] += 1; z[k, k] = 5; z[:, [3, 0]] = y[:, :2]; z[k[0]] = v; z[1:, v > 0] = -1; z.T[0] = 9; z[0][1:] += 1
z[:, None][1] = 0; np.exp(y, out=z); np.add(z[0], 1, out=z[1]); np.sum(t, 0, out=z); z.fill(2); z.sort(0)
np.copyto(z, i); z[:0] = 1; z[[0, 2], None, [1, 3]] = v[:2, None]; z[k[0]][0] = 7; z[k][0] = 7; z.flatten()[0] = 7
z[z > 0] = 1 / z[z > 0] + y[z > 0]; z[y > 0] = z[y > 0].sum(); z[y > 0] = -i[y > 0]; z[i > 0] = y[i < 1]
np.flip(z)[0] = v; z.reshape(-1)[5] = 1; z.ravel()[::2] *= 2; np.add.at(z, k, v); np.add.at(z, (k, k), 1)
np.maximum.at(z, k, v); np.fill_diagonal(z, 9); np.fill_diagonal(z, k); np.divide(1, y, out=z, where=y > 0)
np.multiply(z, z, z); np.put(z, k, 5); np.putmask(z, y > 0, y); np.copyto(z, y, where=y > 0)
(z := np.zeros(4))[1:] = v[:3]; (z := z + 1j).imag[0] = v
"""
UNARY = """
abs arccos arccosh arcsin arcsinh arctan arctanh ceil cos cosh deg2rad exp exp2 expm1 fabs floor isfinite isinf isnan
log log10 log1p log2 logical_not negative rad2deg reciprocal rint sign sin sinh sqrt square tan tanh trunc
"""
BINARY = """
add arctan2 divide equal fmax fmin greater greater_equal hypot less less_equal logaddexp logical_or logical_xor maximum
minimum multiply not_equal power subtract
"""

ARRAYS = {
    "x": random(3, 4),
    "y": random(3, 4, seed=1),
    "v": random(4),
    "t": random(2, 3, 4),
    "i": np.array([[3, -1, 0, 2], [1, 1, -4, 0], [5, 2, 0, -3]], np.int32),
    "k": np.array([2, 0, -2]),
}
SPECIAL = np.array([0.0, -0.0, 1, -1, 0.5, -2.5, 30, np.inf, -np.inf, np.nan], np.float32)


def cases(table):
    return [case.strip() for line in table.strip().splitlines() for case in line.split(";")]


def function_of(body):
    names = {"np": np, "TABLE": TABLE}
    exec(f"def function({', '.join(ARRAYS)}): {body}", names)
    return names["function"]


def assert_same(actual, expected):
    if isinstance(expected, list | tuple):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=1e-5, atol=1e-6, strict=True)


def check(function, arrays, *, is_dynamic=False, use_cinn=False):
    specs = [pg.InputSpec([None] * array.ndim, array.dtype) for array in arrays] if is_dynamic else None
    with np.errstate(all="ignore"):
        expected = function(*arrays)
    assert_same(pg.to_static(function, specs, use_cinn=use_cinn)(*arrays), expected)


BODIES = [f"return {case}" for case in cases(EXPRESSIONS)] + [
    f"z = x * 2; {case}; return z" for case in cases(STATEMENTS)
]


@pytest.mark.parametrize("body", BODIES)
def test_matches_numpy_with_fixed_and_with_dynamic_sizes(body):
    for is_dynamic in (False, True):
        check(function_of(body), ARRAYS.values(), is_dynamic=is_dynamic)


@pytest.mark.parametrize("body", BODIES[::5])
def test_matches_numpy_when_fused(body):
    check(function_of(body), ARRAYS.values(), is_dynamic=True, use_cinn=True)


@pytest.mark.parametrize("name", UNARY.split())
def test_unary_ufuncs_on_special_values(name):
    check(lambda x: getattr(np, name)(x), [SPECIAL])


@pytest.mark.parametrize("name", BINARY.split())
def test_binary_ufuncs_on_special_values(name):
    check(lambda x, y: getattr(np, name)(x, y), np.meshgrid(SPECIAL, SPECIAL))


def test_negation_keeps_the_sign_of_zero():
    assert np.signbit(pg.to_static(lambda x: -x)(SPECIAL[:2])).tolist() == [True, False]


@pytest.mark.parametrize("first", ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"])
def test_promotion(first):
    def mixed(x, *others):
        return [[x * other, x / other, x < other, np.where(x, x, other)] for other in (*others, True, 2, 0.5)]

    check(
        mixed, [np.array([1, 2], dtype) for dtype in (first, "bool", "uint8", "int16", "int64", "float16", "float32")]
    )


@settings(max_examples=60)
@given(basic_indices((2, 3, 4), allow_newaxis=True), st.booleans())
def test_any_basic_index_reads_and_writes(key, is_dynamic):
    def function(t):
        changed = t.copy()
        changed[key] = t[key] * 2
        return t[key], changed

    check(function, [ARRAYS["t"]], is_dynamic=is_dynamic)


def test_views_follow_their_base_and_scalars_do_not():
    def function(x):
        z = x + 0
        alias, row, column, element, total = z, z[0], z.T[1], z[0, 1], z.sum()
        old_total = total
        z += 1
        row *= 2
        total += 1
        corner = z[0, 0, ...]
        corner += 5
        return alias, row, column, element, total, old_total

    check(function, [ARRAYS["x"]], use_cinn=True)


def test_a_reshape_may_be_written_if_its_base_is_not_used_again():
    def function(x, returns_base):
        z = x.T + 0
        flat = z.reshape(-1)
        flat += 1
        return z if returns_base else flat

    check(lambda x: function(x, False), [ARRAYS["x"]])
    with pytest.raises(pg.Error, match="copy"):
        pg.to_static(function)(ARRAYS["x"], True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("np.save('never', x)", "not a pure function"),
        ("np.apply_along_axis(lambda row: row, 0, x)", "cannot call back"),
        ("np.array2string(x)", "returns a str"),
        ("np.nan_to_num(x, copy=False)", "must not write"),
        ("return i ** k[2]", "negative power"),
        ("x.tobytes()", r"ndarray\.tobytes"),
        ("float(x.sum())", "cannot become"),
        ("x.view(np.int32)[0] = 1", "layout"),
        ("z = i + 0; z += 0.5", "float64 cannot be written"),
        ("z = v + 0; z += x", "size|reshape"),
        ("np.broadcast_to(v + 0, (2, 4))[0] = 1", "read-only"),
        ("(x > 0) - (y > 0)", "subtract"),
        ("i ** -1", "negative"),
        ("x[3]", "out of range"),
        ("x[0, 0, 0]", "too many"),
        ("x[0.5]", "an index must be"),
        ("x[v > 0]", "mask"),
        ("np.split(x, 2)", "equal parts"),
        ("return x[k + 1]", "out of range"),
        ("return object()", "cannot return"),
    ],
)
def test_refusals_say_what_is_wrong(body, message):
    with pytest.raises(pg.Error, match=message):
        pg.to_static(function_of(body), use_cinn=False)(*ARRAYS.values())


@pytest.mark.parametrize("use_cinn", [False, True])
@pytest.mark.parametrize(
    "body", ["return x[3] + 1", "return x[-4] + 1", "z = x + 0; z[3] = 1; return z", "return x[v > 0]"]
)
def test_an_index_is_checked_against_a_dynamic_size(body, use_cinn):
    with pytest.raises(pg.Error):
        pg.to_static(function_of(body), [pg.InputSpec([None, 4])], use_cinn=use_cinn)(*ARRAYS.values())
