"""Gives every op and every tensor its place, and copies what is on the wrong one."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...core.builder import Builder, Program
from ...core.contents import is_small
from ...core.definition import OpDefinition, Trait
from ...core.locations import Location
from ...core.operations import Block, Operation, Value, map_leaves
from ...core.types import CPU, TensorType, kind_of
from ...dialects import builtin, pd_kernel
from ...dialects.pd_op.creation import full
from ...dialects.pd_op.structure import control_flow
from ...dialects.pd_op.structure.interface import data, fetch
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops
from ..fuse.outlining import inline_body


def forget_places(program: Program) -> None:
    """A kernel program may be lowered again, also for another place."""
    for op in program.block.walk():
        op.place = None
        for value in (*op.results, *(argument for region in op.regions for argument in region.arguments)):
            value.type = value.type.on(None)
    rewrite(program, lambda op: [_drop_copy] if op.definition in (pd_kernel.memcpy_h2d, pd_kernel.memcpy_d2h) else [])


def _drop_copy(op: Operation, b: Builder) -> Value:
    return op.input


def place_ops(program: Program, place: str, has_kernel: Callable[[OpDefinition], bool]) -> None:
    """With `place` the CPU, all is there, whatever an op's own `place` attribute says."""
    placer = _Placer(program, place, has_kernel)
    placer.block(program.block, ())
    if placer.twins:  # a constant may now be read on the other place alone
        drop_dead_ops(program)


def _place_of(value: Value) -> str | None:
    """None for a list of tensors, whose elements are always on the executor's place."""
    return value.type.place if isinstance(value.type, TensorType) else None


def _is_shape_like(value: Value) -> bool:
    return is_small(value) and kind_of(value.dtype) != "f"


class _Placer:
    def __init__(self, program: Program, place: str, has_kernel: Callable[[OpDefinition], bool]) -> None:
        self.b, self.place, self.has_kernel = program.builder, place, has_kernel
        self.homes: dict[Value, Block] = {}
        self.twins: dict[Value, Value] = {}  # each value on the place that is not its own
        self.constants: dict[Value, Operation] = {}  # those that can be had on either place, as they were unplaced
        self.replacements: dict[Value, Value] = {}
        readers = (op for op in program.block.walk() if not self._needs_the_host(op))
        self.read_on_device = {value for op in readers for value in op.operands}

    def block(self, block: Block, argument_places: Sequence[str]) -> None:
        """The operands of a `cf.yield` stay where they are: the op that holds the region decides their places."""
        for value, place in zip(block.arguments, argument_places, strict=True):
            self._settle(value, place, block)
        ops, block.ops = block.ops, []
        for op in ops:
            self._visit(op, block)

    def _visit(self, op: Operation, block: Block) -> None:
        op.replace_operands(self.replacements)
        if op.definition is control_flow.if_:
            places = self._branch(op)
        elif op.definition is control_flow.while_:
            places = self._loop(op)
        elif op.has(Trait.TERMINATOR):
            places = []
        elif (place := self._choose_place(op)) != self.place and op.has(Trait.ISOLATED):
            return self._dissolve(op, block)
        else:
            places = [place] * len(op.results)
            self._put(op, place)
        for value, place in zip(op.results, places, strict=True):
            self._settle(value, place, block)
        block.ops.append(op)

    def _settle(self, value: Value, place: str, block: Block) -> None:
        value.type, self.homes[value] = value.type.on(place), block

    def _needs_the_host(self, op: Operation) -> bool:
        if op.definition in (fetch, builtin.read_dims) or op.place == CPU:
            return True
        return _runs_a_library_kernel(op) and not self.has_kernel(op.definition)

    def _choose_place(self, op: Operation) -> str:
        if self.place == CPU or self._needs_the_host(op):
            return CPU
        if own := op.attributes.get("place"):
            return CPU if own == CPU else self.place  # which GPU a model was saved on is of no account
        if op.definition is data:
            return self.place if op.result in self.read_on_device or not _is_shape_like(op.result) else CPU
        if op.definition in (builtin.parameter, builtin.get_variable, builtin.set_variable):
            return self.place
        # Loop counters, conditions and shapes are wanted on the host, and too small to be worth a launch.
        stays = all(map(self._is_at_hand, op.operands)) and all(map(_is_shape_like, op.results))
        return CPU if stays else self.place

    def _is_at_hand(self, value: Value) -> bool:
        return _is_shape_like(value) and (_place_of(value) == CPU or value in self.constants)

    def _put(self, op: Operation, place: str) -> None:
        is_immediate = op.definition is full and (op["place"] is None or op.result.tensor.size == 1)
        if is_immediate or op.definition is builtin.parameter:
            self.constants[op.result] = Operation(**vars(op))
        op.arguments = map_leaves(lambda operand: self._on(operand, place), op.arguments)
        op.place = None if op.has(Trait.INTERFACE) else place

    def _dissolve(self, op: Operation, block: Block) -> None:
        with self.b.inside(Block()) as body:
            results = inline_body(op, self.b) or []
        for inner in body.ops:
            self._visit(inner, block)
        self.replacements.update(zip(op.results, results, strict=True))

    def _branch(self, op: Operation) -> list[str]:
        op.place, op.arguments = CPU, (self._on(op.input, CPU),)
        for region in op.regions:
            self.block(region, ())
        pairs = zip(*(region.yielded for region in op.regions), strict=True)
        places = [CPU if all(map(self._is_at_hand, pair)) else self.place for pair in pairs]
        for region in op.regions:
            self._yield_on(region, places)
        return places

    def _loop(self, op: Operation) -> list[str]:
        (region,), (condition, values) = op.regions, op.arguments
        pairs = zip(values, region.arguments, strict=True)
        places = [CPU if self._is_at_hand(first) and _is_shape_like(later) else self.place for first, later in pairs]
        op.place, op.arguments = CPU, (self._on(condition, CPU), tuple(map(self._on, values, places)))
        self.block(region, places)
        self._yield_on(region, [CPU, *places])
        return places

    def _yield_on(self, region: Block, places: Sequence[str]) -> None:
        closing = region.ops.pop()
        closing.arguments = (tuple(map(self._on, closing.operands, places)),)
        region.ops.append(closing)

    def _on(self, value: Value, place: str) -> Value:
        """A twin is made in the block that made the value, and so once, however often a loop inside it turns."""
        if _place_of(value) in (place, None):
            return value
        if value not in self.twins:
            with self.b.inside(self.homes[value]):
                self.twins[value] = self._twin(value, place)
            self._settle(self.twins[value], place, self.homes[value])
        return self.twins[value]

    def _twin(self, value: Value, place: str) -> Value:
        if value in self.constants:
            twin = self.b.copy(self.constants[value], {})
            twin.place = None if twin.has(Trait.INTERFACE) else place
            return twin.result
        location = value.producer.location if value.producer else Location(control_flow.while_.name, "a carried value")
        with self.b.at(location), self.b.on(self.place):
            return self.b.create(pd_kernel.memcpy_d2h if place == CPU else pd_kernel.memcpy_h2d, value)


def _runs_a_library_kernel(op: Operation) -> bool:
    is_state = op.definition in (builtin.get_variable, builtin.set_variable)
    return not op.regions and not op.has(Trait.INTERFACE) and not is_state
