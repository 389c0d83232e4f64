"""Puts steps together into a program."""

import functools
from dataclasses import dataclass

import numpy as np
import piragua as pg
from piragua.ir.core.definition import Trait
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from piragua.ir.passes.canonicalize.cleanup import drop_dead_ops

from . import elements, elementwise, moves, networks, reductions, registry
from .choices import Recipe
from .maker import DTYPES, FLOATS, MEDIUM, MOST_ELEMENTS, SIZES, Maker, require

_TRIES = 4  # to find a step that applies


@dataclass
class Case:
    program: pg.Program
    feeds: list[dict]  # for the runs of one executor, at different sizes
    recipe: Recipe

    @property
    def feed(self):
        return self.feeds[0]

    def __repr__(self):
        """Text that `pg.ir.parse` reads, with the arrays as comments."""
        groups = {"parameter": self.program.weights} | {f"run {n}, feed": feed for n, feed in enumerate(self.feeds)}
        notes = [
            f"{title} {name}: {array.dtype}{list(array.shape)} = {_abridged(array)}"
            for title, arrays in groups.items()
            for name, array in arrays.items()
        ]
        return "\n# ".join([str(self.program), *notes, f"replay({self.recipe})"])


def _abridged(array):
    text = np.array2string(array.ravel(), 10**6, separator=", ", threshold=40, floatmode="unique")
    return " ".join(text.split())


def make_case(random, most_steps=8, *, exact=True, mixed_places=False, fewest_ops=0, step=None):
    """Steps are added beyond `most_steps` until there are `fewest_ops`. With a `step`, that is the only one."""
    m = Maker(exact, mixed_places, random)
    return _build(m, random.randint(1, most_steps), _TRIES, fewest_ops, step)


def replay(recipe):
    return _build(Maker(recipe.exact, recipe.mixed_places, parts=recipe.parts), len(recipe.parts) - 2, tries=1)


def length_of(program):
    """Its ops, but for feeds, fetches, weights and constants."""
    return sum(not op.has(Trait.INTERFACE, Trait.GENERATOR) for op in program.block.walk())


def _build(m, step_count, tries, fewest_ops=0, step=None):
    start, own_steps = m.pick(_FAMILIES)
    m.data_format = m.pick(["NCHW", "NCHW", "NHWC"])
    m.values.append(start(m))
    for number in range(step_count + 4 * fewest_ops):
        if number < step_count or length_of(m.b.program) < fewest_ops:
            any(_grow(m, own_steps, step) for _ in range(tries))
    m.start_part()
    _fetch(m)
    drop_dead_ops(m.b.program)
    return Case(m.b.program, m.feeds, Recipe(m.exact, m.mixed_places, tuple(map(tuple, m.made))))


def _grow(m, own_steps, only_step):
    m.start_part()
    x = m.pick(m.values[::-1]) if m.one_in(4) else m.values[-1]
    step, result = m.pick(m.pick([*_GROUPS, *[own_steps] * (len(_GROUPS) if own_steps else 0)])), x
    if m.one_in(30):
        step = m.pick([_branch, _loop, _growing_loop])
    elif m.one_in(6):
        step = functools.partial(m.pick([_twice, _with_shortcut]), step)
    elif step in _CHAINED and m.one_in(3):
        step = functools.partial(_many_times, step)
    with m.attempt():
        result = (only_step or step)(m, x)
    if is_new := result is not x and result.producer in m.b.block.ops:
        m.values.append(result)
    else:
        m.made.pop()
    return is_new


def _fetch(m):
    """All that no op uses, and now and then what one does."""
    used = {value for op in m.b.block.ops for value in op.reads()}
    ends = [value for value in m.values[::-1] if value not in used] or m.values[-1:]
    for number, value in enumerate([*ends, *(m.pick(m.values) for _ in range(m.pick([0, 0, 0, 1, 2])))]):
        m.b.fetch(value, f"out{number}")


def _twice(step, m, x):
    """Rewrites merge neighbours of one kind."""
    once = step(m, x)
    m.require_valid(once.producer)
    return step(m, once)


def _many_times(step, m, x):
    """Each view in a chain makes the indices and the dims of the next one longer."""
    for _ in range(m.number(3, 14)):
        m.require_valid((x := step(m, x)).producer)
    return x


