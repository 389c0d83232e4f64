"""Finds the syntax tree of a function, and answers questions about it."""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import linecache
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from ..control.state import BREAK, CONTINUE, RETURN

FunctionNode = ast.FunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
LoopNode = ast.For | ast.While

# A function that holds one of these runs as Python runs it, like one whose source is not to be found.
_NOT_INTERPRETED = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFunctionDef, ast.ClassDef, ast.Match, ast.TryStar)
_PADDING = ("PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME")


@functools.lru_cache(maxsize=1024)
def _tree_of(code: CodeType, filename: str, text: str) -> FunctionNode | None:
    if (parsed := _parsed(text)) is None:
        return None
    tree, codes = parsed
    if not any(_is_compiled_alike(code, other) for other in codes):
        return None  # the file has been edited since it was imported
    nodes = [node for node in ast.walk(tree) if isinstance(node, FunctionNode) and _starts_like(node, code)]
    if len(nodes) > 1:
        nodes = [node for node in nodes if _holds_positions(node, code)]
    return (
        nodes[0]
        if len(nodes) == 1 and not any(isinstance(each, _NOT_INTERPRETED) for each in ast.walk(nodes[0]))
        else None
    )


def tree_of(code: CodeType, namespace: dict[str, Any]) -> FunctionNode | None:
    """None if the source is not to be had, or is not what the code was compiled from."""
    return _tree_of(code, code.co_filename, "".join(linecache.getlines(code.co_filename, namespace)))


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[ast.Module, list[CodeType]] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            code = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    _mangle(tree, "")
    return tree, list(codes_in(code))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _mangle(node: ast.AST, class_name: str) -> None:
    """Inside a class, Python reads `__name` as `_Class__name`."""
    for field in ("attr", "id", "arg"):
        name = getattr(node, field, None)
        if class_name and name and name.startswith("__") and not name.endswith("__") and type(node) is not ast.keyword:
            setattr(node, field, f"_{class_name}{name}")
    for child in ast.iter_child_nodes(node):
        _mangle(child, node.name.lstrip("_") if isinstance(node, ast.ClassDef) else class_name)


def _is_compiled_alike(code: CodeType, other: CodeType) -> bool:
    if (code.co_name, code.co_firstlineno) != (other.co_name, other.co_firstlineno):
        return False
    is_rewritten = any("@pytest_ar" in each.co_names for each in codes_in(code))  # pytest changes assertions
    return is_rewritten or _fingerprint(code) == _fingerprint(other)


def _fingerprint(code: CodeType) -> list[Any]:
    """The instructions, less the way in which methods are called, which depends on the rest of the file."""
    described = []
    for instruction in dis.get_instructions(code):
        name = instruction.opname.replace("LOAD_METHOD", "LOAD_ATTR")
        if instruction.opcode in dis.hasjrel or name.startswith("STORE_"):
            described.append(instruction.positions)  # which tell of the indentation
        if name not in _PADDING:
            described.append((name, None if instruction.opcode in dis.hasjrel else _text_of(instruction.argval)))
    return described


def _text_of(argument: Any) -> Any:
    if isinstance(argument, CodeType):
        return _fingerprint(argument)
    return argument if isinstance(argument, frozenset) else repr(argument)


def _starts_like(node: FunctionNode, code: CodeType) -> bool:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    count = code.co_argcount + code.co_kwonlyargcount
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    is_named_alike = getattr(node, "name", "<lambda>") == code.co_name and tuple(names) == code.co_varnames[:count]
    return is_named_alike and first == code.co_firstlineno


def _holds_positions(node: FunctionNode, code: CodeType) -> bool:
    """Tells apart lambdas on one line: one of the instructions was compiled from a part of this one's body."""
    body = node.body if isinstance(node, ast.Lambda) else node
    spans = {(each.lineno, each.end_lineno, each.col_offset, each.end_col_offset) for each in _own_expressions(body)}
    return not spans.isdisjoint(code.co_positions())


