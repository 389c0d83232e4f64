"""Splits each group into `cinn_op.fusion`s, one for each kernel.

Computing a producer inside its consumer is always legal, since it is substitution; the question here is whether it
pays. Ops are taken from last to first, so each is judged knowing at which indices, and how often, it would be computed.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...analysis.broadcasts import EqualSizes, dynamic_broadcasts, restated
from ...analysis.fusability import require_primitives
from ...analysis.indices import (
    DEEPEST_DIVISION,
    LoopNamer,
    division_depth,
    divisions_in,
    extent_of,
    runs_in_step,
    trip_count,
    variables_of,
    visits_each_once,
)
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value, inputs_of
from ...core.types import Index, Shape
from ...debugging import is_debugging
from ...dialects import cinn_op
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.shape.transpose import transpose
from ...dialects.primitive import Assembly, Lookup, inner_extents, operand_indices
from ...dims import Dim, Expr, Symbol, estimate, loop_variables
from ...dims.polynomial import split_linear, terms_of
from ...rewriting import rewrite
from .outlining import outline

_MOST_COMPUTATIONS = 120  # in one loop nest; beyond this, compile time grows faster than anything is saved
_MOST_INDICES = 4  # at which one op may be computed in one nest
_MOST_DIVISIONS = 12  # in one index
_MOST_DIVIDED_TERMS = 80  # in all of those; sizes that are sums multiply out into many
_LANES = 8  # of a usual vector
_SLACK = 1.01  # for rounding in estimates


@dataclass(eq=False)
class PlannedFusion:
    position: int  # of its last op, which is where it runs
    ops: set[Operation] = field(default_factory=set)
    results: list[Value] = field(default_factory=list)
    nests: list[PlannedNest] = field(default_factory=list)


@dataclass(eq=False)
class PlannedNest:
    """The loops that write one result of a fusion, or one part of a result that is a concat or a pad."""

    fusion: PlannedFusion
    shape: Shape
    loops: frozenset[Symbol]
    rows: set[frozenset[Symbol]] = field(default_factory=set)  # the outer loops that its reductions depend on
    has_contraction: bool = False
    scanned: Symbol | None = None  # the loop that its scans run along, which must be the innermost
    computations: int = 0


@dataclass(frozen=True)
class Use:
    """One place where a value is wanted."""

    nest: PlannedNest
    index: Index
    loops: frozenset[Symbol]  # around that place
    count: float  # an estimate of the number of elements wanted
    is_whole: bool = False  # the value goes straight to the nest's result
    # The ops whose tests of the index, or lookups, it stands behind. No code is shared between different ones.
    guards: tuple[Operation, ...] = ()
    is_in_contraction: bool = False


def split_groups(program: Program, *, pads_are_free: bool = False) -> None:
    """`pads_are_free` is for a target on which testing an index at each read costs less than storing a padded copy."""

    def one_fusion_for_each_kernel(op: Operation, b: Builder) -> list[Value]:
        return _split(op, b, pads_are_free)

    rewrite(program, lambda op: [one_fusion_for_each_kernel] if op.definition is cinn_op.group else [])


def _split(op: Operation, b: Builder, pads_are_free: bool) -> list[Value]:
    body = op.body
    require_primitives(op)
    planner, original = _planner_for(body, pads_are_free)
    position = {inner: number for number, inner in enumerate(body.ops)}
    values = dict(zip(body.arguments, op.operands, strict=True))
    for fusion in _merge_siblings(planner.plan()):
        ops = sorted((original[twin.result] for twin in fusion.ops), key=position.__getitem__)
        outline(b, cinn_op.fusion, ops, [original[value].result for value in fusion.results], values)
    return [values[value] for value in body.yielded]


def fusion_obstacles(group: Operation, *, pads_are_free: bool = False) -> Iterator[tuple[Operation, Operation, str]]:
    """Each pair of a producer and a consumer in `group` that end up in different kernels, and why."""
    planner, original = _planner_for(group.body, pads_are_free)
    fusions = _merge_siblings(planner.plan())
    stored = {value for fusion in fusions for value in fusion.results}
    for fusion in fusions:
        made_here = {op.result for op in fusion.ops}
        for consumer in sorted(fusion.ops, key=planner.ops.index):
            for value in consumer.operands:
                if value in stored and value not in made_here:
                    reason = planner.obstacles.get(value, "it is computed in the kernel of an earlier consumer")
                    yield original[value], original[consumer.result], reason


def _planner_for(body: Block, pads_are_free: bool) -> tuple[_Planner, dict[Value, Operation]]:
    """It plans a copy in which no unknown size stretches. With it comes the op of `body` for each value of the copy."""
    usual = restated(body, EqualSizes(body, dynamic_broadcasts(body)))
    original = {twin.result: inner for twin, inner in zip(usual.ops_before_yield, body.ops, strict=False)}
    return _Planner(usual.ops_before_yield, usual.yielded, pads_are_free), original


def _widens(op: Operation) -> bool:
    return op.definition is cast and op.input.dtype.itemsize < op.result.dtype.itemsize


def _size(value: Value) -> int:
    return max(estimate(value.tensor.size), 1)


class _Planner:
    def __init__(self, ops: Sequence[Operation], outputs: Iterable[Value], pads_are_free: bool) -> None:
        self.ops, self.outputs, self.pads_are_free = ops, set(outputs), pads_are_free
        self.namer = LoopNamer()
        self.fusions: list[PlannedFusion] = []
        self.accesses: dict[Value, dict[Use, None]] = defaultdict(dict)
        self.row_values = _following(ops, Trait.REDUCTION)  # only these are worth reordering loops
        self.epilogues = _following(ops, Trait.CONTRACTION)
        self.obstacles: dict[Value, str] = {}  # why a kernel ends at each of these

    def plan(self) -> list[PlannedFusion]:
        for position, op in reversed(list(enumerate(self.ops))):
            accesses, is_output = list(self.accesses.pop(op.result, ())), op.result in self.outputs
            if op.has(Trait.VIEW) and any(_is_costly(operand_indices(op, access.index)[0]) for access in accesses):
                self._end_kernel(op, position, "its indices would cost more than a copy")
            elif op.has(Trait.VIEW, Trait.GENERATOR) and not (is_output and op.definition is cinn_op.reshape):
                self._compute(op, accesses)
                if is_output:
                    self._start_fusion(op, position)
            elif _widens(op) and not is_output and not any(access.is_in_contraction for access in accesses):
                self._compute(op, accesses)  # cheaper to repeat than to store and load
            elif op.definition is cinn_op.pad and self.pads_are_free and not is_output:
                self._compute(op, accesses)
            elif accesses or is_output:
                self._place(op, position, accesses, is_output)
        return self.fusions[::-1]

    def _place(self, op: Operation, position: int, accesses: list[Use], is_output: bool) -> None:
        """In the fusion that needs it first. If others need it too, that one must be able to store it on the way."""
        first = min((access.nest.fusion for access in accesses), key=lambda fusion: fusion.position, default=None)
        own = [access for access in accesses if access.nest.fusion is first]
        must_store = is_output or len(own) < len(accesses)
        obstacle = self._obstacle(op, own, must_store) if first else "nothing else in its group reads it"
        if obstacle is None:
            own[0].nest.fusion.results += [op.result] * must_store
            self._compute(op, own)
        else:
            self._end_kernel(op, position, obstacle)

    def _end_kernel(self, op: Operation, position: int, obstacle: str) -> None:
        self.obstacles[op.result] = obstacle
        if is_debugging("fusion"):
            print(f"a kernel ends at {op.name}, from {op.location}: {obstacle}", file=sys.stderr)
        self._start_fusion(op, position)

    def _obstacle(self, op: Operation, accesses: list[Use], must_store: bool) -> str | None:
        nest = accesses[0].nest
        if op.has(Trait.SCATTER):
            return "no element is known until all its updates are made"
        if any(access.nest is not nest for access in accesses) or len(accesses) > _MOST_INDICES:
            return "it would be computed in too many places"
        if op.has(Trait.CONTRACTION) and len(accesses) > 1:
            return "its consumer reads it at several places, and a register tile holds only one"
        if op.result in self.epilogues and _passes_twice(accesses):
            return "its consumer passes over all of it twice, and a contraction's result is stored anyway"
        if nest.computations >= _MOST_COMPUTATIONS:
            return "its consumer's kernel is long enough"
        if must_store and not any(self._can_store(op.result, access) for access in accesses):
            return "others read it too, and its consumer does not pass over each element once"
        return next(filter(None, (self._obstacle_at(op, access) for access in accesses)), None)

    def _obstacle_at(self, op: Operation, access: Use) -> str | None:
        nest, varying = access.nest, loop_variables(access.index)
        if access.is_in_contraction:
            return "a contraction reads each element many times"
        if op.has(Trait.SCAN) and not _can_scan(op, access):
            return "its consumer does not read it in the order in which it is computed"
        if nest.scanned and (
            op.has(Trait.CONTRACTION) or (op.has(Trait.REDUCTION) and nest.scanned in varying != nest.loops)
        ):
            return "a scan needs the loops in another order"
        if op.has(Trait.REDUCTION, Trait.CONTRACTION):
            if access.guards or nest.has_contraction or not varying <= nest.loops:
                return "its loop would not sit among the consumer's outer loops"
            if op.has(Trait.CONTRACTION) and (nest.rows or varying != access.loops or varying != nest.loops):
                return "a contraction needs the consumer's loops for its tiles"
            if op.has(Trait.CONTRACTION) and not _divides_evenly(access.index):
                return "one of the consumer's loops would run along both the rows and the columns of a contraction"
            if op.has(Trait.CONTRACTION) and _cuts_columns_short(op, access.index):
                return "its consumer takes its columns in pieces that would not fill a vector"
        if _once_for_each_row(op.result in self.row_values, access):
            access = _hoisted(access)
        elif op.has(Trait.REDUCTION) and varying != access.loops:
            return "another reduction needs the loops in another order"
        return "each element would be computed many times" if access.count > _size(op.result) * _SLACK else None

    def _can_store(self, value: Value, access: Use) -> bool:
        is_outer = loop_variables(access.index) <= access.nest.loops
        return is_outer and not access.guards and visits_each_once(value.shape, access.index)

    def _start_fusion(self, op: Operation, position: int) -> None:
        self.fusions.append(PlannedFusion(position, results=[op.result]))
        self._compute(op, [self._whole(self.fusions[-1], op.result)])

    def _whole(self, fusion: PlannedFusion, value: Value) -> Use:
        index = self.namer.outer(value.shape)
        fusion.nests.append(PlannedNest(fusion, value.shape, loop_variables(index)))
        return Use(fusion.nests[-1], index, loop_variables(index), _size(value), is_whole=True)

    def _compute(self, op: Operation, accesses: Iterable[Use]) -> None:
        for access in accesses:
            access.nest.fusion.ops.add(op)
            access.nest.computations += not op.has(Trait.GENERATOR)
            for operand, wanted in zip(op.operands, self._operand_accesses(op, access), strict=True):
                self.accesses[operand][wanted] = None

    def _operand_accesses(self, op: Operation, access: Use) -> list[Use]:
        is_assembled = isinstance(op.definition, Assembly)
        if is_assembled and access.is_whole:  # each part is written straight to its place, by loops of its own
            return [self._whole(access.nest.fusion, operand) for operand in op.operands]
        if op.has(Trait.SCATTER):
            return [self._whole(access.nest.fusion, op.input), *self._update_accesses(op, access)]
        if not op.has(Trait.VIEW) and _once_for_each_row(op.result in self.row_values, access):
            access = _hoisted(access)
        if op.has(Trait.SCAN):
            access.nest.scanned = _scanned_loop(op, access) or access.nest.scanned
        inner = self.namer.inner(inner_extents(op), access.index)
        indices = operand_indices(op, access.index, inner)
        access = replace(access, is_whole=access.is_whole and op.definition is transpose)
        if op.has(Trait.REDUCTION, Trait.CONTRACTION):
            access = _entered(op, access, loop_variables(inner))
        accesses = [replace(access, index=index) for index in indices]
        if is_assembled:
            shares = (_size(operand) / _size(op.result) for operand in op.operands)
            return [_behind(op, replace(a, count=a.count * share)) for a, share in zip(accesses, shares, strict=True)]
        if isinstance(op.definition, Lookup):
            accesses[0] = _behind(op, accesses[0])
        return accesses

    def _update_accesses(self, op: Operation, access: Use) -> list[Use]:
        """Its updates have loops of their own, which run in order and hold no reduction."""
        loops = _behind(op, replace(self._whole(access.nest.fusion, op.operands[-1]), is_whole=False))
        pairs = zip(op.operands, operand_indices(op, access.index, loops.index), strict=True)
        return [replace(loops, index=index, count=_size(operand)) for operand, index in pairs][1:]


def _behind(guard: Operation, access: Use) -> Use:
    return replace(access, guards=(*access.guards, guard))


def _is_costly(index: Index) -> bool:
    divisions = divisions_in(index)
    terms = sum(len(terms_of(operand)) for division in divisions for operand in division.operands)
    return division_depth(index) > DEEPEST_DIVISION or len(divisions) > _MOST_DIVISIONS or terms > _MOST_DIVIDED_TERMS


def _scanned_loop(scan: Operation, access: Use) -> Symbol | None:
    return next(iter(variables_of((access.index[scan["axis"]],))), None)


def _can_scan(scan: Operation, access: Use) -> bool:
    nest, loop = access.nest, _scanned_loop(scan, access)
    is_free = nest.scanned in (None, loop) and not nest.has_contraction and all(loop not in row for row in nest.rows)
    return is_free and not access.guards and access.loops == nest.loops and runs_in_step(scan, access.index, nest.loops)


def _divides_evenly(index: Index) -> bool:
    """Whether splitting loops would rid `index` of its divisions."""
    return all(
        isinstance(numerator, Expr) and isinstance(loop := numerator.atom, Symbol) and extent_of(loop) % divisor == 0
        for numerator, divisor in (division.operands for division in divisions_in(index))
    )


def _cuts_columns_short(contraction: Operation, index: Index) -> bool:
    """As a pixel shuffle does. The columns are the axes that the second operand alone has."""
    plain = (namer := LoopNamer()).outer(contraction.result.shape)
    left, right = operand_indices(contraction, plain, namer.inner(inner_extents(contraction), plain))
    columns = loop_variables(right) - loop_variables(left)
    long = (at for at, own in zip(index, plain, strict=True) if trip_count(loop_variables([own]) & columns) >= _LANES)
    return any(divisions_in([at]) and _longest_run(at) < _LANES for at in long)


def _longest_run(position: Dim) -> int:
    """For how many trips of some loop it takes steps of one."""
    divisions = [division.operands for division in divisions_in([position])]
    runs = (
        [extent_of(loop), *(divisor for numerator, divisor in divisions if loop in loop_variables([numerator]))]
        for loop in loop_variables([position])
        if split_linear(position, loop)[0] == 1
    )
    return max((min(map(estimate, limits)) for limits in runs), default=1)


def _entered(op: Operation, access: Use, inner: frozenset[Symbol]) -> Use:
    if op.has(Trait.CONTRACTION):
        access.nest.has_contraction = True
    else:
        access.nest.rows.add(loop_variables(access.index))
    count = access.count * trip_count(inner)
    return replace(access, loops=access.loops | inner, count=count, is_in_contraction=op.has(Trait.CONTRACTION))


def _once_for_each_row(is_row_value: bool, access: Use) -> bool:
    """Whether the loops that the element depends on can be the outermost, so that it is computed outside the others."""
    varying = loop_variables(access.index)
    is_nested = all(varying <= row or row <= varying for row in access.nest.rows)
    return not access.guards and (not varying or (is_row_value and varying <= access.nest.loops and is_nested))


def _hoisted(access: Use) -> Use:
    varying = loop_variables(access.index)
    return access if varying == access.loops else replace(access, loops=varying, count=trip_count(varying))


def _passes_twice(accesses: Sequence[Use]) -> bool:
    """Whether a reduction to one number reads the value, and the nest's own loops then read it again."""
    varying = [(loop_variables(access.index), access.nest.loops) for access in accesses]
    return {loops.isdisjoint(outer) for loops, outer in varying if loops} == {False, True}


