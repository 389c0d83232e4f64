"""More calls for the tables of `calls.py`: signal processing, linear algebra, statistics and rare layers."""

import math

import numpy as np
from piragua.ir.core.inference import replaced

from . import elements
from .calls import APPROXIMATE, EXACT, LIBRARY, between, boxes, call, image, indices, like, plus, shaped
from .maker import require

# Exact

EXACT["pd_op.real"] = lambda m, x: m.b.real(x)
EXACT["pd_op.imag"] = lambda m, x: m.b.imag(x)
EXACT["pd_op.conj"] = lambda m, x: m.b.conj(x)
EXACT["pd_op.empty"] = lambda m, x: plus(m, x, m.b.empty(x.shape, x.dtype))
EXACT["pd_op.empty_like"] = lambda m, x: plus(m, x, m.b.empty_like(x))
EXACT["pd_op.is_empty"] = lambda m, x: plus(m, x, m.b.is_empty(x))
EXACT["pd_op.bernoulli"] = lambda m, x: m.b.bernoulli(m.floating(x) / 4)
EXACT["pd_op.heaviside"] = lambda m, x: m.b.heaviside(x := m.numeric(x), like(m, x))
EXACT["pd_op.trunc_divide"] = lambda m, x: m.b.trunc_divide(m.numeric(x), m.number(2, 3))
EXACT["pd_op.crop"] = lambda m, x: m.b.crop(x, [m.pick([-1, 1]) for _ in x.shape], [m.number(0, 1) for _ in x.shape])
EXACT["pd_op.diag_embed"] = lambda m, x: m.b.diag_embed(x, m.pick([0, 1, -2]), *m.shuffled([m.axis(x), -1]))
EXACT["pd_op.frame"] = lambda m, x: m.b.frame(x, m.number(1, 4), m.number(1, 3), m.pick([0, -1]))
EXACT["pd_op.maxout"] = lambda m, x: m.b.maxout(m.floating(x), m.number(1, 3), m.axis(x))
EXACT["pd_op.kron"] = lambda m, x: m.sum_of_products("kron", x := m.numeric(x), like(m, x, [2, m.number(1, 3)]))
EXACT["pd_op.cross"] = lambda m, x: m.sum_of_products(
    "cross", x := m.b.stack([x := m.numeric(x), like(m, x), like(m, x)], 0), like(m, x), terms=2, axis=0
)
EXACT["pd_op.trace"] = lambda m, x: m.sum_of_products(
    "trace", x := shaped(m, m.numeric(x), m.number(2, 3)), terms=x.shape[0], offset=m.pick([0, 1, -2]), axis2=-1
)
EXACT["pd_op.temporal_shift"] = lambda m, x: m.b.temporal_shift(
    image(m, x), m.number(1, 3), m.pick([0.25, 0.4, 0.5]), m.pick(["NCHW", "NHWC"])
)


@call(EXACT)
def overlap_add(m, x):
    x, axis = shaped(m, m.numeric(x), m.number(2, 3)), m.pick([0, -1])
    return m.sum_of_products("overlap_add", x, terms=x.shape[axis], hop_length=m.number(1, 3), axis=axis)


@call(EXACT)
def fold(m, x):
    x = image(m, m.cast(x, "float32"))
    geometry = [2, m.number(1, 3)], [m.number(1, 3), 1], [1, 0, 2, 1], [1, m.pick([1, 1, 2])]
    return m.bounded(m.b.fold(m.b.unfold(x, *geometry), list(map(m.fixed, x.shape[2:])), *geometry), 24)


@call(EXACT)
def conv3d_transpose(m, x):
    x = image(m, x, 5)
    filter = like(m, x, [x.shape[1], m.number(1, 3), 2, 1, 3])
    settings = {"strides": [1, 2, m.number(1, 3)], "paddings": [0, 0, 1], "dilations": [1] * 3, "data_format": "NCDHW"}
    return m.sum_of_products("conv3d_transpose", x, filter, terms=6 * x.shape[1], **settings)


@call(EXACT)
def baddbmm(m, x):
    x = shaped(m, m.cast(x, "float32"), 3)
    total = m.b.baddbmm(like(m, x, [5]), x, like(m, x, [x.shape[0], x.shape[2], 5]), m.pick([1, 0, 2]), m.pick([1, -1]))
    return m.bounded(total, 8 + 16 * m.count(x.shape[2:]))