def _with_shortcut(step, m, x):
    """So that `x` must outlive the kernels in between."""
    y = m.numeric(step(m, x))
    return m.add(y, m.cast(x, y.dtype))


def _branch(m, x):
    def body():
        y = m.pick([elementwise.arithmetic, elementwise.selection, reductions.centre, moves.flip])(m, x)
        require(y.type == x.type)
        return [y]

    return build_if(m.b, m.feed([], "bool", elements.ordinary), *m.shuffled([body, lambda: [x]]))[0]


def _loop(m, x):
    def body(count, y):
        following = m.small(m.pick([elementwise.arithmetic, elementwise.scale, moves.roll])(m, y))
        require(following.type == y.type)
        return [count < m.number(0, 2), count + 1, following]

    return build_while(m.b, m.b.full((), True, "bool"), [m.b.full((), 0, "int64"), m.small(x)], body)[1]


def _growing_loop(m, x):
    """Each trip adds a part to a tensor, and keeps one in a tensor array. A part of each comes out."""
    require(m.exact and x.rank and m.count(x.shape) <= MOST_ELEMENTS // 8)
    b, axis, x = m.b, m.axis(x) % x.rank, m.small(m.numeric(x))

    def first_part(y):
        return b.cinn.slice(y, [0] * x.rank, [1] * x.rank, x.shape)

    def body(count, y, array):
        part = b.array_read(array, count) if m.flag() else b.flip(first_part(y), axis)
        y = b.concat(m.shuffled([y, part]), axis)
        return [count < m.number(0, 3), count + 1, y, b.array_write(array, first_part(b.flip(y, axis)), count + 1)]

    def loop():
        start, always = b.full((), 0, "int64"), b.full((), True, "bool")
        count, y, array = build_while(b, always, [start, x, b.array_write(b.create_array(), x, start)], body)
        return [first_part(y), b.cinn.reshape(b.array_read(array, count), x.shape)]

    parts = build_if(b, b.full((), True, "bool"), loop, lambda: [x, x])  # which hides the sizes that only a run knows
    return m.add(*(m.bounded(part, m.bound(x)) for part in parts))


def _sizes_within(m, most, choices):
    shape = []
    for options in choices:
        shape.append(m.size([size for size in options if size * m.count(shape) <= most] or [1]))
    return shape


def _many_axes(m):
    """Some are equally long, so that mixing them up does not show in the shape."""
    return m.feed([m.size([2, 3, 4, 4, 6, 1]) for _ in range(m.number(3, 5))], m.pick(DTYPES))


def _any_tensor(m):
    most = m.pick([5000, 5000, 30_000, MOST_ELEMENTS // 2])
    shape = _sizes_within(m, most, [SIZES] * m.pick([1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 0]))
    return m.feed(m.shuffled(shape), m.pick(DTYPES))


def _matrix(m):
    """Its sides are long and have few common factors, so that the numbers in its indices grow fast."""
    return m.feed([m.size([35, 65, 130, 257, 768]), m.size([31, 33, 63, 96])], m.pick(DTYPES))


def _image(m):
    channels, sides = m.pick(networks.CHANNELS), [3, 1, 2, 4, 5, 6, 7, 8, 9, 12, 13, 14, 16, 17, 24, 33, 56]
    batch, *plane = _sizes_within(m, m.pick([20_000, 20_000, 60_000]) // channels, [[1, 1, 1, 2, 2, 3], sides, sides])
    batch = 0 if m.one_in(40) else batch
    return m.feed([batch, channels, *plane] if m.data_format == "NCHW" else [batch, *plane, channels], m.pick(FLOATS))


def _sequence(m):
    shape = [m.size([1, 2, 3]), m.size([*MEDIUM, 1, 0]), m.pick([*MEDIUM, 300, 520])]
    return m.feed(shape, m.pick(FLOATS))


_CHAINED = (moves.shuffle, moves.shuffle_backwards, moves.slice_, moves.roll, moves.pad)
_GROUPS = [elementwise.STEPS, moves.STEPS, reductions.STEPS, elementwise.STEPS, moves.STEPS, [registry.any_op]]
_FAMILIES = [  # how a program starts, and the steps that it favours
    *[(_any_tensor, [])] * 6,
    *[(_many_axes, moves.VIEWS)] * 2,
    *[(_image, networks.IMAGE_STEPS)] * 2,
    (_sequence, networks.SEQUENCE_STEPS),
    (_matrix, _CHAINED),
]