def _following(ops: Sequence[Operation], trait: Trait) -> set[Value]:
    """The results of the ops that have this trait, and what follows from them at the same size."""
    values: set[Value] = set()
    for op in ops:
        keeps_size = op.has(Trait.ELEMENTWISE) or op.definition in (cinn_op.reshape, transpose)
        if op.has(trait) or (keeps_size and not values.isdisjoint(op.operands)):
            values.add(op.result)
    return values


def _merge_siblings(fusions: list[PlannedFusion]) -> list[PlannedFusion]:
    """Fusions of one shape that read the same tensor can read it once, if the earlier one can wait for the later."""
    inputs = {fusion: set(inputs_of(fusion.ops)) - {op.result for op in fusion.ops} for fusion in fusions}
    first_use: dict[Value, int] = {}
    for fusion in reversed(fusions):
        first_use.update(dict.fromkeys(inputs[fusion], fusion.position))
    readers: dict[tuple[Value, Shape], PlannedFusion] = {}
    merged: set[PlannedFusion] = set()
    for fusion in fusions:
        nest, *other_nests = fusion.nests
        if other_nests or nest.has_contraction or nest.scanned:
            continue
        keys = [(value, nest.shape) for value in inputs[fusion] if _size(value) >= _size(fusion.results[0])]
        for earlier in sorted(
            {readers[key] for key in keys if key in readers} - merged, key=lambda other: -other.position
        ):
            can_wait = all(first_use.get(value, sys.maxsize) > fusion.position for value in earlier.results)
            if can_wait and nest.computations + earlier.nests[0].computations <= _MOST_COMPUTATIONS:
                fusion.ops |= earlier.ops
                fusion.results += earlier.results
                nest.computations += earlier.nests[0].computations
                merged.add(earlier)
        readers.update(dict.fromkeys(keys, fusion))
    return [fusion for fusion in fusions if fusion not in merged]
