"""The pass over boxes that every non-maximum suppression makes, as machine code.

Each box is compared with those held before it in its list, which is one class of one image. What a box does therefore
depends on what became of the better ones, and no array operation or loop nest can say that.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from .llvm_builder import BOOL, I64, POINTER, U8, Cell, Function, Module, Register, select
from .runtime.native_code import NativeCode, load_module

# `greedy` and `plain` drop a box that overlaps too much, and differ on boxes with no area. The others penalise it.
Rule = Literal["greedy", "plain", "linear", "gaussian"]

Memory = TypeVar("Memory", np.ndarray, Register)

_LANES = 8
_SIDES = 4


class _Arrays(NamedTuple, Generic[Memory]):
    """The arguments of the machine code."""

    boxes: Memory
    numbers: Memory
    lists: Memory
    sizes: Memory  # the count of candidates, and the limits
    factor: Memory
    thresholds: Memory  # for each list, as are the next three
    starts: Memory
    ends: Memory
    seen: Memory
    found: Memory  # for each image
    held: Memory  # a row for each side, and one for each box's own worst overlap
    is_held: Memory  # for each candidate, as is the last
    penalties: Memory


def suppress(
    rule: Rule,
    boxes: np.ndarray,
    numbers: np.ndarray,
    lists: np.ndarray,
    classes: int,
    *,
    of_list: int = -1,
    of_image: int = -1,
    pixel: int = 0,
    threshold: float = 0.0,
    factor: float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions of the candidates that are held, and their penalties.

    The candidates are `boxes[numbers]`, best first, and an image has a list for each of its `classes`. The first
    `of_list` of a list are looked at, and at most `of_image` of an image are held; a negative number means all. `pixel`
    is 1 where a box includes its right and bottom edges. A threshold above a half is multiplied by `factor` at each
    survivor. A Gaussian penalty is an exponent, which `factor` scales.
    """
    count, dtype, lengths = len(numbers), boxes.dtype, np.bincount(lists)
    ends = np.cumsum(lengths) - lengths
    arrays = _Arrays(
        boxes=np.require(boxes, requirements=["C", "A"]),
        numbers=np.ascontiguousarray(numbers, I64),
        lists=np.ascontiguousarray(lists, I64),
        sizes=np.array([count, classes, of_list, of_image, pixel], I64),
        factor=np.array([factor], dtype),
        thresholds=np.full(len(ends), threshold, dtype),
        starts=ends.copy(),
        ends=ends,
        seen=np.zeros_like(ends),
        found=np.zeros_like(ends),
        held=np.zeros((_SIDES + 1, count + _LANES), dtype),
        is_held=np.zeros(count, bool),
        penalties=np.zeros(count, dtype),
    )
    _compiled(rule, dtype)[0](*(array.ctypes.data for array in arrays))
    return np.flatnonzero(arrays.is_held), arrays.penalties[arrays.is_held]


@functools.cache
def _compiled(rule: Rule, dtype: np.dtype) -> tuple[Callable[..., None], NativeCode]:
    module, arguments = Module(), len(_Arrays._fields)
    _Pass(module.define("suppress", [POINTER] * arguments), rule, dtype).write()
    code = load_module(module)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(code.address("suppress")), code


