"""Steps that compute element by element. A step takes the maker and a value, and returns a new value."""

import math

from piragua.ir.core.types import kind_of

from .maker import DTYPES, require

COMPARISONS = ["less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal"]
ACTIVATIONS = ["relu", "sigmoid", "tanh", "gelu", "silu", "hardswish", "hardsigmoid", "relu6", "leaky_relu"]
FUNCTIONS = [
    *("exp", "sqrt", "square", "reciprocal", "rsqrt", "log", "erf", "sin", "cos", "tan", "expm1", "log1p", "atan"),
    *("floor", "ceil", "trunc", "rint", "sign", "softplus", "logsigmoid", "elu", "softsign", "sinh", "cosh", "asinh"),
]


def arithmetic(m, x):
    if x.dtype == bool:
        return logic(m, x)
    name, operands = m.pick(["add", "subtract", "multiply", "maximum", "minimum"]), m.shuffled([x, m.partner(x)])
    if name == "multiply":
        return m.sum_of_products(name, *operands)
    return m.add(*operands, name) if name in ("add", "subtract") else m.b.create(name, *operands)


def scale(m, x):
    x, numbers = m.small(m.numeric(x)), [2.0, -1.0, 1.0, 0.0, 3.0, *[0.1, -1.5] * (not m.exact)]
    factor, bias = m.pick(numbers), m.pick([0.0, *numbers])
    if x.dtype.kind == "u":
        factor, bias = abs(factor), abs(bias)
    scaled = m.b.scale(x, m.b.full([1], factor, place="cpu" if m.mixed_places else None), bias, m.flag())
    return m.bounded(scaled, 3 * (m.bound(x) + 3) if kind_of(x.dtype) == "f" else math.inf)


def division(m, x):
    x = m.numeric(x)
    y = m.partner(x)
    if kind_of(x.dtype) != "f":
        quotient = m.b.create(m.pick(["floor_divide", "remainder", "divide"]), x, m.b.where(m.b.equal(y, 0), 3, y))
        return m.bounded(quotient, math.inf)
    if m.exact:
        return m.b.create(m.pick(["floor_divide", "remainder"]), x, m.b.where(m.b.equal(y, 0), 3, y))
    return m.b.create(m.pick(["divide", "divide", "divide", "floor_divide", "remainder"]), x, y)


def rectifier(m, x):
    x = m.numeric(x)
    return m.b.clip(x, m.pick([0, 1]), m.pick([2, 4])) if m.one_in(4) else m.pick([m.b.relu, m.b.abs])(x)


def activation(m, x):
    if m.exact:
        return rectifier(m, x)
    name = m.pick(ACTIVATIONS)
    return m.b.create(name, m.floating(x), **({"approximate": m.flag()} if name == "gelu" else {}))


def function(m, x):
    """Costly enough that the planner would rather store its result than compute it twice."""
    if m.exact:
        return m.bounded(m.b.rint(m.b.tanh(m.floating(x)) * 3.4), 3)
    name, x = m.pick(FUNCTIONS), m.floating(x)
    return m.b.create(name, m.b.abs(x) if name in ("sqrt", "rsqrt", "log", "log1p") and not m.one_in(4) else x)


def power(m, x):
    x = m.numeric(x)
    if kind_of(x.dtype) != "f":
        name = m.pick(["elementwise_pow", "bitwise_left_shift", "bitwise_right_shift"])
        return m.b.create(name, x, m.partner(x))
    require(not m.exact)
    if m.flag():
        return m.b.pow(x, m.pick([2.0, 3.0, 0.5, -1.0, 1.5]))
    return m.b.create(m.pick(["elementwise_pow", "atan2", "fmax", "fmin"]), x, m.partner(x))


def comparison(m, x):
    if kind_of(x.dtype) == "f" and m.has_special_values and m.flag():
        return m.b.create(m.pick(["isnan", "isinf", "isfinite"]), x)
    return m.b.create(m.pick(COMPARISONS), x, m.partner(x))


def logic(m, x):
    family = "logical" if kind_of(x.dtype) == "f" or m.one_in(3) else "bitwise"
    if m.one_in(4):
        return m.b.create(f"{family}_not", x)
    return m.b.create(f"{family}_{m.pick(['and', 'or', 'xor'])}", x, m.partner(x))


def selection(m, x):
    return m.b.where(comparison(m, x), *m.shuffled([x, m.partner(x)]))


def cast(m, x):
    return m.cast(x, m.pick(DTYPES))


def position(m, x):
    """Sizes and indices as numbers."""
    x, axis = m.numeric(x), m.axis(x)
    numbers = m.b.numel(x) if m.one_in(3) else m.b.arange(0, x.shape[axis], 1)
    return m.add(x, m.cast(m.b.cinn.reshape(numbers, [*numbers.shape, *[1] * (x.rank - 1 - axis)]), x.dtype))


STEPS = [
    *(arithmetic, arithmetic, arithmetic, activation, function, function, scale, division, rectifier),
    *(power, comparison, logic, selection, cast, position),
]
