"""Steps that combine elements along axes."""

from piragua.ir.core.types import kind_of, size_of

from . import elements
from .maker import MEDIUM, require


def _reduced(m, x, axes, keepdim):
    names = ["sum", "max", "sum", "min", "any", "all"][: 6 if x.dtype == bool else 4]
    if kind_of(x.dtype) in "iu":
        names += ["prod"]
    if kind_of(x.dtype) == "f" and not m.exact:
        names += ["mean", "mean", "prod"]
    if (name := m.pick(names)) == "sum":
        return m.sum_of_products(name, x, terms=size_of(x.shape[axis] for axis in axes), axis=axes, keepdim=keepdim)
    return m.b.create(name, x, axes, keepdim=keepdim)


def reduce(m, x):
    return _reduced(m, x, m.axes(x), m.flag())


def centre(m, x):
    """A statistic goes back to the elements that it came from."""
    statistic = _reduced(m, x := m.numeric(x), m.axes(x), keepdim=True)
    return m.add(m.cast(x, statistic.dtype), statistic, "subtract")


def span(m, x):
    """An end of the range that takes in zero, as dynamic quantization finds it, goes back to the elements."""
    x = m.cast(x, "float32")
    reduction, comparison = m.pick([("reduce_min", "minimum"), ("reduce_max", "maximum")])
    return m.add(x, m.b.create(comparison, m.b.create(f"cinn_op.{reduction}", x), 0.0), "subtract")


def search(m, x):
    return m.b.create(m.pick(["argmax", "argmin"]), m.numeric(x), m.axis(x), m.flag())


def scan(m, x):
    """A library kernel, between fused ones."""
    axis = m.axis(x)
    return m.sum_of_products("cumsum", m.numeric(x), terms=x.shape[axis], axis=axis)


def softmax(m, x):
    return centre(m, x) if m.exact else m.pick([m.b.softmax, m.b.softmax, m.b.log_softmax])(m.floating(x), m.axis(x))


def affine(m, x, size):
    return [None if m.one_in(4) else m.weight([size], x.dtype, elements.ordinary) for _ in ("scale", "bias")]


def layer_norm(m, x):
    if m.exact:
        return centre(m, x)
    x, first = m.floating(x), m.axis(x)
    return m.b.layer_norm(x, *affine(m, x, size_of(x.shape[first:])), begin_norm_axis=first)


def matmul(m, x):
    x = m.numeric(x)
    require(x.rank)
    transposed = x.rank > 1 and m.one_in(4), m.one_in(3)
    depth = x.shape[-2 if transposed[0] else -1]
    batch = [1 if m.one_in(4) else dim for dim in x.shape[:-2][m.number(0, x.rank) :]]
    matrix = [depth, m.size([*MEDIUM, 1, 200, 0])][:: -1 if transposed[1] else 1]
    y = m.pick([m.weight, m.feed])([depth] if m.one_in(8) else [*batch, *matrix], x.dtype)
    if m.one_in(4):
        x, y, transposed = y, x, (not transposed[1], not transposed[0])
    return m.sum_of_products("matmul", x, y, terms=depth, transpose_x=transposed[0], transpose_y=transposed[1])


def gram(m, x):
    """Both operands are computed."""
    x = m.numeric(x)
    require(x.rank > 1)
    return m.sum_of_products("matmul", x, x, terms=x.shape[-1], transpose_y=True)


def einsum(m, x):
    x = m.numeric(x)
    sizes = dict(zip("abcdef", x.shape, strict=False)) | {"z": m.size(MEDIUM)}
    left = "abcdef"[: x.rank]
    right = [label for label in m.shuffled(list(sizes)) if not m.one_in(3)]
    kept = m.shuffled([label for label in dict.fromkeys([*left, *right]) if label not in right or m.flag()])
    terms = m.count([sizes[label] for label in right if label not in kept])
    y = m.tensor([sizes[label] for label in right], x.dtype)
    return m.sum_of_products("einsum", x, y, terms=terms, equation=f"{left},{''.join(right)}->{''.join(kept)}")


STEPS = [reduce, reduce, reduce, reduce, centre, softmax, layer_norm, search, scan, matmul, matmul, gram, einsum]
STEPS += [span]
