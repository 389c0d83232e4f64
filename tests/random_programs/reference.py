"""What a program should give, and how far from that rounding may take each element.

The program runs op by op as the user wrote it, so no pass has a say in the answer or in the tolerance. An op that has
freedom, such as a sum or `exp`, runs in float64 and adds the error that its own type allows. An op that IEEE 754
decides runs in its own type, and adds none: until the first op with freedom, results must be right to the bit.
"""

import numpy as np
from piragua.executor.run.rng import SHARED
from piragua.ir.core.definition import Trait
from piragua.ir.core.operations import map_leaves
from piragua.ir.core.types import kind_of
from piragua.ir.dialects import cinn_op
from piragua.ir.dims import Expr, Symbol, evaluate

from .errors import RULES, Call, Estimate
from .maker import seeded
from .responses import by_response

_TRUST_THEIR_WEIGHTS = ("layer_norm", "group_norm", "batch_norm", "embedding")  # their rules take those as certain


def estimates(program, feed, unknown=None):
    """An `Estimate` for each fetch. `unknown` may have, for a feed, an index of elements that may be anything."""
    run = _Run(program.weights, feed, unknown or {})
    with np.errstate(all="ignore"):
        seeded(run.block, program.block, ())
    return [run.known[op.input] for op in program.ops_named("pd_op.fetch")]


class _Run:
    def __init__(self, weights, feed, unknown):
        self._arrays, self._unknown, self._symbols, self.known = weights | feed, unknown, {}, {}

    def block(self, block, arguments):
        self.known.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            for result, estimate in zip(op.results, self._results(op), strict=True):
                self.known[result] = estimate
                for dim, size in zip(result.shape, estimate.value.shape, strict=True):
                    if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                        self._symbols.setdefault(dim.atom, size)
        return [self.known[value] for value in block.yielded]

    def _results(self, op):
        name, operands = op.name.partition(".")[2], map_leaves(self.known.get, op.arguments)
        if name in ("data", "parameter"):
            estimate = Estimate.exactly(self._arrays[op["name"]])
            if op["name"] in self._unknown:
                estimate.error[self._unknown[op["name"]]] = np.inf
            return [estimate]
        if name == "if":
            return self.block(op.regions[0 if operands[0].value else 1], ())
        if name == "while":
            again, carried = operands
            while again.value:
                again, *carried = self.block(op.regions[0], carried)
            return carried
        if not op.results:
            return []
        attributes = {key: map_leaves(self._concrete, setting) for key, setting in op.attributes.items()}
        shape = () if op.symbols else map(self._concrete, op.results[0].shape)
        key = SHARED.next_key() if op.has(Trait.RANDOM) else None
        call = Call(name, op.definition, attributes, op.results[0].type.with_shape(shape), key)
        has_rule = name in RULES and op.definition is not cinn_op.pool2d  # the rule reads the paddings of Paddle's op
        if not has_rule or (name in _TRUST_THEIR_WEIGHTS and any(x and x.error.any() for x in operands[1:])):
            return by_response(call, [result.type for result in op.results], *operands)
        outcome = RULES[name](call, *operands)
        return outcome if isinstance(outcome, list) else [outcome]

    def _concrete(self, entry):
        return evaluate(entry, self._symbols) if isinstance(entry, Expr) else entry


def assert_explained(actual, estimate, title):
    """That rounding explains how `actual` differs from the estimate."""
    value, error = estimate.value, estimate.error
    assert actual.shape == value.shape, f"{title} has shape {actual.shape}, not {value.shape}"
    with np.errstate(all="ignore"):
        found = actual.astype(value.dtype)
        is_right = (found == value) | np.isinf(error)
        if kind_of(actual.dtype) == "f":
            is_right |= (abs(found - value) <= error) | (np.isnan(found) & np.isnan(value))
            if estimate.zeros_are_signed:
                is_right &= (value != 0) | (error > 0) | (np.signbit(found) == np.signbit(value))
    if not is_right.all():
        first = tuple(np.argwhere(~is_right)[0].tolist())
        raise AssertionError(
            f"{title} is wrong in {(~is_right).sum()} of {actual.size} elements. The first, at {list(first)}, "
            f"is {found[first]} but should be {value[first]}, give or take {error[first]:.3g}"
        )
