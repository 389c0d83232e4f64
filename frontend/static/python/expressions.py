"""Evaluates expressions, and assigns to targets."""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from ....ir.errors import TracingError
from ...tracing import Traced
from ..capture.kinds import MISSING
from ..control.branches import branch
from .builtins import truth
from .calls import CallRules, is_output
from .objects import Super
from .scopes import Closure, Names
from .syntax import Comprehension, FunctionNode, bound_names, signature_of

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): repr}


class ExpressionRules(CallRules):
    """A method `_Kind` evaluates the nodes of the class `ast.Kind`."""

    def locate(self, node: ast.stmt | ast.expr, names: Names) -> None:
        self.trace.site = f"{names.function.__code__.co_filename}:{node.lineno}"

    def evaluate(self, node: ast.expr, names: Names) -> Any:
        if (method := getattr(self, f"_{type(node).__name__}", None)) is None:
            raise TracingError(f"`{ast.unparse(node)}` cannot be traced")
        self.locate(node, names)
        return method(node, names)

    def choose(self, test: bool | Traced, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
        if isinstance(test, Traced):
            return branch(self.state, test, if_true, if_false)
        return if_true() if test else if_false()

    def condition(self, node: ast.expr, names: Names) -> bool | Traced:
        """The truth of an expression. The operands of `and` and `or` then need not have one type."""
        if isinstance(node, ast.BoolOp):
            return truth(self, self._short_circuit(node, node.values, lambda each: self.condition(each, names)))
        return truth(self, self.evaluate(node, names))

    def _short_circuit(self, node: ast.BoolOp, operands: list[ast.expr], evaluate: Callable[[ast.expr], Any]) -> Any:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        sides = [lambda: self._short_circuit(node, operands[1:], evaluate), lambda: first]
        return self.choose(truth(self, first), *(sides if isinstance(node.op, ast.And) else sides[::-1]))

    def _BoolOp(self, node: ast.BoolOp, names: Names) -> Any:
        return self._short_circuit(node, node.values, lambda each: self.evaluate(each, names))

    def _IfExp(self, node: ast.IfExp, names: Names) -> Any:
        test = self.condition(node.test, names)
        return self.choose(test, lambda: self.evaluate(node.body, names), lambda: self.evaluate(node.orelse, names))

    def _Constant(self, node: ast.Constant, names: Names) -> Any:
        return node.value

    def _Name(self, node: ast.Name, names: Names) -> Any:
        return names.load(node.id)

    def _NamedExpr(self, node: ast.NamedExpr, names: Names) -> Any:
        names.store(node.target.id, value := self.evaluate(node.value, names))
        return value

    def _Attribute(self, node: ast.Attribute, names: Names) -> Any:
        return self.get_attribute(self.evaluate(node.value, names), node.attr)

    def _Subscript(self, node: ast.Subscript, names: Names) -> Any:
        return self.get_item(self.evaluate(node.value, names), self.evaluate(node.slice, names))

    def _Slice(self, node: ast.Slice, names: Names) -> slice:
        return slice(*(each and self.evaluate(each, names) for each in (node.lower, node.upper, node.step)))

    def _BinOp(self, node: ast.BinOp, names: Names) -> Any:
        left, right = self.evaluate(node.left, names), self.evaluate(node.right, names)
        if isinstance(left, str) and not self.trace.is_printing:
            self._refuse_objects(format, right)
        return self.operate(getattr(operator, f"__{OPERATORS[type(node.op)]}__"), left, right)

    def _UnaryOp(self, node: ast.UnaryOp, names: Names) -> Any:
        if isinstance(node.op, ast.Not):
            return negated(self.condition(node.operand, names))
        return self.operate(getattr(operator, OPERATORS[type(node.op)]), self.evaluate(node.operand, names))

    def _Compare(self, node: ast.Compare, names: Names) -> Any:
        def chain(left: Any, number: int) -> Any:
            result = self._compared(node.ops[number], left, right := self.evaluate(node.comparators[number], names))
            if number + 1 == len(node.ops):
                return result
            return self.choose(truth(self, result), lambda: chain(right, number + 1), lambda: result)

        return chain(self.evaluate(node.left, names), 0)

    def _compared(self, relation: ast.cmpop, left: Any, right: Any) -> Any:
        if type(relation) in OPERATORS:
            if isinstance(left, list | tuple | dict):
                self._refuse_objects(operator.eq, left, right)
            return self.operate(getattr(operator, OPERATORS[type(relation)]), left, right)
        is_identity = isinstance(relation, ast.Is | ast.IsNot)
        outcome = truth(self, self.is_identical(left, right) if is_identity else self.contains(right, left))
        return negated(outcome) if isinstance(relation, ast.IsNot | ast.NotIn) else outcome

    def elements(self, nodes: list[ast.expr], names: Names) -> list[Any]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.drained(self.evaluate(node.value, names))
            else:
                values.append(self.evaluate(node, names))
        return values

    def drained(self, iterable: Any, most: int | None = None) -> list[Any]:
        return self.natively(list, itertools.islice(self.iterate(iterable), most))

    def _Tuple(self, node: ast.Tuple, names: Names) -> tuple[Any, ...]:
        return tuple(self.elements(node.elts, names))

    def _List(self, node: ast.List, names: Names) -> list[Any]:
        return self.elements(node.elts, names)

    def _Set(self, node: ast.Set, names: Names) -> set[Any]:
        return self.call(set, [self.elements(node.elts, names)])

    def _Dict(self, node: ast.Dict, names: Names) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                result.update(self.call(dict, [self.evaluate(value, names)]))
            else:
                self.set_item(result, self.evaluate(key, names), self.evaluate(value, names))
        return result

    def _JoinedStr(self, node: ast.JoinedStr, names: Names) -> str:
        return "".join(self.evaluate(part, names) for part in node.values)

    def _FormattedValue(self, node: ast.FormattedValue, names: Names) -> str:
        value = self.evaluate(node.value, names)
        value = self.call(_CONVERSIONS[node.conversion], [value]) if node.conversion in _CONVERSIONS else value
        return self.call(format, [value, self.evaluate(node.format_spec, names) if node.format_spec else ""])

    def _Lambda(self, node: FunctionNode, names: Names) -> Closure:
        pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        defaults = self.elements(node.args.defaults, names)
        keyword_defaults = {each.arg: self.evaluate(default, names) for each, default in pairs if default}
        return Closure(node, names, signature_of(node, defaults, keyword_defaults), self.call)

    def arguments_of(self, node: ast.Call, names: Names) -> tuple[list[Any], dict[str, Any]]:
        arguments, keywords = self.elements(node.args, names), {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, names)
            keywords |= {keyword.arg: value} if keyword.arg else self.call(dict, [value])
        self.locate(node, names)
        return arguments, keywords

    def _Call(self, node: ast.Call, names: Names) -> Any:
        return self.call_node(self.evaluate(node.func, names), node, names)

    def call_node(self, function: Any, node: ast.Call, names: Names) -> Any:
        if function is super:
            instance = (*names.node.args.posonlyargs, *names.node.args.args)[:1]
            return Super(*(self.elements(node.args, names) or [names.load("__class__"), names.load(instance[0].arg)]))
        if is_output(function):
            with self.printing():
                return self.call(function, *self.arguments_of(node, names))
        return self.call(function, *self.arguments_of(node, names))

    def _comprehension(self, node: Comprehension, names: Names, element: Callable[[Names], Any]) -> Iterator[Any]:
        inner = names.nested(bound_names(clause.target for clause in node.generators))

        def loop(clauses: list[ast.comprehension], values: Iterator[Any]) -> Iterator[Any]:
            for value in values:
                self.assign(clauses[0].target, value, inner)
                if not all(self._filter(test, inner) for test in clauses[0].ifs):
                    continue
                if len(clauses) == 1:
                    self.state.calls.append(inner)
                    try:
                        result = element(inner)
                    finally:
                        self.state.calls.pop()
                    yield result
                else:
                    yield from loop(clauses[1:], self.iterate(self.evaluate(clauses[1].iter, inner)))

        return self.born(loop(node.generators, self.iterate(self.evaluate(node.generators[0].iter, names))))

    def _filter(self, test: ast.expr, names: Names) -> bool:
        if isinstance(outcome := self.condition(test, names), Traced):
            raise TracingError("the `if` of a comprehension cannot depend on the data; index an array with a mask")
        return outcome

    def _GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp | ast.SetComp, names: Names) -> Iterator[Any]:
        return self._comprehension(node, names, lambda inner: self.evaluate(node.elt, inner))

    def _ListComp(self, node: ast.ListComp, names: Names) -> list[Any]:
        return self.drained(self._GeneratorExp(node, names))

    def _SetComp(self, node: ast.SetComp, names: Names) -> set[Any]:
        return self.call(set, [self.drained(self._GeneratorExp(node, names))])

    def _DictComp(self, node: ast.DictComp, names: Names) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for key, value in self._comprehension(node, names, lambda inner: self.elements([node.key, node.value], inner)):
            self.set_item(result, key, value)
        return result

    def assign(self, target: ast.expr, value: Any, names: Names) -> None:
        """`MISSING` deletes the target."""
        if isinstance(target, ast.Name):
            names.store(target.id, value)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.evaluate(target.value, names), target.attr, value)
        elif isinstance(target, ast.Subscript):
            self.set_item(self.evaluate(target.value, names), self.evaluate(target.slice, names), value)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, value, names)
        elif isinstance(target, ast.Tuple | ast.List):
            values = [MISSING] * len(target.elts) if value is MISSING else self._unpacked(target.elts, value)
            for each, element in zip(target.elts, values, strict=True):
                self.assign(each, element, names)

    def _unpacked(self, targets: list[ast.expr], value: Any) -> list[Any]:
        star = next((number for number, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
        values = self.drained(value, len(targets) + 1 if star is None else None)
        if star is not None and len(values) >= len(targets) - 1:
            end = len(values) - (len(targets) - star - 1)
            values = [*values[:star], values[star:end], *values[end:]]
        elif star is not None or len(values) != len(targets):
            raise self.raised(ValueError(f"the wrong number of values to unpack (expected {len(targets)})"))
        return values


def negated(test: bool | Traced) -> Any:
    return test ^ True
