"""How to call the ops that need more than tensors of one shape. A call takes the maker and a value.

`EXACT` calls keep small whole numbers whole, `APPROXIMATE` ones round in ways of their own, and `LIBRARY` ones have no
compiled form.
"""

import math

import numpy as np
from piragua.ir.core.inference import replaced
from piragua.ir.core.types import kind_of, size_of

from . import elements
from .maker import FLOATS, MEDIUM, require

EXACT, APPROXIMATE, LIBRARY = {}, {}, {}
_MOST_FOR_LAYERS = 6000  # elements, for the ops whose library kernels are slow


def call(table, *names):
    """`function(m, x)`; for several ops, `function(m, x, create)`, where `create` makes the one that is drawn."""

    def add(function):
        for name in names or [function.__name__.rstrip("_")]:
            full_name = name if "." in name else f"pd_op.{name}"
            table[full_name] = _naming(function, full_name) if len(names) > 1 else function
        return function

    return add


def _naming(function, name):
    return lambda m, x: function(m, x, lambda *operands, **attributes: m.b.create(name, *operands, **attributes))


def shaped(m, x, rank):
    """With its leading axes merged, or with more in front, and none of them empty."""
    require(all(0 not in m.in_runs(dim) for dim in x.shape) and m.count(x.shape) <= _MOST_FOR_LAYERS)
    shape = (*[1] * (rank - x.rank), *x.shape)
    return m.b.cinn.reshape(x, [size_of(shape[: len(shape) - rank + 1]), *shape[len(shape) - rank + 1 :]])


def image(m, x, rank=4):
    """Of floats, with a fixed number of channels."""
    x = shaped(m, m.floating(x), rank)
    return m.b.cinn.reshape(x, replaced(x.shape, 1, m.fixed(x.shape[1])))


def like(m, x, shape=None, fill=None):
    shape = x.shape if shape is None else shape
    return m.b.cinn.reshape(m.tensor(shape, x.dtype, fill), shape)


def indices(m, shape, size, *, signed=True):
    fewest = min(m.in_runs(size))
    require(fewest > 0)
    fill = lambda random, shape, dtype: random.integers(-fewest * signed, fewest, shape).astype(dtype)  # noqa: E731
    return m.b.cinn.reshape(m.tensor(shape, m.pick(["int64", "int32"]), fill), shape)


def between(low, high):
    return lambda random, shape, dtype: random.uniform(low, high, shape).astype(dtype)


def boxes(random, shape, dtype):
    corners = random.integers(0, 12, (*shape[:-1], 2))
    return np.concatenate([corners, corners + random.integers(1, 9, corners.shape)], -1).astype(dtype)


def plus(m, x, y):
    """For an op that makes a tensor from nothing, so that it fuses with something."""
    x = m.numeric(x)
    return m.add(x, m.cast(m.bounded(y, 8), x.dtype))


# Exact: the primitives


@call(EXACT, "cinn_op.iota")
def iota(m, x):
    return plus(m, x, m.b.cinn.iota(x.shape, m.axis(x)) % 7)


