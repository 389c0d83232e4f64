"""What saved text may count on of each op: `1/ops.txt` as the format was released, and `added.txt` for what came since.

Run this file to put new ops, attributes and choices on record.
A line is an op's name and its promises. None is ever taken out: an op that must change gets a new format version.
"""

import types
import typing
from pathlib import Path

from piragua.ir.core.definition import REGISTRY
from piragua.ir.text.printer import attribute_text
from piragua.ir.text.versions import FORMAT, op_lasts

RELEASED, ADDED = Path(__file__).with_name(str(FORMAT)) / "ops.txt", Path(__file__).with_name("added.txt")
SEPARATOR = "; "


def _forms(hint):
    """Each kind of value that an annotation allows."""
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return list(map(attribute_text, options))
    if origin in (typing.Union, types.UnionType):
        return [form for option in options for form in _forms(option)]
    if origin is tuple:
        return [f"[{form}]" for form in _forms(options[0])]
    return [
        {"TensorType": "tensor", "ArrayType": "array", "Expr": "dim", "NoneType": "none"}.get(
            hint.__name__, hint.__name__
        )
    ]


def parameters_of(definition):
    """Text gives operands by their position, and attributes by their name."""
    return {f"%{number}": operand for number, operand in enumerate(definition.operands)} | definition.attributes


def promises_of(definition):
    promises = []
    for name, parameter in parameters_of(definition).items():
        promises += [f"{name}: {form}" for form in _forms(definition.hints[parameter.name])]
        if parameter.default is not parameter.empty:
            promises.append(f"{name} = {attribute_text(parameter.default)}")
    return promises


def current():
    return {name: promises_of(definition) for name, definition in REGISTRY.items() if op_lasts(definition)}


def _read(path):
    lines = [line.split(SEPARATOR) for line in path.read_text().splitlines()]
    return {name: promises for name, *promises in lines}


def _merged(first, second):
    return {name: list(dict.fromkeys([*first.get(name, ()), *second.get(name, ())])) for name in sorted(first | second)}


def recorded():
    return _merged(_read(RELEASED), _read(ADDED))


if __name__ == "__main__":
    released, lines = _read(RELEASED), []
    for name, promises in _merged(_read(ADDED), current()).items():
        added = [promise for promise in promises if promise not in released.get(name, ())]
        lines += [SEPARATOR.join([name, *added]) + "\n"] if added or name not in released else []
    ADDED.write_text("".join(lines))
