"""Runs the statements of a function, but for its loops.

A jump sets the variable `JUMP`. If the data decides whether it is taken, that variable becomes a traced value like any
other, and the statements that follow go in a branch on it.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...tracing import Traced
from ...tracing.storage import Doubt
from ..capture.kinds import MISSING
from ..control.failures import Raised, is_factorization, keep_failures
from ..control.state import BREAK, CONTINUE, JUMP, RESULT, RETURN, RUNNING, FunctionState
from .builtins import truth
from .expressions import OPERATORS, ExpressionRules
from .opaque import OpaqueRunner, defaults_of, is_own_function
from .scopes import Closure, Names
from .syntax import always_leaves, names_of, signature_of, tree_of

_DEEPEST = 40  # calls inside calls; each takes many frames of Python's own stack
_HARMLESS_CONTEXTS = (np.errstate, warnings.catch_warnings, contextlib.nullcontext)


class StatementRules(ExpressionRules):
    """A method `_Kind` runs the nodes of the class `ast.Kind`."""

    def __init__(self, state: FunctionState) -> None:
        super().__init__(state)
        self._opaque = OpaqueRunner(self)
        self._handling: list[Raised] = []

    def call_users(self, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        if len(self.state.calls) > _DEEPEST:
            raise TracingError("calls nest too deeply. A recursion that the data ends cannot be traced; write a loop")
        if is_own_function(function):
            return self._opaque.run(function, None, arguments, keywords)
        if isinstance(function, Closure):
            node, signature, parent, function = (
                function.node,
                function.signature,
                function.names,
                function.names.function,
            )
        else:
            function = function if self.capture.origin_of(function) else self.capture.adopt(function, function.__name__)
            if (node := tree_of(function.__code__, function.__globals__)) is None:
                names = Names(self.attributes, function, None, ())
                return self._opaque.run(function, names, arguments, keywords)
            signature, parent = signature_of(node, *defaults_of(self, function)), None
        own, declared = names_of(node)
        names = Names(self.attributes, function, node, own, declared_global=declared, parent=parent)
        bound = self.natively(lambda: signature.bind(*arguments, **keywords))
        bound.apply_defaults()
        names.update(bound.arguments | {JUMP: RUNNING})
        return self._run_call(names)

    def _run_call(self, names: Names) -> Any:
        site = self.trace.site
        self.state.calls.append(names)
        try:
            if isinstance(body := names.node.body, list):
                self.run_block([*body, ast.copy_location(ast.Return(None), body[-1])], names)
            else:
                names[RESULT] = self.evaluate(body, names)
        finally:
            self.state.calls.pop()
        if isinstance(result := names[RESULT], Doubt):
            raise result.error()
        self.trace.site = site or self.trace.site
        return result

    def if_running(self, names: Names, run: Callable[[], Any], otherwise: Callable[[], Any] = lambda: None) -> Any:
        def resume() -> Any:
            names[JUMP] = RUNNING
            return run()

        return self.choose(truth(self, names[JUMP] == RUNNING), resume, otherwise)

    def run_block(self, statements: list[ast.stmt], names: Names) -> None:
        for number, statement in enumerate(statements):
            if names[JUMP] is not RUNNING:
                return self._run_rest(statements[number:], names)
            self.locate(statement, names)
            if isinstance(statement, ast.If):
                if self._run_if(statement, statements[number + 1 :], names):
                    return None
            elif method := getattr(self, f"_{type(statement).__name__}", None):
                method(statement, names)
            else:
                raise TracingError(f"a statement of the kind {type(statement).__name__} cannot be traced")
        return None

    def _run_rest(self, statements: list[ast.stmt], names: Names) -> None:
        self.if_running(names, lambda: self.run_block(statements, names))

    def _run_if(self, node: ast.If, rest: list[ast.stmt], names: Names) -> bool:
        """Where one side always leaves, the rest of the block joins the other. Returns whether it did."""
        test = self.condition(node.test, names)
        takes_rest = not isinstance(test, bool) and (always_leaves(node.body) or always_leaves(node.orelse))

        def side(statements: list[ast.stmt]) -> Callable[[], None]:
            return lambda: self.run_block(statements + rest if takes_rest else statements, names)

        self.choose(test, side(node.body), side(node.orelse))
        return takes_rest

    def _Pass(self, node: ast.stmt, names: Names) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr, names: Names) -> None:
        ops = self.trace.builder.block.ops
        if isinstance(self.evaluate(node.value, names), Traced) and ops and is_factorization(ops[-1]):
            keep_failures(self.trace, ops[-1:])

    def _Return(self, node: ast.Return, names: Names) -> None:
        names[RESULT], names[JUMP] = node.value and self.evaluate(node.value, names), RETURN

    def _Break(self, node: ast.Break, names: Names) -> None:
        names[JUMP] = BREAK

    def _Continue(self, node: ast.Continue, names: Names) -> None:
        names[JUMP] = CONTINUE

    def _Assign(self, node: ast.Assign, names: Names) -> None:
        value = self.evaluate(node.value, names)
        for target in node.targets:
            self.assign(target, value, names)

    def _AnnAssign(self, node: ast.AnnAssign, names: Names) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value, names), names)

    def _Delete(self, node: ast.Delete, names: Names) -> None:
        for target in node.targets:
            self.assign(target, MISSING, names)

    def _AugAssign(self, node: ast.AugAssign, names: Names) -> None:
        def updated(old: Any) -> Any:
            return self.operate(
                getattr(operator, f"i{OPERATORS[type(node.op)]}"), old, self.evaluate(node.value, names)
            )

        if isinstance(target := node.target, ast.Name):
            return names.store(target.id, updated(names.load(target.id)))
        owner = self.evaluate(target.value, names)
        if isinstance(target, ast.Attribute):
            return self.set_attribute(owner, target.attr, updated(self.get_attribute(owner, target.attr)))
        old = self.get_item(owner, key := self.evaluate(target.slice, names))
        view = old.storage.view if isinstance(old, Traced) and isinstance(owner, Traced) else None
        is_view = view is not None and view.base is owner.storage
        if (new := updated(old)) is not old or not is_view:  # A view has already passed the write on.
            self.set_item(owner, key, new)
        return None

    def _FunctionDef(self, node: ast.FunctionDef, names: Names) -> None:
        decorators, function = self.elements(node.decorator_list, names), self._Lambda(node, names)
        for decorator in reversed(decorators):
            function = self.call(decorator, [function])
        names.store(node.name, function)

    def _Import(self, node: ast.Import, names: Names) -> None:
        for alias in node.names:
            module, first = self.natively(importlib.import_module, alias.name), alias.name.partition(".")[0]
            names.store(alias.asname or first, module if alias.asname else importlib.import_module(first))

    def _ImportFrom(self, node: ast.ImportFrom, names: Names) -> None:
        wanted, namespace = [alias.name for alias in node.names], names.function.__globals__
        module = self.natively(__import__, node.module or "", namespace, None, wanted, node.level)
        for alias in node.names:
            names.store(alias.asname or alias.name, self.get_attribute(module, alias.name))

    def _Assert(self, node: ast.Assert, names: Names) -> None:
        def fail() -> None:
            with self.printing():
                raise self.raised(AssertionError(*self.elements([node.msg] if node.msg else [], names)))

        if __debug__:
            self.choose(self.condition(node.test, names), lambda: None, fail)

    def _Raise(self, node: ast.Raise, names: Names) -> None:
        if node.exc is None:
            raise self._handling[-1] if self._handling else self.raised(RuntimeError("no exception to raise again"))
        with self.printing():
            exception = self.evaluate(node.exc, names)
        exception = exception() if isinstance(exception, type) else exception
        exception.args = tuple(
            each if isinstance(each, str | int | float) else self._text(each) for each in exception.args
        )
        raise self.raised(exception)

    def _text(self, value: Any) -> str:
        with self.printing():
            return str(value)

    def _Try(self, node: ast.Try, names: Names) -> None:
        try:
            self._run_with_handlers(node, names)
        except Raised:
            self._run_finally(node.finalbody, names)
            if names[JUMP] is RUNNING:
                raise
        else:
            self._run_finally(node.finalbody, names)

    def _run_with_handlers(self, node: ast.Try, names: Names) -> None:
        count = len(ops := self.trace.builder.block.ops)
        try:
            try:
                self.run_block(node.body, names)
            finally:  # No handler can run after a failure in the program, so the call must fail.
                keep_failures(self.trace, ops[count:] if node.handlers else [])
        except Raised as raised:
            handlers = (each for each in node.handlers if self._catches(each, raised.exception, names))
            if (handler := next(handlers, None)) is None:
                raise
            if handler.name:
                names.store(handler.name, raised.exception)
            self._handling.append(raised)
            try:
                self.run_block(handler.body, names)
            finally:
                self._handling.pop()
        else:
            self.run_block(node.orelse, names)

    def _catches(self, handler: ast.ExceptHandler, exception: BaseException, names: Names) -> bool:
        return handler.type is None or isinstance(exception, self.evaluate(handler.type, names))

    def _run_finally(self, statements: list[ast.stmt], names: Names) -> None:
        self._whatever_the_jump(names, lambda: self.run_block(statements, names))

    def _whatever_the_jump(self, names: Names, run: Callable[[], Any]) -> None:
        jump, names[JUMP] = names[JUMP], RUNNING
        run()
        self.if_running(names, lambda: names.update({JUMP: jump}))

    def _With(self, node: ast.With, names: Names, first: int = 0) -> None:
        if first == len(node.items):
            return self.run_block(node.body, names)
        context = self.evaluate(node.items[first].context_expr, names)
        enter, leave = (self.special(context, name) for name in ("__enter__", "__exit__"))
        if not (enter and leave) and not isinstance(context, _HARMLESS_CONTEXTS):
            raise TracingError(f"`with` a {type(context).__name__} cannot be traced; put it around the call")
        entered = self.call(enter) if enter else getattr(context, "enter_result", None)
        if target := node.items[first].optional_vars:
            self.assign(target, entered, names)
        try:
            self._With(node, names, first + 1)
        except Raised as raised:
            if not leave or not self.call(leave, [type(raised.exception), raised.exception, None]):
                raise
        else:
            if leave:
                self._whatever_the_jump(names, lambda: self.call(leave, [None] * 3))
        return None
