"""The facts that `piragua inspect` shows. None of them needs a device, or a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...executor.plan.block_plan import BlockPlan
from ...executor.plan.instructions import Instruction, RegisterNumbers, bytes_of
from ...executor.plan.sizes import Sizes
from ...executor.run.feeds import Feeds
from ...executor.targets.target import Target
from ...frontend.formats.paddle.document import SavedBlock, SavedOp, read_document
from ...frontend.formats.paddle.translation import check_supported
from ...ir import Program
from ...ir.core.definition import Trait
from ...ir.core.operations import Block, Value
from ...ir.dims import symbols_in
from ...ir.errors import UnsupportedError
from ..feeds import Shapes
from .labels import kind_of_instruction, result_types, title_of

KINDS = ("fused", "library", "copy", "control")


class NestedPlan:
    """The plan of a block, and of each region of its control flow."""

    def __init__(self, block: Block, registers: RegisterNumbers, prefix: str = "") -> None:
        self.block, self.prefix = BlockPlan(block, registers), prefix
        self.regions = {
            instruction: [
                NestedPlan(region, registers, f"{self.number_of(instruction)}.{number}.")
                for number, region in enumerate(instruction.op.regions)
            ]
            for instruction in self.block.instructions
            if kind_of_instruction(instruction) == "control"
        }

    def number_of(self, instruction: Instruction) -> str:
        """`3.1.0` is the first instruction in the second region of instruction 3."""
        return f"{self.prefix}{instruction.number}"

    def walk(self) -> Iterator[tuple[str, Instruction]]:
        for instruction in self.block.instructions:
            yield self.number_of(instruction), instruction
            for region in self.regions.get(instruction, ()):
                yield from region.walk()


def describe_program(program: Program) -> dict[str, Any]:
    counts = Counter(op.name for op in program.block.walk() if not op.has(Trait.INTERFACE))
    return {
        "feeds": [_described(op["name"], op.result) for op in program.feeds],
        "fetches": [_described(op["name"], op.input) for op in program.fetches],
        "ops": dict(counts.most_common()),
        "unsupported_ops": {},
        "parameters": len(program.weights),
        "parameter_bytes": sum(weight.nbytes for weight in program.weights.values()),
    }


def _described(name: str, value: Value) -> dict[str, Any]:
    shape = [dim if isinstance(dim, int) else str(dim) for dim in value.shape]
    return {"name": name, "dtype": value.dtype.name, "shape": shape}


def describe_unsupported(file: Path) -> dict[str, Any] | None:
    """As much as Paddle's file says by itself, if it has ops that piragua lacks. Its types of results are not sound."""
    ops = list(read_document(file).walk())
    counts = Counter(op.name for op in ops)
    supported = {name: _is_supported(op) for name, op in {op.name: op for op in ops}.items()}
    if all(supported.values()):
        return None
    interface = ("builtin.parameter", "pd_op.data", "pd_op.feed", "pd_op.fetch", "cf.yield")
    return {
        "feeds": [_declared(op) for op in ops if op.name in ("pd_op.data", "pd_op.feed")],
        "fetches": [_declared(op) for op in ops if op.name == "pd_op.fetch"],
        "ops": {name: count for name, count in counts.most_common() if name not in interface},
        "unsupported_ops": {name: count for name, count in counts.most_common() if not supported[name]},
        "parameters": counts["builtin.parameter"],
        "parameter_bytes": None,
    }


def _is_supported(op: SavedOp) -> bool:
    try:
        check_supported(SavedBlock([], [replace(op, regions=[])]), "")
    except UnsupportedError:
        return False
    return True


def _declared(op: SavedOp) -> dict[str, Any]:
    dtype, shape = op.attributes.get("dtype"), op.attributes.get("shape")
    sizes = (
        [size if isinstance(size, int) and size >= 0 else "?" for size in shape] if isinstance(shape, list) else None
    )
    return {"name": str(op.attributes.get("name")), "dtype": dtype if isinstance(dtype, str) else None, "shape": sizes}


def describe_instructions(plan: NestedPlan, target: Target) -> list[dict[str, Any]]:
    loops = (instruction.op for _, instruction in plan.walk() if target.follows_natively(instruction.op))
    native = {op for loop in loops for op in loop.walk()}
    return [
        {
            "number": number,
            "kind": kind_of_instruction(instruction),
            "place": instruction.place,
            "in_python": not instruction.is_jit and instruction.op not in native,
            "ops": title_of(instruction),
            "results": result_types(instruction),
            "sources": instruction.sources,
        }
        for number, instruction in plan.walk()
        if kind_of_instruction(instruction) in KINDS
    ]


def describe_memory(kernel_program: Program, plan: NestedPlan, shapes: Shapes) -> dict[str, Any]:
    """At these shapes of the feeds. What only a run can size is counted, and left out."""
    sizes = Feeds(kernel_program).sizes([shapes[name] for name in kernel_program.feed_names])
    block = plan.block
    made = [value for instruction in block.instructions for value in instruction.op.results]
    sized = {value: sizes.evaluate(bytes_of(value)) for value in made if _is_sized(value, sizes)}
    in_arena = block.arena.slot_of
    return {
        "feed_shapes": shapes,
        "weight_bytes": sum(bytes_of(op.result) for op in kernel_program.ops_named("builtin.parameter")),
        "arena_bytes": block.arena.offsets(sizes)[-1],
        "arena_slots": len(set(in_arena.values())),
        "arena_values": len(in_arena),
        "arena_bytes_without_reuse": sum(sized[value] for value in in_arena),
        "other_peak_bytes": _peak(
            block.instructions, {value: sized[value] for value in sized.keys() - in_arena.keys()}
        ),
        "values_sized_by_data": len(made) - len(sized),
        "regions_left_out": sum(map(len, plan.regions.values())),
    }


def _is_sized(value: Value, sizes: Sizes) -> bool:
    return symbols_in(bytes_of(value)) <= sizes.symbols.keys()


def _peak(instructions: Iterable[Instruction], sized: dict[Value, int]) -> int:
    alive = peak = 0
    for instruction in instructions:
        alive += sum(sized.get(value, 0) for value in instruction.op.results)
        peak = max(peak, alive)
        alive -= sum(sized.get(value, 0) for value in instruction.frees)
    return peak
