"""Runs the kernels that constant folding asks for, and keeps the recipe, so that it can be followed without the passes.

The disk cache holds this recipe and not its results: it then serves any weights, and holds none of them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...ir.core.definition import OpDefinition, find_definition
from ...ir.core.operations import Operation, flatten, map_leaves
from ...ir.core.types import element_type
from ...ir.core.weights import sealed
from ...ir.text.snapshot import PlainDecoder, to_plain
from ...kernels.library import run_kernel

Arrays = Mapping[str, np.ndarray]


def evaluate(op: Operation, operands: Sequence[Any]) -> list[np.ndarray]:
    return _run(op.definition, operands, op.attributes, op.results[0].type)


def _run(definition: OpDefinition, operands: Sequence[Any], attributes: Any, result: Any) -> list[np.ndarray]:
    """Each result is an object of its own, even if the kernel hands back an operand."""
    return [sealed(np.asarray(array, order="C")) for array in run_kernel(definition, operands, attributes, result)]


class RecordingEvaluator:
    """Knows arrays by their identity. One that it has never seen is a constant of the compiler's own."""

    def __init__(self, given: Arrays) -> None:
        self._arrays = list(given.values())  # which also keeps their ids from being used again
        self._numbers = {id(array): number for number, array in enumerate(self._arrays)}
        self._names = list(given)
        self._literals: list[Any] = []
        self._steps: list[Any] = []

    def __call__(self, op: Operation, operands: Sequence[Any]) -> list[np.ndarray]:
        results, call = evaluate(op, operands), to_plain([op.name, op.attributes, op.results[0].type])
        self._steps.append([map_leaves(self._number, operands), list(map(self._add, results)), call])
        return results

    def recipe(self, wanted: Arrays) -> dict[str, Any]:
        numbers = {name: self._number(array) for name, array in wanted.items()}
        needed, steps = set(numbers.values()), []
        for step in reversed(self._steps):
            if not needed.isdisjoint(step[1]):
                needed.update(flatten(step[0]))
                steps.append(step)
        return {"given": self._names, "literals": self._literals, "steps": steps[::-1], "wanted": numbers}

    def _add(self, array: np.ndarray) -> int:
        self._numbers[id(array)] = len(self._arrays)
        self._arrays.append(array)
        return len(self._arrays) - 1

    def _number(self, array: np.ndarray) -> int:
        if id(array) not in self._numbers:
            self._literals.append([self._add(array), array.dtype.name, array.shape, array.tobytes().hex()])
        return self._numbers[id(array)]


def follow_recipe(recipe: dict[str, Any], given: Arrays, restore: PlainDecoder) -> dict[str, np.ndarray]:
    arrays = dict(enumerate(given[name] for name in recipe["given"]))
    for number, dtype, shape, digits in recipe["literals"]:
        arrays[number] = sealed(np.frombuffer(bytes.fromhex(digits), element_type(dtype)).reshape(shape))
    last_use = {number: step for step in recipe["steps"] for number in flatten(step[0])}
    kept = set(recipe["wanted"].values())
    for step in recipe["steps"]:
        operands, results, (name, attributes, type) = step[0], step[1], restore(step[2])
        made = _run(find_definition(name), map_leaves(arrays.__getitem__, operands), attributes, type)
        arrays.update(zip(results, made, strict=True))
        for number in set(flatten(operands)) - kept:
            if last_use[number] is step:
                del arrays[number]
    return {name: arrays[number] for name, number in recipe["wanted"].items()}
