"""Builds a program from Paddle's records.

Two things of Paddle's do not survive. Lists of tensors become tuples of values. In-place ops become pure: each of
Paddle's ids names a variable, a write gives the variable a new value, and regions hand back the variables they wrote.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ....ir import Builder, Program
from ....ir.core import limits
from ....ir.core.definition import REGISTRY, OpDefinition
from ....ir.core.locations import Location
from ....ir.core.operations import Value
from ....ir.dialects.pd_op.creation import build_range
from ....ir.dialects.pd_op.structure.control_flow import build_if, build_while
from ....ir.errors import FormatError, UnsupportedError
from .document import ABSENT, SavedBlock, SavedOp, known
from .quantization import QUANTIZERS
from .spelling import spell

# Ops that copy their first operand, whatever else they are called.
_COPIES = {"pd_op.assign_out_", "pd_op.share_data_", "pd_op.memcpy", "pd_op.memcpy_h2d", "pd_op.memcpy_d2h"}
# An op whose name ends in an underscore overwrites its first operand with its first result. These are the exceptions in
# Paddle 3.3's `ops.yaml`. Those with None overwrite only what inference leaves as it is, such as running statistics.
_OVERWRITTEN = {
    "pd_op.add_n_": None,
    "pd_op.array_pop": 0,
    "pd_op.assign_out_": 1,
    "pd_op.batch_norm_": None,
    "pd_op.rnn_": None,
    "pd_op.sync_batch_norm_": None,
    "pd_op.where_": 1,
    **{f"pd_op.{name}_": None for name in QUANTIZERS},
}
_FILLS = {"pd_op.assign_value_", "pd_op.full_"}  # whose operand is only overwritten, and not read
# Attributes whose names Python reserves.
_RENAMED = {"lambda": "threshold"}


def _definition_of(op: SavedOp) -> OpDefinition | None:
    name = "pd_op.assign" if op.name in _COPIES else op.name.removesuffix("_").replace("sync_batch_norm", "batch_norm")
    return REGISTRY.get(name) if name.startswith("pd_op.") else None


def _overwritten(op: SavedOp) -> int | None:
    position = _OVERWRITTEN.get(op.name, 0 if op.name.endswith("_") else None)
    return op.operands[position] if position is not None and position < len(op.operands) else None


def check_supported(block: SavedBlock, source: str) -> None:
    missing = (op.name for op in block.walk() if op.name not in _SPECIAL and not _definition_of(op))
    refuse_missing(Counter(missing), source)


def refuse_missing(missing: Mapping[str, int], source: str) -> None:
    if missing:
        listing = ", ".join(f"{name} (x{count})" for name, count in sorted(missing.items()))
        raise UnsupportedError(f"{source} uses ops that piragua lacks: {listing}")


def translate(block: SavedBlock, weights: Mapping[str, np.ndarray], source: str) -> Program:
    translator = _Translator(block, weights, source)
    translator.block(block)
    names: set[str] = set()
    for _, name, value in sorted(translator.fetches, key=lambda fetch: fetch[0]):
        while name in names:  # one feed, returned twice
            name = f"{name}_{len(names)}"
        names.add(name)
        with translator.builder.at(Location("pd_op.fetch", source)):
            translator.builder.fetch(value, name)
    if repeated := [name for name, count in Counter(translator.builder.program.feed_names).items() if count > 1]:
        raise FormatError(f"there is more than one feed named {repeated[0]!r}")
    return translator.builder.program


class _Translator:
    def __init__(self, block: SavedBlock, weights: Mapping[str, np.ndarray], source: str) -> None:
        self.builder, self.weights, self.source = Builder(), weights, source
        self.values: MutableMapping[int, Any] = {ABSENT: None}
        self.readings: Counter[int] = Counter()
        self.fetches: list[tuple[int, str, Value]] = []
        self.variables: dict[int, int] = {}  # the result of an in-place op names the variable that it overwrote
        for op in block.walk():
            if (target := _overwritten(op)) is not None and op.results:
                self.variables[op.results[0]] = self.variables.get(target, target)
        self.numbers = {id(op): number for number, op in enumerate(block.walk())}

    def read(self, ids: Iterable[int]) -> list[Any]:
        values = []
        for number in ids:
            value = self.values.get(self.variables.get(number, number), FormatError(f"value {number} is not defined"))
            if isinstance(value, Exception):
                raise value
            values.append(value)
        return values

    def read_all(self, ids: Iterable[int], kind: type[Value | tuple[Any, ...]]) -> list[Any]:
        """The values of these ids, which must all be of this kind: single values, or lists."""
        values = self.read(ids)
        if not all(isinstance(value, kind) for value in values):
            wanted = "a list of tensors" if kind is tuple else "one tensor"
            raise FormatError(f"each operand of {self.builder.location} must be {wanted}")
        return values

    def write(self, ids: Sequence[int], values: Sequence[Any]) -> None:
        if len(ids) != len(values):
            raise FormatError(f"{self.builder.location} has {len(ids)} results where {len(values)} are expected")
        self.values.update(zip((self.variables.get(number, number) for number in ids), values, strict=True))

    def block(self, block: SavedBlock) -> None:
        self.readings[id(block)] += 1
        limits.LOOP_READINGS.check(self.readings[id(block)])
        for op in block.ops:
            layer = op.attributes.get("struct_name")
            model = self.source + (f", layer {layer}" if layer and isinstance(layer, str) else "")
            with self.builder.at(Location(op.name, f"op {self.numbers[id(op)]}", model)):
                _SPECIAL.get(op.name, _Translator.ordinary)(self, op)

    def ordinary(self, op: SavedOp) -> None:
        definition = _definition_of(op)
        assert definition is not None
        operands = self.read(op.operands[:1] if op.name in _COPIES else op.operands)
        if op.name in _FILLS:
            operands = []
        saved = {_RENAMED.get(name, name): value for name, value in op.attributes.items()}
        attributes = {name: known(name, value) for name, value in saved.items() if name in definition.attributes}
        self.write_results(op, self.builder.create(definition, *operands, **attributes))

    def quantizer(self, op: SavedOp) -> None:
        spelling = QUANTIZERS[op.name.removeprefix("pd_op.").removesuffix("_")].spelling
        self.write_results(op, spell(self.builder, spelling, self.read(op.operands), op.attributes))

    def write_results(self, op: SavedOp, made: Any) -> None:
        is_one_list = len(op.results) == 1 and op.results[0] in op.lists
        results = [made] if isinstance(made, Value) or is_one_list else list(made)[: len(op.results)]
        unmade = UnsupportedError(f"a result that only training needs is read, of {self.builder.location}")
        self.write(op.results, results + [unmade] * (len(op.results) - len(results)))

    def arange(self, op: SavedOp) -> None:
        if len(op.operands) != 3:
            raise FormatError(f"{self.builder.location} needs a start, an end and a step")
        start, end, step = self.read_all(op.operands, Value)
        self.write(op.results, [build_range(self.builder, start, end, step, _required(op, "dtype", str))])

    def parameter(self, op: SavedOp) -> None:
        if not op.is_stored:  # a recurrent layer's dropout state, which inference never reads
            return self.write(op.results, [None])
        name, declared = op.attributes["name"], (op.attributes["dtype"], op.attributes["shape"])
        stored = (self.weights[name].dtype.name, list(self.weights[name].shape))
        if stored != declared:
            raise FormatError(
                f"the weights are another model's: {name} is {stored} there, and {declared} in the program"
            )
        self.write(op.results, [self.builder.parameter(name, self.weights[name])])

    def feed(self, op: SavedOp) -> None:
        if op.is_stored:
            return self.parameter(op)
        name, shape, dtype = _required(op, "name", str), _required(op, "shape", list), _required(op, "dtype", str)
        if not all(type(size) is int for size in shape):
            raise FormatError(f"the shape of feed {name!r} is not a list of integers")
        limits.RANK.check(len(shape))
        self.write(op.results, [self.builder.data(name, shape, dtype)])

    def fetch(self, op: SavedOp) -> None:
        column, name = _required(op, "col", int), _required(op, "name", str)
        if len(op.operands) != 1:
            raise FormatError(f"{self.builder.location} needs one operand")
        self.fetches.append((column, name, *self.read_all(op.operands, Value)))

    def combine(self, op: SavedOp) -> None:
        self.write(op.results, [tuple(self.read_all(op.operands, Value))])

    def split(self, op: SavedOp) -> None:
        self.write(op.results, [value for values in self.read_all(op.operands[:1], tuple) for value in values])

    def pick(self, op: SavedOp) -> None:
        index, lists = _required(op, "index", int), self.read_all(op.operands, tuple)
        if not all(0 <= index < len(values) for values in lists):
            raise FormatError(f"the index of {self.builder.location} is out of range")
        self.write(op.results, [values[index] for values in lists])

    def skip(self, op: SavedOp) -> None:
        pass

    def branch(self, op: SavedOp) -> None:
        if len(op.regions) != 2 or len(op.operands) != 1:
            raise FormatError(f"{self.builder.location} needs a condition and two regions")
        written, (if_true, if_false) = self._written_inside(op), op.regions
        results = build_if(
            self.builder,
            self.read_all(op.operands, Value)[0],
            lambda: self._region(if_true, written, self.read(written)),
            lambda: self._region(if_false, written, self.read(written)),
        )
        self.write(op.results + written, results)

    def loop(self, op: SavedOp) -> None:
        if len(op.regions) != 1 or not op.operands:
            raise FormatError(f"{self.builder.location} needs a condition and one region")
        written = self._written_inside(op)
        condition, *initial = self.read_all(op.operands + written, Value)
        results = build_while(self.builder, condition, initial, lambda *now: self._region(op.regions[0], written, now))
        self.write(op.results + written, results)

    def _written_inside(self, op: SavedOp) -> list[int]:
        """The variables from outside that the regions of `op` overwrite."""
        targets = (_overwritten(inner) for region in op.regions for inner in region.walk())
        variables = (self.variables.get(target, target) for target in targets if target is not None)
        return [variable for variable in dict.fromkeys(variables) if variable in self.values]

    def _region(self, block: SavedBlock, written: list[int], current: Sequence[Value]) -> list[Value]:
        outer, self.values = self.values, ChainMap({}, self.values)
        self.write(block.arguments + written, current)
        self.block(block)
        yielded = [number for op in block.ops[-1:] if op.name == "cf.yield" for number in op.operands]
        results = self.read_all(yielded + written, Value)
        self.values = outer
        return results


def _required(op: SavedOp, name: str, kind: type) -> Any:
    if not isinstance(attribute := known(name, op.attributes.get(name)), kind):
        raise FormatError(f"{op.name} lacks its attribute {name}, or has one of another kind")
    return attribute


_SPECIAL = {
    "builtin.parameter": _Translator.parameter,
    "builtin.combine": _Translator.combine,
    "builtin.split": _Translator.split,
    "builtin.slice": _Translator.pick,
    "builtin.shadow_output": _Translator.skip,
    "cf.yield": _Translator.skip,
    "pd_op.arange": _Translator.arange,
    "pd_op.data": _Translator.feed,
    "pd_op.feed": _Translator.feed,
    "pd_op.fetch": _Translator.fetch,
    "pd_op.if": _Translator.branch,
    "pd_op.while": _Translator.loop,
    **{f"pd_op.{name}{ending}": _Translator.quantizer for name in QUANTIZERS for ending in ("", "_")},
}
