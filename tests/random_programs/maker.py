"""Builds a program, and keeps track of its sizes and feeds in each of a few runs."""

import contextlib
import math

import ml_dtypes
import numpy as np
import piragua as pg
from piragua.ir.core.builder import clone
from piragua.ir.core.types import TensorType, element_type, kind_of
from piragua.ir.dims import Expr, Symbol, evaluate
from piragua.ir.errors import FeedError, KernelError, ShapeError, UnsupportedError

from . import elements
from .choices import Choices

# Around every vector width and register tile. The longer ones pass a sum's block, and the work that threads share.
SHORT = [2, 3, 1, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17]
MEDIUM = [*SHORT, 24, 31, 32, 33, 40, 63, 64, 65, 96, 130]
SIZES = [*MEDIUM, 1, 257, 700, 1030, 4100, 20000, 70001, 0]
FLOATS = ["float32"] * 6 + ["float64", "float64", "float16", "bfloat16"]
INTEGERS = ["int32", "int32", "int64", "int64", "int16", "int8", "uint8", "uint16", "uint32", "uint64"]
DTYPES = [*FLOATS, *["float32"] * 5, *INTEGERS, "bool"]
MOST_ELEMENTS, MOST_PRODUCTS, HIGHEST_RANK = 300_000, 20_000_000, 6


def require(condition):
    """Or else the step is taken back."""
    if not condition:
        raise ShapeError("this step does not apply")


def seeded(function, *arguments):
    """Every way of running a program draws the same random numbers."""
    pg.seed(0)
    return function(*arguments)