@call(EXACT)
def bilinear(m, x):
    x = shaped(m, m.cast(x, "float32"), 2)
    y, weight, bias = (like(m, x, shape) for shape in ([x.shape[0], 2], [3, x.shape[1], 2], [1, 3]))
    return m.bounded(m.b.bilinear(x, y, weight, bias if m.flag() else None), 4 + 128 * m.count(x.shape[1:]))


# Approximate

APPROXIMATE["pd_op.angle"] = lambda m, x: m.b.angle(like(m, m.floating(x)))
APPROXIMATE["pd_op.logspace"] = lambda m, x: m.b.logspace(
    *(m.tensor([1], "float32", between(-2, 2)) for _ in "ab"), m.number(1, 9), m.pick([10.0, 2.0])
)
APPROXIMATE["pd_op.lp_pool2d"] = lambda m, x: m.b.lp_pool2d(
    m.b.abs(image(m, x)), [2, m.number(1, 3)], m.pick([1, 2, 3, math.inf]), [m.number(1, 2), 1], [1, 0], m.flag()
)
APPROXIMATE["pd_op.kldiv_loss"] = lambda m, x: m.b.kldiv_loss(
    x := m.floating(x), like(m, x, None, between(-0.2, 1)), m.pick(["none", "mean", "batchmean"]), m.flag()
)


@call(APPROXIMATE)
def nll_loss(m, x):
    x = shaped(m, m.floating(x), m.number(2, 3))
    label, weight = indices(m, replaced(x.shape, 1), x.shape[1], signed=False), like(m, x, x.shape[1:2], between(1, 2))
    return m.b.nll_loss(x, label, weight if m.flag() else None, m.pick([-100, 0]), m.pick(["none", "mean", "sum"]))


# On library kernels. A zero that a fused kernel computes may have either sign, so where that shows, a feed is read.

LIBRARY["pd_op.copysign"] = lambda m, x: m.b.copysign(x := m.numeric(x), like(m, x))
LIBRARY["pd_op.lgamma"] = lambda m, x: m.b.lgamma(m.numeric(x))
LIBRARY["pd_op.gammaln"] = lambda m, x: m.b.gammaln(m.numeric(x))
LIBRARY["pd_op.erfinv"] = lambda m, x: m.b.erfinv(m.floating(x) / 4)
LIBRARY["pd_op.cummax"] = lambda m, x: m.b.cummax(m.numeric(x), m.axis(x))
LIBRARY["pd_op.cummin"] = lambda m, x: m.b.cummin(m.numeric(x), m.axis(x), "int32")
LIBRARY["pd_op.logcumsumexp"] = lambda m, x: m.b.logcumsumexp(m.floating(x), m.axis(x), False, m.flag(), m.flag())
LIBRARY["pd_op.median"] = lambda m, x: m.b.median(m.numeric(x), m.axes(x), m.flag(), m.pick(["avg", "min"]))
LIBRARY["pd_op.nanmedian"] = lambda m, x: m.b.nanmedian(m.numeric(x), m.axes(x), m.flag(), m.pick(["avg", "min"]))
LIBRARY["pd_op.mode"] = lambda m, x: m.b.mode(m.numeric(x), m.axis(x), m.flag())
LIBRARY["pd_op.unique_consecutive"] = lambda m, x: m.b.unique_consecutive(x, True, True, m.axes(x)[: m.flag()])
LIBRARY["pd_op.bincount"] = lambda m, x: m.b.bincount(m.cast(shaped(m, x, 1), "int32") % 5, None, m.number(0, 7))
LIBRARY["pd_op.histogram"] = lambda m, x: m.b.histogram(m.numeric(x), None, m.number(1, 5), 0, m.number(0, 3))
LIBRARY["pd_op.tril_indices"] = lambda m, x: m.b.tril_indices(m.number(0, 4), m.number(0, 4), m.number(-5, 5))
LIBRARY["pd_op.triu_indices"] = lambda m, x: m.b.triu_indices(m.number(0, 4), m.number(0, 4), m.number(-5, 5))
LIBRARY["pd_op.nms"] = lambda m, x: m.b.nms(m.tensor([m.size(), 4], "float32", boxes), 0.3)
LIBRARY["pd_op.interp_antialias"] = lambda m, x: m.b.interp_antialias(
    image(m, x), [m.number(1, 9), m.number(1, 9)], interp_method=m.pick(["bilinear", "bicubic"])
)