@call(EXACT, "cinn_op.slice")
def plain_slice(m, x):
    axis, step = m.axis(x), m.number(1, 3)
    starts, steps = replaced((0,) * x.rank, axis, 1), replaced((1,) * x.rank, axis, step)
    return m.b.cinn.slice(x, starts, steps, replaced(x.shape, axis, x.shape[axis] // (step + 1)))


@call(EXACT, "cinn_op.windows")
def windows(m, x):
    return m.b.cinn.windows(x, m.axis(x), m.number(1, 3), m.number(1, 3), m.number(1, 2))


@call(EXACT, "cinn_op.pad")
def plain_pad(m, x):
    return m.b.cinn.pad(x, *([m.number(0, 2) for _ in x.shape] for _ in range(2)), m.number_for(x.dtype))


@call(EXACT, "cinn_op.gather")
def plain_gather(m, x):
    axis, shape = m.axis(x), [m.size()]
    return m.b.cinn.gather(x, [indices(m, shape, size) for size in x.shape[axis : axis + 2]], axis)


@call(EXACT, "cinn_op.scatter")
def plain_scatter(m, x):
    reduce = m.pick(["assign", "add", "amin", "amax"])
    places = plain_gather(m, x := m.cast(x, "int32") if reduce == "add" else x)
    updates, (_, picks) = like(m, x, places.shape), places.producer.arguments
    result = m.b.cinn.scatter(x, picks, updates, places.producer["axis"], reduce)
    return m.small(m.bounded(result, np.inf)) if reduce == "add" else m.bounded(result, max(map(m.bound, [x, updates])))


@call(EXACT, "cinn_op.contract")
def contract(m, x):
    x = shaped(m, m.cast(x, m.pick(["float16", "bfloat16", "int8", "uint8"])), 2)
    total = m.b.cinn.contract(
        x, like(m, x, [x.shape[1], m.size(MEDIUM)]), "ik,kj->ij", "int32" if x.dtype.itemsize == 1 else "float32"
    )
    return m.bounded(total, 16 * m.count(x.shape[1:])) if kind_of(x.dtype) == "f" else total


@call(EXACT, "cinn_op.reduce_sum", "cinn_op.reduce_prod")
def whole_reduction(m, x, create):
    return create(m.cast(x, "int32"), m.axes(x), m.flag())


@call(EXACT, "cinn_op.reduce_max", "cinn_op.reduce_min", "amax", "amin")
def extreme(m, x, create):
    return create(x := shaped(m, x, max(x.rank, 1)), m.axes(x), keepdim=m.flag())


@call(EXACT, "cinn_op.running_sum")
def running_sum(m, x):
    x = m.cast(x, m.pick(["int32", "int64", "float64"]))
    require(x.rank > 0)
    return m.small(m.bounded(m.b.cinn.running_sum(x, m.axis(x) % x.rank), np.inf))


@call(EXACT, "cinn_op.isclose")
def closeness(m, x):
    return m.b.cinn.isclose(x, like(m, x), 0.25, m.number(0, 2), m.flag())


@call(EXACT, "cinn_op.uniform_random")
def keyed_draw(m, x):
    numbers = m.b.cinn.uniform_random(m.b.full((), m.number(0, 999), "int64"), x.shape, -4, 4, m.pick(FLOATS))
    return plus(m, x, m.b.floor(numbers))


@call(APPROXIMATE, "cinn_op.pool2d")
def unpadded_pool(m, x):
    sizes, strides = ([m.number(1, 3), m.number(1, 3)] for _ in range(2))
    return m.b.cinn.pool2d(image(m, x), sizes, strides, m.pick(["max", "avg"]), m.pick(["NCHW", "NHWC"]))


EXACT["cinn_op.reverse"] = lambda m, x: m.b.cinn.reverse(x, m.axes(x))
EXACT["cinn_op.concat"] = lambda m, x: m.b.cinn.concat([x, like(m, x)], m.axis(x))
EXACT["cinn_op.scale"] = lambda m, x: m.bounded(m.b.cinn.scale(m.floating(x), 2, 1, m.flag()), 10)
EXACT["cinn_op.logical_right_shift"] = lambda m, x: m.b.cinn.logical_right_shift(
    m.cast(x, "int64"), m.pick([1, 61, 70])
)

# Exact: moves, selections and sums

EXACT["pd_op.assign"] = lambda m, x: m.b.assign(x)
EXACT["pd_op.squeeze"] = lambda m, x: m.b.squeeze(m.b.unsqueeze(x, axis := m.number(0, x.rank)), axis)
EXACT["pd_op.expand"] = lambda m, x: m.b.expand(x, [m.number(1, 3), *[-1] * x.rank])
EXACT["pd_op.expand_as"] = lambda m, x: m.b.expand_as(x, like(m, x, [2, *x.shape]))
EXACT["pd_op.broadcast_tensors"] = lambda m, x: m.b.broadcast_tensors([x, m.small(m.partner(x))])
EXACT["pd_op.meshgrid"] = lambda m, x: m.b.meshgrid([shaped(m, x, 1), like(m, x, [m.size()])])
EXACT["pd_op.split"] = lambda m, x: m.b.split(x, [1, -1], m.axis(x))
EXACT["pd_op.unstack"] = lambda m, x: m.b.unstack(m.b.stack([x, like(m, x)], axis := m.number(0, x.rank)), axis)
EXACT["pd_op.diag"] = lambda m, x: m.b.diag(shaped(m, x, m.number(1, 2)), m.pick([0, 1, -2]), m.number(0, 1))
EXACT["pd_op.pixel_unshuffle"] = lambda m, x: m.b.pixel_unshuffle(m.b.tile(image(m, x), [1, 1, 2, 2]), 2)
EXACT["pd_op.unfold"] = lambda m, x: m.b.unfold(
    image(m, x), [2, m.number(1, 3)], [m.number(1, 2), 1], [1] * 4, [1, m.number(1, 2)]
)
EXACT["pd_op.index_select"] = lambda m, x: m.b.index_select(x, indices(m, [m.size()], x.shape[axis := m.axis(x)]), axis)
EXACT["pd_op.index_sample"] = lambda m, x: m.b.index_sample(
    x := shaped(m, x, 2), indices(m, [x.shape[0], 3], x.shape[1])
)
EXACT["pd_op.masked_fill"] = lambda m, x: m.b.masked_fill(x, m.feed(x.shape, "bool"), m.full([], x.dtype))
EXACT["pd_op.equal_all"] = lambda m, x: m.b.equal_all(x, m.b.flip(x, m.axes(x)))
EXACT["pd_op.one_hot"] = lambda m, x: m.bounded(m.b.one_hot(m.cast(x, "int64") % 5, 5), 1)
EXACT["pd_op.sequence_mask"] = lambda m, x: m.b.sequence_mask(m.cast(x, "int32"), 3)
EXACT["pd_op.increment"] = lambda m, x: m.bounded(m.b.increment(m.floating(x), 2.0), 6)
EXACT["pd_op.add_n"] = lambda m, x: m.bounded(m.b.add_n([x := m.floating(x), like(m, x), x]), 12)
EXACT["pd_op.full_like"] = lambda m, x: m.b.full_like(x, m.tensor([], x.dtype))
EXACT["pd_op.full_with_tensor"] = lambda m, x: plus(m, x, m.b.full_with_tensor(m.tensor([], "int32"), x.shape, "int64"))
EXACT["pd_op.full_batch_size_like"] = lambda m, x: m.b.full_batch_size_like(x, [1, 3], "float32", 2, m.axis(x))
EXACT["pd_op.full_int_array"] = lambda m, x: plus(m, x, m.b.full_int_array([3]))
EXACT["pd_op.assign_value"] = lambda m, x: plus(m, m.b.unsqueeze(x, -1), m.b.assign_value([3], "float32", (1, 0, 2)))
EXACT["pd_op.shape"] = lambda m, x: m.b.shape(x)
EXACT["pd_op.shape64"] = lambda m, x: m.b.shape64(x)
EXACT["pd_op.eye"] = lambda m, x: plus(m, x := shaped(m, x, 2), m.b.eye(*x.shape))
EXACT["pd_op.randint"] = lambda m, x: plus(m, x, m.b.randint(x.shape, 0, 4))
EXACT["pd_op.print"] = lambda m, x: m.b.print(x, summarize=0)
EXACT["builtin.random_key"] = lambda m, x: plus(m, x, m.b.builtin.random_key() % 3)


@call(EXACT)
def gather_nd(m, x):
    count = m.number(1, 2)
    require(x.rank >= count)
    rows = [m.size()]
    return m.b.gather_nd(x, m.b.stack([m.cast(indices(m, rows, size), "int64") for size in x.shape[:count]], -1))


@call(EXACT)
def set_value(m, x):
    bounds = m.pick([0, 1, -3]), m.pick([2**31 - 1, -1, 4]), m.pick([1, 2])
    return m.b.set_value(x, *bounds, m.axis(x), shape=[1], values=(m.number_for(x.dtype),))


@call(EXACT)
def index_put(m, x):
    x = shaped(m, x, max(x.rank, 1))
    return m.b.index_put(x, [m.feed(x.shape[: m.number(1, x.rank)], "bool")], m.full([], x.dtype))


@call(EXACT, "max_pool2d_with_index", "max_pool3d_with_index")
def pool_with_index(m, x, create):
    count = m.number(2, 3)
    return create(image(m, x, count + 2), [2] * count, [m.number(1, 2)] * count, [1] * count, adaptive=m.one_in(5))


@call(EXACT)
def pool3d(m, x):
    return m.b.pool3d(image(m, x, 5), [2, 1, 3], [1, 1, m.number(1, 2)], [1, 0, 1], data_format="NCDHW")


@call(EXACT)
def conv3d(m, x):
    x = image(m, x, 5)
    filter, settings = like(m, x, [m.number(1, 9), x.shape[1], 2, 1, 3]), {"dilations": [1] * 3, "data_format": "NCDHW"}
    return m.sum_of_products(
        "conv3d", x, filter, terms=6 * x.shape[1], strides=[1, 2, 1], paddings=[1, 0, 1], **settings
    )


@call(EXACT)
def depthwise_conv2d_transpose(m, x):
    x = image(m, x)
    filter, strides = like(m, x, [x.shape[1], 1, m.number(1, 4), 3]), [m.number(1, 3), 2]
    return m.sum_of_products("depthwise_conv2d_transpose", x, filter, terms=12, strides=strides, groups=x.shape[1])


def _product(name, rank, other):
    def product(m, x):
        x = shaped(m, m.numeric(x), rank)
        return m.sum_of_products(name, x, like(m, x, other(x.shape)), terms=x.shape[-1])

    EXACT[f"pd_op.{name}"] = product


_product("bmm", 3, lambda shape: [shape[0], shape[2], 9])
_product("mv", 2, lambda shape: shape[1:])
_product("dot", 2, lambda shape: shape)


@call(EXACT)
def addmm(m, x):
    x = shaped(m, m.cast(x, "float32"), 2)
    total = m.b.addmm(like(m, x, [5]), x, like(m, x, [x.shape[1], 5]), m.pick([1, 0, 2]), m.pick([1, -1]))
    return m.bounded(total, 8 + 16 * m.count(x.shape[1:]))


@call(EXACT, "builtin.get_variable", "builtin.set_variable")
def through_state(m, x, create):
    m.b.builtin.set_variable(x, name="state")
    return m.bounded(m.b.builtin.get_variable("state", list(map(m.fixed, x.shape)), x.dtype), m.bound(x))


# Approximate


@call(APPROXIMATE, "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def interpolation(m, x, create):
    rank = m.number(3, 5)
    scale = {"scale": [m.pick([2.0, 1.5, 3.0])]} if m.flag() else {"out_size": [m.number(1, 9)] * (rank - 2)}
    layout = ["NCW", "NCHW", "NCDHW"][rank - 3]
    return create(image(m, x, rank), data_format=layout, align_corners=m.one_in(3), align_mode=m.number(0, 1), **scale)


@call(APPROXIMATE)
def grid_sample(m, x):
    x = image(m, x)
    grid = like(m, x, [x.shape[0], 3, m.size(), 2], between(-1.3, 1.3))
    return m.b.grid_sample(x, grid, "bilinear", m.pick(["zeros", "border", "reflection"]), m.flag())


@call(APPROXIMATE)
def deformable_conv(m, x):
    x = image(m, x)
    offset, mask = (like(m, x, replaced(x.shape, 1, count), between(-2, 2)) for count in (18, 9))
    filter = like(m, x, [m.number(1, 5), x.shape[1], 3, 3], elements.ordinary)
    return m.b.deformable_conv(x, offset, filter, mask if m.flag() else None, paddings=[1, 1])


@call(APPROXIMATE)
def yolo_box(m, x):
    x = like(m, m.floating(x), [1, 14, side := m.number(1, 5), side], elements.ordinary)
    return m.b.yolo_box(x, m.b.full([1, 2], 32, "int32"), [2, 3, 5, 4], 2, 0.3, 8, m.flag())


@call(APPROXIMATE)
def box_coder(m, x):
    priors, targets = (like(m, m.floating(x), [size, 4], boxes) for size in (5, m.size()))
    if m.flag():
        return m.b.box_coder(priors, None, targets, variance=[0.1, 0.1, 0.2, 0.2])
    deltas = like(m, priors, [m.size(), 5, 4], between(-1, 1))
    return m.b.box_coder(priors, None, deltas, "decode_center_size", m.flag())


@call(APPROXIMATE, "cross_entropy_with_softmax")
def cross_entropy(m, x):
    x = shaped(m, m.floating(x), 2)
    return m.b.cross_entropy_with_softmax(x, indices(m, [x.shape[0], 1], x.shape[1], signed=False))


@call(APPROXIMATE, "logsumexp", "frobenius_norm")
def smooth_reduction(m, x, create):
    return create(x := shaped(m, m.floating(x), max(x.rank, 1)), m.axes(x), m.flag())


@call(APPROXIMATE, "dropout", "training_dropout")
def dropout(m, x, create):
    return create(m.floating(x), None, 0.25, m.flag(), m.pick(["upscale_in_train", "downgrade_in_infer"]))


@call(APPROXIMATE, "uniform", "gaussian")
def draw(m, x, create):
    return (x := m.floating(x)) + create(x.shape, dtype=x.dtype)


APPROXIMATE["pd_op.prior_box"] = lambda m, x: m.b.prior_box(x := image(m, x), x, [2.0], [4.0], [2.0], clip=m.flag())
APPROXIMATE["pd_op.affine_grid"] = lambda m, x: m.b.affine_grid(
    like(m, m.floating(x), [2, 2, 3]), [2, 1, 4, 5], m.flag()
)
APPROXIMATE["pd_op.linspace"] = lambda m, x: m.b.linspace(*(m.tensor([1], "float32") for _ in "ab"), m.number(1, 9))
APPROXIMATE["pd_op.p_norm"] = lambda m, x: m.b.p_norm(
    x := shaped(m, m.floating(x), 2), m.pick([2, 1, 3, math.inf]), m.axis(x)
)
APPROXIMATE["pd_op.instance_norm"] = lambda m, x: m.b.instance_norm(x := image(m, x), like(m, x, x.shape[1:2]))
APPROXIMATE["pd_op.prelu"] = lambda m, x: m.b.prelu(x := image(m, x), like(m, x, x.shape[1:2]), mode="channel")
APPROXIMATE["pd_op.swiglu"] = lambda m, x: m.b.swiglu(x := m.floating(x), like(m, x))
APPROXIMATE["pd_op.huber_loss"] = lambda m, x: m.b.huber_loss(x := m.floating(x), like(m, x), 1.5)
APPROXIMATE["pd_op.bce_loss"] = lambda m, x: m.b.bce_loss(
    *(like(m, x, None, between(0.1, 0.9)) for x in [m.floating(x)] * 2)
)

# On library kernels

LIBRARY["pd_op.cumprod"] = lambda m, x: m.b.cumprod(m.numeric(x), m.axis(x), m.flag(), m.flag())
LIBRARY["pd_op.argsort"] = lambda m, x: m.b.argsort(m.numeric(x), m.axis(x), m.flag())
LIBRARY["pd_op.topk"] = lambda m, x: m.b.topk(m.numeric(x), m.number(1, 3), m.axis(x), m.flag())
LIBRARY["pd_op.kthvalue"] = lambda m, x: m.b.kthvalue(m.numeric(x), m.number(1, 3), m.axis(x), m.flag())
LIBRARY["pd_op.unique"] = lambda m, x: m.b.unique(m.numeric(x), True, True, True)
LIBRARY["pd_op.nonzero"] = lambda m, x: m.b.nonzero(x)
LIBRARY["pd_op.searchsorted"] = lambda m, x: m.b.searchsorted(m.cast(m.b.arange(0, 3), x.dtype), x, right=m.flag())
LIBRARY["pd_op.multinomial"] = lambda m, x: m.b.multinomial(m.b.abs(shaped(m, m.floating(x), 2)) + 1, 2, m.flag())
LIBRARY["pd_op.interp_by_scale"] = lambda m, x: m.b.bilinear_interp(
    image(m, x), scale_tensor=m.feed([1], "float32", between(1, 2))
)
LIBRARY["builtin.name_dims"] = lambda m, x: m.b.builtin.name_dims(x, m.axes(x))
LIBRARY["builtin.read_dims"] = lambda m, x: m.b.slice(x, 0, m.feed([1], "int64"), axes=m.axis(x))


def _updates(m, x):
    """A tensor, places along its first axis, and a row for each."""
    x, count = shaped(m, m.numeric(x), max(x.rank, 1)), m.pick(MEDIUM)
    return x, indices(m, [count], x.shape[0], signed=False), like(m, x, [count, *x.shape[1:]])


LIBRARY["pd_op.scatter"] = lambda m, x: m.b.scatter(*_updates(m, x), m.flag())
LIBRARY["pd_op.index_add"] = lambda m, x: m.b.index_add(*_updates(m, x))


@call(LIBRARY)
def scatter_nd_add(m, x):
    x, places, rows = _updates(m, x)
    return m.b.scatter_nd_add(x, m.b.unsqueeze(places, -1), rows)


@call(LIBRARY)
def put_along_axis(m, x):
    x = shaped(m, m.numeric(x), max(x.rank, 1))
    places = indices(m, x.shape, x.shape[axis := m.axis(x)])
    return m.b.put_along_axis(x, places, like(m, x), axis, m.pick(["assign", "add"]))


@call(LIBRARY)
def repeat_interleave_with_tensor_index(m, x):
    return m.b.repeat_interleave_with_tensor_index(x, indices(m, [x.shape[axis := m.axis(x)]], 3, signed=False), axis)


@call(APPROXIMATE)
def rnn(m, x):
    x, (mode, gates) = shaped(m, m.cast(x, m.pick(FLOATS)), 3), m.pick([("LSTM", 4), ("GRU", 3), ("RNN_TANH", 1)])
    require(m.count(x.shape[:1]) < 40)
    states = [like(m, x, [1, x.shape[1], 3]) for _ in range(1 + (mode == "LSTM"))]
    weights = [like(m, x, [3 * gates, *columns]) for columns in ([x.shape[2]], [3], [], [])]
    return m.b.rnn(x, states, weights, hidden_size=3, mode=mode)


@call(APPROXIMATE)
def roi_align(m, x):
    x = m.b.slice(image(m, x), 0, 1, axes=0)
    fixed = boxes(np.random.default_rng(m.number(0, 99)), [m.number(0, 5), 4], x.dtype)  # a feed may be made infinite
    return m.b.roi_align(x, m.b.constant(fixed), None, 2, 3, 0.5, m.pick([-1, 2]), m.flag())


@call(LIBRARY)
def distribute_fpn_proposals(m, x):
    return m.b.distribute_fpn_proposals(m.tensor([m.size(), 4], "float32", boxes), None, 2, 4, 3, 4)


@call(LIBRARY, "multiclass_nms3", "matrix_nms")
def suppression(m, x, create):
    scores = m.b.slice(shaped(m, m.cast(x, "float32"), 3), [0, 0, 0], [2, 3, 20], axes=[0, 1, 2])
    found = like(m, scores, [scores.shape[0], scores.shape[2], 4], boxes)
    return create(found, scores, score_threshold=0.5, nms_top_k=10, keep_top_k=8, background_label=-1)


@call(LIBRARY)
def generate_proposals(m, x):
    scores = m.tensor([1, 2, 3, 3], "float32")
    deltas, anchors = like(m, scores, [1, 8, 3, 3], between(-0.5, 0.5)), like(m, scores, [3, 3, 2, 4], boxes)
    return m.b.generate_proposals(scores, deltas, m.b.full([1, 2], 20), anchors, m.b.full(anchors.shape, 1))


def _listed(m, x):
    array = m.b.create_array()
    for position, element in enumerate([x, like(m, x)]):
        array = m.b.array_write(array, element, m.b.full([1], position, "int64"))
    return array


@call(LIBRARY, "array_read", "slice_array_dense")
def element_of_a_list(m, x, create):
    return create(_listed(m, x), m.b.full([1], m.number(0, 1), "int64"))


LIBRARY["pd_op.array_length"] = lambda m, x: m.b.array_length(_listed(m, x))
LIBRARY["pd_op.array_pop"] = lambda m, x: m.b.array_pop(_listed(m, x))
for _name in ("array_to_tensor", "create_array", "array_write"):
    LIBRARY[f"pd_op.{_name}"] = lambda m, x: m.b.array_to_tensor(_listed(m, x), 0, True)