class Maker(Choices):
    """A size is a dim of the program, or a tuple with a number for each run."""

    def __init__(self, exact, mixed_places, random=None, parts=()):
        super().__init__(random, parts)
        self.exact, self.mixed_places, self.b = exact, mixed_places, pg.ir.Builder()
        self.values = []  # those that later steps may use
        self._arrays = {}  # of each feed, in each run
        self._bounds = {}  # in an exact program: how large a value's elements may be
        self.start_part()
        self.is_dynamic = self.flag()
        self.runs = [{} for _ in range(self.number(1, 3) if self.is_dynamic else 1)]  # the symbols' values
        self.has_special_values = not exact and self.flag()

    @property
    def feeds(self):
        names = self.b.program.feed_names
        return [{name: self._arrays[name][run] for name in names} for run in range(len(self.runs))]

    @contextlib.contextmanager
    def attempt(self):
        """Takes back all that is made inside, unless it fits in every run."""
        ops, count, program = self.b.block.ops, len(self.b.block.ops), self.b.program
        before = list(map(dict, self.runs)), dict(self._arrays), dict(program.weights), set(self.b.symbol_names)
        named_dims = dict(self.b.named_dims)
        try:
            yield
            for op in ops[count:]:
                self.require_valid(op)
        except (ShapeError, UnsupportedError):
            del ops[count:]
            self.runs, self._arrays, program.weights, self.b.symbol_names = before
            self.b.named_dims = named_dims

    def require_valid(self, holder):
        """Sizes that change inside a region are left to the step that made it."""
        changing = {symbol for region in holder.regions for op in region.walk() for symbol in op.symbols}
        for op in (
            op for op in holder.walk() if not changing or changing.isdisjoint([*op.symbols, *op.needed_symbols()])
        ):
            tensors = [value for value in op.results if isinstance(value.type, TensorType)]
            require(all(demand.at(run).is_proved() for demand in op.constraints for run in self._known_runs()))
            require(all(x.rank <= HIGHEST_RANK and self.count(x.shape) <= MOST_ELEMENTS for x in tensors))

    def revealed(self, x):
        """Runs the program so far, op by op, to learn the sizes that depend on its data."""
        require(self.b.block is self.b.program.block)
        if symbols := [symbol for op in self.b.block.ops for symbol in op.symbols if symbol not in self.runs[0]]:
            program = clone(self.b.program)
            for symbol in symbols:
                program.builder.fetch(program.builder.full((), symbol.dim, "int64"), symbol.name)
            try:
                with contextlib.redirect_stdout(None):
                    executor = pg.Executor(program, use_cinn=False)
                    found = [seeded(executor.run, feed) for feed in self.feeds]
            except (FeedError, KernelError):
                require(False)
            for symbol, sizes in zip(symbols, zip(*found, strict=True), strict=True):
                self.bind(symbol.dim, list(map(int, sizes)))
        return x

    # Sizes

    def _known_runs(self):
        """With the symbols that the builder has given to long dims."""
        for symbol, meaning in self.b.named_dims.items():
            for run in self.runs if symbol not in self.runs[0] else ():
                run[symbol] = evaluate(meaning, run)
        return self.runs

    def in_runs(self, size):
        sizes = size if isinstance(size, tuple) else tuple(evaluate(size, run) for run in self._known_runs())
        require(min(sizes) >= 0)
        return sizes

    def count(self, shape):
        """The most elements in any run, as if no axis were empty: a later step may pad it or reduce it away."""
        return max((math.prod(max(size, 1) for size in run) for run in self._shapes(shape)), default=1)

    def _shapes(self, shape):
        return list(zip(*map(self.in_runs, shape), strict=True)) or [()] * len(self.runs)

    def fixed(self, size):
        require(len(sizes := set(self.in_runs(size))) == 1)
        return sizes.pop()

    def size(self, options=SHORT):
        return tuple(self.pick(options) for _ in self.runs) if self.is_dynamic and self.flag() else self.pick(options)

    def axis(self, x):
        require(x.rank)
        return x.rank - 1 - self.number(0, x.rank - 1)

    def axes(self, x):
        return sorted({self.axis(x) for _ in range(self.number(1, 3))})

    def bind(self, dim, sizes):
        for run, size in zip(self.runs, sizes, strict=True):
            run[dim.atom] = size
        return dim

    def _feed_dim(self, size):
        """Often a new symbol, so that nothing proves that it fits the size that it was made for."""
        sizes = self.in_runs(size)
        is_named = isinstance(size, Expr) and isinstance(size.atom, Symbol) and size.atom.name.startswith("n")
        if is_named and not self.one_in(3):
            return size
        if len(set(sizes)) == 1 and not (self.is_dynamic and self.one_in(5)):
            return sizes[0]
        return self.bind(self.b.new_symbol("n").dim, sizes)

    # Tensors

    def _arrays_of(self, shapes, dtype, fill):
        if fill is None:
            plain = self.pick(elements.PLAIN) if not self.exact else elements.whole
            fill = elements.with_special_values if self.has_special_values and not self.one_in(3) else plain
        random = np.random.default_rng(self.number(0, 999))
        return [np.asarray(fill(random, shape, element_type(dtype))) for shape in shapes]

    def feed(self, shape, dtype, fill=None):
        require(self.count(shape) <= MOST_ELEMENTS)
        name = f"x{len(self._arrays)}"
        self._arrays[name] = self._arrays_of(self._shapes(shape), dtype, fill)
        with self.b.inside(self.b.program.block):
            return self.b.data(name, list(map(self._feed_dim, shape)), dtype)

    def arrays(self, feed):
        return self._arrays[feed.producer["name"]]

    def weight(self, shape, dtype, fill=None):
        """A parameter if its shape allows."""
        if len(set(shapes := self._shapes(shape))) > 1:
            return self.feed(shape, dtype, fill)
        require(self.count(shape) <= MOST_ELEMENTS)
        with self.b.inside(self.b.program.block):
            return self.b.constant(*self._arrays_of(shapes[:1], dtype, fill))

    def tensor(self, shape, dtype, fill=None):
        return (self.weight if self.one_in(3) else self.feed)(shape, dtype, fill)

    def number_for(self, dtype):
        numbers = [2, 1, 0, 3, -1, -2][: {"b": 3, "u": 4}.get(kind_of(dtype))]
        if kind_of(dtype) == "f" and not self.exact:
            numbers += [0.5, 0.1, -1.7, *[-0.0, math.inf, -math.inf, math.nan] * self.has_special_values]
        return self.pick(numbers)

    def full(self, shape, dtype):
        place = "cpu" if self.mixed_places and not self.one_in(4) else None
        return self.b.full(shape, self.number_for(dtype), dtype, place)

    def partner(self, x):
        """Something of its type that broadcasts against `x`."""
        kind = self.pick(["tensor", "earlier", "earlier", "tensor", "full", *["full"] * 2 * self.mixed_places])
        if kind == "earlier":
            alike = [value for value in self.values[::-1] if value is not x and self._stretches(value, x)]
            if alike:
                return self.cast(self.pick(alike), x.dtype)
        trailing = x.shape[self.pick([0, 0, *range(x.rank + 1)]) :]
        if kind == "full":
            return self.full([1 if self.flag() else dim for dim in trailing], x.dtype)
        return self.tensor(list(map(self._perhaps_one, trailing)), x.dtype)

    def _perhaps_one(self, dim):
        if self.is_dynamic and self.one_in(12):
            return tuple(1 if self.flag() else size for size in self.in_runs(dim))
        return 1 if self.one_in(4) else dim

    def _stretches(self, value, x):
        pairs = zip(map(self.in_runs, value.shape[::-1]), map(self.in_runs, x.shape[::-1]), strict=False)
        return all(a == b or 1 in (a, b) for sizes, others in pairs for a, b in zip(sizes, others, strict=True))

    # What keeps an exact program exact

    def bound(self, x):
        """No element of a float is larger. Nothing is known of an integer, which may have wrapped around."""
        if x not in self._bounds and kind_of(x.dtype) != "f":
            return 1 if x.dtype == bool else math.inf
        if x not in self._bounds:
            op = x.producer
            sources = [*op.operands, *(value for region in op.regions for value in region.yielded)] if op else []
            self._bounds[x] = max([elements.LARGEST_WHOLE, *(self.bound(v) for v in sources if _is_data(op, v))])
        return self._bounds[x]

    def bounded(self, x, bound):
        self._bounds[x] = bound
        return x

    def small(self, x):
        """Back to a few units."""
        if not self.exact or self.bound(x) <= elements.LARGEST_WHOLE or x.dtype == bool:
            return x
        smaller = x - self.b.floor(x / 8) * 8 - 4 if kind_of(x.dtype) == "f" else x % 5
        return self.bounded(smaller, elements.LARGEST_WHOLE)

    def cast(self, x, dtype):
        if x.dtype == (dtype := element_type(dtype)):
            return x
        return self.b.cast(self.small(x) if self.bound(x) > _largest_exact(dtype) else x, dtype)

    def floating(self, x):
        return x if kind_of(x.dtype) == "f" else self.cast(x, self.pick(FLOATS))

    def numeric(self, x):
        return self.cast(x, self.pick(DTYPES[:-1])) if x.dtype == bool else x

    def sum_of_products(self, name, *operands, terms=1, **attributes):
        """An op whose every result adds up so many products of its operands' elements."""
        terms, limit = max(self.in_runs(terms)), _largest_exact(operands[0].dtype)
        if self.exact and terms * math.prod(map(self.bound, operands)) > limit:
            operands = list(map(self.small, operands))
            if terms * math.prod(map(self.bound, operands)) > limit:
                operands = [self.cast(operand, "float32") for operand in operands]
        result = self.b.create(name, *([operands] if name == "einsum" else operands), **attributes)
        require(len(operands) == 1 or self.count(result.shape) * terms <= MOST_PRODUCTS)
        return self.bounded(result, max(terms, 1) * math.prod(map(self.bound, operands)))

    def add(self, x, y, name="add"):
        if self.bound(x) + self.bound(y) > _largest_exact(x.dtype):
            x, y = self.small(x), self.small(y)
        return self.bounded(self.b.create(name, x, y), self.bound(x) + self.bound(y))


def _is_data(op, operand):
    """Rather than an index."""
    return isinstance(operand.type, TensorType) and (kind_of(operand.dtype) == "f" or op.name == "pd_op.cast")


def _largest_exact(dtype):
    """With room to spare. Integers wrap around, and do that exactly."""
    return 2 ** int(ml_dtypes.finfo(dtype).nmant) if kind_of(dtype) == "f" else math.inf
