"""The instructions that Python runs: library kernels, control flow and state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core.operations import Block, map_leaves
from ...ir.core.types import TensorType
from ...ir.dialects import builtin
from ...ir.dims import Expr, symbols_in
from ...ir.errors import CompilerError, ShapeError
from ...kernels.library import find_kernel, run_kernel
from ...kernels.library.registry import KERNEL_FAILURES, failure_at
from ...scope import Scope
from ...scope.device import is_on, to_host
from ..plan.demands import demands_of
from ..plan.instructions import Instruction, RegisterNumbers
from ..plan.sizes import Sizes, SizesCache, SymbolBinder
from ..targets import target_for
from ..targets.frame import Frame, Step
from .rng import KeyGenerator


class _PythonStep:
    """What these steps have in common: demands are checked before, and results are checked and stored after."""

    def __init__(self, instruction: Instruction, registers: RegisterNumbers, cache: SizesCache) -> None:
        self.op = op = instruction.op
        self.place = instruction.place
        self.operands = [registers[value] for value in op.operands]
        self.results = [registers[value] for value in op.results]
        self.frees = [registers[value] for value in instruction.frees]
        self.bind_symbols = SymbolBinder(op.symbols, op.results, cache)
        demands = demands_of([op])
        self._demands_after = {demand: at for demand, at in demands.items() if demand.symbols & set(op.symbols)}
        self._demands_before = {demand: at for demand, at in demands.items() if demand not in self._demands_after}

    def bind(self, sizes: Sizes) -> Any:
        return True

    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        raise NotImplementedError

    def __call__(self, frame: Frame) -> None:
        sizes = frame.sizes
        if (bound := sizes.bound.get(self)) is None:
            sizes.check(self._demands_before)
            bound = sizes.bound[self] = self.bind(sizes)
        results = self.compute(frame, bound)
        frame.sizes = sizes = self.bind_symbols(sizes, results)
        if (types := sizes.bound.get(self.op)) is None:
            sizes.check(self._demands_after)
            types = sizes.bound[self.op] = [_concrete_type(value.type, sizes) for value in self.op.results]
        for register, array, type in zip(self.results, results, types, strict=True):
            if type is not None and (array.shape != type.shape or array.dtype != type.dtype):
                self.refuse(array, type)  # a JIT kernel would trust the type, and could run past the array's end
            frame.values[register] = array
        for register in self.frees:
            frame.values[register] = None

    def refuse(self, array: np.ndarray, type: TensorType) -> None:
        actual = f"{array.dtype}{list(array.shape)}"
        raise CompilerError(f"a result is {actual} where {type} was inferred\n  in {self.op.location}")


def _concrete_type(type: Any, sizes: Sizes) -> TensorType | None:
    return type.with_shape(sizes.concrete(type.shape)) if isinstance(type, TensorType) else None


class LibraryCall(_PythonStep):
    def __init__(self, instruction: Instruction, registers: RegisterNumbers, cache: SizesCache) -> None:
        super().__init__(instruction, registers, cache)
        self._arguments = map_leaves(registers.__getitem__, self.op.arguments)
        self.xp = target_for(self.place).open()
        find_kernel(self.op.definition)

    def bind(self, sizes: Sizes) -> Any:
        first = self.op.results[0].type if self.op.results else None
        is_known = isinstance(first, TensorType) and not any(
            symbols_in(dim) & set(self.op.symbols) for dim in first.shape
        )
        attributes = sizes.concrete(self.op.attributes)
        return attributes, _concrete_type(first, sizes) if is_known else None

    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        operands, (attributes, result) = map_leaves(frame.values.__getitem__, self._arguments), bound
        try:
            return run_kernel(self.op.definition, operands, attributes, result, self.xp)
        except KERNEL_FAILURES as error:
            raise failure_at(self.op.location, error) from error


class Draw(LibraryCall):
    """A random op. Its key waits in a register of the step's own, where the call finds it as a last operand."""

    def __init__(
        self, instruction: Instruction, registers: RegisterNumbers, cache: SizesCache, generator: KeyGenerator
    ) -> None:
        super().__init__(instruction, registers, cache)
        self._generator, self._key = generator, registers[instruction]
        self._arguments += (self._key,)
        self._brings_key = isinstance(self.op.attributes.get("seed"), Expr)

    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        frame.values[self._key] = self.xp.asarray(np.int64(0) if self._brings_key else self._generator.next_key())
        return super().compute(frame, bound)


class GetVariable(_PythonStep):
    def __init__(self, instruction: Instruction, registers: RegisterNumbers, cache: SizesCache, scope: Scope) -> None:
        super().__init__(instruction, registers, cache)
        self._scope = scope

    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        array, type = self._scope[self.op["name"]], self.op.result.tensor
        array = array if is_on(array, self.place) else to_host(array)
        if (array.ndim, array.dtype) != (type.rank, type.dtype):
            self.refuse(array, type.on(None))
        return [frame.received(array).view()]  # a view, so that a fetch of it is copied

    def refuse(self, array: np.ndarray, type: TensorType) -> None:
        raise ShapeError(f"variable {self.op['name']!r} must be {type}, but is {array.dtype}{list(array.shape)}")


class SetVariable(GetVariable):
    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        frame.check()
        self._scope[self.op["name"]] = frame.values[self.operands[0]].copy()
        return []


class Region:
    def __init__(self, block: Block, steps: Sequence[Step], registers: RegisterNumbers) -> None:
        self._steps = steps
        self._arguments = [registers[value] for value in block.arguments]
        self._yielded = [registers[value] for value in block.yielded]
        own = {
            *block.arguments,
            *(value for op in block.ops for value in op.results if op.definition is not builtin.parameter),
        }
        self._leftovers = [registers[value] for value in {*block.arguments, *block.yielded} & own]

    def run(self, frame: Frame, arguments: Sequence[Any]) -> list[Any]:
        values = frame.values
        for register, array in zip(self._arguments, arguments, strict=True):
            values[register] = array
        for step in self._steps:
            step(frame)
        results = [values[register] for register in self._yielded]
        for register in self._leftovers:
            values[register] = None
        return results


class Branch(_PythonStep):
    def __init__(
        self, instruction: Instruction, registers: RegisterNumbers, cache: SizesCache, *regions: Region
    ) -> None:
        super().__init__(instruction, registers, cache)
        self.regions = regions

    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        return self.regions[0 if frame.values[self.operands[0]].item() else 1].run(frame, ())


class Loop(Branch):
    def compute(self, frame: Frame, bound: Any) -> Sequence[Any]:
        outer = frame.sizes
        again, *carried = (frame.values[register] for register in self.operands)
        while again.item():
            frame.sizes = self.bind_symbols(outer, carried)
            again, *carried = self.regions[0].run(frame, carried)
        return carried
