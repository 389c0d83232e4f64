"""The pattern-rewrite driver.

A rule is `rule(op, b)`. It returns None to leave `op` alone, or builds with `b` and returns the values that replace the
op's results. One sweep in program order is enough: an op is seen after its operands have settled, and what a rule
builds is rewritten in its turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from .core.builder import Builder, Program
from .core.definition import OpDefinition
from .core.operations import Block, Operation, Value, flatten
from .core.types import TensorType
from .dialects import cinn_op
from .dialects.primitive import is_primitive
from .errors import CompilerError

Rule = Callable[[Operation, Builder], Any]

_DEEPEST_REWRITE = 48


class RuleSet:
    """A pass made of rules."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self._rules: dict[OpDefinition | None, list[Rule]] = defaultdict(list)

    def rule(self, *definitions: OpDefinition) -> Callable[[Rule], Rule]:
        """Add a rule for these ops, or for every op if none is named."""

        def add(rule: Rule) -> Rule:
            for definition in definitions or [None]:
                self._rules[definition].append(rule)
            return rule

        return add

    def rules_for(self, op: Operation) -> list[Rule]:
        return [*self._rules.get(op.definition, ()), *self._rules.get(None, ())]

    def __call__(self, program: Program, spares: Callable[[Operation], bool] = lambda op: False) -> None:
        rewrite(program, lambda op: [] if spares(op) else self.rules_for(op))


def rewrite(program: Program, rules_for: Callable[[Operation], list[Rule]]) -> None:
    _Sweep(program.builder, rules_for).block(program.block)


class _Sweep:
    def __init__(self, builder: Builder, rules_for: Callable[[Operation], list[Rule]]) -> None:
        self.builder, self.rules_for = builder, rules_for
        self.replacements: dict[Value, Value] = {}

    def block(self, block: Block) -> None:
        pending, block.ops = block.ops, []
        for op in pending:
            self._visit(op, block, ())

    def _current(self, value: Value) -> Value:
        return self.replacements.get(value, value)

    def _visit(self, op: Operation, block: Block, applied: tuple[Rule, ...]) -> None:
        if len(applied) > _DEEPEST_REWRITE:
            names = ", ".join(sorted(set(map(_name_of, applied))))
            raise CompilerError(f"these rules do not settle on {op.name}, from {op.location}: {names}")
        op.replace_operands(self.replacements)
        for region in op.regions:
            self.block(region)
        for rule in self.rules_for(op):
            with self.builder.in_place_of(op) as built:
                if (outcome := rule(op, self.builder)) is None:
                    continue
                values = [self._retyped(new, old, rule) for new, old in zip(flatten(outcome), op.results, strict=True)]
                if (values := self._with_demands(op, values, built)) is None:
                    continue
            for new_op in built.ops:
                self._visit(new_op, block, (*applied, rule))
            self.replacements.update(zip(op.results, map(self._current, values), strict=True))
            return
        block.ops.append(op)

    def _with_demands(self, op: Operation, values: list[Value], built: Block) -> list[Value] | None:
        """What an op demands of its sizes is still demanded, and so is what an op that the rule reached past does.

        Each new value carries those constraints, since the others may go unused. An old value gets a reshape to carry
        them. Returns None if that is all that `op` is already.
        """
        makers = [*built.walk(), *(value.producer for value in values if value.producer)]
        kept = {*values, *(operand for maker in makers for operand in maker.operands)}
        passed = [each.producer for each in op.operands if each not in kept and is_primitive(op)]
        constraints = [constraint for old in (op, *passed) if old for constraint in old.constraints]
        if not constraints:
            return values
        carriers = []
        for value in values:
            missing = [
                each for each in constraints if each not in (value.producer.constraints if value.producer else ())
            ]
            if missing and value.producer not in built.ops and isinstance(value.type, TensorType):
                if op.definition is cinn_op.reshape:
                    return None
                value = self.builder.cinn.reshape(value, value.shape)
            if value.producer and value.producer in built.ops:
                value.producer.constraints = tuple(dict.fromkeys([*missing, *value.producer.constraints]))
            carriers.append(value)
        return carriers

    def _retyped(self, new: Value, old: Value, rule: Rule) -> Value:
        """Dims that a constraint makes equal may be spelled differently; the users of `old` rely on its spelling."""
        if new.type.on(None) == old.type.on(None):
            return new
        if not isinstance(new.type, TensorType) or (new.dtype, new.rank) != (old.dtype, old.rank):
            raise CompilerError(f"rule {_name_of(rule)} turned {old.type} into {new.type}, in {self.builder.location}")
        return self.builder.cinn.reshape(new, old.shape)


def _name_of(rule: Rule) -> str:
    return getattr(rule, "func", rule).__name__
