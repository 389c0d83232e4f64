"""Checks that a program is well formed, as passes must leave it."""

from __future__ import annotations

from collections import ChainMap, Counter

from .builder import infer_types
from .core import Block, Operation, Program, Value, flatten
from .definition import Trait
from .dims import Expr, Symbol
from .errors import CompilerError, Error
from .inference import Inference

Visible = ChainMap[Value | Symbol, bool]


def verify(program: Program) -> None:
    """Raise `CompilerError` unless each value and symbol is defined before its use, and each op has its right types."""
    for kind, names in [("feed", program.feed_names), ("fetch", program.fetch_names)]:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise CompilerError(f"there is more than one {kind} named {repeated[0]!r}")
    fed = (dim.atom for op in program.ops_named("pd_op.data") for dim in op["shape"] if isinstance(dim, Expr))
    feed_symbols = {atom for atom in fed if isinstance(atom, Symbol)}
    _verify_block(program.block, ChainMap(dict.fromkeys(feed_symbols, True)), is_region=False)


def _verify_block(block: Block, visible: Visible, *, is_region: bool) -> None:
    visible.update(dict.fromkeys(block.arguments, True))
    yields = [op for op in block.ops if op.name == "cf.yield"]
    if yields != (block.ops[-1:] if is_region else []) or (is_region and not yields):
        raise CompilerError("a region, and nothing else, must end in its only cf.yield")
    for op in block.ops:
        try:
            if is_region and op.name in ("pd_op.data", "pd_op.fetch"):
                raise CompilerError("feeds and fetches belong to the outermost block")
            _verify_op(op, visible)
        except Error as error:
            raise CompilerError(f"{error}\n  in {op.name}, from {op.location}") from None


def _verify_op(op: Operation, visible: Visible) -> None:
    if any(operand not in visible for operand in op.operands):
        raise CompilerError("an operand is used where it is not defined")
    if any(result in visible or result.producer is not op for result in op.results):
        raise CompilerError("a result is defined twice")
    if missing := [symbol for symbol in op.needed_symbols() if symbol not in visible]:
        raise CompilerError(f"dim {min(missing)} is used where it has no value")
    visible.update(dict.fromkeys(op.symbols, True))
    for region in op.regions:
        _verify_block(region, visible.new_child(), is_region=True)
        if op.has(Trait.ISOLATED) and region.captures():
            raise CompilerError("the region reads a value that is not among its arguments")
    types, _ = infer_types(op, Inference(_refuse_new_symbol, op.symbols))
    inferred, actual = [type.on(None) for type in flatten(types)], [result.type.on(None) for result in op.results]
    if inferred != actual:
        raise CompilerError(f"the results are {', '.join(map(str, actual))}, not {', '.join(map(str, inferred))}")
    visible.update(dict.fromkeys(op.results, True))


def _refuse_new_symbol(signed: bool) -> Symbol:
    raise CompilerError("the op reveals a dim that it does not declare")
