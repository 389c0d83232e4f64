"""Steps that move elements: views, joins and lookups."""

from piragua.ir.core.inference import replaced

from . import elements
from .maker import MEDIUM, SHORT, require

_END = 2**31 - 1


def transpose(m, x):
    return m.b.transpose(x, m.shuffled(range(x.rank)[::-1]))


def _factor(m, dim):
    return m.pick([factor for factor in (2, 3, 4, 5, 8, 16) if not any(n % factor for n in m.in_runs(dim))] or [1])


def merge_axes(m, x):
    require(x.rank > 1)
    first = m.number(0, x.rank - 2)
    return m.b.flatten(x, first, m.number(first + 1, x.rank - 1))


def split_axis(m, x):
    axis = m.axis(x)
    factor = _factor(m, x.shape[axis])
    return m.b.cinn.reshape(x, replaced(x.shape, axis, *m.shuffled([x.shape[axis] // factor, factor])))


def regroup(m, x):
    """The same sizes in another order, so that indices need divisions. Computed from `shape`, as Paddle does it."""
    require(x.rank > 1 and all(0 not in m.in_runs(dim) for dim in x.shape))
    shape = m.b.shape64(x)
    sizes = [m.b.slice(shape, axis, axis + 1, axes=0, decrease_axis=0) for axis in m.shuffled(range(x.rank)[::-1])]
    return m.b.reshape(x, m.b.stack(sizes))


def shuffle(m, x):
    """Every element moves, and the shape stays."""
    require(x.rank > 1)
    return m.b.cinn.reshape(m.b.transpose(x, range(x.rank)[::-1]), x.shape)


def shuffle_backwards(m, x):
    """A step of its own, since it is the same step many times over that lets divisions merge."""
    require(x.rank > 1)
    return shuffle(m, m.b.flip(x, 0))


def slice_(m, x):
    axis, step = m.axis(x), m.pick([1, 1, 1, 2, 3, -1, -2])
    start, end = m.pick([1, 0, 0, -2, 3, 8]), m.pick([_END, _END, -1, 5, 16])
    return m.b.strided_slice(x, *((start, end) if step > 0 else (end, start)), step, axes=axis)


def flip(m, x):
    return m.b.flip(x, m.axes(x))


def roll(m, x):
    return m.b.roll(x, m.pick([1, -1, 3, -8, 17]), m.axis(x))


def expand(m, x):
    axis = m.number(0, x.rank)
    size = m.pick([*SHORT, *x.shape])
    return m.b.cinn.broadcast(m.b.unsqueeze(x, axis), [*x.shape[:axis], size, *x.shape[axis:]])


def repeat(m, x):
    axis, count = m.axis(x), m.number(2, 4)
    return m.b.tile(x, replaced((1,) * x.rank, axis, count)) if m.flag() else m.b.repeat_interleave(x, count, axis)


def _part(m, x, axis):
    shape = replaced(x.shape, axis, m.size([*MEDIUM, 0]))
    others = [list(map(m.in_runs, replaced(value.shape, axis))) for value in (x, *m.values)]
    alike = [v for v, sizes in zip(m.values, others[1:], strict=True) if v.rank == x.rank and sizes == others[0]]
    kind = m.pick(["tensor", "earlier", "earlier", "full"])
    if kind == "earlier" and alike:
        return m.cast(m.pick(alike[::-1]), x.dtype)
    return m.full(replaced(x.shape, axis, m.pick(SHORT)), x.dtype) if kind == "full" else m.tensor(shape, x.dtype)


def concat(m, x):
    axis = m.axis(x)
    return m.b.concat(m.shuffled([x, *(_part(m, x, axis) for _ in range(m.pick([1, 1, 2, 3])))]), axis)


def stack(m, x):
    return m.b.stack(m.shuffled([x, m.b.cinn.broadcast(m.partner(x), x.shape)]), m.number(0, x.rank))


def split(m, x):
    axis = m.axis(x)
    count = _factor(m, x.shape[axis])
    require(1 < count < 5)
    parts = m.shuffled(m.b.split_with_num(x, axis, count))
    return m.b.maximum(*parts[:2]) if m.flag() else m.b.concat(parts, m.axis(x))


def pad(m, x):
    require(x.rank)
    return m.b.pad(x, m.number_for(x.dtype), [m.pick([0, 1, 0, 0, 2, 5, -1]) for _ in range(2 * x.rank)])


def mirror(m, x):
    require(x.rank <= 5)
    volume = m.b.cinn.reshape(x, [*[1] * (5 - x.rank), *x.shape])
    paddings = [m.pick([0, 1, 2]) if side < 2 * x.rank else 0 for side in range(6)]
    padded = m.b.pad3d(volume, paddings, m.pick(["reflect", "replicate", "circular"]))
    return m.b.cinn.reshape(padded, padded.shape[5 - x.rank :])


def triangle(m, x):
    return m.pick([m.b.tril, m.b.triu])(x, m.pick([0, 1, -2]))


def diagonal(m, x):
    require(x.rank > 1)
    return m.b.diagonal(x, m.pick([0, 1, -2]), *m.shuffled(range(x.rank))[:2])


def overwrite(m, x):
    axis = m.axis(x)
    bounds = m.pick([1, 0, 3]), m.pick([_END, -1, 5]), m.pick([1, 1, 2])
    target = m.b.strided_slice(x, *bounds, axes=axis)
    return m.b.set_value_with_tensor(x, m.tensor(target.shape, x.dtype), *bounds, axes=axis)


def gather(m, x):
    axis = m.axis(x)
    sizes, dtype = m.in_runs(x.shape[axis]), m.pick(["int64", "int32"])
    require(0 not in sizes)
    if m.one_in(3):
        indices = m.feed(replaced(x.shape, axis, m.size()), dtype, elements.indices_below(sizes))
        return m.b.take_along_axis(x, indices, axis)
    indices = m.tensor([m.size(MEDIUM)], dtype, elements.indices_below([min(sizes)] * len(sizes)))
    return m.b.gather(x, indices, axis)


def look_up(m, x):
    """With indices that are computed in the same kernel."""
    rows = m.pick(MEDIUM)
    return m.b.embedding(m.cast(x, "int64") % rows, m.weight([rows, m.pick(SHORT)], m.pick(["float32", "float16"])))


def compress(m, x):
    """Only a run reveals the size of the result."""
    mask = m.feed(x.shape, "bool", elements.ordinary)
    selected = m.b.masked_select(x, mask)
    m.bind(selected.shape[0], [int(array.sum()) for array in m.arrays(mask)])
    return selected


VIEWS = [
    transpose,
    transpose,
    transpose,
    merge_axes,
    merge_axes,
    split_axis,
    split_axis,
    regroup,
    slice_,
    slice_,
    flip,
    shuffle,
    shuffle_backwards,
]
STEPS = [
    *VIEWS,
    *(roll, expand, repeat, concat, concat, stack, split, pad, pad, mirror, triangle, diagonal, overwrite),
    *(gather, gather, look_up, compress),
]