def _wide(m, x):
    return m.cast(x, m.pick(["float32", "float64"]))


def _complex(m, x):
    return m.b.complex(x := _wide(m, x), like(m, x))


LIBRARY["pd_op.complex"] = lambda m, x: m.b.imag((z := _complex(m, x)) * z)
LIBRARY["pd_op.as_real"] = lambda m, x: m.b.as_real(m.b.flip(m.b.conj(_complex(m, x)), m.axes(x)))
LIBRARY["pd_op.as_complex"] = lambda m, x: m.b.abs(m.b.as_complex(m.b.stack([x := _wide(m, x), like(m, x)], -1)))


def _transform(m, x):
    require(m.count(x.shape) < 6000)
    return m.shuffled(m.axes(x)), m.pick(["backward", "forward", "ortho"]), m.flag()


LIBRARY["pd_op.fft_c2c"] = lambda m, x: m.b.as_real(m.b.fft_c2c(_complex(m, x), *_transform(m, x)))
LIBRARY["pd_op.fft_r2c"] = lambda m, x: m.b.as_real(m.b.fft_r2c(_wide(m, x), *_transform(m, x), m.flag()))
LIBRARY["pd_op.fft_c2r"] = lambda m, x: m.b.fft_c2r(_complex(m, x), *_transform(m, x), m.number(0, 5))


def _positive_definite(random, shape, dtype):
    return (random.uniform(-1, 1, shape) + 2 * shape[-1] * np.eye(shape[-1])).astype(dtype)


def _matrices(m, x):
    return like(m, _wide(m, x), [m.size(), *[m.number(1, 4)] * 2], _positive_definite)


@call(LIBRARY, "inverse", "det", "slogdet", "slogdet_v2", "cholesky", "eigh", "eigvalsh")
def of_square_matrices(m, x, create):
    return create(_matrices(m, x))


def _oblong(m, x):
    return like(m, _wide(m, x), [2, m.size(), m.size()], elements.ordinary)


LIBRARY["pd_op.qr"] = lambda m, x: m.b.qr(_oblong(m, x), m.pick(["reduced", "complete", "r"]))
LIBRARY["pd_op.svd"] = lambda m, x: m.b.svd(_oblong(m, x), m.flag())
LIBRARY["pd_op.solve"] = lambda m, x: m.b.solve(x := _matrices(m, x), like(m, x, [*x.shape[:2], 2][: m.number(2, 3)]))


def _pool(m):
    return m.pick(["SUM", "MEAN", "MAX", "MIN"])


@call(LIBRARY)
def segment_pool(m, x):
    x = shaped(m, m.numeric(x), max(x.rank, 1))
    return m.b.segment_pool(x, m.b.cinn.iota(x.shape[:1]) // 3 * 2, _pool(m))


@call(LIBRARY)
def send_u_recv(m, x):
    x, edges = shaped(m, m.numeric(x), max(x.rank, 1)), [m.size()]
    return m.b.send_u_recv(x, *(indices(m, edges, x.shape[0], signed=False) for _ in "ab"), 0, _pool(m))


@call(LIBRARY, "unpool", "unpool3d")
def unpool(m, x, create):
    x = image(m, x, rank := m.number(4, 5))
    return create(x, indices(m, x.shape, 9, signed=False), [3] * (rank - 2))


@call(LIBRARY)
def roi_pool(m, x):
    x = m.b.slice(image(m, x), 0, 1, axes=0)
    return m.b.roi_pool(x, like(m, x, [m.size(), 4], boxes), None, 2, 3, 0.5)


@call(LIBRARY)
def gather_tree(m, x):
    ids = shaped(m, m.cast(x, "int64"), 3)
    return m.b.gather_tree(ids, indices(m, ids.shape, ids.shape[2], signed=False))


@call(LIBRARY)
def viterbi_decode(m, x):
    x = shaped(m, m.floating(x), 3)
    require(m.count(x.shape[2:]) < 40)
    lengths = indices(m, x.shape[:1], x.shape[1] + 1, signed=False)
    return m.b.viterbi_decode(x, like(m, x, [x.shape[2]] * 2), lengths, m.flag())
