"""Checks that a program is well formed, as passes must leave it."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager

from ..dims import Expr, Symbol, symbols_in
from ..errors import CompilerError, Error
from .builder import Program
from .definition import Trait
from .inference import Inference
from .operations import Block, Operation, Value, flatten
from .type_rules import infer_types
from .types import dims_of

Visible = ChainMap[Value | Symbol, bool]


def verify(program: Program) -> None:
    """Raise `CompilerError` unless each value and symbol is defined before its use, and each op has its right types."""
    verify_structure(program)
    for op in program.block.walk():
        with _blaming(op):
            _verify_types(op)


def verify_structure(program: Program) -> None:
    """All that can be wrong with a program whose ops have only just been given their types."""
    for kind, names in [("feed", program.feed_names), ("fetch", program.fetch_names)]:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise CompilerError(f"there is more than one {kind} named {repeated[0]!r}")
    feed_symbols = _feed_symbols(program)
    _verify_bound_once(program, feed_symbols)
    _verify_block(program.block, ChainMap(dict.fromkeys(feed_symbols, True)), is_region=False)


@contextmanager
def _blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise CompilerError(f"{error}\n  in {op.name}, from {op.location}") from None


def _feed_symbols(program: Program) -> set[Symbol]:
    """The symbols that are a feed's axis by themselves. Feeds are checked before a run, so they use no other."""
    feeds = [op for op in program.block.walk() if op.has(Trait.FEED)]
    atoms = (dim.atom for op in feeds for dim in op["shape"] if isinstance(dim, Expr))
    symbols = {atom for atom in atoms if isinstance(atom, Symbol)}
    for op in feeds:
        with _blaming(op):
            _require_values(op, symbols)
    return symbols


def _verify_bound_once(program: Program, feed_symbols: set[Symbol]) -> None:
    """If a symbol could take a second value, the tensors made under the first would have types that lie."""
    bound = set(feed_symbols)
    for op in program.block.walk():
        for symbol in op.symbols:
            if symbol in bound:
                raise CompilerError(f"dim {symbol} gets a value twice\n  in {op.name}, from {op.location}")
            bound.add(symbol)


def _verify_block(block: Block, visible: Visible, *, is_region: bool) -> None:
    visible.update(dict.fromkeys(block.arguments, True))
    yields = [op for op in block.ops if op.has(Trait.TERMINATOR)]
    if yields != (block.ops[-1:] if is_region else []) or (is_region and not yields):
        raise CompilerError("a region, and nothing else, must end in its only cf.yield")
    for op in block.ops:
        with _blaming(op):
            if is_region and op.has(Trait.FEED, Trait.FETCH):
                raise CompilerError("feeds and fetches belong to the outermost block")
            _verify_op(op, visible)


def _verify_op(op: Operation, visible: Visible) -> None:
    if any(operand not in visible for operand in op.operands):
        raise CompilerError("an operand is used where it is not defined")
    if any(result in visible or result.producer is not op for result in op.results):
        raise CompilerError("a result is defined twice")
    _require_values(op, visible)
    if op.symbols and any(isinstance(dim, Expr) and dim.symbols & {*op.symbols} for dim in op.attribute_leaves()):
        raise CompilerError("an attribute uses a dim that only running the op reveals")
    # A loop's body runs with the dims that it carries; those that a branch reveals are known only after it.
    carried = {symbol for region in op.regions for value in region.arguments for symbol in _symbols_of(value)}
    for region in op.regions:
        _verify_block(region, visible.new_child(dict.fromkeys(carried & set(op.symbols), True)), is_region=True)
        if op.has(Trait.ISOLATED) and region.captures():
            raise CompilerError("the region reads a value that is not among its arguments")
    visible.update(dict.fromkeys(op.symbols, True))
    visible.update(dict.fromkeys(op.results, True))


def _symbols_of(value: Value) -> set[Symbol]:
    return {symbol for dim in dims_of(value.type) for symbol in symbols_in(dim)}


def _require_values(op: Operation, known: Container[Value | Symbol]) -> None:
    if missing := [symbol for symbol in op.needed_symbols() if symbol not in known]:
        raise CompilerError(f"dim {min(missing)} is used where it has no value")


def _verify_types(op: Operation) -> None:
    types = infer_types(op, Inference(_refuse_new_symbol, op.symbols))
    inferred, actual = [type.on(None) for type in flatten(types)], [result.type.on(None) for result in op.results]
    if inferred != actual:
        raise CompilerError(f"the results are {', '.join(map(str, actual))}, not {', '.join(map(str, inferred))}")


def _refuse_new_symbol(signed: bool) -> Symbol:
    raise CompilerError("the op reveals a dim that it does not declare")