class _Pass:
    def __init__(self, function: Function, rule: Rule, dtype: np.dtype) -> None:
        self._function, self._rule, self._dtype = function, rule, dtype
        self._arrays = arrays = _Arrays(*function.parameters)
        self._count, self._classes, self._of_list, self._of_image, pixel = (
            arrays.sizes.offset(number).load() for number in range(5)
        )
        self._pixel, self._factor = pixel.convert(dtype), arrays.factor.load(dtype)

    def write(self) -> None:
        function, arrays = self._function, self._arrays
        with function.loop(0, self._count) as candidate:
            own = arrays.lists.offset(candidate).load()
            seen, found = arrays.seen.offset(own), arrays.found.offset(own / self._classes)
            with function.when(seen.load().not_equal(self._of_list) & found.load().not_equal(self._of_image)):
                seen.store(seen.load() + 1)
                corner = arrays.numbers.offset(candidate).load() * _SIDES
                box = [arrays.boxes.offset(corner + side, self._dtype).load(self._dtype) for side in range(_SIDES)]
                judge = self._by_threshold if self._rule in ("greedy", "plain") else self._by_penalty
                is_held, worst = judge(candidate, own, box)
                with function.when(is_held):
                    self._hold(own, [*box, worst])
                    arrays.is_held.offset(candidate, U8).store(function.constant(1, U8))
                    found.store(found.load() + 1)

    def _held_at(self, row: int, position: Register) -> Register:
        return self._arrays.held.offset((self._count + _LANES) * row + position, self._dtype)

    def _hold(self, own: Register, numbers: list[Register]) -> None:
        end = self._arrays.ends.offset(own)
        for row, number in enumerate(numbers):
            self._held_at(row, end.load()).store(number)
        end.store(end.load() + 1)

    @contextlib.contextmanager
    def _rivals(self, own: Register, goes_on: Cell) -> Iterator[tuple[list[Register], Register]]:
        """A loop over the boxes that a list holds, a vector at a time. Gives their rows, and the lanes in use."""
        position, end = Cell(self._arrays.starts.offset(own).load()), self._arrays.ends.offset(own).load()
        with self._function.repeat_while(lambda: goes_on.get() & (position.get() < end)):
            rows = [self._held_at(row, position.get()).load(self._dtype, _LANES) for row in range(_SIDES + 1)]
            yield rows, self._function.vector(range(_LANES), I64) < end - position.get()
            position.set(position.get() + _LANES)

    def _by_threshold(self, candidate: Register, own: Register, box: list[Register]) -> tuple[Register, Register]:
        place, survives = self._arrays.thresholds.offset(own, self._dtype), Cell(self._function.constant(True, BOOL))
        threshold = place.load(self._dtype)
        with self._rivals(own, survives) as (rivals, is_in_use):
            if self._rule == "plain":
                clashes = _plain_overlap(rivals, box) > threshold
            else:
                clashes = ~(_overlap(rivals, box, self._pixel) <= threshold)
            survives.set(~(clashes & is_in_use).any())
        place.store(select(survives.get() & (threshold > 0.5), threshold * self._factor, threshold))
        return survives.get(), threshold.like(0)

    def _by_penalty(self, candidate: Register, own: Register, box: list[Register]) -> tuple[Register, Register]:
        """A rival that is overlapped itself takes less. Duplicates give 0 / 0, which every comparison passes over."""
        function, always = self._function, self._function.constant(True, BOOL)
        worst, penalty = (Cell(function.constant(each, self._dtype, _LANES)) for each in (0, self._rule == "linear"))
        with self._rivals(own, Cell(always)) as (rivals, is_in_use):
            overlap, excuse = _overlap(rivals, box, self._pixel), rivals[_SIDES]
            if self._rule == "linear":
                loss = (1 - overlap) / (1 - excuse)
            else:
                loss = (excuse * excuse - overlap * overlap) * self._factor
            worst.set(select(is_in_use & (overlap > worst.get()), overlap, worst.get()))
            penalty.set(select(is_in_use & (loss < penalty.get()), loss, penalty.get()))
        self._arrays.penalties.offset(candidate, self._dtype).store(_across_lanes(_least, penalty.get()))
        return always, _across_lanes(_greatest, worst.get())


def _least(first: Register, second: Register) -> Register:
    return select(first < second, first, second)


def _greatest(first: Register, second: Register) -> Register:
    return select(first > second, first, second)


def _across_lanes(combine: Callable[[Register, Register], Register], vector: Register) -> Register:
    return functools.reduce(combine, map(vector.lane, range(vector.lanes)))


def _sides(box: list[Register]) -> tuple[Register, Register]:
    return box[2] - box[0], box[3] - box[1]


def _shared_sides(first: list[Register], second: list[Register]) -> tuple[Register, Register]:
    return _sides([*map(_greatest, first[:2], second[:2]), *map(_least, first[2:_SIDES], second[2:_SIDES])])


def _overlap(first: list[Register], second: list[Register], pixel: Register) -> Register:
    """Intersection over union. A box that is inside out has no area."""

    def area(box: list[Register]) -> Register:
        width, height = _sides(box)
        return select((width < 0) | (height < 0), 0, (width + pixel) * (height + pixel))

    width, height = _shared_sides(first, second)
    shared = (width + pixel) * (height + pixel)
    is_apart = (first[0] > second[2]) | (first[2] < second[0]) | (first[1] > second[3]) | (first[3] < second[1])
    return select(is_apart, 0, shared / (area(first) + area(second) - shared))


def _plain_overlap(first: list[Register], second: list[Register]) -> Register:
    width, height = (select(side < 0, 0, side) for side in _shared_sides(first, second))
    return width * height / (operator.mul(*_sides(first)) + operator.mul(*_sides(second)) - width * height)