def _own_expressions(body: ast.AST) -> Iterator[ast.expr]:
    return (each for each in _own_nodes([body]) if isinstance(each, ast.expr))


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Without what is inside nested functions, and without the targets of comprehensions."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from _own_nodes([node.iter, *node.ifs])
        elif not isinstance(node, FunctionNode):
            yield from _own_nodes(ast.iter_child_nodes(node))


def body_of(node: FunctionNode) -> list[Any]:
    return [node.body] if isinstance(node, ast.Lambda) else node.body


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in _own_nodes(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ExceptHandler) and node.name:
            names.add(node.name)
    return names


@functools.lru_cache(maxsize=1024)
def names_of(node: FunctionNode) -> tuple[frozenset[str], frozenset[str]]:
    """The function's local names, and those that it declares global."""
    own = list(_own_nodes(body_of(node)))
    outer, declared = (
        {name for each in own if isinstance(each, kind) for name in each.names} for kind in (ast.Nonlocal, ast.Global)
    )
    parameters = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
    return frozenset((bound_names(body_of(node)) | parameters) - outer - declared), frozenset(declared)


def signature_of(node: FunctionNode, defaults: Iterable[Any], keyword_defaults: dict[str, Any]) -> inspect.Signature:
    kind, arguments = inspect.Parameter, node.args
    groups = {
        kind.POSITIONAL_ONLY: arguments.posonlyargs,
        kind.POSITIONAL_OR_KEYWORD: arguments.args,
        kind.VAR_POSITIONAL: [arguments.vararg],
        kind.KEYWORD_ONLY: arguments.kwonlyargs,
        kind.VAR_KEYWORD: [arguments.kwarg],
    }
    positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    given = dict(zip(reversed(positional), reversed(list(defaults)), strict=False)) | keyword_defaults
    return inspect.Signature(
        [
            inspect.Parameter(each.arg, group, default=given.get(each.arg, kind.empty))
            for group, members in groups.items()
            for each in members
            if each is not None
        ]
    )


def jumps_in(statements: Iterable[ast.AST]) -> set[int]:
    """The ways in which these statements may leave early."""
    found = set()
    for node in statements:
        if isinstance(node, LoopNode):
            found |= jumps_in(node.body) & {RETURN} | jumps_in(node.orelse)
        elif not isinstance(node, FunctionNode | ast.expr):
            own = {ast.Return: RETURN, ast.Break: BREAK, ast.Continue: CONTINUE}.get(type(node))
            found |= {own} if own else jumps_in(ast.iter_child_nodes(node))
    return found


def always_leaves(statements: list[ast.stmt]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, ast.If):
        return always_leaves(last.body) and always_leaves(last.orelse)
    return isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)


def loop_depth(node: ast.AST) -> int:
    return isinstance(node, LoopNode) + max(map(loop_depth, ast.iter_child_nodes(node)), default=0)


def names_read_outside(function: ast.AST, loop: LoopNode) -> set[str]:
    """Those that the function may read after the loop. Another `for` over the same name sets it before reading it."""

    def read_in(node: ast.AST) -> set[str]:
        if node is loop:
            return set().union(*map(read_in, loop.orelse), *(_all_read(each) for each in _closures(loop)))
        if isinstance(node, ast.Name):
            return set() if isinstance(node.ctx, ast.Store) else {node.id}
        names = set[str]().union(*map(read_in, ast.iter_child_nodes(node)))
        if isinstance(node, ast.For) and not node.orelse and not _closures(node) and loop not in ast.walk(node):
            return names - bound_names([node.target]) | read_in(node.iter)
        return names | (bound_names([node.target]) if isinstance(node, ast.AugAssign) else set())

    return read_in(function)


def _closures(node: ast.AST) -> list[ast.AST]:
    return [each for each in ast.walk(node) if isinstance(each, FunctionNode | ast.GeneratorExp)]


def _all_read(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
